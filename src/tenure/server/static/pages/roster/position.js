// A specialist's position: what it is for, what it may use, and what judges it.

import { get, patch, path, put, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import {
  badge,
  button,
  card,
  dialog,
  facts,
  field,
  live,
  markdown,
  money,
  number,
  percent,
  sentence,
  toast,
} from "../../lib/ui.js";
import { linesOf } from "../parts/common.js";
import { proseFields } from "./hiring.js";
import { labelled, meta, saveUnlessStale, whenNew } from "./parts.js";

const SEVERITIES = { minor: "neutral", major: "warn", critical: "bad" };

const chips = (texts) =>
  h(
    "div.row.wrap.chips",
    texts.map((text) => h("code", text)),
  );
const chosen = (names) => (names === null ? "All" : names.length ? chips(names) : "None");

export function position({ name, may }, panel, signal) {
  const read = () => Promise.all([get(path`/api/agents/${name}`), get("/api/constitution", { agent: name })]);
  function render([file, articles]) {
    const { charter, declines, instructions, checks, retries, review } = file.position;
    const actions = may && [
      button("Edit as YAML", { small: true, icon: "code", onclick: () => editFile(name) }),
      button("Edit", { small: true, icon: "edit", onclick: () => editPosition(name) }),
    ];
    const check = ({ kind, value, files }) =>
      h(
        "li",
        badge(sentence(kind)),
        h("div.grow", h("code.prewrap", value), files?.length > 0 && meta(`Guards ${files.join(", ")}`)),
      );
    return h(
      "div.columns",
      h(
        "div.stack",
        card(
          { title: "The job", actions },
          labelled("Takes on", h("p.prewrap", charter)),
          labelled("Hands back", declines && h("p.prewrap", declines)),
          labelled("Instructions", instructions && markdown(instructions)),
        ),
        card(
          {
            title: "Checks",
            description: `They judge each answer, with up to ${retries} more tries. Once it is Supervised, ${percent(review)} of its work goes to review.`,
            flush: checks.length > 0,
          },
          checks.length
            ? h("ul.lines", checks.map(check))
            : h("p.muted", "It has none, so it earns only by your reviews and by cases with an expected answer."),
        ),
        card(
          {
            title: "Constitution",
            description: "A violation fails the run, and a critical one demotes at once.",
            flush: articles.length > 0,
          },
          articles.length ? h("ul.lines", articles.map(article)) : h("p.muted", "No article binds it."),
        ),
      ),
      h("div.stack", card({ title: "Terms" }, terms(file)), card({ title: "Its own" }, belongings(name))),
    );
  }
  return live(panel, "agents", signal, whenNew(read, render));
}

function terms({
  position: { model, mode, tools, skills, grants, budgets, max_steps: steps, host, worktree },
  model: used,
}) {
  const amount = ({ usd, tokens, per }) =>
    h(
      "p",
      [usd != null && money(usd), tokens != null && `${number(tokens)} tokens`].filter(Boolean).join(" and "),
      per === "ever" ? " in all" : ` a ${per}`,
    );
  return facts([
    ["Model", model ?? ["The default", used && h("p.small.muted", used)]],
    ["Mode", mode],
    ["Tools", chosen(tools)],
    ["Your skills", chosen(skills)],
    ["Grants", chosen(grants)],
    ["Budget", budgets.length ? budgets.map(amount) : "None of its own"],
    ["Most steps", steps],
    ["Host", host],
    ["Worktree", worktree && "Yes"],
  ]);
}

const belongings = (name) =>
  h(
    "div.row.wrap",
    button("Memory", { icon: "memory", href: withQuery("/memory", { path: `/agents/${name}` }) }),
    button("Skills", { icon: "skills", href: withQuery("/skills", { agent: name }) }),
  );

function article({ rule, severity, binds, enforced, never = [], never_say: unsaid = [], must_pass: checks = [] }) {
  const ways = [
    ...never.map((each) => `never ${each}`),
    ...unsaid.map((each) => `never say ${each}`),
    ...checks.map((each) => `must pass ${each.command ?? Object.keys(each)[0]}`),
  ];
  const how = enforced ? ways.map((way) => h("span.mono", way)) : ["In the prompt only: nothing enforces it"];
  return h(
    "li",
    h("div.grow", h("p", rule), meta(`For ${binds}`, ...how)),
    badge(sentence(severity), SEVERITIES[severity]),
  );
}

/** Only what was changed is sent, so the rest keeps what this form cannot say. */
export async function editPosition(name) {
  let seen = await get(path`/api/agents/${name}/position`);
  const {
    charter,
    declines = "",
    instructions = "",
    model = "",
    tools,
    grants = [],
    checks = [],
    budgets = [],
  } = seen.values;
  const plain = (entries, keys) =>
    entries.every((each) => keys(Object.keys(each)) && !String(each.command).includes("\n"));
  const budget = ({ usd, tokens, per }) => `${usd ?? `${tokens} tokens`}/${per}`;
  const lists = {
    checks: plain(checks, (keys) => keys.join() === "command") ? checks.map((each) => each.command) : null,
    budgets: plain(budgets, (keys) => keys.length === 2) ? budgets.map(budget) : null,
    grants,
  };
  const before = { charter, declines, instructions, model, tools: tools ? tools.join(", ") || "none" : "all" };
  for (const [key, entries] of Object.entries(lists)) before[key] = entries?.join("\n") ?? "";
  const list = (key, label, placeholder, hint) =>
    field({
      name: key,
      label,
      type: "code",
      rows: 2,
      value: before[key],
      placeholder: lists[key] ? placeholder : "",
      disabled: !lists[key],
      hint: lists[key] ? hint : "These have settings of their own. Edit them as YAML.",
    });
  const newer = h("div.when-filled");
  const sendable = ([key, text]) => [
    key,
    key in lists ? linesOf(text) : key === "tools" ? [text.trim() || "all"] : text,
  ];
  await dialog({
    title: `Edit ${name}`,
    wide: true,
    body: [
      proseFields(before),
      list(
        "checks",
        "Checks",
        "./verify.sh",
        "One command a line. Each gets the answer on stdin, and exits with 0 if it is right.",
      ),
      h(
        "div.grid",
        field({
          name: "model",
          label: "Model",
          value: model,
          placeholder: "The default",
          hint: "As provider:name. A new model costs one earned tier.",
        }),
        field({ name: "tools", label: "Tools", value: before.tools, hint: "Names or globs, all, or none." }),
        list("budgets", "Budgets", "5/day", "One a line, such as 0.50/task or 2000000 tokens/month."),
        list("grants", "Grants", "web_fetch(host:example.com)", "The external calls that it may make once Autonomous."),
      ),
      newer,
    ],
    async onSubmit(values) {
      const changed = Object.fromEntries(
        Object.entries(values)
          .filter(([key, text]) => text !== before[key])
          .map(sendable),
      );
      await saveUnlessStale(
        newer,
        () => patch(path`/api/agents/${name}`, { ...changed, revision: seen.revision }),
        async () => (seen = await get(path`/api/agents/${name}/position`)).text,
      );
      toast("The position is saved.");
    },
  });
}

async function editFile(name) {
  const [at, newer] = [path`/api/agents/${name}/position`, h("div.when-filled")];
  let seen = await get(at);
  const hint =
    "Keys: charter, declines, instructions, model, mode, tools, skills, grants, checks, retries, review, constitution, budgets, max_steps, worktree and host.";
  await dialog({
    title: `Edit ${name}`,
    wide: true,
    body: [
      field({ name: "text", label: `${name}.yaml`, type: "code", rows: 20, value: seen.text, required: true, hint }),
      newer,
    ],
    async onSubmit({ text }) {
      await saveUnlessStale(
        newer,
        () => put(at, { text, revision: seen.revision }),
        async () => (seen = await get(at)).text,
      );
      toast("The position is saved.");
    },
  });
}
