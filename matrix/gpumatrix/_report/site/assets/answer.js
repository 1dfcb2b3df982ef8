// A card's answer: what to install, then one verdict for each feature.
const VERDICTS = [
  ["works", "✓", "Works", (each) => each.outlook === "works"],
  ["expected", "✓", "Expected to work", (each) => each.outlook === "expected"],
  ["fails", "✗", "Does not work with these versions", (each) => each.outlook === "no" && !each.is_hardware_limit],
  ["unknown", "?", "Not known", (each) => each.outlook === "unknown"],
  ["limit", "⊘", "Beyond this card's hardware", (each) => each.is_hardware_limit],
];

// The guide lists what repeats once, in `shared`.
const storedAnswer = (card, os) => guide?.shared[guide.shared[guide.cards[card.name]]?.[os]];

function answerFor(card, os) {
  const answer = storedAnswer(card, os);
  if (!answer) return null;
  const { shared } = guide;
  const stack = shared[answer.checked];
  const names = Object.keys(index.featureWords);
  const checked = stack && {
    line: stack.line, settings: stack.settings, notes: shared[stack.notes], drawbacks: shared[stack.drawbacks],
    features: stack.features.map((number, position) => ({ name: names[position], ...shared[number] })),
  };
  const name = card.anyModel ? `${capabilityName(card.cc)} card` : card.name;
  const named = (_, value) => (typeof value === "string" ? value.replaceAll("{card}", name) : value);
  return JSON.parse(JSON.stringify({ ...answer, checked, newest: shared[answer.newest], older: shared[answer.older] }), named);
}

// The runs had other builds than the install line may have, so their results are folded away below it.
const leadsWithAdvice = (place, data) =>
  Boolean(place.answer && (place.answer.checked || !cardColumn(place, data).column?.runs.length));

function answerSection(place, data) {
  const { card, os, answer } = place;
  const where = [!card.anyModel && capabilityName(card.cc), index.oses[os]].filter(Boolean).join(", ");
  const results = cardResults(place, data);
  const runs = folded("runs", "What ran at this card's capability, stack by stack", results, place.namesStack);
  let body;
  if (answer?.checked) {
    body = [checkedAdvice(place),
      answer.newest.line !== answer.checked.line && folded("newest", "The newest versions, untried", newestAdvice(place)),
      runs];
  } else if (index.builtIn) {
    body = [h("h3", null, "Install"),
      answer?.newest.line && h("p", { class: "notice" }, "None of the versions that ran on a GPU serves this card, so this line is untried."),
      newestAdvice(place), leadsWithAdvice(place, data) ? runs : [h("h3", null, "Test results"), results]];
  } else {
    const alike = [...(byCard?.querySelectorAll(".tried li") ?? [])].filter((item) => item.dataset.target === `${card.cc} ${os}`);
    body = [h("h3", { class: "unseen" }, "Test results"), results, alike.length > 0 && [h("h3", null, `Cards of ${capabilityName(card.cc)} in the table`), h("ul", { class: "tried" }, alike.map((item) => item.cloneNode(true)))]];
  }
  return h("section", { class: "answer", id: "answer", "aria-labelledby": "answer-title" },
    h("h2", { id: "answer-title" }, cardTitle(card), " ", h("small", null, where)), body);
}

// The driver decides whether the line works at all, so it is never folded away.
function driverNeeds({ answer, card, os }, notes) {
  const offer = ({ driver, install, is_checked: isChecked, notes: own }) => [
    h("p", null, h("strong", null, `From driver ${driver} on`), isChecked ? ", the checked versions in other builds:" : ", these untried versions:"),
    command(install), noteList(own),
    quiet("For what to expect of them: ", h("code", null, shellLine(["gpumatrix", "advise", "--gpu", card.name, "--os", os, "--driver", driver], os)))];
  return [
    h("p", { class: "driver" }, notes.filter(isAboutTheDriver).map(sentence).join(" ")),
    answer.older.length > 0 && h("details", { class: "quiet", id: "older" }, h("summary", null, "If you must keep an older driver"), answer.older.map(offer))];
}

function checkedAdvice(place) {
  const { line, settings, notes, features, drawbacks } = place.answer.checked;
  return [
    h("h3", null, "Install"),
    command(line),
    settings.map((setting) => h("p", null, "Set ", h("code", null, setting), " in the environment, as the checks did.")),
    driverNeeds(place, notes),
    h("details", { class: "quiet", id: "needs" }, h("summary", null, `Which Python it needs${notes.some((note) => note.includes("llama")) ? ", and how to add llama.cpp" : ""}`), noteList(notes.filter((note) => !isAboutTheDriver(note)))),
    modelsSection(place),
    h("h3", null, "What to expect of it"),
    h("div", { class: "outlook" },
      VERDICTS.map(([kind, symbol, title, holds]) => verdictGroup(kind, symbol, title, features.filter(holds)))),
    drawbacks.length > 0 && [h("h4", null, "Drawbacks"), limitList(drawbacks)],
  ];
}

// The group's title gives it. A library's name keeps its small letter.
const withoutVerdict = (why) =>
  why.replace(/^(?:Works\.|Expected to work\.|Not known:|A limit of the card:) /, "").replace(/^(?:it|no|not|nothing|needs|the)\b/, (word) => word[0].toUpperCase() + word.slice(1));

// Features that rest on the same evidence share one sentence.
function verdictGroup(kind, symbol, title, features) {
  const reason = ({ why, instead }) => [withoutVerdict(why), instead && `Instead: ${instead}.`].filter(Boolean).join(" ");
  const chip = ({ name }) => h("li", { class: `chip ${kind}`, "data-feature": name }, index.featureWords[name]);
  const entry = (text, number) => {
    const own = features.filter((each) => reason(each) === text);
    const settle = ({ name, command: line }) => line && [quiet(index.featureWords[name], ":"), command(line)];
    return h("div", null, h("ul", { class: "chips" }, own.map(chip)), quiet(text),
      own.some((each) => each.command) && h("details", { class: "quiet", id: `settle-${number}` },
        h("summary", null, "Find out on your card"),
        h("p", null, "Activate the environment into which you installed the line above."), own.map(settle), gettingTheCommand()));
  };
  return features.length > 0 && h("div", { class: kind }, h("h4", null, sign(symbol), " ", title), unique(features.map(reason)).map(entry));
}

function newestAdvice(place) {
  const { answer, card, os } = place;
  const ask = (lead) => [quiet(lead), command(shellLine(["gpumatrix", "advise", "--gpu", card.name, "--os", os], os)), gettingTheCommand()];
  if (!answer) return os === "macos" ? quiet("CUDA does not run on macOS.") : ask("This table has no advice for this card. Ask:");
  const { line, problem, notes, evidence, limits } = answer.newest;
  if (!line) return h("p", { class: "notice" }, `Nothing to install: ${problem}.`);
  return [
    h("p", null, "The newest releases that hold kernels for the card and have no known issue:"),
    command(line),
    answer.checked ? noteList(notes) : [driverNeeds(place, notes), noteList(notes.filter((note) => !isAboutTheDriver(note)))],
    !answer.checked && limits.length > 0 && [h("h4", null, "What will not work, and drawbacks"), limitList(limits)],
    h("details", { class: "quiet" }, h("summary", null, "What it rests on"), h("ul", null, evidence.map((text) => h("li", null, text))),
      ask("For another driver or Python, ask:")),
  ];
}

const isAboutTheDriver = (note) => /\b(driver|JetPack)\b/i.test(note);
const sentence = (note) => note.replace(/\.?$/, ".");

// A variable's setting and a pinned package are for copying.
const noteList = (notes) =>
  h("ul", { class: "notes quiet" }, notes.map((note) => h("li", null, withCode(sentence(note).replace(/[A-Z_]+="[^"]*"|\S+==\S*\w/g, "`$&`")))));
const limitList = (limits) =>
  h("ul", { class: "notes quiet" }, limits.map(([features, why, instead]) => h("li", null, h("strong", null, features), `: ${why}. Instead: ${instead}.`)));
