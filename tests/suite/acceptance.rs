//! Tests reading a provider's acceptance tests from `go test -v`, `go test -json` and the test
//! framework's records, and the reports on one night, two nights and many.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::logs::{TIME, report};

const QUOTA: &str = "the quota is used up";

/// What `go test -v` prints for parallel tests. Each is a name, and then `PASS`, `SKIP` or the end
/// of the error with which its second step fails.
fn night(tests: &[(&str, &str)]) -> String {
    let mut log = String::new();
    for word in ["RUN  ", "PAUSE", "CONT "] {
        log.extend(
            tests
                .iter()
                .map(|(name, _)| format!("=== {word} TestAcc{name}\n")),
        );
    }
    for (name, end) in tests {
        if matches!(*end, "PASS" | "SKIP") {
            log += &format!("--- {end}: TestAcc{name} (1.00s)\n");
            continue;
        }
        log += &format!(
            "=== NAME  TestAcc{name}\n    a_test.go:31: Step 2/3 error: Error running apply: exit status 1\n        \n        \
             Error: creating {name} (tf-acc-4711): {end}\n        \n          with demo_thing.test,\n          \
             on terraform_plugin_test.tf line 8, in resource \"demo_thing\" \"test\":\n           8: resource \"demo_thing\" \"test\" {{\n        \n\
             --- FAIL: TestAcc{name} (3.12s)\n"
        );
    }
    let word = if log.contains("--- FAIL") {
        "FAIL"
    } else {
        "ok  "
    };
    log + word + "\texample.test/provider\t5.0s\n"
}

fn shown(log: &str) -> Value {
    Folder::with(&[("a.log", log)])
        .run("show a.log --format json")
        .json()
}

/// Each group as "STATUS NAME,NAME".
fn groups(report: &Value) -> Vec<String> {
    let group = |it: &Value| {
        let names = it["names"].as_array().unwrap().iter();
        let names: Vec<_> = names
            .map(|name| name.as_str().unwrap().replace("TestAcc", ""))
            .collect();
        format!("{} {}", it["status"].as_str().unwrap(), names.join(","))
    };
    report["tests"]
        .as_array()
        .unwrap()
        .iter()
        .map(group)
        .collect()
}

#[test]
fn failures_with_one_cause_are_one_group_in_every_form_of_the_output() {
    let log = night(&[
        ("A", "no room left"),
        ("B", QUOTA),
        ("C", QUOTA),
        ("D", "SKIP"),
        ("E", "PASS"),
    ]);
    let event = |output: &str| json!({"Action": "output", "Output": output}).to_string() + "\n";
    // `go test -json` splits a long line into several events.
    let as_json: String = log
        .split_inclusive('\n')
        .flat_map(|line| [event(&line[..2]), event(&line[2..])])
        .collect();
    let in_job: String = log
        .lines()
        .map(|line| format!("2024-05-01T10:00:00.1234567Z {line}\n"))
        .collect();
    for log in [&log, &as_json, &in_job, &log.replace('\n', "\r\n")] {
        let report = shown(log);
        assert_eq!(
            groups(&report),
            ["failing B,C", "failing A", "skipped D", "passing E"],
            "{log}"
        );
        let cause = &report["cause"];
        assert_eq!(
            json!([report["outcome"], cause["vertex"], cause["walk"]]),
            json!(["failed", "demo_thing.test", "apply"])
        );
    }
    Folder::with(&[("a.log", &log)]).run("a.log").is(
        1,
        &[
            "tests: 3 failed, 1 skipped, 1 passed",
            "2 tests: creating B",
        ],
    );
}

#[test]
fn two_nights_are_sorted_into_new_fixed_and_still_failing() {
    let good = night(&[
        ("Fixed", QUOTA),
        ("Same", QUOTA),
        ("Other", QUOTA),
        ("New", "PASS"),
        ("Gone", "PASS"),
        ("Fine", "PASS"),
    ]);
    let bad = night(&[
        ("Fixed", "PASS"),
        ("Fine", "PASS"),
        ("Other", "no room left"),
        ("Same", QUOTA),
        ("New", QUOTA),
        ("Gone", "SKIP"),
    ]);
    let report = report(&good, &bad);
    let expected = [
        "newly_failing New",
        "failing_differently Other",
        "still_failing Same",
        "not_run Gone",
        "fixed Fixed",
        "passing Fine",
    ];
    assert_eq!(groups(&report), expected);
    assert_eq!(
        json!([report["verdict"], report["divergence"]["command"]]),
        json!(["regressed", "TestAccNew"])
    );

    let folder = Folder::with(&[("good", &good), ("bad", &bad)]);
    folder
        .run("good bad --format junit")
        .is(1, &[r#"tests="5" failures="3""#, r#"name="TestAccFine""#]);
    folder
        .run("good bad --fail-on error")
        .is(1, &["gate  fails"]);
}

#[test]
fn the_verdict_of_two_nights_is_that_of_the_worst_change() {
    let before = night(&[("A", QUOTA), ("B", QUOTA), ("C", "PASS")]);
    for (after, verdict) in [
        (night(&[("C", "PASS"), ("B", QUOTA), ("A", QUOTA)]), "same"),
        (
            night(&[("A", "PASS"), ("B", QUOTA), ("C", "PASS")]),
            "fixed",
        ),
        (
            night(&[("A", "PASS"), ("B", "no room left"), ("C", "PASS")]),
            "changed",
        ),
        (before.replace("Step 2/3", "Step 1/3"), "changed"),
        (
            night(&[("A", QUOTA), ("B", QUOTA), ("C", "SKIP")]),
            "changed",
        ),
        (night(&[("A", QUOTA), ("B", QUOTA)]), "changed"),
        (
            night(&[("A", QUOTA), ("B", QUOTA), ("C", "PASS"), ("D", QUOTA)]),
            "regressed",
        ),
        (
            before.replace("--- PASS: TestAccC (1.00s)\n", ""),
            "regressed",
        ),
    ] {
        assert_eq!(report(&before, &after)["verdict"], verdict, "{after}");
    }
}

#[test]
fn a_failure_outside_a_step_is_not_lost() {
    let start = "=== RUN   TestAccA\n--- PASS: TestAccA (1.00s)\n=== RUN   TestAccB\n";
    let stack = "\n\ngoroutine 7 [running]:\nexample.test/terraform-provider-demo/internal.resourceThingRead(0x1)\n\t/src/thing.go:12 +0x1\n";
    for (rest, group, summary) in [
        (
            format!("panic: test timed out after 30m0s{stack}"),
            "failing B",
            "test timed out after 30m0s",
        ),
        (format!("panic: boom{stack}"), "failing B", "panic: boom"),
        (
            "--- PASS: TestAccB (1.00s)\nFAIL\texample.test/other [build failed]\n".to_owned(),
            "failing go test example.test/other",
            "FAIL example.test/other [build failed]",
        ),
        (
            String::new(),
            "unfinished B",
            "the log ends before the command does",
        ),
    ] {
        let report = shown(&format!("{start}{rest}"));
        assert_eq!(groups(&report)[0], group);
        assert_eq!(report["cause"]["summary"], summary);
    }
}

#[test]
fn a_check_or_a_plan_that_is_not_empty_names_its_resource_and_a_subtest_stands_for_its_parent() {
    for message in [
        "Step 1/1 error: Check failed: Check 2/2 error: demo_thing.test: Attribute 'size' expected \"1\", got \"2\"",
        "Step 1/1 error: After applying this test step, the refresh plan was not empty.\n        stdout\n        \n          # demo_thing.test will be updated in-place",
    ] {
        // Without -v, a message follows its test's result.
        let log = format!(
            "--- FAIL: TestAccA (1.00s)\n    --- FAIL: TestAccA/basic (1.00s)\n        a_test.go:9: {message}\nFAIL\n"
        );
        let report = shown(&log);
        assert_eq!(groups(&report), ["failing A/basic"]);
        assert_eq!(report["cause"]["vertex"], "demo_thing.test");
    }
}

#[test]
fn an_expected_error_passes_and_a_record_may_name_its_test_in_its_last_line() {
    let log = format!(
        "{TIME} [DEBUG] sdk.helper_resource: Starting TestCase: test_name=TestAccB\n\
         {TIME} [DEBUG] sdk.helper_resource: Starting TestCase: test_name=TestAccA\n\
         {TIME} [ERROR] sdk.proto: Response contains error diagnostic: diagnostic_summary=expected tf_req_id=1\n\
         {TIME} [ERROR] sdk.helper_resource: Unexpected error:\n  error=\n  | Error running apply: exit status 1\n  | \n  | Error: no room\n   test_name=TestAccB test_step_number=1\n\
         {TIME} [DEBUG] sdk.helper_resource: Finished TestCase: test_name=TestAccA\n"
    );
    let report = shown(&log);
    assert_eq!(groups(&report), ["failing B", "passing A"]);
    assert_eq!(report["cause"]["summary"], "no room");
}

#[test]
fn triage_tells_flaky_tests_from_broken_ones() {
    let folder = Folder::with(&[]);
    for (number, end) in ["PASS", "no room left", "PASS"].into_iter().enumerate() {
        folder.write(
            &format!("nights/{number}.log"),
            night(&[("Broken", QUOTA), ("Flaky", end), ("Fine", "PASS")]),
        );
    }
    let texts = [
        "Flaky tests\n  TestAccFlaky  failed in 1 of 3 runs",
        "Tests that always fail\n  TestAccBroken  failed in 3 of 3 runs",
    ];
    assert!(
        !folder
            .run("triage nights")
            .is(1, &texts)
            .stdout
            .contains("TestAccFine")
    );
}

#[test]
fn a_snapshot_of_a_night_is_the_same_as_its_log() {
    let log = night(&[("A", QUOTA), ("B", "SKIP"), ("C", "PASS")]);
    let snapshot = crate::logs::read(&log).snapshot();
    assert_eq!(report(&snapshot, &log)["verdict"], "same");
    assert_eq!(
        report(&snapshot, log.replace(QUOTA, "no room left"))["verdict"],
        "changed"
    );
}

fn groups_between(good: &str, bad: &str) -> (String, Vec<String>) {
    let report = Folder::with(&[("good", good), ("bad", bad)])
        .run("good bad --format json")
        .json();
    (
        report["verdict"].as_str().unwrap().to_owned(),
        groups(&report),
    )
}

#[test]
fn a_night_that_runs_none_of_the_tests_is_not_the_same() {
    let passed = night(&[("A", "PASS")]);
    for bad in [night(&[("A", "SKIP")]), night(&[("B", "PASS")])] {
        assert_eq!(groups_between(&passed, &bad).0, "changed", "{bad}");
    }
}

#[test]
fn a_test_that_still_fails_does_not_hide_a_new_error() {
    let good = night(&[("A", QUOTA), ("B", QUOTA)]);
    assert_eq!(
        groups_between(&good, &night(&[("B", QUOTA), ("A", QUOTA)])).0,
        "same"
    );
    let adding =
        |lines: &str| good.replace("--- FAIL: TestAccB", &format!("{lines}--- FAIL: TestAccB"));
    for bad in [
        adding("        Error: reading the shelf: access denied\n        \n"),
        adding(
            "    testing_new.go:91: Error running post-test destroy, there may be dangling resources: exit status 1\n        \n        Error: it is in use\n",
        ),
        good.replace("creating B", "reading the role of B"),
    ] {
        assert_eq!(groups_between(&good, &bad).0, "changed", "{bad}");
    }
}

#[test]
fn tests_of_one_name_in_two_packages_are_two_tests() {
    let failing = night(&[("A", QUOTA)]);
    let (good, bad) = (
        failing.clone() + &night(&[("A", "PASS")]),
        failing.repeat(2),
    );
    let (verdict, groups) = groups_between(&good, &bad);
    assert_eq!(verdict, "regressed");
    assert_eq!(groups, ["newly_failing A (2)", "still_failing A"]);
}

#[test]
fn packages_that_go_test_json_interleaves_keep_their_own_errors() {
    let events = |package: &'static str, test: &'static str, end| {
        let name = format!("TestAcc{test}");
        let log = night(&[(test, end)]);
        let event = |line| {
            json!({"Action": "output", "Package": package, "Test": name, "Output": line})
                .to_string()
                + "\n"
        };
        log.split_inclusive('\n').map(event).collect::<Vec<_>>()
    };
    let (oven, shelf) = (
        events("oven", "A", QUOTA),
        events("shelf", "B", "no room left"),
    );
    let log: String = oven
        .into_iter()
        .zip(shelf)
        .map(|(one, other)| one + &other)
        .collect();
    let report = shown(&log);
    assert_eq!(groups(&report), ["failing A", "failing B"]);
    assert!(report["tests"][0].to_string().contains(QUOTA), "{report}");
    assert!(
        report["tests"][1].to_string().contains("no room left"),
        "{report}"
    );
}

#[test]
fn a_package_that_does_not_build_fails_the_run_wherever_it_comes() {
    let broken = "FAIL\texample.test/terraform-provider-demo/oven [build failed]\n";
    let passed = night(&[("A", "PASS")]);
    for log in [
        broken.to_owned(),
        broken.to_owned() + &passed,
        passed.clone() + broken,
    ] {
        assert_eq!(
            groups(&shown(&log))[0],
            "failing go test example.test/terraform-provider-demo/oven"
        );
    }
}

#[test]
fn a_time_limit_is_not_blamed_on_subtests_that_were_over() {
    let log = "=== RUN   TestAccAll\n=== RUN   TestAccAll/a\n    a_test.go:3: Step 1/1 error: Check failed: it is too small\n\
               === RUN   TestAccAll/b\npanic: test timed out after 30m0s\n";
    let report = shown(log);
    assert_eq!(groups(&report), ["failing All/a", "failing All/b"]);
    assert!(
        report["tests"][0].to_string().contains("too small"),
        "{report}"
    );
}

#[test]
fn a_ci_step_that_fails_beside_the_tests_counts_unless_they_explain_it() {
    let step =
        |command: &str, output: &str| format!("##[group]Run {command}\n##[endgroup]\n{output}");
    let exit = "##[error]Process completed with exit code 2.\n";
    let passed = step("make testacc", &night(&[("A", "PASS")]));
    let swept = passed.clone() + &step("./sweep.sh", "3 objects leaked\n") + exit;
    let (verdict, found) = groups_between(&passed, &swept);
    assert_eq!(
        (&*verdict, &*found[0]),
        ("regressed", "newly_failing the CI job")
    );

    let failed = step("make testacc", &night(&[("A", QUOTA)])) + exit;
    assert_eq!(groups(&shown(&failed)), ["failing A"]);
    let cancelled = shown("=== RUN   TestAccA\n##[error]The operation was canceled.\n");
    assert!(
        cancelled["tests"][0].to_string().contains("canceled"),
        "{cancelled}"
    );
}

#[test]
fn a_failed_check_does_not_show_the_values_of_a_secret_attribute() {
    for check in [
        r#"demo_thing.a: Attribute 'password' expected "Tr0ub4dorXy9", got "Zq8vNewPw77k""#,
        "error checking value for attribute at path: demo_thing.a.password, err: expected value Tr0ub4dorXy9 for StringExact check, got: Zq8vNewPw77k",
    ] {
        let log = format!(
            "=== RUN   TestAccA\n    a_test.go:3: Step 1/1 error: Check failed: {check}\n--- FAIL: TestAccA (1.00s)\n"
        );
        let folder = Folder::with(&[("a.log", &log)]);
        folder.run("scrub a.log -o copy").is(0, &[]);
        for text in [shown(&log).to_string(), folder.read("copy/a.log")] {
            assert!(
                text.contains("password") && !text.contains("Tr0ub4") && !text.contains("Zq8v"),
                "{text}"
            );
        }
    }
}

#[test]
fn each_way_that_the_plugin_sdk_ends_a_test_is_its_cause() {
    let refused = "exit status 1\n\nError: access denied\n\n  with demo_thing.test,";
    let not_empty =
        "the plan was not empty.\nstdout\n\n  # demo_thing.test will be updated in-place";
    let messages = [
        (format!("Step 1/2 error: Error running pre-apply refresh: {refused}"), "refresh", "access denied"),
        (format!("Step 2/2 error running import: {refused}"), "import", "access denied"),
        (format!("Step 2/2 error running refresh: {refused}"), "refresh", "access denied"),
        (
            format!("Error running post-test destroy, there may be dangling resources: {refused}"),
            "destroy",
            "access denied",
        ),
        (
            format!("Step 1/2 error: After applying this test step and performing a `terraform refresh`, {not_empty}"),
            "plan",
            "the plan was not empty",
        ),
        (
            "Step 1/2 error: Check failed: Check 2/3 error: demo_thing.test: Attribute 'size' not found".into(),
            "apply",
            "Attribute 'size' not found",
        ),
    ];
    for (message, walk, summary) in messages {
        let indented = message.replace('\n', "\n        ");
        let log = format!(
            "=== RUN   TestAccA\n    a_test.go:31: {indented}\n--- FAIL: TestAccA (3.12s)\nFAIL\n"
        );
        let cause = &shown(&log)["cause"];
        assert_eq!(
            [&cause["walk"], &cause["vertex"]],
            [walk, "demo_thing.test"],
            "{message}"
        );
        assert!(
            cause["summary"].as_str().unwrap().contains(summary),
            "{cause}"
        );
    }
}
