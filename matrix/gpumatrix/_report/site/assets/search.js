// The card search. It never guesses: text that fits several cards gives a list to choose from.
// exactCard follows resolve_gpu step by step, on the patterns and cards that it exports.
const OPTIONS_SHOWN = 8;
const KEPLER = 3;
const PASCAL = 6;
const namePattern = (name) => new RegExp(index.cardNames.patterns[name], "g");
const plainName = (text) =>
  text.replaceAll("\u2122", "").normalize("NFKC").toLowerCase().trim().split(/\s+/).join(" ")
    .replace(namePattern("around"), "").trim();

// A name's model, such as `1080ti`, and its labels, such as `gtx`.
function spelling(text) {
  const lower = text.toLowerCase().replaceAll("_", " ");
  const name = (lower.match(/\[(.+)\]/)?.[1] ?? lower).replace(namePattern("noise"), " ").replace(namePattern("laptop"), "laptop");
  const model = name.replace(namePattern("labels"), " ").replace(/[^\p{L}\p{N}]/gu, "");
  return { model: model.replace(/(?<=\d{4})s$/, "super"), labels: name.match(namePattern("labels")) ?? [] };
}

// With the Fermi cards whose names could be taken for later ones.
let spelledCards;
const knownCards = () =>
  (spelledCards ??= index.cardNames.cards.map(([name, cc, kind]) =>
    ({ name, cc, ...spelling(name), allowed: index.cardNames.allowedLabels[kind] })));
const allCards = () => knownCards().filter((card) => parseFloat(card.cc) >= KEPLER);

// `6.1`, `sm_61` and `pascal` stand for any card of that capability.
function capabilityCard(text) {
  const typed = plainName(text).replace(/^(?:cc|compute capability)[ =]*| lovelace$/g, "");
  const number = typed.replace(/^(?:sm[_ -]?|compute_?)(\d{1,2})(\d)[af]?$/, "$1.$2");
  const cc = Object.hasOwn(index.typical, typed) ? index.typical[typed] : number;
  return Object.hasOwn(index.archOf, cc) ? { name: cc, cc, anyModel: true } : null;
}

function candidateCards(text) {
  const typed = plainName(text);
  const { model, labels } = spelling(typed);
  const allows = (card, label) => card.allowed.some(([own, beside]) => own === label && (!beside || labels.includes(beside)));
  const cardsWhere = (holds) => knownCards().filter((card) => holds(card) && labels.every((label) => allows(card, label)));
  for (const [other, name] of Object.entries(index.cardNames.otherNames)) {
    const isMeant = typed === other || (!other.startsWith("nvidia") && spelling(other).model === model);
    if (isMeant) return cardsWhere((card) => card.name === name);
  }
  const cards = cardsWhere((card) => card.model === model);
  if (!labels.includes("laptop")) return cards;
  const named = cards.filter((card) => card.labels.includes("laptop"));
  return named.length ? named : [...cards, ...cardsWhere((card) => card.model === `${model}m` && parseFloat(card.cc) < PASCAL)];
}

function exactCard(text) {
  const cards = candidateCards(text).sort((a, b) => a.name.length - b.name.length);
  const isOne = unique(cards.map((card) => card.cc)).length === 1 && parseFloat(cards[0].cc) >= KEPLER;
  return capabilityCard(text) || (isOne ? cards[0] : null);
}

// What to offer while a name is typed: the cards that it names, then those that hold its words.
function matchingCards(text) {
  const any = capabilityCard(text);
  if (any) return [any, ...allCards().filter((card) => card.cc === any.cc).reverse()];
  const words = plainName(text).replace(namePattern("noise"), " ").split(/[^a-z0-9]+/).filter(Boolean);
  const squeezed = (card) => card.name.toLowerCase().replace(/[^a-z0-9]/g, "") + index.archOf[card.cc];
  const near = allCards().filter((card) => words.length && words.every((word) => squeezed(card).includes(word)));
  const named = candidateCards(text).filter((card) => parseFloat(card.cc) >= KEPLER);
  return unique([...named, ...near.sort((a, b) => a.model.length - b.model.length)]);
}

const cardTitle = (card) => (card.anyModel ? `Any ${capabilityName(card.cc)} card` : card.name);

function searchField(place) {
  let found = [];
  let active = -1;
  const list = h("ul", { class: "options", id: "card-options", role: "listbox", "aria-label": "Matching cards", hidden: true });
  const input = h("input", {
    type: "search", role: "combobox", value: place.card?.name || place.typed, maxlength: 200,
    placeholder: "GTX 1080 Ti, P40, RTX 5090, sm_61", autocomplete: "off", spellcheck: "false",
    "aria-autocomplete": "list", "aria-controls": list.id, "aria-expanded": "false",
    oninput: () => show(matchingCards(input.value).slice(0, OPTIONS_SHOWN), -1),
    onblur: () => show([], -1),
    onkeydown: press,
  });

  function choose(text) {
    show([], -1);
    input.value = text;
    go({ ...DRAWER_KEYS, card: text, stack: null });
  }

  function show(cards, position) {
    [found, active] = [cards, position];
    const option = (card, n) =>
      h("li", {
        id: `card-option-${n}`, role: "option", "aria-selected": String(n === active),
        onmousedown: (event) => event.preventDefault(), // or the input's blur would close the list first
        onclick: () => choose(card.name),
      }, h("span", null, cardTitle(card)), " ", h("span", null, capabilityName(card.cc)));
    fill(list, cards.map(option)).hidden = !cards.length;
    input.setAttribute("aria-expanded", String(cards.length > 0));
    if (active < 0) input.removeAttribute("aria-activedescendant");
    else input.setAttribute("aria-activedescendant", `card-option-${active}`);
  }

  function press(event) {
    if (event.key === "Enter") choose(found[active]?.name || input.value.trim());
    else if (!found.length) return;
    else if (event.key === "ArrowDown") show(found, (active + 1) % found.length);
    else if (event.key === "ArrowUp") show(found, (active < 1 ? found.length : active) - 1);
    else if (event.key === "Escape") show([], -1);
    else return;
    event.preventDefault();
  }

  const box = field("card", "Your card", input);
  box.classList.add("search");
  box.append(list);
  return box;
}

const cardLink = (name) => [" ", h("a", { href: address({ ...DRAWER_KEYS, card: name, stack: null }) }, name)];

function searchHint(place) {
  if (!place.typed || place.card) return null;
  const near = matchingCards(place.typed).slice(0, OPTIONS_SHOWN);
  return h("p", { class: "quiet hint" }, near.length
    ? [`"${place.typed}" does not name one card. Choose:`, near.map((card) => cardLink(card.name))]
    : `No card is called "${place.typed}". Type the name that nvidia-smi prints, or a compute capability such as 6.1.`);
}

const cardControls = (place, ...more) => [h("div", { class: "controls" }, searchField(place), osField("card-os", place), more), searchHint(place)];

function askSection(place) {
  const examples = ["GTX 1080 Ti", "P40", "V100", "T4", "RTX 3090", "H100", "RTX 5090"];
  const covered = examples.filter((name) => index.bestStack[`${exactCard(name)?.cc} ${wheelOs(place.os)}`]);
  return h("section", { class: "ask", "aria-labelledby": "ask-title" },
    h("h2", { id: "ask-title" }, "Will it run on my GPU?"),
    cardControls(place),
    !place.typed && !index.glance && covered.length > 0 && h("p", { class: "quiet hint" }, "Try", covered.map(cardLink)));
}
