//! Tests finding the cause of a failure, and the resource at fault, in logs that do not state them
//! plainly: an error without an address, a graph dump, an interrupt or a hang. Each test passes a
//! short made-up log to `show` or to a comparison.

use crate::logs::{answer, cause, logged, shown};

const APPLYING: &str = "[DEBUG] Starting graph walk: walkApply\n";

#[test]
fn error_without_an_address_is_traced_to_a_resource_by_its_text() {
    let inconsistent = "Error: Provider produced inconsistent final plan\n\nWhen expanding the plan for a_b.c[\"x\ny\"] to include new values.";
    assert!(cause(inconsistent).starts_with("failed at a_b.c[\"x y\"]:"));
    let deleting = "a_b.c: Destroying... [id=k-1]\na_b.d: Destroying... [id=k-12]\n\nError: deleting (k-12): in use\n";
    assert_eq!(cause(deleting), "failed at a_b.d: deleting (k-12): in use");
    let provisioning = "[WARN] Errors while provisioning a_b.c with \"local-exec\", so aborting\n[ERROR] eval: *terraform.EvalApplyPost, err: exit 4";
    assert_eq!(
        cause(logged(
            "0.13.7",
            "apply",
            &format!("{APPLYING}{provisioning}")
        )),
        "failed at a_b.c: exit 4"
    );
}

#[test]
fn upstream_errored_record_alone_marks_the_apply_as_failed() {
    let walk = "[TRACE] vertex \"a_b.c\": starting visit\n[TRACE] vertex \"a_b.c\": visit complete\n[TRACE] dag/walk: upstream of \"root\" errored, so skipping\n[TRACE] statemgr.Filesystem: unlocking x";
    assert!(
        cause(logged("0.15.5", "apply", &format!("{APPLYING}{walk}"))).starts_with("failed at ")
    );
}

#[test]
fn reads_the_error_from_a_dynamic_subgraph_record() {
    let failing = |error: &str| {
        let records = format!(
            "[DEBUG] Starting graph walk: walkPlan\n[TRACE] vertex \"a_b.c\": dynamic subgraph encountered errors: {error}"
        );
        logged("1.0.11", "plan", &records)
    };
    assert_eq!(
        answer(failing("Denied"), failing("Not found")),
        "changed at a_b.c: Not found"
    );
}

#[test]
fn multi_line_error_record_keeps_its_later_lines_as_detail() {
    let error =
        "[ERROR] vertex \"a_b.c\" error: creating (Group: \"x\"\nName: \"y\"): refused by policy\n";
    assert_eq!(
        shown(logged("1.9.8", "apply", &format!("{APPLYING}{error}")))["cause"]["detail"][0],
        "Name: \"y\"): refused by policy"
    );
}

#[test]
fn finds_the_cycle_in_a_failed_graph_validation_dump() {
    let dump = "[ERROR] Graph validation failed. Graph:\n\na_b.x\n  a_b.y\n  a_b.leaf\na_b.y\n  a_b.x\nroot\n  a_b.x\n";
    assert_eq!(
        cause(logged("1.9.8", "plan", dump)),
        "failed at a_b.x: Cycle: a_b.x, a_b.y"
    );
}

#[test]
fn backend_http_error_fails_the_command_unless_a_retry_succeeds() {
    let put = |status: u16| {
        let fields = "rpc.method=PutObject rpc.service=S3 tf_backend.req_id=1";
        format!(
            "[DEBUG] backend-s3: HTTP Request Sent: {fields} http.method=PUT http.url=https://s/b\n[DEBUG] backend-s3: HTTP Response Received: {fields} http.status_code={status}\n"
        )
    };
    assert_eq!(
        cause(logged("1.11.2", "init", &put(412))),
        "failed at -: S3 PutObject 412"
    );
    assert_eq!(
        cause(logged("1.11.2", "init", &(put(412) + &put(200)))),
        "succeeded at -: -"
    );
}

#[test]
fn interrupt_at_a_prompt_or_in_json_output_makes_the_run_incomplete() {
    let prompt =
        "[WARN] backend/local: Failed to request user input for variable \"x\": interrupted";
    assert!(cause(logged("1.5.7", "apply", prompt)).starts_with("incomplete at -: interrupted"));
    let json = r#"{"@level":"info","@message":"\nInterrupt received.\nPlease wait","@module":"terraform.ui","type":"log"}"#;
    assert!(cause(json).starts_with("incomplete at -: interrupted"));
}

#[test]
fn a_wrapped_paragraph_that_starts_with_error_is_part_of_the_detail() {
    let first = "Error: No credentials\n\n  on main.tf line 1, in provider \"demo\":\n   1: provider \"demo\" {\n\nSee the manual.\n\n";
    let paragraph =
        "Error: failed to refresh cached credentials, no role was found for this machine,\noperation failed\n"
            .replace(" for this", "");
    let count = |rest: &str| {
        shown(format!("{first}{rest}"))["findings"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        (
            count(&paragraph),
            count("Error: quota reached\n\nAsk for more.\n")
        ),
        (1, 2)
    );
}

#[test]
fn a_second_plan_in_terminal_output_is_a_command_of_its_own() {
    let first = "Terraform will perform the following actions:\n  # a_b.c will be created\nPlan: 1 to add\n";
    let settled = format!(
        "{first}a_b.c: Refreshing state... [id=c]\nNo changes. Your infrastructure matches.\n"
    );
    assert_eq!(shown(&settled)["commands"].as_array().unwrap().len(), 2);
    assert!(answer(settled, first.repeat(2)).starts_with("changed at a_b.c"));
}

#[test]
fn lines_before_the_version_record_belong_to_the_command_that_follows() {
    let log = logged("1.0.11", "init", "");
    let twice = format!(
        "{} [DEBUG] Adding temp file log sink: /tmp/x\n{log}",
        crate::logs::TIME
    )
    .repeat(2);
    assert_eq!(shown(twice)["commands"][1]["first_line"], 4);
    let complaint = "[WARN] Invalid log level: \"1\". Defaulting to level: TRACE. Valid levels are: [TRACE ERROR OFF]";
    assert_eq!(shown(format!("{complaint}{log}"))["version"], "1.0.11");
}

#[test]
fn ci_runner_lines_after_an_error_are_not_compared() {
    let job = |id: u8| {
        format!(
            "a_b.c: Creating...\n\nError: refused\n\n  with a_b.c,\n\nTry later.\nsection_end:17:step_script\r\x1b[0KUploading artifacts\nUploaded id={id}\n"
        )
    };
    assert_eq!(answer(job(1), job(2)), "same");
}

#[test]
fn reads_structured_lines_behind_ci_timestamps_and_rejoins_split_gitlab_lines() {
    for stamp in [
        "2024-05-01T10:00:00.123456Z 01O ",
        "[2024-05-01T10:00:00.123Z] ",
        "job\tstep\t2024-05-01T10:00:00.1234567Z ",
    ] {
        for envelope in [
            r#"{"level":"stdout","msg":"TEXT"}"#,
            "time=x level=stdout msg=TEXT",
        ] {
            let line = envelope.replace(
                "TEXT",
                "No changes. Your infrastructure matches the configuration.",
            );
            assert_eq!(
                cause(format!("{stamp}{line}\n")),
                "succeeded at -: -",
                "{stamp}{line}"
            );
        }
    }
    let pieces = [
        "01O a_b.c: Creating...",
        "01E Error: not",
        "01O ",
        "01E+ found",
        "01E ",
        "01E   with a_b.c,",
    ];
    assert_eq!(
        cause(
            pieces
                .map(|piece| format!("2024-05-01T10:00:00.123456Z {piece}\n"))
                .concat()
        ),
        "failed at a_b.c: not found"
    );
}

#[test]
fn provider_error_list_is_one_finding_summarized_by_its_item() {
    let listed = "1 error occurred:\n\t* the budget is invalid\n";
    let in_log =
        format!("[DEBUG] Starting graph walk: walkApply\n[ERROR] vertex \"a_b.c\" error: {listed}");
    let printed = format!("Error: {listed}\n\n  with a_b.c,\n");
    for log in [in_log.clone(), printed.clone(), in_log + &printed] {
        let log = logged("1.9.8", "apply", &log);
        assert_eq!(cause(&log), "failed at a_b.c: the budget is invalid");
        assert_eq!(
            crate::logs::shown(&log)["findings"]
                .as_array()
                .unwrap()
                .len(),
            1
        );
    }
}

const THREE_PLANNED: &str = "Terraform will perform the following actions:\n\n  # a_b.first will be created\n  # a_b.other will be created\n  # a_b.later will be created\n\nPlan: 3 to add, 0 to change, 0 to destroy.\na_b.first: Creating...\na_b.other: Creating...\na_b.other: Creation complete after 1s [id=k-1]\n";

#[test]
fn reports_planned_change_that_never_started_as_not_reached() {
    let report = shown(format!(
        "{THREE_PLANNED}\nError: no room\n\n  with a_b.first,\n  on main.tf line 1:\n"
    ));
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 2);
    assert_eq!(
        [&findings[1]["vertex"], &findings[1]["summary"]],
        ["a_b.later", "was not reached"]
    );
}

#[test]
fn reports_elapsed_time_of_a_resource_still_creating_when_the_log_ends() {
    let log = format!("{THREE_PLANNED}a_b.first: Still creating... [4m10s elapsed]\n");
    assert!(
        cause(log).ends_with("at a_b.first: still running when the log ends, after 4 min 10 s")
    );
}

#[test]
fn reports_resource_destroyed_but_not_recreated() {
    let log = "Terraform will perform the following actions:\n\n  # a_b.c must be replaced\n  # a_b.d must be replaced\n\nPlan: 2 to add, 0 to change, 2 to destroy.\na_b.c: Destroying... [id=c]\na_b.c: Destruction complete after 0s\na_b.d: Destroying... [id=d]\n\nError: in use\n\n  with a_b.d,\n";
    let finding = &shown(log)["findings"][1];
    assert_eq!(
        [&finding["vertex"], &finding["summary"]],
        ["a_b.c", "was destroyed, and not created again"]
    );
}

#[test]
fn error_is_same_with_and_without_its_resource_address() {
    let unplaced =
        "a_b.c: Creating...\na_b.d: Creating...\n\nError: no room\n\nThe disk is full.\n";
    let placed = unplaced.replace("\nThe disk", "\n  with a_b.c,\n\nThe disk");
    assert_eq!(
        [answer(unplaced, &placed), answer(&placed, unplaced)],
        ["same", "same"]
    );
}

#[test]
fn a_unit_that_breaks_outranks_one_that_is_fixed() {
    let unit = |name: &str, ending: &str| {
        let prefix = format!("10:00:00.000 STDOUT [{name}] terraform:");
        format!("{prefix} a_b.{name}: Creating...\n{prefix} {ending}\n")
    };
    let done = "Apply complete! Resources: 0 added, 0 changed, 0 destroyed.";
    let compared = |good: [&str; 2], bad: [&str; 2]| {
        let [good, bad] = [good, bad].map(|[one, two]| unit("one", one) + &unit("two", two));
        crate::common::Folder::with(&[("good", &good), ("bad", &bad)]).run("good bad")
    };
    compared(["Error: old", done], [done, "Error: new"]).is(
        1,
        &[
            "regressed: a unit fails that did not before",
            "only in the good run: old",
        ],
    );
    compared(["Error: old", "Error: old"], [done, "Error: new"])
        .is(1, &["changed: both runs failed"]);
    compared(["Error: old", "Error: old"], [done, "Error: old"]).is(
        1,
        &["fixed: a unit now succeeds, and another fails as before"],
    );
}
