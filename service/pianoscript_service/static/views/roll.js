/**
 * @file Piano roll view on a canvas, with time running upwards from the keyboard. Coordinates are in CSS pixels, times
 * in seconds.
 */

import { createElement } from "../dom.js";
import { formatAccidentals, formatPitchClass } from "../format.js";
import { isSameNote } from "../song/song.js";
import { computeKeyLayout } from "./keyboard.js";

const VISIBLE_DURATION_S = 5;
const DRAG_THRESHOLD_PX = 6;
const [HIT_RADIUS_PX, HIT_TOLERANCE_S] = [16, 0.03];
const [MIN_LABEL_WIDTH_PX, MIN_LABEL_HEIGHT_PX] = [14, 18];
/** The CSS custom properties that the canvas reads. */
const COLOR_PROPERTIES =
  "left-fill right-fill on-hand low-confidence border surface-inset text text-muted surface loop-border".split(" ");

export function createRollView(state, commands) {
  const canvas = createElement("canvas", { role: "img", ariaLabel: "The notes to come, falling towards the keyboard" });
  const view = createElement("section.view.roll", { ariaLabel: "Piano roll" }, canvas);
  const context = canvas.getContext("2d");
  let [width, height, keyLayout, colors, font] = [0, 0, null, {}, ""];

  const getPixelsPerSecond = () => (height / VISIBLE_DURATION_S) * state.zoom;
  const timeToY = (time) => height - (time - state.time) * getPixelsPerSecond();

  function resizeCanvas() {
    const style = getComputedStyle(view);
    ({ clientWidth: width, clientHeight: height } = view);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    context.scale(devicePixelRatio, devicePixelRatio);
    const getColor = (name) => style.getPropertyValue(`--${name}`);
    colors = Object.fromEntries(COLOR_PROPERTIES.map((name) => [name, getColor(name)]));
    font = style.fontFamily;
    render();
  }

  function drawRect(color, x, y, rectWidth, rectHeight) {
    context.fillStyle = colors[color];
    context.fillRect(x, y, rectWidth, rectHeight);
  }

  function drawText(text, color, size, textAlign, x, y) {
    Object.assign(context, { fillStyle: colors[color], font: `600 ${size}px ${font}`, textAlign });
    context.fillText(text, x, y);
  }

  function render() {
    if (!width) return;
    const { song, time, loop } = state;
    const end = time + height / getPixelsPerSecond();
    drawRect("surface", 0, 0, width, height);
    for (const key of keyLayout.values())
      if (key.black) drawRect("surface-inset", key.left * width, 0, key.width * width, height);
    if (loop)
      for (const x of [0, width - 4])
        drawRect("loop-border", x, timeToY(loop[1].end), 4, timeToY(loop[0].start) - timeToY(loop[1].end));
    for (const bar of song.getBarsBetween(time, end)) {
      bar.beats.forEach((beat, index) => drawRect("border", 0, timeToY(beat), width, index ? 0.5 : 2));
      drawText(bar.number || "", "text-muted", 12, "right", width - 6, timeToY(bar.start) - 6);
    }
    song.getNotesBetween(time, end).forEach(drawNote);
    for (const chord of song.getChordsBetween(time, end)) {
      const [text, y] = [formatAccidentals(chord.names[state.symbols].text), timeToY(chord.start) - 7];
      Object.assign(context, { font: `600 15px ${font}`, textAlign: "left" });
      Object.assign(context, { strokeStyle: colors.surface, lineWidth: 4, lineJoin: "round" });
      context.strokeText(text, 8, y);
      drawText(text, "text", 15, "left", 8, y);
    }
  }

  function drawNote(note) {
    const key = keyLayout.get(note.pitch);
    if (!key) return;
    const [x, noteWidth, bottom] = [key.left * width + 1, key.width * width - 2, timeToY(note.start)];
    const noteHeight = Math.max(5, bottom - timeToY(note.end) - 2);
    const selected = isSameNote(note, state.selectedNote);
    context.save();
    context.beginPath();
    context.roundRect(x, bottom - noteHeight, noteWidth, noteHeight, 4);
    context.fillStyle = colors[note.hand === "L" ? "left-fill" : "right-fill"];
    context.globalAlpha = !state.isHandEnabled(note) ? 0.15 : note.doubtful ? 0.4 : 1;
    context.fill();
    context.globalAlpha = state.isHandEnabled(note) ? 1 : 0.15;
    if (note.doubtful || selected) {
      Object.assign(context, {
        strokeStyle: colors[selected ? "text" : "low-confidence"],
        lineWidth: selected ? 3 : 2,
      });
      context.setLineDash(selected ? [] : [4, 3]);
      context.stroke();
    }
    if (noteWidth >= MIN_LABEL_WIDTH_PX && noteHeight >= MIN_LABEL_HEIGHT_PX) {
      const color = note.doubtful ? "text" : "on-hand";
      drawText(formatPitchClass(note), color, 11, "center", x + noteWidth / 2, Math.min(bottom, height) - 5);
    }
    context.restore();
  }

  function onClick(event) {
    const [time, x] = [state.time + (height - event.offsetY) / getPixelsPerSecond(), event.offsetX / width];
    const getDistancePx = ({ pitch }) =>
      Math.abs(keyLayout.get(pitch)?.left + keyLayout.get(pitch)?.width / 2 - x) * width;
    const [note] = state.song
      .getNotesBetween(time - HIT_TOLERANCE_S, time + HIT_TOLERANCE_S)
      .filter((candidate) => getDistancePx(candidate) < HIT_RADIUS_PX)
      .sort((a, b) => getDistancePx(a) - getDistancePx(b));
    commands.handleViewClick(event, { bar: state.song.getBarAt(time), time, note });
  }

  // Dragging and the wheel seek.
  let drag = null;
  canvas.onpointerdown = (event) => {
    drag = { y: event.clientY, time: state.time, moved: false };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!drag || !event.buttons) return;
    drag.moved ||= Math.abs(event.clientY - drag.y) > DRAG_THRESHOLD_PX;
    if (drag.moved) commands.seek(drag.time + (event.clientY - drag.y) / getPixelsPerSecond());
  };
  canvas.onclick = (event) => drag?.moved || onClick(event);
  canvas.addEventListener("wheel", (event) => commands.seek(state.time - event.deltaY / getPixelsPerSecond()), {
    passive: true,
  });

  new ResizeObserver(resizeCanvas).observe(view);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", resizeCanvas, { signal: state.signal });
  state.watch(["song"], () => (keyLayout = computeKeyLayout(state.song)));
  state.watch(["time", "song", "loadedPageCount", "hands", "loop", "selectedNote", "zoom", "symbols"], render);
  return view;
}
