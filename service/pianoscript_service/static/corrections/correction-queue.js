/**
 * @file A screen's copy of a job and its corrections. Changes are sent one at a time, against the revision on screen.
 * The song is tracked by its id, because its 1-based number changes when another song is split or removed.
 */

import { api } from "../api.js";
import { getSongListUrl } from "../layout.js";
import { clearToasts, showError, showToast } from "../notifications.js";
import { loadUndoHistory, saveUndoHistory } from "../storage.js";

const CHANGED_MESSAGE = "This recording was changed in another window. You now see the latest version.";
export const SONG_REMOVED_MESSAGE = "That song has been removed, or joined to another. These are the songs now.";

export class CorrectionQueue {
  job;
  /** The corrections of the song, or of the whole job, oldest first. */
  entries = [];
  #options;
  #queue = Promise.resolve();
  /** Queued {signature, promise} items. A conflict empties it, which cancels them. */
  #pending = [];
  #watchers = [];
  /** This window's corrections as {id, correction, view}, oldest first. The song list has a history of its own. */
  #history;
  #historyKey;
  #redoStack = [];

  /**
   * `songId` is undefined for the song list. `render(job, songNumber)` shows a revision, `canRender(song)` tells whether
   * it can, and `getView()` returns the view that keys and pitches on screen are written in.
   */
  constructor(job, options) {
    [this.job, this.#options] = [job, options];
    this.#historyKey = `${job.id}/${options.songId ? "song" : "list"}`;
    this.#history = loadUndoHistory(this.#historyKey);
  }

  get songNumber() {
    return this.#findSongNumber(this.job);
  }

  get saving() {
    return this.#pending.length > 0;
  }

  /** The entry that `undo` removes: this window's last among those on screen. */
  get undoEntry() {
    const ids = new Set(this.#history.map(({ id }) => id));
    return this.entries.findLast(({ id }) => ids.has(id));
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  /** Call `listener` immediately, and whenever a change is queued or completes. */
  watch(listener) {
    this.#watchers.push(listener);
    listener();
  }

  /** Show `job`, or a later revision if it is already stale. Open the song list instead if the song is gone. */
  async load(job = this.job, consequence = "") {
    const { songId, signal, render } = this.#options;
    if (signal.aborted) return void (this.job = job);
    if (!this.#canRender(job)) {
      // The router clears the toasts, in a listener that runs before this one.
      addEventListener("hashchange", () => showToast(`${SONG_REMOVED_MESSAGE} ${consequence}`, { error: true }), {
        once: true,
      });
      return location.replace(getSongListUrl(job));
    }
    try {
      const songNumber = songId && this.#findSongNumber(job);
      const { corrections } = await api.listCorrections(job, songNumber);
      await render(job, songNumber);
      [this.job, this.entries] = [job, corrections];
    } catch (error) {
      if (error.status !== 409) throw error;
      await this.load(await api.getJob(job.id), consequence);
    }
  }

  /**
   * Queue a correction, and resolve with whether it was accepted. One that equals the last queued is not sent again. A
   * factory is called when its request is sent, and may return null. `onApplied` is awaited once the result is shown.
   */
  add(correctionOrFactory, onApplied) {
    const [signature, lastItem] = [JSON.stringify(correctionOrFactory), this.#pending.at(-1)];
    if (signature && signature === lastItem?.signature) return lastItem.promise;
    const view = this.#options.getView?.();
    return this.#enqueue(async () => {
      const correction = typeof correctionOrFactory === "function" ? correctionOrFactory() : correctionOrFactory;
      if (!correction) return;
      await this.#send({ correction, view });
      this.#redoStack = [];
      await onApplied?.();
    }, signature);
  }

  /** Does nothing while saving, since the correction that it would remove is not yet named on screen. */
  undo() {
    if (this.saving || !this.undoEntry) return;
    const item = this.#history.findLast(({ id }) => id === this.undoEntry.id);
    return this.#enqueue(async () => {
      await this.load(await api.removeCorrection(this.job.id, item.id));
      this.#redoStack.push(item);
    });
  }

  redo() {
    if (this.saving || !this.canRedo) return;
    return this.#enqueue(async () => {
      await this.#send(this.#redoStack.at(-1));
      this.#redoStack.pop();
    });
  }

  remove(correctionId) {
    return this.#enqueue(async () => this.load(await api.removeCorrection(this.job.id, correctionId)));
  }

  /** Handle the `error` of a read. After a 409, show the latest revision and say so, adding `consequence`. */
  handleReadError(error, consequence) {
    if (this.#options.signal.aborted) return;
    if (error.status !== 409) showError(error);
    else if (!this.saving) this.#enqueue(() => this.#reload(consequence));
  }

  #findSongNumber(job) {
    return job.songs.findIndex(({ id }) => id === this.#options.songId) + 1;
  }

  #canRender(job) {
    const { songId, canRender } = this.#options;
    const song = job.songs[this.#findSongNumber(job) - 1];
    return !songId || (song && canRender(song));
  }

  async #send({ correction, view }) {
    // A job's only song is not named, so that its title is the job's.
    const song_id = this.job.songs.length === 1 && this.songNumber ? undefined : this.#options.songId;
    const { job, id } = await api.addCorrection(this.job, { song_id, ...correction }, view);
    if (this.#findSongNumber(job) && !this.#canRender(job)) {
      await this.load(await api.removeCorrection(job.id, id));
      const error = new Error("That would leave too few notes for a score, so it was taken back.");
      throw Object.assign(error, { status: 422 });
    }
    this.#history.push({ id, correction, view });
    saveUndoHistory(this.#historyKey, this.#history);
    await this.load(job);
  }

  /** Show the latest revision. Changes that were queued meanwhile were aimed at the stale one, and are cancelled. */
  async #reload(consequence = "") {
    const { revision } = this.job;
    await this.load(await api.getJob(this.job.id), consequence);
    if (this.job.revision === revision) return;
    if (this.#pending.splice(1).length) consequence ||= "Your change was not saved.";
    this.#redoStack = [];
    showToast(`${CHANGED_MESSAGE} ${consequence}`, { error: Boolean(consequence) });
    return true;
  }

  #enqueue(task, signature) {
    const item = { signature };
    const notifyWatchers = () => this.#watchers.forEach((listener) => listener());
    this.#pending.push(item);
    notifyWatchers();
    item.promise = this.#queue = this.#queue.then(async () => {
      if (!this.#pending.includes(item)) return false;
      try {
        clearToasts();
        await task();
        return true;
      } catch (error) {
        // A 404 is a correction that another window has already removed.
        const isStale = [404, 409].includes(error.status);
        if (!(isStale && (await this.#reload("Your change was not saved.").catch(() => false)))) showError(error);
        return false;
      } finally {
        this.#pending.shift();
        notifyWatchers();
      }
    });
    return item.promise;
  }
}
