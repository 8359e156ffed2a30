/**
 * @file t-SNE scatter plot of the dataset's clips, the style labels and the user's clips. Positions are in CSS pixels;
 * stored layouts are interleaved x and y values in [0, LAYOUT_EXTENT].
 */

const LAYOUT_EXTENT = 1000;
const PADDING_PX = 22;
const HIT_RADIUS_PX = 28;
const MAX_MEDOID_SAMPLES = 250;
const scatter = getElement("scatter");
const perplexities = Object.keys(embeddingIndex.layouts.cnn);
const viewState = {
  model: "cnn",
  perplexity: perplexities.at(-2) ?? perplexities[0],
  selectedStyles: new Set(),
  focusedItem: null,
};

const datasetPoints = embeddingIndex.points.style.map((styleIndex, index) => {
  const [style, secondary] = embeddingIndex.styles[styleIndex].split("/");
  const trained = embeddingIndex.points.trained[index];
  return {
    index,
    style,
    secondary,
    trained,
    element: createSvgElement("circle", { ...getColorAttributes(style), class: trained ? "" : "held-out" }),
  };
});
const userClips = (groove?.clips ?? [])
  .filter((clip) => clip.neighbours.length)
  .map((clip, clipIndex) => ({
    clip,
    clipIndex,
    element: createSvgElement("path", { class: "user-clip", d: "M0-7 7 0 0 7-7 0z" }),
  }));
const plottedStyles = STYLES.filter((style) => datasetPoints.some((point) => point.style === style));
const labels = plottedStyles.map((style) => ({
  style,
  element: createSvgElement("text", getColorAttributes(style), styleNames[style]),
}));
if (userClips.length) labels.unshift({ element: createSvgElement("text", { class: "user-label" }, "Yours") });
const focusRing = createSvgElement("circle", { class: "focus-ring", r: 11, visibility: "hidden" });

const getDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);
const minBy = (items, getCost) =>
  items.map((item) => [getCost(item), item]).reduce((best, next) => (next[0] < best[0] ? next : best))[1];
const isSelected = (style) => !style || !viewState.selectedStyles.size || viewState.selectedStyles.has(style);

function setPosition(item, { x, y }) {
  Object.assign(item, { x, y });
  item.element.style.translate = `${x.toFixed(1)}px ${y.toFixed(1)}px`;
}

/** Return the mean position of the clip's neighbours near their medoid; the mean of all could lie between clusters. */
function estimateClipPosition({ clip, clipIndex }) {
  const neighbours = clip.neighbours.map((index) => datasetPoints[index]);
  const medoid = minBy(neighbours, (candidate) => sum(neighbours.map((other) => getDistance(candidate, other))));
  const cluster = neighbours.filter((point) => getDistance(point, medoid) < HIT_RADIUS_PX);
  const getMean = (axis) => sum(cluster.map((point) => point[axis])) / cluster.length;
  // Offset by the golden angle, so that identical clips do not overlap.
  return { x: getMean("x") + 4 * Math.cos(2.4 * clipIndex), y: getMean("y") + 4 * Math.sin(2.4 * clipIndex) };
}

/** Position each label near its style's densest cluster, minimising overlap with other labels and the user's clips. */
function positionLabels(width, height) {
  const occupied = userClips.map(({ x, y }) => ({ x, y, halfWidth: 4 }));
  for (const label of labels) {
    const points = label.style ? datasetPoints.filter((point) => point.style === label.style) : userClips;
    const samples = points.filter((_, index) => index % Math.ceil(points.length / MAX_MEDOID_SAMPLES) === 0);
    const medoid = minBy(samples, (candidate) =>
      sum(samples.map((other) => Math.min(getDistance(candidate, other), width / 10))),
    );
    const halfWidth = label.element.getComputedTextLength() / 2 + 3;
    const offsets = [0, -halfWidth - 12, halfWidth + 12].flatMap((dx) => [-18, 20, 0, -34, 36].map((dy) => [dx, dy]));
    const candidates = offsets.map(([dx, dy]) => ({
      x: Math.min(Math.max(medoid.x + dx, halfWidth + 4), width - halfWidth - 4),
      y: Math.min(Math.max(medoid.y + dy, 12), height - 12),
      halfWidth,
    }));
    const overlaps = (position, other) =>
      Math.abs(position.x - other.x) < halfWidth + other.halfWidth && Math.abs(position.y - other.y) < 15;
    const position = minBy(candidates, (position) =>
      sum(occupied.filter((other) => overlaps(position, other)).map((other) => other.halfWidth)),
    );
    occupied.push(position);
    setPosition(label, position);
  }
}

function updateLayout() {
  const { width, height } = scatter.getBoundingClientRect();
  const coordinates = embeddingIndex.layouts[viewState.model][viewState.perplexity];
  const toPixels = (value, size) => PADDING_PX + (value / LAYOUT_EXTENT) * (size - 2 * PADDING_PX);
  for (const point of datasetPoints) {
    point.element.setAttribute("r", width < 500 ? 2.2 : 3.4);
    setPosition(point, {
      x: toPixels(coordinates[2 * point.index], width),
      y: toPixels(coordinates[2 * point.index + 1], height),
    });
  }
  for (const userClip of userClips) setPosition(userClip, estimateClipPosition(userClip));
  positionLabels(width, height);
  focusItem(viewState.focusedItem);
}

function describeItem(item) {
  if (item.clip)
    return `Yours, ${formatTime(item.clip.start_s)} to ${formatTime(item.clip.end_s)}: ${formatStyles(item.clip.styles)}.`;
  const predictedStyle = STYLES[embeddingIndex.said[viewState.model][item.index]];
  return (
    `${styleNames[item.style]}${item.secondary ? ` (${item.secondary})` : ""} at ${embeddingIndex.points.bpm[item.index]} bpm, ` +
    `${item.trained ? "from training" : "never trained on"}. The model says ${styleNames[predictedStyle]}.`
  );
}

function focusItem(item) {
  viewState.focusedItem = item;
  focusRing.setAttribute("visibility", item ? "visible" : "hidden");
  if (item) setPosition({ element: focusRing }, item);
  if (item?.clip) getElement("clip-slider").control.value = item.clipIndex;
  getElement("readout").textContent = item
    ? describeItem(item)
    : "Point at a dot, or step through them with the arrow keys.";
}

const getFocusableItems = () => [...userClips, ...datasetPoints.filter((point) => isSelected(point.style))];

function onPointerMove(event) {
  const { left, top } = scatter.getBoundingClientRect();
  const pointer = { x: event.clientX - left, y: event.clientY - top };
  const nearest = minBy(getFocusableItems(), (item) => getDistance(item, pointer) - (item.clip ? 6 : 0));
  focusItem(getDistance(nearest, pointer) < HIT_RADIUS_PX ? nearest : null);
}

function onKeyDown(event) {
  const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const items = getFocusableItems();
  focusItem(
    items.at(viewState.focusedItem ? (items.indexOf(viewState.focusedItem) + step) % items.length : Math.min(step, 0)),
  );
}

function createLegendButton(style) {
  const onclick = ({ currentTarget }) => {
    if (!viewState.selectedStyles.delete(style)) viewState.selectedStyles.add(style);
    currentTarget.setAttribute("aria-pressed", viewState.selectedStyles.has(style));
    for (const item of [...datasetPoints, ...labels]) item.element.classList.toggle("dimmed", !isSelected(item.style));
  };
  return createElement("button", { ...getColorAttributes(style), "aria-pressed": "false", onclick }, styleNames[style]);
}

function setViewOption(setting, value) {
  viewState[setting] = value;
  scatter.classList.add("animated");
  updateLayout();
}

scatter.append(...[...datasetPoints, ...labels, ...userClips].map((item) => item.element), focusRing);
configureElement(scatter, { onpointermove: onPointerMove, onpointerdown: onPointerMove, onkeydown: onKeyDown }, []);
getElement("legend").append(...plottedStyles.map(createLegendButton));
getElement("map-options").append(
  createRadioGroup("map-model", "Model", MODEL_LABELS, viewState.model, (model) => setViewOption("model", model)),
  createRadioGroup(
    "perplexity",
    "Perplexity",
    Object.fromEntries(perplexities.map((perplexity) => [perplexity, perplexity])),
    viewState.perplexity,
    (perplexity) => setViewOption("perplexity", perplexity),
  ),
);
updateLayout();
new ResizeObserver(updateLayout).observe(scatter.parentElement);
