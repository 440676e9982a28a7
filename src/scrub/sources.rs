//! Secrets from outside the logs: a state, a file of variables, or the environment.

use std::path::Path;

use anyhow::{Context, Result, bail};
use hcl_edit::visit::Visit;
use serde_json::Value;

use crate::redact::{is_secret_field, secret_values};
use crate::run::Traces;

/// What stands for the environment in place of a file.
const ENVIRONMENT: &str = "env";

pub(super) fn secrets(source: &Path) -> Result<Vec<String>> {
    if source == Path::new(ENVIRONMENT) {
        return Ok(in_environment());
    }
    let bytes = std::fs::read(source)?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if !text.trim_start().starts_with('{') {
        // The parser's own message would quote the line, and that holds a secret.
        let body = hcl_edit::parser::parse_body(&text.replace("\r\n", "\n")).map_err(|error| {
            anyhow::anyhow!(
                "line {} is not as in a .tfvars file",
                error.location().line()
            )
        })?;
        let mut strings = Strings(Vec::new());
        strings.visit_body(&body);
        return Ok(strings.0);
    }
    let document: Value = serde_json::from_str(&text).context("its JSON is damaged")?;
    let mut found = Vec::new();
    match document.get("terraform_version") {
        _ if document.get("encrypted_data").is_some() => {
            bail!("the state is encrypted; pass the output of `tofu state pull`")
        }
        Some(_) if document.get("planned_values").is_some() => {
            found.extend(Traces::of_plan(&text)?.secrets)
        }
        Some(_) => in_state(&document, &mut found),
        None => strings(&document, &mut found),
    }
    Ok(found)
}

fn in_environment() -> Vec<String> {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // `PWD` is named like a password.
    let is_secret = |(name, value): &(String, String)| {
        name.starts_with("TF_VAR_")
            || name.starts_with("TF_TOKEN_")
            || is_secret_field(name, value) && !Path::new(value).exists()
    };
    let mut found = Vec::new();
    for (_, value) in variables.filter(is_secret) {
        serde_json::from_str(&value)
            .iter()
            .for_each(|document| strings(document, &mut found));
        found.push(value);
    }
    found
}

/// What the state marks as sensitive, and what is named like a secret. It may be as stored, or as `show -json` prints it.
fn in_state(part: &Value, found: &mut Vec<String>) {
    for values in [&part["attributes"], &part["values"], &part["value"]] {
        found.extend(
            secret_values(&values.clone().into(), &[])
                .into_iter()
                .map(str::to_owned),
        );
    }
    if part["sensitive"] == true {
        strings(&part["value"], found);
    }
    for steps in part["sensitive_attributes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_array)
    {
        let marked = steps.iter().fold(&part["attributes"], |value, step| {
            match step["value"].get("value").unwrap_or(&step["value"]) {
                Value::String(name) => value
                    .get(name)
                    .or(value["value"].get(name))
                    .unwrap_or(&Value::Null),
                index => &value[index.as_u64().unwrap_or(0) as usize],
            }
        });
        strings(
            marked
                .get("value")
                .filter(|_| marked.get("type").is_some())
                .unwrap_or(marked),
            found,
        );
    }
    marked_strings(&part["values"], &part["sensitive_values"], found);
    let fields = part
        .as_object()
        .into_iter()
        .flat_map(|fields| fields.values());
    fields
        .chain(part.as_array().into_iter().flatten())
        .for_each(|inner| in_state(inner, found));
}

fn marked_strings(values: &Value, marks: &Value, found: &mut Vec<String>) {
    match marks {
        Value::Bool(true) => strings(values, found),
        Value::Object(marks) => marks
            .iter()
            .for_each(|(name, marks)| marked_strings(&values[name], marks, found)),
        Value::Array(marks) => marks
            .iter()
            .enumerate()
            .for_each(|(at, marks)| marked_strings(&values[at], marks, found)),
        _ => {}
    }
}

fn strings(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| strings(field, found)),
        _ => {}
    }
}

/// Every string that is a value. Nothing in such a file says which variables are sensitive.
struct Strings(Vec<String>);

impl Visit for Strings {
    fn visit_string(&mut self, text: &hcl_edit::Decorated<String>) {
        self.0.push(text.value().clone());
    }

    fn visit_literal(&mut self, text: &hcl_edit::Spanned<String>) {
        self.0.push(text.value().clone());
    }

    fn visit_object_key(&mut self, _: &hcl_edit::expr::ObjectKey) {}
}
