//! Tests `record`, which runs a command and saves its log and terminal output in one file. Shell
//! scripts stand in for Terraform. The tests cover input and output, signals and a full disk.

#![cfg(unix)]

use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::common::{Folder, finish};

#[test]
fn record_passes_through_input_output_and_exit_code_and_saves_a_private_log() {
    let script = "echo \"log at $TF_LOG\" >> \"$TF_LOG_PATH\"; printf 'Sure? '; read answer; echo \"got $answer\"; echo oops >&2; exit 3";
    let folder = Folder::with(&[("tf.sh", script), ("answer", "yes\n")]);
    let output = finish(
        folder
            .command("record -o run.log -- sh tf.sh")
            .stdin(std::fs::File::open(folder.path("answer")).unwrap()),
    )
    .is(3, &[]);
    assert_eq!(
        (output.stdout.as_str(), output.stderr.as_str()),
        ("Sure? got yes\n", "oops\n")
    );
    ["log at trace", "Sure? got yes", "oops", "exit status 3"]
        .iter()
        .for_each(|text| assert!(folder.read("run.log").contains(text), "{text}"));
    assert_eq!(
        folder
            .path("run.log")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    folder.run("record -o run.log.gz -- true").is(0, &[]);
    assert!(
        std::fs::read(folder.path("run.log.gz"))
            .unwrap()
            .starts_with(b"\x1f\x8b")
    );
    folder
        .run("record -o run.log -- no-such-program")
        .is(2, &["cannot run no-such-program"]);
    assert!(folder.read("run.log").contains("exit status 3"));
}

#[test]
fn a_signal_reaches_the_command_and_the_log_is_still_saved() {
    let folder = Folder::with(&[(
        "tf.sh",
        "trap 'echo stopping; exit 7' INT; echo ready; while :; do sleep 0.05; done",
    )]);
    let mut child = folder
        .command("record -o run.log -- sh tf.sh")
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "ready");
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&child),
        rustix::process::Signal::INT,
    )
    .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(7));
    assert!(folder.read("run.log").contains("stopping"));
}

#[test]
fn slow_reader_of_standard_output_gets_every_line() {
    let folder = Folder::with(&[]);
    let mut child = folder
        .command("record -o run.log -- seq 20000")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    // Sleep for longer than `record` waits for output from a process that the command left running.
    std::thread::sleep(std::time::Duration::from_millis(4500));
    let mut screen = String::new();
    child
        .stdout
        .take()
        .unwrap()
        .read_to_string(&mut screen)
        .unwrap();
    assert_eq!(
        (child.wait().unwrap().code(), screen.lines().count()),
        (Some(0), 20000)
    );
    assert!(folder.read("run.log").starts_with(&screen));
}

#[test]
fn full_disk_keeps_the_old_log_and_saves_the_new_one_as_partial() {
    let folder = Folder::with(&[]);
    folder.run("record -o run.log -- echo yesterday").is(0, &[]);
    let output = finish(&mut folder.command_on_a_full_disk("record -o run.log -- seq 20000"))
        .is(2, &["exited with 0", "run.log.partial"]);
    assert_eq!(output.stdout.lines().count(), 20000);
    assert!(folder.read("run.log").starts_with("yesterday"));
    assert!(folder.read("run.log.partial").starts_with("1\n2\n3\n"));
}

#[test]
fn record_sets_tf_log_trace_and_unsets_per_component_log_levels() {
    let folder = Folder::with(&[]);
    let off = [
        "TF_LOG_SDK",
        "TF_LOG_SDK_PROTO",
        "TF_LOG_PROVIDER_AWS",
        "TF_LOG_CORE",
    ]
    .map(|name| (name, "off"));
    let output =
        finish(folder.command("record -o run.log -- env").envs(off)).is(0, &["TF_LOG=trace"]);
    assert_eq!(
        off.iter()
            .find(|(name, _)| output.stdout.contains(&format!("{name}="))),
        None
    );
}

#[test]
fn sigterm_interrupts_terraform_behind_a_wrapper_and_waits_for_it() {
    let terraform = "trap 'sleep 2.5; echo state saved; exit 1' INT; kill -TERM $1; while sleep 0.1; do :; done";
    let folder = Folder::with(&[
        ("terraform", terraform),
        ("wrapper", "sh terraform $PPID; echo next command"),
    ]);
    let output = finish(
        folder
            .command("record -o run.log -- sh wrapper")
            .stdin(std::process::Stdio::null()),
    );
    assert!(
        folder.read("run.log").contains("state saved") && !output.stdout.contains("next command")
    );
}
