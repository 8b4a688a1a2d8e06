//! The web page, in a real browser.

use std::fmt::Write;

use serde_json::json;

use super::browser::Browser;
use super::{Recorded, assert_figure};
use crate::support::{Folder, Run};

fn width_of(page: &mut Browser, name: &str) -> f64 {
    let width = page.get(&format!("frame({name:?})?.getBoundingClientRect().width ?? 0"));
    width.as_f64().unwrap()
}

#[test]
fn the_page_draws_zooms_searches_and_sorts() {
    let app = Recorded::new();
    app.report(&["-o", "page.html"]);
    let mut page = Browser::open(&app.0.join("page.html"));
    let whole = width_of(&mut page, "all");
    assert!(whole > 1300.0);
    page.press(&["m"]);
    assert_eq!(page.text("#measures label:has(:checked)"), "Instructions");
    let before = width_of(&mut page, "few");
    assert!(before > whole / 10.0 && before < whole / 2.0);

    page.click("frame('few')");
    assert!(width_of(&mut page, "few") > whole - 2.0 && width_of(&mut page, "many") == 0.0);
    assert_eq!(page.text("#callers .name"), "step");
    // A frame shows the counts of its own calling context.
    page.click("frame('count')");
    assert_figure(&page.text("#listing .loop"), " trips", 10.0);
    page.press(&["d"]);
    assert!(page.text("#listing").contains("% taken"));
    page.press(&["Escape", "d"]);
    assert_eq!(width_of(&mut page, "few"), before);
    page.press(&["ArrowDown", "Enter"]);
    assert_eq!(page.text("#function-name"), "_start");

    page.press(&["Escape", "/", "^", "s", "t", "e", "p"]);
    assert_eq!(page.text("#flame .match div"), "step");
    assert_eq!(page.text("#table tbody .name"), "step");
    page.press(&["Enter"]);
    assert_figure(&page.text("#listing .call"), "% to usual", 75.0);
    page.click("all('#callees a').find((link) => link.textContent === 'many')");
    assert_eq!(page.text("#function-name"), "many");

    page.press(&["/", "["]);
    assert_eq!(
        page.text("#table tbody .name").replace("[plt]", "").replace("[vdso]", "").trim(),
        ""
    );
    page.press(&["Enter"]);
    page.get(
        "all('#search').map((box) => (box.value = '', box.dispatchEvent(new Event('input'))))",
    );
    page.click("all('#table button')[0]");
    let names = page.text("#table tbody .name");
    assert!(names.lines().count() > 8 && names.lines().is_sorted());

    page.click("all('#show-quality')[0]");
    let quality = page.text("#quality:popover-open");
    for part in ["More recording would", "Overhead", "Whole stacks", "full length"] {
        assert!(quality.contains(part), "{quality}");
    }
    page.get("all('#quality')[0].hidePopover()");
    let background = "getComputedStyle(document.body).backgroundColor";
    let light = page.get(background);
    page.click("all('#theme')[0]");
    assert_ne!(page.get(background), light);

    let phone = json!({"width": 360, "height": 700, "deviceScaleFactor": 1, "mobile": false});
    page.call("Emulation.setDeviceMetricsOverride", phone);
    page.get("0");
    assert!(width_of(&mut page, "all") < 360.0);
    assert!(page.get("document.documentElement.scrollWidth").as_u64().unwrap() <= 360);
    page.close();
}

#[test]
fn a_comparison_of_many_functions_can_reach_each_of_them() {
    let folder = Folder::new();
    for (file, hot) in [("new.prof", 9000), ("old.prof", 1000)] {
        let mut text = format!("hot:{hot}:1\n 1: {hot}\n");
        (0..9000).for_each(|index| writeln!(text, "f{index}:1:1\n 1: 1").unwrap());
        folder.write(file, text);
    }
    folder.runahead(["report", "new.prof", "--baseline=old.prof", "-o", "page.html"]).succeeds();
    let mut page = Browser::open(&folder.join("page.html"));
    assert_eq!(page.text("#table tbody tr:first-child .more"), "+40.0 pt\n+40.0 pt");
    assert_eq!(page.get("frame('hot').dataset.kind"), "more");
    let new = width_of(&mut page, "hot");
    page.click("all('#sides label')[1]");
    assert!((new / width_of(&mut page, "hot") - 5.0).abs() < 0.1);
    page.click("frame('100 narrow frames')");
    assert_eq!(page.get("all('#flame g[name^=f]').length"), 100);
    page.close();
}
