/** @file Keyboard shortcuts of the practice screen, and their help dialog. Keys are KeyboardEvent.key values. */

import { createElement, createHint } from "../dom.js";
import { openDialog } from "../notifications.js";

const KEY_LABELS = { " ": "Space", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc", z: "Ctrl Z", y: "Ctrl Y" };
const VIEWS = ["score", "chart", "roll"];

/** Return rows of [description, keys, action]. `action` receives the index of the pressed key in `keys`. */
function getShortcuts(state, commands) {
  const bindDirection = (command) => (index) => command(index ? 1 : -1);
  return [
    ["Play or pause", [" "], commands.togglePlayback],
    ["Bar before, bar after", ["ArrowLeft", "ArrowRight"], bindDirection(commands.stepBar)],
    ["Note before, note after", [",", "."], bindDirection(commands.stepNote)],
    ["Back to the start", ["Home"], commands.seekToStart],
    ["Slower, faster", ["-", "+"], bindDirection(commands.stepSpeed)],
    ["Loop on or off", ["l"], commands.toggleLoop],
    [
      "Loop from this bar, to this bar",
      ["[", "]"],
      (index) => (index ? commands.setLoopEnd : commands.setLoopStart)(state.bar.number),
    ],
    ["Both hands, left, right", ["h"], commands.cycleHands],
    ["Metronome", ["m"], commands.toggleMetronome],
    ["Score, chart, piano roll", ["1", "2", "3"], (index) => state.set({ view: VIEWS[index] })],
    ["Letters or numbers", ["n"], () => commands.setSymbols(state.symbols === "numbers" ? "letters" : "numbers")],
    ["Start fixing, stop", ["f", "Escape"], (index) => commands.setEditing(!index && !state.editing)],
    ["Undo, redo", ["z", "y"], (index) => (index ? commands.corrections.redo() : commands.corrections.undo())],
    ["This list", ["?"], () => showShortcuts(state, commands)],
  ];
}

export function showShortcuts(state, commands) {
  const createKeyLabel = (key) => createElement("kbd", KEY_LABELS[key] ?? (key.length > 1 ? key : key.toUpperCase()));
  const rows = getShortcuts(state, commands).map(([description, keys]) =>
    createElement("div", createElement("dt", description), createElement("dd", keys.map(createKeyLabel))),
  );
  openDialog("Shortcuts", createElement("dl.shortcuts", rows), createHint("Shift-click a bar to loop up to it."));
}

export function registerShortcuts(state, commands) {
  const [shortcuts, { signal }] = [getShortcuts(state, commands), state];
  // A control focused with Tab receives its own keys; one focused by a click must not capture Space.
  let usesKeyboardFocus = false;
  addEventListener("pointerdown", () => (usesKeyboardFocus = false), { signal });

  function isHandledByControl({ target }, key) {
    if (document.querySelector("dialog")) return true;
    if (target.matches("input:not([type=range])")) return key !== "Escape";
    if (!usesKeyboardFocus || key === "Escape") return false;
    return (
      target.matches("select") ||
      (key === " " ? target.matches("button, summary") : key.length > 1 && target.matches("input"))
    );
  }

  function onKeyDown(event) {
    usesKeyboardFocus ||= event.key === "Tab";
    let key = event.key.length > 1 ? event.key : event.key.toLowerCase().replace("=", "+");
    if (key === "z" && event.shiftKey) key = "y";
    const hasCommandModifier = (event.ctrlKey || event.metaKey) && !event.altKey;
    if (
      hasCommandModifier !== ["z", "y"].includes(key) ||
      (event.altKey && key.length > 1) ||
      isHandledByControl(event, key)
    )
      return;
    const [, keys, action] = shortcuts.find((row) => row[1].includes(key)) ?? [];
    if (!action) return;
    event.preventDefault();
    if (!event.repeat || (keys.length > 1 && !hasCommandModifier)) action(keys.indexOf(key));
  }

  addEventListener("keydown", onKeyDown, { signal });
}
