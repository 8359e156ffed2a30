/**
 * @file Chord chart view. The screen layout lists every bar; the print layout uses the API's chart with folded repeats.
 */

import { createElement, replaceChildren } from "../dom.js";
import { formatAccidentals } from "../format.js";
import { clamp } from "../math.js";
import { createAutoScroller } from "./auto-scroll.js";
import { createChordSymbol } from "./chord-symbol.js";

/** Space kept visible above the current bar, for its section heading. */
const SCROLL_MARGIN_PX = 28;
/** A chord is highlighted this early, so that a seek to its start selects it. */
const CHORD_START_TOLERANCE_S = 0.01;

export function createChartView(state, commands) {
  const content = createElement("div.chart-content");
  const view = createElement("section.view.chart", { tabIndex: 0, ariaLabel: "Chord chart" }, content);
  const autoScroll = createAutoScroller(view, state);
  let [renderedSong, cells, highlighted] = [null, new Map(), []];

  function render() {
    if (state.view !== "chart" || !view.clientWidth) return;
    const { song, bar, time } = state;
    if (renderedSong !== song) {
      replaceChildren(content, createSections(state, groupBarsBySection(song)));
      renderedSong = song;
      cells = new Map([...content.querySelectorAll(".bar")].map((cell, index) => [song.bars[index], cell]));
      highlightLoop();
    }
    const cell = cells.get(bar);
    const chordIndex = bar.chords.findLastIndex(({ start }) => start <= time + CHORD_START_TOLERANCE_S);
    const current = [cell, cell.querySelectorAll(".chord")[Math.max(0, chordIndex)]];
    const { top, bottom } = cell.getBoundingClientRect();
    const offset = content.getBoundingClientRect().top;
    autoScroll(Math.round(top - offset) - SCROLL_MARGIN_PX, Math.round(bottom - offset));
    for (const element of highlighted) if (!current.includes(element)) element.classList.remove("current");
    for (const element of current) element.classList.add("current");
    highlighted = current;
    cell.style.setProperty("--bar-progress", clamp((time - bar.start) / (bar.end - bar.start), 0, 1));
  }

  function highlightLoop() {
    const [first, last] = state.loop ?? [];
    for (const [bar, cell] of cells)
      cell.classList.toggle("looped", bar.number >= first?.number && bar.number <= last.number);
  }

  content.onclick = (event) => {
    const [bar, cell] = [...cells].find(([, element]) => element.contains(event.target)) ?? [];
    if (!bar) return;
    const chord = bar.chords[[...cell.querySelectorAll(".chord")].indexOf(event.target.closest(".chord"))];
    commands.handleViewClick(event, { bar, time: (chord ?? bar).start });
  };
  new ResizeObserver(render).observe(view);
  state.watch(["symbols"], () => (renderedSong = null));
  state.watch(["song", "time", "seekCount", "symbols"], render);
  state.watch(["loop"], highlightLoop);
  state.watch(["zoom"], () => view.style.setProperty("--zoom", state.zoom));
  return view;
}

export function createPrintChart(state) {
  const content = createElement("div.print-chart");
  function render() {
    const { song } = state;
    const metadata = createElement("p", [`Key ${formatAccidentals(song.key)}`, ...song.feel].join(" · "));
    replaceChildren(content, createElement("h1", song.title), metadata, createSections(state, song.chart));
  }
  addEventListener("beforeprint", render, { signal: state.signal });
  return content;
}

function groupBarsBySection(song) {
  const sections = [];
  for (const bar of song.bars) {
    if (bar.section || !sections.length) sections.push({ label: bar.section, key: bar.key, bars: [] });
    sections.at(-1).bars.push(bar);
  }
  return sections;
}

function createSections(state, sections) {
  return sections.map(({ label, words, key, bars }, index) => {
    const keyChange =
      key !== (sections[index - 1]?.key ?? state.song.key) && createElement("b", `Key ${formatAccidentals(key)}`);
    const description = words && createElement("span.muted", words);
    const heading = createElement("h2", createElement("span.label", label), keyChange, description);
    const cells = bars.map((bar) => createBarCell(state, bar, !words));
    return createElement("section.chart-section", heading, createElement("div.bars", cells));
  });
}

function createBarCell({ song, symbols }, bar, showNumber) {
  const chords = bar.chords.map(({ beat, names }, index) => {
    const beats = (bar.chords[index + 1]?.beat ?? bar.count) - beat;
    return createElement("span.chord", { style: `flex-grow: ${beats}` }, createChordSymbol(names?.[symbols]));
  });
  const annotation = [showNumber && bar.number, bar.meter !== song.meter && bar.meter].filter(Boolean).join(" · ");
  const style = `--chords: ${chords.length}; --beats: ${bar.beats?.length ?? bar.count}`;
  return createElement("div.bar", { style }, createElement("span.number", annotation), chords);
}
