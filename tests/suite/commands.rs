//! Tests the command line: inputs, flags, the configuration file, help and exit codes. Each test
//! runs the binary in a temporary folder.

use std::process::Stdio;

use crate::common::{Folder, finish};
use crate::logs::{self, DONE, apply, failing, planning};

fn pair(good: &str, bad: &str) -> Folder {
    Folder::with(&[("good.log", &planning(good)), ("bad.log", &planning(bad))])
}

#[test]
fn missing_empty_or_unrelated_input_exits_2_and_says_how_to_capture_a_log() {
    let other = "2024/05/01 10:00:00 [INFO] listening\nError: bad request\n";
    let folder = Folder::with(&[
        ("good.log", &planning("")),
        ("empty.log", ""),
        ("other.log", other),
    ]);
    for name in ["missing.log", "empty.log", "other.log"] {
        assert_eq!(
            folder
                .run(&format!("good.log {name}"))
                .is(2, &[name, "TF_LOG=trace"])
                .stdout,
            ""
        );
    }
    folder.write(
        "version.log",
        planning("")
            .lines()
            .take(2)
            .collect::<Vec<_>>()
            .join("\n")
            .replace("apply", "version"),
    );
    folder
        .run("good.log version.log")
        .is(2, &["no comparable fact"]);
}

#[test]
fn reads_standard_input_writes_an_output_file_and_refuses_to_overwrite_an_input() {
    let folder = pair("+ a = 1", "+ a = 2");
    finish(
        folder
            .command("diff good.log -")
            .stdin(std::fs::File::open(folder.path("bad.log")).unwrap()),
    )
    .is(1, &["standard input", "1 → 2"]);
    assert_eq!(
        folder
            .run("good.log bad.log -o report.json")
            .is(1, &[])
            .stdout,
        ""
    );
    assert!(
        folder
            .read("report.json")
            .starts_with("{\n  \"format_version\": 1")
    );
    folder
        .run("good.log bad.log -o bad.log")
        .is(2, &["also an input"]);
    assert_eq!(folder.read("bad.log"), planning("+ a = 2"));
}

#[test]
fn piped_output_has_no_colour_unless_forced_and_a_closed_pipe_prints_no_error() {
    let folder = pair("+ a = 1", "+ a = 2");
    assert!(!folder.run("good.log bad.log").stdout.contains('\x1b'));
    assert!(
        finish(
            folder
                .command("good.log bad.log")
                .env("CLICOLOR_FORCE", "1")
                .env_remove("NO_COLOR")
        )
        .stdout
        .contains("\x1b[1m")
    );
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(
        finish(
            folder
                .command("good.log bad.log")
                .stdout(Stdio::from(writer))
        )
        .is(1, &[])
        .stderr,
        ""
    );
}

#[test]
fn commands_in_one_log_can_be_listed_selected_and_compared() {
    let failed = apply("demo_thing.a", "", "", &failing("full"));
    let folder = Folder::with(&[
        (
            "all.log",
            &[planning("+ a = 1"), planning(""), failed.clone()].concat(),
        ),
        ("failed.log", &failed),
    ]);
    folder
        .run("show all.log")
        .is(0, &["@1", "@2", "@3", "apply failed at demo_thing.a"]);
    folder.run("all.log@1 all.log@-2").is(1, &["`a` removed"]);
    folder
        .run("all.log@1-2 all.log@2")
        .is(0, &["apply (@1): only in the good log"]);
    folder
        .run("all.log@4 all.log@1")
        .is(2, &["holds 3 commands"]);
    folder
        .run("all.log")
        .is(1, &["regressed", "all.log@2", "all.log@3"]);
    folder
        .run("failed.log")
        .is(1, &["failed: failed.log", "full"]);
    assert_eq!(
        folder.run("show failed.log --format json").json()["cause"]["vertex"],
        "demo_thing.a"
    );
    folder
        .run("show failed.log --vertex demo_thing.b")
        .is(2, &["did you mean demo_thing.a?"]);
}

#[test]
fn also_good_ignores_values_that_vary_between_good_runs_and_reports_the_rest() {
    let folder = pair("+ build = 1\n+ size = 1", "+ build = 3\n+ size = 1");
    folder.write("also.log", planning("+ build = 2\n+ size = 1"));
    folder.write("worse.log", planning("+ build = 3\n+ size = 9"));
    folder
        .run("good.log bad.log --also-good also.log")
        .is(0, &[]);
    folder
        .run("good.log worse.log --also-good also.log")
        .is(1, &["`size` changed"]);
}

#[test]
fn ignore_and_only_count_the_changes_they_hide_and_ignore_cannot_hide_a_failure() {
    let folder = pair("+ a = 1", "+ a = 2");
    folder
        .run("good.log bad.log --ignore 'demo_*'")
        .is(0, &["Ignores hid 1 difference"]);
    folder.write("only.toml", "only = ['module.x']");
    folder
        .run("good.log bad.log --config only.toml")
        .is(0, &["Ignores hid 1 difference"]);
    folder.run("good.log bad.log --only demo_thing").is(1, &[]);
    folder.write(
        "failed.log",
        apply("demo_thing.a", "", "", &failing("full")),
    );
    folder
        .run("good.log failed.log --ignore '*'")
        .is(1, &["apply failed at demo_thing.a"]);
}

#[test]
fn config_file_is_found_in_a_parent_folder_and_its_errors_give_the_line() {
    let folder = pair("+ tag = \"build-17\"", "+ tag = \"build-18\"");
    folder.write(
        "tflogdiff.toml",
        "[[mask]]\nname = 'build'\npattern = 'build-[0-9]+'\nreason = 'CI counts builds'\n",
    );
    folder.write("deep/er/.keep", "");
    finish(
        folder
            .command("../../good.log ../../bad.log")
            .current_dir(folder.path("deep/er")),
    )
    .is(0, &[]);
    folder.run("rules good.log").is(
        0,
        &[
            "1  build              CI counts builds",
            "graph-building",
            "named-field",
        ],
    );
    for (config, fault) in [
        ("\nignroe = []", "line 2: unknown field `ignroe`"),
        ("\n\nsecrets = ['(']", "line 3: the pattern is not"),
        ("secrets = ['a*']", "line 1: the pattern matches empty"),
    ] {
        folder.write("tflogdiff.toml", config);
        folder
            .run("good.log bad.log")
            .is(2, &["tflogdiff.toml", fault]);
    }
}

#[test]
fn changed_provider_log_line_is_a_difference_only_with_strict() {
    let said = |text: &str| apply("demo_thing.a", "", &format!("@P [WARN] {text}"), DONE);
    let folder = Folder::with(&[
        ("good.log", &said("cache is warm")),
        ("bad.log", &said("cache is cold")),
    ]);
    folder
        .run("good.log bad.log")
        .is(0, &["new warning in the log: cache is cold"]);
    folder
        .run("good.log bad.log --strict")
        .is(1, &["apply differs at demo_thing.a"]);
}

#[test]
fn max_slowdown_fails_only_above_the_limit_and_at_equal_log_levels() {
    let (good, bad) = (
        logs::text("core-rerun-slow-1.9", "good"),
        logs::text("core-rerun-slow-1.9", "bad"),
    );
    let quieter: String = bad
        .split_inclusive('\n')
        .filter(|line| !line.contains("[TRACE]"))
        .collect();
    let folder = Folder::with(&[
        ("good.log", &good),
        ("bad.log", &bad),
        ("debug.log", &quieter),
    ]);
    folder.run("good.log bad.log --max-slowdown 2").is(
        1,
        &["regressed", "apply slowed at terraform_data.migration"],
    );
    folder
        .run("good.log bad.log --max-slowdown 20")
        .is(0, &["times slower"]);
    folder
        .run("good.log debug.log --max-slowdown 2")
        .is(0, &["Not compared: times"]);
    folder.run("show bad.log").is(
        0,
        &[
            "22.0 s  waiting for terraform_data.migration",
            "longest silence",
        ],
    );
}

#[test]
fn help_has_examples_and_completions_and_man_page_are_printed() {
    let folder = Folder::with(&[]);
    for command in [
        "",
        "diff",
        "show",
        "normalize",
        "record",
        "snapshot",
        "snapshot save",
        "snapshot test",
        "snapshot review",
        "snapshot accept",
        "snapshot reject",
        "gate",
        "gate check",
        "gate save",
        "gate comment",
        "bisect",
        "bisect judge",
        "profile",
        "scrub",
        "triage",
        "rules",
        "completions",
        "man",
    ] {
        folder.run(&format!("{command} --help")).is(0, &["Example"]);
    }
    folder.run("completions bash").is(0, &["--max-slowdown"]);
    folder.run("man").is(0, &[".TH tflogdiff 1"]);
}

#[test]
fn mistyped_command_or_extra_argument_gets_a_suggestion() {
    let folder = pair("", "");
    folder
        .run("shwo bad.log")
        .is(2, &["did you mean `tflogdiff show`"]);
    folder
        .run("snapshto test --timeout 1m")
        .is(2, &["did you mean `tflogdiff snapshot`"]);
    folder
        .run("good.log bad.log good.log")
        .is(2, &["these are 3", "--also-good"]);
    folder.write("shwo", planning(""));
    folder.run("shwo bad.log").is(0, &["same"]);
}

#[test]
fn json_report_of_1100_findings_is_the_same_from_the_cli_and_the_library() {
    let plan = |size: u8| {
        let block = |n| {
            format!(
                "  # demo_thing.a[{n}] will be created\n  + resource \"demo_thing\" \"a\" {{\n      + size = {size}\n    }}\n"
            )
        };
        let blocks: String = (0..1100).map(block).collect();
        format!(
            "Terraform will perform the following actions:\n{blocks}Plan: 1100 to add, 0 to change, 0 to destroy.\n"
        )
    };
    let folder = Folder::with(&[("good.log", &plan(1)), ("bad.log", &plan(2))]);
    let findings = &folder.run("good.log bad.log --format json").json()["findings"];
    assert_eq!(findings.as_array().unwrap().len(), 1100);
    assert_eq!(*findings, crate::logs::report(plan(1), plan(2))["findings"]);
}

#[test]
fn the_output_of_normalize_is_refused_as_an_input() {
    let folder = pair("", "");
    folder.run("normalize good.log -o good.txt").is(0, &[]);
    for command in ["normalize good.txt", "good.txt bad.log"] {
        folder.run(command).is(2, &["pass the original log"]);
    }
}
