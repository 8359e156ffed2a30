/** @file Transport controls: play, speed, loop, blend, hands and metronome. */

import {
  createElement,
  createIconButton,
  createSegmentedControl,
  createToolButton,
  replaceChildren,
  setOptions,
} from "../dom.js";
import { formatPercent } from "../format.js";
import { createIcon } from "../icons.js";
import { SPEEDS } from "./commands.js";
import { createTimeline } from "./timeline.js";

export function createTransport(state, commands) {
  const playButton = createIconButton("play", "Play", commands.togglePlayback);
  const speedSelect = createElement("select.speed", {
    ariaLabel: "Speed",
    title: "Speed",
    onchange: () => state.set({ speed: Number(speedSelect.value) }),
  });
  const metronomeButton = createIconButton("metronome", "Metronome", commands.toggleMetronome);
  const loopButton = createToolButton("loop", "Loop", commands.toggleLoop);
  const mixer = createMixer(state, commands);
  const toggleMixer = () => (mixerToggle.ariaExpanded = mixer.classList.toggle("open"));
  const mixerToggle = createIconButton("mix", "Sound and hands", toggleMixer);
  Object.assign(mixerToggle, { ariaExpanded: false }).classList.add("mixer-toggle");
  playButton.classList.add("play");
  const speedOptions = SPEEDS.map((speed) => [speed, formatPercent(speed)]);
  setOptions(speedSelect, speedOptions);

  state.watch(["playing"], () => {
    playButton.ariaLabel = playButton.title = state.playing ? "Pause" : "Play";
    replaceChildren(playButton, createIcon(state.playing ? "pause" : "play"));
  });
  state.watch(["speed", "metronome", "loop"], () => {
    [speedSelect.value, metronomeButton.ariaPressed, loopButton.ariaPressed] = [
      state.speed,
      state.metronome,
      Boolean(state.loop),
    ];
  });

  const previousButton = createIconButton("previous", "Bar before", () => commands.stepBar(-1));
  const nextButton = createIconButton("next", "Bar after", () => commands.stepBar(1));
  const buttons = [previousButton, playButton, nextButton, speedSelect, metronomeButton, loopButton, mixerToggle];
  return createElement(
    "section.transport",
    { ariaLabel: "Playback" },
    createTimeline(state, commands),
    createElement("div.buttons", buttons),
    createLoopRange(state, commands),
    mixer,
    createPlaybackNotice(state),
  );
}

function createLoopRange(state, commands) {
  const inputs = [
    ["First bar of the loop", commands.setLoopStart],
    ["Last bar of the loop", commands.setLoopEnd],
  ].map(([ariaLabel, setBoundary]) =>
    createElement("input", {
      type: "number",
      ariaLabel,
      onchange: ({ target }) => (target.value ? setBoundary(Math.round(target.value)) : render()),
    }),
  );
  const element = createElement("div.loop-range", "Bars", inputs[0], "to", inputs[1]);

  function render() {
    const [min, max] = [state.song.bars[0].number, state.song.bars.at(-1).number];
    element.hidden = !state.loop;
    state.loop?.forEach((bar, index) => Object.assign(inputs[index], { min, max, value: bar.number }));
  }

  state.watch(["loop"], render);
  return element;
}

function createMixer(state, commands) {
  const slider = createElement("input", {
    type: "range",
    max: 100,
    step: 5,
    ariaLabel: "Blend of recording and transcription",
  });
  const blendControl = createElement("div.blend", "Recording", slider, "Notes");
  const handOptions = Object.entries({ L: "Left", both: "Both", R: "Right" });
  const handsControl = createSegmentedControl("Hands", handOptions, commands.setHands);
  slider.oninput = () => state.set({ blend: slider.value / 100 });
  state.watch(["blend", "hands", "audioStatus"], () => {
    slider.value = 100 * state.blend;
    slider.ariaValueText = `${slider.value}% transcription`;
    blendControl.hidden = state.audioStatus === "none";
    handsControl.setValue(state.hands);
  });
  return createElement("div.mixer", blendControl, handsControl);
}

function createPlaybackNotice(state) {
  const notice = createElement("p.playback-notice", { role: "status" });
  state.watch(["playing", "audioStatus", "blend", "song"], () => {
    if (state.audioStatus === "preparing") {
      notice.textContent = state.playing ? "Preparing the recording. The notes play until it is ready." : "";
    } else {
      const keysDiffer = state.audioStatus === "ready" && state.blend < 1 && state.song.style.transpose !== 0;
      notice.textContent = keysDiffer
        ? "The recording keeps its own key. Slide the blend to Notes to hear the new one."
        : "";
    }
  });
  return notice;
}
