// Builds elements. Whatever is passed in stays text: nothing here parses HTML.

/** @typedef {Node | string | number | null | undefined | boolean | any[]} Child */

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "selected", "indeterminate"]);
const ADDRESSES = new Set(["href", "src", "action"]);
const SCHEMES = new Set(["http:", "https:", "mailto:", "blob:"]);

/**
 * `h("a.button", {href, onclick}, "Open")`. The props may be left out.
 * @param {string} tag A name, and then any classes.
 * @param {any} [props]
 * @param {...Child} children
 * @returns {any}
 */
export function h(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElement(name || "div"), classes, props, children);
}

/**
 * Like `h`, for SVG.
 * @param {string} tag
 * @param {any} [props]
 * @param {...Child} children
 * @returns {any}
 */
export function svg(tag, props, ...children) {
  const [name, ...classes] = tag.split(".");
  return build(document.createElementNS(SVG, name), classes, props, children);
}

/**
 * Replaces an element's children.
 * @template {Element} E
 * @param {E} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

let ids = 0;

/** An id that no other element has. */
export const newId = () => `id-${++ids}`;

/** Whether a key that was pressed here is being typed, and so is no shortcut. @param {Event} event */
export const typing = (event) =>
  event.target instanceof Element && !!event.target.closest("input, textarea, select, [contenteditable]");

function build(element, classes, props, children) {
  if (props?.constructor !== Object) [props, children] = [{}, [props, ...children]];
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(children)); // first, so that a select has its options before its value
  for (const [name, value] of Object.entries(props)) set(element, name, value);
  return element;
}

function nodes(children) {
  return children.flat(Infinity).filter((child) => child != null && typeof child !== "boolean" && child !== "");
}

function set(element, name, value) {
  if (value == null) return;
  if (name.startsWith("aria-")) element.setAttribute(name, value);
  else if (PROPERTIES.has(name)) element[name] = value;
  else if (value === false) return;
  else if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
  else if (name === "class")
    element.classList.add(...[value].flat().filter(Boolean).join(" ").split(" ").filter(Boolean));
  else if (name === "dataset") Object.assign(element.dataset, value);
  else if (name === "style") setStyle(element, value);
  else if (!ADDRESSES.has(name) || harmless(value)) element.setAttribute(name, value === true ? "" : value);
}

function setStyle(element, style) {
  for (const [name, value] of Object.entries(style)) {
    if (name.includes("-")) element.style.setProperty(name, value);
    else element.style[name] = value;
  }
}

function harmless(address) {
  if (/^data:image\/(png|jpeg|gif|webp);/.test(address)) return true;
  return URL.canParse(address, location.href) && SCHEMES.has(new URL(address, location.href).protocol);
}
