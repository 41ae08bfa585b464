// What waits for a person, to be worked through with one key each.

import { fill, h } from "../lib/dom.js";
import { shortcuts } from "../lib/keys.js";
import { setQuery } from "../lib/router.js";
import { announce, empty, icon, iconButton, time } from "../lib/ui.js";
import { KINDS } from "./inbox/details.js";
import { inbox, reload, reloadAll, waiting } from "./inbox/waiting.js";

// An item that takes another's place by itself cannot be answered for this long, so a double press answers one.
const GUARD_MS = 500;

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  /** @type {import("./inbox/waiting.js").Item[]} */
  let items = [];
  let chosen = "";
  const [list, count, detail] = [h("div.inbox-items"), h("span.count"), h("fieldset.inbox-detail")];
  const frame = h("div.inbox", h("section.inbox-list", h("header.pane-header", h("h1", "Inbox"), count), list), detail);
  const place = () => items.findIndex(({ key }) => key === chosen);

  function drawList() {
    const focused = list.contains(document.activeElement);
    const row = ({ key, kind, title, about, agent, at }, i) => [
      kind !== items[i - 1]?.kind && h("h2", KINDS[kind].heading),
      h(
        "button.inbox-item",
        {
          type: "button",
          "aria-current": key === chosen || null,
          onclick: () => (frame.classList.add("reading"), choose(i)),
        },
        h("span.inbox-kind", { class: kind === "approval" ? "warn" : "accent" }, icon(KINDS[kind].icon)),
        h(
          "span.grow",
          h("span.spread", h("strong.truncate", title), at && time(at)),
          h("span.truncate.muted", [agent, about].filter(Boolean).join(" · ")),
        ),
      ),
    ];
    fill(list, items.map(row));
    fill(count, items.length || "");
    if (focused) list.querySelector("[aria-current]")?.focus();
  }

  function choose(index, { guarded = false } = {}) {
    const item = items[index];
    if (!item || item.key === chosen) return;
    chosen = item.key;
    setQuery({ item: chosen });
    const { body, bar } = KINDS[item.kind].show(item.data, me, () => reload(item.kind));
    const header = h(
      "header.pane-header",
      iconButton("arrow-left", "Back to the list", {
        class: "to-list",
        onclick: () => frame.classList.remove("reading"),
      }),
      h("h2.grow", KINDS[item.kind].title),
      iconButton("chevron-up", "Previous (K)", { small: true, onclick: () => choose(place() - 1) }),
      iconButton("chevron-down", "Next (J)", { small: true, onclick: () => choose(place() + 1) }),
    );
    fill(detail, header, h("div.inbox-body", { tabindex: -1 }, h("div.stack", body)), bar);
    detail.disabled = guarded;
    if (guarded) setTimeout(() => chosen === item.key && (detail.disabled = false), GUARD_MS);
    drawList();
    list.querySelector("[aria-current]").scrollIntoView({ block: "nearest" });
    announce(`${KINDS[item.kind].title}: ${item.title}`);
  }

  function draw() {
    const [was, first] = [Math.max(place(), 0), !root.firstChild];
    items = waiting();
    if (!items.length) {
      chosen = "";
      setQuery({ item: null });
      const text = "Calls that need your approval, forms to fill in and specialists' work to review all arrive here.";
      return fill(
        root,
        h(
          "div.inbox-clear",
          h("header.pane-header", h("h1", "Inbox")),
          empty({ icon: "check-circle", title: "Nothing waits for you", text }),
        ),
      );
    }
    if (!frame.isConnected) fill(root, frame);
    const named = first ? items.findIndex(({ key }) => key === query.get("item")) : -1;
    if (named >= 0) frame.classList.add("reading");
    if (place() >= 0) drawList();
    else choose(named >= 0 ? named : Math.min(was, items.length - 1), { guarded: !first });
  }

  const press = (key) => [key, () => detail.offsetParent && detail.querySelector(`[data-key="${key}"]`)?.click()];
  shortcuts(
    { j: () => choose(place() + 1), k: () => choose(place() - 1), ...Object.fromEntries([..."ad123"].map(press)) },
    signal,
  );
  await reloadAll();
  if (signal.aborted) return;
  inbox.addEventListener("change", draw, { signal });
  draw();
}
