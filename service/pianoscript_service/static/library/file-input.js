/** @file File selection by picker or by drag and drop. `onFiles` receives a FileList. */

import { createElement } from "../dom.js";

export const RECORDING_FILE_TYPES = "audio/*,video/*,.mid,.midi,.json,.m4a,.flac,.opus,.amr,.caf,.wma,.mkv";

export function createFileInput(accept, onFiles) {
  const input = createElement("input", { type: "file", multiple: true, accept, hidden: true });
  input.onchange = () => {
    onFiles(input.files);
    input.value = ""; // Otherwise selecting the same file again fires no change event.
  };
  return input;
}

/** Accept files dropped on `target`, and highlight `element` while they are dragged over it. */
export function registerDropZone(target, element, onFiles, signal) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    target.addEventListener(type, () => element.classList.toggle("drag-over", type === "dragover"), { signal });
  }
  target.addEventListener("drop", (event) => onFiles(event.dataTransfer.files), { signal });
}
