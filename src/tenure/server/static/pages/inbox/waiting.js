// Everything that waits for a person, as one list.

import { get } from "../../lib/api.js";

/** @typedef {{key: string, kind: string, title: string, about: string, agent: string, at: number, data: any}} Item */

/** @type {Record<string, [string, (data: any) => any]>} Where each kind is listed, and how one is described. */
const SOURCES = {
  approval: ["/api/approvals", (a) => ({ id: a.id, title: `${a.tool} ${a.summary}`, about: a.task, agent: a.agent, at: a.at })],
  form: ["/api/forms", (f) => ({ id: `${f.conversation}:${f.id}`, title: f.title, about: "A form to fill in", at: f.since })],
  review: ["/api/reviews", (r) => ({ id: r.run, title: r.task, about: r.answer, agent: r.agent, at: r.at })],
  proposal: ["/api/proposals", (p) => ({ id: p.id, title: `A change to ${p.agent}'s craft`, about: p.why, agent: p.agent, at: p.created })],
};

/** The kinds of change after which the list may differ. */
export const CHANGES = ["approvals", "conversations", "reviews", "agents"];

/** What holds up a run comes first. @returns {Promise<Item[]>} */
export async function waiting() {
  const lists = Object.entries(SOURCES).map(async ([kind, [from, describe]]) =>
    (await get(from)).map((data) => {
      const { id, ...shown } = describe(data);
      return { key: `${kind}:${id}`, kind, data, ...shown };
    }),
  );
  return (await Promise.all(lists)).flat();
}
