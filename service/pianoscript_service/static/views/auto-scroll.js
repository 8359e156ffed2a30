/** @file Scrolls a view to follow the cursor, and suspends that after manual scrolling. Positions are in CSS pixels. */

import { clamp } from "../math.js";

const MANUAL_SCROLL_TIMEOUT_MS = 4000;
/** During playback the next system must already be visible: reserve this many system heights or this viewport part. */
const [LOOKAHEAD_SYSTEMS, LOOKAHEAD_VIEWPORT_FRACTION] = [1.3, 0.35];
const MAX_TOP_MARGIN_PX = 24;
/** Longer scrolls are not animated. */
const MAX_SMOOTH_SCROLL_VIEWPORTS = 1.5;

/** Return a function that scrolls the range from `top` to `bottom` of the content of `scroller` into view. */
export function createAutoScroller(scroller, state) {
  let [manualScrollAtMs, lastTop] = [-Infinity, null];
  for (const eventType of ["wheel", "touchmove", "pointerdown"]) {
    scroller.addEventListener(eventType, () => (manualScrollAtMs = performance.now()), { passive: true });
  }
  state.watch(
    ["seekCount", "playing", "view", "editing", "zoom"],
    () => ([manualScrollAtMs, lastTop] = [-Infinity, null]),
  );

  return (top, bottom) => {
    const { scrollTop, clientHeight } = scroller;
    const isSuspended = performance.now() - manualScrollAtMs < MANUAL_SCROLL_TIMEOUT_MS;
    if (top === lastTop || (lastTop !== null && !state.playing) || isSuspended) return;
    lastTop = top;
    const lookahead = Math.max(LOOKAHEAD_SYSTEMS * (bottom - top), LOOKAHEAD_VIEWPORT_FRACTION * clientHeight);
    if (top >= scrollTop && bottom + (state.playing ? lookahead : 0) <= scrollTop + clientHeight) return;
    const targetTop = top - clamp((clientHeight - (bottom - top)) / 2, 0, MAX_TOP_MARGIN_PX);
    const isSmooth = Math.abs(targetTop - scrollTop) < MAX_SMOOTH_SCROLL_VIEWPORTS * clientHeight;
    scroller.scrollTo({ top: targetTop, behavior: isSmooth ? "auto" : "instant" });
  };
}
