//! Tests comparing two folders that hold one log for each stack. The tests run the binary on
//! folders of made-up plans, and check the order of the report, the filters and the exit code.

use crate::common::Folder;
use crate::gate::{FAILED, QUIET, plan, plan_of};

fn night() -> Folder {
    let folder = Folder::with(&[("good/README.md", "notes"), ("bad/.DS_Store", "")]);
    let bad = [
        ("a-update", plan("c will be updated in-place")),
        ("b-quiet", QUIET.to_owned()),
        ("eu/c-delete", plan("c will be destroyed")),
        ("eu/d.failed", FAILED.to_owned()),
    ];
    for (name, log) in bad {
        folder.write(&format!("good/{name}.log"), QUIET);
        folder.write(&format!("bad/{name}.txt"), log);
    }
    folder
}

fn names(folder: &Folder, flags: &str) -> Vec<String> {
    let result = folder
        .run(&format!("good bad --format json {flags}"))
        .json();
    result["stacks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stack| stack["name"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn lists_stacks_worst_first_counts_unchanged_ones_and_gates_each() {
    let folder = night();
    assert_eq!(
        names(&folder, ""),
        ["eu/d.failed", "eu/c-delete", "a-update", "b-quiet"]
    );
    let said = folder.run("good bad").is(
        1,
        &[
            "4 stacks: 3 different, 1 the same",
            "delete a_b.c",
            "access denied",
        ],
    );
    assert!(!said.stdout.contains("·  b-quiet"));
    folder.run("good good").is(0, &["same: 4 stacks"]);
    folder
        .run("good bad --fail-on replace")
        .is(2, &["access denied"]);
    folder
        .run("good bad --fail-on replace --ignore eu/d.failed")
        .is(0, &["passes: 3 stacks"]);
    folder
        .run("good bad --fail-on update --ignore eu/d.failed")
        .is(1, &["1 stack fails", "✗  a-update", "·  eu/c-delete"]);
    assert_eq!(
        folder
            .run("good bad --fail-on delete --ignore eu/d.failed --format junit")
            .stdout
            .matches("<failure")
            .count(),
        1
    );
    folder
        .run("good bad --format html")
        .is(1, &["<summary>eu/c-delete</summary>"]);
    folder
        .run("good bad -o bad/b-quiet.txt")
        .is(2, &["is also an input"]);
}

#[test]
fn unreadable_stack_exits_2_and_the_others_are_still_reported() {
    let folder = night();
    folder.write("bad/a-update.txt", "hello\n");
    folder.write("bad/b-quiet.log", QUIET);
    folder.run("good bad").is(
        2,
        &[
            "a-update.txt: there is no Terraform log",
            "are both its log",
            "delete a_b.c",
        ],
    );
}

#[test]
fn missing_stack_fails_the_gate_and_a_new_stack_is_gated_by_its_actions() {
    let folder = Folder::with(&[
        ("good/a.log", QUIET),
        ("bad/a.log", QUIET),
        ("bad/b.log", &plan("d will be created")),
    ]);
    folder.run("good bad").is(1, &["1 new", "create a_b.d"]);
    folder.run("good bad --fail-on delete").is(0, &[]);
    folder.run("good bad --fail-on create").is(1, &[]);
    folder
        .run("bad good --fail-on delete")
        .is(1, &["it has no bad log"]);
    assert_eq!(
        folder.run("bad good --format json").json()["unpaired"][0],
        "b"
    );
}

#[test]
fn only_and_ignore_match_stack_names_or_resource_addresses() {
    let folder = night();
    assert_eq!(names(&folder, "--only eu"), ["eu/d.failed", "eu/c-delete"]);
    folder
        .run("good bad --ignore 'eu/*' --ignore a_b.c")
        .is(0, &["Ignored: eu/c-delete, eu/d.failed", "Ignores hid"]);
    folder.run("good bad --only a_b.c").is(1, &["3 different"]);
    folder
        .run("good bad --only us")
        .is(2, &["--only us matches no"]);
}

#[test]
fn markdown_with_400_changed_stacks_fits_a_github_comment() {
    let folder = Folder::with(&[]);
    for number in 0..400 {
        let name = format!("{}-{number}.log", "stack".repeat(30));
        folder.write(&format!("good/{name}"), QUIET);
        folder.write(&format!("bad/{name}"), plan("c will be destroyed"));
    }
    let said = folder
        .run("good bad --format markdown")
        .is(1, &["400 different", "Cut to fit"])
        .stdout;
    assert!((50_000..65_000).contains(&said.len()));
}

#[test]
fn password_from_one_log_is_redacted_in_the_other() {
    let good = plan("c will be updated in-place")
        .replace("size = 2 -> 1", "password = \"x\" -> \"plum-tree-9\"");
    let bad = plan("c will be updated in-place")
        .replace("size = 2 -> 1", "note = \"x\" -> \"plum-tree-9\"");
    let folder = Folder::with(&[("good/a.log", &good), ("bad/a.log", &bad)]);
    for logs in ["good bad", "good/a.log bad/a.log"] {
        assert!(
            !folder
                .run(&format!("{logs} --format json"))
                .is(1, &["`note`"])
                .stdout
                .contains("plum")
        );
    }
}

#[test]
fn a_row_names_the_value_that_differs_and_says_if_a_failure_is_the_good_runs() {
    let update = |body| plan_of(&[("c will be updated in-place", body)]);
    let folder = Folder::with(&[
        ("good/resized.log", &update("~ size = 1 -> 2")),
        ("bad/resized.log", &update("~ size = 1 -> 3")),
        ("good/repaired.log", FAILED),
        ("bad/repaired.log", QUIET),
    ]);
    let rows = [
        "changed  plan differs at a_b.c: `size`",
        "fixed    in the good run, ",
    ];
    folder.run("good bad").is(1, &rows);
    let gated = folder.run("good bad --fail-on update");
    gated.is(1, &["update a_b.c, with other values: "]);
}
