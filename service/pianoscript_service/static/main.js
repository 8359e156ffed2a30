/**
 * @file Entry point and hash router. Routes: #/ (library), #/jobs/ID (job), #/jobs/ID/songs (song list),
 * #/jobs/ID/songs/SONG (song), #/jobs/ID/songs/SONG/drums (drum chart) and #/drums (drum tools, lazily loaded). SONG is
 * an id or a 1-based number.
 */

import { createButton, createElement, createRow, replaceChildren } from "./dom.js";
import { createCardScreen, createLibraryLink } from "./layout.js";
import { createLibraryScreen } from "./library/library-screen.js";
import { clearToasts } from "./notifications.js";
import { loadSession } from "./session.js";
import { createSignInScreen } from "./sign-in.js";
import { showJobScreen } from "./song/job-screen.js";

const JOB_ROUTE = /^#\/jobs\/(\w+)(\/songs(?:\/(\w+)(\/drums)?)?)?$/;
const container = document.getElementById("screen");
let routeController = new AbortController();

async function renderRoute() {
  routeController.abort();
  const { signal } = (routeController = new AbortController());
  const [, jobId, songsSegment, songSegment, drumsSegment] = location.hash.match(JOB_ROUTE) ?? [];
  const selection = songSegment ?? (songsSegment && "list");

  function showScreen(element) {
    if (signal.aborted) return;
    replaceChildren(container, element);
    scrollTo(0, 0);
    (element.querySelector("[autofocus]") ?? container).focus({ preventScroll: true });
  }

  clearToasts();
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
  try {
    const session = await loadSession();
    if (signal.aborted) return;
    if (!session.signed_in) showScreen(createSignInScreen());
    else if (jobId) await showJobScreen(jobId, selection, showScreen, signal, Boolean(drumsSegment));
    else if (location.hash === "#/drums") showScreen((await import("./drums/tools.js")).createDrumToolsScreen(signal));
    else showScreen(createLibraryScreen(session, signal));
  } catch (error) {
    if (error.status === undefined) reportError(error);
    const retryButton = error.status !== 404 && createButton("Try again", renderRoute, "primary");
    const actions = createRow(retryButton, jobId && createLibraryLink());
    showScreen(createCardScreen("This cannot be opened", createElement("p.error-text", error.message), actions));
  }
}

addEventListener("hashchange", renderRoute);
addEventListener("sessionchange", renderRoute);
// By default the browser navigates to a file that is dropped outside a drop zone.
for (const eventType of ["dragover", "drop"]) {
  addEventListener(eventType, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
renderRoute();
