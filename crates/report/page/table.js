// The sortable table of functions. Rows are made as the reader scrolls to them.

const PAGE_ROWS = 100;

/**
 * @typedef {object} Column
 * @property {string} name
 * @property {Measure} [measure]
 * @property {(id: number) => number | string} key Numbers sort largest first.
 * @property {(id: number) => HTMLElement} cell
 */

/** @param {string} name @param {Figures} figures @param {Measure} measure @returns {Column} */
function shareColumn(name, figures, measure) {
  const key = (/** @type {number} */ id) => shareOf(weightOf(figures, id, measure), measure);
  const className = `number measure-${measure.index}`;
  const cell = (/** @type {number} */ id) => element("td", className, percent(key(id)));
  return { name, measure, key, cell: (id) => withBar(cell(id), key(id)) };
}

/** @param {Figures} figures @param {Measure} measure @returns {Column} */
function changeColumn(figures, measure) {
  return {
    name: "Change",
    measure,
    key: (id) => Math.abs(changeOf(figures, id, measure)),
    cell: (id) => changeElement("td", changeOf(figures, id, measure), measure),
  };
}

/** @param {number} id */
function nameCell(id) {
  const module = data.modules[functions.module[id]];
  const isObvious = functions.module[id] === mainModule || functions.name[id].startsWith(module);
  const tags = [functions.called[id] ? "" : "inlined", isObvious ? "" : module];
  const link = functionLink(id);
  link.tabIndex = -1;
  const marks = tags.filter(Boolean).map((tag) => element("span", "tag", tag));
  return element("td", "function", element("div", "", link, ...marks));
}

/** A comparison has twice the columns, so it shows one measure at a time. @returns {Column[]} */
function tableColumns() {
  const parts = Object.entries({ Self: functions.own, Total: functions.total });
  const calls = functions.calls[state.side];
  return [
    { name: "Function", key: (id) => functions.name[id], cell: nameCell },
    ...(isComparison ? [state.measure] : data.measures).flatMap((measure) =>
      parts.flatMap(([name, figures]) => [
        shareColumn(name, figures, measure),
        ...(isComparison ? [changeColumn(figures, measure)] : []),
      ]),
    ),
    {
      name: "Calls",
      key: (id) => calls[id],
      cell: (id) => element("td", "number quiet", compact(calls[id])),
    },
  ];
}

const table = {
  head: /** @type {HTMLTableSectionElement} */ (document.querySelector("#table thead")),
  body: /** @type {HTMLTableSectionElement} */ (document.querySelector("#table tbody")),
  scroller: byId("table-scroller"),
  /** @type {Column[]} */
  columns: [],
  sortedBy: 0,
  isReversed: false,
  /** The functions that the search matches, in order. @type {number[]} */
  order: [],
};

/** Starts over, sorted by self in the chosen measure, or by its change. */
function resetTable() {
  table.columns = tableColumns();
  const first = table.columns.findIndex((column) => column.measure === state.measure);
  table.sortedBy = first + Number(isComparison);
  table.isReversed = false;
  drawTableHead();
  drawTableBody();
}

function drawTableHead() {
  const groups = element("tr", "groups");
  const names = element("tr", "");
  table.columns.forEach(({ name, measure }, index) => {
    if (!measure || table.columns[index - 1].measure !== measure) {
      const group = element("th", measure ? `measure-${measure.index}` : "", measure?.name ?? "");
      group.colSpan = measure ? table.columns.filter((c) => c.measure === measure).length : 1;
      groups.append(group);
    }
    const button = element("button", "", name);
    button.addEventListener("click", () => {
      table.isReversed = table.sortedBy === index && !table.isReversed;
      table.sortedBy = index;
      drawTableBody();
    });
    names.append(element("th", index === 0 ? "function" : "number", button));
  });
  table.head.replaceChildren(groups, names);
}

function drawTableBody() {
  const keys = functions.name.map((_, id) => table.columns[table.sortedBy].key(id));
  const isAscending = (typeof keys[0] === "string") !== table.isReversed;
  const total = functions.total[state.side][state.measure.index];
  const sign = isAscending ? 1 : -1;
  table.order = [...keys.keys()].filter((id) => state.matches?.[id] ?? true);
  table.order.sort((a, b) => {
    if (keys[a] === keys[b]) return total[b] - total[a];
    return keys[a] < keys[b] ? -sign : sign;
  });
  [...table.head.rows[1].cells].forEach((cell, index) => {
    cell.ariaSort = index === table.sortedBy ? (isAscending ? "ascending" : "descending") : null;
  });
  const [shown, all] = [table.order, keys].map((list) => list.length.toLocaleString("en"));
  byId("function-count").textContent = state.matches ? `${shown} of ${all}` : all;
  table.body.replaceChildren();
  table.scroller.scrollTop = 0;
  addTableRows();
  markSelectedRow();
}

function addTableRows() {
  const start = table.body.rows.length;
  for (const id of table.order.slice(start, start + PAGE_ROWS)) {
    const row = element("tr", "", ...table.columns.map((column) => column.cell(id)));
    row.classList.toggle("selected", id === state.selected);
    row.addEventListener("click", () => selectFunction(id));
    table.body.append(row);
  }
}

function markSelectedRow() {
  table.body.querySelector(".selected")?.classList.remove("selected");
  const row = table.body.rows[table.order.indexOf(state.selected)];
  row?.classList.add("selected");
  return row;
}

/** @param {KeyboardEvent} event */
function moveInTable(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step) return;
  event.preventDefault();
  const at = table.order.indexOf(state.selected);
  const index = at < table.body.rows.length ? Math.max(at + step, 0) : 0;
  if (index >= table.order.length) return;
  if (index === table.body.rows.length) addTableRows();
  showFunction(table.order[index]);
  history.replaceState(null, "", `#f${state.selected}`);
}

function startTable() {
  const { scroller } = table;
  scroller.tabIndex = 0;
  scroller.addEventListener("keydown", moveInTable);
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) addTableRows();
  });
}
