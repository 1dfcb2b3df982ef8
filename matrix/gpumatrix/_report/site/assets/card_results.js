// The cells of one stack at a card's capability.
const ROWS_LISTED = 40;

function resultKind({ status, evidence, emulated }) {
  if (FAULTS.includes(status) || (status !== "works" && FAULTS.includes(emulated))) return "fails";
  if (status !== "unsupported") return status;
  return evidence === "inspected" ? "unsupported" : "limit";
}

function cardResults(place, data) {
  const { card, os } = place;
  const group = data.oses[os]?.groups.find((each) => !each.variant && each.columns.some(({ cc }) => cc === card.cc));
  const column = group?.columns.find(({ cc }) => cc === card.cc);
  if (!column) return quiet(`This table has no column for ${capabilityName(card.cc)} on ${index.oses[os]}, and no other card or OS speaks for it.`);
  const rows = data.features
    .map((name, row) => ({ name, row, mark: data.marks[column.rows[row]]?.[0] }))
    .filter((entry) => entry.mark);
  const having = (kind) => rows.filter((entry) => resultKind(entry.mark) === kind);
  const reasonFor = ({ row, mark: own }) => {
    const cells = cellsOf(data, column, row).map(({ cell }) => cell).filter((cell) => cell.applies);
    const fault = resultKind(own) === "fails" && cells.flatMap((cell) => cell.findings).find(({ status }) => FAULTS.includes(status));
    const why = own.status !== "works" && (fault || cells.find((cell) => cell.status === own.status));
    return why?.reason?.slice(0, 160) || "";
  };
  const item = ({ name, row, mark: own }, reason) => {
    const href = address({ ...DRAWER_KEYS, feature: name, arch: group.arch, cc: column.cc });
    return h("li", null, h("a", { href, id: `answer-${row}` }, h("span", null, name), " ", h("span", null, mark(own))), reason && quiet(reason));
  };
  const list = (title, kind) => {
    const [all, listed] = [having(kind), having(kind).slice(0, ROWS_LISTED)];
    const reasons = listed.map(reasonFor);
    const shared = unique(reasons).length === 1 && reasons[0];
    return all.length > 0 && h("div", { class: kind },
      h("h4", null, `${title} (${all.length})`),
      shared && quiet(shared),
      h("ul", null, listed.map((entry, position) => item(entry, !shared && reasons[position]))),
      all.length > ROWS_LISTED && quiet("The rest is in the table below."));
  };
  const { sentence, ownModel } = provenance(card, data, column);
  const working = having("works");
  const onlyEmulated = working.length > 0 && working.every((entry) => entry.mark.evidence === "emulated");
  return [
    h("div", { class: "controls" }, stackField("card-stack", place), quiet(`They hold for these builds only: ${column.versions}`)),
    h("p", { class: ownModel ? null : "notice" }, sentence),
    h("div", { class: "verdicts" },
      list(onlyEmulated ? "Works under emulation" : "Works", "works"),
      list("No obstacle found in a simulation", "clear"),
      list("Does not work", "fails"),
      list("Needs a build with kernels for this card", "unsupported"),
      list("Beyond this card's hardware, or refused for it", "limit"),
      list("Untested", "untested")),
    !ownModel && invitation(place, data, column, "this card", having("unsupported").length > rows.length / 2),
  ];
}

// One card never speaks for another, so say which cards the results come from.
function provenance(card, data, column) {
  const cells = unique(column.cells).map((number) => data.details[number]).filter(Boolean);
  const cardsWith = (evidence) =>
    cells.flatMap((cell) => cell.findings).filter((finding) => finding.evidence === evidence).flatMap((finding) => finding.cards);
  const names = (cards) => unique(cards.map(({ name }) => name)).join(", ");
  const [measured, emulated, simulated] = ["measured", "emulated", "simulated"].map(cardsWith);
  const ownModel = measured.some(({ name, runs }) => card.anyModel || data.runs[runs[0]].cards[name] === card.name);
  if (ownModel) return { ownModel, sentence: `Measured on ${names(measured)}.` };
  if (measured.length) {
    return { sentence: `Not tested on this model. The results were measured on ${names(measured)}, which has the same compute capability.` };
  }
  if (emulated.length) {
    return { sentence: `Not tested on a real ${capabilityName(card.cc)} card. Emulated results come from ${names(emulated)} under a profile: they prove the libraries' code path, not the silicon.` };
  }
  if (simulated.length) {
    return { sentence: `Not tested on any GPU. The results come from a simulated ${names(simulated)}: the real libraries ran as that card, and no kernel did. That can show a fault, and never that something works.` };
  }
  return { sentence: `Nobody has run this stack on ${capabilityName(card.cc)} and this OS.` };
}
