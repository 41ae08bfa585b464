// The cases that a specialist learns from, and is tried on.

import { get, path, post } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { download } from "../../lib/files.js";
import {
  attempt,
  badge,
  button,
  card,
  code,
  confirm,
  dialog,
  empty,
  facts,
  field,
  icon,
  live,
  menu,
  meter,
  notice,
  number,
  plural,
  searchBox,
  segmented,
  stats,
  table,
  time,
  toast,
  worded,
} from "../../lib/ui.js";
import { runLink } from "../parts/common.js";
import { caseFile, caseFileFields, train } from "./actions.js";
import { closeDialog, labelled } from "./parts.js";

const PAGE = 25;
const MOST_CAUSES = 6;
const VIEWS = { All: () => true, Failed: (each) => each.passed === false, Pinned: (each) => each.pinned };

const placeOf = ({ transient, sealed }) => (transient ? "Set aside" : sealed ? "Sealed" : "Development");
const outcome = ({ passed }) =>
  passed === null ? badge("Not judged") : badge(passed ? "Passed" : "Failed", passed ? "good" : "bad");

export async function cases({ name, may }, panel, signal) {
  let [book, words, view, cause, sealed, most] = [null, "", "All", "", false, PAGE];
  const [summary, list] = [h("div.stack"), h("div.stack")];
  const narrowed = (change) => (value) => (change(value), (most = PAGE), fill(list, rows()), fill(summary, overall()));
  const importButton = () => may && button("Import cases", { icon: "upload", onclick: () => importCases(name) });
  const toolbar = h(
    "div.toolbar",
    searchBox({ label: "Find a case", oninput: narrowed((text) => (words = text.toLowerCase())) }),
    segmented({
      label: "Show",
      options: Object.keys(VIEWS),
      value: view,
      onchange: narrowed((value) => (view = value)),
    }),
    field({
      name: "sealed",
      label: "Sealed ones too",
      type: "checkbox",
      onchange: ({ target }) => ((sealed = target.checked), attempt(draw)),
    }),
    h("span.grow"),
    importButton(),
    menu([
      { label: "Export", icon: "download", onclick: () => exportCases(name, sealed) },
      may && { label: "Delete all cases", icon: "trash", danger: true, onclick: () => remove(name, { all: true }) },
    ]),
  );

  function overall() {
    if (toolbar.hidden) return null;
    const line = (each) =>
      h(
        "li",
        h(
          "button.cause",
          {
            type: "button",
            "aria-pressed": each.cause === cause,
            onclick: narrowed(() => (cause = each.cause === cause ? "" : each.cause)),
          },
          h("span.grow.clamped", worded(each.cause)),
          meter(each.cases.length / book.clusters[0].cases.length, {
            tone: "bad",
            label: "Share of the commonest cause",
          }),
          h("strong", each.cases.length),
        ),
      );
    return [
      stats([
        { label: "Development", value: number(book.development), hint: "It learns from these" },
        { label: "Sealed", value: number(book.sealed), hint: "Unseen, and kept for trials" },
        { label: "Set aside", value: number(book.set_aside), hint: "They met an outage or another fault" },
      ]),
      book.clusters.length > 0 &&
        card(
          {
            title: "Failures by cause",
            description: "Two failures with one cause, or one correction, can become a lesson.",
            flush: true,
          },
          h("ul.lines.causes", book.clusters.slice(0, MOST_CAUSES).map(line)),
        ),
    ];
  }

  function rows() {
    if (toolbar.hidden) {
      const text =
        "Checked and reviewed tasks become cases. It learns from one half, and changes to its skills are tried on the other.";
      return empty({
        icon: "flask",
        title: "No cases yet",
        text,
        action: [importButton(), may && button("Train on past work", { icon: "book", onclick: () => train(name) })],
      });
    }
    const within = book.clusters.find((each) => each.cause === cause)?.cases;
    const found = book.cases
      .filter(
        (each) =>
          VIEWS[view](each) &&
          (within?.includes(each.id) ?? true) &&
          `${each.id} ${each.input}`.toLowerCase().includes(words),
      )
      .reverse();
    const columns = [
      {
        label: "Task",
        cell: (each) =>
          h(
            "button.case-link",
            { type: "button", onclick: () => attempt(() => showCase(name, each.id, may)) },
            each.pinned && icon("pin"),
            each.pinned && h("span.unseen", "Pinned: "),
            h("span.clamped", each.input.slice(0, 400)),
          ),
      },
      { label: "Outcome", cell: outcome },
      { label: "Set", wide: true, cell: placeOf },
      { label: "Added", wide: true, numeric: true, cell: (each) => h("span.muted", time(each.created)) },
    ];
    const more =
      found.length > most &&
      button(`Show more of ${number(found.length)}`, { onclick: () => ((most += 4 * PAGE), fill(list, rows())) });
    return [table({ label: "Cases", columns, rows: found.slice(0, most), empty: "No case matches." }), more];
  }

  const draw = await live(list, "agents", signal, async () => {
    book = await get(path`/api/agents/${name}/cases`, { sealed });
    toolbar.hidden = !(book.development + book.sealed + book.set_aside);
    fill(summary, overall()).hidden = toolbar.hidden;
    return rows();
  });
  fill(panel, summary, toolbar, list);
}

export async function showCase(name, id, may) {
  const found = await get(path`/api/agents/${name}/cases/${id}`);
  const text = (title, value) => labelled(title, value && code(value));
  async function pin(event) {
    await post(path`/api/agents/${name}/cases/${found.pinned ? "unpin" : "pin"}`, { ids: [id] });
    toast(found.pinned ? "The case is unpinned." : "The case is pinned: no change to a skill may break it.");
    closeDialog(event);
  }
  const body = [
    facts([
      ["Outcome", outcome(found)],
      ["Set", `${placeOf(found)}${found.pinned ? ", pinned" : ""}`],
      ["Cause", found.cause && worded(found.cause)],
      ["Set aside for", found.transient],
      ["Run", runLink(found.run)],
      ["Files", found.files.join(", ")],
      ["Added", time(found.created)],
    ]),
    !found.can_judge && notice("neutral", "It can teach, but cannot judge a trial."),
    found.tainted && notice("warn", "Its run read untrusted content."),
    text("Task", found.input),
    text("Expected", found.expected),
    text("Its first answer", found.answer),
    text("The check said", found.check_output),
    text("Correction", found.correction),
    text("Passed later with", found.solution),
    text("Tool errors", found.errors.join("\n")),
    text("Checks", found.checks.map((each) => each.value).join("\n")),
    may &&
      h(
        "div.row",
        button(found.pinned ? "Unpin" : "Pin", {
          icon: "pin",
          disabled: !found.pinned && !found.can_judge,
          onclick: pin,
        }),
        button("Delete", {
          icon: "trash",
          kind: "danger",
          onclick: async (event) => (await remove(name, { ids: [id] })) && closeDialog(event),
        }),
      ),
  ];
  dialog({ title: `Case ${id}`, side: true, body });
}

const importCases = (name) =>
  dialog({
    title: "Import cases",
    description: "None is run. About half are sealed, for trials.",
    submit: "Import",
    body: [
      caseFileFields(),
      field({
        name: "pin",
        label: "Pin them all",
        type: "checkbox",
        hint: "No change to a skill may break a pinned case.",
      }),
    ],
    async onSubmit(values) {
      const done = await post(path`/api/agents/${name}/cases`, { ...(await caseFile(values)), pin: values.pin });
      toast(`Imported ${plural(done.imported, "case")}${done.updated ? `, and updated ${number(done.updated)}` : ""}.`);
      if (done.cannot_judge)
        toast(`${number(done.cannot_judge)} cannot judge a trial: they have no expected answer and no check.`, "warn");
    },
  });

async function exportCases(name, sealed) {
  const rows = await get(path`/api/agents/${name}/cases/export`, { sealed });
  download(`${name}-cases.jsonl`, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
  if (sealed) toast("It holds sealed cases. Keep it where no agent can read it.", "warn");
}

async function remove(name, which) {
  const title = which.all ? `Delete all of ${name}'s cases?` : "Delete this case?";
  const sure = await confirm({
    title,
    text: "This cannot be undone. Its ledger and its skills stay as they are.",
    action: "Delete",
    danger: true,
  });
  return sure && post(path`/api/agents/${name}/cases/delete`, which);
}
