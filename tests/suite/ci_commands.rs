//! Tests that text quoted from a log cannot act as a command to a CI system, such as `::error` in
//! GitHub Actions. The tests put such commands in a Terraform error and search the output for them.

#![cfg(unix)]

use crate::common::Folder;
use crate::logs::{apply, planning};

const ERROR: &str = "Error: refused ##[error]planted ##vso[task.complete]

  with demo_thing.a,

::error file=x::planted
##teamcity[buildStop] section_start:17:planted
";

/// The first line that GitHub Actions, Azure Pipelines, TeamCity or GitLab would act on.
fn first_command(output: &str) -> Option<&str> {
    let markers = ["##[", "##vso[", "##teamcity[", "section_start:1"];
    output.lines().find(|line| {
        line.trim_start().starts_with("::") || markers.iter().any(|marker| line.contains(marker))
    })
}

fn project() -> Folder {
    let (good, bad) = (planning(""), apply("demo_thing.a", "", "", ERROR));
    let scenario = "[scenario.one]\ncommands = ['cat bad/1.8.0.log']\n";
    Folder::with(&[
        ("good/1.8.0.log", &good),
        ("bad/1.8.0.log", &bad),
        ("series/1.7.0.log", &good),
        ("series/1.8.0.log", &bad),
        ("tflogdiff.toml", scenario),
    ])
}

#[test]
fn every_report_quotes_the_error_without_a_ci_command() {
    let folder = project();
    let reports = [
        "good/1.8.0.log bad/1.8.0.log",
        "good bad",
        "show bad/1.8.0.log",
        "triage series",
        "bisect --logs series",
        "snapshot test",
    ];
    let formats = ["text", "markdown", "json"];
    let mut commands: Vec<_> = reports
        .iter()
        .flat_map(|report| formats.map(|format| format!("{report} --format {format}")))
        .collect();
    commands.extend(
        [
            "show bad/1.8.0.log --format junit",
            "show bad/1.8.0.log --format html",
            "show bad/1.8.0.log -o /dev/stdout",
            "show bad/1.8.0.log --vertex demo_thing.a",
            "normalize bad/1.8.0.log",
        ]
        .map(str::to_owned),
    );
    for command in commands {
        let output = folder.run(&command);
        let said = output.stdout + &output.stderr;
        assert!(said.contains("error]planted"), "{command}: {said}");
        assert_eq!(first_command(&said), None, "{command}");
    }
}

#[test]
fn json_keeps_the_text_of_the_error_exactly() {
    let report = project()
        .run("good/1.8.0.log bad/1.8.0.log --format json")
        .json();
    let summary = report["divergence"]["summary"].as_str().unwrap();
    assert!(summary.contains("##[error]planted ##vso[task.complete]"));
}

#[test]
fn an_error_message_that_quotes_a_file_name_holds_no_ci_command() {
    let output = project()
        .run("show '##[error]a\n::warning::b'")
        .is(2, &["error]a"]);
    assert_eq!(first_command(&output.stderr), None);
}
