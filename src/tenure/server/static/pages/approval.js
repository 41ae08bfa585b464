// Where the link to an approval leads.

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { button, empty, live, pageHeader, UNCHANGED } from "../lib/ui.js";
import { approvalCard } from "./inbox/approval.js";
import { background } from "./inbox/details.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, signal, me }) {
  const body = h("div.stack");
  root.classList.add("narrow");
  fill(root, pageHeader({ title: "Approval", back: { href: "/inbox", label: "Inbox" } }), body);
  let shown, answered;

  function settled() {
    const action = [
      shown?.conversation && button("Open the conversation", { href: path`/chat/${shown.conversation}` }),
      button("Go to the inbox", { href: "/inbox" }),
    ];
    if (answered === undefined) {
      return empty({
        icon: "shield",
        title: "Nothing to answer here",
        text: "It was answered already, its run has ended, or it is not yours to answer.",
        action,
      });
    }
    const text = answered
      ? "The run goes on. You can close this page."
      : "The agent is told, and goes on without the call.";
    return h(
      "div",
      { role: "status" },
      empty({ icon: answered ? "check-circle" : "ban", title: answered ? "Approved" : "Denied", text, action }),
    );
  }

  function onAnswered(approved) {
    answered = approved;
    fill(body, settled());
  }

  await live(body, "approvals", signal, async () => {
    const request = (await get("/api/approvals")).find(({ id }) => id === params.id);
    if (!request || answered !== undefined) return settled();
    if (shown) return UNCHANGED;
    shown = request;
    return [approvalCard(request, { me, onAnswered }), background(request, me)];
  });
}
