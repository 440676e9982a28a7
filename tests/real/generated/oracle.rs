//! What `terraform show -json` says of a plan, against what was read from its log.

use std::collections::BTreeMap;

use serde_json::{Value, json};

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
        let facts = &vertices[address];
        let (read, planned) = (
            facts["planned"].as_str().unwrap_or("no-op"),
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
        if witnessed["attribute"].is_null() || change["after"].is_null() {
            continue;
        }
        let (before, after) = (leaves(change, "before"), leaves(change, "after"));
        for (path, value) in after
            .iter()
            .filter(|(path, value)| before.get(*path) != Some(value))
        {
            let read = &facts[format!("attribute {path}")];
            // An update prints only the elements that change, so their places in a list are not comparable.
            let is_in_edited_list = !before.is_empty()
                && (value.is_array()
                    || path.contains("[0]")
                    || path.contains("[1]")
                    || path.contains("[2]"));
            if !is_in_edited_list && !is_same(read.get("to").unwrap_or(read), value) {
                wrong.push(format!(
                    "{address} {path} is read as {read}, and planned as {value}"
                ));
            }
        }
    }
    wrong
}

fn action(actions: &Value) -> &str {
    match (actions[0].as_str().unwrap(), actions.get(1)) {
        ("delete", Some(_)) => "replace",
        ("create", Some(_)) => "replace (create first)",
        (only, _) => only,
    }
}

fn is_same(read: &Value, planned: &Value) -> bool {
    match (read, planned) {
        (Value::Array(read), Value::Array(planned)) => {
            read.len() == planned.len()
                && read
                    .iter()
                    .zip(planned)
                    .all(|(read, planned)| is_same(read, planned))
        }
        // A plan leaves out most attributes that are null.
        (_, Value::Null) => read.is_null() || read == "‹null›",
        (Value::Object(_), Value::Number(number)) => read["number"] == number.to_string(),
        // A snapshot masks what may have come from an earlier run. Comparing two logs does not.
        _ if ["‹id›", "‹ip›", "‹time›"]
            .iter()
            .any(|mask| read.to_string().contains(mask)) =>
        {
            let (read, planned) = (
                read.get("number").unwrap_or(read).as_str().unwrap(),
                planned.as_str().unwrap_or(""),
            );
            read.split(['‹', '›'])
                .step_by(2)
                .all(|literal| planned.contains(literal))
        }
        (Value::String(read), Value::String(planned)) if planned.contains('\n') => {
            read.trim() == planned.trim()
        }
        _ => read == planned,
    }
}

/// The known values in `input`, by their paths.
fn leaves(change: &Value, side: &str) -> BTreeMap<String, Value> {
    let mut found = BTreeMap::new();
    if !change[side]["input"].is_null() {
        collect(
            "input".to_owned(),
            &change[side]["input"],
            &change[format!("{side}_sensitive")]["input"],
            &change["before_sensitive"]["input"],
            &mut found,
        );
    }
    found
}

fn collect(
    path: String,
    value: &Value,
    sensitive: &Value,
    was_sensitive: &Value,
    found: &mut BTreeMap<String, Value>,
) {
    let document = value
        .as_str()
        .filter(|text| text.starts_with("{\""))
        .and_then(|text| serde_json::from_str::<Value>(text).ok());
    match document.as_ref().unwrap_or(value) {
        _ if *sensitive == true || *was_sensitive == true => {
            drop(found.insert(path, json!("‹sensitive›")))
        }
        Value::Object(fields) => {
            for (key, value) in fields {
                let path = if key.contains(['.', '[', ']', '"']) {
                    format!("{path}[{}]", json!(key))
                } else {
                    format!("{path}.{key}")
                };
                collect(path, value, &sensitive[key], &was_sensitive[key], found);
            }
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (at, item) in items.iter().enumerate() {
                collect(
                    format!("{path}[{at}]"),
                    item,
                    &sensitive[at],
                    &was_sensitive[at],
                    found,
                );
            }
        }
        plain => drop(found.insert(path, plain.clone())),
    }
}
