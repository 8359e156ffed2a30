/** @file Dialog that prompts for a job or song title. */

import { createElement, createField } from "../dom.js";
import { showConfirmDialog } from "../notifications.js";

/** Resolve with the new title, or with null if it is cancelled, empty or equal to `title`. */
export async function promptForTitle(title) {
  const input = createElement("input", { value: title, required: true, maxLength: 200 });
  const confirmation = showConfirmDialog("Rename", createField("Title", input), "Rename");
  input.select();
  const newTitle = (await confirmation) ? input.value.trim() : "";
  return newTitle && newTitle !== title ? newTitle : null;
}
