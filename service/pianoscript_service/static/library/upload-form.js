/** @file Upload form for one file: job options, a local preview and upload progress. */

import { api, createIdempotencyKey } from "../api.js";
import { createButton, createElement, createField, createForm, createRow, setOptions } from "../dom.js";
import { formatFileSize, formatPercent, formatTime } from "../format.js";

const MODEL_LABELS = { keyboards: "Keyboards in a band", piano: "Solo piano", builtin: "Built-in (quickest)" };

/** Append an upload form to `container` for each of `files`, focus the first, and return the forms. */
export function appendUploadForms(container, files, options) {
  const forms = [...files].map((file) => createUploadForm(file, options));
  container.append(...forms);
  forms[0]?.querySelector("button.primary").focus();
  return forms;
}

/** `supportsRange` adds start and end inputs. On success the form dispatches `uploaded`, with the job as `detail`. */
function createUploadForm(file, { kind = "transcribe", submitLabel = "Transcribe", supportsRange = true } = {}) {
  const isTranscription = kind === "transcribe";
  const createTimeInput = (placeholder) => createElement("input", { placeholder, autocomplete: "off" });
  const inputs = {
    title: createElement("input", { placeholder: "From the file", maxLength: 200 }),
    start: createTimeInput("0:00"),
    end: createTimeInput("the end"),
    model: createElement("select"),
  };
  const drumsCheckbox = createElement("input", { type: "checkbox" });
  const modelField = Object.assign(createField("Model", inputs.model), { hidden: true });
  const preview = supportsRange ? createPreview(file, inputs) : null;
  const fieldset = createElement(
    "fieldset",
    createField("Title", inputs.title),
    supportsRange && [createField("From", inputs.start), createField("To", inputs.end)],
    isTranscription && [modelField, createElement("label.checkbox-field", drumsCheckbox, "Write a drum chart too")],
  );
  const progress = createElement("progress", { value: 0, hidden: true, ariaLabel: `Upload of ${file.name}` });
  const [status, errorText] = [createElement("span.muted"), createElement("p.error-text", { role: "alert" })];
  const submitButton = createElement("button.primary", submitLabel);
  const cancelButton = createButton("Cancel", () => (uploadController ? uploadController.abort() : removeForm()));
  const heading = createElement("h2", file.name, " ", createElement("span.muted", formatFileSize(file.size)));
  const actions = createRow(submitButton, cancelButton, status);
  const content = [heading, fieldset, preview?.element, errorText, progress, actions];
  const form = createForm("form.card.upload", submitUpload, content);
  let [uploadController, submittedValues, idempotencyKey] = [null, null, null];

  // The readiness request fails when no worker is running, but the service still accepts uploads.
  const readiness = api.getReadiness().catch(() => null);
  readiness.then((response) => {
    const modelNames = response?.workers[0].models ?? [];
    setOptions(
      inputs.model,
      [["", "The best installed"], ...modelNames.map((name) => [name, MODEL_LABELS[name] ?? name])],
      "",
    );
    modelField.hidden = modelNames.length < 2;
  });

  function removeForm() {
    preview?.close();
    form.remove();
  }

  function onProgress(fraction) {
    progress.value = fraction;
    status.textContent = fraction < 1 ? `Uploading… ${formatPercent(fraction)}` : "Saving…";
  }

  async function submitUpload() {
    const values = Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value.trim()]));
    values.drums = drumsCheckbox.checked;
    if (JSON.stringify(values) !== submittedValues)
      [submittedValues, idempotencyKey] = [JSON.stringify(values), createIdempotencyKey()];
    const { signal } = (uploadController = new AbortController());
    addEventListener("beforeunload", (event) => event.preventDefault(), { signal });
    addEventListener("sessionchange", () => uploadController.abort(), { signal });
    cancelButton.focus();
    setUploading(true);
    try {
      // Browsers report a 413 during an upload as a network error, so check the size limit first.
      const maxBytes = (await readiness)?.limits.upload_bytes;
      if (file.size > maxBytes)
        throw new Error(`This file is larger than the service's limit of ${formatFileSize(maxBytes)}.`);
      signal.throwIfAborted();
      const job = await api.uploadFile(file, values, { kind, idempotencyKey, signal, onProgress });
      form.dispatchEvent(new CustomEvent("uploaded", { bubbles: true, detail: job }));
      removeForm();
    } catch (error) {
      setUploading(false);
      if (!signal.aborted) errorText.textContent = error.message;
    } finally {
      uploadController.abort();
      uploadController = null;
    }
  }

  function setUploading(uploading) {
    fieldset.disabled = submitButton.disabled = uploading;
    progress.hidden = !uploading;
    errorText.textContent = status.textContent = "";
  }

  return form;
}

/** Create a player for the local `file`, to set the time range. It stays hidden if the browser cannot decode it. */
function createPreview(file, inputs) {
  const tag = file.type.startsWith("video/") ? "video" : "audio";
  const media = createElement(tag, { controls: true, playsInline: true, preload: "metadata" });
  const createMarkButton = (label, input) => createButton(label, () => (input.value = formatTime(media.currentTime)));
  const buttons = [createMarkButton("Start here", inputs.start), createMarkButton("End here", inputs.end)];
  const element = createElement("div.preview", { hidden: true }, media, buttons);
  media.onloadedmetadata = () => {
    element.hidden = false;
    element.closest("form:focus-within")?.scrollIntoView({ block: "nearest" });
  };
  media.src = URL.createObjectURL(file);
  return { element, close: () => URL.revokeObjectURL(media.src) };
}
