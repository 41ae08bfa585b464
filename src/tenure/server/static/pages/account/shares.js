// What others share with this user, and what this user shares.

import { del, get, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { avatar, badge, button, card, code, confirm, dialog, empty, live, table, time, toast } from "../../lib/ui.js";
import { actionsColumn, mayChange, twoLines } from "../parts/common.js";
import { KINDS, share } from "../parts/sharing.js";

const what = { label: "What", cell: (each) => twoLines(h("span.name", each.name), KINDS[each.kind]) };
const since = { label: "Since", wide: true, cell: (each) => time(each.created) };
const person = (name) => (name === "everyone" ? "Everyone" : h("span.row", avatar(name), name));

/** It is read before it is taken. */
async function look(offer, me) {
  const { text } = await get(`/api/shares/${offer.id}`);
  const takes = mayChange(me) && (!offer.taken || offer.outdated);
  async function take() {
    toast(`Your copy is named ${(await post(`/api/shares/${offer.id}/take`)).taken}.`);
  }
  const taking = takes && { submit: offer.taken ? "Update my copy" : "Take a copy", onSubmit: take };
  await dialog({
    title: offer.name,
    description: `${KINDS[offer.kind]}, from ${offer.owner}`,
    wide: true,
    body: code(text),
    ...taking,
  });
}

async function withdraw(offer) {
  const text = "Copies that were taken and not changed are removed too.";
  if (await confirm({ title: `Stop sharing ${offer.name}?`, text, action: "Stop sharing", danger: true }))
    await del(`/api/shares/${offer.id}`);
}

/** @param {any} me @param {AbortSignal} signal */
export async function shares(me, signal) {
  const element = h("div.stack");
  const add = (options) =>
    mayChange(me) && button("Share something", { icon: "share", onclick: () => share(), ...options });
  const copy = (offer) =>
    offer.taken
      ? badge(offer.outdated ? "Changed since" : "Taken", offer.outdated ? "warn" : "good")
      : h("span.muted", "–");
  await live(element, "shares", signal, async () => {
    const { given, received } = await get("/api/shares");
    if (!given.length && !received.length) {
      const text = "Your skills, specialists, workflows and memories are yours alone until you share one.";
      return empty({ icon: "share", title: "Nothing is shared", text, action: add({ kind: "primary" }) });
    }
    const theirs = [
      what,
      { label: "From", cell: (each) => person(each.owner) },
      { label: "Your copy", wide: true, cell: copy },
      since,
    ];
    theirs.push(
      actionsColumn((each) =>
        button("Look", { small: true, "aria-label": `Look at ${each.name}`, onclick: () => look(each, me) }),
      ),
    );
    const mine = [what, { label: "With", cell: (each) => person(each.audience) }];
    mine.push({ label: "Taken by", wide: true, cell: (each) => each.takers.join(", ") || h("span.muted", "–") }, since);
    if (mayChange(me))
      mine.push(
        actionsColumn((each) =>
          button("Stop", { small: true, "aria-label": `Stop sharing ${each.name}`, onclick: () => withdraw(each) }),
        ),
      );
    return [
      card(
        { title: "Shared with you", flush: true },
        table({ label: "Shared with you", columns: theirs, rows: received, empty: "Nothing yet." }),
      ),
      card(
        { title: "Shared by you", actions: add({ small: true }), flush: true },
        table({ label: "Shared by you", columns: mine, rows: given, empty: "Nothing yet." }),
      ),
    ];
  });
  return element;
}
