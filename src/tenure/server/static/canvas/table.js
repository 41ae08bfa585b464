// A table. The server filters and sorts it, so the agent reads the very rows that are shown here.

import { fill, h } from "../lib/dom.js";
import { icon, iconButton, number, plural } from "../lib/ui.js";
import { control, disputes, region, selection, setText, shown } from "./parts.js";
import { same } from "./shared.js";

const PAGE = 50;
const isNumeric = (column) => ["number", "integer"].includes(column.type);
const titleOf = (column) => column.label || column.name;

/** @param {import("./shared.js").Shared} shared @param {{kept: any}} context */
export function table(shared, { kept }) {
  const { columns } = shared.block.content;
  /** The rows on this page, by number. @type {Map<number, any>} */
  let lines = new Map();
  let [order, anchor] = [[], 0];
  kept.page ??= 0;

  const narrow = (changes, typed) => ((kept.page = 0), shared.look(changes, typed));
  const search = h("input", {
    type: "search",
    maxlength: 200,
    placeholder: "Search",
    "aria-label": "Search the table",
    dataset: { key: "search" },
    oninput: () => narrow({ search: search.value }, true),
  });
  const filtering = iconButton("filter", "Filter by column", { onclick: toggleFilters });
  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select all rows that are shown",
    onchange: () => choose(shared.block.shown_rows, all.checked),
  });
  const heads = columns.map((column) => head(shared, column, narrow));
  const filters = h(
    "tr.canvas-filters",
    h("td"),
    heads.map((each) => h("td", each.filter)),
  );
  const body = h("tbody", { onkeydown: moveInColumn, onfocusout: () => setTimeout(update) });
  const nothing = h("p.table-empty");
  const grid = h(
    "div.canvas-grid",
    { tabindex: 0, role: "group", "aria-label": "Rows" },
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          h("th.pick", all),
          heads.map((each) => each.element),
        ),
        filters,
      ),
      body,
    ),
    nothing,
  );
  const [count, errors] = [
    h("span.hint", { "aria-live": "polite" }),
    region("div.canvas-errors", { "aria-live": "polite" }),
  ];
  const turn = (by) => () => ((kept.page += by), (grid.scrollTop = 0), update());
  const [back, on] = [
    iconButton("chevron-left", "Previous rows", { small: true, onclick: turn(-1) }),
    iconButton("chevron-right", "Next rows", { small: true, onclick: turn(1) }),
  ];
  const selected = selection("Tick rows to point the agent at them.", () => shared.look({ rows: [] }));
  const disputed = disputes(shared, (key) => ({
    label: nameOf(key),
    gone: shared.stored(key) === undefined,
    focus: () => focusOn(key),
  }));

  function nameOf(key) {
    const [, row, name] = /^(\d+)\.(.*)$/s.exec(key) ?? [key, "?", key];
    const first = shown(shared.stored(`${row}.${columns[0].name}`)).slice(0, 30);
    return `${titleOf(columns.find((each) => each.name === name) ?? { name })} in row ${row}${first && name !== columns[0].name ? ` (${first})` : ""}`;
  }

  function focusOn(key) {
    const at = shared.block.shown_rows.indexOf(parseInt(key));
    if (at >= 0) kept.page = Math.floor(at / PAGE);
    update();
    [...body.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus();
  }

  function toggleFilters() {
    kept.filtering = filters.hidden;
    if (!kept.filtering) narrow({ filters: {} });
    update();
    if (kept.filtering) heads[0].filter.focus();
  }

  function choose(numbers, chosen) {
    const [had, these] = [shared.view.rows, new Set(numbers)];
    shared.look({ rows: [...had.filter((each) => !these.has(each)), ...(chosen ? numbers : [])] });
  }

  function pick(row, event) {
    const [from, to] = [
      order.indexOf(event.shiftKey && order.includes(anchor) ? anchor : row),
      order.indexOf(row),
    ].sort((a, b) => a - b);
    anchor = row;
    choose(order.slice(from, to + 1), event.target.checked);
  }

  function update() {
    const { block, view } = shared;
    const rows = block.shown_rows;
    kept.page = Math.max(0, Math.min(kept.page, Math.ceil(rows.length / PAGE) - 1));
    const [first, chosen] = [kept.page * PAGE, new Set(view.rows)];
    const page = rows.slice(first, first + PAGE);
    // A row does not jump away from under the person who is typing in it.
    if (
      !same(page, order) &&
      !(body.contains(document.activeElement) && document.activeElement.matches("[data-key]"))
    ) {
      lines = new Map(page.map((row) => [row, lines.get(row) ?? line(shared, row, pick)]));
      fill(
        body,
        [...lines.values()].map((each) => each.element),
      );
      order = page;
    }
    for (const [row, each] of lines) each.update(chosen.has(row));
    for (const each of [...heads, disputed]) each.update();
    setText(search, view.search);
    kept.filtering ||= Object.keys(view.filters).length > 0;
    [filters.hidden, filtering.ariaPressed] = [!kept.filtering, String(!!kept.filtering)];
    const ticked = rows.filter((row) => chosen.has(row)).length;
    [all.checked, all.indeterminate] = [ticked > 0 && ticked === rows.length, ticked > 0 && ticked < rows.length];
    const [total, paged] = [block.row_numbers.length, rows.length > PAGE];
    [nothing.hidden, nothing.textContent] = [rows.length > 0, total ? "No row matches." : "There are no rows."];
    const range = paged ? `${number(first + 1)}–${number(first + page.length)} of ` : "";
    const counted =
      range +
      (rows.length < total
        ? `${number(rows.length)} ${paged ? "matching" : `of ${plural(total, "row")}`}`
        : plural(total, "row"));
    if (count.textContent !== counted) count.textContent = counted;
    [back.hidden, on.hidden, back.disabled, on.disabled] = [!paged, !paged, !first, first + PAGE >= rows.length];
    selected.update(chosen.size ? `${plural(chosen.size, "row")} selected` : "");
    errors.show(block.errors, () =>
      Object.entries(block.errors).map(([key, text]) =>
        h(
          "p.canvas-error",
          icon("alert"),
          h("span", h("button.canvas-link", { type: "button", onclick: () => focusOn(key) }, nameOf(key)), `: ${text}`),
        ),
      ),
    );
  }

  const tools = h("div.canvas-tools", h("div.search.grow", icon("search"), search), filtering);
  return {
    element: h(
      "div.canvas-table",
      tools,
      disputed.element,
      grid,
      errors.element,
      h("footer", selected.element, count, back, on),
    ),
    update,
  };
}

function head(shared, column, narrow) {
  const { name } = column;
  const sorted = () => (shared.view.sort?.column === name ? shared.view.sort : null);
  const sort = () => narrow({ sort: sorted()?.descending ? null : { column: name, descending: !!sorted() } });
  const element = h(
    "th",
    { scope: "col", class: isNumeric(column) && "numeric" },
    h("button", { type: "button", onclick: sort }, h("span", titleOf(column)), icon("arrow-up")),
  );
  const filter = h("input", {
    maxlength: 200,
    size: 6,
    "aria-label": `Filter ${titleOf(column)}`,
    placeholder: isNumeric(column) ? ">5, 1..9" : "Contains",
    dataset: { key: `filter ${name}` },
    oninput: () => narrow({ filters: { ...shared.view.filters, [name]: filter.value } }, true),
  });
  function update() {
    const { filters } = shared.view;
    element.ariaSort = sorted() && (sorted().descending ? "descending" : "ascending");
    setText(filter, Object.hasOwn(filters, name) ? filters[name] : "");
  }
  return { element, filter, update };
}

function line(shared, row, pick) {
  const { columns } = shared.block.content;
  const box = h("input", { type: "checkbox", "aria-label": `Select row ${row}`, onclick: (event) => pick(row, event) });
  const cells = columns.map((column) => {
    const key = `${row}.${column.name}`;
    const editor =
      column.editable && control(shared, key, column, { inCell: true, "aria-label": `${titleOf(column)}, row ${row}` });
    const text = region("div.canvas-text");
    const element = h(
      "td",
      { class: [isNumeric(column) && "numeric", editor && "editable"] },
      (editor || text).element,
    );
    function update() {
      const value = shared.value(key);
      if (editor) editor.update();
      else text.show(value, () => (value === true ? [icon("check"), h("span.unseen", "yes")] : shown(value)));
      element.dataset.state = shared.conflicts.has(key)
        ? "conflict"
        : shared.error(key)
          ? "error"
          : shared.drafts.has(key)
            ? "person"
            : (shared.edit(key)?.by ?? "");
    }
    return { element, update };
  });
  const element = h(
    "tr",
    h("td.pick", h("label", box)),
    cells.map((each) => each.element),
  );
  function update(chosen) {
    element.classList.toggle("chosen", (box.checked = chosen));
    for (const each of cells) each.update();
  }
  return { element, update };
}

/** Up, Down and Enter go to the same cell of the next row, as in a spreadsheet. */
function moveInColumn(event) {
  const { key, target, shiftKey } = event;
  const ownsArrows = target.matches("select, textarea");
  const step =
    key === "Enter" && !target.matches("textarea")
      ? shiftKey
        ? -1
        : 1
      : ownsArrows
        ? 0
        : { ArrowUp: -1, ArrowDown: 1 }[key];
  if (!step || event.isComposing) return;
  const cell = target.closest("td");
  const next =
    cell.parentElement[step < 0 ? "previousElementSibling" : "nextElementSibling"]?.cells[cell.cellIndex].querySelector(
      "input, select, textarea",
    );
  event.preventDefault();
  next?.focus();
  next?.select?.();
}
