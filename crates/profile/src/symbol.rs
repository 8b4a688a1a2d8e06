//! The other names that a symbol goes by: without compiler suffixes, and demangled.

use cpp_demangle::{DemangleOptions, Symbol};
use memchr::{memchr, memmem};

/// Which of a symbol's dotted suffixes are part of its name in a profile.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Suffixes {
    /// All: LLVM's elision policy `none`.
    KeepAll,
    /// All but `.llvm.N` and `.part.N`: the policy `selected`, for a profile with unique names.
    KeepUnique,
    /// All but those and `.__uniq.N`: the policy `selected`, for other profiles.
    DropSelected,
    /// None: the policy `all`.
    DropAll,
}

/// The name under which a compiler looks up `symbol`.
pub fn canonical_name(symbol: &[u8], suffixes: Suffixes) -> &[u8] {
    let dropped: &[&str] = match suffixes {
        Suffixes::KeepAll => &[],
        Suffixes::KeepUnique => &[".llvm.", ".part."],
        Suffixes::DropSelected => &[".llvm.", ".part.", ".__uniq."],
        Suffixes::DropAll => return &symbol[..memchr(b'.', symbol).unwrap_or(symbol.len())],
    };
    dropped.iter().fold(symbol, |name, suffix| match memmem::rfind(name, suffix.as_bytes()) {
        Some(at) if !name[at + suffix.len()..].contains(&b'.') => &name[..at],
        _ => name,
    })
}

fn demangle_with(symbol: &[u8], options: &DemangleOptions) -> Option<String> {
    // Rust's legacy names are also valid C++, so it goes first.
    if let Ok(rust) = rustc_demangle::try_demangle(str::from_utf8(symbol).ok()?) {
        return Some(format!("{rust:#}"));
    }
    symbol
        .starts_with(b"_Z")
        .then(|| Symbol::new(symbol).ok()?.demangle_with_options(options).ok())?
}

/// Whether `query` is `symbol` as people type it: with or without suffixes, mangled or not, and
/// with or without parameters. Demanglers differ in spacing, so that is ignored.
pub fn answers_to(symbol: &[u8], query: &str) -> bool {
    let bare = canonical_name(symbol, Suffixes::DropSelected);
    let letters = |text: &str| text.replace(' ', "");
    let options = match query.contains('(') {
        true => DemangleOptions::new(),
        false => DemangleOptions::new().no_params().no_return_type(),
    };
    let reads_as =
        |options| demangle_with(bare, options).is_some_and(|name| letters(&name) == letters(query));
    symbol == query.as_bytes()
        || bare == query.as_bytes()
        || reads_as(&options)
        // These parentheses are not parameters.
        || query.contains("(anonymous") && reads_as(&DemangleOptions::new().no_params().no_return_type())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suffix_goes_only_from_the_end() {
        for (symbol, suffixes, name) in [
            ("f.__uniq.1.part.2.llvm.3", Suffixes::KeepUnique, "f.__uniq.1"),
            ("f.__uniq.1.part.2.llvm.3", Suffixes::DropSelected, "f"),
            ("f.part.2.cold", Suffixes::DropSelected, "f.part.2.cold"),
            ("f.part.2.cold", Suffixes::DropAll, "f"),
            ("f.llvm.3", Suffixes::KeepAll, "f.llvm.3"),
        ] {
            assert_eq!(canonical_name(symbol.as_bytes(), suffixes), name.as_bytes());
        }
    }

    #[test]
    fn a_symbol_answers_to_its_source_name() {
        for query in ["ns::find", "ns::find(char const *)", "_ZN2ns4findEPKc"] {
            assert!(answers_to(b"_ZN2ns4findEPKc.__uniq.77", query), "{query}");
        }
        assert!(answers_to(b"_ZN3app3run17h0123456789abcdefE", "app::run"));
        assert!(answers_to(b"_ZN12_GLOBAL__N_11fEv", "(anonymous namespace)::f"));
        assert!(!answers_to(b"_ZN2ns4findEPKc", "ns::find(int)"));
    }
}
