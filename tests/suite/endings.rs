//! Tests how a run's outcome is decided: succeeded, failed, crashed or incomplete. A run succeeds
//! only if its log shows that it finished. The made-up logs here stop early, go on after
//! `Apply complete!`, or hold values that only look like an ending or a truncation.

use crate::logs::{DONE, TIME, answer, apply, planning, report};

const APPLIED: &str =
    "a_b.c: Creating...\n\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.\n";

fn outcome(log: &str) -> String {
    report(APPLIED, log)["bad"]["outcome"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn logged(command: &str, lines: &[&str]) -> String {
    let header = [
        "[INFO]  Terraform version: 1.9.8".to_owned(),
        format!("[INFO]  CLI args: []string{{\"terraform\", \"{command}\"}}"),
    ];
    header
        .into_iter()
        .chain(lines.iter().map(|line| (*line).to_owned()))
        .map(|line| format!("{TIME} {line}\n"))
        .collect()
}

#[test]
fn error_after_apply_complete_is_a_regression() {
    let error = "\nError: Output \"x\" not found\n\nIt is not in the state.\n";
    assert_eq!(
        answer(APPLIED, format!("{APPLIED}{error}")),
        "regressed at -: Output \"x\" not found"
    );
    assert_eq!(
        answer(
            APPLIED,
            format!("{APPLIED}Error: some other program failed\n")
        ),
        "regressed at -: some other program failed"
    );
}

#[test]
fn panic_error_prompt_or_failed_ci_step_after_init_decides_the_outcome() {
    let init = "Initializing the backend...\nTerraform has been successfully initialized!\n";
    let panic =
        "\npanic: no expansion\n\ngoroutine 1 [running]:\nmain.main()\n\t/src/main.go:1 +0x1\n";
    for (after, expected) in [
        (panic, "crashed at -: panic: no expansion"),
        (
            "Error: Failed to load \"p\" as a plan file\n",
            "failed at -: Failed to load \"p\" as a plan file",
        ),
        (
            "var.size\n  Enter a value: ",
            "incomplete at -: it waits for an answer: var.size",
        ),
        (
            "##[error]Process completed with exit code 3.\n",
            "failed at -: Process completed with exit code 3.",
        ),
        (
            "##[error]Process completed with exit code 2.\n",
            "succeeded at -: -",
        ),
    ] {
        assert_eq!(crate::logs::cause(format!("{init}{after}")), expected);
    }
}

#[test]
fn provisioner_error_includes_the_output_after_a_make_error_line() {
    let failed = |reason: &str| {
        format!(
            "a_b.c: Creating...\n\nError: local-exec provisioner error\n\n  with a_b.c,\n\n\
             Error running command 'make': exit status 2. Output: starting\nmake: *** [all] Error 2\n{reason}\n"
        )
    };
    assert_eq!(answer(failed("disk full"), failed("disk full")), "same");
    assert!(answer(failed("disk full"), failed("push denied")).starts_with("changed at a_b.c"));
}

#[test]
fn apply_complete_quoted_inside_an_error_does_not_end_it() {
    let error = "\nError: local-exec provisioner error\n\n  with a_b.c,\n\nexit status 1. Output:\nApply complete!\nlast words\n";
    let report = report(APPLIED, format!("a_b.c: Creating...\n{error}"));
    assert_eq!(report["verdict"], "regressed");
    assert!(
        report["divergence"]["detail"]
            .to_string()
            .contains("last words")
    );
}

#[test]
fn log_without_a_final_record_is_incomplete() {
    let (applying, started) = (
        "[INFO]  backend/local: apply calling Apply",
        "[INFO]  provider: configuring client automatic mTLS",
    );
    let (changing, exited) = (
        "[INFO]  Starting apply for a_b.c",
        "[INFO]  provider: plugin process exited: plugin=x id=1",
    );
    assert_eq!(
        outcome(&logged("apply", &[applying, started, changing, exited])),
        "succeeded"
    );
    assert_eq!(
        outcome(&logged(
            "apply",
            &[started, exited, applying, started, changing]
        )),
        "incomplete"
    );
    assert_eq!(
        outcome(&logged("apply", &[applying, changing])),
        "incomplete"
    );
    assert_eq!(
        outcome(&logged(
            "apply",
            &["[INFO]  backend/remote: starting Apply operation"]
        )),
        "incomplete"
    );
    assert_eq!(outcome(&logged("aplly", &[])), "incomplete");
}

#[test]
fn dots_and_brackets_in_a_value_are_not_read_as_truncation_or_colour_codes() {
    let with_output = |line: &str| {
        apply(
            "demo_thing.a",
            "",
            "",
            &format!("{DONE}\n\nOutputs:\n\na = <<EOT\n...\n{line}\nEOT"),
        )
    };
    assert!(answer(with_output("$ one"), with_output("$ two")).starts_with("changed at output.a"));
    assert!(
        answer(
            planning("+ q = \"rate(x[1m])\""),
            planning("+ q = \"rate(x[30m])\"")
        )
        .contains("[30m]")
    );
}

#[test]
fn daylight_saving_change_does_not_add_to_the_duration() {
    let log = planning("")
        .replace(TIME, "2024-03-31T03:00:01.000+0200")
        .replacen("03:00:01.000+0200", "01:59:59.000+0100", 1);
    // Two seconds pass between the records, and "Creation complete after 1s" adds one.
    assert_eq!(
        report(&log, &log)["bad"]["commands"][0]["duration_ms"],
        3000
    );
}

#[test]
fn apply_succeeds_once_state_is_saved_though_a_dependent_logged_no_change() {
    let apply = "[DEBUG] Building and walking apply graph for NormalMode plan
[DEBUG] ReferenceTransformer: \"terraform_data.a\" references: []
[DEBUG] ReferenceTransformer: \"terraform_data.b\" references: [terraform_data.a]
[DEBUG] Starting graph walk: walkApply
[DEBUG] terraform_data.a: applying the planned Update change
";
    let ended = "[DEBUG] State storage *statemgr.Filesystem declined to persist a state snapshot";
    let outcome = |records: &str| {
        crate::logs::read(crate::logs::logged("1.9.8", "apply saved", records))
            .outcome()
            .to_string()
    };
    assert_eq!(
        [outcome(apply), outcome(&format!("{apply}{ended}"))],
        ["incomplete", "succeeded"]
    );
}

#[test]
fn plan_cut_before_its_error_does_not_succeed_and_one_with_a_warning_does() {
    let outcome = |log: &str| crate::logs::read(log).outcome().to_string();
    let partial = "Terraform planned the following actions, but then encountered a problem:\n\nPlan: 0 to add, 1 to change, 0 to destroy.\n";
    assert_eq!(outcome(partial), "failed");

    let messages = r#"{"@level":"info","@message":"Terraform 1.9.8","@module":"terraform.ui","terraform":"1.9.8","type":"version"}
{"@level":"info","@message":"Plan","@module":"terraform.ui","changes":{"operation":"plan"},"type":"change_summary"}
"#;
    assert_eq!(
        outcome(&format!("{messages}{{\"@level\":\"error\",\"@mess")),
        "incomplete"
    );
    // A warning about the CLI configuration comes before the first JSON message. It must not be
    // read as a separate command.
    let warned = format!(
        "╷\n│ Warning: Unable to open CLI configuration file\n│\n│ It does not exist.\n╵\n{messages}"
    );
    assert_eq!(crate::logs::cause(warned), "succeeded at -: -");
}

#[test]
fn log_of_provider_records_alone_has_no_walks_and_an_unknown_ending() {
    let log = "@T [DEBUG] provider: starting plugin: path=terraform-provider-demo_v1.0.0\n@T [INFO]  provider: plugin process exited: plugin=terraform-provider-demo_v1.0.0\n@T [DEBUG] provider: plugin exited\n";
    let report = crate::logs::shown(log.replace("@T", crate::logs::TIME));
    assert_eq!(report["walks"], serde_json::json!([]));
    assert!(
        report["cause"]["summary"]
            .as_str()
            .unwrap()
            .starts_with("the log does not show how")
    );
}

#[test]
fn an_apply_that_is_cut_off_after_its_plan_is_not_the_same_as_the_whole_apply() {
    let plan = "Terraform will perform the following actions:\n\n  # a_b.c will be created\n  \
                + resource \"a_b\" \"c\" {\n      + size = 1\n    }\n\n\
                Plan: 1 to add, 0 to change, 0 to destroy.\n";
    let whole = format!("{plan}{APPLIED}");
    for cut in [plan.to_owned(), format!("{plan}a_b.c: Crea")] {
        assert_eq!(
            answer(&whole, &cut),
            "changed at -: the log ends after the plan that the good run applied"
        );
        assert_eq!(answer(plan, &cut), "same");
    }
    // Only `plan` prints this line, and a plan can be compared with its apply.
    assert_eq!(
        answer(&whole, format!("{plan}\nSaved the plan to: p\n")),
        "same"
    );
    assert_eq!(answer(plan, &whole), "same");
}
