//! Tests the HTML report in headless Chromium, driven through ChromeDriver. The tests click, type
//! and navigate as a reader would, and check what is visible on the page.

use serde_json::json;

use crate::common::{Folder, root};
use crate::webdriver::Browser;

#[test]
fn clicks_and_search_reach_the_cause_without_console_errors_or_network_requests() {
    let folder = Folder::with(&[]);
    let case = root().join("corpus/cases/cloud-panic-create-subnet-aws5");
    folder
        .run(&format!(
            "{0}/good.log.gz {0}/bad.log.gz -o report.html",
            case.display()
        ))
        .is(1, &[]);
    let browser = Browser::start();
    let page = format!("file://{}", folder.path("report.html").display());
    browser.requests();
    browser.post("/url", json!({"url": page}));

    browser.act("svg a.same", "click", json!({}));
    assert!(!browser.visible("article")[0].contains("nil pointer"));
    browser.act("svg a.cause", "click", json!({}));
    assert_eq!(browser.visible("article li").len(), 3);
    browser.act("article:target a.cause", "click", json!({}));
    let panels = browser.visible("article");
    assert_eq!(panels.len(), 1);
    [
        "aws_subnet.private[1]",
        "resourceSubnetCreate",
        "EC2 CreateSubnet 200",
    ]
    .iter()
    .for_each(|text| assert!(panels[0].contains(text), "{text}"));

    browser.act("body", "value", json!({"text": "j"}));
    assert!(browser.visible("article h3")[0].contains("affected"));
    let everything = browser.visible("#list a").len();
    browser.act("#only", "click", json!({}));
    assert!((2..everything).contains(&browser.visible("#list a").len()));
    browser.act("#search", "value", json!({"text": "resourceSubnetCreate"}));
    assert_eq!(browser.visible("#list a"), ["✗ aws_subnet.private[1]"]);

    assert_eq!(
        browser.post("/se/log", json!({"type": "browser"})),
        json!([])
    );
    let requested = browser.requests();
    assert!(
        requested.contains(&page)
            && requested
                .iter()
                .all(|url| *url == page || url.starts_with("data:") || url.starts_with("chrome:")),
        "{requested:?}"
    );
}

fn pair(case: &str) -> String {
    format!(
        "{0}/good.log.gz {0}/bad.log.gz",
        root().join("corpus/cases").join(case).display()
    )
}

const CRASH: &str = "cloud-panic-create-subnet-aws5";
const ESCAPE: &str = "\u{e00c}";

#[test]
fn search_box_and_filtered_list_agree_after_escape_and_back() {
    let browser = Browser::start();
    let folder = Folder::with(&[]);
    browser.open(&folder, &pair(CRASH));
    let everything = browser.visible("#list a").len();
    let state = || {
        (
            browser.evaluate("search.value") == "",
            browser.visible("#list a").len() == everything,
        )
    };

    browser.act("#search", "value", json!({"text": "aws_eip"}));
    assert_eq!(state(), (false, false));
    browser.act("#search", "value", json!({"text": ESCAPE}));
    assert_eq!(state(), (true, true));

    browser.act("#search", "value", json!({"text": "aws_eip"}));
    browser.act("#list li:not([hidden]) a", "click", json!({}));
    browser.post("/back", json!({}));
    assert_eq!(state(), (false, false));
    browser.post("/url", json!({"url": "about:blank"}));
    browser.post("/back", json!({}));
    let (is_empty, lists_all) = state();
    assert_eq!(is_empty, lists_all);
}

#[test]
fn differences_only_checkbox_hides_the_steps_that_both_runs_share() {
    let browser = Browser::start();
    let folder = Folder::with(&[]);
    browser.open(&folder, &pair(CRASH));
    assert!(
        browser
            .visible("article td")
            .iter()
            .any(|step| step == "Creating...")
    );
    browser.act("#only", "click", json!({}));
    assert_eq!(browser.visible("article td.common"), [""; 0]);
    assert_eq!(
        browser.visible("article td.failure"),
        ["error: Plugin did not respond"]
    );
    assert_eq!(browser.visible("svg .unreached").len(), 1);
}

#[test]
fn search_reveals_a_line_of_collapsed_provisioner_output() {
    let output: String = (0..300)
        .map(|n| format!("a_b.c (local-exec): step number {n}.\n"))
        .collect();
    let log = format!("a_b.d: Creating...\na_b.c: Creating...\n{output}");
    let browser = Browser::start();
    let folder = Folder::with(&[("run.log", &log)]);
    browser.open(&folder, "show run.log");
    browser.act("#search", "value", json!({"text": "number 7.\n"}));
    assert_eq!(browser.visible("#list a").len(), 1);
    assert!(browser.visible("article pre")[0].contains("step number 7."));
}

#[test]
fn html_timeline_has_the_same_durations_as_the_text_report() {
    let log = "data.a_b.slow: Reading...\ndata.a_b.slow: Read complete after 12s [id=x]\n\nTerraform will perform the following actions:\n\n  # a_b.c will be created\n\nPlan: 1 to add, 0 to change, 0 to destroy.\na_b.c: Creating...\na_b.c: Creation complete after 3s [id=y]\n\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n";
    let browser = Browser::start();
    let folder = Folder::with(&[("run.log", log)]);
    folder.run("show run.log").is(
        0,
        &[
            "12.0 s  waiting for data.a_b.slow",
            "3.0 s  waiting for a_b.c",
        ],
    );
    browser.open(&folder, "show run.log");
    let lanes: Vec<_> = browser
        .visible(".timeline > a[href]")
        .into_iter()
        .zip(browser.visible(".timeline > a[href] + div + span"))
        .collect();
    let lanes: Vec<_> = lanes
        .iter()
        .map(|(label, time)| format!("{label}: {time}"))
        .collect();
    assert_eq!(
        lanes,
        [
            "data.a_b.slow plan, critical path: 12.0 s",
            "a_b.c apply, critical path: 3.0 s"
        ]
    );
    assert_eq!(browser.visible(".axis span"), ["0 ms", "5.0 s", "10.0 s"]);
}

#[test]
fn page_fits_a_phone_screen_without_sideways_scrolling() {
    let browser = Browser::start();
    let folder = Folder::with(&[]);
    browser.become_phone();
    for arguments in [
        pair(CRASH),
        pair("terragrunt-unit-fails-1.0"),
        format!("profile {}", pair(CRASH)),
    ] {
        browser.open(&folder, &arguments);
        assert_eq!(browser.evaluate("innerWidth"), 390);
        assert_eq!(
            browser.evaluate("document.documentElement.scrollWidth <= innerWidth"),
            true,
            "{arguments}"
        );
        let widths = "[...document.querySelectorAll('.steps td:not(.n), .track')].filter((it) => it.checkVisibility()).map((it) => it.offsetWidth)";
        assert!(
            browser.evaluate(&format!("Math.min(...{widths})")).as_u64() > Some(200),
            "{arguments}"
        );
    }
}

#[test]
fn differences_only_checkbox_hides_the_calls_that_both_runs_made_alike() {
    let browser = Browser::start();
    let folder = Folder::with(&[]);
    browser.open(&folder, &pair("cloud-hang-killed-aws4"));
    browser.act("#only", "click", json!({}));
    let different = browser.visible("article .exchange summary");
    assert!(different.iter().any(|call| call.contains("no response")));

    browser.open(&folder, &pair("cloud-rerun-other-account-aws3"));
    assert!(!browser.visible("article .exchange").is_empty());
    browser.act("#only", "click", json!({}));
    assert_eq!(browser.visible("article .exchange"), [""; 0]);
}

#[test]
fn an_error_is_red_and_a_success_is_not_whichever_run_has_it() {
    let browser = Browser::start();
    let folder = Folder::with(&[
        (
            "failed.log",
            "a_b.c: Creating...\n\nError: disk full\n\n  with a_b.c,\n",
        ),
        (
            "done.log",
            "a_b.c: Creating...\na_b.c: Creation complete after 1s [id=c]\n\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n",
        ),
    ]);
    let background = |text: &str| {
        let cell = format!(
            "[...document.querySelectorAll('article td')].find((it) => it.textContent.includes('{text}'))"
        );
        browser.evaluate(&format!("getComputedStyle({cell}).backgroundColor"))
    };
    let red = "rgb(253, 236, 238)";
    for logs in ["failed.log done.log", "done.log failed.log"] {
        browser.open(&folder, logs);
        assert_eq!(background("disk full"), red, "{logs}");
        assert_ne!(background("Creation complete"), red, "{logs}");
    }
}

#[test]
fn a_link_to_a_vertex_scrolls_the_list_to_it_and_the_graph_fits() {
    let browser = Browser::start();
    let folder = Folder::with(&[]);
    browser.post("/window/rect", json!({"width": 600, "height": 500}));
    browser.open(&folder, &pair(CRASH));
    let overflows = |selector: &str, side: &str| {
        let element = format!("document.querySelector('{selector}')");
        browser.evaluate(&format!("{element}.scroll{side} > {element}.client{side}")) == true
    };
    assert!(overflows("#list", "Height"));
    let follow_last_link = "new Promise((done) => { addEventListener('hashchange', done); location.hash = list.querySelector('li:last-child a').hash }).then(() => list.scrollTop)";
    assert!(browser.evaluate(follow_last_link).as_f64() > Some(0.0));

    assert!(!overflows(".graph", "Width"));
    browser.act(".zoom input", "click", json!({}));
    assert!(overflows(".graph", "Width"));
}

#[test]
fn on_a_phone_steps_name_their_run_and_long_stack_names_wrap() {
    let browser = Browser::start();
    let name = "production-eu-west-1-".repeat(5);
    let folder = Folder::with(&[
        (
            &format!("good/{name}.log"),
            "No changes. Your infrastructure matches the configuration.\n",
        ),
        (
            &format!("bad/{name}.log"),
            "Error: disk full\n\n  with a_b.c,\n",
        ),
    ]);
    browser.become_phone();
    browser.open(&folder, "good bad");
    let right_edge = "Math.max(...[...document.querySelectorAll('.stacks td')].map((it) => it.getBoundingClientRect().right))";
    assert!((300.0..390.0).contains(&browser.evaluate(right_edge).as_f64().unwrap()));

    browser.open(&folder, &pair(CRASH));
    let labels = "[...new Set([...document.querySelectorAll('article td.n')].filter((it) => it.checkVisibility()).map((it) => JSON.parse(getComputedStyle(it, '::before').content)))].sort()";
    assert_eq!(browser.evaluate(labels), json!(["bad", "both", "good"]));
}
