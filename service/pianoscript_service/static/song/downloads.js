/** @file Download links for a job's output files. Song numbers are 1-based. */

import { api } from "../api.js";
import { createButton, createElement, replaceChildren } from "../dom.js";
import { createIcon } from "../icons.js";
import { createLinkButton, getDrumChartLabel, getDrumChartUrl } from "../layout.js";
import { openDialog, showError } from "../notifications.js";
import { preferences } from "../storage.js";

/** The browser reads a blob some time after the click that saves it. */
const BLOB_LIFETIME_MS = 60_000;
const FILE_LABELS = {
  "score.pdf": ["Score", "PDF"],
  "chart.pdf": ["Chord chart", "PDF"],
  "voicings.pdf": ["Voicings", "PDF"],
  "chart.cho": ["ChordPro", "for OnSong or Planning Center"],
  "score.musicxml": ["MusicXML", "for MuseScore, Sibelius or Dorico"],
  "drums.pdf": ["Drum chart", "PDF"],
  "drums.musicxml": ["Drum chart", "MusicXML"],
  "performance.mid": ["MIDI as played", "in time with the recording"],
  "score.mid": ["MIDI as written", "at a steady tempo"],
  "index.txt": ["List of songs", "text"],
  "transcription.json": ["Everything heard", "JSON, with your corrections"],
  "sample.json": ["Every drum's chance", "JSON"],
  "groove.json": ["Styles, bar by bar", "JSON"],
  "map.html": ["The map", "one page, which works offline"],
  "bar.mid": ["MIDI", "for a DAW"],
  "bar.musicxml": ["MusicXML", "for MuseScore, Sibelius or Dorico"],
  "bar.json": ["The strokes", "JSON"],
  "bar.svg": ["The bar engraved", "SVG"],
};

/** Save the file through `fetch`, since a plain link would hide the 409 that a stale revision gets from the page. */
async function saveFile(link) {
  const href = URL.createObjectURL(await api.getBlob(link.href));
  createElement("a", { href, download: link.download }).click();
  setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFETIME_MS);
}

/** List the job-level files and those of song `songNumber`, optionally filtered by the RegExp `pathPattern`. */
export function createDownloadList(job, { songNumber, pathPattern, onError = showError } = {}) {
  const prefix = `${String(songNumber).padStart(2, "0")}/`;
  const matchingPaths = job.files
    .filter((path) => pathPattern?.test(path) ?? true)
    .filter((path) => !path.includes("/") || path.startsWith(prefix));
  const pathsByName = new Map(matchingPaths.map((path) => [path.split("/").at(-1), path]));
  function createItem(path, download, [label, description]) {
    async function onclick(event) {
      event.preventDefault();
      if (link.ariaBusy) return;
      link.ariaBusy = true;
      await saveFile(link).catch(onError);
      link.ariaBusy = null;
    }
    const href = api.getDownloadUrl(job, path, job.kind === "transcribe" && { symbols: preferences.symbols });
    const content = [createIcon("download"), createElement("b", label), " ", createElement("span.muted", description)];
    const link = createElement("a", { href, download, onclick }, content);
    return createElement("li", link);
  }
  const names = new Set([...Object.keys(FILE_LABELS).filter((name) => pathsByName.has(name)), ...pathsByName.keys()]);
  const items = [...names].map((name) => {
    const path = pathsByName.get(name);
    return createItem(`files/${path}`, path.replace("/", "-"), FILE_LABELS[name] ?? [name]);
  });
  const zipLabel = job.songs.length > 1 ? "Every song" : "All of these";
  if (items.length > 1 && !pathPattern) items.push(createItem("files.zip", `${job.title}.zip`, [zipLabel, "ZIP"]));
  return createElement("ul.downloads", items);
}

/** Create a download list that follows the revision and song of the CorrectionQueue `corrections`. */
export function createLiveDownloadList(corrections, pathPattern) {
  const container = createElement("div");
  function onError(error) {
    container.closest("dialog")?.close(); // A modal dialog would cover the toast.
    corrections.handleReadError(error, "Nothing was downloaded.");
  }
  corrections.watch(() => {
    const { job, songNumber, saving } = corrections;
    container.inert = saving;
    if (!saving || !container.firstChild)
      replaceChildren(container, createDownloadList(job, { songNumber, pathPattern, onError }));
  });
  return container;
}

export const createDownloadCard = (list) => createElement("section.card.padded", { ariaLabel: "Downloads" }, list);

export function showDownloads(corrections) {
  const { job, songNumber } = corrections;
  const song = job.songs[songNumber - 1];
  function printChart() {
    dialog.close();
    print();
  }
  const dialog = openDialog(
    "Download",
    createLiveDownloadList(corrections),
    song.drums !== false && createLinkButton(getDrumChartUrl(job, song), createIcon("drum"), getDrumChartLabel(job)),
    createButton([createIcon("print"), "Print the chart"], printChart, "primary"),
  );
}
