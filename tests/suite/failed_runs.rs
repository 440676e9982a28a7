//! Tests what still differs between two runs that both fail with the same message: what they
//! planned before it, how often it is printed, and in which test file.

use crate::gate_actions::messages;
use crate::logs::{answer, report};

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
