//! Tests what still differs between two runs that both fail with the same message: what they
//! planned before it, how often it is printed, and in which test file.

use crate::common::Folder;
use crate::gate_actions::messages;
use crate::logs::{answer, in_format_2, read, report};

fn gate_on_errors(good: &str, bad: &str) -> i32 {
    let folder = Folder::with(&[("good", good), ("bad", bad)]);
    folder.run("good bad --fail-on error").code
}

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
fn an_error_that_is_printed_for_more_instances_differs() {
    let error = "\nError: Invalid index\n\n  on m/main.tf line 2, in resource \"a_b\" \"c\":\n   2: size = local.sizes[each.key]\n\nNo such key.\n";
    let failed = |times| format!("Planning failed. It hit an error.\n{}", error.repeat(times));
    assert_eq!(answer(failed(2), failed(2)), "same");
    assert_eq!(
        answer(failed(1), failed(2)),
        "changed at a_b.c: Invalid index"
    );
    assert_eq!(gate_on_errors(&failed(1), &failed(2)), 1);
    assert_eq!(gate_on_errors(&failed(2), &failed(1)), 0);

    let snapshot = read(failed(2)).snapshot();
    assert_eq!(answer(&snapshot, failed(2)), "same");
    assert!(answer(&snapshot, failed(3)).starts_with("changed"));
    assert_eq!(
        answer(in_format_2(&failed(2), "repeats"), failed(2)),
        "same"
    );
}
