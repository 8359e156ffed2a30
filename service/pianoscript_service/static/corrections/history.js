/** @file The undo and redo buttons, and the list of corrections, for a CorrectionQueue. */

import {
  createElement,
  createHint,
  createIconButton,
  ignoreDoubleClicks,
  replaceChildren,
  setAvailable,
} from "../dom.js";
import { showConfirmDialog } from "../notifications.js";

/** The correction that Undo would remove is named beside it, since a touch screen shows no tooltip. */
export function createUndoControls(corrections) {
  const description = createElement("span.muted", { id: "undo-description" });
  const undoButton = createIconButton("undo", "Undo", () => corrections.undo());
  const redoButton = createIconButton("redo", "Redo", () => corrections.redo());
  const controls = createElement("div.undo-controls", description, undoButton, redoButton);
  undoButton.setAttribute("aria-describedby", description.id);
  corrections.watch(() => {
    const { undoEntry, canRedo, saving } = corrections;
    description.textContent = undoEntry ? `Undo: ${undoEntry.description}` : "";
    description.title = undoButton.title = description.textContent || "This window has nothing to undo here";
    setAvailable(undoButton, undoEntry && !saving);
    setAvailable(redoButton, canRedo && !saving);
    controls.classList.toggle("unavailable", !undoEntry && !canRedo);
  });
  return ignoreDoubleClicks(controls);
}

export function createCorrectionList(corrections) {
  const list = createElement("ol.correction-list", { ariaLabel: "Corrections made, newest first", tabIndex: -1 });
  const hint = createHint();
  let renderedEntries;

  function createItem({ id, description, song_id }) {
    async function confirmRemoval() {
      const warning = createElement("p", `“${description}” will be removed for everyone. The other corrections stay.`);
      if (!(await showConfirmDialog("Remove this correction?", warning, "Remove", "danger"))) return;
      list.focus();
      corrections.remove(id);
    }
    const { songs } = corrections.job;
    const songNumbers = songs.flatMap((song, index) => (song.correction_ids.includes(id) ? index + 1 : []));
    const songLabel = !corrections.songNumber && songNumbers.length > 0 && `Song ${songNumbers.join(", ")}`;
    const label = songs.length > 1 && (songNumbers.length === songs.length && !song_id ? "Every song" : songLabel);
    const scope = label && createElement("small.muted", label);
    const removeButton = createIconButton("trash", `Remove: ${description}`, confirmRemoval);
    return createElement("li", createElement("span", description, scope), removeButton);
  }

  corrections.watch(() => {
    if (renderedEntries === corrections.entries) return;
    renderedEntries = corrections.entries;
    replaceChildren(list, renderedEntries.toReversed().map(createItem));
    hint.textContent = renderedEntries.length ? "Everyone's corrections, newest first." : "No corrections yet.";
  });
  return createElement("div", hint, list);
}

export const createCorrectionCard = (corrections) =>
  createElement("section.card.padded", createElement("h2", "Corrections"), createCorrectionList(corrections));
