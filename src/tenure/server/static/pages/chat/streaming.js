// Markdown that is still being written.

import { h } from "../../lib/dom.js";
import { rendered } from "../../lib/ui.js";

const PAUSE_MS = 140; // between two renderings

/** Where the last block begins that later text cannot join to those before it. @param {string} text @param {number} from */
function settledUpTo(text, from) {
  let [cut, at, fence, blank] = [from, from, "", false];
  for (const line of text.slice(from).split("\n").slice(0, -1)) {
    if (!fence && blank && /^[^\s\d*+>-]|^\*\*/.test(line)) cut = at;
    const [, marks = "", after] = /^\s*(`{3,}|~{3,})(.*)/.exec(line) ?? [];
    if (!fence) fence = marks;
    else if (marks.startsWith(fence) && !after.trim()) fence = "";
    blank = !line.trim();
    at += line.length + 1;
  }
  return cut;
}

/** Only the last block is rendered again as text comes, so the rest can be read and selected meanwhile. */
export function streamingText() {
  const element = h("div.markdown.streaming");
  let [text, shown, settled, tail, working, done] = ["", "", 0, [], false, false];
  const render = async (part) => (part.trim() ? ((await rendered(part)) ?? h("p.prewrap", part)) : "");

  async function catchUp() {
    for (working = true; shown !== text && !done; await new Promise((resolve) => setTimeout(resolve, PAUSE_MS))) {
      const now = text;
      const from = now.startsWith(shown) ? settled : 0;
      const cut = settledUpTo(now, from);
      const [head, rest] = await Promise.all([render(now.slice(from, cut)), render(now.slice(cut))]);
      if (done) return;
      for (const node of from ? tail : [...element.childNodes]) node.remove();
      element.append(head);
      const kept = element.childNodes.length;
      element.append(rest);
      [shown, settled, tail] = [now, cut, [...element.childNodes].slice(kept)];
    }
    working = false;
  }

  return {
    element,
    /** @param {string} more @param {number} offset 0 begins anew. */
    add(more, offset) {
      text = offset ? text + more : more;
      if (!working) catchUp();
    },
    /** @param {string} [whole] */
    async finish(whole = text) {
      done = true;
      element.classList.remove("streaming");
      element.replaceChildren(await render(whole));
    },
  };
}
