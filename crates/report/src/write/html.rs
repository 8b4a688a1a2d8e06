//! One web page that needs nothing else. Its markup, style and scripts are in `page/`, and the
//! shape of its data is in `page/data.d.ts`.

use std::io::{self, Write};

use indexmap::IndexSet;
use rayon::prelude::*;
use serde::Serialize;

use crate::quality::Quality;
use crate::totals::{Sums, Totals};
use crate::{CallTree, FunctionId, Measure, Report, Sources, Weights};

/// The hottest functions get listings, until there are this many or they take this much room.
const MAX_LISTINGS: usize = 5000;
const MAX_LISTING_BYTES: usize = 16 << 20;
/// Each calling context adds a copy of the counts, so the coldest are left out.
const MIN_CONTEXT_HEAT: f64 = 0.002;
/// Listings are made in parallel, this many at a time.
const BATCH: usize = 50;

macro_rules! page_file {
    ($name:literal) => {
        include_str!(concat!("../../page/", $name))
    };
}

const SCRIPTS: [&str; 8] = [
    page_file!("model.js"),
    page_file!("elements.js"),
    page_file!("flame.js"),
    page_file!("table.js"),
    page_file!("listing.js"),
    page_file!("function.js"),
    page_file!("quality.js"),
    page_file!("main.js"),
];

#[derive(Serialize)]
struct Data<'a> {
    inputs: Vec<InputData<'a>>,
    measures: Vec<MeasureData>,
    note: Option<String>,
    selected: Option<FunctionId>,
    modules: Vec<&'a str>,
    functions: FunctionColumns<'a>,
    edges: EdgeColumns,
    nodes: NodeColumns,
}

#[derive(Serialize)]
struct InputData<'a> {
    title: &'a str,
    quality: &'a Option<Quality>,
}

#[derive(Serialize)]
struct MeasureData {
    index: usize,
    name: &'static str,
    absolute: bool,
}

/// Numbers by input, then by measure, then by row. Columns parse much faster than objects.
type Figures = Vec<[Vec<u64>; 2]>;

fn figures(inputs: usize, rows: impl Iterator<Item = [Weights; 2]> + Clone) -> Figures {
    let column = |side: usize, measure| rows.clone().map(|row| row[side][measure]).collect();
    (0..inputs).map(|side| [column(side, Measure::Time), column(side, Measure::Count)]).collect()
}

#[derive(Serialize)]
struct SumColumns {
    total: Figures,
    calls: Vec<Vec<u64>>,
    called: Vec<u8>,
}

impl SumColumns {
    fn new<'a>(inputs: usize, rows: impl Iterator<Item = &'a Sums> + Clone) -> Self {
        let calls = |side: usize| rows.clone().map(|sums| sums.calls[side]).collect();
        Self {
            total: figures(inputs, rows.clone().map(|sums| sums.total)),
            calls: (0..inputs).map(calls).collect(),
            called: rows.map(|sums| sums.is_called.into()).collect(),
        }
    }
}

#[derive(Serialize)]
struct FunctionColumns<'a> {
    name: Vec<&'a str>,
    module: Vec<usize>,
    own: Figures,
    #[serde(flatten)]
    sums: SumColumns,
}

#[derive(Serialize)]
struct EdgeColumns {
    caller: Vec<FunctionId>,
    callee: Vec<FunctionId>,
    #[serde(flatten)]
    sums: SumColumns,
}

/// The page has one root, with the truncated stacks as its first child.
#[derive(Serialize)]
struct NodeColumns {
    parent: Vec<u32>,
    function: Vec<i64>,
    inlined: Vec<u8>,
    own: Figures,
}

/// Writes the page, which opens on `selected` or else on the hottest function.
pub fn write_html(
    report: &Report,
    sources: &Sources,
    selected: Option<FunctionId>,
    out: &mut impl Write,
) -> io::Result<()> {
    let totals = Totals::new(report);
    let (head, rest) = page_file!("index.html").split_once("<!-- style -->").unwrap_or_default();
    let (body, end) = rest.split_once("<!-- data and scripts -->").unwrap_or_default();
    write!(out, "{head}<style>\n{}</style>{body}", page_file!("style.css"))?;
    write_listings(report, &totals, sources, selected, out)?;
    out.write_all(&embedded("data", &data(report, &totals, report.note(sources), selected))?)?;
    writeln!(out, "<!--\n{}-->", page_file!("vendor/LICENSES.txt"))?;
    writeln!(out, "<script>\n{}</script>", page_file!("vendor/flame-graph.js"))?;
    write!(out, "<script type=\"module\">\n{}</script>{end}", SCRIPTS.join("\n"))
}

/// Each listing is an element of its own, which the page parses only when it is shown.
fn write_listings(
    report: &Report,
    totals: &Totals,
    sources: &Sources,
    selected: Option<FunctionId>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mut wanted = Vec::new();
    for side in 0..report.inputs.len() {
        for ((function, _), sums) in report.functions.iter().zip(&totals.functions) {
            // Code that is hot itself comes before the many frames that only lead to it.
            let heat = |weights: [Weights; 2]| weights[side].heat(totals.whole[side]);
            let heat = 10.0 * heat(sums.own) + heat(sums.total);
            if heat > 0.0 {
                wanted.push((
                    if selected == Some(function) { f64::MAX } else { heat },
                    side,
                    function,
                ));
            }
        }
    }
    wanted.sort_by(|a, b| b.0.total_cmp(&a.0));
    wanted.truncate(MAX_LISTINGS);
    let mut bytes = 0;
    for batch in wanted.chunks(BATCH) {
        let elements = batch.par_iter().map(|&(_, side, function)| {
            let mut contexts = totals.contexts(&report.tree, function, side);
            contexts.retain(|context| context.total.heat(totals.whole[side]) >= MIN_CONTEXT_HEAT);
            let listing = report.listing(side, function, contexts, sources);
            embedded(&format!("listing-{side}-{}", function.0), &listing)
        });
        for element in elements.collect::<io::Result<Vec<_>>>()? {
            bytes += element.len();
            out.write_all(&element)?;
        }
        if bytes > MAX_LISTING_BYTES {
            break;
        }
    }
    Ok(())
}

fn data<'a>(
    report: &'a Report,
    totals: &Totals,
    note: Option<String>,
    selected: Option<FunctionId>,
) -> Data<'a> {
    let (inputs, nodes) = (report.inputs.len(), report.tree.nodes());
    let functions = || report.functions.iter().map(|(_, function)| function);
    let mut modules = IndexSet::new();
    let calls = || nodes.iter().map(|node| node.call);
    Data {
        inputs: (report.inputs.iter())
            .map(|input| InputData { title: &input.title, quality: &input.quality })
            .collect(),
        measures: (report.measures(totals).into_iter())
            .map(|measure| MeasureData {
                index: measure as usize,
                name: report.name_of(measure),
                absolute: report.is_absolute(measure),
            })
            .collect(),
        note,
        selected,
        functions: FunctionColumns {
            name: functions().map(|function| &*function.name).collect(),
            module: functions().map(|function| modules.insert_full(&*function.module).0).collect(),
            own: figures(inputs, totals.functions.iter().map(|sums| sums.own)),
            sums: SumColumns::new(inputs, totals.functions.iter()),
        },
        modules: modules.into_iter().collect(),
        edges: EdgeColumns {
            caller: totals.edges.iter().map(|edge| edge.0.0).collect(),
            callee: totals.edges.iter().map(|edge| edge.0.1).collect(),
            sums: SumColumns::new(inputs, totals.edges.iter().map(|edge| &edge.1)),
        },
        nodes: NodeColumns {
            parent: calls().map(|call| call.map_or(CallTree::ROOT, |call| call.0).0).collect(),
            function: calls().map(|call| call.map_or(-1, |call| call.1.0.into())).collect(),
            inlined: nodes.iter().map(|node| node.inlined.into()).collect(),
            own: figures(inputs, nodes.iter().map(|node| node.own)),
        },
    }
}

/// An element that holds `value` as JSON. Without a `<`, no text in it can end the element.
fn embedded(id: &str, value: &impl Serialize) -> io::Result<Vec<u8>> {
    let json = serde_json::to_string(value)?.replace('<', "\\u003c");
    Ok(format!("<script type=\"application/json\" id=\"{id}\">{json}</script>\n").into_bytes())
}
