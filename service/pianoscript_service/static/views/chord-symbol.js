/** @file Chord symbol markup. The suffix is a superscript, which distinguishes B♭ with a 9 from B with a ♭9. */

import { createElement } from "../dom.js";
import { formatAccidentals } from "../format.js";

export function createChordSymbol(name) {
  if (!name) return createElement("span.chord-symbol.none", "N.C.");
  const { root, suffix, bass } = name;
  return createElement(
    "span.chord-symbol",
    formatAccidentals(root),
    suffix && createElement("sup", formatAccidentals(suffix)),
    bass && createElement("small", `/${formatAccidentals(bass)}`),
  );
}
