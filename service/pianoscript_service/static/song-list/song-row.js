/** @file One row of a recording's song list. Song numbers are 1-based; times are in seconds. */

import { createButton, createElement, createField, createHint, createIconButton, createRow } from "../dom.js";
import { formatSongSummary, formatTime } from "../format.js";
import { getDrumChartLabel, getDrumChartUrl, getSongUrl } from "../layout.js";
import { promptForTitle } from "../library/title-dialog.js";

/** Previewing a song's end starts playback this long before it. */
const END_PREROLL_S = 5;

export function createSongRow(job, songNumber, { corrections, playFrom }) {
  const song = job.songs[songNumber - 1];
  const addCorrection = (correction) => corrections.add({ song_id: song.id, ...correction });

  function createBoundaryInput(label, boundary, prerollS) {
    const input = createElement("input", {
      value: formatTime(song[boundary]),
      ariaLabel: `${label} of song ${songNumber}`,
      pattern: String.raw`\d+(:\d\d){0,2}(\.\d+)?`,
      title: "A time such as 12:30",
      required: true,
    });
    input.onchange = () => {
      const seconds = input.value.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
      if (input.reportValidity()) addCorrection({ [`song_${boundary}`]: seconds });
    };
    const playButton =
      playFrom &&
      createIconButton("play", `Hear the ${boundary} of song ${songNumber}`, () => playFrom(song[boundary] - prerollS));
    return createElement("div.boundary-input", createField(label, input), playButton);
  }

  function createActionButton(label, onclick) {
    return Object.assign(createButton(label, onclick), { ariaLabel: `${label}: song ${songNumber}` });
  }

  async function renameSong() {
    const title = await promptForTitle(song.title);
    if (title) addCorrection({ title });
  }

  const chartLinkProperties = {
    href: getDrumChartUrl(job, song),
    ariaLabel: `${getDrumChartLabel(job)}: song ${songNumber}`,
  };
  const heading = song.key ? createElement("a", { href: getSongUrl(job, song) }, song.title) : song.title;
  return createElement(
    "li",
    createElement("div", createElement("h2", heading), createHint(formatSongSummary(song))),
    createRow(createBoundaryInput("Start", "start", 0), createBoundaryInput("End", "end", END_PREROLL_S)),
    createRow(
      song.drums && createElement("a.button", chartLinkProperties, getDrumChartLabel(job)),
      createActionButton("Rename", renameSong),
      songNumber < job.songs.length &&
        createActionButton("Join with the next", () => addCorrection({ join_next: true })),
      job.songs.length > 1 && createActionButton("Not a song", () => addCorrection({ remove_song: true })),
    ),
  );
}
