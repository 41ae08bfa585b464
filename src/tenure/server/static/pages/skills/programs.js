// Running, testing and trying a skill.

import { path, post, withQuery } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { badge, code, dialog, field, form, notice } from "../../lib/ui.js";
import { runLink } from "../parts/common.js";
import { caseFile, caseFileFields } from "../roster/actions.js";
import { budgetField, labelled } from "../roster/parts.js";
import { skillFileFields, skillFiles } from "./adding.js";

function trouble({ approvals, error, run }) {
  if (approvals.length)
    return notice(
      "warn",
      "It waits for an approval. ",
      h("a", { href: path`/approvals/${approvals[0].id}` }, "Answer it"),
    );
  return error && notice("bad", error, " See run ", runLink(run), ".");
}

export function runProgram({ name, permissions, secrets }) {
  const [output, wants] = [h("div.stack.when-filled", { role: "status" }), [...permissions, ...secrets]];
  async function onSubmit(values) {
    const ran = await post(path`/api/skills/${name}/run`, values);
    fill(
      output,
      trouble(ran),
      labelled("Output", ran.stdout && code(ran.stdout)),
      labelled("Errors", ran.stderr && code(ran.stderr)),
    );
  }
  const fields = [
    field({ name: "input", label: "Input", type: "code", rows: 6 }),
    wants.length > 0 && field({ name: "yes", type: "checkbox", label: `Grant it ${wants.join(", ")}` }),
  ];
  dialog({
    title: `Run ${name}`,
    description: "Its program gets this on stdin, in the sandbox, with no model.",
    side: true,
    body: [form({ fields, submit: "Run", onSubmit }), output],
  });
}

export async function testProgram({ name }) {
  const ran = await post(path`/api/skills/${name}/test`, {});
  const line = ({ name: title, passed, detail }) =>
    h(
      "li",
      h("div.grow.stack.tight", title, detail && code(detail)),
      badge(passed ? "Passed" : "Failed", passed ? "good" : "bad"),
    );
  dialog({
    title: `The tests of ${name}`,
    body: [trouble(ran), ran.tests?.length > 0 && h("ul.lines.framed", ran.tests.map(line))],
  });
}

export const tryCandidate = ({ name }, agent) =>
  dialog({
    title: `Try a new version of ${name}`,
    description: "Both versions run on your cases, and the new one serves only if it wins.",
    submit: "Start the trial",
    body: [skillFileFields(), h("hr"), caseFileFields(), budgetField("For all of the trial.")],
    onSubmit: async (values) =>
      post(withQuery(path`/api/skills/${name}/trial`, { agent }), {
        candidate: await skillFiles(values),
        cases: await caseFile(values),
        budget: values.budget,
      }),
  });
