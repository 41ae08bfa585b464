// A workflow as a graph. It is drawn once, and then only the states of its tasks change.

import { fill, h, svg } from "../../lib/dom.js";
import { arrowKeys, duration, icon, sentence } from "../../lib/ui.js";
import { HEIGHT, layOut } from "./layout.js";

const ICONS = {
  agent: "agents",
  skill: "skills",
  tool: "tool",
  memory: "memory",
  session_search: "search",
  approval: "shield",
  notify: "bell",
  custom: "plug",
};
const MARKS = { done: "check", failed: "x", waiting: "pause", skipped: "minus", cancelled: "ban" };
const [MARGIN, SMALLEST] = [20, 0.72];
const [WIDE, NARROW] = [188, 124]; // a task
const [ROOM, LITTLE_ROOM] = [860, 420]; // for a graph of wide tasks; the latter beside an editor, or on a phone

/** What kind of task it is, in words. @param {any} task */
export const labelOf = (task) => (task.type === "tool" ? task.target : `${sentence(task.type)} ${task.target}`.trim());

/** The tasks that each one waits for. @param {any} workflow @returns {Map<string, string[]>} */
export const needsOf = ({ kind, tasks }) =>
  new Map(
    tasks.map((task, i) => [
      task.id,
      [...new Set([...task.depends_on, ...(kind === "sequential" && i ? [tasks[i - 1].id] : [])])],
    ]),
  );

/** @param {any} task @param {any} [state] */
function caption(task, state) {
  const items = state?.items;
  if (items) return `${items.filter((each) => each.status === "done").length} of ${items.length} done`;
  const took = state?.started && state.ended && duration(state.ended - state.started);
  const note =
    state?.attempts > 1
      ? `try ${state.attempts}`
      : took || (task.for_each != null && "for each") || (task.condition && "if");
  return [task.type === "agent" ? task.target : labelOf(task), note].filter(Boolean).join(" · ");
}

/** @param {any} workflow @param {{signal: AbortSignal, onSelect?: (id: string) => void}} options */
export function graph(workflow, { signal, onSelect }) {
  const roomy = layOut(needsOf(workflow), WIDE);
  const narrow = roomy.width > (onSelect && innerWidth > 760 ? ROOM : LITTLE_ROOM);
  const { width, height, nodes, edges } = narrow ? layOut(needsOf(workflow), NARROW) : roomy;
  const tasks = new Map(workflow.tasks.map((task) => [task.id, task]));
  const boxes = new Map(
    nodes.map(({ id, x, y }) => {
      const style = { left: `${x}px`, top: `${y}px`, width: `${narrow ? NARROW : WIDE}px`, height: `${HEIGHT}px` };
      const choosing = onSelect && { type: "button", onclick: () => onSelect(id) };
      return [id, h(onSelect ? "button.node" : "div.node", { style, title: id, dataset: { task: id }, ...choosing })];
    }),
  );
  const lines = edges.map(({ path }) => svg("path", { d: path }));
  const size = { width: `${width}px`, height: `${height}px` };
  const plane = h(
    "div.plane",
    { class: narrow && "narrow", style: size },
    svg("svg", { width, height, "aria-hidden": true }, lines),
    [...boxes.values()],
  );
  const element = h(
    "div.graph",
    { role: "group", "aria-label": `The tasks of ${workflow.name}`, tabindex: onSelect ? null : 0 },
    plane,
  );
  arrowKeys(element, "button.node", (box) => box.click());

  const fitting = new ResizeObserver(() => {
    plane.style.zoom = Math.max(SMALLEST, Math.min(1, (element.offsetWidth - 2 * MARGIN) / width));
    const box = (plane.querySelector("[aria-pressed=true]") ?? plane).getBoundingClientRect();
    const frame = element.getBoundingClientRect();
    element.scrollLeft += box.left + box.width / 2 - (frame.left + frame.width / 2);
  });
  fitting.observe(element);
  signal.addEventListener("abort", () => fitting.disconnect());

  /** @param {Record<string, any>} [states] By task, as a run's report has them. */
  function update(states) {
    for (const [id, box] of boxes) {
      const [task, state] = [tasks.get(id), states?.[id]];
      const [status, words] = [state?.status ?? "", caption(task, state)];
      if (box.dataset.status === status && box.querySelector("small").textContent === words) continue;
      box.dataset.status = status;
      const kind = task.type === "tool" && task.target === "shell" ? "terminal" : ICONS[task.type];
      const mark = status === "running" ? h("span.spinner") : MARKS[status] && icon(MARKS[status]);
      const text = h("span.grow", h("strong.truncate", id), h("small.truncate", words));
      fill(box, h("span.kind", icon(kind)), text, h("span.mark", mark, h("span.unseen", status)));
    }
    edges.forEach(({ from, to }, i) => {
      const passed =
        states?.[from].status === "done" && !["pending", "skipped", "cancelled"].includes(states[to].status);
      lines[i].dataset.status = passed ? (states[to].status === "running" ? "running" : "passed") : "";
    });
  }

  /** @param {string} chosen */
  function select(chosen) {
    for (const [id, box] of boxes) Object.assign(box, { ariaPressed: id === chosen, tabIndex: id === chosen ? 0 : -1 });
  }

  update();
  return { element, update, select };
}
