//! Tests that run real Terraform, OpenTofu, providers, Terragrunt, Vault and Chromium.
//! `.ci/install` installs these programs, and a test fails if one is missing. The tests in this
//! file cover `record` and `snapshot`; the modules cover the other commands.

#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod bisect;
mod browser;
#[path = "../common/mod.rs"]
mod common;
mod gate;
mod generated;
mod install;
mod profile;
mod scanner;
mod sensitive;
mod server;
mod triage;
mod upgrade;
mod vault;
mod web_page;
mod webdriver;

use std::path::PathBuf;

use common::{Folder, finish, root};

/// A file or folder among the installed programs, such as `terraform-1.5.7/bin/terraform`.
fn installed(path: &str) -> String {
    let folder = std::env::var_os("TFLOGDIFF_TEST_TOOLS")
        .map_or_else(|| root().join("target/tools"), PathBuf::from);
    assert!(
        folder.join(path).exists(),
        "{} is missing; run .ci/install",
        folder.join(path).display()
    );
    folder.join(path).display().to_string()
}

fn plugins(version: &str) -> String {
    installed(&format!("terraform-provider-random-{version}/plugins"))
}

fn terraform(version: &str) -> String {
    installed(&format!("terraform-{version}/bin/terraform"))
}

/// `number` is deprecated from version 3.3.0 of the random provider, which then warns about it.
const RANDOM: &str = r#"
resource "random_string" "suffix" {
  length  = 8
  number  = false
  special = false
}

resource "terraform_data" "bucket" {
  input = "logs-${random_string.suffix.result}"
}

output "bucket" {
  value = terraform_data.bucket.output
}
"#;

#[test]
fn snapshot_test_passes_on_reruns_and_fails_on_a_provider_upgrade_until_accepted() {
    let folder = Folder::with(&[("infra/main.tf", RANDOM)]);
    let test_with = |version: &str| {
        let (terraform, plugins) = (terraform("1.13.5"), plugins(version));
        let commands = [
            "init -upgrade -plugin-dir=PLUGINS",
            "apply -auto-approve",
            "destroy -auto-approve",
        ]
        .map(|rest| format!("{terraform} {}", rest.replace("PLUGINS", &plugins)));
        folder.write(
            "tflogdiff.toml",
            format!("[scenario.names]\nfolder = 'infra'\ncommands = {commands:?}\n"),
        );
        folder.run("snapshot test")
    };
    test_with("3.0.1").is(1, &["has no snapshot yet"]);
    folder.run("snapshot accept").is(0, &[]);
    for _ in 0..5 {
        test_with("3.0.1").is(0, &["1 passed"]);
    }
    test_with("3.1.0").is(0, &["1 passed"]);
    test_with("3.7.2").is(
        1,
        &["random 3.0.1 → 3.7.2", "differs at random_string.suffix"],
    );
    folder.run("snapshot accept").is(0, &[]);
    test_with("3.7.2").is(0, &["1 passed"]);
}

#[test]
fn recordings_of_one_configuration_save_identical_snapshots() {
    let snapshots = ["-no-color -parallelism=1", ""].map(|flags| {
        let folder = Folder::with(&[(
            "main.tf",
            &format!("{RANDOM}\noutput \"here\" {{\n  value = abspath(path.root)\n}}\n"),
        )]);
        folder
            .run(&format!(
                "record -o init.log -- {} init -plugin-dir={}",
                terraform("1.9.8"),
                plugins("3.7.2")
            ))
            .is(0, &[]);
        folder
            .run(&format!(
                "record -o run.log.gz -- {} apply -auto-approve {flags}",
                terraform("1.9.8")
            ))
            .is(0, &["Apply complete!"]);
        folder.run("snapshot save run.snap run.log.gz").is(0, &[]);
        folder.read("run.snap")
    });
    assert_eq!(snapshots[0], snapshots[1]);
}

#[test]
fn a_scenario_is_cleaned_up_after_a_missing_program_or_an_interrupt() {
    for trouble in ["./no-such-program", "sh -c 'kill -INT $PPID; sleep 60'"] {
        let folder = Folder::with(&[("infra/main.tf", bisect::THING)]);
        let with = |rest: &str| {
            format!(
                "{} {rest} -auto-approve -var world={}",
                terraform("1.13.5"),
                folder.path("world").display()
            )
        };
        let commands = [with("apply"), trouble.to_owned(), with("destroy")];
        folder.write(
            "tflogdiff.toml",
            format!("[scenario.one]\nfolder = 'infra'\ncommands = {commands:?}\n"),
        );
        folder.run("snapshot test").is(2, &[]);
        assert_eq!(folder.read("world"), "+prod-default\n-prod-default\n");
    }
}

#[test]
fn terragrunt_units_are_recorded_and_compared_one_by_one() {
    let unit = "resource \"terraform_data\" \"step\" {\n  provisioner \"local-exec\" {\n    command = \"test \\\"$BREAK\\\" != NAME\"\n  }\n}\n";
    let logs = Folder::with(&[]);
    for (log, broken, code) in [
        ("good.log", "none", 0),
        ("again.log", "none", 0),
        ("bad.log", "two", 1),
    ] {
        let folder = Folder::with(&[
            ("one/terragrunt.hcl", ""),
            ("two/terragrunt.hcl", ""),
            ("one/main.tf", &unit.replace("NAME", "one")),
            ("two/main.tf", &unit.replace("NAME", "two")),
        ]);
        let mut record = folder.command(&format!(
            "record -o {} -- {} run --all --non-interactive apply",
            logs.path(log).display(),
            installed("terragrunt-1.0.6/bin/terragrunt")
        ));
        let output = finish(
            record
                .env("TG_TF_PATH", terraform("1.13.5"))
                .env("BREAK", broken),
        )
        .is(code, &["Creating..."]);
        assert!(!output.stderr.contains("@level"));
    }
    logs.run("good.log again.log").is(0, &["dependencies"]);
    logs.run("good.log bad.log")
        .is(1, &["apply failed at terraform_data.step (apply in two)"]);
}
