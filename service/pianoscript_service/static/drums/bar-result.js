/**
 * @file Result of a `read` job: the input image, the engraved bar and looped playback. Tempo is in quarter notes per
 * minute.
 */

import { api } from "../api.js";
import { DrumSynth } from "../audio/drum-synth.js";
import { createButton, createElement, createField, createHint } from "../dom.js";
import { formatIdentifier } from "../format.js";
import { createIcon } from "../icons.js";
import { clamp } from "../math.js";
import { createSvgFigure } from "./components.js";

const DURATION_QUARTERS = {
  whole: 4,
  half: 2,
  dotted_quarter: 3 / 2,
  quarter: 1,
  dotted_eighth: 3 / 4,
  eighth: 1 / 2,
  sixteenth: 1 / 4,
  thirty_second: 1 / 8,
  triplet_eighth: 1 / 3,
  triplet_sixteenth: 1 / 6,
};
const [MIN_BPM, DEFAULT_BPM, MAX_BPM] = [30, 90, 240];
const [SCHEDULER_INTERVAL_MS, LOOKAHEAD_S] = [50, 0.2];

export async function createBarResult(job, signal) {
  const [strokes, svg] = await Promise.all([api.getFile(job.id, "bar.json"), api.getFile(job.id, "bar.svg", "text")]);
  const tempoInput = createElement("input", { type: "number", min: MIN_BPM, max: MAX_BPM, value: DEFAULT_BPM });
  const playButton = createButton(
    [createIcon("play"), "Play in a loop"],
    () => (synth ? stopPlayback() : startPlayback()),
    "primary",
  );
  let [synth, timer] = [null, null];

  function startPlayback() {
    synth = new DrumSynth();
    let [index, time] = [0, synth.currentTime + LOOKAHEAD_S / 2];
    timer = setInterval(() => {
      time = Math.max(time, synth.currentTime); // Timers are throttled in a background tab.
      while (time < synth.currentTime + LOOKAHEAD_S) {
        const { duration, drums } = strokes[index++ % strokes.length];
        for (const drum of drums) synth.playHit(drum, time);
        time += (60 * DURATION_QUARTERS[duration]) / clamp(tempoInput.valueAsNumber || DEFAULT_BPM, MIN_BPM, MAX_BPM);
      }
    }, SCHEDULER_INTERVAL_MS);
    playButton.replaceChildren(createIcon("pause"), "Stop");
  }

  function stopPlayback() {
    clearInterval(timer);
    synth?.close();
    synth = null;
    playButton.replaceChildren(createIcon("play"), "Play in a loop");
  }

  signal.addEventListener("abort", stopPlayback);
  const createStrokeItem = ({ duration, drums }) =>
    createElement("li", `${formatIdentifier(duration)}: ${formatIdentifier(drums.join(", ") || "rest")}`);
  return [
    createElement("img.photo", { src: api.getFileUrl(job.id, "picture.png"), alt: "Your picture" }),
    createSvgFigure(svg, "The bar as it was read. It is listed in words below."),
    createHint("Check it against your picture: a bar can be misread, and books differ on where a drum is written."),
    createElement("div.row.align-end", playButton, createField("Quarters a minute", tempoInput)),
    createElement("details", createElement("summary", "In words"), createElement("ol", strokes.map(createStrokeItem))),
  ];
}
