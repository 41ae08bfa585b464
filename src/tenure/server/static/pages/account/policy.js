// Standing rules, trying a command against them, and trust in the workspace.

import { ApiError, get, post, put } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import {
  badge,
  card,
  duration,
  field,
  form,
  live,
  notice,
  section,
  status,
  table,
  toast,
  worded,
} from "../../lib/ui.js";
import { mayChange, modeField, twoLines } from "../parts/common.js";
import { fileEditor } from "../parts/editor.js";

const EXAMPLE = `- allow: shell(pytest)
- deny: shell(git push)
  reason: I push myself
`;

async function rules() {
  let rows;
  try {
    rows = await get("/api/policy");
  } catch (error) {
    if (!(error instanceof ApiError && error.status === 400)) throw error;
    return notice("bad", h("strong", "No run can start until this is mended. "), worded(error.message));
  }
  const terms = ({ reason, role, expires_in: life, workspace }) =>
    [
      reason,
      role && `Answered by ${role}`,
      life && `Lapses after ${duration(life)}`,
      workspace && `Only in ${workspace.split("/").pop()}`,
    ]
      .filter(Boolean)
      .join(" · ");
  const columns = [
    { label: "Rule", cell: (rule) => twoLines(h("span.mono.name", rule.pattern), terms(rule)) },
    { label: "Verdict", numeric: true, cell: (rule) => status(rule.verdict) },
  ];
  const description = "Of those that match a call, the strictest wins. The owner's ask and deny rules bind everyone.";
  return card(
    { title: "Rules in force", description, flush: true },
    table({ label: "Rules", columns, rows, empty: "None, so the mode decides what is asked." }),
  );
}

function trial(me) {
  const answer = h("div.stack.tight", { role: "status" });
  const part = (each) => h("div.spread", h("code.name", each.command), status(each.decision));
  async function onSubmit({ command, mode }) {
    const found = await post("/api/policy/check", { command, mode: mode || null });
    fill(
      answer,
      h("div.row.wrap", status(found.decision), badge(found.effect), h("span.muted.small", found.rule)),
      h("p.reason", worded(found.reason)),
      found.dangers.map((danger) => notice("bad", danger)),
      found.parts.length > 1 && found.parts.map(part),
    );
  }
  const fields = [
    field({
      name: "command",
      label: "Shell command",
      required: true,
      class: "mono",
      autocapitalize: "off",
      spellcheck: "false",
      placeholder: "make && git push",
    }),
    modeField(me),
    answer,
  ];
  return card(
    { title: "Would this be allowed?", description: "Nothing is run." },
    form({ fields, submit: "Check", onSubmit }),
  );
}

async function trust(me) {
  const { trusted, mode } = await get("/api/policy/trust");
  const fields = [
    field({
      name: "trusted",
      type: "checkbox",
      label: "Trust its files",
      value: trusted,
      hint: "Otherwise a run that has read them needs a rule, or your answer, to send anything out.",
    }),
    modeField(me, { value: mode, label: "Usual mode", none: "The server's" }),
  ];
  async function onSubmit(values) {
    await put("/api/policy/trust", { trusted: values.trusted, mode: values.mode || null });
    toast("Saved.");
  }
  return card({ title: "Your workspace" }, form({ fields, onSubmit }));
}

/** @param {any} me @param {AbortSignal} signal */
export async function policy(me, signal) {
  const list = h("div.stack");
  const [draw, workspace] = await Promise.all([live(list, "approvals", signal, rules), mayChange(me) && trust(me)]);
  const sheet =
    mayChange(me) &&
    (await fileEditor({
      address: "/api/policy/file",
      name: "policy.yaml",
      noun: "rule",
      example: EXAMPLE,
      signal,
      onSaved: draw,
    }));
  return h(
    "div.columns",
    h("div.stack", list, sheet && section("Your own rules", sheet)),
    h("div.stack", trial(me), workspace),
  );
}
