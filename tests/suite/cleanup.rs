//! Tests that `snapshot test` runs a scenario's final `destroy` after a failure or an interrupt, or
//! else warns that resources may remain. A shell script stands in for Terraform: its `apply`
//! creates the file `object`, and its `destroy` removes it.

#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;

use crate::common::{Folder, finish};
use crate::logs::planning;

const TERRAFORM: &str = r#"#!/bin/sh
echo "$1" >> calls
case $1 in
  apply) touch object ;;
  workspace) [ "$3" = known ] || exit 1 ;;
  destroy) [ -z "$STUCK" ] || exit 1; [ -z "$IMPATIENT" ] || { kill -INT $PPID; sleep 0.3; }; rm -f object ;;
esac
[ "$2" != -interrupt ] || { trap 'exit 1' INT; kill -INT $PPID; for _ in $(seq 600); do sleep 0.1; done; }
cat next.log
"#;

/// A project with three scenarios. `b` runs `commands`, and `a` and `c` always pass.
fn project(commands: &[&str]) -> Folder {
    let healthy = "commands = ['cat next.log']";
    let config = format!(
        "[scenario.a]\n{healthy}\n[scenario.b]\ncommands = {commands:?}\n[scenario.c]\n{healthy}\n"
    );
    let folder = Folder::with(&[
        ("tflogdiff.toml", &config),
        ("next.log", &planning("")),
        ("terraform", TERRAFORM),
    ]);
    std::fs::set_permissions(folder.path("terraform"), PermissionsExt::from_mode(0o755)).unwrap();
    folder.run("snapshot test a c").is(1, &[]);
    folder.run("snapshot accept").is(0, &[]);
    folder
}

#[test]
fn missing_program_still_lets_destroy_and_other_scenarios_run() {
    let folder = project(&[
        "./terraform apply",
        "no-such-program",
        "./terraform destroy",
    ]);
    let output = folder.run("snapshot test").is(
        2,
        &[
            "a  same   passed",
            "cannot run no-such-program",
            "c  same   passed",
        ],
    );
    assert!(!folder.path("object").exists() && !output.stderr.contains("may remain"));
}

#[test]
fn destroy_runs_when_the_disk_is_full() {
    let folder = project(&["./terraform apply", "seq 20000", "./terraform destroy"]);
    finish(&mut folder.command_on_a_full_disk("snapshot test"))
        .is(2, &["cannot write the log", "2 passed"]);
    assert_eq!(
        (
            folder.read("calls").as_str(),
            folder.path("object").exists()
        ),
        ("apply\ndestroy\n", false)
    );
}

#[test]
fn interrupt_during_apply_skips_everything_but_destroy() {
    let folder = project(&[
        "./terraform apply -interrupt",
        "./terraform apply",
        "./terraform destroy",
    ]);
    folder.run("snapshot test").is(
        2,
        &[
            "a  same   passed",
            "b  error  could not be tested: interrupted",
            "before it began",
        ],
    );
    assert_eq!(
        (
            folder.read("calls").as_str(),
            folder.path("object").exists()
        ),
        ("apply\ndestroy\n", false)
    );
}

#[test]
fn one_interrupt_does_not_stop_a_running_destroy() {
    let folder = project(&["./terraform apply", "./terraform destroy"]);
    finish(folder.command("snapshot test b").env("IMPATIENT", "1")).is(2, &["interrupted"]);
    assert!(!folder.path("object").exists());
}

#[test]
fn interrupt_during_init_skips_apply_and_destroy() {
    let folder = project(&[
        "./terraform init -interrupt",
        "./terraform apply",
        "./terraform destroy",
    ]);
    folder.run("snapshot test b").is(2, &["interrupted"]);
    assert_eq!(folder.read("calls"), "init\n");
}

#[test]
fn warns_that_resources_may_remain_when_teardown_fails_or_is_skipped() {
    let folder = project(&[
        "./terraform apply",
        "./terraform destroy -var password=hunter2hunter2",
        "./terraform state list",
    ]);
    finish(folder.command("snapshot test b").env("STUCK", "1"))
        .is(1, &["may remain", "password=‹"]);

    let folder = project(&["./terraform apply -interrupt", "./teardown.sh"]);
    folder
        .run("snapshot test b")
        .is(2, &["may remain", "./teardown.sh"]);
}

#[test]
fn failed_workspace_select_stops_apply_unless_a_later_select_succeeds() {
    let select = |name: &str| format!("./terraform workspace select {name}");
    let folder = project(&[
        &select("unknown"),
        "./terraform apply",
        "./terraform destroy",
    ]);
    folder
        .run("snapshot test b")
        .is(2, &["would run in another workspace"]);
    assert_eq!(folder.read("calls"), "workspace\n");

    let folder = project(&[&select("unknown"), &select("known"), "./terraform apply"]);
    folder.run("snapshot test b").is(1, &["no snapshot yet"]);
}
