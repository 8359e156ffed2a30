/** @file Correction panel, with tabs for the whole song, for what is at the cursor, and for the corrections made. */

import { createElement, createIconButton, createSegmentedControl, ignoreDoubleClicks } from "../dom.js";
import { createBarControls } from "./bar-controls.js";
import { createChordControls } from "./chord-controls.js";
import { createCorrectionList } from "./history.js";
import { createNoteControls } from "./note-controls.js";
import { createSongControls } from "./song-controls.js";

export function createCorrectionPanel(state, commands) {
  const cursorControls = [createChordControls, createNoteControls, createBarControls].map((create) =>
    create(state, commands),
  );
  const tabPanels = {
    song: createSongControls(state, commands),
    cursor: createElement("div.correction-groups", cursorControls),
    list: createElement("div.correction-groups", createCorrectionList(commands.corrections)),
  };
  const tabOptions = Object.entries({ song: "Whole song", cursor: "At the cursor", list: "History" });
  const tabs = createSegmentedControl("What to fix", tabOptions, (correctionTab) => state.set({ correctionTab }));
  const closeButton = createIconButton("close", "Stop fixing", () => commands.setEditing(false));
  const header = createElement("div.correction-header", tabs, closeButton);
  const panel = createElement(
    "section.correction-panel",
    { ariaLabel: "Corrections" },
    header,
    Object.values(tabPanels),
  );

  state.watch(["correctionTab"], () => {
    tabs.setValue(state.correctionTab);
    for (const [name, tabPanel] of Object.entries(tabPanels)) tabPanel.hidden = name !== state.correctionTab;
  });
  state.watch(["editing"], () => {
    panel.hidden = !state.editing;
    if (state.editing) tabs.querySelector("[aria-pressed=true]").focus();
  });
  return ignoreDoubleClicks(panel);
}
