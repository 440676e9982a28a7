//! The JSON of a saved plan as one side.

use serde_json::{Value, json};

use crate::common::Folder;
use crate::gate::{QUIET, plan};
use crate::logs::{answer, report};

fn document(changes: Value) -> String {
    json!({"format_version": "1.2", "terraform_version": "1.7.5", "planned_values": {}, "resource_changes": changes})
        .to_string()
}

fn update(before: Value, after: Value) -> String {
    document(
        json!([{"address": "a_b.c", "change": {"actions": ["update"], "before": before, "after": after}}]),
    )
}

#[test]
fn json_and_text_of_one_plan_agree_and_each_value_counts() {
    let text = plan("c will be updated in-place");
    assert_eq!(
        answer(
            &text,
            update(
                json!({"size": 2, "name": "n"}),
                json!({"size": 1, "name": "n"})
            )
        ),
        "same"
    );
    assert_eq!(
        answer(&text, update(json!({"size": 2}), json!({"size": 3}))),
        "changed at a_b.c: `size` changed: 1 → 3"
    );
    assert_eq!(
        answer(
            &text,
            update(
                json!({"size": 2, "name": "n"}),
                json!({"size": 1, "name": "m"})
            )
        ),
        "changed at a_b.c: `name` added: m"
    );
    assert!(
        answer(QUIET, update(json!({"size": 2}), json!({"size": 1})))
            .ends_with("no change → update")
    );
}

#[test]
fn an_edited_list_is_compared_between_documents_and_admitted_against_text() {
    let with = |port: u32| {
        update(
            json!({"rule": [{"port": 1}, {"port": 2}]}),
            json!({"rule": [{"port": 1}, {"port": port}]}),
        )
    };
    assert_eq!(
        answer(with(3), with(4)),
        "changed at a_b.c: `rule[1].port` changed: 3 → 4"
    );
    let text = plan("c will be updated in-place")
        .replace("~ size = 2 -> 1", "~ rule {\n~ port = 2 -> 3\n}");
    let report = report(text, with(3));
    assert_eq!(report["verdict"], "same");
    assert!(report["not_compared"].to_string().contains("edited list"));
}

#[test]
fn reasons_and_lines_are_read_and_sensitive_values_stay_hidden() {
    let change = json!({
        "actions": ["delete", "create"], "replace_paths": [["zone"]],
        "before": {"zone": "a", "pin": "plum-tree-9"}, "before_sensitive": {"pin": true},
        "after": {"zone": "b", "copy": "is plum-tree-9"},
    });
    let replaced: Value =
        serde_json::from_str(&document(json!([{"address": "a_b.c", "change": change}]))).unwrap();
    let report = report(QUIET, format!("{replaced:#}"));
    assert_eq!(
        report["divergence"]["because"][0],
        json!({"kind": "forces_replacement", "subject": "zone"})
    );
    assert_eq!(report["divergence"]["bad_line"], 6);
    let snapshot = crate::logs::read(replaced.to_string()).snapshot();
    assert!(
        snapshot.contains("is ‹secret›") && !snapshot.contains("plum"),
        "{snapshot}"
    );
}

#[test]
fn what_is_no_whole_plan_is_named() {
    let whole = document(json!([]));
    let folder = Folder::with(&[
        ("good.log", QUIET),
        (
            "errored.json",
            &whole.replace("\"planned", "\"errored\":true,\"planned"),
        ),
        ("cut.json", &whole[..60]),
        ("state.json", &whole.replace("planned_values", "values")),
        (
            "wrapped.json",
            &format!(
                "[command]/bin/terraform-bin show -json plan\n{whole}\n::debug::exitcode: 0\n"
            ),
        ),
    ]);
    let mut saved = zip::ZipWriter::new(std::fs::File::create(folder.path("saved")).unwrap());
    saved
        .start_file("tfplan", zip::write::SimpleFileOptions::default())
        .unwrap();
    saved.finish().unwrap();
    folder
        .run("good.log errored.json")
        .is(1, &["regressed", "the plan is incomplete"]);
    folder
        .run("good.log cut.json")
        .is(2, &["cut off or damaged"]);
    folder
        .run("good.log state.json")
        .is(2, &["the JSON of a state"]);
    folder.run("good.log wrapped.json").is(0, &[]);
    folder
        .run("good.log saved")
        .is(2, &["terraform show -json"]);
}
