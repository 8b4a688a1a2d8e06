//! Names, paths and source text that come from someone else.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::time::{Duration, SystemTime};

use super::browser::Browser;
use super::{APP, Recorded};
use crate::support::{Folder, Run, tool};

const MARKUP: &str = "</script><!--<script><img src=x onerror=alert(1)>&amp;";

#[test]
fn names_paths_and_source_stay_text() {
    let nasty = format!("{MARKUP}\x1b[31m");
    let app = Recorded(Folder::new());
    let Recorded(folder) = &app;
    let file = "<img src=x>\x1b[31m.c";
    let source = APP.replace("few();", &format!("few(); // {nasty}"));
    folder.write(file, &source);
    folder.command(tool("gcc")).args(super::FLAGS).args([file, "-o", "plain"]).succeeds();
    let (rename, program) = (format!("--redefine-sym=step={nasty}"), "./<b>\x1b[31m");
    folder.command(tool("objcopy")).args([&rename, "plain", program]).succeeds();
    folder.runahead(["record", "--overhead=300", "-o", "app.rec", "--", program]).succeeds();

    let shown = format!(r"{MARKUP}\u{{1b}}[31m");
    for options in [&[][..], &["--function=onerror"], &["--function=onerror", "--disassembly"]] {
        let text = app.report(options).stdout;
        assert!(text.contains(&shown) && !text.contains('\x1b'), "{text:?}");
    }
    app.report(&["--function=onerror", "-o", "page.html"]);
    let mut page = Browser::open(&folder.join("page.html"));
    for place in ["#function-name", "#table", "#flame", "#listing"] {
        assert!(page.text(place).contains(&shown), "{place}");
    }
    assert!(page.text("#listing .heading").contains("<img src=x>"));
    assert_eq!(page.get("all('img, b').length"), 0);
    page.close();
}

/// GCC's debug info has no checksums, and `#line` makes it name any file.
#[test]
fn without_a_checksum_only_source_files_from_before_the_build_are_shown() {
    let functions = ["rare", "usual", "seldom", "few"];
    let files = ["id_key", "link.c", "edited.c", "good.c"];
    let source = functions.iter().zip(files).fold(APP.to_owned(), |source, (function, file)| {
        let start = format!("OPAQUE void {function}(");
        source.replace(&start, &format!("#line 1 \"{file}\"\n{start}"))
    });
    let app = Recorded::build(&tool("gcc"), &source, &[]);
    let Recorded(folder) = &app;
    let built = fs::metadata(folder.join("app")).unwrap().modified().unwrap();
    for (file, text, time) in [
        ("id_key", "SECRET", SystemTime::UNIX_EPOCH),
        ("edited.c", "SECRET", built + Duration::from_secs(5)),
        ("good.c", "PUBLIC", SystemTime::UNIX_EPOCH),
    ] {
        let path = folder.write(file, text);
        File::options().write(true).open(path).unwrap().set_modified(time).unwrap();
    }
    symlink("id_key", folder.join("link.c")).unwrap();
    app.report(&["-o", "page.html"]);
    let page = folder.read("page.html");
    assert!(page.contains("PUBLIC") && !page.contains("SECRET"));
    assert!(page.contains("id_key is not named like a source file"));
    assert!(page.contains("edited.c is newer than the binary"));
}
