// Everything that waits for a person: one list for the tab, which the sidebar counts and the inbox shows.

import { get, onChange } from "../../lib/api.js";
import { revealed, toolLook } from "../../lib/tools.js";

/** @typedef {{key: string, kind: string, title: string, about: string, agent: string, at: number, data: any}} Item */

/** What holds up a run comes first. Each is listed again only after the changes that bear on it. */
const SOURCES = {
  approval: {
    from: "/api/approvals",
    changes: ["approvals"],
    describe: ({ id, tool, summary, task, agent, at }) => ({
      id,
      title: revealed(tool === "approval" ? summary : `${toolLook(tool).label} ${summary}`), // a workflow's question
      about: task,
      agent,
      at,
    }),
  },
  form: {
    from: "/api/forms",
    changes: ["approvals", "canvas"],
    describe: ({ conversation, id, title, since }) => ({
      id: `${conversation}:${id}`,
      title,
      about: "A form to fill in",
      agent: "",
      at: since,
    }),
  },
  review: {
    from: "/api/reviews",
    changes: ["reviews"],
    describe: ({ run, task, answer, agent, at }) => ({ id: run, title: task, about: answer, agent, at }),
  },
  proposal: {
    from: "/api/proposals",
    changes: ["agents", "skills"],
    describe: ({ id, why, agent, created }) => ({
      id,
      title: "A change to its skills",
      about: why,
      agent,
      at: created,
    }),
  },
};

/** @type {Map<string, Item[]>} */
const lists = new Map(Object.keys(SOURCES).map((kind) => [kind, []]));
const asked = new Map();

/** Sends "change". */
export const inbox = new EventTarget();

export const waiting = () => [...lists.values()].flat();

/** @param {string} kind */
export async function reload(kind) {
  const { from, describe } = SOURCES[kind];
  asked.set(kind, get(from));
  let [awaited, found] = [null, []];
  while (awaited !== asked.get(kind)) found = await (awaited = asked.get(kind)); // an earlier answer may come last
  lists.set(
    kind,
    found.map((data) => {
      const { id, ...shown } = describe(data);
      return { key: `${kind}:${id}`, kind, data, ...shown };
    }),
  );
  inbox.dispatchEvent(new Event("change"));
}

export const reloadAll = () => Promise.all(Object.keys(SOURCES).map(reload));

/** Keeps the list current for as long as the tab lives. */
export function keepWaiting() {
  for (const [kind, { changes }] of Object.entries(SOURCES)) onChange(changes, () => reload(kind));
}
