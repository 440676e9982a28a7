//! Runs one test for each pair of recorded logs in `corpus/cases`. The comparison must give the
//! answer in the case's `case.json`, and its text must match the reviewed report in `snapshots/`.
//! Each test also validates the JSON report against the schema, swaps the two logs, and repeats the
//! comparison from a saved snapshot.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use libtest_mimic::{Arguments, Trial};
use serde_json::Value;
use tflogdiff::{Format, Log, Verdict};

/// Reruns whose two logs show the same facts, so their snapshots must be identical.
const IDENTICAL: [&str; 6] = [
    "cloud-rerun-other-account-aws3",
    "cloud-rerun-plan-registry-aws4",
    "core-rerun-slow-1.9",
    "core-rerun-text-vs-json-1.15",
    "legacy-rerun-web-0.8.8",
    "terragrunt-rerun-0.67",
];

static SCHEMA: LazyLock<jsonschema::Validator> =
    LazyLock::new(|| jsonschema::validator_for(&json("docs/schema.json")).unwrap());

fn main() {
    let names = std::fs::read_dir(path("corpus/cases")).unwrap();
    let mut names: Vec<_> = names
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    assert!(
        IDENTICAL
            .iter()
            .all(|case| names.iter().any(|name| name == case))
    );
    let trial = |case: String| {
        Trial::test(case.clone(), move || {
            check(&case);
            Ok(())
        })
    };
    libtest_mimic::run(
        &Arguments::from_args(),
        names.into_iter().map(trial).collect(),
    )
    .exit();
}

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

fn json(name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(path(name)).unwrap()).unwrap()
}

fn open(case: &str, side: &str) -> Log {
    let plain = path(&format!("corpus/cases/{case}/{side}.log"));
    let file = std::fs::File::open(&plain)
        .or_else(|_| std::fs::File::open(plain.with_extension("log.gz")));
    Log::read(&format!("{side}.log"), file.unwrap()).unwrap()
}

fn check_answer(case: &str, report: &Value, text: &str) {
    let spec = json(&format!("corpus/cases/{case}/case.json"));
    let expected = |key: &str| spec["expect"][key].as_array().cloned().unwrap_or_default();
    let answers = [
        ("verdict", "/verdict"),
        ("good_outcome", "/good/outcome"),
        ("bad_outcome", "/bad/outcome"),
        ("walk", "/divergence/walk"),
        ("vertex", "/divergence/vertex"),
    ];
    for (key, pointer) in answers
        .into_iter()
        .filter(|(key, _)| !expected(key).is_empty())
    {
        assert!(
            report
                .pointer(pointer)
                .is_some_and(|got| expected(key).contains(got)),
            "{case}: wrong {key}\n{text}"
        );
    }
    let screen = text
        .lines()
        .take(60)
        .flat_map(str::split_whitespace)
        .collect::<Vec<_>>()
        .join(" ");
    expected("evidence").iter().for_each(|evidence| {
        assert!(
            screen.contains(evidence.as_str().unwrap()),
            "{case}: no {evidence}\n{text}"
        )
    });
    if let Some(kinds) = spec["because"]["kind"].as_array() {
        assert!(
            kinds.contains(&report["divergence"]["because"][0]["kind"]),
            "{case}: wrong reason\n{text}"
        );
    }
    for finding in report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|finding| finding["role"] == "cause")
    {
        assert!(
            !expected("not_cause").contains(&finding["vertex"]),
            "{case}: a victim is blamed\n{text}"
        );
    }
}

fn check(case: &str) {
    let (good, bad) = (open(case, "good"), open(case, "bad"));
    let report = tflogdiff::compare(&good, &bad).unwrap();
    let json = serde_json::from_str(&report.render(Format::Json)).unwrap();
    check_answer(case, &json, &report.to_string());
    SCHEMA.validate(&json).unwrap();

    let verdict = |good: &Log, bad: &Log| tflogdiff::compare(good, bad).unwrap().verdict();
    assert_eq!(verdict(&bad, &bad), Verdict::Same, "it differs from itself");
    assert_eq!(
        verdict(&bad, &good) == Verdict::Same,
        report.verdict() == Verdict::Same,
        "swapped"
    );
    let stored = Log::read("good.snap", good.snapshot().as_bytes()).unwrap();
    assert_eq!(verdict(&stored, &bad), report.verdict(), "from a snapshot");
    assert_eq!(
        stored.snapshot(),
        good.snapshot(),
        "a snapshot does not read back whole"
    );
    if IDENTICAL.contains(&case) {
        assert_eq!(good.snapshot(), bad.snapshot());
    }
    insta::with_settings!({snapshot_path => path("snapshots"), prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!(case, report);
    });
}
