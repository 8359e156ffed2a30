/**
 * @file Job screen: shows progress until the job is done, then selects its result, song, song list or drum chart
 * screen.
 */

import { api, isJobActive } from "../api.js";
import { SONG_REMOVED_MESSAGE } from "../corrections/correction-queue.js";
import { createButton, createElement, createHint, createRow } from "../dom.js";
import { formatJobStatus } from "../format.js";
import { createCardScreen, createLibraryLink, createWarnings, getDrumChartLabel, getDrumChartUrl } from "../layout.js";
import { showError, showToast } from "../notifications.js";
import { createSongListScreen } from "../song-list/song-list-screen.js";
import { createDownloadList } from "./downloads.js";
import { createPracticeScreen } from "./practice-screen.js";
import { PracticeState } from "./state.js";

/** A job still queued after this delay triggers a readiness check, which reports a missing worker. */
const WORKER_CHECK_DELAY_MS = 20000;
const RETRY_DELAY_MS = 1000;

/** `selection` is a song's id or 1-based number, "list" or undefined. `showDrums` selects that song's drum chart. */
export async function showJobScreen(jobId, selection, showScreen, signal, showDrums) {
  let job = await api.getJob(jobId);
  while (job.status !== "done" && !signal.aborted) {
    job = await (isJobActive(job) ? waitForJob(job, showScreen, signal) : waitForRetry(job, showScreen));
  }
  if (signal.aborted) return;
  if (job.kind !== "transcribe") {
    const { createResultScreen } = await import("../drums/result-screen.js");
    return showScreen(await createResultScreen(job, signal));
  }
  selection ??= job.songs.length > 1 ? "list" : "1";
  const song = job.songs.find(({ id }) => id === selection) ?? job.songs[selection - 1];
  if (!song && selection !== "list") showToast(SONG_REMOVED_MESSAGE, { error: true });
  if (song && (showDrums || (!song.key && song.drums && job.options.drums))) {
    const { createDrumChartScreen } = await import("../drums/chart-screen.js");
    return showScreen(await createDrumChartScreen(job, song.id, signal));
  }
  if (!song || (!song.key && job.songs.length > 1)) return showScreen(await createSongListScreen(job, signal));
  if (!song.key) {
    const chartLink =
      song.drums && createElement("a.button.primary", { href: getDrumChartUrl(job, song) }, getDrumChartLabel(job));
    const content = [createWarnings(job), chartLink, createDownloadList(job), createLibraryLink()];
    return showScreen(createCardScreen(job.title, content));
  }
  const state = new PracticeState(job, song.id, signal);
  await state.corrections.load();
  if (state.song && !signal.aborted) showScreen(createPracticeScreen(state));
}

/** Show the progress of `job`, and resolve with the updated job when it is no longer active. */
function waitForJob(job, showScreen, signal) {
  const [status, errorText] = [
    createElement("p", formatJobStatus(job)),
    createElement("p.error-text", { role: "alert" }),
  ];
  const progress = createElement("progress", { value: job.progress, ariaLabel: "Progress" });
  const cancelButton = createButton("Cancel", () => api.cancelJob(job.id).catch(showError));
  const resultLocation =
    job.kind === "transcribe" ? "The song will be in the library." : "The answer will be under Drums.";
  const hint = createHint(`You can leave this page. ${resultLocation}`);
  const actions = createRow(cancelButton, createLibraryLink(job));
  showScreen(createCardScreen(job.title, status, progress, errorText, hint, actions));

  const events = api.openEventStream(job.id);
  const checkWorker = () =>
    job.status === "queued" && api.getReadiness().catch((error) => (errorText.textContent = error.message));
  const workerCheckTimer = setTimeout(checkWorker, WORKER_CHECK_DELAY_MS);
  return new Promise((resolve) => {
    signal.addEventListener("abort", () => resolve(job));
    events.onmessage = ({ data }) => {
      job = JSON.parse(data);
      [status.textContent, progress.value, errorText.textContent] = [formatJobStatus(job), job.progress, ""];
      if (!isJobActive(job)) resolve(job);
    };
    // EventSource reconnects automatically except after an HTTP error; a plain request then retrieves that error.
    events.onerror = () => {
      if (events.readyState === EventSource.CLOSED) setTimeout(() => resolve(api.getJob(job.id)), RETRY_DELAY_MS);
    };
  }).finally(() => {
    events.close();
    clearTimeout(workerCheckTimer);
  });
}

function waitForRetry(job, showScreen) {
  return new Promise((resolve) => {
    const retryButton = createButton("Try again", () => api.retryJob(job.id).then(resolve, showError), "primary");
    const reason = createElement(job.error ? "p.error-text" : "p", formatJobStatus(job));
    showScreen(createCardScreen(job.title, reason, createRow(retryButton, createLibraryLink(job))));
  });
}
