// The views of what was inspected or compiled, and never run: kernels in wheels, and toolkits.
const KERNEL_KINDS = {
  native: ["kernels", "●", "has kernels"],
  elsewhere: ["elsewhere", "○", "only in a build from PyTorch's index"],
  some: ["kernels", "◐", "only with some CUDA releases"],
  partly: ["kernels", "◔", "only some of its kernels"],
  jit: ["kernels", "J", "compiled for the card on first use"],
  none: ["unsupported", "·", "no GPU code of its own"],
  lost: ["fails", "✗", "dropped in this release"],
  no: ["unsupported", "–", "no kernels"],
};
const holdsKernels = ([kind]) => kind && !["no", "lost", "none"].includes(kind);
const PROCESSORS = { x86_64: "x86-64", aarch64: "Arm (aarch64)" };

function kernelsView(place, data) {
  const library = data.libraries.find(({ name }) => name === place.library) || data.libraries[0];
  const own = data.series.filter((each) => each.package === library.name && each.os === wheelOs(place.os));
  const processor = Object.hasOwn(PROCESSORS, place.processor) ? place.processor : place.answer?.isArm ? "aarch64" : "x86_64";
  const series = own.find((each) => each.processor === processor);
  const byBuild = place.builds === "all" && series?.builds.length > 0;
  const absent = library.isCompiled
    ? "It is compiled where it is installed, so there is no wheel to inspect."
    : `The catalogue has no build of it with GPU code for ${index.oses[place.os]} on ${PROCESSORS[processor]}.`;
  return [
    h("h2", null, "Kernels in each release"),
    h("p", { class: "intro" }, "Which cards each wheel holds GPU code for, and when a card was dropped or added. This can prove that a card is unsupported, never that it works. Builds from PyTorch's own index are known from its published build settings. Beyond torch and bitsandbytes, the catalogue may skip releases."),
    cardControls(place,
      selectField("library", "Library", data.libraries.map(({ name }) => [name, name]), library.name, (name) => go({ library: name })),
      selectField("processor", "Processor", Object.entries(PROCESSORS), processor, (value) => go({ processor: value })),
      series?.builds.length > 0 &&
        selectField("builds", "Rows", [["", "Releases"], ["all", "Each build"]], byBuild ? "all" : "", (builds) => go({ builds }))),
    place.os === "wsl" && quiet("WSL takes the wheels for Linux."),
    series?.releases.length
      ? [place.card && lastRelease(place.card, series, data),
        series.pypiLacksCuda && quiet("Builds without CUDA are left out. Here, that is PyPI's build of some or all releases."),
        kernelTable(place, library.name, byBuild ? series.builds : series.releases, data)]
      : h("p", { class: "notice" }, absent),
    library.limits.length > 0 && [h("h3", null, "Documented limits"), h("ul", null, library.limits.map((text) => h("li", null, text)))],
  ];
}

function lastRelease(card, series, data) {
  const column = data.capabilities.indexOf(card.cc);
  if (column < 0) return h("p", { class: "notice" }, `This table has no column for ${capabilityName(card.cc)}.`);
  const cells = series.releases.map(([version, , line]) => [version, ...(data.cells[data.lines[line][column]] || [])]);
  const withKernels = cells.filter(([, ...cell]) => holdsKernels(cell));
  const onPypi = withKernels.find(([, kind]) => kind !== "elsewhere");
  let text = `no catalogued release of ${series.package} has kernels for it.`;
  if (withKernels.length) {
    const [version, kind, words] = withKernels[0];
    text = withKernels[0] !== cells[0]
      ? `${series.package} ${version} is the last release with kernels for it (${words}).`
      : `${series.package} ${version}, the newest in the catalogue, serves it (${words}).`;
    if (kind === "elsewhere" && onPypi) text += ` The last from PyPI is ${onPypi[0]}.`;
  }
  if (cells[0][1] === "none") text += ` The newest, ${cells[0][0]}, holds no GPU code of its own for any card.`;
  return h("p", { class: "for-card" }, h("strong", null, cardTitle(card)), ": ", text);
}

function kernelTable(place, name, rows, data) {
  const cellsIn = ([, , line]) => data.lines[line].map((number) => data.cells[number] || []);
  const kinds = unique(rows.flatMap(cellsIn).map(([kind]) => kind));
  const cell = ([kind, text], column) =>
    h("td", { class: data.capabilities[column] === place.card?.cc && "yours" }, kind && smallMark(KERNEL_KINDS[kind][0], "inspected", KERNEL_KINDS[kind][1], text));
  const line = (row) => h("tr", null, rowHeading(row[0], " ", h("small", null, row[1])), cellsIn(row).map(cell), h("td", { class: "text change" }, row[3]));
  const headings = data.capabilities.map((cc) => capabilityHeading(cc, place));
  const box = grid(`Kernels of ${name}`, "dense kernel-table", [columnHeading("Release"), headings, columnHeading("Change")], rows.map(line));
  // Without a card, start just before the oldest one that the newest kernels serve.
  const edge = rows.map((row) => cellsIn(row).findIndex(holdsKernels)).find((column) => column >= 0) ?? 0;
  startAtColumn(box, box.querySelector("th.yours") || headings[Math.max(edge - 2, 0)]);
  const shown = Object.entries(KERNEL_KINDS).filter(([kind]) => kinds.includes(kind));
  return [key(shown.map(([, [kind, symbol, text]]) => [smallMark(kind, "inspected", symbol), text])), box];
}

function toolkitsView(place, catalogue) {
  const capabilities = unique(catalogue.compilers.flatMap((row) => Object.keys(row.attempts))).sort(byNumber);
  const yours = (cc) => ({ class: cc === place.card?.cc && "yours" });
  const answer = ([accepted, message]) =>
    accepted ? smallMark("kernels", "measured", "●", "builds") : smallMark("unsupported", "inspected", "–", `refused: ${message}`.replace(/: $/, ""));
  const compiler = ({ name, attempts }) =>
    h("tr", null, rowHeading(name), capabilities.map((cc) => h("td", yours(cc), attempts[cc] && answer(attempts[cc]))));
  const span = ([cc, first, last, driver]) =>
    h("tr", yours(cc), rowHeading(capabilityName(cc)), [first, last || "current", driver ? String(driver) : "current"].map((text) => h("td", null, text)));
  const compilers = grid("Compilers", "dense",
    [columnHeading("Compiler"), capabilities.map((cc) => capabilityHeading(cc, place))], catalogue.compilers.map(compiler));
  startAtColumn(compilers, compilers.querySelector("th.yours"));
  const [, first, last, driver] = catalogue.toolkitRanges.find(([cc]) => cc === place.card?.cc) || [];
  return [
    h("h2", null, "CUDA toolkits"),
    h("p", { class: "intro" }, "A toolkit that is too old or too new for a card refuses to build for it: \"Unsupported gpu architecture\". Nothing here was run on a GPU."),
    h("div", { class: "controls" }, searchField(place)), searchHint(place),
    first && h("p", { class: "for-card" }, h("strong", null, cardTitle(place.card)),
      `: CUDA ${first} ${last ? `to ${last}` : "or newer"} builds for it.`, driver && ` Driver branch ${driver} is its last.`),
    h("h3", null, "What each compiler answered"),
    catalogue.compilers.length
      ? [key([[smallMark("kernels", "measured", "●"), "builds"], [smallMark("unsupported", "inspected", "–"), "refuses"]]), compilers]
      : [quiet("No record holds a compiler's answers. This writes one, and needs no GPU:"), command("gpumatrix toolkits"), gettingTheCommand()],
    catalogue.toolkitRanges.length > 0 && h("div", { class: "narrow" },
      h("h3", null, "Documented ranges"),
      grid("Toolkit ranges", "ranges", ["Capability", "First toolkit", "Last toolkit", "Last driver branch"].map((text) => columnHeading(text)), catalogue.toolkitRanges.map(span))),
  ];
}
