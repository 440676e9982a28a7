//! Helpers that load logs from the corpus, build made-up logs, and reduce a report to one line that
//! a test can assert on. This module has no tests.

use std::io::Read;
use std::path::PathBuf;

use serde_json::Value;
use tflogdiff::{Format, Log};

use crate::common::root;

pub const TIME: &str = "2024-05-01T10:00:00.123Z";

pub fn path(case: &str, side: &str) -> PathBuf {
    let plain = root().join(format!("corpus/cases/{case}/{side}.log"));
    if plain.exists() {
        plain
    } else {
        plain.with_extension("log.gz")
    }
}

pub fn text(case: &str, side: &str) -> String {
    let mut bytes = std::fs::read(path(case, side)).unwrap();
    if bytes.starts_with(b"\x1f\x8b") {
        let packed = std::mem::take(&mut bytes);
        flate2::read::GzDecoder::new(packed.as_slice())
            .read_to_end(&mut bytes)
            .unwrap();
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

pub fn read(log: impl AsRef<[u8]>) -> Log {
    Log::read("log", log.as_ref()).unwrap()
}

pub fn report(good: impl AsRef<[u8]>, bad: impl AsRef<[u8]>) -> Value {
    serde_json::from_str(
        &tflogdiff::compare(&read(good), &read(bad))
            .unwrap()
            .render(Format::Json),
    )
    .unwrap()
}

/// Compares two logs and returns "VERDICT at ADDRESS: SUMMARY", or only the verdict if nothing
/// differs. ADDRESS is `-` if the difference belongs to no resource.
pub fn answer(good: impl AsRef<[u8]>, bad: impl AsRef<[u8]>) -> String {
    let report = report(good, bad);
    let field = |pointer| report.pointer(pointer).and_then(Value::as_str);
    let divergence = field("/divergence/summary").map(|summary| {
        format!(
            " at {}: {summary}",
            field("/divergence/vertex").unwrap_or("-")
        )
    });
    format!(
        "{}{}",
        field("/verdict").unwrap(),
        divergence.unwrap_or_default()
    )
}

/// A DEBUG log of an apply that creates the resource `vertex`. `plan` is its planned attributes,
/// `during` is the lines after `Creating...`, and `ending` closes the log. In all three, `@T`
/// stands for a timestamp and `@P` for the prefix of a provider's record.
pub fn apply(vertex: &str, plan: &str, during: &str, ending: &str) -> String {
    let (kind, name) = vertex.split_once('.').unwrap();
    format!(
        r#"@T [INFO]  Terraform version: 1.9.8
@T [INFO]  CLI args: []string{{"terraform", "apply", "-auto-approve"}}
@T [DEBUG] Building and walking plan graph for NormalMode
@T [DEBUG] ReferenceTransformer: "{vertex} (expand)" references: []
@T [DEBUG] Starting graph walk: walkPlan

Terraform will perform the following actions:

  # {vertex} will be created
  + resource "{kind}" "{name}" {{
      + id = (known after apply)
{plan}
    }}

Plan: 1 to add, 0 to change, 0 to destroy.
@T [DEBUG] Starting graph walk: walkApply
{vertex}: Creating...
@T [DEBUG] {vertex}: applying the planned Create change
{during}
{ending}
"#
    )
    .replace("@P", "@T [DEBUG] provider.terraform-provider-demo_v1.0.0:")
    .replace("@T", TIME)
}

pub const DONE: &str = "demo_thing.a: Creation complete after 1s [id=a]\n\nApply complete! Resources: 1 added, 0 changed, 0 destroyed.";

pub fn planning(attributes: &str) -> String {
    apply("demo_thing.a", attributes, "", DONE)
}

/// An apply that makes one request, with this JSON body.
pub fn requesting(body: &str) -> String {
    let request = format!("POST /v1/things HTTP/1.1\nHost: api.example.test\n\n{body}");
    let record = format!(
        "@P Google API Request Details:\n---[ REQUEST ]-----\n{request}\n{}\n",
        "-".repeat(53)
    );
    apply("demo_thing.a", "", &record, DONE)
}

/// The log's snapshot as format 2 stored it, without the lines that hold `unstored`.
pub fn in_format_2(log: &str, unstored: &str) -> String {
    let snapshot = read(log).snapshot().replace("format = 3", "format = 2");
    let lines = snapshot.lines().filter(|line| !line.contains(unstored));
    lines.map(|line| format!("{line}\n")).collect()
}

pub fn failing(summary: &str) -> String {
    format!(
        "@T [ERROR] vertex \"demo_thing.a\" error: {summary}\n\nError: {summary}\n\n  with demo_thing.a,\n"
    )
}

/// A log of one Terraform command. A line of `records` that starts with a level, such as `[DEBUG]`,
/// gets a timestamp. Any other line is copied as terminal output.
pub fn logged(version: &str, arguments: &str, records: &str) -> String {
    let time = if version.starts_with("0.1") && version < "0.15" {
        "2024/05/01 10:00:00"
    } else {
        TIME
    };
    let arguments = arguments
        .split(' ')
        .map(|word| format!(", {word:?}"))
        .collect::<String>();
    let text = format!(
        "[INFO] Terraform version: {version}\n[INFO] CLI args: []string{{\"terraform\"{arguments}}}\n{records}"
    );
    text.lines()
        .map(|line| {
            if line.starts_with('[') {
                format!("{time} {line}\n")
            } else {
                format!("{line}\n")
            }
        })
        .collect()
}

/// The JSON report of `tflogdiff show` for the log.
pub fn shown(log: impl AsRef<[u8]>) -> Value {
    let folder = crate::common::Folder::with(&[]);
    folder.write("log", log);
    folder.run("show log --format json").json()
}

/// Runs `show` on the log and returns "OUTCOME at ADDRESS: SUMMARY", with `-` for a missing part.
pub fn cause(log: impl AsRef<[u8]>) -> String {
    let shown = shown(log);
    let field = |pointer| {
        shown
            .pointer(pointer)
            .and_then(Value::as_str)
            .unwrap_or("-")
    };
    format!(
        "{} at {}: {}",
        field("/outcome"),
        field("/cause/vertex"),
        field("/cause/summary")
    )
}
