/** @file Controls for corrections that apply to a whole song. Transpositions are in semitones from the recorded key. */

import { createButton, createElement, createField, setOptions } from "../dom.js";
import { formatAccidentals, formatSemitones, formatShortKey } from "../format.js";
import { createLinkButton, getSongListUrl } from "../layout.js";
import { promptForTitle } from "../library/title-dialog.js";

const METERS = ["2/4", "3/4", "4/4", "5/4", "6/4", "7/4", "2/2", "3/2", "3/8", "5/8", "6/8", "7/8", "9/8", "12/8"];

export const getKeyOptions = (song) => song.choices.keys.map((key) => [key, formatAccidentals(key)]);

function getTranspositionOptions(song) {
  return song.choices.transpositions
    .toReversed()
    .map(({ transpose, key }) => [
      transpose,
      `${formatShortKey(key)} (${transpose ? formatSemitones(transpose) : "recorded"})`,
    ]);
}

export function createSongControls(state, { corrections }) {
  /** Create a select for the correction field `fieldName`. `options` is {value: label} or a function of the song. */
  function createSelectField(label, fieldName, options, parse = String) {
    const select = createElement("select", { onchange: () => corrections.add({ [fieldName]: parse(select.value) }) });
    state.watch(["song", "saving"], () => {
      const { song, saving } = state;
      if (saving) return;
      const entries = typeof options === "function" ? options(song) : Object.entries(options);
      setOptions(select, entries, song.style[fieldName] ?? song[fieldName]);
    });
    return createField(label, select);
  }

  async function renameSong() {
    const title = await promptForTitle(state.song.title);
    if (title) corrections.add({ title });
  }

  const createGroup = (title, ...controls) =>
    createElement("section", createElement("h2", title), createElement("div.two-columns", controls));
  return createElement(
    "div.correction-groups",
    createGroup(
      "Key",
      createSelectField("Transpose to", "transpose", getTranspositionOptions, Number),
      createSelectField("The key is really", "key", getKeyOptions),
    ),
    createGroup(
      "Time",
      createSelectField("Meter", "meter", (song) =>
        [...new Set([...METERS, song.meter])].map((meter) => [meter, meter]),
      ),
      createSelectField("Feel", "swing", { none: "Straight", eighths: "Swing", sixteenths: "Swing 16ths" }),
      createButton("Half time", () => corrections.add({ speed: "half" })),
      createButton("Double time", () => corrections.add({ speed: "double" })),
    ),
    createGroup(
      "On the page",
      createSelectField("Level", "level", { full: "As played", simple: "Simple" }),
      createSelectField("Chords", "chords", { full: "In full", simple: "Simple" }),
      createSelectField("Bass player", "bass", {
        left: "In the left hand",
        staff: "On its own staff",
        none: "Left out",
      }),
      createSelectField("Spelling", "spelling", { auto: "Automatic", flats: "Flats", sharps: "Sharps" }),
      createSelectField("Paper", "paper", { a4: "A4", letter: "Letter" }),
      createButton("Rename…", renameSong),
      createLinkButton(getSongListUrl(state.job), "Trim or split…"),
    ),
  );
}
