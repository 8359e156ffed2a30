/** @file Header of the practice screen: song title, metadata, warnings and song-level actions. */

import { createUndoControls } from "../corrections/history.js";
import { createElement, createIconButton, createToolButton, replaceChildren } from "../dom.js";
import { formatAccidentals, formatSemitones } from "../format.js";
import { createIcon } from "../icons.js";
import { createLinkButton, createWarnings, getDrumChartUrl, getSongListUrl, setDocumentTitle } from "../layout.js";
import { showDownloads } from "./downloads.js";
import { showShortcuts } from "./shortcuts.js";

export function createSongHeader(state, commands) {
  const { corrections } = commands;
  const [title, metadata, warnings] = [createElement("h1"), createElement("p.metadata"), createElement("div.warnings")];
  const editButton = createToolButton("pencil", "Fix", () => commands.setEditing(!state.editing));
  const helpButton = createIconButton("help", "Shortcuts", () => showShortcuts(state, commands));
  const drumChartUrl = getDrumChartUrl(state.job, state.job.songs[state.song.number - 1]);
  const backLink = createElement("a.button.icon-button", createIcon("back"));
  const drumsLink = createLinkButton(drumChartUrl, createIcon("drum"), createElement("span.wide-only", "Drums"));
  drumsLink.classList.add("tool");
  helpButton.classList.add("desktop-only");

  state.watch(["job", "song", "saving"], () => {
    const { song, job } = state;
    const transposition = song.style.transpose ? ` (${formatSemitones(song.style.transpose)})` : "";
    title.textContent = title.title = song.title;
    setDocumentTitle(song.title);
    metadata.textContent = state.saving
      ? "Saving…"
      : [formatAccidentals(song.key) + transposition, ...song.feel].join(" · ");
    replaceChildren(warnings, createWarnings(job));
    const [href, label] = job.songs.length > 1 ? [getSongListUrl(job), "All songs"] : ["#/", "Library"];
    Object.assign(backLink, { href, ariaLabel: label, title: label });
    drumsLink.hidden = !(job.options.drums && job.songs[song.number - 1].drums);
  });
  state.watch(["editing"], () => {
    editButton.ariaPressed = state.editing;
    if (!state.editing && document.activeElement.closest(".correction-panel")) editButton.focus();
  });

  const downloadButton = createToolButton("download", "Download", () => showDownloads(corrections));
  const tools = createElement("div.tools", helpButton, editButton, drumsLink, downloadButton);
  const titles = createElement("div.titles", title, metadata);
  return createElement("header.song-header", backLink, titles, createUndoControls(corrections), tools, warnings);
}
