/**
 * @file What this browser remembers. Preferences (`view`, `zoom`, `symbols`) belong to the device, and the undo history
 * to one window. Both are in memory only if the browser blocks storage.
 */

const PREFERENCES_KEY = "pianoscript";
/** Reading either storage throws when cookies are blocked. */
const [deviceStorage, windowStorage] = navigator.cookieEnabled ? [localStorage, sessionStorage] : [];
const readJson = (storage, key) => JSON.parse(storage?.getItem(key) ?? null);

export const preferences = readJson(deviceStorage, PREFERENCES_KEY) ?? {};

/** Merge `changes` into the stored preferences, which another window may have changed. */
export function savePreferences(changes) {
  Object.assign(preferences, changes);
  deviceStorage?.setItem(PREFERENCES_KEY, JSON.stringify({ ...readJson(deviceStorage, PREFERENCES_KEY), ...changes }));
}

export const loadUndoHistory = (key) => readJson(windowStorage, key) ?? [];
export const saveUndoHistory = (key, entries) => windowStorage?.setItem(key, JSON.stringify(entries));
