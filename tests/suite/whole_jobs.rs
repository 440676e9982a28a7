//! Tests how a whole CI job, or a file of several commands, is said to have ended, and which
//! command and instance get the blame.

use crate::common::Folder;
use crate::gate::{QUIET, plan_of};
use crate::logs::{TIME, logged};

fn shows(log: &str, texts: &[&str]) -> String {
    Folder::with(&[("a.log", log)])
        .run("show a.log")
        .is(0, texts)
        .stdout
}

#[test]
fn a_step_that_fails_outside_terraform_is_named_with_its_last_lines() {
    let step = "##[group]Run terraform fmt -check\nshell: /usr/bin/bash\n##[endgroup]\nnetwork.tf\n##[error]Process completed with exit code 3.\n";
    let text = shows(
        &format!("{QUIET}\n{step}"),
        &[
            "failed:",
            "exit code 3",
            "in the step `terraform fmt -check`\n      network.tf",
        ],
    );
    assert!(!text.contains("shell:"), "{text}");
}

#[test]
fn a_cancelled_or_timed_out_job_has_not_succeeded() {
    for notice in [
        "##[error]The operation was canceled.",
        "ERROR: Job failed: execution took longer than 1h0m0s seconds",
    ] {
        let words = notice.trim_start_matches("##[error]");
        shows(&format!("{QUIET}\n{notice}\n"), &["failed:", words]);
        shows(
            &format!("a_b.c: Creating...\n{notice}\n"),
            &[
                "incomplete:",
                "a_b.c",
                &format!("the CI runner says: {words}"),
            ],
        );
    }
}

#[test]
fn each_command_has_a_way_to_succeed_and_to_fail() {
    for (log, outcome) in [
        (
            "a_b.c: Refreshing state... [id=c]\n\nOutputs:\n\nsize = 1\n",
            "succeeded:",
        ),
        (
            "a_b.c: Importing from ID \"c\"...\n\nImport successful!\n",
            "succeeded:",
        ),
        (
            "Removed a_b.c\nSuccessfully removed 1 resource instance(s).\n",
            "succeeded:",
        ),
        (
            "Move \"a_b.c\" to \"a_b.d\"\nSuccessfully moved 1 object(s).\n",
            "succeeded:",
        ),
        (
            "Resource instance a_b.c has been marked as tainted.\n",
            "succeeded:",
        ),
        ("Success! The configuration is valid.\n", "succeeded:"),
        (
            "\nError: Output \"x\" not found\n\nThe output variable requested could not be found in the state file.\n",
            "failed:",
        ),
        ("Error: No configuration files\n", "failed:"),
        (
            "Success! The configuration is valid.\n\na_b.c: Refreshing state... [id=c]\n",
            "incomplete:",
        ),
    ] {
        assert!(shows(log, &[]).starts_with(outcome), "{log}");
    }
}

#[test]
fn a_failed_init_names_its_provider_or_module() {
    let provider = "Initializing provider plugins...\n\nError: Failed to query available provider packages\n\nCould not retrieve the list of available versions for provider acme/kiln: no such provider\n";
    shows(provider, &["failed at provider.kiln"]);
    let module = "Initializing modules...\n\nError: Unreadable module directory\n\nThe directory could not be read for module \"oven\" at main.tf:1.\n";
    shows(module, &["failed at module.oven"]);
}

#[test]
fn a_panic_in_terraform_is_not_blamed_on_a_provider_that_dies_with_it() {
    let records = "[DEBUG] Starting graph walk: walkApply\n[DEBUG] a_b.c: applying the planned Create change\npanic: boom\n\ngoroutine 1 [running]:\n\
                   github.com/hashicorp/terraform/internal/terraform.(*Graph).walk(0x1)\n\t/src/graph.go:12 +0x1\n\
                   [ERROR] provider: plugin process exited: path=terraform-provider-a_v1.0.0 pid=7 error=\"signal: killed\"\n";
    shows(
        &logged("1.9.8", "apply", records),
        &["apply crashed: panic: boom"],
    );
}

#[test]
fn an_error_with_no_address_belongs_to_the_only_change_that_did_not_end() {
    let log = "a_b.c: Destroying... [id=1]\na_b.d: Destroying... [id=2]\na_b.d: Destruction complete after 1s\n╷\n│ Error: it is in use\n╵\n";
    shows(
        log,
        &[
            "apply failed at a_b.c",
            "a_b.c was to be deleted",
            "a_b.d is deleted",
        ],
    );
}

#[test]
fn records_that_are_weeks_apart_are_separate_commands() {
    let log = format!(
        "{TIME} [ERROR] vertex \"a_b.old\" error: no\n2024-07-01T10:00:00.000Z [ERROR] vertex \"a_b.new\" error: never\n"
    );
    assert!(!shows(&log, &["failed at a_b.new"]).contains("a_b.old"));
}

#[test]
fn a_file_says_which_command_failed_and_folds_its_helpers() {
    let failed = logged(
        "1.9.8",
        "plan",
        "[DEBUG] Starting graph walk: walkPlan\n[ERROR] vertex \"a_b.c\" error: no room\n",
    );
    let helpers = ["a", "b", "c"].map(|folder| logged("1.9.8", &format!("fmt {folder}"), ""));
    let mistyped = logged("1.9.8", "apply -auto-aprove", "");
    let texts = [
        "failed:",
        "6 commands",
        "2 of 6 commands did not succeed: @1, @5; the last one succeeded",
        "no room",
        "fmt, 3 times",
    ];
    shows(
        &(failed + &helpers.concat() + &mistyped + &logged("1.9.8", "plan", QUIET)),
        &texts,
    );
}

#[test]
fn the_changes_of_every_unit_are_listed() {
    let deleting = plan_of(&[("c will be destroyed", "- size = 1 -> null")]);
    let heading = |number, name| format!("### {number}. dir: `{name}` workspace: `default`\n");
    shows(
        &(heading(1, "oven") + &deleting + &heading(2, "shelf") + QUIET),
        &["oven: a_b.c is deleted"],
    );
}

#[test]
fn a_changed_attribute_stands_beside_its_error_and_a_shared_error_is_called_shared() {
    let run = |size, ending: &str| {
        crate::logs::apply(
            "demo_thing.a",
            &format!("      + size = {size}"),
            "",
            ending,
        )
    };
    let failure = crate::logs::failing("too large");
    let folder = Folder::with(&[
        ("good", &run(1, crate::logs::DONE)),
        ("bad", &run(9, &failure)),
        ("worse", &run(10, &failure)),
    ]);
    folder.run("good bad").is(
        1,
        &["why: perhaps what its plan sets differently\n           `size` changed: 1 → 9"],
    );
    folder
        .run("bad worse")
        .is(1, &["both runs have this failure"]);
}

#[test]
fn each_runner_has_its_words_for_a_step_that_failed() {
    for (ending, step) in [
        (
            "##[section]Starting: Check\ndenied\n##[error]Bash exited with code '1'.",
            "`Check`\n      denied",
        ),
        (
            "##[group]Run make smoke\n##[error]Process completed with exit code 2.",
            "`make smoke`",
        ),
        (
            "make: *** [Makefile:4: all] Error 7\n##[error]Process completed with exit code 2.",
            "exit code 2",
        ),
        (
            "##[group]Run actions/upload-artifact@v4\n##[error]No files were found",
            "`actions/upload-artifact@v4`",
        ),
        (
            "$ ./check.sh\nERROR: Job failed (system failure): pod was evicted",
            "`./check.sh`",
        ),
        (
            "$ ./check.sh\ndenied\nRunning after_script\n$ rm -r tmp\nERROR: Job failed: command terminated with exit code 1",
            "`./check.sh`\n      denied",
        ),
        ("Finished: FAILURE", "Finished: FAILURE"),
        ("Finished: ABORTED", "Finished: ABORTED"),
    ] {
        shows(&format!("{QUIET}\n{ending}\n"), &["failed:", step]);
    }
    let with_changes =
        format!("##[group]Run ./check.sh\n{QUIET}\n##[error]Process completed with exit code 2.\n");
    shows(&with_changes, &["succeeded:"]);
}

#[test]
fn a_step_that_fails_before_terraforms_first_command_counts() {
    let failing = |command| {
        format!(
            "##[group]Run {command}\n##[endgroup]\nmain.tf\n##[error]Process completed with exit code 3.\n"
        )
    };
    let plan = format!("##[group]Run terraform plan\n{QUIET}\n");
    shows(
        &failing("terraform fmt -check"),
        &["failed:", "`terraform fmt -check`"],
    );
    let folder = Folder::with(&[
        ("good", &plan),
        ("bad", &(failing("tflint") + &plan)),
        ("other", &failing("npm test")),
    ]);
    folder.run("good bad").is(1, &["`tflint`"]);
    folder.run("show other").is(2, &["no Terraform log"]);
}

#[test]
fn the_error_of_a_later_step_is_not_the_plans() {
    let output =
        "##[group]Run terraform output -raw url\n╷\n│ Error: Output \"url\" not found\n╵\n";
    let text = shows(&format!("{QUIET}\n{output}"), &["failed:", "not found"]);
    assert!(!text.contains("plan failed"), "{text}");
}
