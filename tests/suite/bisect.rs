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
