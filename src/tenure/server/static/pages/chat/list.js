// The conversations, newest first, with a search through what was said in them.

import { get, onChange, path } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { attempt, button, iconButton, searchBox, toDate } from "../../lib/ui.js";

const PAGE = 50;
const MARKS = {
  running: ["info", "At work"],
  queued: ["info", "Queued"],
  waiting: ["warn", "Waits for you"],
  failed: ["bad", "Failed"],
  dead: ["bad", "Interrupted"],
};

// Kept from one conversation to the next, so that the list stands still as they are opened.
const kept = { found: null, q: "", more: false, scrolled: 0 };

function period(updated) {
  const days = Math.ceil((new Date().setHours(0, 0, 0, 0) - toDate(updated).getTime()) / 86_400_000);
  return days <= 0 ? "Today" : days === 1 ? "Yesterday" : days < 7 ? "This week" : days < 30 ? "This month" : "Earlier";
}

/** @param {string | undefined} current @param {AbortSignal} signal */
export function conversationList(current, signal) {
  const list = h("nav.conversations", {
    "aria-label": "Conversations",
    onscroll: () => (kept.scrolled = list.scrollTop),
  });
  let latest = 0;

  function row({ id, title, status, updated, excerpt }, i) {
    const [tone, label] = MARKS[status] ?? [];
    return [
      !kept.q && (i === 0 || period(updated) !== period(kept.found[i - 1].updated)) && h("p", period(updated)),
      h(
        "a",
        { href: path`/chat/${id}`, title, "aria-current": id === current ? "page" : null },
        h(
          "span.row",
          h("span.grow.truncate", title || "New chat"),
          tone && h("span.dot", { class: tone, role: "img", title: label, "aria-label": label }),
        ),
        excerpt && h("small", excerpt),
      ),
    ];
  }

  function draw() {
    const focused = list.querySelector("a:focus")?.getAttribute("href");
    const none = h("p.none", kept.q ? "No conversation matches." : "Your conversations will be listed here.");
    fill(
      list,
      kept.found.length ? kept.found.map(row) : none,
      kept.more && button("Show more", { kind: "ghost", small: true, onclick: () => load(kept.found.at(-1).updated) }),
    );
    if (focused) list.querySelector(`a[href="${CSS.escape(focused)}"]`)?.focus();
  }

  async function load(before) {
    const mine = ++latest;
    const limit = before ? PAGE : Math.min(Math.max(PAGE, kept.found?.length ?? 0), 200);
    const found = await get("/api/conversations", { q: kept.q, limit, before });
    if (mine !== latest || signal.aborted) return;
    Object.assign(kept, { found: before ? [...kept.found, ...found] : found, more: !kept.q && found.length === limit });
    draw();
  }

  if (kept.found) draw();
  requestAnimationFrame(() => (list.scrollTop = kept.scrolled));
  load().catch(() => {}); // the page itself says so if the server is away
  onChange(["conversations", "runs"], load, signal);
  const search = searchBox({
    label: "Search conversations",
    placeholder: "Search",
    value: kept.q,
    oninput: (q) => ((kept.q = q), attempt(load)),
  });
  return h(
    "div.chat-list",
    h(
      "header.pane-header",
      h("h2.grow", "Conversations"),
      iconButton("edit", "New chat", { href: "/chat", small: true }),
    ),
    search,
    list,
  );
}
