/** @file Searchable, paginated job list. It polls, because a browser allows only six event streams per origin. */

import { api, isJobActive } from "../api.js";
import { createButton, createElement } from "../dom.js";
import { createIcon } from "../icons.js";
import { createJobRow } from "./job-row.js";

const [ACTIVE_POLL_INTERVAL_MS, IDLE_POLL_INTERVAL_MS, SEARCH_DEBOUNCE_MS] = [500, 5000, 150];

const DEFAULT_OPTIONS = {
  kind: "transcribe",
  heading: "Your recordings",
  emptyText: "What you transcribe is kept here.",
};

export function createJobList(signal, { kind, heading, emptyText } = DEFAULT_OPTIONS) {
  const searchInput = createElement("input", {
    type: "search",
    placeholder: "Search",
    ariaLabel: "Search recordings",
    maxLength: 200,
  });
  const [list, notice] = [createElement("ul.jobs"), createElement("p.notice", { role: "status" })];
  const moreButton = createButton("Show more", () => scheduleRefresh(0, pageCount + 1));
  moreButton.hidden = true;
  const searchBox = createElement("div.search", createIcon("search"), searchInput);
  const header = createElement("div.list-header", createElement("h2", heading), searchBox);
  const rows = new Map();
  let [pageCount, latestRequestId, timer] = [1, 0, null];

  function scheduleRefresh(delayMs, newPageCount = pageCount) {
    pageCount = newPageCount;
    clearTimeout(timer);
    if (!signal.aborted) timer = setTimeout(refresh, delayMs);
  }

  async function refresh() {
    const [requestId, jobs] = [++latestRequestId, []];
    try {
      let cursor;
      for (let page = 0; page < pageCount && cursor !== null; page++) {
        const response = await api.listJobs({ search: searchInput.value.trim(), cursor, kind });
        jobs.push(...response.jobs);
        cursor = response.next_cursor;
      }
      if (requestId !== latestRequestId) return;
      renderJobs(jobs);
      moreButton.hidden = !cursor;
    } catch (error) {
      notice.textContent = error.message;
    }
    scheduleRefresh(jobs.some(isJobActive) ? ACTIVE_POLL_INTERVAL_MS : IDLE_POLL_INTERVAL_MS);
  }

  /** Update and reorder the existing rows instead of recreating them, to preserve the focus. */
  function renderJobs(jobs) {
    const jobIds = new Set(jobs.map((job) => job.id));
    for (const [id, row] of rows) {
      if (!jobIds.has(id) && rows.delete(id)) row.element.remove();
    }
    jobs.forEach((job, index) => {
      if (!rows.has(job.id)) rows.set(job.id, createJobRow(refresh));
      const row = rows.get(job.id);
      row.render(job);
      if (list.children[index] !== row.element) list.insertBefore(row.element, list.children[index] ?? null);
    });
    const emptyMessage = searchInput.value.trim() ? `Nothing matches “${searchInput.value.trim()}”.` : emptyText;
    notice.textContent = jobs.length ? "" : emptyMessage;
  }

  searchInput.oninput = () => scheduleRefresh(SEARCH_DEBOUNCE_MS, 1);
  signal.addEventListener("abort", () => clearTimeout(timer));
  refresh();
  return { element: createElement("section.library", header, notice, list, moreButton), refresh };
}
