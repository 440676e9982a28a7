//! Tests the `gate` command through `docs/recipes/gate.sh`, the script that the CI recipes run. A
//! shell script stands in for Terraform and prints a stack's `main.tf` as its plan, so a test
//! changes a plan by rewriting that file.

#![cfg(unix)]

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::common::{Folder, Output, finish, root};

pub const QUIET: &str = "a_b.c: Refreshing state... [id=c]\n\nNo changes. Your infrastructure matches the configuration.\n";
pub const DELETES: &str = "a_b.c: Refreshing state... [id=c]\nTerraform will perform the following actions:\n\n  # a_b.c will be destroyed\n  - resource \"a_b\" \"c\" {\n      - size = 2 -> null\n    }\n\nPlan: 0 to add, 0 to change, 1 to destroy.\n";
const FAILS: &str = "a_b.c: Refreshing state... [id=c]\n\nError: access denied\n\n  with a_b.c,\n";

/// Stands in for Terraform. It prints the folder's `main.tf` as its plan, and writes its arguments
/// and environment to the file `called`.
const TERRAFORM: &str = r#"#!/bin/sh
[ "$1" = plan ] || exit 0
{ echo "arguments: $*"; env; } >called
cat main.tf && ! grep -q Error main.tf
"#;

pub const SAVE: (&str, &str) = ("SAVE", "true");

/// Creates a repository in `repo/`. Each folder in `stacks` is a stack whose plan has no changes.
pub fn repository(stacks: &[&str]) -> Folder {
    let folder = Folder::with(&[("bin/terraform", TERRAFORM), ("tmp/.keep", "")]);
    let executable = std::fs::Permissions::from_mode(0o755);
    std::fs::set_permissions(folder.path("bin/terraform"), executable).unwrap();
    for stack in stacks {
        folder.write(&format!("repo/{stack}/main.tf"), QUIET);
    }
    folder
}

fn script(folder: &Folder, environment: &[(&str, &str)]) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_tflogdiff")).parent().unwrap();
    let own = folder.path("bin");
    let path = format!("{}:{}:/usr/bin:/bin", own.display(), binaries.display());
    let mut command = Command::new(root().join("docs/recipes/gate.sh"));
    command
        .current_dir(folder.path("repo"))
        .env_clear()
        .env("PATH", path)
        .env("TMPDIR", folder.path("tmp"))
        .envs([("STACKS", "stacks/*"), ("FAIL_ON", "error,replace,delete")])
        .envs(environment.iter().copied());
    command
}

/// Runs the script, and checks that it leaves no log behind.
pub fn gate(folder: &Folder, environment: &[(&str, &str)]) -> Output {
    let output = finish(&mut script(folder, environment));
    assert_eq!(folder.contents("tmp").len(), 2, "a log was left");
    output
}

fn saved(stacks: &[&str]) -> Folder {
    let folder = repository(stacks);
    gate(&folder, &[SAVE]).is(0, &["no baseline yet"]);
    folder
}

#[test]
fn delete_fails_in_text_markdown_and_junit_and_none_names_the_temporary_log() {
    let folder = saved(&["stacks/a", "stacks/b"]);
    gate(&folder, &[]).is(0, &["passes: 2 stacks: 2 the same"]);
    folder.write("repo/stacks/b/main.tf", DELETES);
    folder.write("repo/job.md", "Earlier\n");
    let output = gate(&folder, &[("GITHUB_STEP_SUMMARY", "job.md"), ("JOBS", "0")])
        .is(1, &["✗  stacks/b", "delete a_b.c"]);
    let summary = folder.read("repo/.tflogdiff/summary.md");
    let junit = folder.read("repo/.tflogdiff/junit.xml");
    assert!(summary.starts_with("### fails") && junit.contains("failures=\"1\""));
    assert_eq!(folder.read("repo/job.md"), format!("Earlier\n{summary}"));
    let temporary = folder.path("tmp").display().to_string();
    for report in [output.stdout, summary, junit] {
        assert!(
            !report.contains("More:") && !report.contains(&temporary),
            "{report}"
        );
    }
    gate(&folder, &[("FAIL_ON", "create")]).is(0, &["passes"]);
    gate(&folder, &[("FAIL_ON", "")]).is(1, &["different"]);
}

#[test]
fn a_stack_in_a_dot_folder_or_outside_the_repository_is_gated() {
    for (glob, stack) in [
        (".infra", ".infra"),
        (".infra/*", ".infra/net"),
        (".i*/**/main.tf", ".infra/eu/net"),
        ("../prod", "../prod"),
        ("[ab].md", "b.md"),
    ] {
        let folder = repository(&["stacks/a", stack]);
        let stacks = ("STACKS", &*format!("stacks/* {glob}"));
        gate(&folder, &[stacks, SAVE]).is(0, &["2 the same"]);
        gate(&folder, &[stacks]).is(0, &["2 the same"]);
        gate(&folder, &[]).is(1, &[&format!("✗  {stack}  missing")]);
        folder.write(&format!("repo/{stack}/main.tf"), DELETES);
        gate(&folder, &[stacks]).is(1, &[&format!("✗  {stack}  changed")]);
    }
}

#[test]
fn a_glob_that_matches_nothing_fails_and_replaces_the_earlier_summary() {
    let folder = saved(&["stacks/a"]);
    let baseline = folder.contents("repo/.tflogdiff/baseline");
    for glob in ["stakcs/*", "prod", "stacks/a/absent.tf", "stacks/**/*.hcl"] {
        for saves in ["true", "false"] {
            let stacks = ("STACKS", &*format!("stacks/* {glob}"));
            gate(&folder, &[stacks, ("SAVE", saves)]).is(2, &["no folder matches", glob]);
        }
    }
    assert!(
        folder
            .read("repo/.tflogdiff/summary.md")
            .starts_with("### fails")
    );
    assert_eq!(folder.contents("repo/.tflogdiff/baseline"), baseline);
}

#[test]
fn stack_glob_skips_a_readme_and_takes_a_matched_tf_file_as_its_folder() {
    let folder = saved(&["stacks/a", "stacks/b"]);
    folder.write("repo/stacks/README.md", "Our stacks");
    for glob in [
        "stacks/*",
        "stacks/*/",
        "stacks/*/*",
        "**/*.tf",
        "./stacks/? stacks/a",
    ] {
        gate(&folder, &[("STACKS", glob)]).is(0, &["2 stacks: 2 the same"]);
    }
}

#[test]
fn the_current_folder_is_the_default_stack_and_is_named_root() {
    let folder = repository(&[".", "root"]);
    gate(&folder, &[("STACKS", ""), SAVE]).is(0, &["1 the same"]);
    assert!(folder.path("repo/.tflogdiff/baseline/root.snap").exists());
    gate(&folder, &[("STACKS", ". root")]).is(2, &["would both be the stack `root`"]);
}

#[test]
fn a_stack_that_cannot_be_planned_fails_whatever_kinds_are_named() {
    let folder = saved(&["stacks/a"]);
    let deletes_only = ("FAIL_ON", "delete");
    for (command, said) in [
        ("terrafrom plan", "terrafrom: command not found"),
        ("true", "exited with 0 and ran no Terraform"),
        ("terraform plan && exit 7", "stacks/a"),
        (
            "echo 'Terraform has been successfully initialized!'",
            "stacks/a",
        ),
    ] {
        let output = gate(&folder, &[deletes_only, ("STACK_COMMAND", command)]);
        let text = format!("{}{}", output.stdout, output.stderr);
        assert!(
            output.code > 0 && output.stdout.starts_with("fails: 1 stack"),
            "{command}: {text}"
        );
        assert!(text.contains(said), "{command}: {text}");
    }
    folder.write("repo/stacks/a/main.tf", FAILS);
    folder.write("repo/stacks/new/main.tf", FAILS);
    let output = gate(&folder, &[deletes_only]).is(1, &["2 stacks fail"]);
    assert_eq!(output.stdout.matches("access denied").count(), 2);
}

#[test]
fn exit_code_2_from_a_plan_with_changes_is_no_failure() {
    let folder = repository(&["stacks/a"]);
    folder.write("repo/stacks/a/main.tf", DELETES);
    let command = ("STACK_COMMAND", "terraform plan -detailed-exitcode; exit 2");
    gate(&folder, &[command, SAVE]).is(0, &["1 the same"]);
    gate(&folder, &[command]).is(0, &["1 the same"]);
}

#[test]
fn missing_stack_exits_1_and_missing_baseline_exits_2_with_failing_reports() {
    let folder = saved(&["stacks/a", "stacks/b"]);
    std::fs::remove_dir_all(folder.path("repo/stacks/b")).unwrap();
    gate(&folder, &[]).is(1, &["✗  stacks/b  missing"]);
    std::fs::remove_dir_all(folder.path("repo/.tflogdiff")).unwrap();
    gate(&folder, &[]).is(2, &["fails: 1 stack", "there is no baseline"]);
    let summary = folder.read("repo/.tflogdiff/summary.md");
    assert!(summary.starts_with("### fails") && summary.contains("there is no baseline"));
    let junit = folder.read("repo/.tflogdiff/junit.xml");
    assert!(junit.contains("<failure message=\"there is no baseline"));
}

#[test]
fn save_keeps_the_old_snapshot_of_a_failed_stack_and_drops_that_of_a_removed_one() {
    let folder = saved(&["stacks/changed", "stacks/failed", "stacks/gone"]);
    let snapshot = |stack: &str| format!("repo/.tflogdiff/baseline/stacks/{stack}.snap");
    let last_good = folder.read(&snapshot("failed"));
    folder.write("repo/stacks/changed/main.tf", DELETES);
    folder.write("repo/stacks/failed/main.tf", FAILS);
    std::fs::remove_dir_all(folder.path("repo/stacks/gone")).unwrap();
    gate(&folder, &[SAVE]).is(1, &["1 stack fails", "access denied"]);
    assert_eq!(folder.read(&snapshot("failed")), last_good);
    assert!(folder.read(&snapshot("changed")).contains("delete"));
    assert!(!folder.path(&snapshot("gone")).exists());
}

#[test]
fn save_from_an_older_pipeline_does_not_overwrite_a_newer_baseline() {
    for variable in ["GITHUB_RUN_ID", "CI_PIPELINE_ID"] {
        let folder = repository(&["stacks/a"]);
        gate(&folder, &[SAVE, (variable, "100")]).is(0, &[]);
        folder.write("repo/stacks/a/main.tf", DELETES);
        gate(&folder, &[SAVE, (variable, "99")]).is(0, &["a later run has saved"]);
        gate(&folder, &[]).is(1, &["delete a_b.c"]);
        gate(&folder, &[SAVE, (variable, "100")]).is(0, &[]);
        gate(&folder, &[]).is(0, &["1 the same"]);
    }
}

#[test]
fn the_plan_takes_no_lock_and_sees_none_of_the_gates_tokens() {
    let folder = saved(&["stacks/a"]);
    let tokens = [
        "GH_TOKEN",
        "COMMENT_TOKEN",
        "BASELINE_TOKEN",
        "CI_JOB_TOKEN",
        "CI_REGISTRY_PASSWORD",
    ];
    let mut environment = tokens.map(|name| (name, "planted")).to_vec();
    environment.extend([
        ("TF_VAR_own", "kept"),
        ("TF_CLI_ARGS_plan", "-parallelism=2"),
    ]);
    gate(&folder, &environment).is(0, &[]);
    let called = folder.read("repo/stacks/a/called");
    assert!(!called.contains("planted"), "{called}");
    for line in [
        "arguments: plan -input=false -lock=false",
        "TF_CLI_ARGS_plan=-lock=false -parallelism=2",
        "TF_VAR_own=kept",
    ] {
        assert!(called.lines().any(|it| it == line), "{line}: {called}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_plan_cannot_read_the_tokens_from_the_gates_own_process() {
    let folder = repository(&["stacks/a"]);
    let program = env!("CARGO_BIN_EXE_tflogdiff");
    finish(Command::new("cp").arg(program).arg(folder.path("bin"))).is(0, &[]);
    std::fs::copy(root().join("docs/recipes/gate.sh"), folder.path("gate.sh")).unwrap();
    finish(
        Command::new("chmod")
            .args(["-R", "a+rwX"])
            .arg(folder.path("")),
    )
    .is(0, &[]);
    let reading = "cat /proc/$PPID/environ >parent 2>&1; terraform plan";
    let mut command = Command::new("bash");
    command
        .arg("../gate.sh")
        .current_dir(folder.path("repo"))
        .env_clear()
        .env(
            "PATH",
            format!("{}:/usr/bin:/bin", folder.path("bin").display()),
        )
        .envs([SAVE, ("STACKS", "stacks/a"), ("STACK_COMMAND", reading)])
        .env("GH_TOKEN", "planted");
    // Root can read any process's environment, so run as an unprivileged user.
    if rustix::process::geteuid().is_root() {
        std::os::unix::process::CommandExt::uid(&mut command, 65534);
    }
    finish(&mut command).is(0, &[]);
    assert!(
        folder
            .read("repo/stacks/a/parent")
            .ends_with("Permission denied\n")
    );
}

#[test]
fn interrupted_save_keeps_the_baseline_and_leaves_no_log_behind() {
    let folder = saved(&["stacks/a", "stacks/b"]);
    let baseline = folder.contents("repo/.tflogdiff/baseline");
    folder.write("repo/stacks/a/main.tf", DELETES);
    let command = "terraform plan; case $PWD in */b) kill -TERM $PPID; sleep 60;; esac";
    gate(&folder, &[SAVE, ("JOBS", "1"), ("STACK_COMMAND", command)]).is(2, &["interrupted"]);
    assert_eq!(folder.contents("repo/.tflogdiff/baseline"), baseline);
}

#[test]
fn terragrunt_in_a_shell_command_gets_tf_log_json_and_no_tf_log_path() {
    let folder = saved(&["stacks/a"]);
    std::fs::copy(folder.path("bin/terraform"), folder.path("bin/terragrunt")).unwrap();
    let check_and_clear = || {
        let called = folder.read("repo/stacks/a/called");
        assert!(called.contains("TF_LOG=json") && !called.contains("TF_LOG_PATH"));
        folder.write("repo/stacks/a/called", "");
    };
    gate(&folder, &[("STACK_COMMAND", "terragrunt plan")]).is(0, &[]);
    check_and_clear();
    folder.write("good.log", QUIET);
    folder.write("bad.log", DELETES);
    folder
        .run("bisect judge good.log bad.log -- sh -c 'cd repo/stacks/a && ../../../bin/terragrunt plan'")
        .is(0, &["good"]);
    check_and_clear();
}

#[cfg(target_os = "linux")]
#[test]
fn github_action_cache_key_differs_between_runner_images() {
    let action = std::fs::read_to_string(root().join("action.yml")).unwrap();
    assert!(action.contains("key: tflogdiff-binary-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.digest }}"));
    let first_step = action.split("run: |\n").nth(1).unwrap();
    let first_step = first_step.split("      env:").next().unwrap();
    let digests = ["ubuntu22", "ubuntu22", "ubuntu24"].map(|image| {
        let folder = Folder::with(&[]);
        let mut shell = Command::new("bash");
        shell
            .args(["-eo", "pipefail", "-c", first_step])
            .env("ImageOS", image)
            .env("GITHUB_ACTION_PATH", root())
            .env("GITHUB_OUTPUT", folder.path("output"));
        finish(&mut shell).is(0, &[]);
        folder.read("output")
    });
    assert!(
        digests[0] == digests[1] && digests[1] != digests[2],
        "{digests:?}"
    );
}
