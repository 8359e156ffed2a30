/** @file Native audio controls for a job's recording. Times are seconds from the start of the uploaded file. */

import { api } from "../api.js";
import { createElement } from "../dom.js";

/** Create a player for audio that begins at `startS`, or return null if `job` has no audio. */
export function createRecordingPlayer(job, startS, signal) {
  if (!job.has_audio) return null;
  const audio = createElement("audio", { controls: true, preload: "metadata", ariaLabel: "The recording" });
  audio.src = api.getAudioUrl(job.id);
  signal.addEventListener("abort", () => audio.pause());
  return {
    audio,
    getTime: () => startS + audio.currentTime,
    onTimeUpdate: (listener) => (audio.ontimeupdate = audio.onseeking = listener),
    playFrom(time) {
      audio.currentTime = Math.max(0, time - startS);
      audio.play().catch(() => null);
    },
  };
}
