// The report's data, what the reader has chosen, and figures as text.
// The page's scripts are joined into one module, in the order of src/write/html.rs.

/** @param {string} id */
function embedded(id) {
  return JSON.parse(document.getElementById(id)?.textContent ?? "null");
}

/** @type {Data} */
const data = embedded("data");
const { functions, edges, nodes } = data;
const isComparison = data.inputs.length > 1;
const ROOT = 0;
const TIME = 0;

const state = {
  /** The input whose stacks and listings are shown. */
  side: 0,
  measure: data.measures[0],
  selected: -1,
  /** Which functions the search matches, if there is one. @type {boolean[] | null} */
  matches: null,
};

/** Each node's weight with its callees', as `Figures`. */
const nodeTotals = nodes.own.map((side) =>
  side.map((own) => {
    const totals = Float64Array.from(own);
    for (let node = own.length - 1; node > ROOT; node--) totals[nodes.parent[node]] += totals[node];
    return totals;
  }),
);

/** @typedef {ArrayLike<number>[][]} AnyFigures */

/** @param {number} weight */
function shareOf(weight, measure = state.measure, side = state.side) {
  return weight / nodeTotals[side][measure.index][ROOT];
}

/** @param {AnyFigures} figures @param {number} row */
function weightOf(figures, row, measure = state.measure) {
  return figures[state.side][measure.index][row];
}

/**
 * A weight in the subject and in the baseline, on one scale.
 * @param {AnyFigures} figures @param {number} row
 */
function comparable(figures, row, measure = state.measure) {
  return figures.map((columns, side) => {
    const weight = columns[measure.index][row];
    return measure.absolute ? weight : shareOf(weight, measure, side);
  });
}

/** @param {AnyFigures} figures @param {number} row */
function changeOf(figures, row, measure = state.measure) {
  const [subject, baseline] = comparable(figures, row, measure);
  return subject - baseline;
}

/** @param {number} node */
function nodeName(node) {
  return functions.name[nodes.function[node]] ?? (node === ROOT ? "all" : "[truncated]");
}

/** The node, then its callers, without the root. @param {number} node */
function stackOf(node) {
  const stack = [];
  for (let frame = node; frame !== ROOT; frame = nodes.parent[frame]) stack.push(frame);
  return stack;
}

/** @param {number} share */
function percent(share) {
  if (share === 0) return "";
  return share < 0.0005 ? "<0.1%" : `${(share * 100).toFixed(1)}%`;
}

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** @param {number} value @param {string[]} units Each is 1000 of the one before. */
function scaled(value, units) {
  const fitting = Math.floor(Math.log10(Math.max(value, 1) / 0.9995) / 3);
  const unit = Math.min(fitting, units.length - 1);
  return threeDigits.format(value / 1000 ** unit) + units[unit];
}

/** @param {number} count */
function compact(count) {
  return count === 0 ? "" : scaled(count, ["", "k", "M", "G", "T", "P", "E"]);
}

/** @param {number} nanoseconds */
function duration(nanoseconds) {
  return scaled(nanoseconds, [" ns", " µs", " ms", " s"]);
}

/** A share, and for time also the amount. @param {number} weight */
function amount(weight) {
  const share = percent(shareOf(weight)) || "0%";
  return state.measure.index === TIME && weight > 0 ? `${share} (${duration(weight)})` : share;
}

/** @param {number} change */
function changeText(change, measure = state.measure) {
  const size = Math.abs(change);
  if (size < (measure.absolute ? 1 : 0.0005)) return "";
  const text = measure.absolute ? duration(size) : `${(size * 100).toFixed(1)} pt`;
  return (change < 0 ? "−" : "+") + text;
}
