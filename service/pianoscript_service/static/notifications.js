/** @file Toast notifications and modal dialogs. */

import {
  createButton,
  createElement,
  createForm,
  createIconButton,
  ignoreDoubleClicks,
  replaceChildren,
} from "./dom.js";

const TOAST_TIMEOUT_MS = 5000;

/** Show `text` for TOAST_TIMEOUT_MS or, if `error` is set, until it is dismissed or replaced. */
export function showToast(text, { error = false } = {}) {
  const toast = createElement(error ? "div.toast.error" : "div.toast", createElement("span", text));
  toast.append(createIconButton("close", "Dismiss", () => toast.remove()));
  replaceChildren(document.getElementById("toasts"), toast);
  if (!error) setTimeout(() => toast.remove(), TOAST_TIMEOUT_MS);
}

export function showError(error) {
  if (error.status === undefined) reportError(error);
  if (error.status !== 401) showToast(error.message, { error: true });
}

export function clearToasts() {
  replaceChildren(document.getElementById("toasts"));
}

export function openDialog(title, ...content) {
  const closeButton = createIconButton("close", "Close", () => dialog.close());
  const header = createElement("div.dialog-header", createElement("h2", title), closeButton);
  const dialog = createElement("dialog", { ariaLabel: title }, header, content);
  dialog.onclose = () => dialog.remove();
  dialog.setAttribute("closedby", "any");
  document.body.append(ignoreDoubleClicks(dialog));
  dialog.showModal();
  return dialog;
}

/** Resolve with true if the user confirms, and with false if the dialog is dismissed. */
export function showConfirmDialog(title, content, confirmLabel, confirmClass = "primary") {
  const cancelButton = createButton("Cancel", () => dialog.close());
  const confirmButton = createElement("button", { className: confirmClass }, confirmLabel);
  const buttons = createElement("div.dialog-buttons", cancelButton, confirmButton);
  const form = createForm("form", () => dialog.close("yes"), content, buttons);
  const dialog = openDialog(title, form);
  (dialog.querySelector("input") ?? cancelButton).focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
