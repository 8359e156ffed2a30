/** @file Style probabilities of the user's recording, overall and by section. Times are in seconds. */

function createProbabilityBar({ style, name, probability }) {
  return createElement(
    "p",
    { ...getColorAttributes(style), "--fraction": probability },
    createElement("span", {}, name),
    createElement("strong", {}, formatPercent(probability)),
  );
}

function createSectionRow({ start_s, end_s, styles }) {
  const toFraction = (seconds) =>
    Math.min(1, Math.max(0, (seconds - groove.start_s) / (groove.end_s - groove.start_s)));
  return createElement(
    "li",
    { ...getColorAttributes(styles[0].style), "--from": toFraction(start_s), "--to": toFraction(end_s) },
    createElement("span", {}, `${formatTime(start_s)} to ${formatTime(end_s)}`),
    createElement("i"),
    createElement("span", {}, formatStyles(styles)),
  );
}

if (groove) {
  const placementNotice = userClips.length ? [] : ["Only sound can be placed on the map."];
  const feel = groove.feel ? [`The drum chart says “${groove.feel}”.`] : [];
  getElement("recording").hidden = false;
  getElement("top-styles").append(...groove.styles.map(createProbabilityBar));
  getElement("sections").append(...groove.sections.map(createSectionRow));
  getElement("caveat").textContent = [...feel, groove.caveat, ...groove.warnings, ...placementNotice].join(" ");
}

if (userClips.length) {
  getElement("clip-slider").hidden = getElement("clip-note").hidden = false;
  const oninput = ({ target }) => focusItem(userClips[target.value]);
  configureElement(getElement("clip-slider").control, { max: userClips.length - 1, oninput }, []);
}
