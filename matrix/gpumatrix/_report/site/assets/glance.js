// Well-known cards by the main features, for a reader who has named no card yet.
const GLANCE_KINDS = { works: "works", expected: "expected", slow: "expected", no: "fails", unknown: "unknown", "card too old": "limit", "card too small": "limit" };

function glanceSection(place) {
  const { cards, features, meanings } = index.glance;
  const wordFor = ({ outlook, is_hardware_limit: isLimit, is_too_small: isSmall, is_slow: isSlow }) => (isSmall ? "card too small" : isLimit ? "card too old" : isSlow ? "slow" : outlook);
  const rows = cards.flatMap((name) => {
    const checked = answerFor(exactCard(name), place.os)?.checked;
    return checked ? [[name, features.map((feature) => wordFor(checked.features.find((each) => each.name === feature)))]] : [];
  });
  const chip = (word) => h("span", { class: `chip ${GLANCE_KINDS[word]}` }, word);
  const row = ([name, words]) => h("tr", null, rowHeading(cardLink(name)), words.map((word) => h("td", null, chip(word))));
  const used = Object.entries(meanings).filter(([word]) => rows.some(([, words]) => words.includes(word)));
  return rows.length > 0 && h("section", { class: "glance", "aria-labelledby": "glance-title" },
    h("h2", { id: "glance-title" }, `What to expect on ${index.oses[place.os]}`),
    quiet("With the versions that were checked. Open a card for its install line and its other features."),
    grid("Well-known cards", "", [columnHeading("Card"), features.map((name) => columnHeading(index.featureWords[name]))], rows.map(row)),
    key(used.map(([word, meaning]) => [chip(word), ` ${meaning}`])));
}
