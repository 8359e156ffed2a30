/** @file On-screen piano keyboard that highlights the active notes by hand. Pitches are MIDI note numbers. */

import { createElement, replaceChildren } from "../dom.js";
import { formatPitchClass } from "../format.js";
import { clamp } from "../math.js";
import { ACTIVE_NOTE_DEPENDENCIES } from "../song/state.js";

const [LOWEST_PIANO_PITCH, MIDDLE_C, HIGHEST_PIANO_PITCH] = [21, 60, 108];
/** The keyboard always includes these three octaves, G2 to G5. */
const [DEFAULT_LOW_PITCH, DEFAULT_HIGH_PITCH] = [43, 79];
/** In white key widths; the offsets are by pitch class. */
const BLACK_KEY_OFFSETS = { 1: -0.08, 3: 0.08, 6: -0.11, 8: 0, 10: 0.11 };
const BLACK_KEY_WIDTH = 0.62;
const isBlack = (pitch) => pitch % 12 in BLACK_KEY_OFFSETS;

/** Map each pitch in the range of `song` to its key's `left` and `width`, as fractions of the keyboard width. */
export function computeKeyLayout(song) {
  let low = clamp(song.lowest - 1, LOWEST_PIANO_PITCH, DEFAULT_LOW_PITCH);
  let high = clamp(song.highest + 1, DEFAULT_HIGH_PITCH, HIGHEST_PIANO_PITCH);
  if (isBlack(low)) low -= 1;
  if (isBlack(high)) high += 1;
  const pitches = Array.from({ length: high - low + 1 }, (_, step) => low + step);
  const whiteKeyWidth = 1 / pitches.filter((pitch) => !isBlack(pitch)).length;
  let whiteKeyIndex = 0;
  return new Map(
    pitches.map((pitch) => {
      const black = isBlack(pitch);
      const left = black ? whiteKeyIndex + BLACK_KEY_OFFSETS[pitch % 12] - BLACK_KEY_WIDTH / 2 : whiteKeyIndex++;
      return [
        pitch,
        { black, left: left * whiteKeyWidth, width: black ? BLACK_KEY_WIDTH * whiteKeyWidth : whiteKeyWidth },
      ];
    }),
  );
}

export function createKeyboard(state, commands) {
  const element = createElement("div.keyboard", { role: "img", ariaLabel: "Keyboard" });
  let [keys, previousNotes] = [new Map(), new Map()];

  function createKey(pitch, { black, left, width }) {
    const style = `left: ${100 * left}%; width: ${100 * width}%`;
    const onpointerdown = () => commands.auditionNote({ pitch });
    const selector = `div.key.${black ? "black" : "white"}${pitch === MIDDLE_C ? ".middle-c" : ""}`;
    return createElement(selector, { style, onpointerdown }, createElement("span"));
  }

  state.watch(["song"], () => {
    keys = new Map([...computeKeyLayout(state.song)].map(([pitch, geometry]) => [pitch, createKey(pitch, geometry)]));
    previousNotes = new Map();
    replaceChildren(element, [...keys.values()]);
  });
  state.watch(ACTIVE_NOTE_DEPENDENCIES, () => {
    const activeNotes = new Map(state.activeNotes.map((note) => [note.pitch, note]));
    for (const pitch of new Set([...previousNotes.keys(), ...activeNotes.keys()])) {
      const [note, key] = [activeNotes.get(pitch), keys.get(pitch)];
      if (!key || note === previousNotes.get(pitch)) continue;
      for (const hand of "LR") key.classList.toggle(`hand-${hand}`, note?.hand === hand);
      key.firstChild.textContent = note ? formatPitchClass(note) : "";
    }
    previousNotes = activeNotes;
  });
  return element;
}
