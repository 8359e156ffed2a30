/** @file Observable state of the practice screen. Times are seconds from the start of the uploaded file. */

import { api } from "../api.js";
import { CorrectionQueue } from "../corrections/correction-queue.js";
import { preferences, savePreferences } from "../storage.js";
import { Song, TIME_TOLERANCE_S } from "./song.js";

const PERSISTED_FIELDS = ["view", "zoom"];
/** Maximum delay of a performed onset after its notated time. */
const MAX_ONSET_DELAY_S = 1;

export class PracticeState {
  job = null;
  /** The current Song, replaced after each correction. */
  song = null;
  /** Cursor time. Only Player sets it. */
  time = 0;
  playing = false;
  /** Incremented on each seek, which makes the views scroll back to the cursor. */
  seekCount = 0;
  /** Incremented when a page of notes is loaded. */
  loadedPageCount = 0;
  view = preferences.view ?? "score";
  zoom = preferences.zoom ?? 1;
  /** "letters" or "numbers". This device's choice, or else the song's default. */
  symbols = "letters";
  speed = 1;
  /** Crossfade from 0 (recording only) to 1 (transcription only). */
  blend = 0;
  /** "L", "R" or "both". */
  hands = "both";
  metronome = false;
  /** [first bar, last bar], or null. */
  loop = null;
  /** "ready", "preparing" or "none". */
  audioStatus = "none";
  editing = false;
  /** The open tab of the correction panel: "song", "cursor" or "list". */
  correctionTab = "song";
  saving = false;
  selectedNote = null;

  #watchers = [];

  /** `signal` aborts on navigation away from the screen. */
  constructor(job, songId, signal) {
    this.signal = signal;
    signal.addEventListener("abort", () => (this.#watchers = []));
    this.corrections = new CorrectionQueue(job, {
      songId,
      signal,
      render: (...args) => this.#loadSong(...args),
      canRender: (song) => song.key,
      getView: () => {
        const { transpose, level, bass } = this.song.style;
        return { transpose, level, bass };
      },
    });
    this.corrections.watch(() => this.set({ saving: this.corrections.saving }));
  }

  /** Load song `songNumber` (1-based) at the revision of `job`. */
  async #loadSong(job, songNumber) {
    const onNotes = () => this.set({ loadedPageCount: this.loadedPageCount + 1 });
    const onError = (error) => this.handleLoadError(song, error);
    const song = new Song(job, songNumber, await api.getSong(job, songNumber), onNotes, onError);
    // A correction may renumber the bars, so map the loop by time.
    const loop = this.loop && song.getBoundingBars(this.loop[0].start, this.loop[1].end);
    this.set({ job, song, loop, selectedNote: null, symbols: preferences.symbols ?? song.style.symbols });
  }

  /** Handle a failed request for a page of `song`, unless another revision has replaced it. */
  handleLoadError(song, error) {
    if (song === this.song) this.corrections.handleReadError(error);
  }

  set(changes) {
    const changedFields = Object.keys(changes).filter((name) => changes[name] !== this[name]);
    Object.assign(this, changes);
    for (const name of changedFields) if (PERSISTED_FIELDS.includes(name)) savePreferences({ [name]: this[name] });
    for (const [dependencies, listener] of this.#watchers) {
      if (dependencies.some((name) => changedFields.includes(name))) listener();
    }
  }

  /** Call `listener` immediately, and whenever a field named in `dependencies` changes. */
  watch(dependencies, listener) {
    this.#watchers.push([dependencies, listener]);
    listener();
  }

  /** Call `listener` with the value of `selector` immediately, and whenever that value or the song changes. */
  watchDerived(selector, listener) {
    let [lastValue, lastSong] = [null, null];
    this.watch(["time", "song"], () => {
      const value = selector();
      if (value !== lastValue || this.song !== lastSong) listener(value);
      [lastValue, lastSong] = [value, this.song];
    });
  }

  get bar() {
    return this.song.getBarAt(this.time);
  }

  get chord() {
    return this.song.getChordAt(this.time);
  }

  /** Notes of the enabled hands at the cursor: by performed onset during playback, otherwise by notated onset. */
  get activeNotes() {
    const time = this.time + TIME_TOLERANCE_S;
    const isActive = (note) => (this.playing ? note.start : note.written) <= time && this.isHandEnabled(note);
    return this.song.getNotesBetween(time, time + MAX_ONSET_DELAY_S).filter(isActive);
  }

  isHandEnabled(note) {
    return this.hands === "both" || this.hands === note.hand;
  }
}

/** The state fields that `activeNotes` depends on. */
export const ACTIVE_NOTE_DEPENDENCIES = ["time", "playing", "hands", "song", "loadedPageCount"];
