//! Tests which actions `--fail-on` counts as new. An action in the bad run passes only if the good
//! run has the same action with the same values, and is undecided if the logs cannot show that. The
//! tests use made-up plan text, `-json` output, plan JSON and snapshots.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::gate::{QUIET, failing_kinds, plan, plan_of};
use crate::logs::{answer, logged, read};

const NONE: [&str; 0] = [];

pub fn gate(good: &str, bad: &str, kinds: &str) -> crate::common::Output {
    Folder::with(&[("good", good), ("bad", bad)]).run(&format!("good bad --fail-on {kinds}"))
}

fn document(changes: Value) -> String {
    let plan = json!({"format_version": "1.2", "terraform_version": "1.7.5", "planned_values": {}, "resource_changes": changes});
    format!("{plan}\n")
}

fn change(address: &str, action: &str) -> Value {
    json!({"address": address, "change": {"actions": [action], "before": {}, "after": {}}})
}

/// What `plan -json` prints for `a_b.c`: a refresh for each of `ids`, a planned change for each of
/// `actions`, and the totals to add, change and destroy.
pub fn messages(ids: &[&str], actions: &[&str], totals: [u32; 3]) -> String {
    let resource = json!({"addr": "a_b.c"});
    let mut lines = vec![json!({"type": "version", "terraform": "1.9.8"})];
    for id in ids {
        let message = format!("a_b.c: Refreshing state... [id={id}]");
        lines.push(
            json!({"type": "refresh_start", "@message": message, "hook": {"resource": resource}}),
        );
    }
    for action in actions {
        lines.push(
            json!({"type": "planned_change", "change": {"resource": resource, "action": action}}),
        );
    }
    let [add, change, remove] = totals;
    lines.push(json!({"type": "change_summary", "changes": {"add": add, "change": change, "remove": remove, "operation": "plan"}}));
    let line = |rest: &Value| {
        format!(
            "{{\"@level\":\"info\",\"@message\":\"\",\"@module\":\"terraform.ui\",{}\n",
            &rest.to_string()[1..]
        )
    };
    lines.iter().map(line).collect()
}

#[test]
fn destroy_or_replace_from_adding_for_each_or_count_fails_with_logs_and_snapshots() {
    let destroyed = ("c will be destroyed", "- size = 1 -> null");
    let rows: [(String, &[&str]); 3] = [
        (
            plan_of(&[destroyed, ("c[\"k\"] will be created", "+ size = 1")]),
            &["create", "delete"],
        ),
        (
            plan_of(&[("c[0] will be destroyed", "- size = 1 -> null")]),
            &["delete"],
        ),
        (plan("c[0] must be replaced"), &["replace"]),
    ];
    for (bad, kinds) in rows {
        assert_eq!(failing_kinds(QUIET, &bad), kinds, "{bad}");
        assert_eq!(
            failing_kinds(&read(QUIET).snapshot(), &read(&bad).snapshot()),
            kinds
        );
    }
}

#[test]
fn deposed_object_destroyed_beside_an_update_fails_on_delete() {
    let deposed = (
        "c (deposed object 1a2b3c4d) will be destroyed",
        "- size = 1 -> null",
    );
    let updated = ("c will be updated in-place", "~ size = 2 -> 1");
    let (good, bad) = (plan_of(&[updated]), plan_of(&[updated, deposed]));
    assert_eq!(failing_kinds(&good, &bad), ["delete"]);
    assert_eq!(
        answer(&good, &bad),
        "changed at a_b.c: its deposed object: no change → delete"
    );
    assert!(!gate(QUIET, &bad, "delete").stdout.contains("tainted"));

    let traced = logged(
        "1.9.8",
        "plan",
        "[DEBUG] Starting graph walk: walkPlan\n[TRACE] vertex \"a_b.c\": starting visit (*terraform.Node)\n\
         [TRACE] writeChange: recorded Delete change for a_b.c deposed object 1a2b3c4d\n\
         [TRACE] vertex \"a_b.c\": visit complete\n[INFO] backend/local: plan operation completed",
    );
    let as_messages = messages(&["c", "old"], &["delete", "update"], [0, 1, 1]);
    for bad in [&traced, &as_messages] {
        gate(QUIET, bad, "delete").is(1, &["fails: delete a_b.c"]);
    }
    assert_eq!(answer(&bad, &as_messages), "same");
}

#[test]
fn same_action_with_different_old_or_new_values_fails_the_gate() {
    for (heading, kind, good, bad) in [
        (
            "c must be replaced",
            "replace",
            "~ v = \"a\" -> \"b\"",
            "~ v = \"b\" -> \"c\"",
        ),
        (
            "c must be replaced",
            "replace",
            "~ v = \"a\" -> \"c\"",
            "~ v = \"b\" -> \"c\"",
        ),
        (
            "c will be updated in-place",
            "update",
            "~ v = 1 -> 2",
            "~ v = 1 -> 2\n- port = 22 -> null",
        ),
        (
            "d will be created",
            "create",
            "+ acl = \"private\"",
            "+ acl = \"public-read\"",
        ),
    ] {
        let [good, bad] = [good, bad].map(|body| plan_of(&[(heading, body)]));
        assert_eq!(failing_kinds(&good, &bad), [kind], "{bad}");
        assert_eq!(
            failing_kinds(&read(&good).snapshot(), &bad),
            [kind],
            "{bad}"
        );
        assert_eq!(failing_kinds(&read(&bad).snapshot(), &bad), NONE, "{bad}");
    }
}

#[test]
fn replacement_with_hidden_values_passes_only_for_the_same_object_id() {
    let hidden = plan_of(&[("c must be replaced", "~ password = (sensitive value)")]);
    let replaced = |id| messages(&[id], &["replace"], [1, 0, 1]);
    for (good, again) in [
        (hidden.clone(), hidden.replace("id=c", "id=d")),
        (replaced("c"), replaced("d")),
    ] {
        gate(&good, &good, "replace").is(0, &[]);
        gate(&good, &again, "replace").is(1, &[]);
        gate(&read(&good).snapshot(), &again, "replace").is(2, &["both runs replace a_b.c"]);
    }
}

#[test]
fn an_update_whose_values_neither_log_shows_is_undecided() {
    let updated = messages(&["c"], &["update"], [0, 1, 0]);
    gate(&updated, &updated, "update").is(2, &["with the same values"]);
    gate(&updated, &updated, "replace,delete").is(0, &[]);
}

#[test]
fn totals_that_disagree_with_the_actions_are_undecided() {
    let good = plan("c will be updated in-place");
    let bad = good.replace("0 to destroy", "1 to destroy");
    let says = "Terraform counts 0 to add, 1 to change, 1 to destroy, but the log lists 0 to add, 1 to change, 0 to destroy";
    gate(&good, &bad, "delete").is(2, &[says]);
    gate(&good, &read(&bad).snapshot(), "delete").is(2, &[says]);
    gate(QUIET, &messages(&["c"], &[], [0, 0, 1]), "delete").is(2, &["Terraform counts"]);
    assert!(answer(&good, &bad).starts_with("changed at -: the plan's totals"));
}

#[test]
fn an_unknown_action_is_undecided_in_every_form() {
    for bad in [
        plan("c will be shredded"),
        messages(&["c"], &["shred"], [0, 0, 0]),
        document(json!([change("a_b.c", "shred")])),
    ] {
        gate(QUIET, &bad, "delete").is(
            2,
            &[
                "changed:",
                "a_b.c has an action that this tflogdiff does not know",
            ],
        );
    }
    let opened = document(json!([change("ephemeral.a_b.c", "open")]));
    gate(&opened, &opened, "delete").is(0, &[]);
    gate(QUIET, &opened.replace("\"1.2\"", "\"2.0\""), "delete").is(2, &["format_version \"2.0\""]);
}

#[test]
fn file_of_several_json_plans_is_gated_plan_by_plan_in_any_order() {
    let unit = |name: &str, action| document(json!([change(&format!("a_b.{name}"), action)]));
    let good = unit("app", "no-op") + &unit("db", "no-op");
    assert_eq!(
        answer(&good, unit("db", "no-op") + &unit("app", "no-op")),
        "same"
    );
    gate(
        &good,
        &(unit("app", "no-op") + &unit("db", "delete")),
        "delete",
    )
    .is(1, &["fails: delete a_b.db"]);
    gate(&good, &unit("app", "no-op"), "delete").is(1, &["unit @2 is missing"]);
    gate(&good, &(good.clone() + &unit("new", "delete")), "delete").is(1, &["delete a_b.new"]);
    gate(
        &good,
        &(good.clone() + &plan("c will be destroyed")),
        "delete",
    )
    .is(2, &["other output"]);

    let copied = format!("{good}::debug::stdout: {}", unit("app", "no-op"));
    assert_eq!(answer(&good, copied), "same");
}

#[test]
fn a_missing_terragrunt_unit_fails_whatever_the_kinds() {
    let unit = |name: &str| -> String {
        let line = |line| format!("10:00:00.123 STDOUT [{name}] terraform: {line}\n");
        QUIET.lines().map(line).collect()
    };
    let (good, bad) = (unit("app") + &unit("db"), unit("app"));
    gate(&good, &bad, "delete").is(1, &["changed:", "fails: unit db is missing"]);
    gate(&read(&good).snapshot(), &read(&bad).snapshot(), "delete").is(1, &["unit db is missing"]);
    gate(&good, &bad, "delete --ignore db").is(0, &[]);
    gate(&bad, &good, "delete").is(0, &[]);
}

#[test]
fn a_job_that_stops_before_its_plan_is_undecided() {
    let validated = logged(
        "1.9.8",
        "validate",
        "[DEBUG] Starting graph walk: walkValidate\nSuccess! The configuration is valid.",
    );
    let planned = validated.clone() + &logged("1.9.8", "plan", QUIET);
    gate(&planned, &validated, "delete").is(2, &["before it had a whole plan"]);
}

#[test]
fn errored_json_plans_pass_only_if_the_same_check_failed_in_both() {
    let errored = |checks: Value| {
        document(json!([])).replace(
            "\"planned",
            &format!("\"errored\":true,\"checks\":{checks},\"planned"),
        )
    };
    let failed = |address: &str| {
        errored(json!([{"address": {"kind": "resource"}, "instances": [
            {"address": {"to_display": address}, "status": "fail", "problems": [{"message": "Too small."}]}
        ]}]))
    };
    gate(&failed("a_b.c"), &failed("a_b.c"), "error").is(0, &[]);
    gate(&failed("a_b.c"), &failed("a_b.d"), "error").is(1, &["fails: error a_b.d", "Too small."]);
    gate(&errored(json!([])), &errored(json!([])), "error").is(1, &[]);

    let text = "\nPlanning failed. Terraform encountered an error while generating this plan.\n\n\
                Error: Resource precondition failed\n\n  on main.tf line 3, in resource \"a_b\" \"c\":\n   3:   condition = false\n\nToo small.\n";
    assert_eq!(
        answer(
            format!("a_b.c: Refreshing state... [id=c]{text}"),
            failed("a_b.c")
        ),
        "same"
    );
}

#[test]
fn removing_for_each_fails_on_create_and_on_delete() {
    let bad = plan_of(&[
        ("c will be created", "+ size = 1"),
        ("c[\"k\"] will be destroyed", "- size = 1 -> null"),
    ])
    .replace("a_b.c: Refreshing", "a_b.c[\"k\"]: Refreshing");
    assert_eq!(failing_kinds(QUIET, &bad), ["create", "delete"]);
}

#[test]
fn trace_log_with_a_replacement_and_a_deposed_object_fails_on_both() {
    let records = "[DEBUG] Starting graph walk: walkPlan\n\
                   [TRACE] vertex \"a_b.c\": starting visit (*terraform.Node)\n\
                   [TRACE] writeChange: recorded CreateThenDelete change for a_b.c\n\
                   [TRACE] writeChange: recorded Delete change for a_b.c deposed object 00c0ffee\n\
                   [TRACE] vertex \"a_b.c\": visit complete\n\
                   [TRACE] DiffTransformer: found CreateThenDelete change for a_b.c\n\
                   [TRACE] DiffTransformer: found Delete change for a_b.c 00c0ffee\n\
                   [INFO] backend/local: plan operation completed";
    assert_eq!(
        failing_kinds(QUIET, &logged("1.8.5", "plan", records)),
        ["replace", "delete"]
    );
}

#[test]
fn a_whole_plan_in_messages_is_compared_although_lines_are_cut_elsewhere() {
    let good = messages(&["c"], &[], [0, 0, 0]);
    let bad = messages(&["c"], &["delete"], [0, 0, 1]);
    let cut = good.replacen('\n', "\n...\n", 1);
    assert!(answer(cut, bad).starts_with("changed at a_b.c"));
}

#[test]
fn an_update_that_adds_a_secret_or_edits_one_in_a_list_is_undecided() {
    for edit in [
        "+ password = (sensitive value)",
        "~ keys = [\n ~ (sensitive value),\n ]",
    ] {
        let plan = plan_of(&[("c will be updated in-place", edit)]);
        gate(&plan, &plan, "update").is(2, &["with the same values"]);
    }
}

#[test]
fn the_replacement_of_another_imported_object_fails_against_a_snapshot() {
    let importing = |id: &str| {
        let plan = plan_of(&[("c must be replaced", "~ size = 1 -> 2")]);
        format!("a_b.c: Preparing import... [id={id}]\n{plan}")
    };
    let snapshot = read(importing("staging")).snapshot();
    gate(&snapshot, &importing("staging"), "replace").is(0, &[]);
    gate(&snapshot, &importing("production"), "replace").is(1, &["fails: replace a_b.c"]);
}

#[test]
fn one_replacement_in_a_snapshot_does_not_excuse_a_second_apply_of_it() {
    let apply = plan_of(&[("c must be replaced", "+ size = 1")])
        + "a_b.c: Destroying... [id=c]\na_b.c: Destruction complete after 0s\na_b.c: Creating...\n\
           a_b.c: Creation complete after 0s [id=d]\n\nApply complete! Resources: 1 added, 0 changed, 1 destroyed.\n";
    let snapshot = read(&apply).snapshot();
    gate(&snapshot, &apply, "replace").is(0, &[]);
    gate(&snapshot, &apply.repeat(2), "replace").is(1, &["fails: replace a_b.c"]);
}

#[test]
fn messages_differ_by_the_address_that_an_instance_moves_from() {
    let moved_from = |old: &str| {
        let previous = format!(r#""previous_resource":{{"addr":"{old}"}},"action""#);
        messages(&["c"], &["move"], [0, 0, 0]).replace(r#""action""#, &previous)
    };
    assert_eq!(
        answer(moved_from("a_b.o[0]"), moved_from("a_b.o[0]")),
        "same"
    );
    assert_eq!(
        answer(moved_from("a_b.o[0]"), moved_from("a_b.o[1]")),
        "changed at a_b.c: `(moved from)` changed: a_b.o[0] → a_b.o[1]"
    );
}

#[test]
fn an_error_that_spreads_is_named_at_the_instance_where_it_is_new() {
    let failing = |indexes: &[u8]| -> String {
        let starts = indexes
            .iter()
            .map(|it| format!("a_b.c[{it}]: Creating...\n"));
        let errors = indexes
            .iter()
            .map(|it| format!("\nError: Denied\n\n  with a_b.c[{it}],\n"));
        starts.chain(errors).collect()
    };
    let (one, both) = (failing(&[0]), failing(&[0, 1]));
    gate(&one, &both, "error").is(
        1,
        &[
            "fails: error a_b.c[1]",
            "apply failed at a_b.c[1]",
            "bad log line 8",
        ],
    );
    gate(&both, &one, "error").is(0, &["only in the good run"]);
}

#[test]
fn an_error_that_moves_to_a_sibling_is_not_said_to_hit_both() {
    let failing =
        |index| format!("a_b.c[{index}]: Creating...\n\nError: Denied\n\n  with a_b.c[{index}],\n");
    let output = gate(&failing(0), &failing(1), "error").is(
        1,
        &["apply failed at a_b.c[1]", "a_b.c[0]: only in the good run"],
    );
    assert!(!output.stdout.contains("with the same error"));
}
