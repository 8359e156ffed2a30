/** @file One row of the job list, with cancel, retry, rename and delete actions. */

import { api, isJobActive } from "../api.js";
import { createButton, createElement, createIconButton, replaceChildren } from "../dom.js";
import { formatJobStatus, formatShortKey } from "../format.js";
import { createIcon } from "../icons.js";
import { showConfirmDialog, showError } from "../notifications.js";
import { promptForTitle } from "./title-dialog.js";

const DATE_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const STATUS_BADGES = { failed: "!", cancelled: "–", done: "–", queued: "…", running: "…" };
const KIND_ICONS = { classify: "drum", style: "groove", read: "camera" };

function showRenameError(error) {
  if (error.status === 409) error.message = "This recording was changed in another window, so it was not renamed.";
  showError(error);
}

export function createJobRow(onChange) {
  let job;
  const createHandler = (action) => () => action().then(onChange, showError);
  const [badge, link, status] = [
    createElement("span.badge", { ariaHidden: true }),
    createElement("a"),
    createElement("p.status"),
  ];
  const [progress, date] = [createElement("progress", { ariaLabel: "Progress" }), createElement("time.muted")];
  const cancelOrRetry = () => (isJobActive(job) ? api.cancelJob(job.id) : api.retryJob(job.id));
  const cancelOrRetryButton = createButton("", createHandler(cancelOrRetry));
  const renameButton = createIconButton("pencil", "Rename", createHandler(renameJob));
  const deleteButton = createIconButton("trash", "Delete", createHandler(deleteJob));
  const actions = createElement("div.actions", cancelOrRetryButton, renameButton, deleteButton);
  const element = createElement(
    "li.job",
    badge,
    createElement("div.job-details", link, status, progress),
    date,
    actions,
  );

  async function renameJob() {
    const displayedJob = job;
    const title = await promptForTitle(job.title);
    if (title) await api.addCorrection(displayedJob, { title }).catch(showRenameError);
  }

  async function deleteJob() {
    const [noun, relatedData] =
      job.kind === "transcribe"
        ? ["recording", "its recording and your corrections"]
        : ["file", "what was found in it"];
    const warning = createElement("p", `“${job.title}” will be gone for good, with ${relatedData}.`);
    if (await showConfirmDialog(`Delete this ${noun}?`, warning, "Delete", "danger")) await api.deleteJob(job.id);
  }

  function render(updatedJob) {
    if (JSON.stringify(updatedJob) === JSON.stringify(job)) return;
    job = updatedJob;
    element.dataset.status = job.status;
    const iconName = job.status === "done" && (KIND_ICONS[job.kind] ?? (job.songs[0].drums && "drum"));
    if (job.summary?.key) replaceChildren(badge, formatShortKey(job.summary.key));
    else replaceChildren(badge, iconName ? createIcon(iconName) : STATUS_BADGES[job.status]);
    Object.assign(link, { href: `#/jobs/${job.id}`, textContent: job.title });
    status.textContent = formatJobStatus(job);
    date.textContent = DATE_FORMAT.format(new Date(job.created_at));
    Object.assign(progress, { hidden: job.status !== "running", value: job.progress });
    Object.assign(cancelOrRetryButton, {
      hidden: job.status === "done",
      textContent: isJobActive(job) ? "Cancel" : "Retry",
    });
    renameButton.hidden = !job.summary;
    for (const button of [cancelOrRetryButton, renameButton, deleteButton])
      button.ariaLabel = `${button.title || button.textContent} ${job.title}`;
  }

  return { element, render };
}
