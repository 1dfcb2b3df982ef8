// The largest common model that a card holds, for each size that it is sold in.
function modelsSection({ card, os }) {
  const models = guide.shared[guide.shared[guide.models[card.name]][os]];
  if (!models) return null;
  const [basis, options] = guide.shared[models.basis];
  const [features, sizes] = [Object.keys(options), unique(models.rows.map(([size]) => size))];
  const words = (size, feature) => models.rows.find((row) => row[0] === size && row[1] === feature)?.[2];
  const ask = (feature) => [
    quiet(index.featureWords[feature], ":"),
    command(shellLine(["gpumatrix", "fit", "MODEL", "--gpu", `${card.name} ${sizes.at(-1)}GB`, ...options[feature]], os))];
  return h("div", { id: "models" },
    h("h3", null, "The largest common model that fits"),
    h("table", { class: "grid models" },
      h("thead", null, h("tr", null, ["Memory", ...features.map((name) => index.featureWords[name])].map((text) => columnHeading(text)))),
      h("tbody", null, sizes.map((size) => h("tr", null, rowHeading(`${size} GB`), features.map((name) => h("td", null, words(size, name))))))),
    quiet(basis),
    h("details", { class: "quiet", id: "other-models" }, h("summary", null, "For another model, or other settings"),
      h("p", null, "MODEL is an id on the Hugging Face Hub, or a config.json. The command needs no GPU."), features.map(ask), gettingTheCommand()));
}
