/**
 * @file Drum chart screen: highlights the current bar during playback and offers meter, tempo and downbeat corrections.
 * Times are seconds from the start of the uploaded file; engraving widths are in engraver units.
 */

import { api } from "../api.js";
import { createRecordingPlayer } from "../audio/recording-player.js";
import { CorrectionQueue } from "../corrections/correction-queue.js";
import { createCorrectionCard, createUndoControls } from "../corrections/history.js";
import { createButton, createElement, createField, ignoreDoubleClicks, replaceChildren, setOptions } from "../dom.js";
import {
  createCardScreen,
  createLinkButton,
  createSiteHeader,
  createWarnings,
  getSongListUrl,
  getSongUrl,
  setDocumentTitle,
} from "../layout.js";
import { clamp, roundToMultiple } from "../math.js";
import { createDownloadCard, createLiveDownloadList } from "../song/downloads.js";
import { createSvgFigure } from "./components.js";

const METERS = ["4/4", "3/4", "2/4", "6/8", "9/8", "12/8"];
const [UNITS_PER_PX, MIN_WIDTH, MAX_WIDTH, WIDTH_STEP] = [2.2, 900, 2200, 100];
/** Column geometry from drums.css, which gives the chart's width before it is attached to the document. */
const [COLUMN_MAX_WIDTH_PX, COLUMN_PADDING_PX] = [1000, 74];
/** A bar is highlighted this early, because measure ids hold rounded start times. */
const BAR_START_TOLERANCE_S = 0.05;
const RESIZE_DEBOUNCE_MS = 200;

export async function createDrumChartScreen(job, songId, signal) {
  const findSong = () => job.songs.find(({ id }) => id === songId);
  let song = findSong();
  if (!job.options.drums && song.drums !== false) job = await api.addDrums(job.id);
  song = findSong() ?? song;
  let backLink = createLinkButton("#/", "Library");
  if (song.key) backLink = createLinkButton(getSongUrl(job, song), "Keyboard part");
  else if (job.songs.length > 1) backLink = createLinkButton(getSongListUrl(job), "All songs");
  if (!song.drums)
    return createCardScreen(song.title, createElement("p", "No drums were heard in this song."), backLink);

  const player = createRecordingPlayer(job, job.summary.start, signal);
  const [title, warnings, chart] = ["h1", "div.warnings", "div"].map((selector) => createElement(selector));
  const corrections = new CorrectionQueue(job, { songId, signal, render, canRender: ({ drums }) => drums });
  let [bars, renderedKey, resizeTimer] = [[], null, null];

  async function render(job, songNumber) {
    const widthPx = chart.clientWidth || Math.min(innerWidth, COLUMN_MAX_WIDTH_PX) - COLUMN_PADDING_PX;
    const width = clamp(roundToMultiple(UNITS_PER_PX * widthPx, WIDTH_STEP), MIN_WIDTH, MAX_WIDTH);
    const renderKey = `${job.revision} ${width}`;
    if (renderedKey === renderKey) return;
    renderedKey = renderKey;
    const svg = await api.getDrumChartSvg(job, songNumber, width).catch((error) => {
      renderedKey = null;
      throw error;
    });
    if (renderedKey !== renderKey || signal.aborted) return;
    title.textContent = job.songs[songNumber - 1].title;
    setDocumentTitle(`${title.textContent}: drums`);
    replaceChildren(warnings, createWarnings(job));
    replaceChildren(chart, createSvgFigure(svg, `The drum chart of ${title.textContent}`));
    const parseStartTimes = (measure) => measure.id.split("-at-")[1].split("-").map(Number);
    bars = [...chart.querySelectorAll('.measure[id^="bar-"]')]
      .flatMap((element) => parseStartTimes(element).map((time) => ({ element, time })))
      .sort((a, b) => a.time - b.time);
  }

  function highlightCurrentBar() {
    const measure = bars.findLast(({ time }) => time <= player.getTime() + BAR_START_TOLERANCE_S)?.element;
    if (measure?.classList.contains("playing")) return;
    chart.querySelector(".playing")?.classList.remove("playing");
    measure?.classList.add("playing");
    if (!player.audio.paused) measure?.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  function playClickedBar({ clientX: x, clientY: y }) {
    const containsPoint = ({ left, right, top, bottom }) => left <= x && x < right && top <= y && y < bottom;
    const bar = bars.find(({ element }) => containsPoint(element.querySelector(".staff").getBoundingClientRect()));
    if (bar) player.playFrom(bar.time);
  }

  corrections.watch(() => (chart.ariaBusy = corrections.saving));
  player?.onTimeUpdate(highlightCurrentBar);
  chart.onclick = player && playClickedBar;
  chart.className = player ? "drum-chart playable" : "drum-chart";
  function onResize() {
    clearTimeout(resizeTimer);
    resizeTimer = setTimeout(() => {
      if (signal.aborted || corrections.saving) return;
      render(corrections.job, corrections.songNumber).catch((error) => corrections.handleReadError(error));
    }, RESIZE_DEBOUNCE_MS);
  }
  await corrections.load();
  addEventListener("resize", onResize, { signal });
  return createElement(
    "div.column.stack.drums.wide-column",
    createSiteHeader(backLink),
    createElement("section.card.padded.stack", createElement("div", title, warnings), player?.audio, chart),
    ignoreDoubleClicks(createCorrectionControls(corrections, player)),
    createDownloadCard(createLiveDownloadList(corrections, /drums\.|\.mid$/)),
    createCorrectionCard(corrections),
  );
}

function createCorrectionControls(corrections, player) {
  const meterSelect = setOptions(
    createElement("select"),
    [["", "Choose…"], ...METERS.map((meter) => [meter, meter])],
    "",
  );
  function setMeter() {
    if (meterSelect.value) corrections.add({ meter: meterSelect.value });
  }
  return createElement(
    "section.card.padded.stack",
    createElement("h2", "If the barlines are wrong"),
    createElement(
      "div.row.align-end",
      createField("Meter", meterSelect),
      createButton("Set the meter", setMeter),
      createButton("Half time", () => corrections.add({ speed: "half" })),
      createButton("Double time", () => corrections.add({ speed: "double" })),
      player && createButton("Make this moment beat one", () => corrections.add({ beat_one: player.getTime() })),
      createUndoControls(corrections),
    ),
  );
}
