//! Tests edits inside lists, sets and nested blocks. Terraform, OpenTofu and the plan's JSON each
//! show such an edit differently, and the text hides unchanged elements. The tests check that one
//! edit is `same` in all of these formats, and that a different edit is `changed`.

use serde_json::json;

use crate::documents::{document, update};
use crate::gate::plan_of;
use crate::logs::{answer, read, report};

/// The text of a plan that updates `a_b.c`. In `body`, "; " stands for a line break.
pub fn text(body: &str) -> String {
    plan_of(&[(
        "c will be updated in-place",
        &body.replace("; ", "\n      "),
    )])
}

#[test]
fn position_of_an_inserted_element_counts_hidden_and_unchanged_elements() {
    let last = text(r#"~ v = [; # (2 unchanged elements hidden); "c",; + "n",; ]"#);
    let first = text(r#"~ v = [; + "n",; "a",; # (2 unchanged elements hidden); ]"#);
    assert_eq!(
        answer(&last, &first),
        "changed at a_b.c: `v` changed: (2 unchanged), c, n → n, a, (2 unchanged)"
    );
    assert!(answer(read(&last).snapshot(), &first).starts_with("changed"));

    let json = |after| update(json!({"v": ["a", "b", "c"]}), json!({"v": after}));
    assert_eq!(answer(&last, json(json!(["a", "b", "c", "n"]))), "same");
    for other in [
        json!(["n", "a", "b", "c"]),
        json!(["a", "b", "c", "m"]),
        json!(["b", "a", "c", "n"]),
    ] {
        assert!(
            answer(&last, json(other.clone())).starts_with("changed"),
            "{other}"
        );
    }
}

#[test]
fn edit_in_a_list_of_objects_is_reported_at_its_index_in_the_full_list() {
    let third = text(
        "~ v = [; # (1 unchanged element hidden); {; port = 2; },; ~ {; ~ port = 3 -> 4; },; ]",
    );
    let json = |ports: [u8; 3]| {
        update(
            json!({"v": [{"port": 1}, {"port": 2}, {"port": 3}]}),
            json!({"v": ports.map(|port| json!({"port": port}))}),
        )
    };
    assert_eq!(answer(&third, json([1, 2, 4])), "same");
    assert_eq!(
        answer(&third, json([1, 2, 5])),
        "changed at a_b.c: `v[2].port` changed: 4 → 5"
    );
    assert!(answer(&third, json([4, 2, 3])).starts_with("changed"));
}

#[test]
fn edit_printed_in_place_is_same_as_a_removal_and_an_addition() {
    for (terraform, opentofu) in [
        (
            r#"~ v = [; "a",; ~ "b" -> "c",; ]"#,
            r#"~ v = [; "a",; - "b",; + "c",; ]"#,
        ),
        (
            r#"~ v = [; ~ "a" -> "b",; ~ "b" -> "c",; ]"#,
            r#"~ v = [; - "a",; "b",; + "c",; ]"#,
        ),
        (
            "~ v = [; ~ {; ~ port = 1 -> 2; # (1 unchanged attribute hidden); },; ]",
            "~ v = [; - {; - port = 1; - open = true; },; + {; + port = 2; + open = true; },; ]",
        ),
    ] {
        assert_eq!(
            answer(text(terraform), text(opentofu)),
            "same",
            "{opentofu}"
        );
    }
}

#[test]
fn set_edit_is_compared_by_its_added_and_removed_elements() {
    let set = text(r#"~ v = [; - "a",; + "c",; # (1 unchanged element hidden); ]"#);
    let json = |after| update(json!({"v": ["a", "b"]}), json!({"v": after}));
    assert_eq!(answer(&set, json(json!(["b", "c"]))), "same");
    assert!(answer(&set, json(json!(["a", "c"]))).starts_with("changed"));
    assert!(answer(&set, set.replace("- \"a\"", "- \"x\"")).starts_with("changed"));
}

#[test]
fn block_among_hidden_ones_is_compared_and_its_position_is_listed_as_not_compared() {
    let block = |name: &str| {
        text(&format!(
            "~ rule {{; name = \"{name}\"; ~ port = 2 -> 3; }}; # (1 unchanged block hidden)"
        ))
    };
    let json = |port: u8| {
        update(
            json!({"rule": [{"name": "a", "port": 1}, {"name": "b", "port": 2}]}),
            json!({"rule": [{"name": "a", "port": 1}, {"name": "b", "port": port}]}),
        )
    };
    let same = report(block("b"), json(3));
    assert_eq!(same["verdict"], "same");
    assert!(
        same["not_compared"]
            .to_string()
            .contains("1 list position (a_b.c rule)"),
        "{same}"
    );
    assert_eq!(
        answer(block("b"), json(4)),
        "changed at a_b.c: `rule[1].port` changed: 3 → 4"
    );
    assert_eq!(
        answer(block("b"), block("a")),
        "changed at a_b.c: in the edited list, `rule.name` changed: b → a"
    );
}

#[test]
fn trailing_whitespace_in_a_heredoc_differs_unless_every_line_of_the_log_has_it() {
    let script = |end: &str| {
        text(&format!(
            "+ v = <<-EOT;       make \\{end};       all;   EOT"
        ))
    };
    for end in [" ", "\r"] {
        let detail = &report(script(""), script(end))["divergence"]["detail"];
        assert_eq!(
            detail[1],
            if end == " " {
                "+ make \\·"
            } else {
                "+ make \\␍"
            }
        );
    }
    assert_eq!(answer(script(""), script("").replace('\n', "\r\n")), "same");
    assert_eq!(
        answer(script(""), script("").replace('\n', "   \n")),
        "same"
    );
    assert_eq!(
        answer(script("\r"), script("\r").replace('\n', "\r\n")),
        "same"
    );
}

#[test]
fn a_format_2_snapshot_of_an_edited_list_matches_that_edit_and_no_other() {
    let stored = "format = 2\n[[command]]\nname = 'plan'\noutcome = 'succeeded'\nwalks = ['plan']\nwitnessed.attribute = 'plan'\n\
                  [command.plan.'a_b.c']\nplanned = 'update'\n'attribute v' = [{ removed = 'b' }, 'c']\n\
                  'attribute rule[0].port' = { from = 2, to = 3 }\n[end]\n";
    let log = text(
        r#"~ v = [; # (1 unchanged element hidden); "a",; - "b",; + "c",; ]; ~ rule {; name = "x"; ~ port = 2 -> 3; }; # (4 unchanged blocks hidden)"#,
    );
    assert_eq!(answer(stored, &log), "same");
    assert_eq!(answer(read(stored).snapshot(), &log), "same");
    for (old, new) in [
        ("+ \"c\"", "+ \"d\""),
        ("- \"b\"", "- \"x\""),
        ("2 -> 3", "2 -> 4"),
        ("2 -> 3", "1 -> 3"),
    ] {
        assert!(
            answer(stored, log.replace(old, new)).starts_with("changed"),
            "{new}"
        );
    }
}

#[test]
fn insertion_printed_as_shifted_edits_is_same_as_its_json_and_opentofu_text() {
    let terraform = text(
        "~ v = [; ~ {; ~ port = 1 -> 2; # (1 unchanged attribute hidden); },; + {; + open = true; + port = 1; },; ]",
    );
    let opentofu =
        text("~ v = [; + {; + open = true; + port = 2; },; {; open = true; port = 1; },; ]")
            .replace("Terraform will", "OpenTofu will");
    let json = |ports: &[u8]| {
        let rule = |port: &u8| json!({"open": true, "port": port});
        update(
            json!({"v": [rule(&1)]}),
            json!({"v": ports.iter().map(rule).collect::<Vec<_>>()}),
        )
    };
    assert_eq!(answer(&terraform, &opentofu), "same");
    assert_eq!(answer(&terraform, json(&[2, 1])), "same");
    for other in [&[1, 2][..], &[3, 1], &[2]] {
        assert!(
            answer(&terraform, json(other)).starts_with("changed"),
            "{other:?}"
        );
    }
}

#[test]
fn removed_key_differs_from_null_in_text_and_is_not_compared_to_null_in_json() {
    let json = |after| update(json!({"v": {"a": [1], "b": []}}), json!({"v": after}));
    let removed = text("~ v = {; - a = [; - 1,; ]; # (1 unchanged attribute hidden); }");
    let nulled = text("~ v = {; ~ a = [; - 1,; ] -> null; # (1 unchanged attribute hidden); }");
    assert_eq!(answer(&removed, json(json!({"b": []}))), "same");
    assert_eq!(answer(&nulled, json(json!({"a": null, "b": []}))), "same");
    assert!(answer(&removed, &nulled).starts_with("changed"));
    assert!(answer(&removed, json(json!({}))).starts_with("changed"));
    let unsure = &report(&removed, json(json!({"a": null, "b": []})))["not_compared"];
    assert!(
        unsure.to_string().contains("removed or set to null"),
        "{unsure}"
    );
}

#[test]
fn object_that_becomes_a_number_differs_if_its_old_value_does() {
    let edit = |old: &str| text(&format!("~ v = {{; - a = {old}; }} -> 3"));
    assert!(answer(edit("1"), edit("2")).starts_with("changed"));
    assert_eq!(
        answer(edit("1"), update(json!({"v": {"a": 1}}), json!({"v": 3}))),
        "same"
    );
}

#[test]
fn a_format_2_snapshot_of_json_matches_only_the_whole_list_that_it_holds() {
    let stored = "format = 2\n[[command]]\nname = 'plan'\noutcome = 'succeeded'\nwalks = ['plan']\nwitnessed.attribute = 'document'\n\
                  [command.plan.'a_b.c']\nplanned = 'update'\n'attribute v' = ['a', 'b', 1]\n[end]\n";
    let json = |after| update(json!({"v": ["b", 1]}), json!({"v": after}));
    assert_eq!(answer(stored, json(json!(["a", "b", 1]))), "same");
    for other in [
        json!(["a", "b", 1, 1]),
        json!(["a", "b", "1"]),
        json!(["b", "a", 1]),
    ] {
        assert!(
            answer(stored, json(other.clone())).starts_with("changed"),
            "{other}"
        );
    }
}

#[test]
fn hidden_attribute_of_a_moved_element_is_not_read_as_removed() {
    let printed = text(
        "~ v = [; - {; - a = 1; - b = 1; },; ~ {; ~ a = 2 -> 3; # (1 unchanged attribute hidden); },; \
         + {; + a = 4; + b = 4; },; ]",
    );
    let snapshot = read(&printed).snapshot();
    assert!(
        snapshot.contains("v[was 0].b") && !snapshot.contains("v[0].b"),
        "{snapshot}"
    );
    let json = |last: u8| {
        update(
            json!({"v": [{"a": 1, "b": 1}, {"a": 2, "b": 2}]}),
            json!({"v": [{"a": 3, "b": 2}, {"a": 4, "b": last}]}),
        )
    };
    assert_eq!(answer(&printed, json(4)), "same");
    assert!(answer(&printed, json(5)).starts_with("changed"));
}

#[test]
fn heredoc_edited_to_one_line_matches_json_with_or_without_a_final_newline() {
    let printed = text(
        "~ v = [; ~ {; ~ s = <<-EOT;     - a;     - b;     + c;   EOT; },; ~ {; ~ s = \"c\" -> \"d\"; },; + {; + s = \"e\"; },; ]",
    );
    let json = |first: &str| {
        update(
            json!({"v": [{"s": "a\nb\n"}, {"s": "c"}]}),
            json!({"v": [{"s": first}, {"s": "d"}, {"s": "e"}]}),
        )
    };
    assert_eq!(answer(&printed, json("c")), "same");
    assert_eq!(answer(&printed, json("c\n")), "same");
    assert!(answer(&printed, json("x")).starts_with("changed"));
}

#[test]
fn a_heredoc_added_beside_a_hidden_list_is_the_same_in_text_and_json() {
    let printed =
        text("~ v = [; # (1 unchanged element hidden); 1,; + <<-EOT;       a;       b;   EOT,; ]");
    let json = |last: &str| update(json!({"v": [[0], 1]}), json!({"v": [[0], 1, last]}));
    assert_eq!(answer(&printed, json("a\nb\n")), "same");
    assert!(answer(&printed, json("a\nc\n")).starts_with("changed"));
}

#[test]
fn removed_block_is_same_with_and_without_its_write_only_attributes() {
    let write_only = "- pin_wo = (write-only attribute) -> null";
    let old = text(r#"~ size = 1 -> 2; - login {; - name = "n" -> null; }"#);
    let new = text(&format!(
        r#"~ size = 1 -> 2; - login {{; - name = "n" -> null; {write_only}; }}"#
    ));
    assert_eq!(answer(&old, &new), "same");
    assert_eq!(answer(&new, &old), "same");

    let bare = text(&format!("~ size = 1 -> 2; - login {{; {write_only}; }}"));
    assert!(answer(text("~ size = 1 -> 2"), bare).starts_with("changed"));
}

#[test]
fn element_moved_past_hidden_ones_is_compared_by_its_new_position() {
    let to_first = text(
        r#"~ v = [; + "m",; {; a = 1; },; # (1 unchanged element hidden); {; a = 3; },; - "m",; ]"#,
    );
    let to_second = text(r#"~ v = [; {; a = 1; },; + "m",; {; a = 2; },; {; a = 3; },; - "m",; ]"#);
    let json = |place: usize| {
        let others = vec![json!({"a": 1}), json!({"a": 2}), json!({"a": 3})];
        let [before, after] = [3, place].map(|place| {
            let mut list = others.clone();
            list.insert(place, json!("m"));
            json!({"v": list})
        });
        update(before, after)
    };
    assert_eq!(answer(&to_first, json(0)), "same");
    assert!(answer(&to_first, json(1)).starts_with("changed"));
    assert!(answer(&to_first, to_second).starts_with("changed"));
}

#[test]
fn insertion_before_an_element_with_an_ip_address_is_same_in_text_and_json() {
    let printed = text(
        r#"~ v = [; ~ {; ~ host = "10.0.0.7" -> "web"; # (1 unchanged attribute hidden); },; + {; + host = "10.0.0.7"; + port = 1; },; ]"#,
    );
    let json = |host: &str| {
        let old = json!({"host": "10.0.0.7", "port": 1});
        update(
            json!({"v": [old]}),
            json!({"v": [{"host": host, "port": 1}, old]}),
        )
    };
    assert_eq!(answer(&printed, json("web")), "same");
    assert!(answer(&printed, json("db")).starts_with("changed"));
}

#[test]
fn attribute_that_becomes_a_heredoc_is_same_in_terraform_and_opentofu_text() {
    let in_place = text("~ v = [; ~ {; ~ s = <<-EOT;     - a;     + b;     + c;   EOT; },; ]");
    let apart = |old: &str| {
        let body = format!(
            "~ v = [; - {{; - s = \"{old}\"; }},; + {{; + s = <<-EOT;       b;       c;   EOT; }},; ]"
        );
        text(&body).replace("Terraform", "OpenTofu")
    };
    assert_eq!(answer(&in_place, apart("a")), "same");
    assert!(answer(&in_place, apart("x")).starts_with("changed"));
}

#[test]
fn snapshot_keeps_null_attributes_of_an_unchanged_element() {
    let snapshot = read(text("~ v = [; {; k = null; },; + {; + k = 1; },; ]")).snapshot();
    assert!(snapshot.contains("v[0].k"), "{snapshot}");
}

#[test]
fn object_that_becomes_an_empty_string_differs_from_one_that_becomes_null() {
    let printed = text(r#"~ v = {; - a = 1; } -> """#);
    let json = |after| update(json!({"v": {"a": 1}}), json!({"v": after}));
    assert_eq!(answer(&printed, json(json!(""))), "same");
    assert!(answer(&printed, json(json!(null))).starts_with("changed"));
}

#[test]
fn element_that_becomes_a_heredoc_is_same_in_terraform_and_opentofu_text() {
    let in_place = text("~ v = [; ~ <<-EOT;     - a;     + b;     + c;   EOT,; ]");
    let apart = text(r#"~ v = [; - "a",; + <<-EOT;       b;       c;   EOT,; ]"#);
    assert_eq!(
        answer(in_place, apart.replace("Terraform", "OpenTofu")),
        "same"
    );
}

#[test]
fn moving_an_element_differs_from_leaving_the_list_unchanged() {
    let moved = text(
        r#"~ size = 1 -> 2; ~ v = [; + "m",; {; a = 1; },; # (1 unchanged element hidden); {; a = 3; },; - "m",; ]"#,
    );
    let list = json!([{"a": 1}, {"a": 2}, {"a": 3}, "m"]);
    let json = update(json!({"size": 1, "v": list}), json!({"size": 2, "v": list}));
    assert!(answer(json, moved).starts_with("changed"));
}

#[test]
fn a_map_that_becomes_unknown_differs_from_one_that_is_removed() {
    let edit = |sign: char, new: &str| {
        let tags = format!("{sign} tags = {{\n- a = \"1\"\n}} -> {new}");
        crate::gate::plan_of(&[("c will be updated in-place", &tags)])
    };
    let (unknown, removed) = (edit('~', "(known after apply)"), edit('-', "null"));
    for (good, bad) in [(&unknown, &removed), (&removed, &unknown)] {
        assert!(crate::logs::answer(good, bad).starts_with("changed at a_b.c"));
    }
}

#[test]
fn an_object_whose_members_become_null_differs_from_one_that_is_removed() {
    let nulled = update(json!({"v": {"a": 1}}), json!({"v": {"a": null}}));
    let removed = text("- v = {; - a = 1; } -> null");
    assert!(answer(&nulled, removed).starts_with("changed"));
    assert_eq!(answer(&nulled, text("~ v = {; - a = 1 -> null; }")), "same");
}

#[test]
fn a_moved_value_with_a_secret_part_is_the_same_however_the_move_is_printed() {
    let url = r#""postgres://app:hunter2hunter2@db/7c9d405e-ab5b-4aee-8ef9-ca5e0d6e1f2a""#;
    let in_place = text(&format!(
        "~ v = [; ~ {{; ~ a = {url} -> 1; # (1 unchanged attribute hidden); }},; \
         + {{; + a = {url}; + b = 0; }},; ]"
    ));
    let url: serde_json::Value = serde_json::from_str(url).unwrap();
    let json = update(
        json!({"v": [{"a": url, "b": 0}]}),
        json!({"v": [{"a": 1, "b": 0}, {"a": url, "b": 0}]}),
    );
    assert_eq!(answer(in_place, json), "same");
}

#[test]
fn an_element_that_stays_is_the_same_where_only_the_json_shows_that_it_may_be_generated() {
    let json = |before, after| {
        let change = |address, action, before, after| json!({"address": address, "change": {"actions": [action], "before": before, "after": after}});
        let mut plan: serde_json::Value = serde_json::from_str(&document(json!([
            change(
                "random_id.x",
                "no-op",
                json!({"id": "q2FzZQ"}),
                json!({"id": "q2FzZQ"})
            ),
            change("a_b.c", "update", json!({"v": before}), json!({"v": after})),
        ])))
        .unwrap();
        let block = json!({"address": "a_b.c", "depends_on": ["random_id.x"]});
        plan["configuration"] = json!({"root_module": {"resources": [block]}});
        plan.to_string()
    };
    let whole = text(r#"~ v = [; "1073741824",; - "a",; ]"#);
    let removal = |size| json(json!([size, "a"]), json!([size]));
    assert_eq!(answer(&whole, removal("1073741824")), "same");
    assert!(answer(&whole, removal("2147483648")).starts_with("changed"));

    let partial = text(r#"~ v = [; # (1 unchanged element hidden); "1073741824",; - "a",; ]"#);
    let removal = json(json!(["b", "1073741824", "a"]), json!(["b", "1073741824"]));
    assert_eq!(answer(&partial, removal), "same");
}

#[test]
fn an_object_in_a_list_that_becomes_null_differs_from_one_that_is_removed() {
    let removed = text("~ v = [; 1,; - {; - port = 2; },; ]");
    let nulled = text("~ v = [; 1,; - {; - port = 2; },; + null,; ]");
    let nulled_in_place = text("~ v = [; 1,; ~ {; - port = 2; } -> null,; ]");
    let json = update(json!({"v": [1, {"port": 2}]}), json!({"v": [1, null]}));
    for other in [&nulled, &nulled_in_place, &json] {
        assert_eq!(answer(&nulled, other), "same");
        assert!(answer(&removed, other).starts_with("changed at a_b.c: `v[1]"));
    }
}

#[test]
fn list_whose_objects_the_text_hides_is_compared_by_position_with_json() {
    let printed = text(r#"~ v = [; + "n",; "a",; # (3 unchanged elements hidden); ]"#);
    let json = |after| {
        update(
            json!({"v": ["a", {"port": 1}, "b", "c"]}),
            json!({"v": after}),
        )
    };
    for (after, verdict) in [
        (json!(["n", "a", {"port": 1}, "b", "c"]), "same"),
        (json!(["a", "n", {"port": 1}, "b", "c"]), "changed"),
        (json!(["n", "a", "b", {"port": 1}, "c"]), "changed"),
        (json!(["n", "a", {"port": 1}, "c", "b"]), "changed"),
        (json!(["n", "a", {"port": 1}, "b", "c", null]), "changed"),
    ] {
        let json = json(after);
        assert!(answer(&printed, &json).starts_with(verdict), "{json}");
        assert!(
            answer(read(&json).snapshot(), &printed).starts_with(verdict),
            "{json}"
        );
    }
}

#[test]
fn a_list_that_becomes_an_empty_string_differs_from_one_that_becomes_null() {
    let printed = text(r#"~ v = {; ~ list = [; - "a",; ] -> ""; }"#);
    let json = |after| update(json!({"v": {"list": ["a"]}}), json!({"v": {"list": after}}));
    assert_eq!(answer(&printed, json(json!(""))), "same");
    assert!(answer(&printed, json(json!(null))).starts_with("changed"));
}

#[test]
fn long_number_that_moves_past_a_hidden_object_is_same_in_text_and_json() {
    let printed = text(
        r#"~ v = [; + 1073741824,; "a",; # (1 unchanged element hidden); "b",; - 1073741824,; + "c",; + "d",; ]"#,
    );
    let json = update(
        json!({"v": ["a", {"port": 1}, "b", 1_073_741_824]}),
        json!({"v": [1_073_741_824, "a", {"port": 1}, "b", "c", "d"]}),
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn removed_address_with_a_hidden_twin_is_same_in_text_and_json() {
    let printed =
        text(r#"~ v = [; # (1 unchanged element hidden); "a",; - "10.0.0.7",; + "b",; ]"#);
    let json = update(
        json!({"v": ["10.0.0.7", "a", "10.0.0.7"]}),
        json!({"v": ["10.0.0.7", "a", "b"]}),
    );
    assert_eq!(answer(printed, json), "same");
}

#[test]
fn objects_that_the_text_hides_must_stay_in_their_places_in_json() {
    let printed = text(
        "~ v = [; - {; - port = 1; },; {; port = 2; },; # (2 unchanged elements hidden); {; port = 5; },; + {; + port = 1; },; ]",
    );
    let json = |ports: [u8; 5]| {
        let [old, new] = [[1, 2, 3, 4, 5], ports]
            .map(|ports| json!({"v": ports.map(|port| json!({"port": port}))}));
        update(old, new)
    };
    assert_eq!(answer(&printed, json([2, 3, 4, 5, 1])), "same");
    assert!(answer(&printed, json([2, 4, 3, 5, 1])).starts_with("changed"));
}

#[test]
fn a_format_2_snapshot_of_json_matches_a_list_with_a_repeated_element() {
    let stored = "format = 2\n[[command]]\nname = 'plan'\noutcome = 'succeeded'\nwalks = ['plan']\nwitnessed.attribute = 'document'\n\
        [command.plan.'a_b.c']\nplanned = 'update'\n'attribute v[0].n' = 2\n'attribute v[1].n' = 1\n'attribute v[2].n' = 2\n[end]\n";
    let json = |new: [u8; 3]| {
        update(
            json!({"v": [{"n": 1}, {"n": 2}]}),
            json!({"v": new.map(|n| json!({"n": n}))}),
        )
    };
    assert_eq!(answer(stored, json([2, 1, 2])), "same");
    assert!(answer(stored, json([1, 2, 2])).starts_with("changed"));
}

#[test]
fn a_list_that_is_emptied_keeps_its_old_elements() {
    let emptied = |element: &str| text(&format!("~ v = [; - {element:?},; ]"));
    assert_eq!(
        answer(emptied("a"), emptied("b")),
        "changed at a_b.c: `v (before)` changed: a → b"
    );
}

#[test]
fn a_format_2_snapshot_of_a_replacement_has_no_fact_for_an_emptied_list() {
    let stored = "format = 2\n[[command]]\nname = 'plan'\noutcome = 'succeeded'\nwalks = ['plan']\nwitnessed.attribute = 'plan'\n\
        [command.plan.'a_b.c']\nplanned = 'replace'\n'attribute n' = { from = 1, to = 2 }\n[end]\n";
    let body = "~ n = 1 -> 2 # forces replacement\n~ v = {\n~ l = [\n- \"a\",\n]\n}";
    assert_eq!(
        answer(stored, plan_of(&[("c must be replaced", body)])),
        "same"
    );
}
