//! Tests what still differs between two runs that both fail with the same message: what they
//! planned before it, how often it is printed, and in which test file.

use crate::gate_actions::{gate, messages};
use crate::logs::{answer, in_format_2, logged, read, report};

#[test]
fn the_actions_that_a_failed_plan_lists_in_json_messages_are_compared() {
    let error = r#"{"@level":"error","@message":"","@module":"terraform.ui","type":"diagnostic","diagnostic":{"severity":"error","summary":"Denied"}}"#;
    let failed = |name: &str| {
        let planned = messages(&[], &["create"], [1, 0, 0]).replace("a_b.c", name);
        format!("{planned}{error}\n")
    };
    assert_eq!(answer(failed("a_b.c"), failed("a_b.c")), "same");
    let found = report(failed("a_b.c"), failed("x_y.z"));
    assert_eq!(found["verdict"], "changed");
    assert!(found["findings"].to_string().contains("x_y.z"));
}

#[test]
fn a_whole_plan_is_compared_although_it_is_declined_or_waits_for_an_answer() {
    let prompt = "\nDo you want to perform these actions?\n  Only 'yes' will be accepted to approve.\n\n  Enter a value: ";
    for ending in ["", "\nApply cancelled.\n"] {
        let asking = |name: &str| {
            format!(
                "Terraform will perform the following actions:\n\n  # {name} will be created\n  + resource \"a_b\" \"c\" {{\n      + size = 1\n    }}\n\n\
                 Plan: 1 to add, 0 to change, 0 to destroy.\n{prompt}{ending}"
            )
        };
        assert_eq!(answer(asking("a_b.c[0]"), asking("a_b.c[0]")), "same");
        let found = report(asking("a_b.c[0]"), asking("a_b.c[1]"));
        assert_eq!(found["verdict"], "changed");
        assert!(found["findings"].to_string().contains("a_b.c[1]"));
    }
}

#[test]
fn an_error_that_is_printed_for_more_instances_differs() {
    let error = "\nError: Invalid index\n\n  on m/main.tf line 2, in resource \"a_b\" \"c\":\n   2: size = local.sizes[each.key]\n\nNo such key.\n";
    let failed = |times| format!("Planning failed. It hit an error.\n{}", error.repeat(times));
    assert_eq!(answer(failed(2), failed(2)), "same");
    assert_eq!(
        answer(failed(1), failed(2)),
        "changed at a_b.c: Invalid index"
    );
    gate(&failed(1), &failed(2), "error").is(1, &[]);
    gate(&failed(2), &failed(1), "error").is(0, &[]);

    let snapshot = read(failed(2)).snapshot();
    assert_eq!(answer(&snapshot, failed(2)), "same");
    assert!(answer(&snapshot, failed(3)).starts_with("changed"));
    assert_eq!(
        answer(in_format_2(&failed(2), "repeats"), failed(2)),
        "same"
    );
}

#[test]
fn a_test_that_fails_in_another_file_differs() {
    const FILES: [&str; 2] = ["a.tftest.hcl", "b.tftest.hcl"];
    let printed = |failing: &str| {
        let mut log = String::new();
        for file in FILES {
            let result = if file == failing {
                "fail\n\nError: Test assertion failed\n\n  on x.hcl line 2, in run \"up\":\n   2: x\n\nDown.\n"
            } else {
                "pass"
            };
            log += &format!("{file}... in progress\n  run \"up\"... {result}\n");
        }
        log + "Failure! 1 passed, 1 failed.\n"
    };
    let traced = |failing: &str| {
        let mut records = "[DEBUG] TestSuiteRunner: found 2 files with 2 run blocks\n".to_owned();
        for file in FILES {
            let result = if file == failing {
                "failed"
            } else {
                "succeeded"
            };
            records += &format!(
                "[DEBUG] TestFileRunner: starting plan for {file}/up\n\
                 [DEBUG] TestFileRunner: completed plan for {file}/up\n\
                 [TRACE] EvalContext.Evaluate for run.up\n\
                 [TRACE] EvalContext.Evaluate: test assertion {result} for run.up assertion 0\n"
            );
        }
        logged("1.11.2", "test", &records)
    };
    for [first, second] in [FILES.map(printed), FILES.map(traced)] {
        assert_eq!(answer(&first, &first), "same");
        assert!(answer(&first, &second).starts_with("changed at run.up"));
        let findings = report(&first, &second)["findings"].to_string();
        assert!(findings.contains("the test's result in b.tftest.hcl"));
        gate(&first, &first, "error").is(0, &[]);
        gate(&first, &second, "error").is(1, &[]);
    }
    let first = traced(FILES[0]);
    assert_eq!(answer(in_format_2(&first, FILES[0]), &first), "same");
}
