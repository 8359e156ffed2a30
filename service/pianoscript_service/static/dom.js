/**
 * @file DOM construction. String children become text nodes and are never parsed as HTML; falsy children are skipped.
 */

import { createIcon } from "./icons.js";

/** Create an element from `selector` ("tag.class"), an optional object of properties, and children. */
export function createElement(selector, ...args) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  const properties = args[0]?.constructor === Object ? args.shift() : {};
  element.classList.add(...classes);
  replaceChildren(element, ...args);
  return Object.assign(element, properties);
}

export function replaceChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
}

export const createRow = (...children) => createElement("div.row", children);
export const createHint = (...children) => createElement("p.muted", children);

export function createButton(label, onclick, className = "") {
  return createElement("button", { type: "button", className: className, onclick }, label);
}

export function createIconButton(iconName, label, onclick) {
  const properties = { type: "button", ariaLabel: label, title: label, onclick };
  return createElement("button.icon-button", properties, createIcon(iconName));
}

/** Create a button with an icon and a `label` that is visually hidden on narrow viewports. */
export function createToolButton(iconName, label, onclick) {
  return createButton([createIcon(iconName), createElement("span.wide-only", label)], onclick, "tool");
}

export function createField(label, control) {
  return createElement("label.field", createElement("span", label), control);
}

export function setOptions(select, options, value) {
  select.replaceChildren(...options.map(([optionValue, label]) => new Option(label, optionValue)));
  select.value = value;
  return select;
}

/** Create a group of toggle buttons from [value, text] `options`. Its `setValue(value)` marks one as pressed. */
export function createSegmentedControl(label, options, onChange) {
  const buttons = options.map(([value, text]) => createButton(text, () => onChange(value)));
  const group = createElement("div.segmented-control", { role: "group", ariaLabel: label }, buttons);
  group.setValue = (value) => buttons.forEach((button, index) => (button.ariaPressed = options[index][0] === value));
  return group;
}

export function createForm(selector, onSubmit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return createElement(selector, { onsubmit }, ...children);
}

/** Make a double click on any button in `container` act once, also if the first click has replaced the button. */
export function ignoreDoubleClicks(container) {
  function onClick(event) {
    if (event.detail < 2 || !event.target.closest("button")) return;
    event.preventDefault();
    event.stopPropagation();
  }
  container.addEventListener("click", onClick, { capture: true });
  return container;
}

/** Set `aria-disabled`, which unlike `disabled` leaves the keyboard focus on `control`. */
export function setAvailable(control, available) {
  control.ariaDisabled = !available;
}
