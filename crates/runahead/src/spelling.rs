//! Accepts flags as LLVM's tools spell them: `-output=x`, `--o x` and `-use-md5=false`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, ArgAction, Command};

/// Respells the flags that `command` knows for clap. Values, and the command line of a program to
/// be run, are left alone.
pub fn normalize(mut command: &Command, args: impl IntoIterator<Item = OsString>) -> Vec<OsString> {
    let mut args = args.into_iter();
    let mut result: Vec<_> = args.next().into_iter().collect();
    while let Some(word) = args.next() {
        let Some((name, value)) = split_flag(&word) else {
            let subcommand = command.find_subcommand(&word);
            let runs_program = command.get_positionals().any(Arg::is_trailing_var_arg_set);
            let rest_is_foreign = word == "--" || subcommand.is_none() && runs_program;
            command = subcommand.unwrap_or(command);
            result.push(word);
            if rest_is_foreign {
                break;
            }
            continue;
        };
        let Some((flag, spelling)) = find_flag(command, name) else {
            result.push(unknown_flag(command, word));
            continue;
        };
        match (flag.get_action(), value) {
            (ArgAction::SetTrue, Some(value)) if is_any(value, ["false", "0"]) => {}
            (ArgAction::SetTrue, Some(value)) if is_any(value, ["true", "1"]) => {
                result.push(spelling);
            }
            (_, Some(value)) => result.push([&spelling, value].join(OsStr::new("="))),
            (action, None) => {
                result.push(spelling);
                let optional = flag.get_num_args().is_some_and(|count| count.min_values() == 0);
                if action.takes_values() && !optional {
                    result.extend(args.next());
                }
            }
        }
    }
    result.extend(args);
    result
}

fn is_any(value: &OsStr, words: [&str; 2]) -> bool {
    words.iter().any(|word| value.eq_ignore_ascii_case(word))
}

/// The name and value of `-name`, `--name` or either with `=value`.
fn split_flag(word: &OsStr) -> Option<(&str, Option<&OsStr>)> {
    let flag = word.as_bytes().strip_prefix(b"-")?;
    let mut parts = flag.strip_prefix(b"-").unwrap_or(flag).splitn(2, |&byte| byte == b'=');
    let name = str::from_utf8(parts.next()?).ok().filter(|name| !name.is_empty())?;
    Some((name, parts.next().map(OsStr::from_bytes)))
}

fn find_flag<'a>(command: &'a Command, name: &str) -> Option<(&'a Arg, OsString)> {
    command.get_arguments().find_map(|flag| {
        let mut longs =
            flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default());
        if longs.any(|long| long == name) {
            Some((flag, format!("--{name}").into()))
        } else {
            name.chars().eq([flag.get_short()?]).then(|| (flag, format!("-{name}").into()))
        }
    })
}

/// Gives a second dash to a word that is no run of short flags, so that the error names all of it.
fn unknown_flag(command: &Command, word: OsString) -> OsString {
    let is_short = |letter| command.get_arguments().any(|flag| flag.get_short() == Some(letter));
    match *word.as_bytes() {
        [b'-', first, _, ..] if first.is_ascii_alphabetic() && !is_short(first.into()) => {
            [OsStr::new("-"), &word].join(OsStr::new(""))
        }
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use clap::arg;

    use super::*;

    fn normalized(line: &str) -> String {
        let merge =
            Command::new("merge").args([arg!(-o --output <FILE>), arg!(--text), arg!([FILE])]);
        let program = arg!([COMMAND]...).trailing_var_arg(true);
        let record = Command::new("record").args([arg!(--verify), program]);
        let command = Command::new("x").subcommands([merge, record]);
        let words = normalize(&command, line.split(' ').map(OsString::from));
        words.join(OsStr::new(" ")).into_string().unwrap()
    }

    #[test]
    fn one_dash_or_two_and_boolean_values_are_accepted() {
        assert_eq!(normalized("x merge a -text -output=b"), "x merge a --text --output=b");
        assert_eq!(normalized("x merge --o - -text=1 --text=False"), "x merge -o - --text");
        assert_eq!(normalized("x merge -ofile -texx"), "x merge -ofile --texx");
    }

    #[test]
    fn values_and_the_flags_of_other_programs_are_untouched() {
        for line in ["x merge -o -text", "x merge -- -text", "x record app -verify -name"] {
            assert_eq!(normalized(line), line);
        }
    }
}
