/** @file Layout components shared by the screens. */

import { createElement } from "./dom.js";

export function createSiteHeader(...actions) {
  const logo = createElement("img", { src: "/page/logo.svg", alt: "" });
  return createElement("header.site-header", createElement("a.brand", { href: "#/" }, logo, "PianoScript"), actions);
}

export function setDocumentTitle(title) {
  document.title = `${title} · PianoScript`;
}

export function createCardScreen(title, ...content) {
  setDocumentTitle(title);
  const card = createElement("section.card.single-card", createElement("h1", title), content);
  return createElement("div.column", createSiteHeader(), card);
}

/** Create a link to the job list that contains `job`. */
export function createLibraryLink(job) {
  const isDrumJob = job && job.kind !== "transcribe";
  return isDrumJob ? createLinkButton("#/drums", "Back to drums") : createLinkButton("#/", "Back to the library");
}

export const createLinkButton = (href, ...content) => createElement("a.button", { href }, content);
export const createWarnings = (job) => job.warnings.map((warning) => createElement("p", warning));

/** Opening the drum chart generates the drum files if the job has none. */
export const getDrumChartLabel = (job) => (job.options.drums ? "Open the drum chart" : "Make a drum chart");
export const getSongListUrl = (job) => `#/jobs/${job.id}/songs`;
export const getSongUrl = (job, song) => `${getSongListUrl(job)}/${song.id}`;
export const getDrumChartUrl = (job, song) => `${getSongUrl(job, song)}/drums`;
