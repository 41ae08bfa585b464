// How an agent's skills came to be as they are: each version with the failures behind it and the evidence for it.

import { del, get, path, post, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import {
  attempt,
  badge,
  button,
  capitalised,
  card,
  confirm,
  dialog,
  diff,
  empty,
  field,
  live,
  menu,
  notice,
  plural,
  section,
  time,
  toast,
  worded,
} from "../../lib/ui.js";
import { rollBack } from "../skills/history.js";
import { learn } from "./actions.js";
import { showCase } from "./cases.js";
import { author, fold, labelled, meta, whenNew } from "./parts.js";
import { evidence, showEvolution, stateOf } from "./trials.js";

const MOST_FAILURES = 3;
const KINDS = {
  lesson: "A lesson",
  new: "A new skill",
  merge: "Skills merged",
  compress: "Shortened",
  retire: "A retirement",
  script: "Hardened into a script",
  evolved: "Evolved",
  manual: "Brought by hand",
};

export function craft({ name, may }, panel, signal) {
  const opened = new Map();
  function render(book) {
    const context = { name, may, book, opened };
    const trials = new Map(book.candidates.map((each) => [each.id, each]));
    // A version that a rollback brought back has its trial's id too, but not its story.
    const editions = book.versions.map((edition) => ({
      edition,
      trial: trials.get(edition.trial)?.versions[edition.skill] === edition.version ? trials.get(edition.trial) : null,
    }));
    const unserved = book.candidates
      .filter((each) => !editions.some(({ trial }) => trial === each))
      .map((trial) => ({ edition: null, trial }));
    const entries = [...editions, ...unserved].sort(
      (a, b) => (b.edition ?? b.trial).created - (a.edition ?? a.trial).created,
    );
    if (!entries.length) return nothing(name, may);
    const { true: waiting = [], false: past = [] } = Object.groupBy(entries, ({ trial }) =>
      String(trial?.state === "proposed"),
    );
    const step = (entry, i) =>
      h(
        "li",
        {
          class: [
            standing(entry, book) ? stateOf(standing(entry, book))[1] : entry.edition.in_use && "accent",
            entry.edition?.in_use && "current",
          ],
        },
        change(entry, context, i === 0),
      );
    return [
      waiting.length > 0 &&
        section(
          "Waiting for you",
          waiting.map((entry) => change(entry, context, true)),
        ),
      book.lessons.length > 0 &&
        section("Lessons in use", card({ flush: true }, h("ul.lines", book.lessons.map(lesson)))),
      past.length > 0 && section("History", h("ol.lineage", past.map(step))),
    ];
  }
  const read = () => get(path`/api/agents/${name}/craft`);
  return live(panel, ["agents", "skills"], signal, whenNew(read, render));
}

function nothing(name, may) {
  if (name === "assistant")
    return empty({
      icon: "flask",
      title: "No trials yet",
      text: "Open one of your skills and choose “Try a new version”. It serves only if it beats the one in use.",
    });
  const text =
    "When two failures share a cause, or you correct one, it writes a lesson. A lesson serves only once it has won a trial on cases that it never saw.";
  return empty({
    icon: "flask",
    title: "Nothing learned yet",
    text,
    action: may && button("Start a round of learning", { icon: "flask", onclick: () => learn(name) }),
  });
}

const lesson = ({ text, skill, helped, hurt, together, cases }) =>
  h(
    "li",
    h(
      "div.grow",
      h("p.prewrap", worded(text)),
      meta(
        `In ${skill}`,
        cases.length > 0 && `from ${plural(cases.length, "failure")}`,
        together > 1 && `tried with ${together - 1} more`,
      ),
    ),
    badge(`Helped ${helped}`, helped ? "good" : "neutral"),
    hurt > 0 && badge(`Hurt ${hurt}`, "bad"),
  );

/** A change that served keeps its verdict on record, so that a person undid it shows only in the next version. */
function standing({ edition, trial }, { versions }) {
  const next = edition && versions.find((each) => each.skill === edition.skill && each.version === edition.version + 1);
  if (next?.note.startsWith("rolled back") && next.digest !== edition.digest) return "rolled back";
  return trial?.state ?? (edition.state !== "active" && edition.state);
}

/** A version, a candidate that did not become one, or both. */
function change({ edition, trial }, context, open) {
  const { name, opened } = context;
  const [{ created, diff: changes }, by] = [edition ?? trial, (trial ?? edition).author];
  const skillLink =
    edition &&
    h(
      "a.quiet",
      { href: withQuery(path`/skills/${edition.skill}`, { agent: name === "assistant" ? null : name }) },
      `${edition.skill} v${edition.version}`,
    );
  const state = standing({ edition, trial }, context.book);
  const served =
    edition &&
    edition.passed + edition.failed > 0 &&
    `${edition.passed} of ${edition.passed + edition.failed} live tasks passed`;
  const shared =
    trial?.state === "proposed" &&
    name !== "assistant" &&
    Object.values(trial.before).some((base) => base?.shelf === "user");
  return h(
    "article.card.change",
    h(
      "header",
      h(
        "div.grow",
        h(
          "div.row.wrap",
          h("h3", skillLink || Object.keys(trial.after).join(", ")),
          state && badge(...stateOf(state)),
          trial?.state === "proposed" && trial.verdict === "proven" && badge("Won its trial", "good"),
          edition?.in_use && badge("In use", "accent"),
        ),
        meta(trial ? KINDS[trial.kind] : capitalised(edition.note), `by ${author(by)}`, time(created), served),
      ),
      context.may && h("div.row", edition ? versionActions(edition, trial, context) : answers(trial)),
    ),
    h(
      "div.card-body",
      trial?.why && h("p.prewrap", trial.why),
      trial?.reason && h("p.prewrap.muted", trial.reason),
      shared && notice("warn", "This changes a skill of your own, for every agent."),
      trial?.tainted && notice("warn", "It was drawn from untrusted content. Read it with care."),
      trial &&
        h(
          "div.grounds",
          labelled(trial.kind === "script" ? "The work behind it" : "The failures behind it", failures(trial, context)),
          labelled("Its trial", evidence(trial)),
        ),
      changes &&
        fold(opened, edition ? `${edition.skill} ${edition.version}` : trial.id, "Changes", () => diff(changes), open),
    ),
  );
}

function failures({ id }, { name, may, book, opened }) {
  const line = ({ case: which, task, cause }) =>
    h(
      "li",
      h(
        "button.failure",
        { type: "button", onclick: () => attempt(() => showCase(name, which, may)) },
        h("span.clamped", task),
        cause && h("span.truncate.small.muted", worded(cause)),
      ),
    );
  const [first, rest] = [book.failures[id].slice(0, MOST_FAILURES), book.failures[id].slice(MOST_FAILURES)];
  const list = (some) => h("ul.lines.framed.failures", some.map(line));
  return (
    first.length > 0 && [
      list(first),
      rest.length > 0 && fold(opened, `${id} failures`, `${rest.length} more`, () => list(rest)),
    ]
  );
}

function answers({ agent, id, state, screened }) {
  if (!["proposed", "open"].includes(state) || !screened) return null;
  const answer = (verdict, body) => post(path`/api/agents/${agent}/proposals/${id}/${verdict}`, body);
  const reject = () =>
    dialog({
      title: "Reject this change?",
      description: "It is not tried again.",
      submit: "Reject",
      danger: true,
      body: field({ name: "why", label: "Why", type: "textarea", maxlength: 2000, hint: "The agent learns from it." }),
      onSubmit: (values) => answer("reject", values),
    });
  const accept = () => answer("accept").then(() => toast("The change is in use."));
  return [
    button("Reject", { small: true, onclick: reject }),
    button(state === "open" ? "Accept unproven" : "Accept", {
      small: true,
      kind: state === "open" ? null : "primary",
      onclick: accept,
    }),
  ];
}

function versionActions(edition, trial, { name, book }) {
  const { skill, version, in_use: inUse, state } = edition;
  const now = book.versions.find((each) => each.skill === skill && each.in_use);
  const before = book.versions.findLast((each) => each.skill === skill && each.digest !== edition.digest);
  const to = (target) => () => rollBack({ skill, agent: name, version: target, now });
  const more = [
    inUse &&
      state === "proven" &&
      name !== "assistant" && { label: "Publish", icon: "share", onclick: () => publish(name, skill) },
    trial?.kind === "evolved" && {
      label: "See its evolution",
      icon: "branch",
      onclick: () => showEvolution(name, skill),
    },
  ];
  return [
    inUse &&
      button("Roll back", {
        small: true,
        icon: "undo",
        onclick: before ? to(before.version) : () => withdraw(name, edition),
      }),
    !inUse &&
      edition.digest !== now?.digest &&
      button("Restore", { small: true, icon: "history", onclick: to(version) }),
    more.some(Boolean) && menu(more),
  ];
}

async function withdraw(agent, { skill, digest }) {
  const text = "This is its first version, so the skill is taken out of use. You can restore it.";
  if (await confirm({ title: `Roll back ${skill}?`, text, action: "Roll back", danger: true }))
    await del(withQuery(path`/api/skills/${skill}`, { agent, digest }));
}

async function publish(name, skill) {
  const others = (await get("/api/agents")).map((each) => each.name).filter((each) => each !== name);
  await dialog({
    title: `Publish ${skill}`,
    description: "Its lessons may quote private work. Read it first.",
    submit: "Publish",
    body: [
      field({
        name: "to",
        label: "Copy it to",
        type: "select",
        options: [{ value: "assistant", label: "Your own skills" }, ...others],
      }),
      field({ name: "replace", label: "Replace a skill of that name", type: "checkbox", hint: "Its versions stay." }),
    ],
    async onSubmit(values) {
      const made = await post(path`/api/agents/${name}/publish`, { skill, ...values });
      toast(`Published as ${made.name}, version ${made.version}.`);
    },
  });
}
