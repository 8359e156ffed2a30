/** @file Drum tools screen: upload forms for `classify`, `style` and `read` jobs, and the list of those jobs. */

import { api } from "../api.js";
import { createButton, createElement, createHint } from "../dom.js";
import { createIcon } from "../icons.js";
import { createLinkButton, createSiteHeader, setDocumentTitle } from "../layout.js";
import { RECORDING_FILE_TYPES, createFileInput, registerDropZone } from "../library/file-input.js";
import { createJobList } from "../library/job-list.js";
import { appendUploadForms } from "../library/upload-form.js";
import "./result-screen.js"; // Preloaded, so that opening a result needs no further module request.

const TOOLS = [
  {
    kind: "classify",
    iconName: "drum",
    submitLabel: "Name a hit",
    description: "A recording of one stroke: is it a kick, snare, tom, hi-hat, ride or crash?",
    pickerLabel: "Choose samples",
    accept: "audio/*,.m4a,.flac,.opus,.caf",
    supportsRange: false,
  },
  {
    kind: "style",
    iconName: "groove",
    submitLabel: "Find the groove",
    description: "A recording with drums in it: which styles it is most like, from bar to bar.",
    pickerLabel: "Choose a recording",
    accept: RECORDING_FILE_TYPES,
    supportsRange: true,
  },
  {
    kind: "read",
    iconName: "camera",
    submitLabel: "Read a bar",
    description: "A photo or scan, cropped to one bar of drum music: see it engraved, and hear it.",
    pickerLabel: "Choose a picture",
    accept: "image/png,image/jpeg,image/webp,image/tiff,image/gif,image/bmp,image/avif",
    supportsRange: false,
  },
];
/** Module-level, so that uploads continue while another screen is open. */
const uploadContainer = createElement("div.uploads");

export function createDrumToolsScreen(signal) {
  const kind = TOOLS.map((tool) => tool.kind);
  const jobList = createJobList(signal, {
    kind,
    heading: "Your answers",
    emptyText: "What these tools find is kept here.",
  });
  const cards = TOOLS.map((tool) => createToolCard(tool, signal));
  uploadContainer.addEventListener("uploaded", jobList.refresh, { signal });
  setDocumentTitle("Drums");
  return createElement(
    "div.column",
    createSiteHeader(createLinkButton("#/", "Library")),
    createElement(
      "div.drums-intro",
      createElement("h1", "For the drummer"),
      createHint("For a song’s drum chart, tick “Write a drum chart too” when you bring the song to the library."),
    ),
    createElement("div.drum-tools", cards),
    uploadContainer,
    jobList.element,
  );
}

function createToolCard(tool, signal) {
  const fileInput = createFileInput(tool.accept, addFiles);
  const mapLink = createElement("a", { href: api.mapUrl, target: "_blank" }, "See the map of styles");
  const card = createElement(
    "section.card.drum-tool",
    { ariaLabel: tool.submitLabel },
    createElement("h2", createIcon(tool.iconName), tool.submitLabel),
    createHint(tool.description, tool.kind === "style" && [" ", mapLink, "."]),
    createButton(tool.pickerLabel, () => fileInput.click(), "primary"),
    fileInput,
  );

  /** A single file navigates to its result when uploaded; several files stay in the job list. */
  function addFiles(files) {
    const forms = appendUploadForms(uploadContainer, files, tool);
    const openResult = ({ detail }) => (location.hash = `#/jobs/${detail.id}`);
    if (forms.length === 1) forms[0].addEventListener("uploaded", openResult, { signal });
    if (!tool.supportsRange) forms.forEach((form) => form.requestSubmit());
  }

  registerDropZone(card, card, addFiles, signal);
  return card;
}
