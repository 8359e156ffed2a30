/** @file Correction controls that rename, split or remove the chord at the cursor. Times are in seconds. */

import { createButton, createElement, createForm, replaceChildren, setAvailable } from "../dom.js";

export function createChordControls(state, { corrections }) {
  const suggestions = createElement("datalist", { id: "chord-names" });
  const input = createElement("input", {
    ariaLabel: "Chord",
    placeholder: "Such as Db/F",
    required: true,
    autocomplete: "off",
    spellcheck: false,
  });
  const removeButton = createButton(
    "No chord",
    () => state.chord && corrections.add({ chord: { at: state.chord.start, symbol: "N.C." } }),
  );
  const splitButton = createButton("Only from this beat", () => input.reportValidity() && submitChord(true));
  input.setAttribute("list", suggestions.id);
  /** Cursor time at the first keystroke, or null. Playback may advance while the user types. */
  let editTime = null;

  async function submitChord(fromThisBeat) {
    const [{ song }, time] = [state, editTime ?? state.time];
    const [chord, bar, symbol] = [song.getChordAt(time), song.getBarAt(time), input.value.trim()];
    const beatTime = Math.max(bar.beats[song.getBeatIndexAt(time)], chord?.start ?? -Infinity);
    const timeRange = fromThisBeat
      ? { at: song.clampTime(beatTime), until: song.clampTime(chord?.end ?? bar.end) }
      : { at: song.clampTime(chord?.start ?? beatTime) };
    if (await corrections.add({ chord: { ...timeRange, symbol } })) resetInput();
  }

  function resetInput() {
    editTime = null;
    input.value = state.chord?.names.letters.text ?? "";
    setAvailable(removeButton, Boolean(state.chord));
  }

  input.oninput = () => {
    const root = input.value.match(/^[A-G][b#]?/i)?.[0];
    editTime ??= state.time;
    replaceChildren(suggestions, root && state.song.choices.suffixes.map((suffix) => new Option(root + suffix)));
  };
  state.watchDerived(
    () => state.chord,
    () => editTime === null && resetInput(),
  );
  state.watch(["seekCount", "editing"], resetInput);
  return createForm(
    "form",
    () => submitChord(false),
    createElement("h2", "Chord"),
    createElement("div.input-row", input, createElement("button.primary", "Change"), suggestions),
    createElement("div.two-columns", splitButton, removeButton),
  );
}
