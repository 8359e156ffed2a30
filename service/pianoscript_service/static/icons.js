/** @file SVG line icons in a 24 x 24 viewBox. */

const ICON_PATHS = {
  back: "M15 5l-7 7 7 7",
  close: "M6 6l12 12M18 6L6 18",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  drum: "M4 10c0-4 16-4 16 0s-16 4-16 0v7c0 4 16 4 16 0v-7M9 13v7M15 13v7M12 9l8-6",
  groove: "M4 14v-4M8 18V6M12 15V9M16 20V4M20 14v-4",
  help: "M9 9a3 3 0 1 1 4.5 2.6c-1 .6-1.5 1.2-1.5 2.4M12 18v.1",
  loop: "M17 3l3 3-3 3M4 12V10a4 4 0 0 1 4-4h12M7 21l-3-3 3-3M20 12v2a4 4 0 0 1-4 4H4",
  metronome: "M9.5 3h5L19 21H5zM12 16l7-10M6.5 16h11",
  minus: "M6 12h12",
  mix: "M4 7h8M16 7h4M4 17h4M12 17h8M14 4v6M10 14v6",
  next: "M18 6v12M6 6l9 6-9 6z",
  pause: "M7 5h3v14H7zM14 5h3v14h-3z",
  pencil: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  camera: "M4 8h4l2-3h4l2 3h4v11H4zM12 10a3 3 0 1 0 0 6 3 3 0 0 0 0-6z",
  play: "M8 5l11 7-11 7z",
  plus: "M6 12h12M12 6v12",
  previous: "M6 6v12M18 6l-9 6 9 6z",
  print: "M7 8V4h10v4M7 17H4V8h16v9h-3M7 13h10v7H7z",
  redo: "M15 5l4 4-4 4M19 9h-9a5 5 0 0 0 0 10h4",
  search: "M11 4a7 7 0 1 0 0 14 7 7 0 0 0 0-14zM16 16l4 4",
  trash: "M5 7h14M10 7V4h4v3M7 7l1 13h8l1-13",
  undo: "M9 5L5 9l4 4M5 9h9a5 5 0 0 1 0 10h-4",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
};
const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

export function createIcon(name) {
  const svg = document.createElementNS(SVG_NAMESPACE, "svg");
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.classList.add("icon", `icon-${name}`);
  svg.ariaHidden = "true";
  svg.appendChild(document.createElementNS(SVG_NAMESPACE, "path")).setAttribute("d", ICON_PATHS[name]);
  return svg;
}
