//! Symbol names as their authors wrote them.

/// What compilers append to the parts, clones and private copies of a function.
const SUFFIXES: [&str; 8] =
    ["cold", "warm", "__uniq", "llvm", "part", "isra", "constprop", "lto_priv"];

/// The function that a symbol belongs to, without parameters, hashes or compilers' suffixes.
/// The result may hold any character.
pub fn demangle(symbol: &[u8]) -> String {
    let symbol = String::from_utf8_lossy(symbol);
    let name = without_suffixes(&symbol);
    let as_cpp = || {
        let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
        cpp_demangle::Symbol::new(name).ok()?.demangle_with_options(&options).ok()
    };
    // Rust's older names are valid C++ too, and a short C name can be a valid C++ type.
    match rustc_demangle::try_demangle(name) {
        Ok(rust) => format!("{rust:#}"),
        Err(_) => name.starts_with("_Z").then(as_cpp).flatten().unwrap_or_else(|| name.to_owned()),
    }
}

pub(crate) fn without_suffixes(name: &str) -> &str {
    let mut cuts = name.match_indices('.').map(|(dot, _)| name.split_at(dot));
    // Rust's older names write `::` as two dots.
    let cut = cuts.find(|(stem, rest)| {
        !stem.is_empty()
            && !stem.ends_with('.')
            && rest[1..].split('.').next().is_some_and(|suffix| SUFFIXES.contains(&suffix))
    });
    cut.map_or(name, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_of_each_language() {
        for (symbol, name) in [
            ("f", "f"),
            ("parse.isra.0.cold", "parse"),
            ("main._omp_fn.0", "main._omp_fn.0"),
            ("_ZL4stepi.__uniq.1234", "step"),
            ("_ZN2ns3Box4sizeIiEEmT_.cold", "ns::Box::size<int>"),
            ("_ZN3app4main17h0123456789abcdefE.llvm.77", "app::main"),
            ("_ZN14a..part..Whole3new17h0123456789abcdefE", "a::part::Whole::new"),
            ("_RNvCs1234_3app4main", "app::main"),
            ("_Zbroken", "_Zbroken"),
        ] {
            assert_eq!(super::demangle(symbol.as_bytes()), name);
        }
    }
}
