/**
 * @file Result of a `style` job: style probabilities for the whole recording and for each section. Times are in
 * seconds.
 */

import { api } from "../api.js";
import { createRecordingPlayer } from "../audio/recording-player.js";
import { createElement, createHint, createIconButton, createRow } from "../dom.js";
import { formatPercent, formatTime } from "../format.js";
import { createProbabilityList } from "./components.js";

/** After a seek, an audio element may report a time slightly before the target. */
const SEEK_TOLERANCE_S = 0.01;

export async function createGrooveResult(job, signal) {
  const groove = await api.getFile(job.id, "groove.json");
  const player = createRecordingPlayer(job, groove.start_s, signal);
  const rows = groove.sections.map((section) => createSectionRow(section, player));
  player?.onTimeUpdate(() => {
    const time = player.getTime() + SEEK_TOLERANCE_S;
    groove.sections.forEach(({ start_s, end_s }, index) => {
      rows[index].ariaCurrent = start_s <= time && time < end_s ? "time" : null;
    });
  });
  const mapLinkProperties = { href: api.getFileUrl(job.id, "map.html"), target: "_blank" };
  return [
    createProbabilityList(groove.styles),
    createHint(groove.caveat),
    createRow(createElement("a.button.primary", mapLinkProperties, "See it on the map of styles")),
    createElement("h2", "Over time"),
    player?.audio,
    createElement("ol.groove-sections", rows),
  ];
}

function createSectionRow({ start_s, end_s, styles }, player) {
  const [topStyle, ...otherStyles] = styles.map(({ name, probability }) => `${name} ${formatPercent(probability)}`);
  return createElement(
    "li",
    player && createIconButton("play", `Hear it from ${formatTime(start_s)}`, () => player.playFrom(start_s)),
    createElement("span.time-range", `${formatTime(start_s)}–${formatTime(end_s)}`),
    createElement("p", createElement("b", topStyle), " ", createElement("span.muted", otherStyles.join(" · "))),
  );
}
