/** @file Composes the practice screen. Its components communicate only through PracticeState and the commands. */

import { Player } from "../audio/player.js";
import { createCorrectionPanel } from "../corrections/panel.js";
import { createElement } from "../dom.js";
import { createChartView, createPrintChart } from "../views/chart.js";
import { createKeyboard } from "../views/keyboard.js";
import { createRollView } from "../views/roll.js";
import { createScoreView } from "../views/score.js";
import { createChordPanel } from "./chord-panel.js";
import { createCommands } from "./commands.js";
import { createSongHeader } from "./header.js";
import { registerShortcuts } from "./shortcuts.js";
import { createTransport } from "./transport.js";
import { createViewBar } from "./view-bar.js";

export function createPracticeScreen(state) {
  const commands = createCommands(state, new Player(state));
  const views = {
    score: createScoreView(state, commands),
    chart: createChartView(state, commands),
    roll: createRollView(state, commands),
  };
  const screen = createElement(
    "div.practice",
    createSongHeader(state, commands),
    createViewBar(state, commands),
    createElement("div.view-container", Object.values(views)),
    createChordPanel(state),
    createKeyboard(state, commands),
    createTransport(state, commands),
    createCorrectionPanel(state, commands),
  );
  state.watch(["view", "editing", "saving", "hands"], () => {
    for (const [name, view] of Object.entries(views)) view.hidden = name !== state.view;
    Object.assign(screen.dataset, {
      view: state.view,
      editing: state.editing,
      saving: state.saving,
      hands: state.hands,
    });
  });
  registerShortcuts(state, commands);
  return createElement("div", screen, createPrintChart(state));
}
