/**
 * @file One SVG page of the score, with the geometry of its bars and noteheads. Both x and y are fractions of the page
 * width, so they stay valid after a resize. `time` is a performed time and `written` a notated one, in seconds.
 */

import { createElement, replaceChildren } from "../dom.js";
import { formatAccidentals } from "../format.js";
import { clamp } from "../math.js";

const HIT_RADIUS_PX = 16;
/** In engraver units. */
const [CURSOR_OVERHANG, SELECTION_RADIUS, NOTEHEAD_WIDTH] = [28, 20, 25];
/** Weights the distance to a system in hit testing, so that the nearest system is selected before the nearest bar. */
const SYSTEM_DISTANCE_WEIGHT = 100;

const findNearest = (items, getDistance) =>
  items.reduce((best, item) => (getDistance(item) < getDistance(best) ? item : best), items[0]);

/** Interpolate `outputKey` at `value` of `inputKey`, clamped to the ends. `points` increase in both keys. */
function interpolateLinear(points, inputKey, outputKey, value) {
  const lowerIndex = points.findLastIndex((point) => point[inputKey] <= value);
  const index = clamp(lowerIndex, 0, points.length - 2);
  const [a, b] = [points[index], points[index + 1]];
  const fraction = clamp((value - a[inputKey]) / (b[inputKey] - a[inputKey]), 0, 1);
  return a[outputKey] + fraction * (b[outputKey] - a[outputKey]);
}

export class EngravedPage {
  #svg;
  #overlay = createElement("div.overlay");
  /** Maps an SVG id to {element, note, time, written}, plus {x, y} once measured. */
  #noteheads = new Map();
  #cachedBarBoxes = null;
  #symbols;

  constructor(svgText, song, widthUnits, notes) {
    this.#svg = new DOMParser().parseFromString(svgText, "image/svg+xml").documentElement;
    this.#svg.querySelector("style").remove();
    const { width, height } = this.#svg.viewBox.baseVal;
    Object.assign(this, { song, widthUnits, aspectRatio: width / height });
    this.#symbols = song.style.symbols;
    const elements = new Map([...this.#svg.querySelectorAll(".note")].map((element) => [element.id, element]));
    for (const note of notes) {
      for (const { id, start } of note.heads.filter((head) => elements.has(head.id))) {
        const element = elements.get(id);
        element.classList.add(`hand-${note.hand}`);
        element.classList.toggle("doubtful", note.doubtful);
        this.#noteheads.set(id, {
          element,
          note,
          time: start,
          written: id === note.heads[0].id ? note.written : start,
        });
      }
    }
    this.element = createElement("div", this.#overlay, this.#svg);
  }

  getNoteheadElements(note) {
    return note.heads.flatMap(({ id }) => this.#noteheads.get(id)?.element ?? []);
  }

  /** Return the box of `bar` and the cursor's `x` at `time`: by performed onsets if `playing`, else by notated ones. */
  getCursorPosition(bar, time, playing) {
    const box = this.#barBoxes.get(bar.number);
    return box && { ...box, x: interpolateLinear(box.anchors, playing ? "time" : "written", "x", time) };
  }

  /** Return the clicked bar, the time of the clicked chord or nearest beat, and the note within HIT_RADIUS_PX. */
  hitTest({ clientX, clientY, target }) {
    const pageRect = this.#svg.getBoundingClientRect();
    const [x, y] = [(clientX - pageRect.left) / pageRect.width, (clientY - pageRect.top) / pageRect.width];
    const getOvershoot = (value, low, high) => Math.max(low - value, value - high, 0);
    const box = findNearest(
      [...this.#barBoxes.values()],
      (candidate) =>
        SYSTEM_DISTANCE_WEIGHT * getOvershoot(y, candidate.systemTop, candidate.systemBottom) +
        getOvershoot(y, candidate.top, candidate.bottom) +
        getOvershoot(x, candidate.left, candidate.right),
    );
    const getDistance = (head) => Math.hypot(head.x - x, head.y - y) * pageRect.width;
    const head = findNearest([...this.#noteheads.values()], getDistance);
    const chord = this.#getChord(target.closest(".harm"));
    const beat = findNearest(box.bar.beats, (time) =>
      Math.abs(time - interpolateLinear(box.anchors, "x", "written", x)),
    );
    return {
      bar: box.bar,
      time: chord?.start ?? beat,
      note: !chord && head && getDistance(head) < HIT_RADIUS_PX ? head.note : null,
    };
  }

  /** Rewrite the chord symbols as `symbols` ("letters" or "numbers") without requesting a new engraving. */
  setSymbols(symbols) {
    if (symbols === this.#symbols) return;
    this.#symbols = symbols;
    for (const symbol of this.#svg.querySelectorAll(".harm")) {
      const { root, suffix, bass } = this.#getChord(symbol).names[symbols];
      const parts = symbol.querySelector("text").childNodes;
      [root, suffix, bass && `/${bass}`].forEach((text, index) => (parts[index].textContent = formatAccidentals(text)));
    }
  }

  #getChord(symbol) {
    return this.song.chords.find(({ id }) => id === symbol?.id);
  }

  renderOverlay(loop, selectedNote) {
    if (selectedNote) this.#cachedBarBoxes ??= this.#measureLayout();
    const loopedBoxes = loop
      ? [...this.#barBoxes.values()].filter(({ bar }) => bar.number >= loop[0].number && bar.number <= loop[1].number)
      : [];
    const toCss = ({ left, right, top, bottom }) =>
      `left: ${100 * left}%; width: ${100 * (right - left)}%; top: ${100 * top * this.aspectRatio}%; height: ${100 * (bottom - top) * this.aspectRatio}%`;
    const rings = (selectedNote?.heads ?? [])
      .flatMap(({ id }) => this.#noteheads.get(id) ?? [])
      .map(({ x, y }) => {
        const radius = SELECTION_RADIUS / this.widthUnits;
        return createElement("b", {
          style: toCss({ left: x - radius, right: x + radius, top: y - radius, bottom: y + radius }),
        });
      });
    const loopShading = loopedBoxes.map((box) => createElement("i", { style: toCss(box) }));
    replaceChildren(this.#overlay, loopShading, rings);
  }

  /** Maps a bar number to its box. Measured lazily, because the SVG must be in the document. */
  get #barBoxes() {
    return (this.#cachedBarBoxes ??= this.#measureLayout());
  }

  #measureLayout() {
    const pageRect = this.#svg.getBoundingClientRect();
    const getBox = (element) => {
      const { left, right, top, bottom } = element.getBoundingClientRect();
      const [x, y] = [
        (value) => (value - pageRect.left) / pageRect.width,
        (value) => (value - pageRect.top) / pageRect.width,
      ];
      return { left: x(left), right: x(right), top: y(top), bottom: y(bottom) };
    };
    for (const head of this.#noteheads.values()) {
      const { left, right, top, bottom } = getBox(head.element.querySelector(".notehead"));
      Object.assign(head, { x: (left + right) / 2, y: (top + bottom) / 2 });
    }
    const bars = new Map();
    for (const system of this.#svg.querySelectorAll(".system")) {
      const { top: systemTop, bottom: systemBottom } = getBox(system);
      for (const measure of system.querySelectorAll(".measure")) {
        const [bar, staffLines] = [
          this.song.getBar(Number(measure.dataset.n)),
          measure.querySelectorAll(".staff > path"),
        ];
        const [{ left, right, top }, { bottom }] = [getBox(staffLines[0]), getBox(staffLines[staffLines.length - 1])];
        const signatures = [...measure.querySelectorAll(".staff > :is(.clef, .keySig, .meterSig):has(use)")];
        const heads = [...measure.querySelectorAll(".note")].flatMap(({ id }) => this.#noteheads.get(id) ?? []);
        const contentLeft = Math.max(left, ...signatures.map((signature) => getBox(signature).right));
        const anchors = computeCursorAnchors(bar, heads, contentLeft, right, NOTEHEAD_WIDTH / this.widthUnits);
        const overhang = CURSOR_OVERHANG / this.widthUnits;
        const box = { left, right, top: top - overhang, bottom: bottom + overhang };
        bars.set(bar.number, { bar, ...box, systemTop, systemBottom, anchors });
      }
    }
    return bars;
  }
}

/** Return the cursor's {time, written, x} keyframes in `bar`: one for each chord onset, and the barlines. */
function computeCursorAnchors(bar, heads, left, right, headWidth) {
  const anchors = [];
  for (const { time, written, x } of heads.sort((a, b) => a.time - b.time)) {
    const last = anchors.at(-1);
    if (time < bar.end && (!last || (time > last.time && written > last.written && x > last.x + headWidth)))
      anchors.push({ time, written, x });
  }
  if (!anchors.length || Math.min(anchors[0].time, anchors[0].written) > bar.start)
    anchors.unshift({ time: bar.start, written: bar.start, x: left });
  return [...anchors, { time: bar.end, written: bar.end, x: right }];
}
