//! Tests that no part of Terraform's output is dropped silently. A line or JSON key must be
//! compared, be known to be harmless, or be reported as unrecognised. The tests add unknown or rare
//! output to made-up logs and check the verdict.

use serde_json::json;

use crate::documents::document;
use crate::gate::{QUIET, plan, plan_of};
use crate::gate_actions::messages;
use crate::logs::{DONE, answer, apply, logged, planning, read, report};

const UNKNOWN: &str = "output that tflogdiff does not recognise";

fn message(rest: &str) -> String {
    format!("{{\"@level\":\"info\",\"@module\":\"terraform.ui\",{rest}}}\n")
}

#[test]
fn unknown_line_in_a_plan_or_apply_is_a_change_unless_the_versions_differ() {
    let good = planning("+ size = 1");
    for (before, line) in [
        ("  + resource", "  # (its data will be erased first)"),
        ("+ size = 1", "# (this will be ignored)"),
        ("+ size = 1", "+ shredded"),
        ("Plan: 1", "Three objects are deferred."),
        ("demo_thing.a: Creation", "demo_thing.a: Shredding..."),
    ] {
        let bad = good.replacen(before, &format!("{line}\n{before}"), 1);
        for good in [good.clone(), read(&good).snapshot()] {
            assert!(answer(good, &bad).contains(UNKNOWN), "{line}");
        }
        assert_eq!(answer(read(&bad).snapshot(), &bad), "same");
        let newer = report(&good, bad.replace("1.9.8", "1.10.0"));
        assert_eq!(newer["verdict"], "same");
        assert!(
            newer["findings"].to_string().contains(UNKNOWN),
            "a note: {line}"
        );
    }
    assert!(
        answer(
            &good,
            good.replace("will be created", "will be created twice")
        )
        .contains(UNKNOWN)
    );
}

#[test]
fn ci_job_lines_lock_messages_and_the_plan_legend_are_ignored() {
    let good = plan("c will be updated in-place");
    let legend = "Acquiring state lock. This may take a few moments...\n\nTerraform used the selected providers to generate the\n\
                  following execution plan. Resource actions are indicated with the following symbols:\n  ~ update in-place\n\nTerraform will";
    let bad = format!(
        "Fetching build 17\n{}Uploading build 17\n",
        good.replace("Terraform will", legend)
    );
    assert_eq!(answer(&good, &bad), "same");
    assert_eq!(answer(&good, bad.replace('\n', "\n\n")), "same");
}

#[test]
fn unknown_json_message_or_plan_key_is_a_change_and_the_keys_value_is_hidden() {
    let good = messages(&["c"], &[], [0, 0, 0]);
    let bad =
        good.clone() + &message(r#""@message":"a_b.c: Plan to shred","type":"planned_shredding""#);
    assert!(answer(&good, bad).ends_with("planned_shredding: a_b.c: Plan to shred"));

    let with = |pin: &str| {
        document(json!([])).replace(
            "\"planned",
            &format!("\"deferred_changes\":[\"{pin}\"],\"planned"),
        )
    };
    assert!(answer(document(json!([])), with("plum")).ends_with("key deferred_changes"));
    let differing = report(with("plum"), with("pear"));
    assert!(differing["verdict"] == "changed" && !differing.to_string().contains("plum"));
}

#[test]
fn reports_deleted_output_opened_ephemeral_resource_and_added_remote_exec() {
    let quiet = messages(&["c"], &[], [0, 0, 0]);
    let deleted = quiet.clone()
        + &message(r#""@message":"","type":"outputs","outputs":{"url":{"action":"delete"}}"#);
    assert_eq!(
        answer(&quiet, deleted),
        "changed at output.url: planned action: no change → delete"
    );

    let opened = format!(
        "ephemeral.a_b.key: Opening...\nephemeral.a_b.key: Opening complete after 0s\n{QUIET}"
    );
    assert_eq!(
        answer(QUIET, opened),
        "changed at ephemeral.a_b.key: is opened only in the bad run"
    );

    let provisioned = apply(
        "demo_thing.a",
        "",
        "demo_thing.a: Provisioning with 'remote-exec'...",
        DONE,
    );
    assert!(
        answer(planning(""), provisioned)
            .contains("provisioner `remote-exec (not printed)[0]` added")
    );
}

#[test]
fn reports_changed_provider_alias_backend_address_and_state_rm() {
    let through = |alias: &str| {
        let needs = format!(
            "[DEBUG] ProviderTransformer: \"demo_thing.a (expand)\" (*terraform.node) needs provider[\"example.com/x/demo\"]{alias}"
        );
        planning("").replace(
            "[DEBUG] Building and walking plan graph for NormalMode",
            &needs,
        )
    };
    assert_eq!(
        answer(through(""), through(".west")),
        "changed at demo_thing.a: another provider configuration: the default one → demo.west"
    );

    let job = |state: &str, password: &str| {
        let arguments = format!(
            "init -backend-config=address=https://example.com/{state} -backend-config=password={password}"
        );
        logged(
            "1.9.8",
            &arguments,
            "Terraform has been successfully initialized!",
        ) + &planning("")
    };
    assert_eq!(answer(job("live", "one"), job("live", "two")), "same");
    assert!(answer(job("live", "one"), job("sandbox", "one")).contains("another backend address"));

    let by_arguments =
        |address: &str| planning("") + &logged("1.9.8", &format!("state rm {address}"), "");
    let by_output =
        planning("") + "Removed a_b.cache\nSuccessfully removed 1 resource instance(s).\n";
    assert_eq!(
        answer(read(by_arguments("a_b.cache")).snapshot(), &by_output),
        "same"
    );
    assert!(
        answer(&by_output, by_arguments("a_b.orders"))
            .ends_with("changes the state by hand: state rm a_b.orders")
    );
}

#[test]
fn warnings_with_one_summary_are_compared_by_detail_unless_terraform_grouped_them() {
    let warned = |name: &str, after: &str| {
        format!(
            "{QUIET}\nWarning: Value for undeclared variable\n\nThere is no variable named \"{name}\".\n\n{after}\n"
        )
    };
    assert_eq!(
        answer(warned("a", "Uploading 1"), warned("a", "Uploading 2")),
        "same"
    );
    assert!(answer(warned("a", ""), warned("b", "")).contains("the warning says something else"));
    let more = "(and 2 more similar warnings elsewhere)";
    let one_of_several = report(warned("a", more), warned("b", more));
    assert!(
        one_of_several["verdict"] == "same"
            && one_of_several["not_compared"]
                .to_string()
                .contains("undeclared variable")
    );
}

#[test]
fn lines_missing_from_a_plan_are_listed_as_not_compared_and_the_rest_is_compared() {
    let updated = (
        "c will be updated in-place",
        "~ size = 2 -> 1\n      ~ zone = 1 -> 2",
    );
    let good = plan_of(&[updated]);
    let destroying = plan_of(&[updated, ("d will be destroyed", "")]);
    assert!(
        answer(format!("...\n{good}"), format!("...\n{destroying}"))
            .starts_with("changed at a_b.d")
    );

    let cut = report(&good, good.replace("      ~ zone = 1 -> 2", "..."));
    assert_eq!(cut["verdict"], "same");
    assert!(
        cut["not_compared"]
            .to_string()
            .contains("what stood at line 7: part of the bad log is missing"),
        "{cut}"
    );

    let unmarked = report(&destroying, good.replace("0 to destroy", "1 to destroy"));
    assert_eq!(unmarked["verdict"], "same");
    assert!(
        unmarked["not_compared"]
            .to_string()
            .contains("some of lines 2-10"),
        "{unmarked}"
    );
}
