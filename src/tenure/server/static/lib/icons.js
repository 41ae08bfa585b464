// Line icons on a grid of 24.

import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const box = (x, y, w, h, r = 2) =>
  `M${x + r} ${y}h${w - 2 * r}q${r} 0 ${r} ${r}v${h - 2 * r}q0 ${r} ${-r} ${r}h${2 * r - w}q${-r} 0 ${-r} ${-r}` +
  `v${2 * r - h}q0 ${-r} ${r} ${-r}z`;
const dot = (x, y) => ring(x, y, 0.4);
const ROUND = ring(12, 12, 9);
const SHEET = "M13.5 3H7.5Q5 3 5 5.5v13Q5 21 7.5 21h9q2.5 0 2.5-2.5v-10zM13.5 3v5.5H19";
const THUMB = "M8 11l3.5-7.5q3 .5 2.5 3.5l-.5 2.5H18q2.8.2 2.3 3l-1.2 5.5Q18.6 20 16.5 20H8zM8 11H4v9h4";

const PATHS = {
  agents: `${box(4, 7, 16, 13, 4)}M12 7V3.5M9 12.5v2M15 12.5v2`,
  alert: `M10.5 4.5q1.5-2 3 0l7.5 13q1 2.5-1.5 2.5h-15Q2 20 3 17.5zM12 9.5v4${dot(12, 16.6)}`,
  "arrow-down": "M12 5v14M6 13l6 6 6-6",
  "arrow-left": "M19 12H5M11 6l-6 6 6 6",
  "arrow-right": "M5 12h14M13 6l6 6-6 6",
  "arrow-up": "M12 19V5M6 11l6-6 6 6",
  attach: "M16.5 8v8a4.5 4.5 0 0 1-9 0V6.5a3 3 0 0 1 6 0V16a1.5 1.5 0 0 1-3 0V8",
  audit: `${box(5, 3, 14, 18, 2.5)}M9 8h6M9 11.5h3M9 16l1.8 1.7L15 14`,
  ban: `${ROUND}M5.7 5.7l12.6 12.6`,
  bell: "M4.5 17.5Q6.5 15 6.5 10a5.5 5.5 0 0 1 11 0q0 5 2 7.5zM10 20.5q2 1.2 4 0",
  bolt: "M13.5 3L5 13.5h6l-.5 7.5L19 10.5h-6z",
  book: "M12 6.5Q8.5 4 3.5 5v13.5q5-1 8.5 1.5 3.5-2.5 8.5-1.5V5q-5-1-8.5 1.5V20",
  branch: `${ring(7, 5.5, 2)}${ring(7, 18.5, 2)}${ring(17, 8, 2)}M7 7.5v9M17 10q0 4-10 5`,
  calendar: `${box(4, 5, 16, 15.5, 2.5)}M4 10h16M8.5 3v4M15.5 3v4`,
  canvas: `${box(3, 4.5, 18, 15, 2.5)}M13.5 4.5v15`,
  chart: "M4 4v16h16M8 15l3.5-4.5 3 2.5L19 7",
  chat: "M7 4.5h10q3.5 0 3.5 3.5v5.5Q20.5 17 17 17h-5.5L7 20.5V17q-3.5 0-3.5-3.5V8Q3.5 4.5 7 4.5z",
  check: "M5 12.5l4.5 4.5L19 7",
  "check-circle": `${ROUND}M8 12.3l2.8 2.7L16 9.5`,
  "chevron-down": "M6.5 9.5L12 15l5.5-5.5",
  "chevron-left": "M14.5 6.5L9 12l5.5 5.5",
  "chevron-right": "M9.5 6.5L15 12l-5.5 5.5",
  "chevron-up": "M6.5 14.5L12 9l5.5 5.5",
  clock: `${ROUND}M12 7v5.3l3.3 2`,
  code: "M8 7l-5 5 5 5M16 7l5 5-5 5M13.5 5l-3 14",
  copy: `${box(8.5, 8.5, 12, 12, 2.5)}M15.5 5.5q0-2-2.5-2H6Q3.5 3.5 3.5 6v7q0 2.5 2 2.5`,
  download: "M12 4v11M7.5 10.5L12 15l4.5-4.5M4.5 19.5h15",
  edit: "M4 20l1-4.5L16 4.5q1.5-1.2 3 .5t.5 3L8.5 19zM14 6.5l3.5 3.5",
  external: "M10 5H7Q4.5 5 4.5 7.5V17q0 2.5 2.5 2.5h9.5Q19 19.5 19 17v-3M14 4h6v6M20 4l-8.5 8.5",
  eye: `M2.5 12Q6 5.5 12 5.5t9.5 6.5Q18 18.5 12 18.5T2.5 12z${ring(12, 12, 2.7)}`,
  file: SHEET,
  filter: "M4 6.5h16M7 12h10M10 17.5h4",
  flask: "M9 3.5h6M10 3.5v6L4.8 18q-1 2.5 1.7 2.5h11q2.7 0 1.7-2.5L14 9.5v-6M7 15h10",
  folder: "M3.5 7q0-2 2-2h3.7l2.3 2.5h7q2 0 2 2V17q0 2-2 2h-13q-2 0-2-2z",
  globe: `${ROUND}M3 12h18M12 3q-7.5 9 0 18M12 3q7.5 9 0 18`,
  help: `${ROUND}M9.5 9.5q.3-2.3 2.6-2.3t2.4 2.2q0 1.3-2.5 2.8v1.2${dot(12, 16.6)}`,
  history: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5M12 8v4.3l2.8 1.7",
  hook: `${ring(14, 5, 2)}M14 7v9a4.5 4.5 0 0 1-9 0v-3.5L8 15`,
  image: `${box(3.5, 4.5, 17, 15, 2.5)}${ring(9, 9.5, 1.3)}M4 17.5l4.5-3.5 3 2 4-4.5 5 4.5`,
  inbox: "M3.5 13.5l2.3-7.3Q6.3 4.5 8 4.5h8q1.7 0 2.2 1.7l2.3 7.3V17q0 2.5-2.5 2.5H6Q3.5 19.5 3.5 17zh5q.7 2.5 3.5 2.5t3.5-2.5h5",
  info: `${ROUND}M12 11v5.5${dot(12, 7.7)}`,
  key: `${ring(8, 15.5, 4)}M11 12.5L19.5 4M16.5 7l3 3M14 9.5l2 2`,
  keyboard: `${box(2.5, 6, 19, 12.5, 2.5)}M8 15h8${dot(7, 10.5)}${dot(12, 10.5)}${dot(17, 10.5)}`,
  link: "M10 14l4-4M11 7l1.7-1.7a4.2 4.2 0 0 1 6 6L17 13M13 17l-1.7 1.7a4.2 4.2 0 0 1-6-6L7 11",
  list: `M9 6.5h11M9 12h11M9 17.5h11${dot(4.5, 6.5)}${dot(4.5, 12)}${dot(4.5, 17.5)}`,
  lock: `${box(5, 10.5, 14, 10, 2.5)}M8 10.5V7.5a4 4 0 0 1 8 0v3`,
  memory: "M12 3.5L21 8l-9 4.5L3 8zM3 12.2l9 4.5 9-4.5M3 16.3l9 4.5 9-4.5",
  menu: "M4 7h16M4 12h16M4 17h16",
  minus: "M5 12h14",
  monitor: `${box(3, 4.5, 18, 12, 2.5)}M8.5 20h7M12 16.5V20`,
  moon: "M10 3.8A8.5 8.5 0 1 0 20.2 14 7.5 7.5 0 0 1 10 3.8z",
  more: `${ring(5.5, 12, 0.8)}${ring(12, 12, 0.8)}${ring(18.5, 12, 0.8)}`,
  pause: "M8.5 5.5v13M15.5 5.5v13",
  pin: "M8.5 3.5h7M10 3.5V9l-3.5 5.5h11L14 9V3.5M12 14.5V21",
  play: "M7.5 5l11.5 7-11.5 7z",
  plug: "M9 3v4.5M15 3v4.5M6 7.5h12V11a6 6 0 0 1-12 0zM12 17v4",
  plus: "M12 5v14M5 12h14",
  processes: "M2.5 12.5h4L9.5 5l5 14 3-6.5h4",
  refresh: "M20 12a8 8 0 1 1-2.5-5.8L20 8.5M20 4v4.5h-4.5",
  search: `${ring(10.5, 10.5, 6.5)}M15.5 15.5l5 5`,
  send: "M4 4.5L21 12 4 19.5 6.5 12zM6.5 12H13",
  settings: `M4 7.5h9M18 7.5h2M4 16.5h2M11 16.5h9${ring(15.5, 7.5, 2.5)}${ring(8.5, 16.5, 2.5)}`,
  share: `${ring(6, 12, 2.5)}${ring(17.5, 5.5, 2.5)}${ring(17.5, 18.5, 2.5)}M8.3 10.7l7-4M8.3 13.3l7 4`,
  shield: "M12 3q3.5 2.3 7.5 2.5V12q0 6-7.5 9-7.5-3-7.5-9V5.5Q8.5 5.3 12 3z",
  sidebar: `${box(3, 4.5, 18, 15, 2.5)}M9.5 4.5v15`,
  "sign-out": "M10 4H7Q4.5 4 4.5 6.5v11Q4.5 20 7 20h3M10 12h10.5M16.5 8l4 4-4 4",
  skills: "M10.5 5q1 7 7.5 8-6.5 1-7.5 8-1-7-7.5-8 6.5-1 7.5-8zM18.5 3v5M16 5.5h5",
  spend: `${ROUND}M14.7 9.3Q14 8 12 8q-2.7 0-2.7 2 0 1.6 2.7 2t2.7 2q0 2-2.7 2-2 0-2.7-1.3M12 6.3V8M12 16v1.7`,
  stop: box(6.5, 6.5, 11, 11),
  sun: `${ring(12, 12, 3.8)}M12 2.5v2M12 19.5v2M2.5 12h2M19.5 12h2M5.3 5.3l1.4 1.4M17.3 17.3l1.4 1.4M5.3 18.7l1.4-1.4M17.3 6.7l1.4-1.4`,
  table: `${box(3.5, 4.5, 17, 15, 2.5)}M3.5 9.5h17M3.5 14.5h17M9.5 9.5v10`,
  terminal: `${box(3, 4.5, 18, 15, 2.5)}M7 9.5l3 2.5-3 2.5M12.5 15H17`,
  "thumbs-down": "M16 13l-3.5 7.5q-3-.5-2.5-3.5l.5-2.5H6q-2.8-.2-2.3-3L4.9 6Q5.4 4 7.5 4H16zM16 13h4V4h-4",
  "thumbs-up": THUMB,
  tool: "M12 3l8 4.5v9L12 21l-8-4.5v-9z" + ring(12, 12, 2.8),
  trash: "M4.5 7h15M9.5 7V4h5v3M6.5 7l.8 11.5q.2 2 2.2 2h5q2 0 2.2-2L17.5 7M10.3 11v5.5M13.7 11v5.5",
  undo: "M8.5 5L4 9.5 8.5 14M4 9.5h10.5a5 5 0 0 1 0 10H10",
  upload: "M12 15.5v-11M7.5 9L12 4.5 16.5 9M4.5 19.5h15",
  user: `${ring(12, 8, 4)}M4.5 20.5q1-5.5 7.5-5.5t7.5 5.5`,
  users: `${ring(9, 8.5, 3.5)}M2.5 20q.8-5 6.5-5t6.5 5M15.5 5.2a3.5 3.5 0 0 1 0 6.6M18 15.3q3 1.2 3.5 4.7`,
  workflow: `${box(3, 9, 6, 6, 1.5)}${box(15, 3.5, 6, 6, 1.5)}${box(15, 14.5, 6, 6, 1.5)}M9 12h3M15 6.5h-3v11h3`,
  x: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  "x-circle": `${ROUND}M9.2 9.2l5.6 5.6M14.8 9.2l-5.6 5.6`,
};

/** Decoration: give the control that holds it a label. @param {string} name */
export function icon(name) {
  if (!(name in PATHS)) console.error(`There is no icon called "${name}".`);
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: PATHS[name] }));
}

/** The product's mark: a column that has earned its capital. */
export const logo = () =>
  svg(
    "svg.logo",
    { viewBox: "0 0 24 24", "aria-hidden": true },
    svg("rect", { width: 24, height: 24, rx: 6.5 }),
    svg("path", { d: "M6.5 7.5h11M10.2 11v6.5M13.8 11v6.5" }),
  );
