//! Tests the files that commands write. An output option may replace an earlier output of the same
//! kind, but never a log or another file of the user's. The tests run the binary in a temporary
//! folder, and also cover pipes and signals that arrive during a write.

#![cfg(unix)]

use std::process::Command;

use crate::common::{Folder, finish};
use crate::gate::{QUIET, plan};
use crate::logs::{self, planning};

/// Commands that write a report with `-o`. Together they produce every kind of first line that a
/// report can have.
const REPORTS: [&str; 17] = [
    "good.log good.log",
    "good.log bad.log",
    "good.log failed.log",
    "failed.log",
    "show good.log",
    "show good.log --calls",
    "a a",
    "a b",
    "a a --fail-on delete",
    "a b --fail-on delete",
    "triage good.log bad.log",
    "triage good.log failed.log",
    "profile fast.log",
    "profile fast.log slow.log",
    "profile fast.log fast.log",
    "bisect --logs series",
    "snapshot test",
];

fn project() -> Folder {
    let scenario = "[scenario.one]\ncommands = ['cat good.log']\n";
    Folder::with(&[
        ("good.log", &planning("+ a = 1")),
        ("bad.log", &planning("+ a = 2")),
        ("failed.log", &crate::bisect::failed("full")),
        ("fast.log", &logs::text("core-rerun-slow-1.9", "good")),
        ("slow.log", &logs::text("core-rerun-slow-1.9", "bad")),
        ("a/db.log", QUIET),
        ("b/db.log", &plan("c will be destroyed")),
        ("series/1.7.0.log", &planning("+ a = 1")),
        ("series/1.8.0.log", &planning("+ a = 2")),
        ("tflogdiff.toml", scenario),
    ])
}

/// Every command line that writes a file, with `OUT` for that file.
fn writers() -> Vec<String> {
    let others = [
        "show good.log --vertex demo_thing.a -o OUT",
        "normalize good.log -o OUT",
        "profile fast.log --trace OUT",
        "record -o OUT -- cat good.log",
        "snapshot save OUT good.log",
        "scrub good.log -o share --map OUT",
    ];
    let reports = REPORTS.iter().map(|command| format!("{command} -o OUT"));
    reports.chain(others.map(str::to_owned)).collect()
}

#[test]
fn output_options_refuse_to_overwrite_a_log_a_plan_or_a_users_text_file() {
    let folder = project();
    let plan_json = "{\n  \"format_version\": \"1.2\",\n  \"planned_values\": {}\n}\n";
    for content in [&planning(""), plan_json, "failed: [web] my notes\n"] {
        folder.write("mine", content);
        for command in writers() {
            folder.run(&command.replace("OUT", "mine")).is(2, &["mine"]);
            assert_eq!(folder.read("mine"), content, "{command}");
        }
    }
}

#[test]
fn every_output_replaces_an_empty_file_and_then_its_own_earlier_output() {
    let folder = project();
    for command in writers() {
        folder.write("out", "");
        let run = || folder.run(&command.replace("OUT", "out"));
        let code = run().code;
        assert!(code < 2 && !folder.read("out").is_empty(), "{command}");
        run().is(code, &[]);
    }
    for command in ["record -o run.log.gz -- true", "man --directory man"] {
        folder.run(command).is(0, &[]);
        folder.run(command).is(0, &[]);
    }
}

#[test]
fn a_report_in_any_format_is_replaced_by_the_next_report() {
    let folder = project();
    let mut written = 0;
    for command in REPORTS {
        for format in ["json", "markdown", "html", "junit"] {
            // Some commands lack one of the formats, and then leave the file as it is.
            let output = folder.run(&format!("{command} --format {format} -o out"));
            assert!(
                !output.stderr.contains("not replaced"),
                "{command}: {}",
                folder.read("out")
            );
            written += usize::from(output.code < 2);
        }
    }
    assert!(written > 3 * REPORTS.len());
}

#[test]
fn one_kind_of_output_does_not_replace_another() {
    let folder = project();
    folder.run("record -o run.log -- cat good.log").is(0, &[]);
    folder.run("snapshot save run.snap run.log").is(0, &[]);
    folder.run("show good.log -o report").is(0, &[]);
    folder.write("man/tflogdiff-show.1", "my own page");
    let before = folder.contents("");
    for (command, refusal) in [
        (
            "triage -o run.log good.log bad.log",
            "not an earlier report",
        ),
        ("good.log bad.log -o run.snap", "not an earlier report"),
        ("profile --trace report fast.log", "not an earlier trace"),
        ("record -o report -- touch ran", "not a log that `record`"),
        ("record -o run.log -- cat run.log", "also an input"),
        ("profile fast.log --trace new -o ./new", "both name"),
    ] {
        folder.run(command).is(2, &[refusal]);
    }
    assert_eq!(folder.contents(""), before);
    folder.run("man --directory man").is(2, &["not a man page"]);
    assert_eq!(folder.read("man/tflogdiff-show.1"), "my own page");
}

#[test]
fn record_keeps_a_file_that_its_command_writes_under_the_logs_name() {
    let folder = project();
    folder
        .run("record -o tfplan -- sh -c 'echo planned; echo saved >tfplan'")
        .is(2, &["the log is in tfplan.partial"]);
    assert_eq!(folder.read("tfplan"), "saved\n");
    assert!(folder.read("tfplan.partial").starts_with("planned"));
}

#[test]
fn scrub_replaces_its_own_copy_but_not_another_log_of_that_name() {
    let folder = project();
    folder.run("scrub a/db.log -o share").is(0, &[]);
    folder.run("scrub b/db.log -o share").is(0, &[]);
    assert!(folder.read("share/db.log").contains("destroyed"));
    folder
        .run("scrub b/db.log -o a")
        .is(2, &["not a copy that `scrub` wrote"]);
    assert_eq!(folder.read("a/db.log"), QUIET);
    folder.write("share/db.log", QUIET);
    folder.run("scrub b/db.log -o share").is(2, &["not a copy"]);
}

#[test]
fn output_to_dev_stdout_a_pipe_or_the_job_summary_is_appended() {
    let folder = project();
    let script = r#"show() { "$0" show good.log -o "$1"; }
        { echo before; show /dev/stdout; echo after; } >job.log
        show /dev/stdout | cat >piped
        echo '# Title' >summary; GITHUB_STEP_SUMMARY=$PWD/summary show summary"#;
    let mut shell = Command::new("bash");
    shell.args(["-ec", script, env!("CARGO_BIN_EXE_tflogdiff")]);
    finish(shell.current_dir(folder.path(""))).is(0, &[]);
    let report = folder.run("show good.log").stdout;
    assert_eq!(folder.read("job.log"), format!("before\n{report}after\n"));
    assert_eq!(folder.read("piped"), report);
    assert_eq!(folder.read("summary"), format!("# Title\n{report}"));
}

#[test]
fn named_pipe_in_a_folder_is_reported_and_skipped() {
    let folder = project();
    finish(Command::new("mkfifo").arg(folder.path("b/live.log"))).is(0, &[]);
    let named = "b/live.log is a named pipe";
    folder.run("a b").is(1, &[named, "delete a_b.c"]);
    folder.run("triage b").is(0, &[named, "1 run"]);
    folder.write("a/live.log", QUIET);
    folder
        .run("a b --fail-on create")
        .is(1, &[named, "it has no bad log"]);
}

#[test]
fn plan_text_with_cr_alone_as_its_line_end_is_refused() {
    let text = plan("c will be destroyed");
    let with_cr = text.replace('\n', "\r");
    let folder = Folder::with(&[("good.log", &text)]);
    for (log, line) in [
        (with_cr.clone(), "line 1"),
        (QUIET.replace('\n', "\r") + "\n", "line 1"),
        (format!("$ terraform plan\n{with_cr}\nDone\n"), "line 2"),
    ] {
        folder.write("bad.log", log);
        folder.run("good.log bad.log").is(2, &[line, "CR alone"]);
    }
    folder.write("bad.log", format!("10%\r50%\r100%\n{text}"));
    folder.run("good.log bad.log").is(0, &["same"]);
}

#[cfg(target_os = "linux")]
mod signals {
    use std::os::unix::process::ExitStatusExt;
    use std::process::{Child, Command, Stdio};
    use std::time::{Duration, Instant};

    use rustix::process::{Pid, Signal, kill_process};

    use crate::common::Folder;

    /// Starts `scrub` and waits until it is writing. `flag` tells `env` how to set up its signals.
    fn scrubbing(folder: &Folder, flag: &str) -> Child {
        let log = crate::logs::text("core-rerun-slow-1.9", "good");
        folder.write("big.log", log.repeat(10));
        let child = Command::new("env")
            .args([flag, env!("CARGO_BIN_EXE_tflogdiff")])
            .args(["scrub", "big.log", "-o", "new/share"])
            .current_dir(folder.path(""))
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let deadline = Instant::now() + Duration::from_secs(120);
        while folder.contents("new/share").len() < 2 {
            assert!(Instant::now() < deadline, "it never began to write");
            std::thread::sleep(Duration::from_millis(2));
        }
        child
    }

    #[test]
    fn a_signal_during_scrub_leaves_no_file_and_no_new_folder() {
        for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
            let folder = Folder::with(&[]);
            let mut child = scrubbing(&folder, "--default-signal");
            kill_process(Pid::from_child(&child), signal).unwrap();
            assert_eq!(child.wait().unwrap().signal(), Some(signal.as_raw()));
            assert!(!folder.path("new").exists(), "{signal:?}");
        }
    }

    #[test]
    fn under_nohup_a_hangup_does_not_stop_scrub() {
        let folder = Folder::with(&[]);
        let mut child = scrubbing(&folder, "--ignore-signal=HUP");
        kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
        assert!(child.wait().unwrap().success());
        assert!(folder.path("new/share/big.log").exists());
    }
}

#[test]
fn two_destroys_with_terminal_output_do_not_list_outputs_as_not_compared() {
    let printed = "a_b.c: Destroying... [id=1]\na_b.c: Destruction complete after 0s\n\n\
                   Destroy complete! Resources: 1 destroyed.\n";
    let with_flag = crate::logs::logged("1.9.8", "apply -destroy", printed);
    for log in [printed, &with_flag] {
        let report = crate::logs::report(log, log);
        assert_eq!(report["verdict"], "same");
        let not_compared = report["not_compared"].as_array().unwrap();
        let about_outputs = not_compared
            .iter()
            .find(|line| line.to_string().contains("outputs"));
        assert_eq!(about_outputs, None);
    }
}

#[test]
fn a_snapshot_saved_to_standard_output_follows_what_is_already_there() {
    let folder = project();
    let script = r#"{ echo before; "$0" snapshot save /dev/stdout good.log; } >job.log"#;
    let mut shell = Command::new("bash");
    shell.args(["-ec", script, env!("CARGO_BIN_EXE_tflogdiff")]);
    finish(shell.current_dir(folder.path(""))).is(0, &[]);
    folder.run("snapshot save saved.snap good.log").is(0, &[]);
    assert_eq!(
        folder.read("job.log"),
        format!("before\n{}", folder.read("saved.snap"))
    );
}
