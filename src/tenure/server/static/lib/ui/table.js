import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { navigate } from "../router.js";

/**
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: any) => import("../dom.js").Child} cell
 * @property {boolean} [numeric] Set to the right.
 * @property {boolean} [wide] Left out on a phone.
 * @property {(row: any) => string | number} [sort] Lets people sort by it.
 */

const collator = new Intl.Collator(undefined, { numeric: true });
const compare = (a, b) => (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a ?? "", b ?? ""));

/**
 * With `href`, the first cell is a link and a click anywhere in the row follows it.
 * @param {{label?: string, columns: Column[], rows: any[], href?: (row: any) => string, empty?: any}} parts
 */
export function table({ label, columns, rows, href, empty }) {
  columns = columns.filter(Boolean);
  if (!rows.length && empty) return typeof empty === "string" ? h("p.table-empty", empty) : empty;
  const classes = (column) => [column.numeric && "numeric", column.wide && "wide"];
  const body = h("tbody", rows.map(line));
  const heads = columns.map((column, i) =>
    h(
      "th",
      { scope: "col", class: classes(column) },
      column.sort
        ? h("button", { type: "button", onclick: () => sortBy(i) }, column.label, icon("chevron-down"))
        : column.label,
    ),
  );

  function line(row) {
    const to = href?.(row);
    const cells = columns.map((column, i) =>
      h(
        "td",
        { class: classes(column) },
        to && i === 0 ? h("a.row-link", { href: to }, column.cell(row)) : column.cell(row),
      ),
    );
    const follow = (event) =>
      event.target.closest("a, button, input, select, label, [popover]") || String(getSelection()) || navigate(to);
    return h("tr", to ? { class: "linked", onclick: follow } : {}, cells);
  }

  function sortBy(i) {
    const { sort, numeric } = columns[i];
    const rising = heads[i].ariaSort ? heads[i].ariaSort === "descending" : !numeric;
    heads.forEach((head, j) => (head.ariaSort = i !== j ? null : rising ? "ascending" : "descending"));
    fill(body, rows.toSorted((a, b) => compare(sort(a), sort(b)) * (rising ? 1 : -1)).map(line));
  }

  return h("div.table", h("table", { "aria-label": label }, h("thead", h("tr", heads)), body));
}
