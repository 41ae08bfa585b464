// How tools and their calls are named and shown.

import { h } from "./dom.js";
import { badge, code, sentence } from "./ui.js";

const KNOWN = {
  read_file: ["Read", "file"],
  write_file: ["Write", "edit"],
  edit_file: ["Edit", "edit"],
  search_files: ["Search files", "search"],
  shell: ["Run", "terminal"],
  remember: ["Remember", "memory"],
  recall: ["Recall", "memory"],
  forget: ["Forget", "memory"],
  search_sessions: ["Search conversations", "history"],
  load_skill: ["Load skill", "skills"],
  run_skill: ["Run skill", "skills"],
  delegate: ["Delegate", "agents"],
  message: ["Message", "send"],
  web_fetch: ["Fetch", "globe"],
  web_search: ["Search the web", "globe"],
  update_tasks: ["Plan", "list"],
  find_tools: ["Find tools", "search"],
  apply_changes: ["Apply changes", "branch"],
  canvas_present: ["Show", "canvas"],
  canvas_update: ["Update", "canvas"],
  canvas_read: ["Look at the canvas", "canvas"],
  canvas_wait: ["Wait for the form", "canvas"],
  canvas_remove: ["Remove", "canvas"],
};

/** @param {string} tool @returns {{label: string, icon: string}} */
export function toolLook(tool) {
  if (Object.hasOwn(KNOWN, tool)) return { label: KNOWN[tool][0], icon: KNOWN[tool][1] };
  const [, server, name] = /^mcp__(.+?)__(.+)$/.exec(tool) ?? [];
  if (server) return { label: `${server}: ${name}`, icon: "plug" };
  return { label: sentence(tool), icon: "tool" };
}

const EFFECTS = {
  read: ["Reads", "neutral"],
  write: ["Changes files", "info"],
  execute: ["Runs code", "info"],
  external: ["Reaches outside", "warn"],
  destructive: ["Cannot be undone", "bad"],
};

/** @param {string | null} effect */
export const effectBadge = (effect) => effect in EFFECTS && badge(EFFECTS[effect][0], EFFECTS[effect][1]);

/** Spells out the characters that would hide or reorder text, so that what is approved is what was seen. @param {string} text */
export const revealed = (text) =>
  text.replace(
    /(?![\n\t]|\r\n)[\p{Cc}\p{Cf}\u2028\u2029]/gu,
    (each) => `‹U+${each.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}›`,
  );

/** A call's arguments by name, or as the model wrote them if they are no JSON object. @param {string} text */
export function argumentList(text) {
  let given;
  try {
    given = JSON.parse(text);
  } catch {
    given = null;
  }
  if (!given || typeof given !== "object" || !Object.keys(given).length) return code(revealed(text));
  const shown = (value) => revealed(typeof value === "string" ? value : JSON.stringify(value, null, 2));
  return h(
    "dl.arguments",
    { tabindex: 0 },
    Object.entries(given).map(([name, value]) => [h("dt", revealed(name)), h("dd", shown(value))]),
  );
}

/** The images that an event carries in itself. @param {{media_type: string, data: string}[]} [images] */
export const pictures = (images = [], alt = "An image") =>
  images
    .filter((image) => image.data)
    .map((image) => h("img.picture", { src: `data:${image.media_type};base64,${image.data}`, alt }));
