// A function's source or disassembly, with its counts.

/** Longer listings are laid out in blocks of this many rows, each only when it is in view. */
const BLOCK_ROWS = 100;
/** A row is hot if it has this share of the hottest one's weight. */
const HOT = 0.1;

const listing = {
  box: byId("listing"),
  /** The hottest first. @type {HTMLElement[]} */
  hotRows: [],
  visited: -1,
};

/** Comments, strings and keywords of C, C++ and Rust, as far as one line can tell. */
const SOURCE_TOKENS = new RegExp(
  [
    String.raw`(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*+(?:[ /].*|$))`,
    String.raw`(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])')`,
    String.raw`\b(?<keyword>break|case|const|continue|default|do|else|fn|for|goto|if|impl|in|let|loop|match|mut|pub|return|static|struct|switch|unsafe|while)\b`,
  ].join("|"),
  "g",
);
const CODE_TOKENS = /^(?<keyword>j\w+|call|ret)\b/g;

/** @param {string} text @param {RegExp} tokens */
function highlighted(text, tokens) {
  const parts = [];
  let done = 0;
  for (const match of text.matchAll(tokens)) {
    const [kind] = Object.entries(match.groups ?? {}).find((group) => group[1]) ?? [""];
    parts.push(text.slice(done, match.index), element("span", kind, match[0]));
    done = match.index + match[0].length;
  }
  return [...parts, text.slice(done)];
}

/** @param {Note} note */
function noteElement([kind, text, target]) {
  const link = target === null ? [] : [" ", functionLink(target)];
  return element("span", `note ${kind}`, text, ...link);
}

/** @param {Row[]} rows @param {number} view @param {number} whole @param {RegExp} tokens */
function drawListing(rows, view, whole, tokens) {
  const { index } = state.measure;
  const totalOf = (/** @type {Row} */ row) => (Array.isArray(row) && row[2][view]?.[2][index]) || 0;
  const hottest = rows.reduce((most, row) => Math.max(most, totalOf(row)), 1);
  /** @type {[number, HTMLElement][]} */
  const hot = [];

  const made = rows.map((row) => {
    if (row === null) return element("div", "row gap", element("span", "text", "⋮"));
    if (typeof row === "string") return element("div", "row heading", element("span", "text", row));
    const [label, text, views] = row;
    const [runs, own, total, notes] = views[view] ?? [0, [0, 0], [0, 0], []];
    const heat = total[index] / hottest;
    const line = element(
      "div",
      views[view] ? "row" : "row idle",
      element("span", "number", percent(own[index] / whole)),
      withBar(element("span", "number", percent(total[index] / whole)), heat),
      element("span", "number quiet", compact(runs)),
      element("span", "number label", label),
      element("span", "text", ...highlighted(text, tokens), ...notes.map(noteElement)),
    );
    line.style.setProperty("--heat", heat.toFixed(2));
    // Code without a line is visited last, since there is nothing to read.
    if (heat >= HOT) hot.push([label ? heat : heat * HOT, line]);
    return line;
  });

  const names = ["Self", "Total", "Runs", ""].map((name) => element("span", "number", name));
  const unit = element("span", "text", `${state.measure.name}, in shares of this function's total`);
  listing.box.replaceChildren(element("div", "row columns", ...names, unit));
  for (let start = 0; start < made.length; start += BLOCK_ROWS) {
    const block = element("div", "block", ...made.slice(start, start + BLOCK_ROWS));
    block.style.setProperty("--rows", `${block.childElementCount}`);
    listing.box.append(block);
  }
  listing.hotRows = hot.sort((a, b) => b[0] - a[0]).map((entry) => entry[1]);
  listing.visited = -1;
  listing.box.scrollTop = 0;
  visitNextHotRow();
}

function visitNextHotRow() {
  const { hotRows } = listing;
  if (hotRows.length === 0) return;
  hotRows[listing.visited]?.classList.remove("visited");
  listing.visited = (listing.visited + 1) % hotRows.length;
  hotRows[listing.visited].classList.add("visited");
  reveal(listing.box, hotRows[listing.visited]);
}

/** @param {string} text */
function showInPlaceOfListing(text) {
  listing.hotRows = [];
  listing.box.replaceChildren(element("p", "absent", text));
}
