//! Tests `bisect --logs` and `bisect judge`, which work on logs that are already recorded. The logs
//! come from `corpus/series` or are made up, one for each version. The submodules test bisects that
//! run a binary for each version.

#[cfg(unix)]
mod downloads;
#[cfg(unix)]
mod live;
#[cfg(unix)]
mod server;

use serde_json::{Value, json};

use crate::common::{Folder, command, finish, root};
use crate::logs::{apply, failing, planning};

pub fn failed(summary: &str) -> String {
    apply("demo_thing.a", "", "", &failing(summary))
}

/// The last good version, the first bad version and the skipped versions of a JSON result.
pub fn flip(result: &Value) -> Value {
    json!([result["last_good"], result["first_bad"], result["skipped"]])
}

#[test]
fn finds_the_first_bad_version_in_each_recorded_series() {
    for series in ["core-sensitive-conditional", "legacy-timestamps"] {
        let folder = root().join("corpus/series").join(series);
        let spec: Value =
            serde_json::from_slice(&std::fs::read(folder.join("series.json")).unwrap()).unwrap();
        let result = finish(&mut command(
            &folder,
            &["bisect", "--logs", ".", "--format", "json"],
        ))
        .is(0, &["steps left"])
        .json();
        assert_eq!(
            flip(&result),
            json!([spec["last_good"], spec["first_bad"], []])
        );
        assert_eq!(result["report"]["divergence"]["vertex"], spec["vertex"][0]);
    }
}

fn series(logs: &[String]) -> Folder {
    let folder = Folder::with(&[("notes.txt", "not a log")]);
    logs.iter()
        .zip(7..)
        .for_each(|(log, minor)| folder.write(&format!("1.{minor}.0.log"), log));
    folder
}

#[test]
fn version_with_only_an_unrelated_difference_counts_as_good() {
    let folder = series(
        &[
            "+ size = 1",
            "+ size = 1\n+ zone = 1",
            "+ size = 1\n+ zone = 1",
            "+ size = 2\n+ zone = 1",
            "+ size = 2",
        ]
        .map(planning),
    );
    assert_eq!(
        flip(
            &folder
                .run("bisect --logs . --format json")
                .is(0, &[])
                .json()
        ),
        json!(["1.9.0", "1.10.0", []])
    );
    folder
        .run("bisect --logs . --good 1.8.0 --bad 1.9.0")
        .is(1, &["No difference"]);
}

#[test]
fn a_secret_that_one_version_reveals_is_redacted_in_all() {
    let before = r#"+ motto = "a""#;
    let after = r#"+ motto = "plum-tree-9""#;
    let marked = |attributes| format!("{attributes}\n+ password = \"plum-tree-9\"");
    // In the first series, the log that reveals the secret is not one of the two in the report.
    for logs in [
        [&marked(before), before, before, after, after],
        [before, before, &marked(before), after, after],
    ] {
        let result = series(&logs.map(planning)).run("bisect --logs . --format json");
        let result = result.is(0, &[]).json();
        assert_eq!(flip(&result), json!(["1.9.0", "1.10.0", []]));
        let text = result.to_string();
        assert!(
            text.contains("`motto`") && !text.contains("plum-tree-9"),
            "{text}"
        );
    }
}

#[test]
fn a_skipped_versions_reason_has_no_secret_that_a_later_step_reveals() {
    let marked = planning("+ size = 1\n+ password = \"plum-tree-9\"");
    let (good, bad) = (planning("+ size = 1"), planning("+ size = 2"));
    let unrelated =
        crate::logs::logged("1.9.0", "apply", "\nError: login refused for plum-tree-9\n");
    let result = series(&[good, marked, unrelated, bad.clone(), bad])
        .run("bisect --logs . --format json")
        .is(0, &[])
        .json();
    let text = result.to_string();
    assert!(
        text.contains("login refused for ‹secret›") && !text.contains("plum-tree-9"),
        "{text}"
    );
}

#[test]
fn ends_that_differ_only_in_another_logs_secrets_are_not_called_the_same() {
    let warned = |login: &str| planning("") + &format!("\nWarning: {login} expires\n\nRenew it.\n");
    let (good, bad) = (warned("plum-tree-9"), warned("pear-tree-77"));
    let marked = planning("+ password = \"plum-tree-9\"\n+ token = \"pear-tree-77\"")
        .replace(crate::logs::DONE, "Error: no quota");
    series(&[good.clone(), good, marked, bad.clone(), bad])
        .run("bisect --logs .")
        .is(
            2,
            &["1.8.0 and 1.10.0, which differ only in", "--show-secrets"],
        );
}

#[test]
fn skipped_version_between_good_and_bad_gives_a_range() {
    let folder = series(&[
        planning(""),
        planning(""),
        failed("unsupported core version"),
        failed("quota exceeded"),
    ]);
    assert_eq!(
        flip(&folder.run("bisect --logs . --format json").json()),
        json!(["1.8.0", "1.10.0", ["1.9.0"]])
    );
    folder.run("bisect --logs .").is(
        0,
        &[
            "between Terraform 1.8.0 (good) and 1.10.0 (bad). 1.9.0 could not be tested",
            "skipped",
        ],
    );
}

#[test]
fn the_newer_version_can_be_the_good_one() {
    let folder = series(&[
        failed("quota exceeded"),
        failed("quota exceeded"),
        planning(""),
        planning(""),
    ]);
    assert_eq!(
        flip(
            &folder
                .run("bisect --logs . --good 1.10.0 --format json")
                .json()
        ),
        json!(["1.9.0", "1.8.0", []])
    );
    assert_eq!(
        flip(&folder.run("bisect --logs . --format json").json()),
        json!(["1.8.0", "1.9.0", []])
    );
}

#[test]
fn max_slowdown_finds_the_first_slow_version() {
    let [fast, slow] = ["good", "bad"].map(|side| crate::logs::text("core-rerun-slow-1.9", side));
    let folder = series(&[fast.clone(), fast, slow.clone(), slow]);
    assert_eq!(
        flip(
            &folder
                .run("bisect --logs . --max-slowdown 2 --format json")
                .json()
        ),
        json!(["1.8.0", "1.9.0", []])
    );
}

#[test]
fn judge_exits_with_the_codes_that_git_bisect_run_expects() {
    let folder = series(&[
        planning(""),
        failed("quota exceeded"),
        failed("unsupported core version"),
    ]);
    for (log, code) in [
        ("1.7.0.log", 0),
        ("1.8.0.log", 1),
        ("1.9.0.log", 125),
        ("notes.txt", 125),
    ] {
        folder
            .run(&format!("bisect judge 1.7.0.log 1.8.0.log {log}"))
            .is(code, &[]);
    }
    folder
        .run("bisect judge 1.7.0.log 1.7.0.log 1.8.0.log")
        .is(255, &["do not differ"]);
    folder
        .run("bisect judge 1.7.0.log 1.8.0.log terraform plan")
        .is(255, &["unexpected argument"]);
    folder.run("bisect judge --help").is(0, &["git bisect run"]);
}

#[test]
fn names_a_first_bad_version_only_if_it_directly_follows_the_last_good_one() {
    let folder = series(&[planning(""), planning(""), failed("quota exceeded")]);
    folder.run("bisect --logs .").is(
        0,
        &["between Terraform 1.8.0 (good) and 1.9.0 (bad). No release between"],
    );
    folder.write("1.8.1.log", failed("quota exceeded"));
    folder.run("bisect --logs .").is(
        0,
        &["The first bad version is Terraform 1.8.1; the last good one is 1.8.0"],
    );
    folder
        .run("bisect --logs . --bad 1.8")
        .is(0, &["Tried: 1.7.0 good, 1.8.1 bad"]);
}

fn series_with_a_skipped_version() -> Folder {
    series(&[
        planning(""),
        planning(""),
        failed("unsupported core version"),
        failed("quota exceeded"),
    ])
}

const RANGE: &str =
    "The change lies between Terraform 1.8.0 (good) and 1.10.0 (bad). 1.9.0 could not be tested.";

#[test]
fn html_gives_the_range_and_the_steps_above_the_comparison() {
    let folder = series_with_a_skipped_version();
    let page = folder.run("bisect --logs . --format html").stdout;
    let (answer, comparison) = page.split_once("<header>").unwrap();
    assert!(answer.contains(&format!("<h1>{RANGE}</h1>")), "{answer}");
    for row in [
        "<td>1.7.0</td><td>good</td>",
        "<td>1.9.0</td><td>skipped</td>",
        "<td>1.10.0</td><td>bad</td>",
    ] {
        assert!(answer.contains(row), "{row} is not in {answer}");
    }
    assert!(comparison.contains("quota exceeded") && comparison.contains("id=\"vertices\""));
}

#[test]
fn junit_fails_with_the_range_and_passes_if_the_ends_do_not_differ() {
    let folder = series_with_a_skipped_version();
    folder.run("bisect --logs . --format junit").is(
        0,
        &[
            r#"name="bisect Terraform""#,
            &format!("<failure message=\"{RANGE}\">{RANGE}\nTried: 1.7.0 good, 1.10.0 bad, "),
            "quota exceeded",
        ],
    );
    folder
        .run("bisect --logs . --bad 1.8.0 --format junit")
        .is(1, &[r#"failures="0""#, "<system-out>No difference"]);
}

#[test]
fn html_and_junit_name_the_first_bad_version() {
    let folder = series(&[planning(""), planning("")]);
    folder.write("1.8.1.log", failed("quota exceeded"));
    let answer = "The first bad version is Terraform 1.8.1; the last good one is 1.8.0.";
    folder
        .run("bisect --logs . --format html")
        .is(0, &[&format!("<title>{answer}</title>")]);
    folder
        .run("bisect --logs . --format junit")
        .is(0, &[&format!("<failure message=\"{answer}\">")]);
}
