// The flame graph. The library is given only the frames that are wide enough to see at the present
// zoom, so that its cost does not follow the size of the recording.

const FRAME_HEIGHT = 19;
const MIN_FRAME_WIDTH = 2;
const MAX_FRAMES = 4000;
const MAX_DEPTH = 200;
/** The frames that stay in view above the one that is zoomed to. */
const MAX_ANCESTORS = 5;
/** The graph opens scrolled past a longer trunk than this, such as Rust's start-up code. */
const MAX_TRUNK = 6;
/** Narrow siblings are drawn as one frame, this many at a time. */
const GROUP_SIZE = 100;

/** @type {number[][]} */
const childrenOf = [];
for (let node = ROOT + 1; node < nodes.parent.length; node++) {
  childrenOf[nodes.parent[node]] ??= [];
  childrenOf[nodes.parent[node]].push(node);
}

const flame = {
  box: byId("flame"),
  /** @type {Span} */
  zoom: { node: ROOT },
  /** Where the keyboard is. @type {Frame | undefined} */
  cursor: undefined,
  /** @type {Map<Frame, SVGGElement>} */
  drawn: new Map(),
  /** Whether each node or anything under it matches the search. */
  leadsToMatch: new Uint8Array(),
  summary: "",
};

/** @param {Span} span @param {Frame} [parent] @returns {Frame} */
function makeFrame({ node, siblings }, parent) {
  const value = (siblings ?? [node]).reduce((sum, each) => sum + weightOf(nodeTotals, each), 0);
  const name = siblings ? `${siblings.length} narrow frames` : nodeName(node);
  const frame = { node, siblings, name, value, children: [], parent };
  parent?.children.push(frame);
  return frame;
}

/** Adds the callees of `zoomed` level by level, the widest first. @param {Frame} zoomed */
function addCallees(zoomed) {
  const narrowest = (zoomed.value * MIN_FRAME_WIDTH) / flame.box.clientWidth;
  const total = nodeTotals[state.side][state.measure.index];
  let [level, count] = [[zoomed], 0];
  for (let depth = 0; depth < MAX_DEPTH && count < MAX_FRAMES; depth++) {
    for (const frame of level.filter((each) => each === zoomed || !each.siblings)) {
      const callees = (frame.siblings ?? childrenOf[frame.node] ?? []).filter((n) => total[n] > 0);
      callees.sort((a, b) => total[b] - total[a]);
      const wide = callees.filter((node) => total[node] >= narrowest);
      for (const node of wide) makeFrame({ node }, frame);
      // Groups grow until they can be seen, but one is never all that it was zoomed in on.
      const narrow = callees.slice(wide.length);
      const size = Math.max(GROUP_SIZE, Math.ceil(narrow.length / GROUP_SIZE));
      for (let start = 0; start < narrow.length; start += size) {
        const group = { node: frame.node, siblings: narrow.slice(start, start + size) };
        if (makeFrame(group, frame).value < narrowest) frame.children.pop();
      }
    }
    level = level.flatMap((frame) => frame.children);
    count += level.length;
  }
}

/** How many frames under `root` are over half as wide as it is. @param {Frame} root */
function trunkDepth(root) {
  let depth = 0;
  for (let frame = root.children[0]; frame?.value > root.value / 2; frame = frame.children[0]) {
    depth++;
  }
  return depth;
}

function drawFlame() {
  if (weightOf(nodeTotals, flame.zoom.node) === 0) flame.zoom = { node: ROOT };
  const path = [...stackOf(flame.zoom.node), ROOT].slice(flame.zoom.siblings ? 0 : 1);
  /** @type {Frame | undefined} */
  let above;
  for (const node of path.slice(0, MAX_ANCESTORS).reverse()) {
    above = Object.assign(makeFrame({ node }, above), { fade: true });
  }
  const zoomed = makeFrame(flame.zoom, above);
  addCallees(zoomed);
  let root = zoomed;
  while (root.parent) root = root.parent;

  const graph = d3
    .flamegraph()
    .width(flame.box.clientWidth)
    .cellHeight(FRAME_HEIGHT)
    .inverted(true)
    .transitionDuration(0)
    .label((node) => describeFrame(node.data))
    .onHover((node) => showFrameDetails(node.data))
    .onClick((node) => zoomTo(node.data));
  const canvas = element("div", "");
  flame.box.replaceChildren(canvas);
  flame.drawn.clear();
  d3.select(canvas)
    .datum(root)
    .call(graph)
    .selectAll("g")
    .each(function (node) {
      flame.drawn.set(node.data, this);
      colourFrame(node.data, this);
      // The library would let each frame grow from nothing.
      this.querySelector("rect")?.setAttribute("width", this.getAttribute("width") ?? "0");
    });
  flame.cursor = zoomed;
  flame.box.scrollTop = above ? 0 : Math.max(trunkDepth(zoomed) - MAX_TRUNK, 0) * FRAME_HEIGHT;
  byId("reset-zoom").hidden = !above;
  markFrames();
}

/** The module that ran most, whose frames get the measure's colour. */
const mainModule = (() => {
  const sums = data.modules.map(() => 0);
  functions.module.forEach((module, id) => {
    sums[module] += weightOf(functions.own, id);
  });
  return sums.indexOf(Math.max(...sums));
})();

/** @param {Frame} frame @param {SVGGElement} shape */
function colourFrame({ node, siblings }, shape) {
  const id = siblings ? -1 : nodes.function[node];
  let [kind, tone] = ["plain", 0];
  if (id >= 0 && isComparison) {
    const [subject, baseline] = comparable(nodeTotals, node);
    kind = subject > baseline ? "more" : "less";
    tone = Math.abs(subject - baseline) / Math.max(subject, baseline);
  } else if (id >= 0) {
    kind = nodes.inlined[node] ? "inlined" : "called";
    if (functions.module[id] !== mainModule) kind = "library";
    // Neighbours differ in shade, and a function has the same shade everywhere.
    tone = (id * 0.618034) % 1;
  }
  shape.dataset.kind = kind;
  shape.style.setProperty("--tone", tone.toFixed(2));
}

/** Shows the search, the selected function and the cursor. */
function markFrames() {
  for (const [frame, shape] of flame.drawn) {
    const id = frame.siblings ? -1 : nodes.function[frame.node];
    const hidden = frame.siblings ?? (frame.children.length ? [] : [frame.node]);
    const isMatch = state.matches?.[id] === true;
    const hidesMatch = !isMatch && hidden.some((node) => flame.leadsToMatch[node]);
    shape.classList.toggle("match", isMatch);
    shape.classList.toggle("hides-match", hidesMatch);
    shape.classList.toggle("selected", id >= 0 && id === state.selected);
    shape.classList.toggle("cursor", frame === flame.cursor);
  }
  flame.box.classList.toggle("searching", state.matches !== null);
  showFrameDetails();
}

/** Finds the stacks that the search matches, and their share of the whole. */
function searchFlame() {
  const { matches } = state;
  const count = matches ? nodes.parent.length : 0;
  const isUnderMatch = new Uint8Array(count);
  let sum = 0;
  flame.leadsToMatch = new Uint8Array(count);
  for (let node = ROOT + 1; node < count; node++) {
    flame.leadsToMatch[node] = Number(matches?.[nodes.function[node]] === true);
    isUnderMatch[node] = isUnderMatch[nodes.parent[node]] | flame.leadsToMatch[node];
    if (isUnderMatch[node]) sum += weightOf(nodes.own, node);
  }
  for (let node = count - 1; node > ROOT; node--) {
    flame.leadsToMatch[nodes.parent[node]] |= flame.leadsToMatch[node];
  }
  flame.summary = matches ? `Matches and their callees: ${amount(sum)}` : "";
}

/** @param {Frame} frame */
function describeFrame({ node, siblings, name, value }) {
  const parts = [`total ${amount(value)}`];
  if (!siblings) {
    parts.push(`self ${amount(weightOf(nodes.own, node))}`);
    if (isComparison) parts.push(changeText(changeOf(nodeTotals, node)));
    if (nodes.inlined[node]) parts.push("inlined");
    parts.push(data.modules[functions.module[nodes.function[node]]]);
  }
  return [...parts, name].filter(Boolean).join(" · ");
}

/** @param {Frame} [frame] */
function showFrameDetails(frame) {
  byId("frame-details").textContent = frame ? describeFrame(frame) : flame.summary;
}

/** @param {Span} span */
function zoomTo({ node, siblings }) {
  flame.zoom = { node, siblings };
  drawFlame();
  if (!siblings && nodes.function[node] >= 0) selectFunction(nodes.function[node], node);
}

/** @param {KeyboardEvent} event */
function moveInFlame(event) {
  const { cursor } = flame;
  if (!cursor) return;
  const siblings = cursor.parent?.children ?? [];
  /** @type {Record<string, Frame | undefined>} */
  const moves = {
    ArrowUp: cursor.parent,
    ArrowDown: cursor.children[0],
    ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
    ArrowRight: siblings[siblings.indexOf(cursor) + 1],
  };
  if (event.key in moves) {
    flame.cursor = moves[event.key] ?? cursor;
    markFrames();
    showFrameDetails(flame.cursor);
    reveal(flame.box, flame.drawn.get(flame.cursor) ?? flame.box);
  } else if (event.key === "Enter" || event.key === "Escape") {
    zoomTo(event.key === "Enter" ? cursor : { node: ROOT });
  } else {
    return;
  }
  event.preventDefault();
}

function startFlame() {
  /** @type {[kind: string, label: string, isUsed: boolean][]} */
  const keys = [
    ["more", "more than the baseline", isComparison],
    ["less", "less", isComparison],
    ["called", "called", !isComparison],
    ["inlined", "inlined", !isComparison && nodes.inlined.includes(1)],
    ["library", "other modules", !isComparison && data.modules.length > 1],
  ];
  for (const [kind, label] of keys.filter((key) => key[2])) {
    const key = element("span", "", label);
    key.dataset.kind = kind;
    byId("legend").append(key);
  }
  flame.box.tabIndex = 0;
  flame.box.addEventListener("keydown", moveInFlame);
  flame.box.addEventListener("mouseleave", () => showFrameDetails());
  byId("reset-zoom").addEventListener("click", () => zoomTo({ node: ROOT }));
  let width = flame.box.clientWidth;
  new ResizeObserver(() => {
    if (flame.box.clientWidth !== width) requestAnimationFrame(drawFlame);
    width = flame.box.clientWidth;
  }).observe(flame.box);
}
