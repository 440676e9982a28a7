//! Tests edits that involve sensitive values, mostly inside lists. A plan's text prints every such
//! value alike, and hides an ordinary value that it pairs with one. Its JSON holds them all.

use serde_json::json;

use crate::documents::{document, update};
use crate::edited_lists::text;
use crate::gate::plan_of;
use crate::logs::{answer, read, report};

pub const MARKED: &str = "# Warning: this attribute value will be marked as sensitive and will not; \
                      # display in UI output after applying this change.";

/// The JSON of an update. `values` is `before` and `after`, and `marks` is `before_sensitive` and
/// `after_sensitive`.
fn with_secrets(values: [serde_json::Value; 2], marks: [serde_json::Value; 2]) -> String {
    document(json!([{"address": "a_b.c", "change": {
        "actions": ["update"], "before": values[0], "after": values[1],
        "before_sensitive": marks[0], "after_sensitive": marks[1],
    }}]))
}

#[test]
fn reports_attribute_removed_by_a_replacement_and_value_no_longer_sensitive() {
    let replaced = |body: &str| {
        plan_of(&[(
            "c must be replaced",
            &format!("~ v = 1 -> 2 # forces replacement\n{body}"),
        )])
    };
    assert_eq!(
        answer(replaced(""), replaced("- window = \"night\" -> null")),
        "changed at a_b.c: `window` is removed by the bad run's change"
    );

    let warning = "# Warning: this attribute value will no longer be marked as sensitive; # after applying this change.; ";
    let [hidden, exposed] =
        ["", warning].map(|warning| text(&format!("{warning}~ dsn = (sensitive value)")));
    assert_eq!(
        answer(hidden, exposed),
        "changed at a_b.c: `dsn.(sensitivity)` added: no longer sensitive"
    );
}

#[test]
fn an_element_that_becomes_sensitive_is_the_same_in_text_and_json() {
    let printed = text(
        "~ v = [; # Warning: this attribute value will be marked as sensitive and will not; \
         # display in UI output after applying this change. The value is unchanged.; ~ (sensitive value),; \"b\",; ]",
    );
    let json = document(json!([{"address": "a_b.c", "change": {
        "actions": ["update"], "before": {"v": ["a", "b"]}, "after": {"v": ["a", "b"]}, "after_sensitive": {"v": [true, false]},
    }}]));
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn a_value_that_becomes_sensitive_differs_if_the_plan_says_that_it_changes_too() {
    let marked = |remark: &str| {
        text(&format!(
            "# Warning: this attribute value will be marked as sensitive and will not; \
             # display in UI output after applying this change.{remark}; ~ v = (sensitive value)"
        ))
    };
    let json = |after: &str| {
        document(json!([{"address": "a_b.c", "change": {
            "actions": ["update"], "before": {"v": "a"}, "after": {"v": after}, "after_sensitive": {"v": true},
        }}]))
    };
    let kept = marked(" The value is unchanged.");
    assert_eq!(answer(&kept, json("a")), "same");
    assert_eq!(answer(marked(""), json("b")), "same");
    assert!(answer(&kept, json("b")).starts_with("changed"));
    assert!(answer(&kept, marked("")).starts_with("changed"));
}

#[test]
fn a_list_that_becomes_sensitive_differs_from_one_that_is_removed() {
    let list = json!({"v": [{"port": 1}]});
    let hidden = with_secrets([list.clone(), list], [json!({}), json!({"v": true})]);
    let removed = text("- v = [; - {; - port = 1; },; ] -> null");
    assert!(answer(&hidden, &removed).starts_with("changed"));
    assert!(answer(&removed, &hidden).starts_with("changed"));
}

#[test]
fn a_secret_that_becomes_null_or_was_null_is_the_same_in_text_and_json() {
    let printed = |warning: &str| text(&format!("~ v = {{; {warning}~ k = (sensitive value); }}"));
    let [secret, null] = [json!({"v": {"k": "plum"}}), json!({"v": {"k": null}})];
    let [marked, plain] = [json!({"v": {"k": true}}), json!({})];
    // A null is compared only inside an argument, so add a configuration that sets `v`.
    let spelled_out = |plan: String| {
        let mut plan: serde_json::Value = serde_json::from_str(&plan).unwrap();
        plan["configuration"] = json!({"root_module": {"resources": [
            {"address": "a_b.c", "mode": "managed", "type": "a_b", "name": "c", "expressions": {"v": {}}},
        ]}});
        plan.to_string()
    };

    let nulled = spelled_out(with_secrets(
        [secret.clone(), null.clone()],
        [marked.clone(), plain.clone()],
    ));
    let unmarked =
        printed("# Warning: this attribute value will no longer be marked as sensitive; ");
    assert_eq!(answer(&unmarked, &nulled), "same");
    assert_eq!(answer(&nulled, &unmarked), "same");
    assert!(answer(printed(""), &nulled).starts_with("changed"));

    let set = spelled_out(with_secrets([null, secret], [plain, marked]));
    let newly_marked =
        printed("# Warning: this attribute value will be marked as sensitive and will not; ");
    assert_eq!(answer(&newly_marked, &set), "same");
    assert!(answer(&unmarked, &set).starts_with("changed"));
}

#[test]
fn element_re_added_as_sensitive_is_same_as_json_and_listed_as_not_compared() {
    let printed = text(r#"~ v = [; - {; - k = "plum"; },; + {; + k = (sensitive value); },; ]"#);
    for after in ["plum", "pear"] {
        let json = with_secrets(
            ["plum", after].map(|k| json!({"v": [{"k": k}]})),
            [json!({}), json!({"v": [{"k": true}]})],
        );
        let report = report(&printed, json);
        assert_eq!(report["verdict"], "same");
        assert!(report["not_compared"].to_string().contains("v[0].k"));
    }
}

#[test]
fn unchanged_sensitive_element_in_a_growing_list_is_same_in_text_and_json() {
    let printed = text(
        "~ v = [; ~ {; ~ a = 1 -> 2; # (1 unchanged attribute hidden); },; (sensitive value),; \
         + {; + a = 1; + b = 1; },; + (sensitive value),; ]",
    );
    let json = with_secrets(
        [
            json!({"v": [{"a": 1, "b": 1}, "plum"]}),
            json!({"v": [{"a": 2, "b": 1}, "plum", {"a": 1, "b": 1}, "pear"]}),
        ],
        [json!({"v": [{}, true]}), json!({"v": [{}, true, {}, true]})],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn removed_digest_that_is_sensitive_elsewhere_matches_snapshots_of_text_and_json() {
    let digest = "sha256:9f86d081884c7d659a2feaa0c55ad015";
    let printed = text(&format!(
        r#"- pin = (sensitive value) -> null; - v = "{digest}" -> null"#
    ));
    let json = with_secrets(
        [json!({"pin": digest, "v": digest}), json!({})],
        [json!({"pin": true}), json!({})],
    );
    assert_eq!(answer(read(&printed).snapshot(), &json), "same");
    assert_eq!(answer(read(&json).snapshot(), &printed), "same");
}

#[test]
fn list_that_gains_a_sensitive_element_differs_from_one_that_becomes_a_string() {
    let printed = text(
        "~ v = [; # Warning: this attribute value will be marked as sensitive and will not; \
         ~ (sensitive value),; - \"b\",; ]",
    );
    let json = update(json!({"v": ["a", "b"]}), json!({"v": "c"}));
    assert!(answer(printed, json).starts_with("changed"));
}

#[test]
fn an_element_that_becomes_sensitive_differs_if_its_value_changes_too() {
    let marked = |remark: &str| {
        text(&format!(
            "~ v = [; # (1 unchanged element hidden); 1,; \
             # Warning: this attribute value will be marked as sensitive and will not; \
             # display in UI output after applying this change.{remark}; ~ (sensitive value),; ]"
        ))
    };
    let kept = marked(" The value is unchanged.");
    assert!(answer(&kept, marked("")).starts_with("changed"));
    // Try a scalar and a list as the hidden element.
    for first in [json!(0), json!([0])] {
        let list = json!({"v": [first, 1, "a"]});
        let json = with_secrets(
            [list.clone(), list],
            [json!({}), json!({"v": [false, false, true]})],
        );
        assert_eq!(answer(&kept, json), "same");
    }
}

#[test]
fn reordered_list_with_an_id_that_is_sensitive_elsewhere_is_same_in_text_and_json() {
    let id = "7c9d405e-ab5b-4aee-8ef9-ca5e0d6e1f2a";
    let printed = text(&format!(
        r#"~ v = [; - {{; - k = "a"; }},; {{; k = "b"; }},; # (1 unchanged element hidden); {{; k = "{id}"; }},; + {{; + k = "a"; }},; ]"#
    ));
    let lists = [["a", "b", "c", id], ["b", "c", id, "a"]];
    let json = with_secrets(
        lists.map(|list| json!({"pin": id, "v": list.map(|k| json!({"k": k}))})),
        [json!({"pin": true}), json!({"pin": true})],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn added_element_that_a_snapshot_redacts_matches_its_value_in_plan_text() {
    let printed = text(
        r#"~ v = [; + "a-long-plum-tree",; 1,; # (1 unchanged element hidden); 3,; + "pear",; ]"#,
    );
    let pin = "a-long-plum-tree";
    let json = with_secrets(
        [
            json!({"pin": pin, "v": [1, 2, 3]}),
            json!({"pin": pin, "v": [pin, 1, 2, 3, "pear"]}),
        ],
        [json!({"pin": true}), json!({"pin": true})],
    );
    assert_eq!(answer(read(json).snapshot(), printed), "same");
}

#[test]
fn a_list_that_becomes_sensitive_differs_from_one_whose_element_moves() {
    let moved = text(r#"~ v = [; + "a",; [; 1,; ],; - "a",; ]"#);
    let hidden = with_secrets(
        [json!({"v": [[1], "a"]}), json!({"v": "x"})],
        [json!({}), json!({"v": true})],
    );
    assert!(answer(moved, hidden).starts_with("changed"));
}

#[test]
fn a_sensitive_element_that_is_removed_and_added_again_is_an_edit() {
    let other = "~ n = 1 -> 2";
    let edit = r#"~ v = [; "a",; - (sensitive value),; + (sensitive value),; ]"#;
    let edited = text(&format!("{other}; {edit}"));
    assert!(answer(text(other), &edited).starts_with("changed at a_b.c: `v`"));
    let json = with_secrets(
        [
            json!({"n": 1, "v": ["a", "x"]}),
            json!({"n": 2, "v": ["a", "y"]}),
        ],
        [json!({"v": [false, true]}), json!({"v": [false, true]})],
    );
    assert_eq!(answer(&edited, json), "same");
}

#[test]
fn a_secret_in_plan_text_differs_from_a_plain_value_in_json() {
    let pin = "a-long-plum-tree";
    let json = |after| {
        with_secrets(
            [
                json!({"pin": pin, "v": "a"}),
                json!({"pin": pin, "v": after}),
            ],
            [json!({"pin": true}), json!({"pin": true})],
        )
    };
    let printed = text(&format!(r#"~ v = "a" -> "{pin}""#));
    assert_eq!(answer(&printed, json(json!(pin))), "same");
    assert_eq!(
        answer(&printed, json(json!("pear"))),
        "changed at a_b.c: `v` changed: ‹secret› → pear"
    );
    assert!(answer(&printed, json(json!(8080))).starts_with("changed"));
}

#[test]
fn a_replaced_sensitive_element_is_an_edit_beside_other_edits() {
    let plan = |last: &str| {
        text(&format!(
            r#"~ v = [; + {{; + port = 1; }},; "a",; {last}; ]"#
        ))
    };
    let edited = plan("- (sensitive value),; + (sensitive value),");
    assert!(answer(plan("(sensitive value),"), &edited).starts_with("changed at a_b.c: `v[2]`"));
    let json = with_secrets(
        [
            json!({"v": ["a", "x"]}),
            json!({"v": [{"port": 1}, "a", "y"]}),
        ],
        [json!({"v": [false, true]}), json!({"v": [{}, false, true]})],
    );
    assert_eq!(answer(&edited, json), "same");
}

#[test]
fn sensitive_element_inserted_before_another_is_same_in_text_and_json() {
    let printed = text("~ v = [; {; port = 1; },; + (sensitive value),; (sensitive value),; ]");
    let json = with_secrets(
        [
            json!({"v": [{"port": 1}, "x"]}),
            json!({"v": [{"port": 1}, "y", "x"]}),
        ],
        [json!({"v": [{}, true]}), json!({"v": [{}, true, true]})],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn hidden_object_with_a_sensitive_member_may_shift_in_its_list() {
    let printed =
        text("~ v = [; - [; - 1,; ],; 2,; # (1 unchanged element hidden); 3,; + [; + 1,; ],; ]");
    let json = with_secrets(
        [
            json!({"v": [[1], 2, {"pin": "x"}, 3]}),
            json!({"v": [2, {"pin": "x"}, 3, [1]]}),
        ],
        [
            json!({"v": [[false], false, {"pin": true}, false]}),
            json!({"v": [false, {"pin": true}, false, [false]]}),
        ],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn secret_inserted_before_a_hidden_one_is_same_in_text_and_json() {
    let [new, hidden] = ["a-long-plum-tree", "a-long-pear-tree"];
    let printed = text(&format!(
        r#"~ v = [; + "{new}",; 1,; # (1 unchanged element hidden); ]"#
    ));
    let json = with_secrets(
        [
            json!({"pins": [new, hidden], "v": [1, hidden]}),
            json!({"pins": [new, hidden], "v": [new, 1, hidden]}),
        ],
        [json!({"pins": true}), json!({"pins": true})],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn inserted_object_that_a_snapshot_redacts_is_same_as_its_shifted_edits() {
    let pin = "a-long-plum-tree";
    let shifted = |old: &str, new: &str| {
        format!(r#"~ {{; ~ name = "{old}" -> "{new}"; # (1 unchanged attribute hidden); }},"#)
    };
    let printed = text(&format!(
        r#"~ v = [; {}; {}; + {{; + name = "y"; + port = 1; }},; ]"#,
        shifted("z", pin),
        shifted("y", "z"),
    ));
    let rule = |name| json!({"name": name, "port": 1});
    let json = with_secrets(
        [
            json!({"pin": pin, "v": [rule("z"), rule("y")]}),
            json!({"pin": pin, "v": [rule(pin), rule("z"), rule("y")]}),
        ],
        [json!({"pin": true}), json!({"pin": true})],
    );
    assert_eq!(answer(read(json).snapshot(), printed), "same");
}

#[test]
fn mixed_list_with_an_element_that_becomes_sensitive_differs_from_one_that_is_removed() {
    let printed = text(
        r#"~ v = [; "a",; # Warning: this attribute value will be marked as sensitive and will not; # display in UI output after applying this change. The value is unchanged.; ~ (sensitive value),; "c",; # (1 unchanged element hidden); ]"#,
    );
    let old = json!({"v": ["a", "b", "c", {"port": 1}]});
    let marks = [json!({}), json!({"v": [false, true, false, {}]})];
    let marked = with_secrets([old.clone(), old.clone()], marks);
    assert_eq!(answer(&printed, marked), "same");
    assert!(answer(&printed, update(old, json!({"v": null}))).starts_with("changed"));
}

#[test]
fn swapped_objects_with_sensitive_members_are_same_in_text_and_json() {
    let rule = |sign, port| {
        format!("{sign} {{; {sign} pin = (sensitive value); {sign} port = {port}; }},")
    };
    let printed = text(&format!(
        "~ v = [; {}; {}; {}; ]",
        rule("-", 1),
        rule("", 2),
        rule("+", 1)
    ));
    let [first, second] = [
        json!({"pin": "x", "port": 1}),
        json!({"pin": "y", "port": 2}),
    ];
    let marks = json!({"v": [{"pin": true}, {"pin": true}]});
    let json = with_secrets(
        [json!({"v": [first, second]}), json!({"v": [second, first]})],
        [marks.clone(), marks],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn element_that_only_becomes_sensitive_beside_an_edited_secret_is_same_in_text_and_json() {
    let printed = text(
        r#"~ v = [; # (1 unchanged element hidden); "a",; ~ (sensitive value),; # Warning: this attribute value will be marked as sensitive and will not; # display in UI output after applying this change. The value is unchanged.; ~ (sensitive value),; ]"#,
    );
    let json = with_secrets(
        [
            json!({"v": [{"port": 1}, "a", "x", "b"]}),
            json!({"v": [{"port": 1}, "a", "y", "b"]}),
        ],
        [
            json!({"v": [{}, false, true, false]}),
            json!({"v": [{}, false, true, true]}),
        ],
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn sensitive_element_that_moves_in_the_text_differs_from_one_that_stays_in_json() {
    let printed = text(
        "~ v = [; + 1,; 2,; # (1 unchanged element hidden); {; port = 4; },; - (sensitive value),; {; port = 5; },; + (sensitive value),; 6,; ]",
    );
    let json = |after: serde_json::Value| {
        let values = [json!([2, 3, {"port": 4}, "x", {"port": 5}, 6]), after];
        let marks = values.each_ref().map(|list| {
            let marks: Vec<_> = list
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it == "x")
                .collect();
            json!({"v": marks})
        });
        with_secrets(values.map(|list| json!({"v": list})), marks)
    };
    let moved = json(json!([1, 2, 3, {"port": 4}, {"port": 5}, "x", 6]));
    let stays = json(json!([1, 2, 3, {"port": 4}, "x", {"port": 5}, 6]));
    assert_eq!(answer(moved, &printed), "same");
    assert!(answer(stays, &printed).starts_with("changed"));
}

#[test]
fn a_removed_secret_is_not_taken_for_an_added_value_that_moved() {
    let pin = "a-long-plum-tree";
    let printed = text(&format!(
        r#"~ v = [; ~ {{; ~ name = "a" -> "b"; # (1 unchanged attribute hidden); }},; - {{; - name = "{pin}"; - port = 1; }},; ]"#
    ));
    let rule = |name| json!({"name": name, "port": 1});
    let json = |name| {
        with_secrets(
            [
                json!({"pin": pin, "v": [rule("a"), rule(pin)]}),
                json!({"pin": pin, "v": [rule(name)]}),
            ],
            [json!({"pin": true}), json!({"pin": true})],
        )
    };
    assert_eq!(answer(json("b"), &printed), "same");
    assert!(answer(json(pin), &printed).starts_with("changed"));
}

#[test]
fn a_snapshot_does_not_show_that_a_sensitive_element_equals_a_visible_one() {
    let json = with_secrets(
        [
            json!({"v": [{"port": 1}, "a"]}),
            json!({"v": [{"port": 1}, "a", {"port": 1}]}),
        ],
        [json!({}), json!({"v": [{}, false, true]})],
    );
    let snapshot = read(json).snapshot();
    assert!(snapshot.contains("'1 2 -> 1 2 5'"), "{snapshot}");
}

#[test]
fn element_that_only_becomes_sensitive_differs_from_one_that_the_same_tool_replaces() {
    let marked = text(&format!(
        "~ v = [; {MARKED} The value is unchanged.; ~ (sensitive value),; {{; port = 1; }},; ]"
    ));
    let replaced = text(r#"~ v = [; - "a",; + (sensitive value),; {; port = 1; },; ]"#);
    assert!(answer(marked, replaced).starts_with("changed at a_b.c: `v[0].(sensitivity)`"));
}
