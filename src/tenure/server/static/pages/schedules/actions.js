// What can be done with a schedule.

import { del, path, post } from "../../lib/api.js";
import { confirm, toast } from "../../lib/ui.js";
import { editSchedule } from "./form.js";

/** What it does, in a line. @param {any} schedule */
export function subject({ task, workflow, agent, evolve }) {
  return task || (workflow && `Workflow ${workflow}`) || (evolve ? `${agent} evolves ${evolve}` : `${agent} learns`);
}

/** As items of a menu. @param {any} me @param {any} schedule @param {(removed?: boolean) => any} then */
export function actionsOn(me, schedule, then) {
  const address = path`/api/schedules/${schedule.id}`;
  const doing = (what, said) => async () => {
    await post(`${address}/${what}`);
    toast(said);
    await then();
  };
  async function remove() {
    const text = "Its history goes with it. Its runs stay in the journal.";
    if (!(await confirm({ title: `Delete ${schedule.name}?`, text, action: "Delete", danger: true }))) return;
    await del(address);
    toast(`Deleted ${schedule.name}.`);
    await then(true);
  }
  const toggles = {
    active: { label: "Pause", icon: "pause", onclick: doing("pause", `Paused ${schedule.name}.`) },
    paused: { label: "Resume", icon: "play", onclick: doing("resume", `Resumed ${schedule.name}.`) },
  };
  return {
    run: {
      label: "Run now",
      icon: "bolt",
      onclick: doing("run", `Started ${schedule.name}. Its next run stays where it is.`),
    },
    toggle: toggles[schedule.state],
    edit: { label: "Edit", icon: "edit", onclick: async () => (await editSchedule(me, schedule)) && then() },
    remove: { label: "Delete", icon: "trash", danger: true, onclick: remove },
  };
}
