// What is known about each release of a library, on each capability.
const POINT_KINDS = {
  partial: ["◐", "some checks pass, the rest is untested"],
  "other-build": ["(✓)", "passes, and needs another build of the release than the one that ran"],
  kernels: ["●", "has kernels"],
  elsewhere: ["○", "has kernels only on PyTorch's own index"],
  unsupported: ["–", "no kernels"],
};

function pointWords({ state, evidence }) {
  const [symbol, text] = POINT_KINDS[state] || [index.symbols[state], state];
  return [state, evidence, symbol, `${text} (${evidence})`];
}

function timelineView(place, history) {
  const first = ["torch", "bitsandbytes", "transformers", "peft"];
  const rank = ({ package: name }) => (first.includes(name) ? first.indexOf(name) : first.length);
  const lines = history.timelines.filter(({ os }) => os === place.os).sort((a, b) => rank(a) - rank(b));
  const ownSamples = [["works", "measured"], ["works", "emulated"], ["clear", "simulated"], ["partial", "measured"], ["fails", "measured"]];
  const samples = !index.builtIn ? ownSamples : [["works", "measured"], ["works", "emulated"], ["other-build", "emulated"], ["partial", "emulated"], ["fails", "measured"], ["fails", "reported"],
    ["kernels", "inspected"], ["elsewhere", "inspected"], ["unsupported", "inspected"]];
  const sample = ([state, evidence]) => [smallMark(...pointWords({ state, evidence }).slice(0, 3)), pointWords({ state, evidence })[3]];
  return [
    h("h2", null, "Which releases work on which architecture"),
    h("p", { class: "intro" }, "A release works where every check of it that the card can run has passed, in at least one stack.",
      index.builtIn && " Kernels in a wheel are needed for that, and prove nothing more.", " Open a mark for its evidence."),
    cardControls(place),
    key(samples.map(sample)),
    lines.length ? lines.map((line, number) => [h("h3", null, line.package),
      timelineTable(place, line, number, history)]) : nobodyRan("anything", place),
  ];
}

function timelineTable(place, line, number, history) {
  const base = currentState();
  const cell = (cc, point, position) => {
    const href = address({ library: line.package, release: line.releases[position][0], cc }, base);
    return h("td", null, point && h("a", { href, id: `point-${number}-${cc}-${position}` }, smallMark(...pointWords(point))));
  };
  const box = grid(`Releases of ${line.package}`, "dense timeline",
    [columnHeading("Capability"), line.releases.map(([version, date]) => columnHeading(h("span", { title: date }, version)))],
    line.rows.map(([cc, points]) => h("tr", { class: cc === place.card?.cc && "yours" }, rowHeading(capabilityName(cc)), points.map((n, position) => cell(cc, history.points[n], position)))));
  if (line.releases.length < 12) box.style.maxWidth = `${11 + 4 * line.releases.length}rem`;
  requestAnimationFrame(() => (box.scrollLeft = box.scrollWidth)); // the newest releases matter most
  return box;
}

function pointDrawer(place, history) {
  const line = history.timelines.find((each) => each.package === place.library && each.os === place.os);
  const position = line?.releases.findIndex(([version]) => version === place.release);
  const point = history.points[line?.rows.find(([cc]) => cc === place.cc)?.[1][position]];
  const title = `${place.library} ${place.release}`;
  if (!point) return { title, body: quiet("This table knows nothing about that release.") };
  const indexes = point.serving?.map((name) => (name === "pypi" ? "PyPI" : name));
  const trial = ({ stack, versions, evidence, counts, lackedKernels }) =>
    h("div", null, h("a", { href: address({ stack, os: place.os, card: place.typed }, {}) }, stack), `: ${counts} (${evidence})`,
      quiet(versions), lackedKernels && quiet("The build that ran lacks this capability, so this shows the release's code path only."));
  const issue = ({ title: text, link, fixedIn }) => h("div", null, outsideLink(link, text), fixedIn && `. Fixed in ${fixedIn}.`);
  return {
    title,
    subtitle: `${capabilityName(place.cc)}, ${index.oses[place.os]}`,
    body: facts([
      ["Released", line.releases[position][1]],
      ["Kernels", indexes ? (indexes.length ? `In the builds from ${indexes.join(", ")}` : "No build holds kernels for this capability.") : null],
      ["Checks", point.trials.length ? [point.trials.map(trial), point.moreTrials > 0 && quiet(`And ${point.moreTrials} more stacks.`)] : "Untested: no record holds a result for this release."],
      ["Reported", point.issues.map(issue)],
    ]),
  };
}
