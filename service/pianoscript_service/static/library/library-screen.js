/** @file Library screen: the upload drop zone and the list of transcription jobs. */

import { api } from "../api.js";
import { createButton, createElement, createHint, createRow } from "../dom.js";
import { createIcon } from "../icons.js";
import { createLinkButton, createSiteHeader } from "../layout.js";
import { showError } from "../notifications.js";
import { signOut } from "../session.js";
import { RECORDING_FILE_TYPES, createFileInput, registerDropZone } from "./file-input.js";
import { createJobList } from "./job-list.js";
import { appendUploadForms } from "./upload-form.js";

/** Module-level, so that uploads continue while another screen is open. */
const uploadContainer = createElement("div.uploads");

export function createLibraryScreen(session, signal) {
  const jobList = createJobList(signal);
  const fileInput = createFileInput(RECORDING_FILE_TYPES, addFiles);
  const browseButton = createButton([createIcon("upload"), "Choose recordings"], () => fileInput.click(), "primary");
  const exampleButton = createButton("Try the example song", uploadExample);
  const dropZone = createElement(
    "section.drop-zone",
    createElement("h1", "Learn what was played on Sunday"),
    createElement(
      "p.lead",
      "Bring a recording of the band. Get the keyboard part as a score, a chord chart and lit keys.",
    ),
    createRow(browseButton, exampleButton),
    createHint(createElement("span.wide-only", "Or drop files here. "), "Audio, phone video or MIDI, up to 4 hours."),
    fileInput,
  );

  function addFiles(files) {
    appendUploadForms(uploadContainer, files)[0]?.scrollIntoView({ block: "nearest" });
  }

  async function uploadExample() {
    exampleButton.disabled = true;
    try {
      const job = await api.uploadFile(new File([await api.getExampleAudio()], "Amazing Grace.mp3"), {});
      location.hash = `#/jobs/${job.id}`;
    } catch (error) {
      showError(error);
      exampleButton.disabled = false;
    }
  }

  uploadContainer.addEventListener("uploaded", jobList.refresh, { signal });
  registerDropZone(window, dropZone, addFiles, signal);
  document.title = "PianoScript";
  const drumsLink = createLinkButton("#/drums", createIcon("drum"), "Drums");
  const actions = createRow(drumsLink, session.needs_key && createButton("Sign out", () => signOut().catch(showError)));
  return createElement("div.column", createSiteHeader(actions), dropZone, uploadContainer, jobList.element);
}
