// Dialogs that hire a specialist.

import { get, path, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { upload } from "../../lib/files.js";
import { navigate } from "../../lib/router.js";
import { dialog, field, toast } from "../../lib/ui.js";

const PROSE = ["charter", "declines", "instructions"];

/** The fields that say what a position is for. @param {Record<string, any>} values */
export const proseFields = ({ charter, declines, instructions }) => [
  field({
    name: "charter",
    label: "Charter",
    type: "textarea",
    value: charter,
    required: true,
    maxlength: 2000,
    rows: 3,
    placeholder: "Checks invoices against orders, and reports what differs.",
    hint: "What it takes on. The assistant delegates by this, so put the gist first.",
  }),
  field({
    name: "declines",
    label: "Declines",
    type: "textarea",
    value: declines,
    maxlength: 2000,
    rows: 2,
    hint: "What it hands back.",
  }),
  field({
    name: "instructions",
    label: "Instructions",
    type: "textarea",
    value: instructions,
    maxlength: 20000,
    rows: 5,
    hint: "How it works.",
  }),
];

/** @param {string} [first] The template to start from. */
export async function hire(first = "") {
  const templates = await get("/api/agent-templates");
  const named = (name) => templates.find((each) => each.name === name) ?? {};
  let [chosen, options] = [
    named(first),
    [{ value: "", label: "A blank charter" }, ...templates.map((each) => each.name)],
  ];
  function choose({ target }) {
    const template = named(target.value);
    for (const key of ["name", ...PROSE]) {
      const control = target.form.elements[key];
      if (control.value === (chosen[key] ?? "")) control.value = template[key] ?? ""; // what was typed stays
    }
    chosen = template;
  }
  const hired = await dialog({
    title: "Hire a specialist",
    description: "It starts as a Student, who changes nothing real.",
    wide: true,
    submit: "Hire",
    body: [
      h(
        "div.grid",
        field({ name: "template", label: "Start from", type: "select", value: first, options, onchange: choose }),
        field({
          name: "name",
          label: "Name",
          value: chosen.name,
          required: true,
          maxlength: 40,
          placeholder: "invoice-clerk",
        }),
      ),
      proseFields(chosen),
      field({
        name: "check",
        label: "Check",
        class: "mono",
        placeholder: "./verify.sh",
        hint: "A command that gets each answer on stdin, and exits with 0 if it is right. Without one, it earns by your reviews.",
      }),
    ],
    onSubmit: ({ check, template, ...values }) =>
      post("/api/agents", { ...values, template: template || null, checks: check.trim() ? [check] : null }),
  });
  if (!hired) return;
  toast(`${hired.name} is hired, as a Student.`);
  navigate(path`/agents/${hired.name}`);
}

export async function importAgent() {
  const hired = await dialog({
    title: "Import a specialist",
    description: "It starts as a Student, since a tier is earned on your own work.",
    submit: "Import",
    body: [
      field({
        name: "file",
        label: "Position file",
        type: "file",
        accept: ".yaml,.yml",
        required: true,
        hint: "With any memories and skills in it. Its skills are scanned first.",
      }),
      field({ name: "name", label: "Name", maxlength: 40, hint: "By default, the one in the file." }),
    ],
    onSubmit: async ({ file, name }) =>
      post("/api/agents", { upload: await upload(file[0]), name: name.trim() || null }),
  });
  if (!hired) return;
  toast(`${hired.name} is hired. Read the checks and grants that it brings.`);
  if (hired.warnings.length) toast(`The scanner warns of ${hired.warnings.join("; ")}`, "warn");
  navigate(`${path`/agents/${hired.name}`}?tab=position`);
}
