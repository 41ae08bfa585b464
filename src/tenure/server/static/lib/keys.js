// Single-key shortcuts.

import { typing } from "./dom.js";
import { recall } from "./settings.js";

export const COMMAND = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

/** Whether a key press may be taken as a shortcut. @param {KeyboardEvent} event */
export const bare = (event) =>
  !(event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || typing(event)) &&
  !document.querySelector("dialog[open], .menu:popover-open") &&
  recall("shortcuts") !== "off";

/** A key that is held down acts once. @param {Record<string, () => any>} actions By key. @param {AbortSignal} signal */
export function shortcuts(actions, signal) {
  const pressed = (/** @type {KeyboardEvent} */ event) => {
    if (!Object.hasOwn(actions, event.key) || event.repeat || !bare(event)) return;
    event.preventDefault();
    actions[event.key]();
  };
  addEventListener("keydown", pressed, { signal });
}
