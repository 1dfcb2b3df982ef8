// The card search. It never guesses: text that fits several cards gives a list to choose from.
// It knows no rule about names: it looks them up in the tables that resolve_gpu goes by.
const OPTIONS_SHOWN = 8;
const after = (stage, text) => index.cardNames.steps[stage].reduce((rest, [pattern, by]) => rest.replace(new RegExp(pattern, "g"), by), text);
const plainName = (text) => after("to_name", text.replaceAll("\u2122", "").normalize("NFKC").toLowerCase());
const entryOf = (table, name) => (Object.hasOwn(table, name) ? table[name] : undefined);

// A capability stands for any card of it. A card with a `refusal` is too old for an answer.
let listedCards;
const knownCards = () =>
  (listedCards ??= index.cardNames.cards.map(([name, cc, refusal], number) =>
    (number < index.cardNames.firstCapability ? { name, cc, refusal } : { name: cc, cc, anyModel: true })));

function candidateCards(text) {
  const { wholeNames, readings, kinds } = index.cardNames;
  const typed = plainName(text);
  if (Object.hasOwn(wholeNames, typed)) return [knownCards()[wholeNames[typed]]];
  const [words, label] = [after("to_words", typed), new RegExp(index.cardNames.labels, "g")];
  const labels = words.match(label) ?? [];
  const takes = ([allowed, needed]) => labels.every((each) => allowed.includes(each)) && needed.every((each) => labels.includes(each));
  const meant = entryOf(readings, after("to_model", words.replace(label, " "))) ?? [];
  return unique(meant.filter(([, kind]) => takes(kinds[kind])).map(([number]) => knownCards()[number]));
}

function exactCard(text) {
  const cards = candidateCards(text);
  return unique(cards.map((card) => card.cc)).length === 1 && !cards[0].refusal ? cards[0] : null;
}

// Why no answer can be given, as for another maker's GPU.
function refusalOf(text) {
  const cards = candidateCards(text);
  if (cards.length) return cards.every((card) => card.refusal) && `${cards[0].name} ${cards[0].refusal}.`;
  const found = index.cardNames.refusals.find(([pattern]) => new RegExp(pattern).test(plainName(text)));
  return found && `"${text}" ${found[1]}.`;
}

// What to offer while a name is typed: the cards that it names, then those that hold its words.
function matchingCards(text) {
  const lines = text.split(/(?=\bGPU \d+:)/i); // of a pasted nvidia-smi -L
  const named = lines.flatMap(candidateCards).filter((card) => !card.refusal);
  const models = knownCards().filter((card) => !card.refusal && !card.anyModel);
  if (named[0]?.anyModel) return [named[0], ...models.filter((card) => card.cc === named[0].cc).reverse()];
  const words = after("to_words", plainName(text)).split(/[^a-z0-9]+/).filter(Boolean);
  const squeezed = (card) => card.name.toLowerCase().replace(/[^a-z0-9]/g, "") + index.archOf[card.cc];
  const near = models.filter((card) => words.length && words.every((word) => squeezed(card).includes(word)));
  return unique([...named, ...near.sort((a, b) => a.name.length - b.name.length)]);
}

const cardTitle = (card) => (card.anyModel ? `Any ${capabilityName(card.cc)} card` : card.name);

// For the address, which people share: a pasted line also holds the card's UUID.
const nameFor = (text) => exactCard(text)?.name || text.replace(/ *\(UUID:[^)]*\)?/gi, " ").trim();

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
    if (event.key === "Enter") choose(found[active]?.name || nameFor(input.value));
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
  const refusal = refusalOf(place.typed);
  if (refusal) return h("p", { class: "notice hint" }, refusal);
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
