const FAULTS = ["crashes", "hangs", "fails", "flaky", "uninstallable"];
const sign = (symbol) => h("span", { "aria-hidden": "true" }, symbol);

// mark.html builds the same marks for readers without JavaScript.
function mark({ status, evidence, share, capabilities, emulated, emulated_on: emulatedOn, aside: other }) {
  const small = [share, evidence, capabilities].filter(Boolean).join(" ");
  const aside = `${`emulated ${emulatedOn || ""}`.trim()}: ${emulated}`;
  return [
    h("span", { class: `mark ${status} ${evidence || ""}` },
      h("b", null, sign(index.symbols[status]), ` ${status}`), small && [" ", h("small", null, small)]),
    emulated && [" ", h("span", { class: `mark aside ${emulated} emulated` }, aside)],
    other && [" ", h("span", { class: "mark aside untested" }, other)],
  ];
}

// A mark with room for a sign only. Its words are there for a screen reader and the mouse.
function smallMark(kind, evidence, symbol, text) {
  return h("span", { class: `mark ${kind} ${evidence || ""}`, title: text }, h("b", null, sign(symbol)), text && unseen(text));
}

const groupName = (group) => `${archName(group.arch)} ${group.variant}`.trim();
const capabilityName = (cc) => `${archName(index.archOf[cc] || "unknown")} ${cc}`;
const capabilityHeading = (cc, place) =>
  h("th", { scope: "col", class: cc === place.card?.cc && "yours" }, cc, " ", h("small", null, archName(index.archOf[cc] || "unknown")));

// The checks of one feature in one column, each with its cell.
function cellsOf(data, column, row) {
  return data.checks
    .map(([id, own], position) => own === row && { id, cell: data.details[column.cells[position]] })
    .filter((entry) => entry && entry.cell);
}
