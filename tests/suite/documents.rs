//! Tests reading the JSON of a saved plan, from `terraform show -json`. The tests build small plans
//! and compare them with each other and with the text of the same plan.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::gate::{QUIET, plan, plan_of};
use crate::logs::{answer, report};

pub fn document(changes: Value) -> String {
    json!({"format_version": "1.2", "terraform_version": "1.7.5", "planned_values": {}, "resource_changes": changes})
        .to_string()
}

pub fn update(before: Value, after: Value) -> String {
    document(
        json!([{"address": "a_b.c", "change": {"actions": ["update"], "before": before, "after": after}}]),
    )
}

#[test]
fn plan_json_is_same_as_its_text_and_differs_when_a_value_does() {
    let text = plan("c will be updated in-place");
    assert_eq!(
        answer(
            &text,
            update(
                json!({"size": 2, "name": "n"}),
                json!({"size": 1, "name": "n"})
            )
        ),
        "same"
    );
    assert_eq!(
        answer(&text, update(json!({"size": 2}), json!({"size": 3}))),
        "changed at a_b.c: `size` changed: 1 → 3"
    );
    assert_eq!(
        answer(
            &text,
            update(
                json!({"size": 2, "name": "n"}),
                json!({"size": 1, "name": "m"})
            )
        ),
        "changed at a_b.c: `name` added: m"
    );
    assert!(
        answer(QUIET, update(json!({"size": 2}), json!({"size": 1})))
            .ends_with("no change → update")
    );
}

#[test]
fn plan_json_gives_replace_reason_and_line_number_and_hides_sensitive_values() {
    let change = json!({
        "actions": ["delete", "create"], "replace_paths": [["zone"]],
        "before": {"zone": "a", "pin": "plum-tree-9"}, "before_sensitive": {"pin": true},
        "after": {"zone": "b", "copy": "is plum-tree-9"},
    });
    let replaced: Value =
        serde_json::from_str(&document(json!([{"address": "a_b.c", "change": change}]))).unwrap();
    let report = report(QUIET, format!("{replaced:#}"));
    assert_eq!(
        report["divergence"]["because"][0],
        json!({"kind": "forces_replacement", "subject": "zone"})
    );
    assert_eq!(report["divergence"]["bad_line"], 6);
    let snapshot = crate::logs::read(replaced.to_string()).snapshot();
    assert!(
        snapshot.contains("is ‹secret›") && !snapshot.contains("plum"),
        "{snapshot}"
    );
}

#[test]
fn errored_truncated_state_and_binary_files_are_explained_and_wrapped_json_is_read() {
    let whole = document(json!([]));
    let folder = Folder::with(&[
        ("good.log", QUIET),
        (
            "errored.json",
            &whole.replace("\"planned", "\"errored\":true,\"planned"),
        ),
        ("cut.json", &whole[..60]),
        ("state.json", &whole.replace("planned_values", "values")),
        (
            "wrapped.json",
            &format!(
                "[command]/bin/terraform-bin show -json plan\n{whole}\n::debug::exitcode: 0\n"
            ),
        ),
    ]);
    let mut saved = zip::ZipWriter::new(std::fs::File::create(folder.path("saved")).unwrap());
    saved
        .start_file("tfplan", zip::write::SimpleFileOptions::default())
        .unwrap();
    saved.finish().unwrap();
    folder
        .run("good.log errored.json")
        .is(1, &["regressed", "the plan is incomplete"]);
    folder
        .run("good.log cut.json")
        .is(2, &["cut off or damaged"]);
    folder
        .run("good.log state.json")
        .is(2, &["the JSON of a state"]);
    folder.run("good.log wrapped.json").is(0, &[]);
    folder
        .run("good.log saved")
        .is(2, &["terraform show -json"]);
}

fn create(after: &str) -> String {
    document(json!([{"address": "a_b.d", "change": {"actions": ["create"], "after": "AFTER"}}]))
        .replace("\"AFTER\"", after)
}

#[test]
fn plan_json_differs_by_null_keys_encoding_long_numbers_order_and_empty_values() {
    for (good, bad) in [
        (r#"{"v": {"a": null}}"#, r#"{"v": {"b": null}}"#),
        (r#"{"v": "{\"a\": 1}"}"#, r#"{"v": {"a": 1}}"#),
        (
            r#"{"v": 18446744073709551616}"#,
            r#"{"v": 18446744073709551617}"#,
        ),
        (r#"{"v": ["x", {"a": 1}]}"#, r#"{"v": [{"a": 1}, "x"]}"#),
        (r#"{"v": [[], ["x"]]}"#, r#"{"v": [["x"], []]}"#),
    ] {
        assert!(
            answer(create(good), create(bad)).starts_with("changed at a_b.d"),
            "{bad}"
        );
    }
    for (old, empty) in [(json!(["a"]), json!([])), (json!({"a": 1}), json!({}))] {
        let [emptied, removed] =
            [empty, Value::Null].map(|new| update(json!({"v": old}), json!({"v": new})));
        assert!(
            answer(emptied, removed).starts_with("changed at a_b.c"),
            "{old}"
        );
    }
}

#[test]
fn unusual_numbers_and_strings_are_same_in_plan_text_and_json() {
    for (printed, json) in [
        ("0.0000001", "1e-7"),
        ("100000000000000000000000", "100000000000000000000000"),
        (
            "3.33333333333333333333333332",
            "3.33333333333333333333333332",
        ),
        ("jsonencode([])", r#""[]""#),
        (r#""\x1b[0m\a""#, r#""\u001b[0m\u0007""#),
        ("(write-only attribute)", "null"),
        (
            "<<-EOT\n            a\r\n            b\n        EOT",
            r#"" a\r\nb\r\n""#,
        ),
    ] {
        let text = plan_of(&[("d will be created", &format!("+ v = {printed}"))])
            .replace("a_b.c: Refreshing state... [id=c]\n", "");
        assert_eq!(
            answer(text, create(&format!(r#"{{"v": {json}}}"#))),
            "same",
            "{printed}"
        );
    }
}

#[test]
fn sensitive_values_in_two_plans_json_are_compared_and_not_shown() {
    let with = |pin: &str| {
        let change =
            json!({"actions": ["create"], "after": {"v": pin}, "after_sensitive": {"v": true}});
        document(json!([{"address": "a_b.c", "change": change}]))
    };
    let differing = report(with("plum-tree-9"), with("pear-tree-7"));
    assert_eq!(
        differing["divergence"]["summary"],
        "`v` holds a secret that differs"
    );
    assert!(!differing.to_string().contains("-tree-"));
    let same = report(with("plum-tree-9"), with("plum-tree-9"));
    assert!(same["verdict"] == "same" && !same["not_compared"].to_string().contains("sensitive"));
}

#[test]
fn plan_json_before_0_15_has_its_values_compared_but_not_shown() {
    let old = |value: &str| {
        update(json!({"v": "old"}), json!({"v": value, "n": 4711}))
            .replace("1.7.5", "0.13.7")
            .replace("\"1.2\"", "\"0.1\"")
    };
    let differing = report(old("plum"), old("pear"));
    assert_eq!(
        differing["divergence"]["summary"],
        "`v` holds a secret that differs"
    );
    let outputs = differing.to_string() + &crate::logs::read(old("plum")).snapshot();
    assert!(
        !["plum", "pear", "4711"]
            .iter()
            .any(|value| outputs.contains(value)),
        "{outputs}"
    );
}

#[test]
fn plan_json_differs_by_failed_checks_invoked_actions_and_import_identities() {
    let empty = document(json!([]));
    let with = |key: &str, value: Value| empty.replacen('{', &format!("{{\"{key}\":{value},"), 1);
    let check = json!([{"address": {"kind": "check"}, "instances": [{"address": {"to_display": "check.up"}, "problems": [{"message": "Down."}]}]}]);
    assert_eq!(
        answer(&empty, with("checks", check)),
        "changed at check.up: the check now fails"
    );
    let invoked = with(
        "action_invocations",
        json!([{"address": "action.a_b.ping", "config_values": {"to": "ops"}}]),
    );
    assert!(answer(&empty, invoked).starts_with("changed at action.a_b.ping"));

    let unchanged = |importing: Value| {
        document(
            json!([{"address": "a_b.c", "change": {"actions": ["no-op"], "importing": importing}}]),
        )
    };
    let by_identity = |name: &str| unchanged(json!({"identity": {"name": name}}));
    assert!(answer(unchanged(Value::Null), by_identity("a")).starts_with("changed at a_b.c"));
    assert!(answer(by_identity("a"), by_identity("b")).contains("imports another object"));
}

#[test]
fn plan_json_differs_by_the_module_instance_in_which_a_check_fails() {
    let failing_in = |keys: &[&str]| {
        let instance = |key| json!({"address": {"to_display": format!("module.m[\"{key}\"].check.up")}, "problems": [{"message": "Down."}]});
        let instances: Vec<_> = keys.iter().map(instance).collect();
        let checks = json!([{"address": {"kind": "check"}, "instances": instances}]);
        document(json!([])).replacen('{', &format!("{{\"checks\":{checks},"), 1)
    };
    assert_eq!(
        answer(failing_in(&["a", "b"]), failing_in(&["b", "a"])),
        "same"
    );
    let moved = report(failing_in(&["a"]), failing_in(&["b"]));
    assert_eq!(moved["verdict"], "changed");
    assert!(
        moved
            .to_string()
            .contains(r#"the check now fails in `module.m[\"b\"]`"#)
    );
    let added = report(failing_in(&[]), failing_in(&["b"]));
    assert_eq!(added["findings"].as_array().unwrap().len(), 1);

    let failed = "Warning: Check block assertion failed\n\n  on m/main.tf line 3, in check \"up\":\n   3: x\n\nDown.\n\n";
    assert_eq!(
        answer(format!("{QUIET}\n{failed}"), failing_in(&["a"])),
        "same"
    );
}

#[test]
fn refresh_only_move_is_same_in_text_and_json_and_mixed_modes_get_a_warning() {
    let text = "a_b.d: Refreshing state... [id=c]\n\nNote: Objects have changed outside of Terraform\n\n  # a_b.c has moved to a_b.d\n\
                resource \"a_b\" \"d\" {\n id = \"c\"\n }\n\nThis is a refresh-only plan, so Terraform will not take any actions to undo these.\n";
    let moved = json!([{"address": "a_b.d", "previous_address": "a_b.c", "change": {"actions": ["no-op"]}}]);
    let json = document(moved).replace("resource_changes", "resource_drift");
    assert_eq!(answer(text, &json), "same");
    assert!(answer(text, json.replace("a_b.c", "a_b.x")).contains("(moved from)"));

    let refreshed = QUIET.replace(
        "matches the configuration",
        "still matches the configuration",
    );
    let report = report(QUIET, refreshed);
    assert!(
        report["warnings"][0]
            .as_str()
            .unwrap()
            .starts_with("only the bad run is refresh-only")
    );
    assert!(!report["compared"].to_string().contains("planned actions"));
}

#[test]
fn plan_json_differs_by_an_output_that_is_updated_to_the_same_value() {
    let with_action = |action: &str| {
        let change = json!({"actions": [action], "before": "S3CR3T-1", "after": "S3CR3T-1", "before_sensitive": true, "after_sensitive": true});
        json!({"format_version": "1.2", "planned_values": {}, "output_changes": {"key": change}})
            .to_string()
    };
    assert_eq!(
        answer(with_action("no-op"), with_action("update")),
        "changed at output.key: planned action: no change → update"
    );
}

#[test]
fn a_condition_that_stops_one_instance_from_being_planned_is_a_precondition() {
    let failing_at = |address: &str| {
        let instances =
            json!([{"address": {"to_display": address}, "problems": [{"message": "No."}]}]);
        let changes = json!([{"address": "a_b.c[0]", "change": {"actions": ["no-op"]}}]);
        let plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes, "errored": true,
            "checks": [{"address": {"kind": "resource"}, "instances": instances}]});
        answer(document(changes), plan.to_string())
    };
    assert_eq!(
        failing_at("a_b.c[0]"),
        "regressed at a_b.c[0]: Resource postcondition failed"
    );
    assert_eq!(
        failing_at("a_b.c[1]"),
        "regressed at a_b.c[1]: Resource precondition failed"
    );
}

#[test]
fn an_instance_at_which_a_plan_fails_is_not_taken_for_renamed() {
    let plan = |planned: &str, failed: &str| {
        let instances =
            json!([{"address": {"to_display": failed}, "problems": [{"message": "No."}]}]);
        json!({"format_version": "1.2", "planned_values": {}, "errored": true,
            "resource_changes": [{"address": planned, "change": {"actions": ["create"]}}],
            "checks": [{"address": {"kind": "resource"}, "instances": instances}]})
        .to_string()
    };
    let report = report(plan("a_b.c[1]", "a_b.c[0]"), plan("a_b.c[0]", "a_b.c[1]"));
    assert_eq!(report["divergence"]["vertex"], "a_b.c[1]");
    assert!(!report.to_string().contains("takes the place of"));
}
