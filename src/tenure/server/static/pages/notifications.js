// What schedules, workflows and hooks have sent.

import { del, get, path, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { badge, button, confirm, empty, live, markdown, notice, pageHeader, plural, time, toast } from "../lib/ui.js";
import { mayChange } from "./parts/common.js";

const PAGE = 50;
const MOST = 1000;
const DELIVERY = { delivered: ["Sent to", "neutral"], pending: ["Sending to", "warn"], failed: ["Not sent to", "bad"] };

/** A workflow's task or a hook has a session too, but that is no conversation. @param {string} session */
async function open(session) {
  if (await get(path`/api/conversations/${session}`).catch(() => null)) return navigate(path`/chat/${session}`);
  const [run] = await get("/api/runs", { session, all: true, limit: 1 });
  if (run) navigate(path`/runs/${run.run}`);
  else toast("That conversation is gone, or was only a test.", "warn");
}

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { signal, me }) {
  const opened = new Set();
  const texts = new Map(); // rendered once, so that a redraw does not flicker
  let limit = PAGE;

  async function clear() {
    const text = "Unread ones, and those still being sent, are kept.";
    if (await confirm({ title: "Delete the read notifications?", text, action: "Delete", danger: true })) {
      toast(`Deleted ${plural((await del("/api/notifications")).deleted, "notification")}.`);
    }
  }

  async function retry({ id }) {
    const tried = await post(path`/api/notifications/${id}/retry`);
    toast(tried.error ? `It could not be sent: ${tried.error}` : "Sent.", tried.error ? "bad" : "good");
  }

  function entry(each) {
    const [verb, tone] = DELIVERY[each.state];
    const body = h("div.stack.body");
    function show() {
      if (!texts.has(each.id)) texts.set(each.id, markdown(each.text));
      const actions = [
        each.session &&
          button("Open the conversation", { small: true, icon: "chat", onclick: () => open(each.session) }),
        each.error &&
          mayChange(me) &&
          button("Send it now", { small: true, icon: "refresh", onclick: () => retry(each) }),
      ].filter(Boolean);
      body.replaceChildren(
        ...[
          each.error && notice("bad", each.error),
          texts.get(each.id),
          actions.length > 0 && h("div.row.wrap", actions),
        ].filter(Boolean),
      );
    }
    function toggled({ target }) {
      if (target.open === opened.has(each.id)) return;
      if (!target.open) return opened.delete(each.id);
      opened.add(each.id);
      show();
      if (each.unread) post("/api/notifications/read", { ids: [each.id] }).catch(() => {});
    }
    if (opened.has(each.id)) show();
    const summary = h(
      "summary",
      h("span.dot", each.unread && h("span.unseen", "Unread:")),
      h(
        "span.grow",
        h("span.title.truncate", each.title),
        h("span.excerpt.truncate", each.text.slice(0, 300).replace(/[#*`]/g, "")),
      ),
      each.destination !== "inbox" && badge(`${verb} ${each.destination.replace(/:.*\//, ":")}`, tone),
      h("span.muted.small", time(each.created)),
    );
    return h(
      "details.notification",
      { class: each.unread && "unread", open: opened.has(each.id), ontoggle: toggled },
      summary,
      body,
    );
  }

  const draw = await live(root.appendChild(h("div.stack")), "notifications", signal, async () => {
    const found = (await get("/api/notifications", { all: true, limit })).reverse();
    const unread = found.filter((each) => each.unread).length;
    const actions = [
      mayChange(me) && found.length > unread && button("Delete read", { icon: "trash", onclick: clear }),
      unread > 0 && button("Mark all read", { icon: "check", onclick: () => post("/api/notifications/read", {}) }),
    ];
    const older = () => ((limit = Math.min(limit * 2, MOST)), draw());
    return [
      pageHeader({
        title: "Notifications",
        description: "What schedules, workflows and hooks have sent you, and who needs your approval.",
        badges: unread > 0 && badge(`${unread} new`, "accent"),
        actions,
      }),
      found.length
        ? h("div.notifications", found.map(entry))
        : empty({
            icon: "bell",
            title: "Nothing has been sent",
            text: "The results of your schedules arrive here.",
            action: button("See schedules", { href: "/schedules" }),
          }),
      found.length === limit && limit < MOST && h("div", button("Show older ones", { onclick: older })),
    ];
  });
}
