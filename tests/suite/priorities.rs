//! Tests which finding leads a report, and what the report folds, adds and leaves out around it:
//! `moved` blocks, warnings' places, state upgrades and ignored attributes.

use crate::common::Folder;
use crate::gate::plan_of;
use crate::logs::{answer, logged, read, report};

const QUIET: &str = "a_b.c: Refreshing state... [id=c]\nNo changes. Your infrastructure matches the configuration.\n";
const DEPRECATED: &str = "\nWarning: Deprecated attribute\n\n  on main.tf line 7, in locals:\n   7:   zone = data.a_z.here.name\n\nThe attribute \"name\" is deprecated.\n\n(and 2 more similar warnings elsewhere)\n";

fn text(good: &str, bad: &str) -> String {
    tflogdiff::compare(&read(good), &read(bad))
        .unwrap()
        .to_string()
}

fn run(good: &str, bad: &str, flags: &str) -> crate::common::Output {
    Folder::with(&[("good.log", good), ("bad.log", bad)]).run(&format!("good.log bad.log {flags}"))
}

#[test]
fn a_replacement_leads_then_an_update_a_create_and_a_warning() {
    let changes = [
        ("a will be created", "+ size = 1"),
        ("b will be updated in-place", "+ pattern = \"^x$\""),
        (
            "c must be replaced",
            "~ a = 1 -> 2\n~ engine = \"x\" -> \"y\" # forces replacement",
        ),
    ];
    let report = report(QUIET, plan_of(&changes) + DEPRECATED);
    let findings = report["findings"].as_array().unwrap();
    let vertices: Vec<_> = findings.iter().map(|it| it["vertex"].as_str()).collect();
    assert_eq!(
        vertices,
        [Some("a_b.c"), Some("a_b.b"), Some("a_b.a"), None]
    );
    assert_eq!(
        findings[0]["detail"][0],
        "the bad run changes engine: x → y"
    );
    assert_eq!(findings[1]["detail"][0], "the bad run sets pattern: ^x$");
    assert_eq!(
        findings[3]["detail"][1],
        "at main.tf:7: zone = data.a_z.here.name"
    );
    assert_eq!(findings[3]["detail"][2], "and 2 similar warnings elsewhere");
}

#[test]
fn a_delete_gets_a_moved_block_only_for_the_one_create_with_its_values() {
    let deleted = (
        "old will be destroyed",
        "- name = \"logs\" -> null\n- force = false -> null",
    );
    let created = |heading, name| (heading, format!("+ name = \"{name}\"\n+ force = false"));
    let successor = |creates: &[(&str, String)]| {
        let creates = creates
            .iter()
            .map(|(heading, body)| (*heading, body.as_str()));
        let plan = plan_of(&[deleted].into_iter().chain(creates).collect::<Vec<_>>());
        report(QUIET, plan)["divergence"]["successor"].clone()
    };
    let same = created("new will be created", "logs");
    let other = created("other will be created", "audit");
    let twin = created("twin will be created", "logs");
    assert_eq!(successor(&[same.clone(), other.clone()]), "a_b.new");
    assert!(successor(&[other]).is_null());
    assert!(successor(&[same, twin]).is_null());
}

#[test]
fn an_ignored_attribute_takes_its_update_with_it_but_never_a_replacement() {
    let tags = "~ tags = {\n~ \"built\" = \"1\" -> \"2\"\n}";
    let update = |body: &str| plan_of(&[("c will be updated in-place", body)]);
    let ignore = "--ignore a_b.*.tags.built --fail-on update,replace";
    run(QUIET, &update(tags), ignore).is(0, &["same", "Ignores hid 1 difference"]);
    let resized =
        run(QUIET, &update(&format!("~ size = 1 -> 2\n{tags}")), ignore).is(1, &["size: 1 → 2"]);
    assert!(!resized.stdout.contains("built"));
    run(QUIET, &plan_of(&[("c must be replaced", tags)]), ignore).is(1, &["replace a_b.c"]);
    // Without a type and a name before it, a word is a resource's name.
    run(QUIET, &update(tags), "--ignore *.tags").is(1, &["built"]);
}

#[test]
fn the_gate_fails_on_a_new_warning_and_is_undecided_without_terminal_output() {
    let warned = format!("{QUIET}{DEPRECATED}");
    run(QUIET, &warned, "--fail-on warning").is(1, &["gate  fails: warning"]);
    run(QUIET, &warned, "--fail-on update").is(0, &["passes"]);
    run(&warned, &warned, "--fail-on warning").is(0, &["passes"]);
    let json = r#"{"format_version": "1.2", "planned_values": {}}"#;
    run(json, json, "--fail-on warning").is(2, &["does not show its warnings"]);
}

#[test]
fn the_gate_fails_on_a_check_that_fails_in_more_module_instances() {
    let failed = "\nWarning: Check block assertion failed\n\n  on m/main.tf line 3, in check \"up\":\n   3: x\n\nDown.\n";
    let once = format!("{QUIET}{failed}");
    let twice = format!("{once}{failed}");
    run(&once, &twice, "--fail-on warning")
        .is(1, &["gate  fails: warning", "fails in more instances"]);
    run(&twice, &once, "--fail-on warning").is(0, &["passes", "fails in fewer instances"]);
}

#[test]
fn a_state_upgrade_is_a_note() {
    let plan = |record: &str| {
        logged(
            "1.9.8",
            "plan",
            &format!("[DEBUG] Starting graph walk: walkPlan\n{record}\n{QUIET}"),
        )
    };
    let upgrading = plan(
        "[DEBUG] upgradeResourceState: upgrading state for a_b.c from version 0 to 1 using provider \"a\"",
    );
    assert_eq!(answer(plan(""), &upgrading), "same");
    let report = text(&plan(""), &upgrading);
    assert!(
        report.contains("a_b.c: its state is upgraded from schema 0 to 1"),
        "{report}"
    );
    assert!(!text(&upgrading, &upgrading).contains("upgraded"));
}
