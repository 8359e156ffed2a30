/**
 * @file Commands of the practice screen, shared by its buttons, views and keyboard shortcuts. Times are in seconds;
 * `direction` is 1 or -1.
 */

import { showToast } from "../notifications.js";
import { savePreferences } from "../storage.js";
import { TIME_TOLERANCE_S } from "./song.js";

export const SPEEDS = Array.from({ length: 21 }, (_, step) => (25 + 5 * step) / 100);
const ZOOM_LEVELS = [0.6, 0.7, 0.85, 1, 1.2, 1.45, 1.75];
const HAND_MODES = ["both", "L", "R"];
const DEFAULT_LOOP_BAR_COUNT = 4;
/** During playback, stepping back within this time of a barline goes to the previous bar instead of restarting. */
const BAR_RESTART_THRESHOLD_S = 0.8;

const getAdjacentValue = (values, value, direction) => values[values.indexOf(value) + direction] ?? value;

export function createCommands(state, player) {
  let blendWithBothHands = state.blend;

  const commands = {
    corrections: state.corrections,
    seek: (time) => player.seek(time),
    auditionNote: (note) => player.auditionNote(note),
    togglePlayback: () => (state.playing ? player.pause() : player.play()),
    seekToStart: () => player.seek((state.loop?.[0] ?? state.song.bars[0]).start),
    stepSpeed: (direction) => state.set({ speed: getAdjacentValue(SPEEDS, state.speed, direction) }),
    stepZoom: (direction) => state.set({ zoom: getAdjacentValue(ZOOM_LEVELS, state.zoom, direction) }),
    toggleMetronome: () => state.set({ metronome: !state.metronome }),
    cycleHands: () => commands.setHands(HAND_MODES[(HAND_MODES.indexOf(state.hands) + 1) % HAND_MODES.length]),
    toggleLoop: () =>
      state.loop
        ? state.set({ loop: null })
        : commands.setLoop(state.bar.number, state.bar.number + DEFAULT_LOOP_BAR_COUNT - 1),
    setLoopStart: (barNumber) =>
      commands.setLoop(
        barNumber,
        Math.max(barNumber, state.loop?.[1].number ?? barNumber + DEFAULT_LOOP_BAR_COUNT - 1),
      ),
    setLoopEnd: (barNumber) =>
      commands.setLoop(
        Math.min(barNumber, state.loop?.[0].number ?? barNumber - DEFAULT_LOOP_BAR_COUNT + 1),
        barNumber,
      ),

    setSymbols(symbols) {
      state.set({ symbols });
      savePreferences({ symbols });
    },

    setEditing(editing) {
      state.set({ editing, selectedNote: null });
    },

    stepBar(direction) {
      const { bar } = state;
      const isPastBarStart =
        state.time - state.song.clampTime(bar.start) >
        (state.playing ? BAR_RESTART_THRESHOLD_S * state.speed : TIME_TOLERANCE_S);
      player.seek(state.song.getBar(bar.number + (direction < 0 && isPastBarStart ? 0 : direction)).start);
    },

    async stepNote(direction) {
      const { time } = state;
      const note = await state.song.findNote(
        time,
        direction,
        (candidate) => state.isHandEnabled(candidate) && direction * (candidate.written - time) > TIME_TOLERANCE_S,
      );
      if (!note) return;
      player.seek(note.written);
      if (!state.playing)
        state.activeNotes.filter((candidate) => candidate.written === note.written).forEach(commands.auditionNote);
    },

    setLoop(firstBarNumber, lastBarNumber) {
      const loop = [Math.min(firstBarNumber, lastBarNumber), Math.max(firstBarNumber, lastBarNumber)].map((barNumber) =>
        state.song.getBar(barNumber),
      );
      state.set({ loop });
      if (state.time < loop[0].start || state.time >= loop[1].end) player.seek(loop[0].start);
    },

    /** The recording contains both hands, so selecting one hand sets `blend` to the transcription alone. */
    setHands(hands) {
      if (state.hands === "both") blendWithBothHands = state.blend;
      state.set({ hands, blend: hands === "both" ? blendWithBothHands : 1 });
    },

    /** Handle a click on `bar` in a view. `time` and `note` locate it more precisely while editing. */
    handleViewClick(event, { bar, time, note }) {
      if (event.shiftKey) commands.setLoop((state.loop?.[0] ?? state.bar).number, bar.number);
      else if (!state.editing) player.seek(bar.start);
      else if (note) commands.selectNote(note);
      else {
        player.seek(time);
        state.set({ selectedNote: null, correctionTab: "cursor" });
      }
    },

    selectNote(note) {
      player.pause();
      player.seek(note.written);
      state.set({ selectedNote: note, correctionTab: "cursor" });
      player.auditionNote(note);
    },

    async selectNextLowConfidenceNote() {
      const { song } = state;
      const origin = state.selectedNote ?? { start: state.time - TIME_TOLERANCE_S, pitch: 0 };
      const isLater = (note) => (note.start - origin.start || note.pitch - origin.pitch) > 0;
      const note =
        (await song.findNote(origin.start, 1, (candidate) => candidate.doubtful && isLater(candidate))) ??
        (await song.findNote(song.start, 1, (candidate) => candidate.doubtful));
      if (note) commands.selectNote(note);
      else showToast("No note in this song is doubtful.");
    },
  };
  return commands;
}
