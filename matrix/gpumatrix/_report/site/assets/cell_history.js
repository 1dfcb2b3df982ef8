// A check's results by date, newest first, for each card model and box.
function checkHistory(data, column, id) {
  const number = column.history?.[data.checks.findIndex(([check]) => check === id)];
  if (number == null) return null;
  const bySource = new Map();
  for (const [source, ...period] of data.histories[number]) bySource.set(source, [period, ...(bySource.get(source) || [])]);
  const line = ([status, first, last, runs]) =>
    h("div", null, h("span", { class: `word ${status}` }, `${index.symbols[status]} ${status}`),
      ` ${unique([first, last]).join(" to ")}`, runs > 1 && h("span", { class: "quiet" }, `, ${runs} runs`));
  return h("div", { class: "finding history" },
    h("strong", null, "History"),
    facts([...bySource].map(([source, periods]) => [data.sources[source], periods.map(line)])));
}
