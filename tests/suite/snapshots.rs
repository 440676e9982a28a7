//! Tests snapshot files and the `snapshot` commands. Files in `tests/fixtures` check that every
//! stored format still opens. The scenarios for `snapshot test` print a made-up log with `cat`
//! instead of running Terraform.

use crate::common::{Folder, root};
use crate::logs::{self, planning};

#[test]
fn format_1_snapshot_keeps_every_fact_and_compares_with_logs() {
    let stored = std::fs::read_to_string(root().join("tests/fixtures/format-1.snap")).unwrap();
    let (whole, saved_again) = (
        stored.lines().filter(|line| line.contains(" = ")).count(),
        logs::read(&stored).snapshot(),
    );
    assert_eq!(
        saved_again
            .lines()
            .filter(|line| line.contains(" = "))
            .count(),
        whole + 3,
        "every fact, two marks of its format, and that deposed objects are shown"
    );
    assert_eq!(
        logs::answer(saved_again, logs::text("cloud-403-one-subnet-aws5", "good")),
        "same"
    );
    assert_eq!(
        logs::answer(&stored, logs::text("cloud-403-one-subnet-aws5", "good")),
        "same"
    );
    assert!(
        logs::answer(&stored, logs::text("cloud-403-one-subnet-aws5", "bad"))
            .starts_with("regressed at aws_subnet.private[1]: EC2 CreateSubnet 200 → 403")
    );
}

#[test]
fn output_list_of_empty_strings_missing_from_a_format_1_snapshot_is_same() {
    let planned = "0 to destroy.\nChanges to Outputs:\n  + ips = [\n      + (known after apply),\n      + (known after apply),\n    ]\n";
    let log = planning("").replace("0 to destroy.\n", planned)
        + "\nOutputs:\n\nips = [\n  \"\",\n  \"\",\n]\n";
    let stored = "# tflogdiff snapshot\nformat = 1\n[[command]]\nname = 'apply'\noutcome = 'succeeded'\n\
                  walks = ['plan', 'apply']\nwitnessed.output = true\n[end]\n";
    assert_eq!(logs::answer(stored, &log), "same");
    let known = planning("") + "\nOutputs:\n\nips = [\n  \"a\",\n]\n";
    assert!(logs::answer(stored, known).starts_with("changed at output.ips"));
}

#[test]
fn snapshot_without_attribute_values_is_same_as_a_log_that_has_them() {
    let log = planning("+ size = 1");
    let older: String = logs::read(&log)
        .snapshot()
        .split_inclusive('\n')
        .filter(|line| !line.contains("attribute"))
        .collect();
    assert_eq!(logs::answer(older, log), "same");
}

#[test]
fn a_snapshot_that_cannot_be_read_is_an_error_and_is_never_overwritten() {
    let folder = Folder::with(&[("run.log", &planning("+ size = 1"))]);
    folder.run("snapshot save run.snap run.log").is(0, &[]);
    let whole = folder.read("run.snap");
    for (damaged, message) in [
        (
            whole.replace("format = 3", "format = 4"),
            "newer than this tflogdiff",
        ),
        (whole.replace("\n[end]\n", ""), "cut off"),
        (whole.replace("outcome =", "outcome"), "damaged at line"),
        (
            whole.replace("planned = 'c", "plannd = 'c"),
            "`plannd` is not a kind of fact",
        ),
        (
            format!("<<<<<<< HEAD\n{whole}=======\n>>>>>>> other\n"),
            "merge conflict at line 1",
        ),
        (planning(""), "is a log, not a snapshot"),
    ] {
        folder.write("run.snap", &damaged);
        folder
            .run("snapshot save run.snap run.log")
            .is(2, &["run.snap", message]);
        assert_eq!(folder.read("run.snap"), damaged);
    }
}

#[test]
fn snapshot_of_two_logs_ignores_what_varies_and_refuses_strict_and_max_slowdown() {
    let folder = Folder::with(&[
        ("1.log", &planning("+ build = 1")),
        ("2.log", &planning("+ build = 2")),
        ("3.log", &planning("+ build = 3")),
    ]);
    folder.run("snapshot save run.snap 1.log 2.log").is(0, &[]);
    folder.run("run.snap 3.log").is(0, &[]);
    folder
        .run("run.snap 3.log --strict")
        .is(2, &["no log lines"]);
    folder
        .run("run.snap 3.log --max-slowdown 2")
        .is(2, &["no times"]);
}

#[cfg(unix)]
#[test]
fn snapshot_test_fails_on_a_new_or_changed_scenario_and_accept_and_reject_resolve_it() {
    let folder = Folder::with(&[
        (
            "tflogdiff.toml",
            "[scenario.demo]\nfolder = 'infra'\ncommands = ['cat next.log']\n",
        ),
        ("infra/next.log", &planning("+ size = 1")),
    ]);
    crate::common::finish(folder.command("snapshot test").env("CI", "true"))
        .is(1, &["has no snapshot yet"]);
    assert!(!folder.path("snapshots").exists());
    folder.run("snapshot test").is(1, &["has no snapshot yet"]);
    folder.run("snapshot review").is(2, &["needs a terminal"]);
    folder.run("snapshot accept").is(0, &["accepted demo"]);
    folder.run("snapshot test demo").is(0, &["1 passed"]);

    folder.write("infra/next.log", planning("+ size = 2"));
    folder
        .run("snapshot test")
        .is(1, &["plan differs at demo_thing.a"]);
    folder.run("snapshot test --format junit").is(
        1,
        &[
            "<testcase classname=\"tflogdiff\" name=\"demo\" time=\"0\">",
            "<failure",
        ],
    );
    folder.run("snapshot reject demo").is(0, &["rejected demo"]);
    assert!(
        !folder.path("snapshots/demo.snap.pending").exists()
            && folder
                .read("snapshots/demo.snap")
                .contains("'attribute size' = 1")
    );

    folder.write(
        "infra/next.log",
        planning("+ size = 1")
            .split_inclusive('\n')
            .filter(|line| !line.contains("[DEBUG]"))
            .collect::<String>(),
    );
    folder.write("snapshots/gone.snap", folder.read("snapshots/demo.snap"));
    folder.run("snapshot test").is(
        1,
        &[
            "shows less than its snapshot",
            "stale: no scenario has",
            "gone.snap",
        ],
    );
    folder
        .run("snapshot test other")
        .is(2, &["choose from demo"]);
}

#[cfg(unix)]
#[test]
fn accepted_snapshot_of_a_failed_run_passes_and_says_that_it_expects_failure() {
    let folder = Folder::with(&[
        (
            "tflogdiff.toml",
            "[scenario.demo]\ncommands = ['cat next.log']\n",
        ),
        ("next.log", &crate::bisect::failed("quota exceeded")),
    ]);
    folder.run("snapshot test").is(1, &[]);
    folder.run("snapshot accept").is(0, &["to end as `failed`"]);
    folder
        .run("snapshot test")
        .is(0, &["passed (its snapshot expects it to end as `failed`)"]);
}

#[test]
fn format_2_snapshot_keeps_every_line_and_matches_its_log() {
    let stored = std::fs::read_to_string(root().join("tests/fixtures/format-2.snap")).unwrap();
    let saved_again = logs::read(&stored).snapshot();
    for line in stored.lines().filter(|line| *line != "format = 2") {
        assert!(saved_again.lines().any(|saved| saved == line), "{line}");
    }
    assert_eq!(
        logs::answer(
            &stored,
            logs::text("core-update-became-replace-1.9", "good")
        ),
        "same"
    );
}

#[test]
fn format_3_snapshot_is_saved_again_unchanged_and_compares_with_logs() {
    let stored = std::fs::read_to_string(root().join("tests/fixtures/format-3.snap")).unwrap();
    assert_eq!(logs::read(&stored).snapshot(), stored);
    let log = |side| logs::text("core-update-became-replace-1.9", side);
    assert_eq!(logs::answer(&stored, log("good")), "same");
    assert!(logs::answer(&stored, log("bad")).starts_with("changed"));
}

#[test]
fn masked_and_joined_values_in_a_format_1_snapshot_match_only_their_log() {
    let stored = "format = 1\n[[command]]\nname = 'apply'\noutcome = 'succeeded'\nwalks = ['plan']\nwitnessed.attribute = 'plan'\n\
        [command.plan.'demo_thing.a']\n'attribute id' = '‹unknown›'\n'attribute ports[]' = '80, 443'\n\
        'attribute tags.a.b' = '/x/tmp‹temp›'\n'attribute size' = '2'\n'attribute size (before)' = '1'\n[end]\n";
    let log = planning(
        "+ ports = [\n+ 80,\n+ 443,\n]\n+ tags = {\n+ \"a.b\" = \"/x/tmpl_staging\"\n}\n+ note = \"\"\n~ size = 1 -> 2",
    );
    assert_eq!(logs::answer(stored, &log), "same");
    for (old, new) in [("443", "444"), ("/x/", "/y/"), ("1 -> 2", "0 -> 2")] {
        assert!(
            logs::answer(stored, log.replace(old, new)).starts_with("changed"),
            "{new}"
        );
    }
}

#[cfg(unix)]
#[test]
fn scenario_with_a_folder_glob_tests_each_folder_and_honours_pending_dir() {
    let log = planning("+ size = 1");
    let folder = Folder::with(&[
        (
            "tflogdiff.toml",
            "[scenario.plan]\nfolder = 'stacks/**/*.tf'\ncommands = ['cat next.log']\n",
        ),
        ("stacks/docs/notes.txt", ""),
        ("stacks/app/.terraform/modules/main.tf", ""),
    ]);
    for stack in ["app", "eu/net", "eu/dns"] {
        folder.write(&format!("stacks/{stack}/main.tf"), "");
        folder.write(&format!("stacks/{stack}/next.log"), &log);
    }
    folder
        .run("snapshot test --jobs 2")
        .is(1, &["0 passed, 3 failed"]);
    folder
        .run("snapshot accept")
        .is(0, &["accepted plan/eu/net"]);
    folder.run("snapshot test 'plan/eu' -j2").is(
        0,
        &["plan/eu/dns  same  passed on Terraform 1.9.8", "2 passed"],
    );

    folder.write("stacks/eu/net/next.log", planning("+ size = 2"));
    folder
        .run("snapshot test --fail-on delete,error")
        .is(0, &["in no way that fails the gate", "`size` changed"]);
    folder
        .run("snapshot reject")
        .is(0, &["rejected plan/eu/net"]);
    folder
        .run("snapshot test --only demo_thing.b")
        .is(2, &["matches no"]);
    crate::common::finish(
        folder
            .command("snapshot test --pending-dir out")
            .env("CI", "true"),
    )
    .is(1, &["2 passed, 1 failed"]);
    folder
        .run("snapshot accept")
        .is(0, &["no snapshot is pending"]);
    folder
        .run("snapshot accept --pending-dir out")
        .is(0, &["accepted plan/eu/net"]);
    folder.run("snapshot test").is(0, &["3 passed"]);

    folder.write(
        "tflogdiff.toml",
        "[scenario.plan]\nfolder = 'stack/*'\ncommands = ['true']\n",
    );
    folder.run("snapshot test").is(2, &["no folder matches"]);
}

#[cfg(unix)]
#[test]
fn jobs_run_at_once_but_never_two_in_one_folder() {
    let meet = "touch here; while ! test -e ../a/here -a -e ../b/here; do sleep 0.01; done";
    let alone = "mkdir lock || exit; sleep 0.1; rmdir lock; cat ../next.log";
    let scenario = |name: &str, script: &str| {
        format!("[scenario.{name}]\nfolder = 's/*'\ncommands = [\"sh -c '{script}'\"]\n")
    };
    let config = scenario("one", &format!("{meet}; {alone}")) + &scenario("two", alone);
    let folder = Folder::with(&[
        ("tflogdiff.toml", &config),
        ("s/next.log", &planning("")),
        ("s/a/x", ""),
        ("s/b/x", ""),
    ]);
    let results = folder
        .run("snapshot test --jobs 4 --timeout 20s --format json")
        .json();
    assert_eq!(
        results["scenarios"]
            .to_string()
            .matches("\"status\":\"new\"")
            .count(),
        4,
        "{results}"
    );
}
