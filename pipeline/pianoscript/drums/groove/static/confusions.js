/**
 * @file Confusion matrix of primary styles (rows are reference styles, columns predictions), and the table of metrics.
 */

const MAX_LISTED_CONFUSIONS = 3;
/** A cell is labelled from the first fraction of its row, and drawn in inverse colours above the second. */
const [MIN_LABELLED_FRACTION, INVERSE_FRACTION] = [0.05, 0.6];
const confusionView = { model: "cnn", split: "own" };
const findRun = (model, split, data) =>
  embeddingIndex.runs.find((run) => run.model === model && run.split === split && run.data === data);
const describeConfusion = (reference, predicted) =>
  `${styleNames[STYLES[reference]]} called ${styleNames[STYLES[predicted]]}`;

function createConfusionRow(counts, reference) {
  const createCell = (count, predicted) => {
    const fraction = count / sum(counts);
    const title = `${describeConfusion(reference, predicted)}: ${count} of ${sum(counts)} clips`;
    const classes = `${predicted === reference ? "diagonal" : ""} ${fraction > INVERSE_FRACTION ? "inverse" : ""}`;
    const content = fraction >= MIN_LABELLED_FRACTION ? [createElement("span", {}, Math.round(100 * fraction))] : [];
    return createElement("td", { title, class: classes, "--fraction": fraction }, ...content);
  };
  return createElement(
    "tr",
    {},
    createElement("th", { scope: "row" }, styleNames[STYLES[reference]]),
    ...counts.map(createCell),
  );
}

function renderConfusions(changes = {}) {
  const { model, split } = Object.assign(confusionView, changes);
  const { confusions } = findRun(model, split, "all");
  const createHeading = (style) => createElement("th", { scope: "col" }, createElement("span", {}, styleNames[style]));
  getElement("confusions").replaceChildren(
    createElement(
      "caption",
      {},
      "Each row is a style that was played, and shows in percent what its test clips were called.",
    ),
    createElement("tr", {}, createElement("td"), ...STYLES.map(createHeading)),
    ...confusions.flatMap((counts, reference) => (sum(counts) ? [createConfusionRow(counts, reference)] : [])),
  );
  const topConfusions = confusions
    .flatMap((counts, reference) => counts.map((count, predicted) => ({ count, reference, predicted })))
    .filter(({ count, reference, predicted }) => count && reference !== predicted)
    .sort((a, b) => b.count - a.count)
    .slice(0, MAX_LISTED_CONFUSIONS)
    .map(({ count, reference, predicted }) => `${describeConfusion(reference, predicted)} (${count} clips)`);
  const untested = STYLES.filter((_, reference) => !sum(confusions[reference])).map((style) => styleNames[style]);
  getElement("confusion-summary").textContent =
    (topConfusions.length ? `The commonest mistakes: ${topConfusions.join(", ")}.` : "It made no mistakes.") +
    (untested.length ? ` This test has no ${untested.join(", ")}.` : "");
}

function createScoreRow(model, data) {
  const cells = Object.keys(SPLIT_LABELS).flatMap((split) => {
    const run = findRun(model, split, data);
    return [
      createElement("td", {}, formatPercent(run.primary_accuracy)),
      createElement("td", {}, run.macro_f1.toFixed(3)),
    ];
  });
  return createElement(
    "tr",
    {},
    createElement("th", { scope: "row" }, `${MODEL_LABELS[model]}${data === "all" ? "" : ", a tenth"}`),
    ...cells,
  );
}

getElement("confusion-options").append(
  createRadioGroup("confusion-model", "Model", MODEL_LABELS, confusionView.model, (model) =>
    renderConfusions({ model }),
  ),
  createRadioGroup("split", "Split", SPLIT_LABELS, confusionView.split, (split) => renderConfusions({ split })),
);
renderConfusions();

const metricLabels = Object.keys(SPLIT_LABELS).flatMap(() => ["Primary style right", `Macro-F1, joined styles`]);
getElement("scores").append(
  createElement(
    "tr",
    {},
    createElement("td"),
    ...Object.values(SPLIT_LABELS).map((label) => createElement("th", { scope: "colgroup", colspan: 2 }, label)),
  ),
  createElement(
    "tr",
    {},
    createElement("td"),
    ...metricLabels.map((label) => createElement("th", { scope: "col" }, label)),
  ),
  ...["all", "tenth"].flatMap((data) => Object.keys(MODEL_LABELS).map((model) => createScoreRow(model, data))),
);
