//! Tests lists whose elements a plan's text and its JSON pair differently, as when one moves. A
//! plan hides an ordinary value that it pairs with a sensitive one, so each form hides other
//! values.

use serde_json::{Value, json};

use crate::documents::document;
use crate::edited_lists::text;
use crate::edited_secrets::MARKED;
use crate::logs::{answer, read};

/// The JSON of a plan that edits the argument `v`. A string that starts with `!` is sensitive.
fn json_plan(before: Value, after: Value) -> String {
    fn marks(value: &Value) -> Value {
        match value {
            Value::Array(items) => items.iter().map(marks).collect(),
            Value::Object(fields) => fields
                .iter()
                .map(|(name, it)| (name.clone(), marks(it)))
                .collect(),
            _ => value
                .as_str()
                .is_some_and(|text| text.starts_with('!'))
                .into(),
        }
    }
    let [before, after] = [before, after].map(|value| json!({"v": value}));
    let plan = document(json!([{"address": "a_b.c", "change": {
        "actions": ["update"], "before": before, "after": after,
        "before_sensitive": marks(&before), "after_sensitive": marks(&after),
    }}]));
    let mut plan: Value = serde_json::from_str(&plan).unwrap();
    plan["configuration"] = json!({"root_module": {"resources": [
        {"address": "a_b.c", "mode": "managed", "type": "a_b", "name": "c", "expressions": {"v": {}}},
    ]}});
    plan.to_string()
}

/// Whether the two plans are the same, which must not depend on their order.
fn is_same(left: &str, right: &str) -> bool {
    let [one_way, other_way] = [answer(left, right), answer(right, left)].map(|it| it == "same");
    assert_eq!(one_way, other_way);
    one_way
}

#[test]
fn member_that_one_plan_adds_is_reported_beside_a_sensitive_element() {
    let printed = text(&format!(
        "~ v = [; - 0,; {{; b = 2; }},; {MARKED}; ~ (sensitive value),; + {{; + c = 3; }},; ]"
    ));
    let json = |last| {
        json_plan(
            json!([0, {"b": 2}, {"c": 3}]),
            json!([{"b": 2}, "!x", last]),
        )
    };
    assert!(is_same(&printed, &json(json!({"c": 3}))));
    assert!(!is_same(&printed, &json(json!({"c": 3, "d": 4}))));
}

#[test]
fn moved_secret_is_the_same_edit_whichever_value_a_plan_hides_with_it() {
    let printed = text(&format!(
        "~ v = [; - {{; - k = (sensitive value); - n = 1; }},; {{; k = \"a\"; n = 2; }},; \
         ~ {{; {MARKED}; ~ k = (sensitive value); ~ n = 3 -> 1; }},; + {{; + k = \"b\"; + n = 3; }},; ]"
    ));
    let json = |keys: [&str; 3]| {
        json_plan(
            json!([{"k": "!x", "n": 1}, {"k": "a", "n": 2}, {"k": "b", "n": 3}]),
            json!([{"k": keys[0], "n": 2}, {"k": keys[1], "n": 1}, {"k": keys[2], "n": 3}]),
        )
    };
    assert!(is_same(&printed, &json(["a", "!x", "b"])));
    for other in [
        ["a", "x", "b"],
        ["a", "x", "!b"],
        ["a", "!x", "!b"],
        ["a", "!x", "c"],
    ] {
        assert!(!is_same(&printed, &json(other)), "{other:?}");
    }
}

#[test]
fn secret_that_the_text_keeps_differs_from_one_that_it_removes_and_adds() {
    let kept = text("~ v = [; - [; - 1,; ],; (sensitive value),; + [; + 1,; ],; ]");
    let replaced = text("~ v = [; + (sensitive value),; [; 1,; ],; - (sensitive value),; ]");
    assert!(!is_same(&kept, &replaced));
}

#[test]
fn heredoc_that_takes_the_place_of_a_secret_is_compared_without_its_outer_space() {
    let printed = text(
        "~ v = [; - {; - k = (sensitive value); },; + {; + k = <<-EOT;       a;       b;   EOT; },; ]",
    );
    let json = |new| json_plan(json!([{"k": "!x"}]), json!([{"k": new}]));
    assert!(is_same(&printed, &json("a\nb\n")));
    assert!(!is_same(&printed, &json("a\nc\n")));
    assert!(!is_same(&json("a\nb"), &json("a\nb\n")));
}

#[test]
fn json_may_redact_more_of_an_element_than_a_snapshot_of_the_text() {
    let digest = "sha256:9f86d081884c7d659a2feaa0c55ad015";
    let printed = text(&format!(
        "~ v = [; (sensitive value),; + <<-EOT;       a;         {digest}.;   EOT,; ]"
    ));
    let lists = [json!(["!x"]), json!(["!x", format!("a\n  {digest}.\n")])];
    let json = json_plan(lists[0].clone(), lists[1].clone()).replace("!x", digest);
    let stored = read(printed).snapshot().replace(digest, "sha256:‹secret›");
    assert!(is_same(&stored, &json));
}

#[test]
fn empty_secret_that_a_provider_sets_in_an_existing_block_is_no_difference() {
    let printed = text(
        "~ v {; + max = 0; ~ role = \"a\" -> \"b\"; # (1 unchanged attribute hidden); }; + v {; + port = 1; + role = \"a\"; }",
    );
    let old = json!({"port": 1, "role": "a"});
    let json = |pin: &str| {
        let zeroed = json!({"max": 0, "pin": "!", "port": 1, "role": "b"});
        json_plan(json!([old]), json!([zeroed, old])).replace("\"!\"", &format!("{pin:?}"))
    };
    assert!(is_same(&printed, &json("")));
    assert!(!is_same(&printed, &json("plum")));
}

#[test]
fn line_that_replaces_a_heredoc_keeps_the_spaces_around_it() {
    let printed = |line: &str| {
        text(&format!(
            "~ v = <<-EOT;     - a;     - b;     + {line};   EOT"
        ))
    };
    assert!(!is_same(&printed(" c "), &printed(" c")));
    let json = |new: &str| json_plan(json!("a\nb\n"), json!(new));
    assert!(is_same(&printed(" c "), &json(" c ")));
    assert!(!is_same(&printed(" c "), &json("c")));
}

#[test]
fn object_that_keeps_only_a_null_differs_from_one_that_is_removed() {
    let json = |new| json_plan(json!({"a": 1, "b": null}), new);
    let removed = text("- v = {; - a = 1; - b = null; } -> null");
    let kept = text("~ v = {; - a = 1; # (1 unchanged attribute hidden); }");
    assert!(is_same(&removed, &json(json!(null))));
    assert!(is_same(&kept, &json(json!({"b": null}))));
    assert!(!is_same(&removed, &json(json!({"b": null}))));
}

#[test]
fn either_copy_of_a_repeated_element_may_be_the_new_one() {
    let printed = text(
        "~ v = [; + {; + k = \"a\"; + n = 0; },; {; k = (sensitive value); n = 1; },; + {; + k = (sensitive value); + n = 1; },; {; k = \"b\"; n = 0; },; ]",
    );
    let json = json_plan(
        json!([{"k": "!x", "n": 1}, {"k": "b", "n": 0}]),
        json!([{"k": "a", "n": 0}, {"k": "!x", "n": 1}, {"k": "!x", "n": 1}, {"k": "b", "n": 0}]),
    );
    assert!(is_same(&printed, &json));
}

#[test]
fn two_ids_that_move_are_not_taken_for_each_other() {
    let [first, second] = ["7c9d405e-ab5b-4aee-8ef9-ca5e0d6e1f2a", "1073741824"];
    let printed = text(&format!(
        "~ v = [; - {{; - k = \"a\"; - n = 0; }},; {{; k = \"{first}\"; n = 0; }},; \
         ~ {{; ~ k = \"{second}\" -> \"b\"; # (1 unchanged attribute hidden); }},; + {{; + k = \"{second}\"; + n = 0; }},; ]"
    ));
    let list = |keys: [&str; 3]| json!(keys.map(|k| json!({"k": k, "n": 0})));
    let json = |new| json_plan(list(["a", first, second]), list(new));
    assert!(is_same(&printed, &json([first, "b", second])));
    assert!(!is_same(&printed, &json([second, "b", first])));
}

#[test]
fn empty_list_that_only_one_plan_removes_from_an_element_is_reported() {
    let printed = text(
        "~ v = {; ~ l = [; ~ {; - a = []; # (1 unchanged attribute hidden); },; - {; - n = 2; },; ]; }",
    );
    let json = |new| {
        json_plan(
            json!({"l": [{"a": [], "n": 1}, {"n": 2}]}),
            json!({"l": [new]}),
        )
    };
    assert!(is_same(&printed, &json(json!({"n": 1}))));
    assert!(!is_same(&printed, &json(json!({"a": [], "n": 1}))));
}

#[test]
fn secret_that_changes_beside_another_edit_of_its_list_is_reported() {
    let printed = |secret: &str| {
        text(&format!(
            "~ v = [; ~ \"a\" -> \"b\",; {secret}(sensitive value),; ]"
        ))
    };
    assert_eq!(
        answer(printed(""), printed("~ ")),
        "changed at a_b.c: `v.(hidden changes)` added: [1]"
    );
    let json = |secret| json_plan(json!(["a", "!x"]), json!(["b", secret]));
    assert!(is_same(&printed("~ "), &json("!y")));
    assert!(!is_same(&read(json("!x")).snapshot(), &json("!y")));
}

#[test]
fn heredoc_with_a_secret_is_compared_between_text_and_json() {
    let printed = text("~ v = <<-EOT;       start;     - a;     + password=plum-tree-1;   EOT");
    let json = |password| {
        json_plan(
            json!("start\na\n"),
            json!(format!("start\npassword={password}\n")),
        )
    };
    assert!(is_same(&printed, &json("plum-tree-1")));
    assert!(!is_same(&printed, &json("plum-tree-2")));
}

#[test]
fn last_element_that_becomes_null_differs_from_one_that_is_removed() {
    let printed =
        text("~ v = [; ~ {; - a = 1; # (1 unchanged attribute hidden); },; - {; - n = 2; },; ]");
    let json = |new| json_plan(json!([{"a": 1, "n": 1}, {"n": 2}]), new);
    assert!(is_same(&printed, &json(json!([{"n": 1}]))));
    assert!(!is_same(&printed, &json(json!([{"n": 1}, null]))));
}

#[test]
fn snapshot_keeps_a_visible_element_that_swaps_with_a_secret() {
    let json = |k| {
        json_plan(
            json!(["!x", {"k": "a"}, {"k": "b"}]),
            json!([{"k": k}, "!x", {"k": "b"}]),
        )
    };
    let snapshot = read(json("a")).snapshot();
    assert!(!snapshot.contains("(sensitivity)"), "{snapshot}");
    assert!(!is_same(&snapshot, &json("c")));
}

#[test]
fn secrets_that_swap_differ_from_a_list_that_is_left_alone() {
    let printed = text("~ v = {; ~ n = 1 -> 2; # (1 unchanged attribute hidden); }");
    let [first, second] = [json!({"a": "!x"}), json!({"b": "!y"})];
    let json = |list| {
        json_plan(
            json!({"l": [first, second], "n": 1}),
            json!({"l": list, "n": 2}),
        )
    };
    assert!(is_same(&printed, &json([&first, &second])));
    assert!(!is_same(&printed, &json([&second, &first])));
}

#[test]
fn secret_that_the_text_adds_again_further_on_may_have_changed() {
    let kept = text("~ v = [; + {; + n = 1; },; (sensitive value),; ]");
    let again = text("~ v = [; - (sensitive value),; + {; + n = 1; },; + (sensitive value),; ]");
    assert!(!is_same(&kept, &again));
    for secret in ["!x", "!y"] {
        assert!(is_same(
            &again,
            &json_plan(json!(["!x"]), json!([{"n": 1}, secret]))
        ));
    }
}

#[test]
fn secret_that_replaces_an_element_differs_from_one_added_further_on() {
    let printed = text("~ v = [; - {; - n = 1; },; + (sensitive value),; {; n = 2; },; ]");
    let json = |new| json_plan(json!([{"n": 1}, {"n": 2}]), new);
    assert!(is_same(&printed, &json(json!(["!x", {"n": 2}]))));
    assert!(!is_same(&printed, &json(json!([{"n": 2}, "!x"]))));
}

#[test]
fn inserted_element_differs_from_one_that_overwrites_the_next() {
    let inserted = text("~ v = [; {; n = 1; },; + {; + n = 3; },; {; n = 2; },; ]");
    let overwritten = text("~ v = [; {; n = 1; },; ~ {; ~ n = 2 -> 3; },; ]");
    assert_eq!(
        answer(&inserted, &overwritten),
        "changed at a_b.c: `v[1].n (before)` changed: null → 2"
    );
    let json = |new| json_plan(json!([{"n": 1}, {"n": 2}]), new);
    assert!(is_same(&overwritten, &json(json!([{"n": 1}, {"n": 3}]))));
    assert!(!is_same(
        &overwritten,
        &json(json!([{"n": 1}, {"n": 3}, {"n": 2}]))
    ));
    assert!(!is_same(&text("+ v = 3"), &text("~ v = 2 -> 3")));
}

#[test]
fn one_hidden_value_does_not_excuse_changes_in_other_elements() {
    let inserted = text(
        "~ v = [; + {; + k = (sensitive value); },; {; k = \"a\"; },; # (3 unchanged elements hidden); ]",
    );
    let shifted = |new: [&str; 4]| {
        let edits = [("b", new[0]), ("c", new[1]), ("d", new[2])]
            .map(|(old, new)| format!("~ {{; ~ k = {old:?} -> {new:?}; }},"));
        let plan = text(&format!(
            "~ v = [; ~ {{; {MARKED}; ~ k = (sensitive value); }},; {}; + {{; + k = {:?}; }},; ]",
            edits.join("; "),
            new[3],
        ));
        plan.replace("Terraform", "OpenTofu")
    };
    assert!(is_same(&inserted, &shifted(["a", "b", "c", "d"])));
    assert!(!is_same(&inserted, &shifted(["a", "x", "y", "d"])));
}

#[test]
fn element_inserted_before_a_secret_differs_from_one_inserted_after_it() {
    let printed = text("~ v = [; + \"a\",; (sensitive value),; # (1 unchanged element hidden); ]");
    let json = |new| json_plan(json!(["!x", {"n": 1}]), new);
    assert!(is_same(&printed, &json(json!(["a", "!x", {"n": 1}]))));
    assert!(!is_same(&printed, &json(json!(["!x", "a", {"n": 1}]))));
}

#[test]
fn blocks_that_swap_their_partly_hidden_lists_are_reported() {
    let block = |new: &str| {
        format!(
            "~ v {{; ~ l = [; # (1 unchanged element hidden); \"b\",; ~ \"c\" -> {new:?},; ]; \
             # (1 unchanged attribute hidden); }}"
        )
    };
    let printed = text(&format!(
        "{}; {}; + v {{; + n = 3; }}",
        block("x"),
        block("y")
    ));
    let block = |last: &str, n: u8| json!({"l": ["a", "b", last], "n": n});
    let json = |[first, second]: [&str; 2]| {
        json_plan(
            json!([block("c", 1), block("c", 2)]),
            json!([block(first, 1), block(second, 2), {"n": 3}]),
        )
    };
    assert!(is_same(&printed, &json(["x", "y"])));
    assert!(!is_same(&printed, &json(["y", "x"])));
}

#[test]
fn list_inserted_before_a_list_of_objects_differs_from_one_that_is_appended() {
    let printed =
        text("~ v = [; + [; + \"a\",; ],; [; {; n = 1; },; ],; # (1 unchanged element hidden); ]");
    let json = |new| json_plan(json!([[{"n": 1}], ["a"]]), new);
    assert!(is_same(&printed, &json(json!([["a"], [{"n": 1}], ["a"]]))));
    assert!(!is_same(&printed, &json(json!([[{"n": 1}], ["a"], ["a"]]))));
}

#[test]
fn element_that_only_becomes_sensitive_differs_from_a_replaced_one_beside_another_edit() {
    let marked = text(&format!(
        "~ v = [; {MARKED} The value is unchanged.; ~ (sensitive value),; - \"b\",; + \"c\",; ]"
    ));
    let replaced = text("~ v = [; - \"a\",; - \"b\",; + (sensitive value),; + \"c\",; ]");
    assert!(!is_same(&marked, &replaced));
}

#[test]
fn element_inserted_before_a_null_differs_from_one_that_overwrites_it() {
    let json = |new| json_plan(json!([{"n": 1}, null]), new);
    let inserted = json(json!([{"n": 1}, {"n": 2}, null]));
    let overwritten = json(json!([{"n": 1}, {"n": 2}]));
    assert_eq!(
        answer(inserted, overwritten),
        "changed at a_b.c: in the edited list, `v.(elements)` changed: 1 2 -> 1 4 2 → 1 2 -> 1 4"
    );
}

#[test]
fn list_with_a_hidden_element_differs_from_one_that_becomes_an_object() {
    let printed = text(&format!(
        "~ v = [; {{; n = 1; }},; {MARKED}; ~ (sensitive value),; + 2,; ]"
    ));
    let json = |new| json_plan(json!([{"n": 1}, "a"]), new);
    assert!(is_same(&printed, &json(json!([{"n": 1}, "!x", 2]))));
    assert!(!is_same(&printed, &json(json!({"k": "b"}))));
}
