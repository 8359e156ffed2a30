/** @file Chord panel: the chord at the cursor and the next chord, with the voicing of each hand. */

import { createElement, replaceChildren } from "../dom.js";
import { formatBarLabel, formatPitchClass } from "../format.js";
import { createChordSymbol } from "../views/chord-symbol.js";

const VOICING_PARTS = [
  ["right", "Right", "R"],
  ["left", "Left", "L"],
  ["bass", "Bass", "B"],
];

export function createChordPanel(state) {
  const [barLabel, currentSymbol, alternateSymbol, nextSymbol] = [
    "bar-label",
    "current-chord",
    "alternate-chord",
    "next-chord",
  ].map((className) => createElement("p", { className }));
  const [voicing, nextVoicing] = [createElement("dl.voicing"), createElement("dl.voicing.upcoming")];
  let parts;

  const createNoteName = (note) => [
    createElement("span", formatPitchClass(note), createElement("sub", note.name.at(-1))),
    " ",
  ];
  const createVoicingRows = (chord) =>
    parts.map(([part, label, hand]) => {
      const notes = chord?.[part].length ? chord[part].map(createNoteName) : "–";
      return createElement(`div.hand-${hand}`, createElement("dt", label), createElement("dd", notes));
    });

  function render() {
    const { song, chord } = state;
    const [symbols, nextChord] = [state.symbols, song.getChordAfter(state.time)];
    replaceChildren(currentSymbol, createChordSymbol(chord?.names[symbols]));
    const alternateSymbols = symbols === "letters" ? "numbers" : "letters";
    replaceChildren(alternateSymbol, chord && createChordSymbol(chord.names[alternateSymbols]));
    replaceChildren(voicing, createVoicingRows(chord));
    const nextLabel = createElement("span.muted", "Next ");
    replaceChildren(nextSymbol, nextChord && [nextLabel, createChordSymbol(nextChord.names[symbols])]);
    replaceChildren(nextVoicing, nextChord && createVoicingRows(nextChord));
  }

  state.watch(["song"], () => {
    parts = VOICING_PARTS.filter(([part]) => part !== "bass" || state.song.chords.some((chord) => chord.bass.length));
  });
  state.watchDerived(
    () => state.bar,
    (bar) => (barLabel.textContent = formatBarLabel(bar)),
  );
  state.watchDerived(() => state.chord ?? state.song.getChordAfter(state.time)?.id, render);
  state.watch(["symbols"], render);
  const content = [barLabel, currentSymbol, alternateSymbol, voicing, nextSymbol, nextVoicing];
  return createElement("section.chord-panel", { ariaLabel: "The chord now" }, content);
}
