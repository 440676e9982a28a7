//! Splits error text into separate diagnostics, and finds the vertex that each is about.
//!
//! Terraform 0.11 and earlier print errors as a nested list. Later errors may name their resource
//! only inside the message. A dependency cycle is reduced to its sorted members, so that it reads
//! the same in every run.

use super::{Diagnostic, DiagnosticOrigin, addresses, messages};
use crate::model::Graph;
use crate::model::text::{find_outside_keys, on_one_line, pattern};

/// Splits `2 errors occurred: * a: x * b: y`, however nested. Any other text is one diagnostic.
pub(super) fn split_list(text: &str) -> Vec<Diagnostic> {
    let is_heading = |line: &str| {
        line.ends_with(" occurred:")
            && pattern!(r"[0-9] error(?:s|\(s\))? occurred:$").is_match(line)
    };
    let is_list =
        text.lines().any(|line| is_heading(line.trim())) || text.trim_start().starts_with("* ");
    let mut items: Vec<String> = Vec::new();
    for line in text.lines().map(str::trim).filter(|line| !line.is_empty()) {
        // This fixed paragraph follows the list of a failed apply.
        if line.starts_with("Terraform does not automatically rollback") {
            break;
        }
        if is_heading(line) {
            continue;
        }
        if is_list && let Some(item) = line.strip_prefix("* ") {
            items.push(item.to_owned());
        } else if let Some(item) = items.last_mut() {
            item.extend(["\n", line]);
        } else {
            items.push(line.to_owned());
        }
    }
    items.iter().map(|item| from_item(item)).collect()
}

/// Strips a leading `2 errors occurred: * `, so that a provider's list starts at its first error.
pub(super) fn without_count(text: &str) -> &str {
    match pattern!(r"^[0-9]+ errors? occurred:\s+\* ").find(text) {
        Some(count) => &text[count.end()..],
        None => text,
    }
}

/// Parses one error of a list, which can start with several addresses, each followed by a colon.
fn from_item(mut text: &str) -> Diagnostic {
    let mut vertex = None;
    while let Some((name, rest)) = split_address(text) {
        // Keep the first address, which is the one that has the module path.
        vertex = vertex.or(Some(name.to_owned()));
        text = rest;
    }
    let (summary, detail) = text.split_once('\n').unwrap_or((text, ""));
    Diagnostic {
        vertex,
        summary: summary.into(),
        detail: detail.to_owned(),
        ..Diagnostic::default()
    }
}

/// Splits `a_b.c: message`, if the text before the colon is an address.
fn split_address(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.split_at(find_outside_keys(text, b':')?);
    // A resource type has an underscore, which rules out a file name such as `main.tf`.
    let is_address = (name.contains('_') && addresses::is_instance_address(name))
        || pattern!(
            r"^(?:module\.[-0-9A-Za-z_]+\.)*(?:provider|output|var|local|data)\.[-0-9A-Za-z_.]+$"
        )
        .is_match(name);
    if !is_address {
        return None;
    }
    Some((name, rest.strip_prefix(": ")?))
}

/// Fills in the vertex from the message if no `with ADDRESS,` line gave it, and sorts the members
/// of a `Cycle: ` error.
pub(super) fn named(mut diagnostic: Diagnostic) -> Diagnostic {
    diagnostic.vertex = diagnostic
        .vertex
        .or_else(|| vertex_named_in(&diagnostic.summary, &diagnostic.detail));
    if let Some(members) = cycle_members(&diagnostic.summary) {
        diagnostic.summary = ecow::eco_format!("Cycle: {}", members.join(", "));
    }
    diagnostic
}

/// Uses the log's dump of an invalid graph to rebuild the `Cycle: ...` error that the user saw. The
/// dump lists each vertex, then its dependencies, indented.
pub(super) fn of_invalid_graph(dump: &str) -> Diagnostic {
    let mut edges = Vec::new();
    let mut from = "";
    // The first line is the record's own message.
    for line in dump.lines().skip(1) {
        match line.strip_prefix("  ") {
            Some(to) => edges.push((from, to)),
            None => from = line,
        }
    }
    let members = Graph::new(edges).in_cycles();
    let summary = if members.is_empty() {
        messages::INVALID_GRAPH.to_owned()
    } else {
        format!("Cycle: {}", members.join(", "))
    };
    named(Diagnostic {
        origin: DiagnosticOrigin::Logged,
        summary: summary.into(),
        ..Diagnostic::default()
    })
}

/// The vertex that an error's text names: the first resource instance in a cycle, the instance in
/// `When applying changes to ADDRESS`, or a module or provider that could not be installed.
fn vertex_named_in(summary: &str, detail: &str) -> Option<String> {
    if let Some(members) = cycle_members(summary) {
        return members
            .into_iter()
            .find(|member| addresses::is_instance_address(member))
            .map(str::to_owned);
    }
    // Up to 0.13, a logged error has its detail on the summary's line, so search both.
    let message = on_one_line(&format!("{summary} {detail}"));
    if let Some(lead) =
        pattern!(" When (?:applying changes to|expanding the plan for) ").find(&message)
    {
        let rest = &message[lead.end()..];
        let end = find_outside_keys(rest, b' ').unwrap_or(rest.len());
        return Some(rest[..end].trim_end_matches(',').to_owned());
    }
    if summary.contains("module")
        && let Some(call) = pattern!(r#"(?:for|download) module "([-\w]+)""#).captures(&message)
    {
        return Some(format!("module.{}", &call[1]));
    }
    let install_errors = [
        "Failed to query available provider",
        "Failed to install provider",
        "Incompatible provider version",
    ];
    if !install_errors
        .iter()
        .any(|start| summary.starts_with(start))
    {
        return None;
    }
    // `rovider` matches both `Provider` and `provider`.
    let source =
        pattern!(r"(?:rovider|installing) ([-0-9A-Za-z_./]+/[-0-9A-Za-z_]+)").captures(&message)?;
    Some(format!("provider.{}", addresses::provider_name(&source[1])))
}

/// The members of a cycle, sorted: Terraform starts its list at an arbitrary member.
fn cycle_members(summary: &str) -> Option<Vec<&str>> {
    let mut members: Vec<_> = summary.strip_prefix("Cycle: ")?.split(", ").collect();
    members.sort_unstable();
    Some(members)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_lists_give_one_problem_for_each_leaf() {
        let text = "2 error(s) occurred:\n\n* a_b.c[1]: 1 error(s) occurred:\n\n* a_b.c.1: denied: no\n{\"code\": 403}\n* provider.x: down";
        let found: Vec<_> = split_list(text)
            .into_iter()
            .map(|it| (it.vertex.unwrap(), it.summary, it.detail))
            .collect();
        let expected = [
            ("a_b.c.1", "denied: no", "{\"code\": 403}"),
            ("provider.x", "down", ""),
        ];
        assert_eq!(
            found,
            expected.map(|(a, b, c)| (a.to_owned(), b.into(), c.to_owned()))
        );
    }

    #[test]
    fn a_file_name_is_not_an_address() {
        assert_eq!(split_list("main.tf: no such file")[0].vertex, None);
    }
}
