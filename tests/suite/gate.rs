//! Tests `--fail-on`, which fails a comparison only for the named kinds of change. The tests run
//! the binary on made-up plans and check its exit code: 0 passes, 1 fails, and 2 is undecided
//! because the log does not show enough. Other modules use the plan builders defined here.

use crate::common::Folder;
use crate::logs::{answer, logged};

pub const QUIET: &str = "a_b.c: Refreshing state... [id=c]\n\nNo changes. Your infrastructure matches the configuration.\n";
pub const FAILED: &str =
    "a_b.c: Refreshing state... [id=c]\n\nError: access denied\n\n  with a_b.c,\n";

/// A plan's terminal output with one change, whose heading ends in `what`.
pub fn plan(what: &str) -> String {
    plan_of(&[(what, "~ size = 2 -> 1")])
}

/// A plan's terminal output, with a `Plan:` line that counts its changes. Each change is a heading
/// and its attributes.
pub fn plan_of(changes: &[(&str, &str)]) -> String {
    let count = |words: &[&str]| {
        let is_counted = |heading: &&str| words.iter().any(|word| heading.ends_with(word));
        changes
            .iter()
            .map(|(heading, _)| *heading)
            .filter(is_counted)
            .count()
    };
    let blocks: String = changes
        .iter()
        .map(|(heading, body)| {
            format!("  # a_b.{heading}\n  ~ resource \"a_b\" \"c\" {{\n      {body}\n    }}\n\n")
        })
        .collect();
    format!(
        "a_b.c: Refreshing state... [id=c]\nTerraform will perform the following actions:\n\n{blocks}Plan: {} to add, {} to change, {} to destroy.\n",
        count(&["created", "replaced"]),
        count(&["in-place"]),
        count(&["will be destroyed", "replaced"]),
    )
}

fn drifted() -> String {
    let drift = "Note: Objects have changed outside of Terraform\n\n  # a_b.c has changed\n  ~ resource \"a_b\" \"c\" {\n      ~ size = 1 -> 2\n    }\n\n";
    plan("c will be updated in-place").replace(
        "Terraform will perform",
        &format!("{drift}Terraform will perform"),
    )
}

const KINDS: [&str; 6] = ["error", "drift", "create", "update", "replace", "delete"];

/// The kinds for which `--fail-on KIND` exits with `wanted`.
fn kinds_with_code(good: &str, bad: &str, wanted: i32) -> Vec<&'static str> {
    let folder = Folder::with(&[("good.log", good), ("bad.log", bad)]);
    let code = |kind: &str| {
        folder
            .run(&format!("good.log bad.log --fail-on {kind}"))
            .code
    };
    KINDS
        .into_iter()
        .filter(|kind| code(kind) == wanted)
        .collect()
}

/// The kinds that fail the gate. Asserts that no kind is undecided.
pub fn failing_kinds(good: &str, bad: &str) -> Vec<&'static str> {
    assert_eq!(kinds_with_code(good, bad, 2), [""; 0], "undecided: {bad}");
    kinds_with_code(good, bad, 1)
}

#[test]
fn fail_on_fails_only_for_a_new_action_of_the_named_kind() {
    let rows: [(String, &[&str]); 9] = [
        (
            plan(
                "c (deposed object 1a2b3c4d) will be removed from Terraform state, but will not be destroyed",
            ),
            &[],
        ),
        (drifted(), &["drift", "update"]),
        (plan("c will be created"), &["drift", "create"]),
        (plan("new will be created"), &["create"]),
        (plan("c must be replaced"), &["replace"]),
        (plan("c will be destroyed"), &["delete"]),
        (
            plan("c (deposed object 1a2b3c4d) will be destroyed"),
            &["delete"],
        ),
        (plan("c has moved to a_b.d"), &[]),
        (plan("c will no longer be managed by Terraform"), &[]),
    ];
    for (bad, kinds) in rows {
        assert_eq!(failing_kinds(QUIET, &bad), kinds, "{bad}");
        assert_eq!(
            failing_kinds(&bad, &bad),
            [""; 0],
            "the good run has it too: {bad}"
        );
        assert_eq!(failing_kinds(&bad, QUIET), [""; 0], "it is gone: {bad}");
    }
}

#[test]
fn failed_plan_fails_on_error_and_leaves_other_kinds_undecided() {
    let other = FAILED.replace("access denied", "quota exceeded");
    let invalid = "\nError: Unsupported argument\n\n  on main.tf line 2, in resource \"a_b\" \"c\":\n   2:   sise = 1\n";
    for (good, bad) in [(QUIET, FAILED), (FAILED, &other), (QUIET, invalid)] {
        assert_eq!(kinds_with_code(good, bad, 1), ["error"]);
        assert_eq!(kinds_with_code(good, bad, 2), KINDS[1..]);
    }
    assert_eq!(kinds_with_code(FAILED, FAILED, 0), ["error"]);
    let folder = Folder::with(&[("good.log", QUIET), ("bad.log", invalid)]);
    folder
        .run("good.log bad.log --fail-on error,delete")
        .is(1, &["fails: error"]);
    folder
        .run("good.log bad.log --fail-on replace,delete")
        .is(2, &["undecided: the run ended before it had a whole plan"]);
}

#[test]
fn fail_on_comes_from_the_config_or_the_flag_and_leaves_the_verdict_unchanged() {
    let folder = Folder::with(&[
        ("good.log", QUIET),
        ("bad.log", &drifted()),
        ("tflogdiff.toml", "fail_on = ['delete', 'error']"),
    ]);
    folder
        .run("good.log bad.log")
        .is(0, &["changed:", "gate  passes: no new delete, error"]);
    assert!(
        !folder
            .run("good.log bad.log --format junit")
            .stdout
            .contains("<failure")
    );
    folder
        .run("good.log bad.log --fail-on delete,update")
        .is(1, &["gate  fails: update a_b.c"]);
    folder
        .run("good.log bad.log --fail-on update --ignore a_b.c")
        .is(0, &[]);
    folder
        .run("bad.log --fail-on update")
        .is(2, &["needs a good log"]);
    folder.write("tflogdiff.toml", "fail_on = ['destroy']");
    folder
        .run("good.log bad.log")
        .is(2, &["line 1", "`delete`"]);
}

#[test]
fn debug_log_without_planned_actions_is_undecided_for_delete() {
    let records = "[DEBUG] ReferenceTransformer: \"a_b.c\" references: []\n[DEBUG] Starting graph walk: walkPlan\n[INFO] backend/local: plan operation completed";
    let folder = Folder::with(&[("log", &logged("1.9.8", "plan", records))]);
    folder.run("log log --fail-on error").is(0, &[]);
    folder.run("log log --fail-on delete").is(2, &["undecided"]);
}

#[test]
fn extra_destroy_command_in_the_bad_log_fails_on_delete() {
    let destroy = "a_b.c: Destroying... [id=c]\na_b.c: Destruction complete after 0s\nDestroy complete! Resources: 1 destroyed.";
    let quiet = logged("1.9.8", "plan", QUIET);
    assert_eq!(
        failing_kinds(
            &quiet,
            &(quiet.clone() + &logged("1.9.8", "destroy", destroy))
        ),
        ["delete"]
    );
}

#[test]
fn only_flag_that_matches_nothing_exits_2() {
    let folder = Folder::with(&[("good.log", QUIET), ("bad.log", &drifted())]);
    folder
        .run("good.log bad.log --only a_b.c --only a_b.x")
        .is(2, &["--only a_b.x matches no"]);
}

#[test]
fn drift_or_delete_in_a_refresh_only_extra_or_failed_plan_fails_the_gate() {
    let refreshed = "Note: Objects have changed outside of Terraform\n\n  # a_b.c has been deleted\n  - resource \"a_b\" \"c\" {\n    }\n\nThis is a refresh-only plan, so Terraform will not take any actions to undo these.\n";
    assert_eq!(failing_kinds(QUIET, refreshed), ["drift"]);
    assert_eq!(
        failing_kinds(QUIET, &(plan("other will be destroyed") + QUIET)),
        ["delete"]
    );
    let error = "\nError: access denied\n\n  with a_b.x,\n";
    let partial = plan("c will be destroyed").replace(
        "will perform the following actions:",
        "planned the following actions, but then encountered a problem:",
    );
    let failed = format!(
        "a_b.c: Refreshing state... [id=c]\nPlanning failed. Terraform encountered an error while generating this plan.\n{error}"
    );
    assert_eq!(
        kinds_with_code(&failed, &(partial.clone() + error), 1),
        ["delete"]
    );
    assert!(answer(failed, partial + error).starts_with("changed"));
}

#[test]
fn log_that_stops_before_its_plan_is_undecided() {
    let folder = Folder::with(&[
        ("good.log", QUIET),
        ("cut.log", "a_b.c: Refreshing state... [id=c]\n"),
    ]);
    folder
        .run("good.log cut.log --fail-on delete")
        .is(2, &["undecided"]);
}

#[test]
fn plan_against_apply_gets_a_warning_and_an_applied_delete_fails_the_gate() {
    let applied = "a_b.c: Destroying... [id=c]\na_b.c: Destruction complete after 0s\n\nApply complete! Resources: 0 added, 0 changed, 1 destroyed.\n";
    let folder = Folder::with(&[
        ("plan.log", QUIET),
        ("apply.log", &(plan("c will be destroyed") + applied)),
        ("saved.log", applied),
        (
            "idle.log",
            "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.\n",
        ),
    ]);
    folder
        .run("plan.log apply.log")
        .is(1, &["different commands: plan and apply"]);
    folder
        .run("idle.log saved.log --fail-on delete")
        .is(1, &["fails: delete a_b.c"]);
}
