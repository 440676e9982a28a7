//! Tests how `show` lists what one log contains: its commands, test runs, resources and API calls.
//! The tests run the binary on made-up logs and on logs from the corpus.

use serde_json::json;

use crate::common::Folder;
use crate::gate::{FAILED, QUIET, plan};
use crate::logs::{self, TIME, logged, shown};

#[test]
fn headline_says_failed_when_an_earlier_command_failed() {
    let command = |text: &str| logged("1.9.8", "plan", text);
    let log = [QUIET, FAILED, &plan("c will be destroyed")]
        .map(command)
        .concat();
    let folder = Folder::with(&[("run.log", &log)]);
    let said = folder.run("show run.log").is(
        0,
        &[
            "1 of 3 commands did not succeed: @2",
            "@3  plan  succeeded  1 delete",
        ],
    );
    assert!(said.stdout.starts_with("failed"));
    assert_eq!(shown(log)["outcome"], "succeeded");
}

#[test]
fn lists_result_and_actions_of_each_terraform_test_run_without_its_teardown() {
    let stage = |words: &str, run: &str| {
        format!("[DEBUG] TestFileRunner: {words} for a.tftest.hcl/{run}\n")
    };
    let change = |action: &str| format!("[DEBUG] a_b.c: applying the planned {action} change\n");
    let run = |name: &str, changes: &str, result: &str| {
        let work = [
            stage("starting plan", name),
            stage("starting apply", name),
            changes.to_owned(),
            stage("completed apply", name),
        ];
        format!("{}  run \"{name}\"... {result}\n", work.concat())
    };
    let lines = [
        "a.tftest.hcl... in progress\n".to_owned(),
        run("one", &change("Create"), "pass"),
        run("two", &(change("Delete") + &change("Create")), "fail"),
        stage("starting destroy plan", "one") + &stage("starting apply", "one") + &change("Delete"),
        "Failure! 1 passed, 1 failed.\n".to_owned(),
    ];
    let parts = &shown(logged("1.9.8", "test", &lines.concat()))["commands"][0]["parts"];
    let told = |index: usize| {
        json!([
            parts[index]["name"],
            parts[index]["result"],
            parts[index]["actions"]
        ])
    };
    assert_eq!(told(0), json!(["a.tftest.hcl/one", "pass", {"create": 1}]));
    assert_eq!(told(1), json!(["a.tftest.hcl/two", "fail", {"replace": 1}]));
}

#[test]
fn lists_the_result_of_each_acceptance_test_step() {
    let record = |level: &str, text: &str, step: u8| {
        format!(
            "{TIME} [{level}] sdk.helper_resource: {text}: test_name=TestAccA test_step_number={step}\n"
        )
    };
    let log = [
        ("DEBUG", "Starting TestStep", 1),
        ("DEBUG", "Finished TestStep", 1),
        ("DEBUG", "Starting TestStep", 2),
        ("ERROR", "Unexpected error", 2),
    ];
    let parts = &shown(
        log.map(|(level, text, step)| record(level, text, step))
            .concat(),
    )["commands"][0]["parts"];
    assert_eq!(
        json!([parts[0]["result"], parts[1]["name"], parts[1]["result"]]),
        json!(["pass", "step 2", "error"])
    );
}

#[test]
fn only_and_vertex_flags_select_by_module_glob_or_terragrunt_unit() {
    let unit = |name: &str, vertex: &str| {
        format!(
            "[{name}] {vertex}: Creating...\n[{name}] Apply complete! Resources: 1 added, 0 changed, 0 destroyed.\n"
        )
    };
    let folder = Folder::with(&[(
        "run.log",
        &(unit("vpc", "a_b.c") + &unit("app", "module.m[0].d_e.f")),
    )]);
    for glob in ["module.m", "module.m[0]", "*.d_e.*", "app"] {
        assert!(
            !folder
                .run(&format!("show run.log --vertex '{glob}'"))
                .is(0, &["d_e.f"])
                .stdout
                .contains("a_b.c")
        );
    }
    assert_eq!(
        folder.run("show run.log --only vpc --format json").json()["commands"][0]["unit"],
        "vpc"
    );
    assert_eq!(
        folder
            .run("show run.log --only module.m --format json")
            .json()["actions"],
        json!({"create": 1})
    );
    folder.run("show run.log --only db").is(2, &["matches no"]);
}

#[test]
fn calls_flag_lists_failed_api_calls_with_their_resource_and_retries() {
    let folder = Folder::with(&[]);
    let calls = |case: &str, flags: &str| {
        folder
            .run(&format!(
                "show {} --calls --format json {flags}",
                logs::path(case, "bad").display()
            ))
            .json()["calls"]
            .clone()
    };
    let failed = calls(
        "cloud-403-one-subnet-aws5",
        "--failed --only aws_subnet.private",
    );
    assert_eq!(failed.as_array().unwrap().len(), 1);
    assert_eq!(
        json!([
            failed[0]["vertex"],
            failed[0]["operation"],
            failed[0]["status"],
            failed[0]["line"]
        ]),
        json!(["aws_subnet.private[1]", "EC2 CreateSubnet", 403, 753])
    );
    let throttled = calls("cloud-500-retries-exhausted-aws6-json", "--failed");
    assert!(
        throttled
            .as_array()
            .unwrap()
            .iter()
            .any(|call| call["retries"].as_u64() > Some(0) && call["status"] == 500)
    );
}
