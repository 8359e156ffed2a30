/** @file Toolbar that selects the view, the zoom level and the chord symbol style. */

import { createElement, createIconButton, createSegmentedControl } from "../dom.js";

export function createViewBar(state, commands) {
  const viewOptions = Object.entries({ score: "Score", chart: "Chart", roll: "Roll" });
  const viewControl = createSegmentedControl("View", viewOptions, (view) => state.set({ view }));
  const symbolOptions = Object.entries({ letters: "Letters", numbers: "Numbers" });
  const symbolControl = createSegmentedControl("Chord names", symbolOptions, commands.setSymbols);
  const legend = createElement(
    "p.legend",
    createElement("span.hand-L", "Left"),
    createElement("span.hand-R", "Right"),
    createElement("span.low-confidence", "Doubtful"),
  );
  const zoomButtons = createElement(
    "div.zoom",
    createIconButton("minus", "Smaller", () => commands.stepZoom(-1)),
    createIconButton("plus", "Larger", () => commands.stepZoom(1)),
  );
  state.watch(["view"], () => viewControl.setValue(state.view));
  state.watch(["symbols"], () => symbolControl.setValue(state.symbols));
  return createElement("div.view-bar", viewControl, legend, zoomButtons, symbolControl);
}
