// One specialist's personnel file. The assistant has no position, so its page holds only the trials of your own skills.

import { get, path } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { live, pageHeader } from "../lib/ui.js";
import { mayChange } from "./parts/common.js";
import { actionsFor } from "./roster/actions.js";
import { cases } from "./roster/cases.js";
import { craft } from "./roster/craft.js";
import { overview } from "./roster/overview.js";
import { errands, liveTabs } from "./roster/parts.js";
import { position } from "./roster/position.js";
import { standingBadges } from "./roster/standing.js";

/** @param {HTMLElement} root @param {import("../lib/router.js").Visit} visit */
export default async function (root, { params, signal, me }) {
  const [may, header] = [mayChange(me), h("div")];
  let { name } = params;
  if (name === "assistant") {
    const panel = h("div.stack");
    await craft({ name, may }, panel, signal);
    const description = "Changes to your own skills that were tried, and those that wait for you.";
    return void fill(
      root,
      pageHeader({ title: "Trials", description, back: { href: "/skills", label: "Skills" } }),
      await errands(name, ["trial"], signal, may),
      panel,
    );
  }
  await live(header, "agents", signal, async () => {
    const file = await get(path`/api/agents/${name}`);
    name = file.name;
    const back = { href: "/agents", label: "Roster" };
    return pageHeader({
      title: name,
      description: h("span.clamped", file.charter),
      badges: standingBadges(file),
      back,
      actions: may && actionsFor(file),
    });
  });
  const parts = { Overview: overview, Craft: craft, Cases: cases, Position: position };
  const items = Object.entries(parts).map(([label, part]) => ({
    id: label.toLowerCase(),
    label,
    draw: (panel, shown) => part({ name, may }, panel, shown),
  }));
  fill(root, header, await errands(name, null, signal, may), liveTabs(signal, items));
}
