//! Finds secrets outside the logs: a state, a plan's JSON, a `.tfvars` or `.env` file, or the
//! environment.
//!
//! A log does not always show that a value is secret. The user can name such a source, and `scrub`
//! then replaces its secrets wherever they occur.

use std::path::Path;

use anyhow::{Context, Result, bail};
use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;
use hcl_edit::visit::Visit;
use serde_json::Value;

use crate::model::redact::{marked_values, secret_values};
use crate::model::text::{Tree, pattern};
use crate::parse::run::ParsedLog;

/// The secrets in a file. Its `path` is used only to see whether it is named like a `.env` file.
pub(crate) fn in_file(path: &Path, content: &[u8]) -> Result<Vec<String>> {
    let text = encoding_rs::UTF_8.decode(content).0;
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // Empty input is what `<(terraform state pull)` gives when that command fails.
    if text.trim().is_empty() {
        bail!("it is empty");
    }
    if text.trim_start().starts_with('{') {
        in_json(&text)
    } else {
        in_assignments(&text, path)
    }
}

fn in_json(text: &str) -> Result<Vec<String>> {
    let document: Value = serde_json::from_str(text).context("its JSON is damaged")?;
    if document.get("encrypted_data").is_some() {
        bail!("the state is encrypted; pass the output of `tofu state pull`");
    }
    let mut found = Vec::new();
    let is_state_or_plan = document.get("terraform_version").is_some();
    if !is_state_or_plan {
        // Other JSON, such as a `.tfvars.json` file, does not say what is sensitive. All of its
        // strings count as secrets.
        strings(&document, &mut found);
        return Ok(found);
    }
    let is_plan = document.get("planned_values").is_some();
    if is_plan {
        found.extend(ParsedLog::of_plan(text)?.secrets.known);
    }
    let document = Tree::from(document);
    // First the values that Terraform marks as sensitive, then those in fields that look secret.
    found.extend(marked_values(&document));
    let extra_secret_fields = [];
    found.extend(
        secret_values(&document, &extra_secret_fields)
            .into_iter()
            .map(str::to_owned),
    );
    Ok(found)
}

/// The values in a `.tfvars` or `.env` file. Neither says which are sensitive, so all count as
/// secrets.
fn in_assignments(text: &str, path: &Path) -> Result<Vec<String>> {
    let mut found = Strings(Vec::new());
    let body = hcl_edit::parser::parse_body(text);
    if let Ok(body) = &body {
        found.visit_body(body);
        // A `.env` line such as `LICENCE=word` also parses as HCL, but there `word` is a variable
        // and not a string, so it would be missed. The HCL values are enough only if nothing
        // suggests a `.env` file.
        let is_named_env = path
            .file_name()
            .is_some_and(|name| name.to_string_lossy().split('.').any(|part| part == "env"));
        if has_only_constants(body) && !is_named_env {
            return Ok(found.0);
        }
    }
    // Try the text as a `.env` file. If it also parsed as HCL, the values of both readings count.
    match (in_dotenv(text), body) {
        (Some(values), _) => Ok([found.0, values].concat()),
        // Give only the line number. The parser's message would quote the line, and so a secret.
        (None, Err(error)) => bail!(
            "line {} is not as in a .tfvars or .env file",
            error.location().line()
        ),
        (None, Ok(body)) if has_only_constants(&body) => Ok(found.0),
        (None, Ok(_)) => bail!("it has values that are neither quoted nor as in a .env file"),
    }
}

/// False if any value is an HCL expression such as `word`, `a.b`, `a+b` or `a?b:c`. Such a value
/// may really be an unquoted string in a `.env` file.
fn has_only_constants(body: &Body) -> bool {
    body.attributes().all(|attribute| {
        !matches!(
            attribute.value,
            Expression::Variable(_)
                | Expression::Traversal(_)
                | Expression::BinaryOp(_)
                | Expression::Conditional(_)
        )
    })
}

/// The values in a `.env` file, or `None` if a line is neither `NAME=value` nor a comment.
///
/// Tools disagree about quotes and comments in such a file, so an unquoted value counts both as it
/// is written and as a shell reads it.
fn in_dotenv(text: &str) -> Option<Vec<String>> {
    // A comment or an assignment. Group 1 is the value, which can span lines if it is quoted.
    let line = pattern!(
        r#"(?m)^[ \t]*(?:#.*|(?:export +)?[A-Za-z_][-.0-9A-Za-z_]*[ \t]*=[ \t]*((?:"(?:[^"\\]|\\.)*"|'[^']*')?.*))"#
    );
    if !line.replace_all(text, "").trim().is_empty() {
        return None;
    }
    let mut values = Vec::new();
    for written in line.captures_iter(text).filter_map(|found| found.get(1)) {
        let written = written.as_str().trim();
        if !written.starts_with(['"', '\'']) {
            values.push(written.to_owned());
        }
        values.extend(shlex::split(written).map(|words| words.join(" ")));
    }
    Some(values)
}

/// The secrets in an environment variable's value: all of it, and each string in it if it is JSON.
pub(crate) fn in_variable(value: String) -> Vec<String> {
    let mut found = Vec::new();
    if let Ok(document) = serde_json::from_str(&value) {
        strings(&document, &mut found);
    }
    found.push(value);
    found
}

fn strings(value: &Value, found: &mut Vec<String>) {
    match value {
        Value::String(text) => found.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| strings(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| strings(field, found)),
        _ => {}
    }
}

/// Collects every string in an HCL body, except for object keys.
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
