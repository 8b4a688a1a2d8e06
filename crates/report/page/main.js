// The header's controls, and the first drawing.

const searchBox = /** @type {HTMLInputElement} */ (byId("search"));

/** Names are full of brackets and stars, so the plain text matches as well as the pattern. */
function searchMatches(query = searchBox.value.trim()) {
  if (!query) return null;
  /** @type {RegExp | undefined} */
  let pattern;
  try {
    pattern = /^\[\w+\]$/.test(query) ? undefined : new RegExp(query, "i");
  } catch {
    // The text alone decides.
  }
  const text = query.toLowerCase();
  return functions.name.map((name) => name.toLowerCase().includes(text) || !!pattern?.test(name));
}

function applySearch() {
  state.matches = searchMatches();
  searchFlame();
  markFrames();
  drawTableBody();
}

function functionInAddress() {
  const id = Number(/^#f(\d+)$/.exec(location.hash)?.[1]);
  return id < functions.name.length ? id : undefined;
}

function drawAll() {
  document.body.className = `measure-${state.measure.index}`;
  byId("headline").textContent = data.inputs[state.side].quality?.headline.join(" · ") ?? "";
  const context = detail.listing?.contexts[detail.contexts.selectedIndex - 1]?.node;
  searchFlame();
  drawFlame();
  resetTable();
  const hottest = table.order.find((id) => functions.module[id] === mainModule) ?? 0;
  showFunction(functionInAddress() ?? data.selected ?? hottest, context);
}

function switchTheme() {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  style.colorScheme = (style.colorScheme || system) === "dark" ? "light" : "dark";
}

/** @param {KeyboardEvent} event */
function handleShortcut(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === searchBox) {
    if ((event.key === "Enter" || event.key === "ArrowDown") && table.order.length > 0) {
      event.preventDefault();
      selectFunction(table.order[0]);
      table.scroller.focus();
    }
    return;
  }
  const action = {
    "/": () => searchBox.select(),
    "?": () => byId("help").togglePopover(),
    m: () => advanceSwitch("measures"),
    d: () => advanceSwitch("panes"),
    n: visitNextHotRow,
  }[event.key];
  if (action) event.preventDefault();
  action?.();
}

function start() {
  const title = data.inputs.map((input) => input.title).join(" against ");
  byId("title").textContent = title;
  document.title = `${title} · runahead`;
  byId("note").textContent = data.note;
  byId("note").hidden = !data.note;
  drawQuality();
  fillSwitch("sides", ["New", "Baseline"].slice(0, data.inputs.length), (side) => {
    state.side = side;
    drawAll();
  });
  const names = data.measures.map((measure) => measure.name);
  fillSwitch("measures", names, (index) => {
    state.measure = data.measures[index];
    drawAll();
  });
  searchBox.addEventListener("input", applySearch);
  byId("theme").addEventListener("click", switchTheme);
  addEventListener("keydown", handleShortcut);
  addEventListener("hashchange", () => {
    const id = functionInAddress() ?? data.selected ?? state.selected;
    if (id !== state.selected) showFunction(id);
  });
  startFlame();
  startTable();
  startDetail();
  drawAll();
  // Back then returns to the function that the page opened on.
  data.selected = state.selected;
}

start();
