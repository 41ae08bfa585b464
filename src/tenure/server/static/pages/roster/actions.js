// What an owner does about a specialist.

import { get, path, post, withQuery } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { download, parcels, upload } from "../../lib/files.js";
import { button, confirm, dialog, field, menu, sentence, toast } from "../../lib/ui.js";
import { share } from "../parts/sharing.js";
import { budgetField } from "./parts.js";
import { editPosition } from "./position.js";
import { TIERS } from "./standing.js";

const act = (name, action, body) => post(path`/api/agents/${name}/${action}`, body);

export function actionsFor(file) {
  const { name, state, tier } = file;
  const active = state === "active";
  const resume = () => act(name, "resume").then(() => toast(`${name} is at work.`));
  return [
    active &&
      button("Learn now", {
        icon: "flask",
        title: "Turn its failures into lessons, and put them on trial",
        onclick: () => learn(name),
      }),
    state !== "retired" &&
      button("Assign a task", { icon: "plus", kind: active ? "primary" : null, onclick: () => assign(name) }),
    !active && button(state === "paused" ? "Resume" : "Bring back", { icon: "play", kind: "primary", onclick: resume }),
    menu([
      active && { label: "Chat with it", icon: "chat", href: withQuery("/chat", { agent: name }) },
      { label: "Edit the position", icon: "edit", onclick: () => editPosition(name) },
      active && { label: "Train on past work", icon: "book", onclick: () => train(name) },
      active &&
        ["supervised", "autonomous"].includes(tier) && {
          label: "Evolve a skill",
          icon: "branch",
          onclick: () => evolve(name),
        },
      { label: "Grant a tier", icon: "shield", onclick: () => grant(file) },
      { label: "Share", icon: "share", onclick: () => share("specialist", name) },
      { label: "Export", icon: "download", onclick: () => exportAgent(name) },
      active && {
        label: "Pause",
        icon: "pause",
        onclick: () => act(name, "pause").then(() => toast(`${name} is paused. Runs under way go on.`)),
      },
      state !== "retired" && { label: "Retire", icon: "ban", danger: true, onclick: () => retire(name) },
    ]),
  ];
}

export const learn = (name) => act(name, "learn", {});

export const assign = (name) =>
  dialog({
    title: `Assign a task to ${name}`,
    description: "It is done in the background, and you are notified of the result.",
    submit: "Assign",
    body: [
      field({ name: "task", label: "Task", type: "textarea", rows: 5, required: true }),
      field({ name: "files", label: "Files", type: "file", multiple: true }),
    ],
    async onSubmit({ task, files }) {
      await act(name, "inbox", { task, uploads: (await parcels(files)).map((each) => each.upload) });
      toast("The task is in its inbox.");
    },
  });

export const caseFileFields = () => [
  field({
    name: "cases",
    label: "Case file",
    type: "file",
    required: true,
    hint: ["JSON lines such as ", h("code", '{"input": "2 + 2", "expected": "4"}'), ", a JSON array, CSV or TSV."],
  }),
  field({ name: "files", label: "Files that its cases name", type: "file", multiple: true }),
];

/** What those fields hold, as the server takes it. */
export const caseFile = async ({ cases, files }) => ({ upload: await upload(cases[0]), files: await parcels(files) });

export const train = (name) =>
  dialog({
    title: `Train ${name} on past work`,
    description: "Each case is run as a real, scored task, so this is the quick way to a tier.",
    submit: "Start training",
    body: [caseFileFields(), budgetField("For all of it. The same file again carries on where it stopped.")],
    onSubmit: async (values) => act(name, "train", { ...(await caseFile(values)), budget: values.budget }),
  });

/** @param {string} name @param {string} [skill] */
async function evolve(name, skill) {
  const { skills } = await get("/api/skills", { agent: name });
  const options = skills.toSorted((a, b) => +(b.source === "own") - +(a.source === "own")).map((each) => each.name);
  await dialog({
    title: "Evolve a skill",
    description: "Variants are bred on the development cases, and the best goes to trial.",
    submit: "Start evolving",
    body: [
      field({ name: "skill", label: "Skill", type: "select", options, value: skill, required: true }),
      field({ name: "variants", label: "Variants", type: "number", value: 8, min: 1, max: 200, step: 1 }),
      budgetField("For all of it, the trial included. Without one, 1,000,000 tokens."),
    ],
    onSubmit: (values) => act(name, "evolve", values),
  });
}

export async function signOff({ name, position: { grants } }) {
  const text = grants.length
    ? `It may then do this unasked: ${grants.join(", ")}.`
    : "Its position has no grants, so it still asks before an external call.";
  if (!(await confirm({ title: `Make ${name} Autonomous?`, text, action: "Sign off" }))) return;
  await act(name, "sign-off");
  toast(`${name} is now Autonomous.`);
}

function grant({ name, tier }) {
  const choice = ({ id, may }) =>
    h(
      "label.field.choice",
      h("input", { type: "radio", name: "tier", value: id, checked: id === tier }),
      h("span", h("strong", sentence(id)), h("span.hint", may)),
    );
  return dialog({
    title: `Grant ${name} a tier`,
    description:
      "This is audited and shown as granted, not earned. It opens a new ledger, and can be lost like any other.",
    submit: "Grant",
    body: h("div.stack.tight", { role: "radiogroup", "aria-label": "Tier" }, TIERS.map(choice)),
    onSubmit: (values) => act(name, "grant", values),
  });
}

const exportAgent = (name) =>
  dialog({
    title: `Export ${name}`,
    description: "Its position, as one YAML file. Its tier and record stay here.",
    submit: "Download",
    body: [
      field({
        name: "skills",
        label: "With its own skills",
        type: "checkbox",
        hint: "Its lessons may quote private work.",
      }),
      field({ name: "memories", label: "With its private memories", type: "checkbox" }),
    ],
    onSubmit: async (values) => download(`${name}.yaml`, (await act(name, "export", values)).text),
  });

async function retire(name) {
  const text = "It takes no more tasks, and keeps its name, record, memory and skills. You can bring it back.";
  if (await confirm({ title: `Retire ${name}?`, text, action: "Retire", danger: true })) await act(name, "retire");
}
