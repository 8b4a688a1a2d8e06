//! What a clang or GCC command line asks for.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

/// Options whose value is the next word, which might otherwise pass for an input or an option.
const TAKE_A_VALUE: &[&str] = &[
    "-D",
    "-I",
    "-L",
    "-MF",
    "-MJ",
    "-MQ",
    "-MT",
    "-T",
    "-U",
    "-Xassembler",
    "-Xclang",
    "-Xlinker",
    "-Xpreprocessor",
    "-idirafter",
    "-imacros",
    "-include",
    "-include-pch",
    "-iquote",
    "-isysroot",
    "-isystem",
    "-l",
    "-mllvm",
    "-target",
    "-u",
    "-z",
    "--param",
    "--sysroot",
];
/// Options with which no code is generated. `-cc1` is clang running a part of itself.
const NO_CODE: &[&str] = &["-E", "-M", "-MM", "-###", "-fsyntax-only", "-cc1", "-cc1as"];
const SOURCE_EXTENSIONS: &[&str] =
    &["c", "i", "cc", "cp", "cpp", "cxx", "c++", "C", "CPP", "ii", "cppm", "ixx", "m", "mm"];
const HEADER_EXTENSIONS: &[&str] = &["h", "hh", "hpp", "hxx", "H"];
/// How deep response files may name each other.
const MAX_NESTING: usize = 16;

#[derive(Debug, Default, PartialEq)]
pub(super) struct CcLine {
    /// It reads C or C++.
    pub compiles: bool,
    pub links: bool,
    /// What follows the last `-O`.
    pub level: Option<String>,
    pub lto: bool,
    pub shared: bool,
    pub debug_info: bool,
    /// It says how functions are aligned.
    pub aligns_functions: bool,
    pub outputs: Vec<PathBuf>,
}

impl CcLine {
    pub fn parse(args: &[OsString]) -> Self {
        let words = args.iter().map(|arg| arg.to_string_lossy().into_owned());
        let mut words = expand(words.collect(), MAX_NESTING).into_iter();
        let mut line = Self::default();
        let (mut inputs, mut language, mut stops_at) = (Vec::new(), String::from("none"), None);
        let mut only_headers = true;
        while let Some(word) = words.next() {
            match word.as_str() {
                word if NO_CODE.contains(&word) => return Self::default(),
                word if TAKE_A_VALUE.contains(&word) => drop(words.next()),
                "-c" => stops_at = Some("o"),
                "-S" => stops_at = Some("s"),
                "-o" => line.outputs = words.next().into_iter().map(PathBuf::from).collect(),
                "-x" => language = words.next().unwrap_or_default(),
                "-shared" | "--shared" => line.shared = true,
                word if word.starts_with("-falign-functions") || word == "-fno-align-functions" => {
                    line.aligns_functions = true
                }
                "-fno-lto" => line.lto = false,
                "-g0" => line.debug_info = false,
                "-g" | "-g1" | "-g2" | "-g3" | "-gline-tables-only" | "-gmlt" => {
                    line.debug_info = true
                }
                word if word.starts_with("-ggdb") || word.starts_with("-gdwarf") => {
                    line.debug_info = true
                }
                word if word == "-flto" || word.starts_with("-flto=") => line.lto = true,
                word if word.starts_with("-O") => line.level = Some(word[2..].to_owned()),
                word if word.starts_with("-o") => line.outputs = vec![word[2..].into()],
                word if word.starts_with("-x") => language = word[2..].to_owned(),
                word if word.starts_with('-') && word != "-" => {}
                _ => {
                    let extension = word.rsplit_once('.').map_or("", |(_, extension)| extension);
                    let (source, header) = match language.as_str() {
                        "none" => (
                            SOURCE_EXTENSIONS.contains(&extension),
                            HEADER_EXTENSIONS.contains(&extension),
                        ),
                        named => (!named.starts_with("assembler"), named.ends_with("header")),
                    };
                    line.compiles |= source || header;
                    only_headers &= header;
                    inputs.push(word);
                }
            }
        }
        line.links = stops_at.is_none() && !only_headers;
        if line.outputs.is_empty() {
            line.outputs = match stops_at {
                Some(extension) => (inputs.iter())
                    .filter_map(|input| {
                        Some(Path::new(Path::new(input).file_name()?).with_extension(extension))
                    })
                    .collect(),
                None => line.links.then(|| "a.out".into()).into_iter().collect(),
            };
        }
        line
    }

    pub fn optimizes(&self) -> bool {
        self.level.as_ref().is_some_and(|level| level != "0")
    }
}

/// Replaces each `@file` with the words in it.
fn expand(words: Vec<String>, nesting: usize) -> Vec<String> {
    let contents = |word: &str| shlex::split(&fs::read_to_string(word.strip_prefix('@')?).ok()?);
    let expand_one = |word: String| match contents(&word) {
        Some(inner) if nesting > 0 => expand(inner, nesting - 1),
        _ => vec![word],
    };
    words.into_iter().flat_map(expand_one).collect()
}

/// The arguments without those that make the linker strip its output.
pub(super) fn without_stripping(args: Vec<OsString>) -> Vec<OsString> {
    let strips = |option: &str| matches!(option, "-s" | "-S" | "--strip-all" | "--strip-debug");
    let mut kept: Vec<OsString> = Vec::new();
    for arg in args {
        let text = arg.to_str().unwrap_or_default();
        if let Some(options) = text.strip_prefix("-Wl,") {
            let options: Vec<_> = options.split(',').filter(|option| !strips(option)).collect();
            kept.extend((!options.is_empty()).then(|| format!("-Wl,{}", options.join(",")).into()));
        } else if strips(text) {
            kept.pop_if(|previous| previous == "-Xlinker");
        } else {
            kept.push(arg);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn each_kind_of_line_is_told_apart() {
        for (line, compiles, links, outputs) in [
            ("-O2 -c src/a.c src/b.cpp", true, false, &["a.o", "b.o"][..]),
            ("-MD -MT x.o -MF x.d -o x.o -c x.c", true, false, &["x.o"]),
            ("a.c b.o -oapp", true, true, &["app"]),
            ("a.o -include b.c -Xlinker -E", false, true, &["a.out"]),
            ("-x c++-header all.h -o all.pch", true, false, &["all.pch"]),
            ("-xc - -o app", true, true, &["app"]),
            ("-c start.S", false, false, &["start.o"]),
            ("-E a.c", false, false, &[]),
            ("--version", false, false, &[]),
        ] {
            let parsed = CcLine::parse(&words(line));
            assert_eq!((parsed.compiles, parsed.links), (compiles, links), "{line}");
            assert!(parsed.outputs.iter().eq(outputs.iter().map(Path::new)), "{line}");
        }
    }

    #[test]
    fn the_last_option_wins_even_in_a_response_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "-O0 -g0\n'a b.c' -flto=thin").unwrap();
        let line = CcLine::parse(&words(&format!("-O2 -g @{} -c", file.path().display())));
        assert!(line.compiles && line.lto && !line.optimizes() && !line.debug_info);
        assert_eq!(line.outputs, [Path::new("a b.o")]);
    }

    #[test]
    fn stripping_is_removed_in_every_spelling() {
        let line = words("a.o -s -Wl,-O1,--strip-all,-z,now -Wl,-S -Xlinker -s -static");
        assert_eq!(without_stripping(line), words("a.o -Wl,-O1,-z,now -static"));
    }
}
