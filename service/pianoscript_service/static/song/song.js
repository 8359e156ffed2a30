/**
 * @file Song data from the API, indexed by time. Notes are loaded lazily, one score page at a time. Times are seconds
 * from the start of the uploaded file. Page indices are 0-based, song numbers 1-based; a pickup is bar 0.
 */

import { api } from "../api.js";
import { clamp } from "../math.js";

/** After a seek to a barline, an audio element may report a time slightly before it. */
export const TIME_TOLERANCE_S = 0.002;
const RETRY_DELAY_MS = 3000;
/** A bar that overlaps a time range by less than this is not counted as part of it. */
const MIN_BAR_OVERLAP_S = 0.2;
/** The notes of the next page are requested this long before they are needed. */
const PREFETCH_S = 5;

/** Return the index of the last of the sorted `items` that starts at or before `time`, or -1. */
function findIndexAt(items, time) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (items[middle].start <= time + TIME_TOLERANCE_S) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

export const isSameNote = (a, b) => a?.heads[0].id === b?.heads[0].id;

export class Song {
  #job;
  #requestsByPage = new Map();
  #notesByPage = new Map();
  #onNotes;
  #onError;

  constructor(job, number, fields, onNotes, onError) {
    Object.assign(this, fields, { number });
    [this.#job, this.#onNotes, this.#onError] = [job, onNotes, onError];
  }

  /** Clamp `time` to the song. The first and last bars can extend beyond the recording. */
  clampTime(time) {
    return Math.max(this.start, Math.min(time, this.end));
  }

  /** Return the bar with `number`, clamped to the song's bars. */
  getBar(number) {
    return this.bars[clamp(number - this.bars[0].number, 0, this.bars.length - 1)];
  }

  getBarAt(time) {
    return this.bars[Math.max(0, findIndexAt(this.bars, time))];
  }

  getBarsBetween(start, end) {
    return this.bars.slice(Math.max(0, findIndexAt(this.bars, start)), findIndexAt(this.bars, end) + 1);
  }

  /** Return the first and last bar of the range from `start` to `end`. */
  getBoundingBars(start, end) {
    const margin = Math.min(MIN_BAR_OVERLAP_S, (end - start) / 2);
    return [this.getBarAt(start + margin), this.getBarAt(end - margin)];
  }

  /** Return the index of the beat at `time` within its bar. */
  getBeatIndexAt(time) {
    const index = this.getBarAt(time).beats.findLastIndex((beat) => beat <= time + TIME_TOLERANCE_S);
    return Math.max(0, index);
  }

  getChordAt(time) {
    const chord = this.chords[findIndexAt(this.chords, time)];
    return chord && time + TIME_TOLERANCE_S < chord.end ? chord : null;
  }

  getChordAfter(time) {
    return this.chords[findIndexAt(this.chords, time) + 1] ?? null;
  }

  getChordsBetween(start, end) {
    return this.chords.slice(Math.max(0, findIndexAt(this.chords, start)), findIndexAt(this.chords, end) + 1);
  }

  getPageIndexAt(time) {
    return Math.max(0, findIndexAt(this.pages, time));
  }

  loadPageSvg(pageIndex, width) {
    return api.getScoreSvg(this.#job, this.number, pageIndex + 1, width);
  }

  loadPageNotes(pageIndex) {
    if (!this.#requestsByPage.has(pageIndex)) {
      const request = api.getNotes(this.#job, this.number, pageIndex + 1).then(({ notes }) => {
        this.#notesByPage.set(pageIndex, notes);
        this.#onNotes();
        return notes;
      });
      request.catch((error) => {
        this.#onError(error);
        setTimeout(() => this.#requestsByPage.delete(pageIndex), RETRY_DELAY_MS);
      });
      this.#requestsByPage.set(pageIndex, request);
    }
    return this.#requestsByPage.get(pageIndex);
  }

  /** Return the loaded notes that overlap the range from `start` to `end`, and request the missing pages. */
  getNotesBetween(start, end) {
    const [firstPage, lastPage, notes] = [this.getPageIndexAt(start), this.getPageIndexAt(end), []];
    for (let pageIndex = firstPage; pageIndex <= lastPage; pageIndex++) {
      this.loadPageNotes(pageIndex);
      const startsOnPage = (note) =>
        pageIndex === firstPage || Math.min(note.start, note.written) >= this.pages[pageIndex].start;
      const pageNotes = this.#notesByPage.get(pageIndex) ?? [];
      notes.push(...pageNotes.filter((note) => note.start <= end && note.end > start && startsOnPage(note)));
    }
    this.loadPageNotes(this.getPageIndexAt(end + PREFETCH_S));
    return notes;
  }

  /** Return the first note matching `predicate`, searching from the page at `time` in `direction` (1 or -1). */
  async findNote(time, direction, predicate) {
    for (let pageIndex = this.getPageIndexAt(time); this.pages[pageIndex]; pageIndex += direction) {
      const notes = await this.loadPageNotes(pageIndex);
      const match = direction > 0 ? notes.find(predicate) : notes.findLast(predicate);
      if (match) return match;
    }
    return null;
  }
}
