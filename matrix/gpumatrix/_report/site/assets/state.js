// All state lies in the URL's fragment, so that each view can be linked to. Data comes in named parts.
const DRAWER_KEYS = { feature: null, arch: null, variant: null, cc: null, check: null, at: null, release: null };
const parts = new Map();
const arrivals = new Map();
let index;
let guide; // each card's answer, once it is loaded

const currentState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function address(changes, base = currentState()) {
  const entries = Object.entries({ ...base, ...changes }).filter(([, value]) => value);
  return `#${new URLSearchParams(entries)}`;
}

// A card that was typed, and not yet entered, goes along: the view is drawn anew from the address.
function typedCard() {
  const input = byId("card");
  return input && input.value.trim() !== input.defaultValue ? { card: nameFor(input.value), stack: null } : {};
}

function go(changes, base = currentState()) {
  location.hash = address({ ...typedCard(), ...changes }, base);
}

// For what is already on the screen.
const remember = (changes) => history.replaceState(null, "", address(changes));

function loadPart(name) {
  if (!parts.has(name)) {
    const inline = byId(`part-${name}`);
    parts.set(name, inline ? Promise.resolve(JSON.parse(inline.textContent)) : loadSideFile(name));
  }
  return parts.get(name);
}

// A script element loads from a file: address too, where fetch() is refused.
function loadSideFile(name) {
  return new Promise((resolve, reject) => {
    arrivals.set(name, resolve);
    const failed = () => {
      parts.delete(name);
      reject(new Error(`data/${name}.js could not be loaded. It belongs beside this page.`));
    };
    document.head.append(h("script", { src: `data/${name}.js?${document.body.dataset.version}`, onerror: failed }));
  });
}

window.gpumatrixReceive = (name, data) => arrivals.get(name)?.(data);

// The state with its gaps filled: the card that `card` names, the OS, and the stack that suits them best.
function resolve(state) {
  const asked = state.os?.toLowerCase();
  const os = Object.hasOwn(index.oses, asked) ? asked : index.first?.os;
  const card = state.card ? exactCard(state.card) : null;
  const fallback = (card && (storedAnswer(card, os)?.stack || index.bestStack[`${card.cc} ${os}`])) || index.first?.stack;
  const stack = index.stacks.includes(state.stack) ? state.stack : fallback;
  const [lostOs, lostStack] = [asked !== os && state.os, state.stack !== stack && state.stack].map((lost) => lost || "");
  return { ...state, os, card, stack, typed: state.card, namesStack: Boolean(state.stack), lostOs, lostStack };
}

const wheelOs = (os) => (os === "wsl" ? "linux" : os);
const loadStack = (label) => loadPart(`stack-${index.stacks.indexOf(label)}`);
const osField = (id, place) => selectField(id, "OS", Object.entries(index.oses), place.os, (os) => go({ os }));
const stackField = (id, place) =>
  selectField(id, "Stack", index.stacks.map((label) => [label, label]), place.stack, (stack) => go({ stack }));
