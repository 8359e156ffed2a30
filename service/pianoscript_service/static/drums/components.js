/** @file Components shared by the drum screens. */

import { createElement } from "../dom.js";
import { formatPercent } from "../format.js";

export function createProbabilityList(predictions) {
  const items = predictions.map(({ name, probability }) => {
    const bar = createElement("progress", { value: probability, ariaHidden: true });
    return createElement("li", createElement("span", name), bar, createElement("span", formatPercent(probability)));
  });
  return createElement("ul.probabilities", items);
}

/** Create an inline figure from `svgText`, which the service generates and which contains no user text. */
export function createSvgFigure(svgText, label) {
  const svg = new DOMParser().parseFromString(svgText, "image/svg+xml").documentElement;
  return createElement("div.engraving", { role: "img", ariaLabel: label }, svg);
}
