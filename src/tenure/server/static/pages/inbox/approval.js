// A request for approval: all that would be done, and the ways to answer.

import { path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { effectBadge, revealed, toolLook } from "../../lib/tools.js";
import { button, code, diff, field, form, icon, notice, time, worded } from "../../lib/ui.js";
import { mayChange } from "../parts/common.js";

const HEADINGS = { shell: "Run a command", approval: "A step of a workflow" };

/** @param {any} request */
function preview({ tool, preview, arguments: given }) {
  const text = revealed(preview || JSON.stringify(given, null, 2));
  if (tool === "approval") return h("p.prewrap", text); // a workflow's own question
  return tool !== "shell" && /^--- .*\n\+\+\+ /.test(text) ? diff(text) : code(text, { whole: true });
}

/**
 * @param {any} request As the journal or /api/approvals has it.
 * @param {{me: any, keys?: boolean, onAnswered?: (approved: boolean) => any}} options `keys` shows the shortcuts.
 */
export function approvalCard(request, { me, keys, onAnswered }) {
  const look = toolLook(request.tool);
  const expired = request.expires && request.expires * 1000 < Date.now();
  const held = me.approves.includes(request.role) || (request.role === "admin" && me.role === "admin");
  const entitled = request.may_approve ?? (request.role ? held && !me.four_eyes : mayChange(me));
  const lack = held ? ". It is your own request, so another holder must approve it." : ", which you don't hold.";
  const own = !request.owner || request.owner === me.name;
  const controls = h("fieldset.approval-controls");

  async function answer(body) {
    controls.disabled = true;
    try {
      await post(path`/api/approvals/${request.id}`, body);
    } catch (error) {
      controls.disabled = false;
      throw error;
    }
    await onAnswered?.(body.approved);
  }

  function choices() {
    const approve = (always) => () => answer({ approved: true, always });
    const may = entitled && !expired;
    fill(
      controls,
      may &&
        button("Approve", {
          kind: "primary",
          icon: "check",
          key: keys && "A",
          "data-key": "a",
          onclick: approve(false),
        }),
      button("Deny", { key: keys && "D", "data-key": "d", onclick: () => answer({ approved: false }) }),
      button("Deny with a note", { kind: "ghost", onclick: explain }),
      may &&
        own &&
        request.always.length > 0 &&
        button(["Always allow ", h("code", revealed(request.always.join(", ")))], {
          kind: "ghost",
          class: "always",
          title: `Approve, and save this rule for the workspace: ${request.always.join(", ")}`,
          onclick: approve(true),
        }),
    );
  }

  function explain() {
    const back = () => (choices(), controls.querySelector("button").focus());
    const fields = field({
      name: "reason",
      label: request.tool === "approval" ? "Why not?" : "What should it do instead?",
      type: "textarea",
      rows: 2,
      required: true,
    });
    const onSubmit = ({ reason }) => answer({ approved: false, reason });
    fill(
      controls,
      form({ fields, submit: "Deny and send", actions: button("Back", { kind: "ghost", onclick: back }), onSubmit }),
    );
    controls.querySelector("textarea").focus();
  }

  choices();
  const repeated = request.preview?.startsWith(request.summary.replace(/…$/, "").slice(0, 20));
  const asker = request.agent && request.agent !== "assistant" ? `${request.agent} asks` : "Needs approval";
  return h(
    "section.approval",
    { "aria-label": `Approval: ${look.label} ${request.summary}` },
    h(
      "header",
      icon("shield"),
      h("strong", asker),
      h(
        "span.grow.truncate",
        (repeated && HEADINGS[request.tool]) || look.label,
        " ",
        !repeated && h("code", revealed(request.summary)),
      ),
      effectBadge(request.effect),
    ),
    preview(request),
    request.dangers.map((danger) => notice("bad", `Danger: ${danger}`)),
    h(
      "p.muted.small",
      request.tool !== "approval" && worded(`Why it asks: ${request.reason.replace(/[^.!?]$/, "$&.")}`),
      request.role && [" Needs the role ", h("strong", request.role), entitled ? "." : lack],
      request.expires && [expired ? " Expired " : " Expires ", time(request.expires), "."],
    ),
    controls,
  );
}
