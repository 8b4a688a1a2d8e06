//! Finding the function that the user means.

use anyhow::{Result, bail};
use runahead_files::Printable;
use runahead_report::{Function, FunctionId, Functions, demangle};

const MAX_SUGGESTIONS: usize = 10;

/// Tries the whole name, mangled or not; then the end of a qualified name; then any part of one.
/// `NAME@MODULE` tells namesakes apart.
pub fn find(functions: &Functions, query: &str) -> Result<FunctionId> {
    let name = demangle(query.as_bytes());
    // Names are kept without their parameters.
    let bare = name.rfind('(').filter(|_| name.ends_with(')')).map_or(&*name, |open| &name[..open]);
    let (qualified, with_module) = (format!("::{bare}"), query.rsplit_once('@'));
    let tests: [&dyn Fn(&Function) -> bool; 4] = [
        &|function| {
            *function.name == name || with_module == Some((&function.name, &function.module))
        },
        &|function| *function.name == *bare,
        &|function| function.name.ends_with(&qualified),
        &|function| function.name.contains(&name),
    ];
    for test in tests {
        let found: Vec<_> = functions.iter().filter(|(_, function)| test(function)).collect();
        match found[..] {
            [] => {}
            [(id, _)] => return Ok(id),
            _ => {
                let names = found.iter().take(MAX_SUGGESTIONS).map(|(_, function)| {
                    let is_shared = found.iter().filter(|f| f.1.name == function.name).count() > 1;
                    let module =
                        if is_shared { format!("@{}", function.module) } else { "".into() };
                    format!("\n  {}{module}", function.name)
                });
                let names: String = names.collect();
                bail!(
                    "{} functions match {}; name one, such as:{names}",
                    found.len(),
                    Printable(query)
                );
            }
        }
    }
    bail!("no function named {} was seen to run; --top 0 lists those that were", Printable(query))
}
