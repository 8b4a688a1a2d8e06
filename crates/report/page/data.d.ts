// What src/write/html.rs embeds, and the part of the flame graph library that the page uses.

/** Time, then counts. */
type Weights = [number, number];
/** By input, then by measure, then by row. */
type Figures = number[][][];

interface Quality {
  headline: string[];
  advice: string | null;
  facts: { label: string; value: string; detail: string }[];
  reasons: [title: string, counts: [reason: string, count: number][]][];
}

interface Measure {
  /** Into `Weights`. */
  index: number;
  name: string;
  /** Whether changes are in amounts rather than in shares. */
  absolute: boolean;
}

interface Sums {
  total: Figures;
  calls: number[][];
  /** 0 if there are only inlined calls. */
  called: number[];
}

interface Data {
  /** The subject, then any baseline. */
  inputs: { title: string; quality: Quality | null }[];
  measures: Measure[];
  note: string | null;
  selected: number | null;
  modules: string[];
  functions: Sums & { name: string[]; module: number[]; own: Figures };
  edges: Sums & { caller: number[]; callee: number[] };
  /** Node 0 is the root, and node 1 is above the truncated stacks. Parents come first. */
  nodes: { parent: number[]; function: number[]; inlined: number[]; own: Figures };
}

type Note = [kind: string, text: string, target: number | null];
type Counts = [runs: number, own: Weights, total: Weights, notes: Note[]];
/** A heading, a gap, or a row with its counts in all contexts and then in each. */
type Row = string | null | [label: string, text: string, views: (Counts | null)[]];

interface Listing {
  contexts: { node: number; total: Weights }[];
  source: Row[];
  code: Row[];
}

/** A node, or some of its children that are too narrow to draw one by one. */
interface Span {
  node: number;
  siblings?: number[];
}

interface Frame extends Span {
  name: string;
  value: number;
  children: Frame[];
  parent?: Frame;
  /** Tells the library that the frame is above the one that is zoomed to. */
  fade?: boolean;
}

interface FlameGraph {
  width(pixels: number): this;
  cellHeight(pixels: number): this;
  inverted(on: boolean): this;
  transitionDuration(milliseconds: number): this;
  label(text: (node: { data: Frame }) => string): this;
  onClick(handler: (node: { data: Frame }) => void): this;
  onHover(handler: (node: { data: Frame }) => void): this;
}

interface D3Selection {
  datum(root: Frame): this;
  call(graph: FlameGraph): this;
  selectAll(selector: string): this;
  each(visit: (this: SVGGElement, node: { data: Frame }) => void): this;
}

declare const d3: { flamegraph(): FlameGraph; select(element: Element): D3Selection };
