//! Tests plans in which several resource instances invoke one `action` block.

use serde_json::json;

use crate::logs::{answer, in_format_2};

/// An instance's key, whether the action comes `before` or `after` its change, and the command.
type Invoking<'a> = (&'a str, &'a str, &'a str);

const BOTH: [Invoking<'_>; 2] = [("a", "after", "echo"), ("b", "after", "date")];

/// A plan that creates `a_b.c["a"]` and `a_b.c["b"]`.
fn text(invocations: &[Invoking<'_>]) -> String {
    let mut plan = "Terraform will perform the following actions:\n\n".to_owned();
    for key in ["a", "b"] {
        plan += &format!(
            "  # a_b.c[\"{key}\"] will be created\n  + resource \"a_b\" \"c\" {{\n    }}\n\n"
        );
        for (_, timing, command) in invocations.iter().filter(|it| it.0 == key) {
            plan += &format!(
                "    # Actions to be invoked {timing} this change in order:\n    action \"a_run\" \"x\" {{\n        \
                 config {{\n            command = \"{command}\"\n        }}\n    }}\n\n"
            );
        }
    }
    plan + "Plan: 2 to add, 0 to change, 0 to destroy.\n"
}

fn document(invocations: &[Invoking<'_>]) -> String {
    let created = |key| json!({"address": format!("a_b.c[\"{key}\"]"), "change": {"actions": ["create"], "after": {}}});
    let invoked = |(key, timing, command): &Invoking<'_>| {
        let event = if *timing == "before" {
            "BeforeCreate"
        } else {
            "AfterCreate"
        };
        json!({
            "address": format!("action.a_run.x[\"{key}\"]"),
            "config_values": {"command": command},
            "lifecycle_action_trigger": {"triggering_resource_address": format!("a_b.c[\"{key}\"]"), "action_trigger_event": event},
        })
    };
    json!({
        "format_version": "1.2",
        "terraform_version": "1.15.5",
        "planned_values": {},
        "resource_changes": (["a", "b"].map(created)),
        "action_invocations": Vec::from_iter(invocations.iter().map(invoked)),
    })
    .to_string()
}

#[test]
fn each_invocation_is_compared_with_its_values_and_its_trigger() {
    let [first, second] = BOTH;
    for form in [text, document] {
        assert_eq!(
            answer(form(&BOTH), form(&[first, ("b", "after", "rm")])),
            "changed at action.a_run.x: `config[1].command` changed: date → rm"
        );
        assert!(answer(form(&[first]), form(&BOTH)).starts_with("changed at action.a_run.x"));
        for other in [("a", "after", "date"), ("b", "before", "date")] {
            let found = answer(form(&[second]), form(&[other]));
            assert!(
                found.starts_with("changed at action.a_run.x: `(invoked)`"),
                "{found}"
            );
        }
    }
}

#[test]
fn the_json_may_list_invocations_in_any_order() {
    let [first, second] = BOTH;
    for good in [text(&BOTH), document(&BOTH)] {
        assert_eq!(answer(good, document(&[second, first])), "same");
    }
}

#[test]
fn a_format_2_snapshot_matches_its_invocations() {
    let stored = in_format_2(&text(&BOTH[..1]), "(invoked)");
    assert_eq!(answer(&stored, text(&BOTH[..1])), "same");
    assert_eq!(answer(&stored, text(&BOTH)), "same");
    let changed = [("a", "after", "rm"), BOTH[1]];
    assert!(answer(&stored, text(&changed)).ends_with("echo → rm"));
}
