/**
 * @file Lookahead scheduler that plays the transcribed notes and the metronome in sync with the playback clock. Times
 * are seconds from the start of the uploaded file.
 */

import { Synth } from "./synth.js";

const LOOKAHEAD_S = 0.15;
/** Maximum advance of a performed onset before the barline that it is notated on. */
const MAX_ONSET_ADVANCE_S = 0.06;
const AUDITION_DURATION_S = 0.8;

export class NoteScheduler {
  #state;
  #synth = null;
  /** End of the scheduled window, or null after a seek, pause or change of settings. */
  #scheduledUntil = null;
  #gain = 0;

  constructor(state) {
    this.#state = state;
    state.watch(["seekCount", "playing", "speed", "hands", "song", "audioStatus"], () => this.#cancelScheduled());
    state.watch(["blend", "audioStatus"], () => {
      const gain = state.audioStatus === "ready" ? Math.min(1, 2 * state.blend) ** 2 : 1;
      if (state.song.style.transpose || !this.#gain) this.#cancelScheduled();
      this.#gain = gain;
      this.#synth?.setGain(gain);
    });
  }

  /** Call from a user gesture: the autoplay policy keeps an AudioContext suspended otherwise. */
  resumeAudio() {
    this.#synth ??= new Synth();
    this.#synth.resume();
    this.#synth.setGain(this.#gain);
  }

  get contextTime() {
    return this.#synth.currentTime;
  }

  close() {
    this.#synth?.close();
  }

  auditionNote(note) {
    this.resumeAudio();
    this.#synth.auditionNote(note.pitch, AUDITION_DURATION_S);
  }

  scheduleAhead(time, clock) {
    const { song, speed, loop, metronome, blend, audioStatus } = this.#state;
    const [resumed, windowStart] = [
      this.#scheduledUntil === null,
      Math.max(this.#scheduledUntil ?? -Infinity, time - MAX_ONSET_ADVANCE_S),
    ];
    const windowEnd = Math.min(time + LOOKAHEAD_S * speed, loop ? loop[1].end - MAX_ONSET_ADVANCE_S : Infinity);
    if (windowEnd <= windowStart) return;
    const toContextTime = (eventTime) => Math.max(this.contextTime, clock.toContextTime(eventTime));
    // Undo the transposition while the recording is audible, so that both are in the same key.
    const semitones = audioStatus === "ready" && blend < 1 ? -song.style.transpose : 0;
    for (const note of this.#gain ? song.getNotesBetween(windowStart, windowEnd) : []) {
      const isDue = note.start > windowStart || (resumed && note.end > time + 3 * MAX_ONSET_ADVANCE_S);
      if (!isDue || !this.#state.isHandEnabled(note)) continue;
      const end = Math.max(note.rings_until, note.start + MAX_ONSET_ADVANCE_S, time + MAX_ONSET_ADVANCE_S);
      this.#synth.playNote({ ...note, pitch: note.pitch + semitones }, toContextTime(note.start), toContextTime(end));
    }
    for (const bar of metronome ? song.getBarsBetween(windowStart, windowEnd) : []) {
      for (const [index, beat] of bar.beats.entries()) {
        if (beat > windowStart && beat <= windowEnd)
          this.#synth.playClick(toContextTime(beat), index === 0 && bar.number > 0);
      }
    }
    this.#scheduledUntil = windowEnd;
  }

  #cancelScheduled() {
    this.#synth?.stopAll();
    this.#scheduledUntil = null;
  }
}
