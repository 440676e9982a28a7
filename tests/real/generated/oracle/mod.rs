//! Checks the snapshot of a plan's log against `terraform show -json` for the same plan. It shares
//! no code with tflogdiff, so that one bug cannot affect both sides.
//!
//! `truth.rs` checks that each fact in the snapshot is true, and `coverage.rs` checks that each
//! edit in the plan has a fact.

mod coverage;
mod facts;
mod planned;
mod truth;

use serde_json::Value;

use self::facts::{Fact, Step};
use self::planned::Planned;

/// Every way in which the snapshot of a plan's log disagrees with the plan.
pub fn disagreements(snapshot: &str, plan: &Value) -> Vec<String> {
    let snapshot = serde_json::to_value(snapshot.parse::<toml::Table>().unwrap()).unwrap();
    let (witnessed, vertices) = (
        &snapshot["command"][0]["witnessed"],
        &snapshot["command"][0]["plan"],
    );
    let mut wrong = Vec::new();
    let changes = plan["resource_changes"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["mode"] == "managed");
    for (address, change) in changes.map(|it| (it["address"].as_str().unwrap(), &it["change"])) {
        let table = &vertices[address];
        let (read, planned) = (
            table["planned"].as_str().unwrap_or("no-op"),
            action(&change["actions"]),
        );
        if !witnessed["planned"].is_null()
            && read != planned
            && !(read.contains("either") && planned.starts_with("replace"))
        {
            wrong.push(format!(
                "{address} is read as {read}, and planned as {planned}"
            ));
        }
        if witnessed["attribute"].is_null() || change["after"].is_null() || planned == "no-op" {
            continue;
        }
        let facts = Fact::all_in(table);
        let old = Planned::new(&change["before"], &Value::Null, &change["before_sensitive"]);
        let new = Planned::new(
            &change["after"],
            &change["after_unknown"],
            &change["after_sensitive"],
        );
        for fact in facts.iter().filter(|fact| !truth::holds(fact, &old, &new)) {
            wrong.push(format!("{address} has the untrue fact {}", fact.text));
        }
        for lost in coverage::edits_without_facts(&facts, &old, &new) {
            wrong.push(format!("{address} has no fact that {lost}"));
        }
    }
    wrong
}

/// JSON pointers to the new values of a resource that its plan's text hides because the old ones
/// were sensitive. [`disagreements`] checks that they were.
pub fn hidden_by_old_secrets(snapshot: &str, address: &str) -> Vec<String> {
    let snapshot = serde_json::to_value(snapshot.parse::<toml::Table>().unwrap()).unwrap();
    let segment = |step: &Step| match step {
        Step::Name(name) => Some(format!("/{}", name.replace('/', "~1"))),
        Step::Index(index) => Some(format!("/{index}")),
        _ => None,
    };
    let facts = Fact::all_in(&snapshot["command"][0]["plan"][address]);
    facts
        .iter()
        .filter(|fact| fact.new["untyped"] == "no longer sensitive")
        .filter_map(|fact| fact.path.split_last()?.1.iter().map(segment).collect())
        .collect()
}

fn action(actions: &Value) -> &str {
    match (actions[0].as_str().unwrap(), actions.get(1)) {
        ("delete", Some(_)) => "replace",
        ("create", Some(_)) => "replace (create first)",
        (only, _) => only,
    }
}
