/**
 * @file Playback controller: advances `state.time` and implements play, pause, seek, speed and looping. Times are
 * seconds from the start of the uploaded file.
 */

import { api } from "../api.js";
import { createElement } from "../dom.js";
import { showToast } from "../notifications.js";
import { ContextClock, RecordingClock } from "./clocks.js";
import { NoteScheduler } from "./note-scheduler.js";

/** Scheduling uses a timer, because animation frames stop in a background tab. */
const SCHEDULER_INTERVAL_MS = 15;
/** A loop wraps this long before its end, so that the next bar is neither played nor displayed. */
const LOOP_END_MARGIN_S = 0.01;
/** A seek this close before a loop keeps the loop, since its first note may be played early. */
const LOOP_START_MARGIN_S = 0.2;
/** Playback that starts this close to the end of the song restarts from the beginning. */
const SONG_END_MARGIN_S = 0.1;

export class Player {
  #state;
  #getContextTime = () => this.#scheduler.contextTime;
  #clock = new ContextClock(this.#getContextTime);
  #audio = null;
  #scheduler;
  #timer;
  #animationFrameId;

  constructor(state) {
    this.#state = state;
    this.#scheduler = new NoteScheduler(state);
    if (state.job.has_audio) this.#loadRecording();
    state.watch(["speed"], () => (this.#clock.speed = state.speed));
    holdWakeLock(state);
    this.seek(state.song.bars[0].start);
    // Another window can split or trim the song.
    state.watch(["song"], () => state.song.clampTime(state.time) === state.time || this.seek(state.time));
    state.signal.addEventListener("abort", () => {
      this.pause();
      this.#scheduler.close();
    });
  }

  play() {
    const state = this.#state;
    if (state.playing) return;
    if (state.time >= state.song.end - SONG_END_MARGIN_S) this.seek((state.loop?.[0] ?? state.song.bars[0]).start);
    this.#scheduler.resumeAudio();
    state.set({ playing: true });
    this.#startClock();
    // Mobile browsers may not load audio before a user gesture.
    if (state.audioStatus === "preparing") this.#audio.play().catch(() => null);
    this.#timer = setInterval(() => this.#advance(), SCHEDULER_INTERVAL_MS);
    const onFrame = () => {
      this.#animationFrameId = requestAnimationFrame(onFrame);
      state.set({ time: this.#advance() });
    };
    onFrame();
  }

  pause() {
    if (!this.#state.playing) return;
    clearInterval(this.#timer);
    cancelAnimationFrame(this.#animationFrameId);
    this.#clock.pause();
    this.#audio?.pause();
    this.#state.set({ playing: false, time: this.#clock.time });
  }

  /** Move the cursor to `targetTime`. A target outside the loop clears the loop. */
  seek(targetTime) {
    const state = this.#state;
    const time = (this.#clock.time = state.song.clampTime(targetTime));
    const inLoop =
      state.loop && targetTime > state.loop[0].start - LOOP_START_MARGIN_S && targetTime < state.loop[1].end;
    state.set({ time, seekCount: state.seekCount + 1, loop: inLoop ? state.loop : null });
  }

  auditionNote(note) {
    this.#scheduler.auditionNote(note);
  }

  /** Schedule notes, handle the end of the loop or song, and return the current time. */
  #advance() {
    const [{ loop, song }, { time, isAdvancing, audio }] = [this.#state, this.#clock];
    if (time < Math.min(loop ? loop[1].end - LOOP_END_MARGIN_S : Infinity, song.end) && !audio?.ended) {
      if (isAdvancing) this.#scheduler.scheduleAhead(time, this.#clock);
      return time;
    }
    if (loop) this.seek(loop[0].start);
    else this.pause();
    if (loop && audio?.paused) this.#startClock();
    return this.#state.time;
  }

  /** Pause if the autoplay policy rejects `play()`. */
  #startClock() {
    this.#clock.play()?.catch((error) => error.name === "AbortError" || this.pause());
  }

  /** Load the job's MP3, which the service encodes on demand. A ContextClock runs until it is ready. */
  #loadRecording() {
    const state = this.#state;
    const audio = (this.#audio = createElement("audio", { preload: "auto", src: api.getAudioUrl(state.job.id) }));
    document.body.append(audio);
    const switchClock = (clock, audioStatus) => {
      this.#clock.pause();
      this.#clock = Object.assign(clock, { time: this.#clock.time, speed: state.speed });
      state.set({ audioStatus });
      if (state.playing) this.#startClock();
    };
    audio.onloadedmetadata = () =>
      switchClock(new RecordingClock(this.#getContextTime, audio, state.job.summary.start), "ready");
    audio.onerror = () => {
      switchClock(new ContextClock(this.#getContextTime), "none");
      showToast("The recording cannot be played, so you will hear only the notes. Reload to try again.", {
        error: true,
      });
    };
    // Media keys and lock screens control the audio element directly.
    audio.onplay = () => audio.paused || this.play();
    audio.onpause = () => audio.paused && !audio.ended && !audio.error && this.pause();
    state.set({ audioStatus: "preparing" });
    state.watch(["blend"], () =>
      Object.assign(audio, { volume: Math.min(1, 2 * (1 - state.blend)) ** 2, muted: state.blend === 1 }),
    );
    state.signal.addEventListener("abort", () => {
      audio.onloadedmetadata = audio.onerror = audio.onplay = null;
      audio.removeAttribute("src");
      audio.load();
      audio.remove();
    });
  }
}

/** Hold a screen wake lock during playback. The API exists only in secure contexts (HTTPS or localhost). */
function holdWakeLock(state) {
  let lock = null;
  const releaseLock = () => lock?.then((sentinel) => sentinel?.release());
  state.watch(["playing"], () => {
    releaseLock();
    lock = state.playing ? navigator.wakeLock?.request("screen").catch(() => null) : null;
  });
  state.signal.addEventListener("abort", releaseLock);
}
