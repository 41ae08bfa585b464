// One schedule, and what came of each of its slots.

import { advised } from "../lib/advice.js";
import { get, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import {
  button,
  card,
  facts,
  isNear,
  live,
  menu,
  money,
  notice,
  number,
  pageHeader,
  sentence,
  table,
  time,
  worded,
} from "../lib/ui.js";
import { asText, mayChange, outcome, ruleList, runAddress, twoLines, unlessWorking } from "./parts/common.js";
import { actionsOn, subject } from "./schedules/actions.js";
import { MISSED, onTheClock, OVERLAP, span } from "./schedules/form.js";

const DELIVERY = { delivered: "Sent to", pending: "Not yet sent to", failed: "Could not be sent to" };

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, signal, me }) {
  const address = path`/api/schedules/${params.id}`;
  const showing = new AbortController();
  const body = root.appendChild(h("div.stack"));
  const then = (removed) => (removed ? (showing.abort(), navigate("/schedules")) : draw());
  const draw = await live(body, ["schedules", "notifications"], AbortSignal.any([signal, showing.signal]), async () => {
    const [schedule, slots] = await Promise.all([get(address), get(`${address}/history`, { limit: 100 })]);
    const { run, toggle, edit, remove } = actionsOn(me, schedule, then);
    const buttons = [edit, toggle, run].map(
      (each) =>
        each && button(each.label, { icon: each.icon, onclick: each.onclick, kind: each === run ? "primary" : null }),
    );
    return [
      pageHeader({
        title: schedule.name,
        badges: outcome(schedule.state),
        description: `${sentence(schedule.schedule)} · ${schedule.timezone}`,
        back: { href: "/schedules", label: "Schedules" },
        actions: mayChange(me) && [buttons, menu([remove])],
      }),
      schedule.why && notice("warn", h("strong", "It was paused. "), worded(advised(schedule.why))),
      schedule.next && (await unlessWorking(me, "it will not run at its time")),
      h(
        "div.columns",
        h("div.stack", work(schedule), history(slots)),
        h("div.stack", coming(schedule), settings(schedule)),
      ),
    ];
  });
}

function work(schedule) {
  const grants = ["Grants", ruleList(schedule.allow) || "None"];
  if (!schedule.workflow) return card({ title: "Task" }, h("p.prewrap", subject(schedule)), facts([grants]));
  const inputs = Object.entries(schedule.inputs).map(([name, value]) => [name, asText(value)]);
  const isFile = /[./]/.test(schedule.workflow);
  const name = isFile
    ? schedule.workflow
    : h("a", { href: path`/workflows/${schedule.workflow.split("@")[0]}` }, schedule.workflow);
  return card({ title: "Workflow" }, facts([["Name", name], ...inputs, grants]));
}

const coming = ({ upcoming }) =>
  upcoming.length > 0 &&
  card(
    { title: "Next runs" },
    upcoming.map((at) => h("div.spread", h("span", onTheClock(at)), isNear(at) && h("span.muted", time(at)))),
  );

const settings = (schedule) =>
  card(
    { title: "Settings" },
    facts([
      ["Agent", !schedule.workflow && schedule.agent],
      ["Mode", schedule.mode ?? "As its tier allows"],
      ["Model", schedule.model],
      ["Budget", schedule.budget !== null && `${money(schedule.budget)} a run`],
      ["Result to", schedule.deliver || "Your usual destination"],
      ["If still running", OVERLAP[schedule.overlap]],
      [`If ${span(schedule.grace)} late`, MISSED[schedule.missed]],
    ]),
  );

function history(slots) {
  function note({ detail, delivery, slots: count, through }) {
    const sent =
      delivery && `${DELIVERY[delivery.state]} ${delivery.destination}${delivery.error && `: ${delivery.error}`}`;
    return twoLines(
      worded(`${count > 1 ? `${number(count)} slots, through ${onTheClock(through)}. ` : ""}${detail}`),
      sent,
    );
  }
  const columns = [
    { label: "Slot", cell: (slot) => h("time", { datetime: slot.slot }, onTheClock(slot.slot)) },
    { label: "Outcome", cell: (slot) => outcome(slot.outcome) },
    { label: "Note", cell: note },
  ];
  const href = (slot) => slot.run && runAddress(slot.run);
  return card(
    { title: "History", flush: true },
    table({ label: "History", columns, rows: slots, href, empty: "It has not run yet." }),
  );
}
