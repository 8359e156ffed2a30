/** @file Correction controls for the bar at the cursor: downbeat position and key change. Times are in seconds. */

import { createButton, createElement, createField, setOptions } from "../dom.js";
import { formatBarLabel } from "../format.js";
import { getKeyOptions } from "./song-controls.js";

export function createBarControls(state, { corrections }) {
  const beatButtons = createElement("div.chips", { role: "group", ariaLabel: "Beat one is really on beat" });
  const heading = createElement("h2");
  const keySelect = createElement("select", {
    onchange: () => corrections.add({ key: keySelect.value, key_from: state.song.clampTime(state.bar.start) }),
  });
  const setDownbeat = (time) => corrections.add({ beat_one: state.song.clampTime(time) });

  state.watch(["song"], () => setOptions(keySelect, getKeyOptions(state.song)));
  state.watchDerived(
    () => state.bar,
    (bar) => {
      heading.textContent = formatBarLabel(bar);
      // Reuse the buttons, so that the focused one keeps the focus.
      while (beatButtons.children.length > bar.beats.length) beatButtons.lastChild.remove();
      bar.beats.forEach((time, index) => {
        const button = beatButtons.children[index] ?? beatButtons.appendChild(createButton(""));
        Object.assign(button, {
          textContent: bar.count - bar.beats.length + index + 1,
          onclick: () => setDownbeat(time),
        });
      });
      keySelect.value = bar.key;
    },
  );
  state.watch(["saving"], () => state.saving || (keySelect.value = state.bar.key));
  const downbeatButton = createButton("Beat one is exactly at the cursor", () => setDownbeat(state.time));
  return createElement(
    "section",
    heading,
    createElement("div.field", createElement("span", beatButtons.ariaLabel), beatButtons),
    downbeatButton,
    createField("Key from this bar on", keySelect),
  );
}
