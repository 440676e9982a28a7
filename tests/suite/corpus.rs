//! Every recorded case gives its answer, and a report that has been read and accepted.

use serde_json::Value;
use tflogdiff::{Format, Log, Verdict};

use crate::common::root;
use crate::logs;

pub fn cases() -> Vec<String> {
    let mut names: Vec<_> = std::fs::read_dir(root().join("corpus/cases"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    assert!(names.len() >= 40);
    names
}

fn open(case: &str, side: &str) -> Log {
    Log::read(&format!("{side}.log"), std::fs::File::open(logs::path(case, side)).unwrap()).unwrap()
}

fn check_answer(case: &str, report: &Value, text: &str) {
    let spec: Value =
        serde_json::from_slice(&std::fs::read(root().join(format!("corpus/cases/{case}/case.json"))).unwrap()).unwrap();
    let expected = |key: &str| spec["expect"][key].as_array().cloned().unwrap_or_default();
    let answers = [
        ("verdict", "/verdict"),
        ("good_outcome", "/good/outcome"),
        ("bad_outcome", "/bad/outcome"),
        ("walk", "/divergence/walk"),
        ("vertex", "/divergence/vertex"),
    ];
    for (key, pointer) in answers.into_iter().filter(|(key, _)| !expected(key).is_empty()) {
        assert!(report.pointer(pointer).is_some_and(|got| expected(key).contains(got)), "{case}: wrong {key}\n{text}");
    }
    let screen = text.lines().take(60).flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
    expected("evidence")
        .iter()
        .for_each(|evidence| assert!(screen.contains(evidence.as_str().unwrap()), "{case}: no {evidence}\n{text}"));
    for finding in report["findings"].as_array().unwrap().iter().filter(|finding| finding["role"] == "cause") {
        assert!(!expected("not_cause").contains(&finding["vertex"]), "{case}: a victim is blamed\n{text}");
    }
}

#[test]
fn every_case_gives_its_answer_from_a_log_and_from_a_snapshot() {
    let schema = jsonschema::validator_for(
        &serde_json::from_slice(&std::fs::read(root().join("docs/schema.json")).unwrap()).unwrap(),
    )
    .unwrap();
    for case in cases() {
        let (good, bad) = (open(&case, "good"), open(&case, "bad"));
        let report = tflogdiff::compare(&good, &bad).unwrap();
        let json = serde_json::from_str(&report.render(Format::Json)).unwrap();
        check_answer(&case, &json, &report.to_string());
        schema.validate(&json).unwrap_or_else(|error| panic!("{case}: {error}"));
        insta::with_settings!({snapshot_path => root().join("snapshots"), prepend_module_to_snapshot => false, omit_expression => true}, {
            insta::assert_snapshot!(case.clone(), report);
        });

        assert_eq!(tflogdiff::compare(&bad, &bad).unwrap().verdict(), Verdict::Same, "{case} differs from itself");
        assert_eq!(
            tflogdiff::compare(&bad, &good).unwrap().verdict() == Verdict::Same,
            report.verdict() == Verdict::Same,
            "{case} swapped"
        );
        let stored = logs::read(good.snapshot());
        assert_eq!(tflogdiff::compare(&stored, &bad).unwrap().verdict(), report.verdict(), "{case} from a snapshot");
        assert_eq!(stored.snapshot(), good.snapshot(), "{case}: a snapshot does not read back whole");
    }
}

#[test]
fn reruns_save_identical_snapshots() {
    for case in [
        "cloud-rerun-other-account-aws3",
        "cloud-rerun-plan-registry-aws4",
        "core-rerun-slow-1.9",
        "core-rerun-text-vs-json-1.15",
        "legacy-rerun-web-0.8.8",
        "terragrunt-rerun-0.67",
    ] {
        assert_eq!(open(case, "good").snapshot(), open(case, "bad").snapshot(), "{case}");
    }
}
