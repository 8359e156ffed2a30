/**
 * @file Playback clocks with a common interface: RecordingClock follows an audio element, and ContextClock the
 * AudioContext. `time` is seconds from the start of the uploaded file; `speed` is the playback rate. `getContextTime`
 * returns the AudioContext's current time, and `toContextTime(time)` the AudioContext time at which `time` is played.
 */

/** Runs on the clock that notes are scheduled on, so that they stay evenly spaced when the machine is busy. */
export class ContextClock {
  #getContextTime;
  #offsetS = 0;
  #startedAtS = null;
  #speed = 1;
  isAdvancing = true;

  constructor(getContextTime) {
    this.#getContextTime = getContextTime;
  }

  get time() {
    return this.#offsetS + (this.#startedAtS === null ? 0 : this.#speed * (this.#getContextTime() - this.#startedAtS));
  }

  set time(time) {
    this.#offsetS = time;
    if (this.#startedAtS !== null) this.#startedAtS = this.#getContextTime();
  }

  set speed(speed) {
    const { time } = this;
    this.#speed = speed;
    this.time = time;
  }

  toContextTime(time) {
    return this.#startedAtS + (time - this.#offsetS) / this.#speed;
  }

  play() {
    this.#startedAtS ??= this.#getContextTime();
  }

  pause() {
    [this.#offsetS, this.#startedAtS] = [this.time, null];
  }
}

export class RecordingClock {
  /** `audio` contains only the job's time range, which begins at `start`. */
  constructor(getContextTime, audio, start) {
    Object.assign(this, { getContextTime, audio, start });
    audio.preservesPitch = true;
  }

  get time() {
    return this.start + this.audio.currentTime;
  }

  set time(time) {
    this.audio.currentTime = time - this.start;
  }

  set speed(speed) {
    this.audio.playbackRate = speed;
  }

  /** False while seeking or buffering. */
  get isAdvancing() {
    return !this.audio.seeking && this.audio.readyState >= HTMLMediaElement.HAVE_FUTURE_DATA;
  }

  toContextTime(time) {
    return this.getContextTime() + (time - this.time) / this.audio.playbackRate;
  }

  play() {
    return this.audio.play();
  }

  pause() {
    this.audio.pause();
  }
}
