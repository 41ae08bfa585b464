// The schedules.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { navigate, setQuery } from "../lib/router.js";
import { attempt, button, empty, live, menu, pageHeader, table, time } from "../lib/ui.js";
import { actionsColumn, mayChange, outcome, twoLines, unlessWorking } from "./parts/common.js";
import { actionsOn, subject } from "./schedules/actions.js";
import { editSchedule } from "./schedules/form.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { query, signal, me }) {
  async function add(from) {
    const made = await editSchedule(me, from);
    if (made) navigate(`/schedules/${made.id}`);
  }
  const create = () =>
    mayChange(me) && button("New schedule", { icon: "plus", kind: "primary", onclick: () => add({}) });
  const body = h("div.stack");
  root.append(
    pageHeader({
      title: "Schedules",
      description: "Tasks and workflows that run at set times, and send you the result.",
      actions: create(),
    }),
    body,
  );

  const draw = await live(body, "schedules", signal, async () => {
    const schedules = await get("/api/schedules");
    const list = table({
      label: "Schedules",
      rows: schedules,
      href: (schedule) => `/schedules/${schedule.id}`,
      columns: [
        {
          label: "Name",
          cell: (schedule) => twoLines(schedule.name, subject(schedule)),
          sort: (schedule) => schedule.name,
        },
        { label: "When", wide: true, cell: (schedule) => twoLines(schedule.schedule, schedule.timezone) },
        {
          label: "Next",
          cell: (schedule) => (schedule.next ? time(schedule.next) : outcome(schedule.state)),
          sort: (schedule) => Date.parse(schedule.next) || Infinity,
        },
        {
          label: "Last",
          wide: true,
          cell: (schedule) => (schedule.last ? outcome(schedule.last) : h("span.muted", "–")),
        },
        mayChange(me) &&
          actionsColumn((schedule) =>
            menu(Object.values(actionsOn(me, schedule, () => draw())), { label: `Actions for ${schedule.name}` }),
          ),
      ],
      empty: empty({
        icon: "calendar",
        title: "Nothing is scheduled",
        text: "Say when in plain words, such as “every weekday at 9am”. You can also ask for a reminder or a digest in the chat.",
        action: create(),
      }),
    });
    return [schedules.some((each) => each.next) && (await unlessWorking(me, "nothing runs at its time")), list];
  });

  if (query.has("workflow") && mayChange(me)) {
    setQuery({ workflow: null });
    attempt(() => add({ workflow: query.get("workflow"), inputs: {} }));
  }
}
