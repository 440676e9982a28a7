//! Tests whole CI job logs, in which a plan's text can be followed by a plan's JSON, and planned
//! values that look like log lines or colour codes. The tests compare made-up logs and check that
//! no part is dropped or misread.

use serde_json::json;

use crate::common::Folder;
use crate::gate::{QUIET, failing_kinds, plan_of};
use crate::logs::{answer, planning};

fn plan_json(version: &str, action: &str) -> serde_json::Value {
    json!({"format_version": "1.2", "terraform_version": version, "planned_values": {},
        "resource_changes": [{"address": "a_b.db", "change": {"actions": [action], "before": {}, "after": {}}}]})
}

#[test]
fn plan_json_printed_after_another_plans_text_is_compared_and_gated() {
    let (kept, deleted) = (plan_json("1.9.8", "no-op"), plan_json("1.9.8", "delete"));
    let good = format!("{QUIET}\n{kept}\n");
    for bad in [
        format!("{QUIET}\n{deleted}\n"),
        format!("{QUIET}\n{deleted:#}\ndone\n"),
    ] {
        assert!(answer(&good, &bad).starts_with("changed at a_b.db"));
        assert_eq!(failing_kinds(&good, &bad), ["delete"]);
        assert_eq!(failing_kinds(QUIET, &bad), ["delete"]);
    }
    assert_eq!(
        answer(
            &good,
            format!("{QUIET}\n{}\n", plan_json("1.13.5", "no-op"))
        ),
        "same"
    );
}

#[test]
fn a_plans_json_that_is_cut_off_in_a_log_leaves_the_gate_undecided() {
    let json = plan_json("1.9.8", "delete").to_string();
    let bad = format!("{QUIET}\n{}\n", &json[..json.len() - 30]);
    Folder::with(&[("good", QUIET), ("bad", &bad)])
        .run("good bad --fail-on delete")
        .is(2, &["the JSON of a plan is cut off"]);
}

#[test]
fn a_heredoc_keeps_log_lines_colour_codes_and_no_break_spaces() {
    let script = |line: &str| {
        let lines = format!("            {line}\n").repeat(6);
        planning("HERE").replace(
            "HERE",
            &format!("      + script = <<-EOT\n{lines}        EOT"),
        )
    };
    for (good, bad) in [
        (
            "2024-05-01T06:00:00.000Z [DEBUG] port 22",
            "2024-05-01T06:00:00.000Z [DEBUG] port 443",
        ),
        (
            "echo 2020/01/02 03:04:05 [INFO] port 22",
            "echo 2020/01/02 03:04:05 [INFO] port 443",
        ),
        ("\x1b[31mwelcome", "\x1b[32mwelcome"),
        (
            "printf \\033[31mwelcome\\033[0m",
            "printf \\033[32mwelcome\\033[0m",
        ),
        ("a\u{a0}b", "a b"),
    ] {
        assert!(
            answer(script(good), script(bad)).contains("`script`"),
            "{good}"
        );
    }
}

#[test]
fn quoted_value_that_looks_like_a_log_record_is_compared() {
    let sample = |port: u16| {
        planning(&format!(
            "      + sample = \"2020/01/02 03:04:05 [INFO] port {port}\""
        ))
    };
    assert!(answer(sample(22), sample(443)).contains("`sample`"));
}

#[test]
fn quoted_authorization_header_is_redacted_and_the_url_after_it_is_kept() {
    let command = |host: &str| {
        planning(&format!(
            "+ command = \"curl -H 'Authorization: Bearer abcdef123456' https://{host}.example\""
        ))
    };
    let snapshot = crate::logs::read(command("a")).snapshot();
    assert!(!snapshot.contains("abcdef123456"));
    assert!(answer(snapshot, command("b")).contains("b.example"));
}

#[test]
fn update_of_a_sensitive_value_in_both_plans_leaves_the_gate_undecided() {
    let plan = plan_of(&[(
        "c will be updated in-place",
        "~ password = (sensitive value)",
    )]);
    Folder::with(&[("plan", &plan)])
        .run("plan plan --fail-on update")
        .is(2, &["does not show whether with the same values"]);
}

#[test]
fn targeting_warning_is_same_in_terraform_and_opentofu_wording() {
    let warned = |option: &str| {
        format!(
            "{QUIET}\nWarning: Resource targeting is in effect\n\nYou are creating a plan with {option}.\n"
        )
    };
    assert_eq!(
        answer(
            warned("the -target option"),
            warned("either -target or -exclude")
        ),
        "same"
    );
}
