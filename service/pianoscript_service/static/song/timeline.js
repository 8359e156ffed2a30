/** @file Position slider for the song, with section markers and the loop range. Times are in seconds. */

import { createElement, replaceChildren } from "../dom.js";
import { formatBarLabel, formatTime } from "../format.js";

const MAX_SECTION_MARKERS = 40;

export function createTimeline(state, commands) {
  const slider = createElement("input", { type: "range", step: "any", ariaLabel: "Position" });
  const [elapsedLabel, endLabel, markers, loopRange] = [
    createElement("span"),
    createElement("span"),
    createElement("div.markers"),
    createElement("div.looped"),
  ];
  const toPercent = (time) =>
    `${(100 * (state.song.clampTime(time) - state.song.start)) / (state.song.end - state.song.start)}%`;
  slider.oninput = () => commands.seek(slider.valueAsNumber);
  slider.onkeydown = (event) => {
    const direction = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    event.stopPropagation();
    commands.stepBar(direction);
  };

  state.watch(["song"], () => {
    const { song } = state;
    const sections = song.bars.slice(1).filter((bar) => bar.section);
    Object.assign(slider, { min: song.start, max: song.end });
    endLabel.textContent = formatTime(song.end);
    const createMarker = (bar) => createElement("i", { style: `left: ${toPercent(bar.start)}` });
    replaceChildren(markers, sections.length <= MAX_SECTION_MARKERS && sections.map(createMarker));
  });
  state.watch(["loop"], () => {
    loopRange.hidden = !state.loop;
    if (state.loop)
      loopRange.style = `left: ${toPercent(state.loop[0].start)}; right: calc(100% - ${toPercent(state.loop[1].end)})`;
  });
  state.watchDerived(
    () => Math.floor(10 * state.time),
    () => {
      slider.value = state.time;
      slider.style.setProperty("--progress", toPercent(state.time));
      elapsedLabel.textContent = formatTime(state.time);
      slider.ariaValueText = formatBarLabel(state.bar);
    },
  );
  return createElement("div.timeline", elapsedLabel, createElement("div.track", loopRange, slider, markers), endLabel);
}
