//! Finds the plans in a file of JSON.
//!
//! `terragrunt run --all -- show -json PLAN` prints one plan for each unit, and a CI system may
//! print lines of its own before, between and after them.

use anyhow::{Context, Result, bail};
use serde_json::value::RawValue;

use crate::model::text::{head, pattern};
use crate::parse::terraform::ui;

pub(super) const DAMAGED: &str =
    "its JSON is cut off or damaged; run `terraform show -json PLAN` again";

/// How far into a file its first plan may start.
const MAX_START_LEN: usize = 2 << 10;

/// Where the first plan in `text` starts. Its first key is `format_version`, unless `jq -S` has
/// sorted the keys.
pub(super) fn find_start(text: &str) -> Option<usize> {
    let opening = pattern!(
        r#"\{\s*"(?:format_version"\s*:\s*"|action_invocations"|applyable"|checks"|complete"|configuration")"#
    );
    Some(opening.find(text)?.start())
}

/// Whether a file starts with a plan's JSON. The Terraform wrapper of GitHub Actions may print a
/// `[command]...` line before the JSON.
pub(crate) fn is_document(text: &str) -> bool {
    let start = head(text, MAX_START_LEN);
    start.contains('{')
        && find_start(start)
            .is_some_and(|at| pattern!(r"\A\s*(?:\[command\].*\n)?\z").is_match(&start[..at]))
}

/// The JSON text of each plan. Fails if other Terraform output or other JSON is mixed in.
pub(super) fn documents(text: &str) -> Result<Vec<&str>> {
    let mut documents = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let start = find_start(rest).unwrap_or(rest.len());
        let (before, json) = rest.split_at(start);
        if before.lines().any(is_unsafe_to_skip) {
            bail!(
                "it holds a plan's JSON, then other output of Terraform or other JSON; pass the plan's JSON alone"
            );
        }
        // GitHub's wrapper prints the output again, as in `::debug::stdout: {...}`.
        let is_copy = before.rsplit('\n').next().is_some_and(is_runner_command);
        if json.is_empty() || is_copy {
            rest = json.split_once('\n').map_or("", |(_, rest)| rest);
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>();
        // Parse one JSON value, only to find where it ends. The value can be missing or invalid.
        values.next().context(DAMAGED)?.context(DAMAGED)?;
        let (document, after) = json.split_at(values.byte_offset());
        documents.push(document);
        rest = after;
    }
    Ok(documents)
}

/// Whether a line is an instruction to a CI runner, such as `::debug::...` or `##[group]...`.
fn is_runner_command(line: &str) -> bool {
    line.starts_with("::") || line.starts_with("##[")
}

/// Whether a line outside the plans is Terraform's output or other JSON. Skipping it could hide a
/// change or an error.
fn is_unsafe_to_skip(line: &str) -> bool {
    line.starts_with(['{', '}']) || ui::is_terraform_output(line)
}
