/**
 * @file Shift of each style's embedding centroid under padding and augmentation, relative to the typical distance
 * between styles.
 */

const AUGMENTATION_LABELS = {
  silence: "Padded with silence",
  repeat: "Padded by repeating",
  mirror: "Padded by mirroring",
  noise: "Noise, 20 dB down",
  room: "A room",
  stretch: "15% longer",
  band: "A band as loud",
  kit: "Another kit",
};
const maxShift = Math.max(...Object.values(embeddingIndex.movement).flatMap((shifts) => Object.values(shifts).flat()));

function computeMeanShift(model, augmentation) {
  const distances = embeddingIndex.movement[model][augmentation].filter((distance) => distance !== null);
  return sum(distances) / distances.length;
}

function createShiftBar(model, distance) {
  const bar = createElement("i", { class: model, "--fraction": distance / maxShift });
  return createElement(
    "span",
    { class: "bar" },
    bar,
    createElement("span", { class: "visually-hidden" }, MODEL_LABELS[model]),
    distance.toFixed(2),
  );
}

function renderShifts(augmentation) {
  const createRow = (style) => {
    const bars = Object.keys(MODEL_LABELS).map((model) =>
      createShiftBar(model, embeddingIndex.movement[model][augmentation][STYLES.indexOf(style)]),
    );
    return createElement(
      "tr",
      {},
      createElement("th", { scope: "row" }, styleNames[style]),
      ...bars.map((bar) => createElement("td", {}, bar)),
    );
  };
  getElement("centroid-shifts").replaceChildren(
    createElement("caption", {}, `${AUGMENTATION_LABELS[augmentation]}, style by style`),
    ...plottedStyles.map(createRow),
  );
}

function createAugmentationRow([augmentation, label], index) {
  return createElement(
    "label",
    {},
    createElement("input", {
      type: "radio",
      name: "change",
      checked: index === 0,
      onchange: () => renderShifts(augmentation),
    }),
    createElement("span", {}, label),
    ...Object.keys(MODEL_LABELS).map((model) => createShiftBar(model, computeMeanShift(model, augmentation))),
  );
}

getElement("augmentations").append(...Object.entries(AUGMENTATION_LABELS).map(createAugmentationRow));
renderShifts(Object.keys(AUGMENTATION_LABELS)[0]);
