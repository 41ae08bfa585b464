// The shortcuts that work on every page, and the list of them all.

import { h } from "../lib/dom.js";
import { bare, COMMAND } from "../lib/keys.js";
import { navigate } from "../lib/router.js";
import { keep, recall } from "../lib/settings.js";
import { dialog, field } from "../lib/ui.js";
import { openPalette } from "./palette.js";
import { listed } from "./sidebar.js";

const CHORD_MS = 1500;

/** @param {any} me */
export function listenForKeys(me) {
  let chord = -CHORD_MS;
  const actions = {
    g: (event) => (chord = event.timeStamp),
    n: () => navigate("/chat"),
    "?": () => showShortcuts(me),
    "/": () => {
      const boxes = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main input[type=search]")]);
      (boxes.find((box) => box.offsetParent) ?? { focus: () => openPalette(me) }).focus();
    },
  };

  function pressed(/** @type {KeyboardEvent} */ event) {
    if (event.key === "k" && (event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      if (!document.querySelector("dialog[open]")) openPalette(me);
    } else if (bare(event) && event.timeStamp - chord < CHORD_MS) {
      event.preventDefault(); // so the second key is never also one of the page's
      chord = -CHORD_MS;
      const page = listed(me).find(({ key }) => key === event.key);
      if (page) navigate(page.path);
    } else if (bare(event) && Object.hasOwn(actions, event.key)) {
      event.preventDefault();
      actions[event.key](event);
    }
  }
  document.addEventListener("keydown", pressed); // the pages listen on the window, which hears later
}

/** @param {any} me */
export function showShortcuts(me) {
  const groups = {
    Anywhere: [
      ["Search and commands", COMMAND, "K"],
      ["New chat", "N"],
      ["Search this page", "/"],
      ["This list", "?"],
    ],
    Chat: [
      ["Send, or steer", "Enter"],
      ["New line", "Shift", "Enter"],
      ["Leave the message box", "Esc"],
      ["Stop", COMMAND, "."],
    ],
    Inbox: [
      ["Next, previous", "J", "K"],
      ["Approve, deny", "A", "D"],
      ["Good, bad, correct", "1", "2", "3"],
    ],
    "Go to": listed(me).flatMap(({ title, key }) => (key ? [[title, "G", key.toUpperCase()]] : [])),
  };
  const line = ([label, ...keys]) =>
    h(
      "div.row",
      h("dt.grow", label),
      h(
        "dd.row",
        keys.map((key) => h("kbd", key)),
      ),
    );
  const lists = Object.entries(groups).map(([title, lines]) => h("section", h("h3", title), h("dl", lines.map(line))));
  const onchange = (event) => keep("shortcuts", event.target.checked ? "" : "off");
  const toggle = field({
    name: "shortcuts",
    label: "Use single-key shortcuts",
    type: "checkbox",
    value: recall("shortcuts") !== "off",
    onchange,
  });
  return dialog({ title: "Keyboard shortcuts", wide: true, body: [h("div.shortcuts", lists), toggle] });
}
