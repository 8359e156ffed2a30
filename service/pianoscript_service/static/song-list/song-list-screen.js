/**
 * @file Song list screen: a recording's songs, and corrections that trim, split, join, add and remove them. Times are
 * seconds from the start of the uploaded file.
 */

import { createRecordingPlayer } from "../audio/recording-player.js";
import { CorrectionQueue } from "../corrections/correction-queue.js";
import { createCorrectionCard, createUndoControls } from "../corrections/history.js";
import { createButton, createElement, createHint, createRow, ignoreDoubleClicks, replaceChildren } from "../dom.js";
import { formatTime } from "../format.js";
import { createLibraryLink, createSiteHeader, createWarnings, setDocumentTitle } from "../layout.js";
import { promptForTitle } from "../library/title-dialog.js";
import { createDownloadCard, createLiveDownloadList } from "../song/downloads.js";
import { createSongRow } from "./song-row.js";

const NEW_SONG_DURATION_S = 180;

export async function createSongListScreen(job, signal) {
  const { start, end } = job.summary;
  const player = createRecordingPlayer(job, start, signal);
  const [title, summary, timeline, list, warnings] = [
    createElement("h1"),
    createHint(),
    createElement("div.song-timeline"),
    createElement("ol.songs"),
    createElement("div.warnings"),
  ];
  const playhead = createElement("span.playhead");
  const toPercent = (time) => `${(100 * (time - start)) / (end - start)}%`;
  const getTime = () => Math.round(10 * (player?.getTime() ?? start)) / 10;
  const getCurrentSong = () => job.songs.find((song) => song.start <= getTime() && getTime() < song.end);

  const corrections = new CorrectionQueue(job, { signal, render: (latestJob) => (job = latestJob) });
  await corrections.load();

  function splitOrAddSong() {
    const time = getTime();
    const nextStart = job.songs.find((song) => song.start > time)?.start ?? end;
    const newSong = { start: time, end: Math.min(nextStart, time + NEW_SONG_DURATION_S) };
    corrections.add(getCurrentSong() ? { split_at: time } : { add_song: newSong });
  }

  async function renameJob() {
    const newTitle = await promptForTitle(job.title);
    if (newTitle) corrections.add({ title: newTitle });
  }

  const splitButton = createButton("", splitOrAddSong);

  function updatePlayhead() {
    playhead.style.left = toPercent(getTime());
    splitButton.textContent = `${getCurrentSong() ? "Split" : "Add a song"} at ${formatTime(getTime())}`;
  }

  function render() {
    const focusedLabel = list.contains(document.activeElement) && document.activeElement.ariaLabel;
    setDocumentTitle(job.title);
    title.textContent = job.title;
    summary.textContent = `${job.songs.length} ${job.songs.length === 1 ? "song" : "songs"} in ${formatTime(end - start)}`;
    const segments = job.songs.map((song, index) => {
      const segment = createElement("span.song-segment", String(index + 1));
      Object.assign(segment.style, { left: toPercent(song.start), width: toPercent(start + song.end - song.start) });
      return segment;
    });
    const rows = job.songs.map((_, index) =>
      createSongRow(job, index + 1, { corrections, playFrom: player?.playFrom }),
    );
    replaceChildren(timeline, segments, player && playhead);
    replaceChildren(list, rows);
    replaceChildren(warnings, createWarnings(job));
    updatePlayhead();
    if (focusedLabel)
      [...list.querySelectorAll("[aria-label]")].find((control) => control.ariaLabel === focusedLabel)?.focus();
  }

  if (player) {
    player.onTimeUpdate(updatePlayhead);
    timeline.onclick = ({ clientX }) => {
      const { left, width } = timeline.getBoundingClientRect();
      player.audio.currentTime = ((end - start) * (clientX - left)) / width;
    };
  }
  timeline.ariaHidden = true;
  // Render after a rejected request too, which resets the edited input.
  corrections.watch(() => {
    list.ariaBusy = corrections.saving;
    if (!corrections.saving && !signal.aborted) render();
  });
  const screen = createElement(
    "div.column.stack",
    createSiteHeader(),
    createElement(
      "section.card.padded.stack",
      createElement("div", title, summary, warnings),
      timeline,
      player?.audio,
      createRow(
        player && splitButton,
        createButton("Rename…", renameJob),
        createLibraryLink(),
        createUndoControls(corrections),
      ),
    ),
    createElement("section.card", { ariaLabel: "Songs" }, list),
    createDownloadCard(createLiveDownloadList(corrections)),
    createCorrectionCard(corrections),
  );
  return ignoreDoubleClicks(screen);
}
