import { ApiError } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { announce, toast } from "./toasts.js";

/**
 * @typedef {{icon?: string, kind?: string, small?: boolean, href?: string, key?: string,
 *   onclick?: (event: any) => any, [attribute: string]: any}} ButtonOptions
 * `kind` is primary, danger or ghost. `key` is a shortcut to show. Anything else becomes an attribute.
 */

/** Runs an action, and shows why if it fails. @param {() => any} action */
export async function attempt(action) {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof ApiError)) console.error(error);
    toast(error.message, "bad");
  }
}

/** While an async `onclick` runs, the button is busy and takes no second click. @param {any} label @param {ButtonOptions} [options] */
export function button(label, { icon: name, kind, small, href, key, onclick, class: more, ...attributes } = {}) {
  const element = h(
    href ? "a.button" : "button.button",
    { class: [kind, small && "small", more], href, type: href ? null : "button", ...attributes },
    name && icon(name),
    label && h("span", label),
    key && h("kbd", { "aria-hidden": true }, key),
  );
  if (onclick) element.addEventListener("click", (event) => busy(element, () => attempt(() => onclick(event))));
  return element;
}

/** @param {HTMLElement} element @param {() => Promise<any>} action */
export async function busy(element, action) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await action();
  } finally {
    element.ariaBusy = null;
  }
}

/** @param {string} name @param {string} label @param {ButtonOptions} [options] */
export const iconButton = (name, label, { class: more = "", ...options } = {}) =>
  button("", { icon: name, kind: "ghost", class: `square ${more}`, "aria-label": label, title: label, ...options });

/** @param {string | (() => string)} text */
export function copyButton(text, label = "Copy") {
  const element = iconButton("copy", label, {
    small: true,
    class: "copy",
    async onclick() {
      if (!navigator.clipboard) return toast("The browser allows copying only over HTTPS or on localhost.", "warn");
      await navigator.clipboard.writeText(typeof text === "function" ? text() : text);
      announce("Copied");
      fill(element, icon("check"));
      setTimeout(() => fill(element, icon("copy")), 1500);
    },
  });
  return element;
}

/**
 * Lets the arrow keys move the focus among an element's controls.
 * @param {HTMLElement} element @param {string} selector @param {(control: any) => void} [then]
 */
export function arrowKeys(element, selector, then) {
  element.addEventListener("keydown", (event) => {
    const controls = /** @type {HTMLElement[]} */ ([...element.querySelectorAll(selector)]);
    const at = controls.findIndex((control) => control === document.activeElement);
    const to = { ArrowRight: at + 1, ArrowDown: at + 1, ArrowLeft: at - 1, ArrowUp: at - 1, Home: 0, End: -1 }[
      event.key
    ];
    if (to === undefined || at < 0) return;
    event.preventDefault();
    const control = controls.at(to % controls.length);
    control.focus();
    then?.(control);
  });
}
