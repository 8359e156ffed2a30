/**
 * @file Virtualised score view: loads engraved pages near the viewport, unloads distant ones and draws the cursor.
 * Engraving widths are in engraver units; page indices are 0-based.
 */

import { createElement, replaceChildren } from "../dom.js";
import { clamp, roundToMultiple } from "../math.js";
import { ACTIVE_NOTE_DEPENDENCIES } from "../song/state.js";
import { createAutoScroller } from "./auto-scroll.js";
import { EngravedPage } from "./engraved-page.js";

const RESIZE_DEBOUNCE_MS = 150;
/** In square engraver units. It sizes the placeholders of pages that are not loaded. */
const ESTIMATED_BAR_AREA = 190_000;
const [MIN_WIDTH, MAX_WIDTH, WIDTH_STEP] = [500, 4000, 50];
/** Viewports smaller than PHONE_SIZE_PX in either direction get smaller staves. */
const [PHONE_SIZE_PX, PHONE_UNITS_PER_PX, UNITS_PER_PX] = [500, 2.7, 2.1];
const [CONFLICT_RETRY_DELAY_MS, RETRY_DELAY_MS] = [300, 3000];

function computeWidthUnits(widthPx, zoom) {
  const unitsPerPx = (Math.min(innerWidth, innerHeight) < PHONE_SIZE_PX ? PHONE_UNITS_PER_PX : UNITS_PER_PX) / zoom;
  return clamp(roundToMultiple(widthPx * unitsPerPx, WIDTH_STEP), MIN_WIDTH, MAX_WIDTH);
}

export function createScoreView(state, commands) {
  const [cursor, pageContainer] = [createElement("div.cursor", { hidden: true }), createElement("div.score-pages")];
  const content = createElement("div.score-content", cursor, pageContainer);
  const view = createElement("section.view.score", { tabIndex: 0, ariaLabel: "Score" }, content);
  const autoScroll = createAutoScroller(view, state);
  /** Items are {element, nearViewport, engraving}; `engraving` is an EngravedPage once loaded. */
  const pages = [];
  let [widthUnits, loading, activeNoteheads, resizeTimer] = [0, false, [], null];

  const intersectionObserver = new IntersectionObserver(
    (entries) => {
      for (const { target, isIntersecting } of entries) {
        const page = pages.find((candidate) => candidate.element === target);
        if (page) page.nearViewport = isIntersecting;
        if (page?.engraving && !isIntersecting && !view.hidden) setEngraving(page, null);
      }
      loadNextPage();
    },
    { root: view, rootMargin: "150% 0px" },
  );
  const resizeObserver = new ResizeObserver(() => {
    clearTimeout(resizeTimer);
    resizeTimer = setTimeout(updateLayout, widthUnits ? RESIZE_DEBOUNCE_MS : 0);
    renderCursor();
  });
  resizeObserver.observe(view);
  state.signal.addEventListener("abort", () =>
    [intersectionObserver, resizeObserver].forEach((observer) => observer.disconnect()),
  );

  function updateLayout() {
    if (!pageContainer.clientWidth) return;
    widthUnits = computeWidthUnits(pageContainer.clientWidth, state.zoom);
    for (const { element } of pages.splice(state.song.pages.length)) element.remove();
    state.song.pages.forEach(({ first_bar, last_bar }, index) => {
      pages[index] ??= { element: pageContainer.appendChild(createElement("div.page", { role: "img" })) };
      const { element, engraving } = pages[index];
      element.ariaLabel = `Bars ${first_bar} to ${last_bar}`;
      if (!engraving) element.style.aspectRatio = widthUnits ** 2 / ((last_bar - first_bar + 1) * ESTIMATED_BAR_AREA);
      intersectionObserver.observe(element);
    });
    loadNextPage();
    renderCursor();
  }

  /** Called only after `engraving` has loaded, so that a correction does not blank the page in the meantime. */
  function setEngraving(page, engraving) {
    page.engraving = engraving;
    replaceChildren(page.element, engraving?.element);
    if (engraving) page.element.style.aspectRatio = engraving.aspectRatio;
  }

  const isCurrent = (engraving) => engraving?.song === state.song && engraving.widthUnits === widthUnits;

  /** Load one page at a time, starting with the cursor's, so that fast scrolling queues no stale requests. */
  async function loadNextPage() {
    const [{ song }, width] = [state, widthUnits];
    const needsLoading = (index) =>
      pages[index]?.nearViewport && song.pages[index] && !isCurrent(pages[index].engraving);
    const index = [song.getPageIndexAt(state.time), ...pages.keys()].find(needsLoading);
    view.ariaBusy = index !== undefined;
    if (loading || index === undefined || state.signal.aborted) return;
    loading = true;
    try {
      const [svg, notes] = await Promise.all([song.loadPageSvg(index, width), song.loadPageNotes(index)]);
      if (song === state.song) setEngraving(pages[index], new EngravedPage(svg, song, width, notes));
    } catch (error) {
      state.handleLoadError(song, error);
      const delayMs = error.status === 409 ? CONFLICT_RETRY_DELAY_MS : RETRY_DELAY_MS;
      await new Promise((resolve) => setTimeout(resolve, delayMs));
    }
    loading = false;
    renderOverlays();
    renderCursor();
    loadNextPage();
  }

  function renderOverlays() {
    for (const { engraving } of view.hidden ? [] : pages) {
      engraving?.setSymbols(state.symbols);
      engraving?.renderOverlay(state.loop, state.selectedNote);
    }
  }

  function renderCursor() {
    const page = pages[state.song.getPageIndexAt(state.time)];
    if (!page || !view.clientWidth) return;
    const { offsetTop, offsetWidth } = page.element;
    const position =
      page.engraving?.song === state.song && page.engraving.getCursorPosition(state.bar, state.time, state.playing);
    cursor.hidden = !position;
    if (!position) {
      if (!page.nearViewport) autoScroll(offsetTop, offsetTop + view.clientHeight / 3);
      return;
    }
    const [x, top, bottom] = [position.x, position.top, position.bottom].map((fraction) => fraction * offsetWidth);
    autoScroll(offsetTop + position.systemTop * offsetWidth, offsetTop + position.systemBottom * offsetWidth);
    cursor.style.cssText = `transform: translate(${x}px, ${offsetTop + top}px); height: ${bottom - top}px`;
    const noteheads = state.activeNotes.flatMap((note) => page.engraving.getNoteheadElements(note));
    for (const head of activeNoteheads) if (!noteheads.includes(head)) head.classList.remove("active");
    for (const head of noteheads) if (!activeNoteheads.includes(head)) head.classList.add("active");
    activeNoteheads = noteheads;
  }

  pageContainer.onclick = (event) => {
    const engraving = pages.find((page) => page.element.contains(event.target))?.engraving;
    if (engraving?.song === state.song) commands.handleViewClick(event, engraving.hitTest(event));
  };
  state.watch(["song", "zoom"], updateLayout);
  state.watch(["loop", "selectedNote", "symbols"], renderOverlays);
  state.watch(["view"], () => queueMicrotask(renderOverlays));
  state.watch([...ACTIVE_NOTE_DEPENDENCIES, "seekCount"], renderCursor);
  return view;
}
