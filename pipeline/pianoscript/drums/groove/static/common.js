/**
 * @file Data and helpers shared by the style map's scripts, which are concatenated into one module with this file
 * first. Times are in seconds; fractions are in [0, 1].
 */

const { styleNames, embeddingIndex, groove } = JSON.parse(document.getElementById("map-data").textContent);
const STYLES = Object.keys(styleNames);
const MODEL_LABELS = { cnn: "CNN", frozen: "Frozen features" };
const SPLIT_LABELS = { own: "The dataset's own", published: "As published" };
// [OKLCH hue in degrees, 1 for the light shade or 0 for the dark]. The most frequent styles differ most in hue.
const STYLE_COLORS = {
  afrobeat: [120, 1],
  afrocuban: [45, 1],
  blues: [235, 1],
  country: [75, 0],
  dance: [345, 1],
  funk: [150, 0],
  gospel: [95, 1],
  highlife: [165, 1],
  hiphop: [320, 0],
  jazz: [290, 1],
  latin: [30, 0],
  middleeastern: [115, 0],
  neworleans: [205, 0],
  pop: [10, 1],
  punk: [290, 0],
  reggae: [195, 1],
  rock: [255, 0],
  soul: [0, 0],
};

const getElement = (id) => document.getElementById(id);
const formatPercent = (fraction) => `${Math.round(100 * fraction)}%`;
const sum = (values) => values.reduce((total, value) => total + value, 0);

function formatTime(seconds) {
  const [hours, remainder] = [Math.floor(Math.round(seconds) / 3600), Math.round(seconds) % 3600];
  const padTwoDigits = (number) => String(number).padStart(2, "0");
  return `${hours ? `${hours}:${padTwoDigits(Math.floor(remainder / 60))}` : Math.floor(remainder / 60)}:${padTwoDigits(remainder % 60)}`;
}

/** Set `attributes` (`--*` as CSS properties, `on*` as listeners) and append `children`, strings as text nodes. */
function configureElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const createElement = (tag, attributes = {}, ...children) =>
  configureElement(document.createElement(tag), attributes, children);
const createSvgElement = (tag, attributes = {}, ...children) =>
  configureElement(document.createElementNS(getElement("scatter").namespaceURI, tag), attributes, children);

const getColorAttributes = (style) => ({
  "data-shade": STYLE_COLORS[style][1] ? "light" : "dark",
  "--hue": STYLE_COLORS[style][0],
});
const formatStyles = (styles) =>
  styles.map((prediction) => `${prediction.name} ${formatPercent(prediction.probability)}`).join(", ");

/** Create radio buttons from {value: label} `options`, styled as a segmented control. */
function createRadioGroup(name, legend, options, selectedValue, onChange) {
  const createOption = ([value, label]) =>
    createElement(
      "label",
      {},
      createElement("input", {
        type: "radio",
        name,
        value,
        checked: value === selectedValue,
        onchange: () => onChange(value),
      }),
      createElement("span", {}, label),
    );
  return createElement(
    "fieldset",
    {},
    createElement("legend", {}, legend),
    createElement("div", {}, ...Object.entries(options).map(createOption)),
  );
}
