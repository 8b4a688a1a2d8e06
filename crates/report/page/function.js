// The selected function: its figures, callers, callees, calling contexts and listing.

const MAX_NEIGHBOURS = 200;
const MAX_CONTEXT_FRAMES = 6;

const detail = {
  contexts: /** @type {HTMLSelectElement} */ (byId("contexts")),
  /** @type {Listing | null} */
  listing: null,
  prefersCode: false,
};

/** Shows a function, and adds it to the history. @param {number} id @param {number} [node] */
function selectFunction(id, node) {
  showFunction(id, node);
  if (location.hash !== `#f${id}`) history.pushState(null, "", `#f${id}`);
}

/** @param {number} id @param {number} [node] The stack whose counts to show, if they were kept. */
function showFunction(id, node = ROOT) {
  state.selected = id;
  byId("function-name").textContent = functions.name[id];
  byId("function-name").title = functions.name[id];
  const calls = functions.calls[state.side][id];
  const facts = [
    `self ${amount(weightOf(functions.own, id))}`,
    `total ${amount(weightOf(functions.total, id))}`,
    calls ? `${compact(calls)} calls` : "",
    functions.called[id] ? "" : "inlined",
    data.modules[functions.module[id]],
  ];
  byId("function-summary").textContent = facts.filter(Boolean).join(" · ");
  drawNeighbours("callers", edges.callee, edges.caller);
  drawNeighbours("callees", edges.caller, edges.callee);

  detail.listing = embedded(`listing-${state.side}-${id}`);
  drawContexts(stackOf(node).find((frame) => !nodes.inlined[frame]));
  const hasBoth = Boolean(detail.listing?.source.length && detail.listing.code.length);
  const choose = (/** @type {number} */ index) => {
    detail.prefersCode = index === 1;
    drawPane();
  };
  fillSwitch("panes", hasBoth ? ["Source", "Disassembly"] : [], choose, Number(detail.prefersCode));
  drawPane();
  markFrames();
  const row = markSelectedRow();
  if (row) reveal(table.scroller, row);
}

/** @param {string} list @param {number[]} near The selected function's end of each edge. @param {number[]} far */
function drawNeighbours(list, near, far) {
  const calls = edges.calls[state.side];
  const total = edges.total[state.side][state.measure.index];
  const found = [...near.keys()].filter((edge) => near[edge] === state.selected);
  found.sort((a, b) => total[b] - total[a] || calls[b] - calls[a]);
  const whole = weightOf(functions.total, state.selected) || 1;
  const items = found.slice(0, MAX_NEIGHBOURS).map((edge) => {
    const count = calls[edge] ? `${compact(calls[edge])} calls` : "";
    return element(
      "li",
      "",
      withBar(element("span", "number", percent(shareOf(total[edge]))), total[edge] / whole),
      isComparison ? changeElement("span", changeOf(edges.total, edge)) : "",
      functionLink(far[edge]),
      element("span", "quiet", edges.called[edge] ? count : "inlined"),
    );
  });
  const rest = found.length - items.length;
  if (rest > 0) items.push(element("li", "quiet", `and ${rest} more`));
  byId(list).replaceChildren(...(items.length ? items : [element("li", "quiet", "none")]));
}

/** @param {number} [chosen] */
function drawContexts(chosen) {
  const options = (detail.listing?.contexts ?? []).map(({ node, total }) => {
    const stack = stackOf(node);
    const names = stack.slice(0, MAX_CONTEXT_FRAMES).map(nodeName);
    if (stack.length > names.length) names.push("…");
    const share = percent(shareOf(total[state.measure.index])) || "0%";
    return new Option(`${share}  ${names.join(" ← ")}`, "", false, node === chosen);
  });
  detail.contexts.replaceChildren(new Option("All calling contexts"), ...options);
  detail.contexts.disabled = options.length === 0;
}

function drawPane() {
  const { source = [], code = [] } = detail.listing ?? {};
  const view = detail.contexts.selectedIndex;
  const inContext = detail.listing?.contexts[view - 1]?.total[state.measure.index];
  const whole = (inContext ?? weightOf(functions.total, state.selected)) || 1;
  if (code.length > 0 && (detail.prefersCode || source.length === 0)) {
    drawListing(code, view, whole, CODE_TOKENS);
  } else if (source.length > 0) {
    drawListing(source, view, whole, SOURCE_TOKENS);
  } else if (functions.total[state.side].every((total) => total[state.selected] === 0)) {
    showInPlaceOfListing(`${data.inputs[state.side].title} has no counts for this function.`);
  } else if (detail.listing) {
    showInPlaceOfListing("There is no source or code for this function.");
  } else {
    showInPlaceOfListing(
      "Only the hottest functions have their listings here. runahead report --function shows any.",
    );
  }
  byId("next-hot").hidden = listing.hotRows.length < 2;
}

function startDetail() {
  listing.box.tabIndex = 0;
  detail.contexts.addEventListener("change", drawPane);
  byId("next-hot").addEventListener("click", visitNextHotRow);
}
