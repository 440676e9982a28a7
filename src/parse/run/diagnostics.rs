//! Merges the diagnostics in a `CommandLog` into one entry for each error.
//!
//! One error can be reported in up to four ways: in a record of the provider (`Provider`), in
//! Terraform's record for the vertex that failed (`Logged`), again for each block or module around
//! that vertex, and on the terminal (`Shown`). Each report has something that the others lack, such
//! as the address or the detail.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`. To place an error is to find its vertex. `is_guess` marks a vertex that was inferred
//! only from the order of the lines.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::Call;
use super::command_log::{CommandLog, LocatedDiagnostic, Vertex, VertexId};
use crate::model::Walk;
use crate::model::text::{first_line, on_one_line};
use crate::parse::providers::BACKEND;
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, Milestone, messages, stack_frames};

/// How many errors each search by text looks at. Those searches run once for every error, so
/// without a limit their time would grow with the square of the number of errors.
const MAX_MATCHED_BY_TEXT: usize = 200;

/// The command's errors, once each, combining what the log and the terminal say about them.
pub(super) fn errors(log: &CommandLog) -> Vec<LocatedDiagnostic> {
    // A provider also logs the errors that an acceptance test expects. `go test` prints only those
    // that failed the test, and so do the framework's own records.
    if log.is_acceptance_test() {
        let mut errors = distinct(log, log.errors_from(DiagnosticOrigin::Shown));
        if errors.is_empty() {
            errors = distinct(log, log.errors_from(DiagnosticOrigin::Logged));
        }
        return errors
            .into_iter()
            .map(|error| placed(log, error.clone()))
            .collect();
    }
    // A test can expect a vertex to fail, so among a test's logged errors only those of a `run`
    // block count.
    let is_real_failure = |error: &&LocatedDiagnostic| {
        !log.is_test()
            || error
                .vertex
                .is_some_and(|vertex| log.address(vertex).starts_with("run."))
    };
    let logged = distinct(
        log,
        log.errors_from(DiagnosticOrigin::Logged)
            .filter(is_real_failure),
    );
    let mut errors: Vec<_> = logged.into_iter().cloned().collect();
    let only_printed = merge_printed(log, &mut errors);
    add_provider_details(log, &mut errors);
    errors.extend(only_printed);
    place_by_quoted_ids(log, &mut errors);
    place_at_only_unfinished(log, &mut errors);

    if errors.is_empty() {
        errors.extend(backend_error(log));
    }
    // Fall back on the errors that providers logged. Terraform 0.14 to 1.0 logs no errors itself,
    // and some logs hold only the lines of providers.
    if errors.is_empty() && !log.is_test() {
        let of_providers = log.errors_from(DiagnosticOrigin::Provider);
        errors.extend(of_providers.map(|error| with_owner(log, error.clone())));
    }
    errors
}

/// Gives each logged error the fuller text that the terminal shows for it. Returns the printed
/// errors that match no logged one.
fn merge_printed(log: &CommandLog, logged: &mut [LocatedDiagnostic]) -> Vec<LocatedDiagnostic> {
    let mut by_vertex: HashMap<Option<VertexId>, Vec<usize>> = HashMap::default();
    for (index, error) in logged.iter().enumerate() {
        by_vertex.entry(error.vertex).or_default().push(index);
    }
    let mut only_printed = Vec::new();
    let mut is_matched = vec![false; logged.len()];
    for shown in distinct(log, log.errors_from(DiagnosticOrigin::Shown)) {
        // Try the logged errors at the same vertex first, then the others.
        let at_same_vertex = by_vertex.get(&shown.vertex).into_iter().flatten().copied();
        let mut candidates = at_same_vertex.chain(0..logged.len().min(MAX_MATCHED_BY_TEXT));
        let fits =
            |index: &usize| !is_matched[*index] && is_same_error(log, &logged[*index], shown);
        let Some(index) = candidates.find(fits) else {
            only_printed.push(placed(log, shown.clone()));
            continue;
        };
        is_matched[index] = true;
        let error = &mut logged[index];
        error.diagnostic = shown.diagnostic.clone();
        if shown.vertex.is_some() {
            error.vertex = shown.vertex;
            error.is_guess = false;
        }
    }
    only_printed
}

/// Fills in an error's missing detail from the provider's errors that have the same summary. Those
/// errors must all agree on the detail. Only the first `MAX_MATCHED_BY_TEXT` details are compared.
fn add_provider_details(log: &CommandLog, errors: &mut [LocatedDiagnostic]) {
    let mut details_by_summary: HashMap<&str, Vec<&String>> = HashMap::default();
    for error in log.errors_from(DiagnosticOrigin::Provider) {
        let summary = first_line(&error.diagnostic.summary);
        details_by_summary
            .entry(summary)
            .or_default()
            .push(&error.diagnostic.detail);
    }
    for error in errors
        .iter_mut()
        .filter(|it| it.diagnostic.detail.is_empty())
    {
        if let Some(details) = details_by_summary.get(error.diagnostic.summary.as_str())
            && let Ok(detail) = details.iter().take(MAX_MATCHED_BY_TEXT).all_equal_value()
        {
            error.diagnostic.detail.clone_from(detail);
        }
    }
}

/// Finds the vertex of errors that name neither a vertex nor a block, from the ids in their
/// messages.
fn place_by_quoted_ids(log: &CommandLog, errors: &mut [LocatedDiagnostic]) {
    let unplaced = errors.iter_mut().filter(|error| {
        error.diagnostic.block.is_none() && (error.vertex.is_none() || error.is_guess)
    });
    for error in unplaced.take(MAX_MATCHED_BY_TEXT) {
        if let Some(vertex) = by_quoted_id(log, &error.diagnostic) {
            error.vertex = Some(vertex);
            error.is_guess = false;
        }
    }
}

/// Gives an apply's only error to the only change that began and did not end. Only terminal output
/// shows the end of each change.
fn place_at_only_unfinished(log: &CommandLog, errors: &mut [LocatedDiagnostic]) {
    let [error] = errors else {
        return;
    };
    let is_unplaced = error.vertex.is_none() && error.diagnostic.block.is_none();
    if !is_unplaced
        || !log.has_ui()
        || log.has(Milestone::Interrupted)
        || log.has(Milestone::StateLost)
    {
        return;
    }
    let unfinished = log
        .leaves()
        .filter(|(.., vertex)| has_unfinished_change(vertex));
    error.vertex = unfinished.map(|(id, ..)| id).exactly_one().ok();
}

/// A visit is busy from a line such as `Destroying...` until the line that ends the work.
fn has_unfinished_change(vertex: &Vertex) -> bool {
    let last = vertex.visits.last();
    last.is_some_and(|visit| visit.is_busy && visit.walk.phase() == Walk::Apply)
}

/// The instance that began a change, never finished it, and has its id in the error's message.
/// `None` unless there is exactly one.
fn by_quoted_id(log: &CommandLog, diagnostic: &Diagnostic) -> Option<VertexId> {
    let is_separator = |c: char| c.is_whitespace() || "()[]\"',;".contains(c);
    let words: HashSet<_> = [diagnostic.summary.as_str(), &diagnostic.detail]
        .into_iter()
        .flat_map(|text| text.split(is_separator))
        .map(|word| word.trim_end_matches([':', '.']))
        .collect();
    let quoted = log.leaves().filter(|(.., vertex)| {
        has_unfinished_change(vertex)
            && log.old_id(vertex).is_some_and(|(id, _)| words.contains(id))
    });
    quoted.map(|(id, ..)| id).exactly_one().ok()
}

/// An error for a request to the state backend that failed on its last attempt. Only requests after
/// the start of the last walk count. Terraform logs no error of its own for such a failure.
fn backend_error(log: &CommandLog) -> Option<LocatedDiagnostic> {
    let last_walk_line = log.walks.last().map_or(0, |span| span.line);
    let calls = log
        .calls
        .iter()
        .rev()
        .filter(|call| call.source.provider == BACKEND && call.line > last_walk_line);
    let mut seen = HashSet::default();
    // It is normal for a state or lock to be missing (404) or empty (416, to a request for a range
    // of bytes), and for listing the workspaces to be denied.
    let is_routine =
        |call: &Call| matches!(call.status, Some(404 | 416)) || call.operation.starts_with("List");
    let mut last_tries = calls.filter(|call| seen.insert((&call.operation, call.request.path())));
    let call = last_tries.find(|call| call.has_failed() && !is_routine(call))?;
    let logged = log.diagnostics.iter().rfind(|it| {
        it.diagnostic.origin == DiagnosticOrigin::Backend && it.diagnostic.rpc == call.source.rpc
    });
    let diagnostic = match logged {
        Some(logged) => logged.diagnostic.clone(),
        None => Diagnostic {
            origin: DiagnosticOrigin::Backend,
            summary: call.title().into(),
            rpc: call.source.rpc.clone(),
            ..Diagnostic::default()
        },
    };
    Some(LocatedDiagnostic {
        line: call.response_line.unwrap_or(call.line),
        walk: call.walk,
        diagnostic,
        ..LocatedDiagnostic::default()
    })
}

/// Drops exact repeats, unless each may stand for another instance. Also drops two kinds of copy
/// among logged errors with the same summary:
/// - an error with no vertex, or a guessed one, if another error names its vertex;
/// - an error at a block, such as `a_b.c`, if one of its instances, such as `a_b.c[0]`, has it too.
fn distinct<'a>(
    log: &'a CommandLog,
    errors: impl Iterator<Item = &'a LocatedDiagnostic>,
) -> Vec<&'a LocatedDiagnostic> {
    let errors: Vec<_> = errors.collect();
    let summary = |error: &'a LocatedDiagnostic| error.diagnostic.summary.as_str();
    let summaries_with_vertex: HashSet<&str> = errors
        .iter()
        .filter(|error| error.vertex.is_some() && !error.is_guess)
        .map(|error| summary(error))
        .collect();
    let vertex_summaries = errors
        .iter()
        .filter_map(|error| Some((error.vertex?, summary(error))));
    let instance_summaries_by_block: HashSet<_> = vertex_summaries
        .filter(|(vertex, _)| log.block_of(*vertex) != *vertex)
        .map(|(vertex, summary)| (log.block_of(vertex), summary))
        .collect();

    let mut seen = HashSet::default();
    let is_kept = |error: &&'a LocatedDiagnostic| {
        let is_logged = error.diagnostic.origin == DiagnosticOrigin::Logged;
        let is_vaguer = is_logged
            && (error.is_guess || error.vertex.is_none())
            && summaries_with_vertex.contains(summary(error));
        let is_parents_copy = is_logged
            && error.vertex.is_some_and(|vertex| {
                instance_summaries_by_block.contains(&(vertex, summary(error)))
            });
        // Two errors that Terraform did not log, such as printed ones, are also distinct if they
        // differ in their detail or in the source lines that they quote.
        let detail = (!is_logged).then_some((&error.diagnostic.detail, &error.diagnostic.source));
        // An error in the configuration names no instance, and is printed for each that fails.
        let is_per_instance = error.vertex.is_none()
            && !error.diagnostic.expression.is_empty()
            && !log.is_acceptance_test();
        let is_first = seen.insert((error.vertex, summary(error), detail));
        !is_vaguer && !is_parents_copy && (is_first || is_per_instance)
    };
    errors.into_iter().filter(is_kept).collect()
}

fn is_same_error(log: &CommandLog, logged: &LocatedDiagnostic, shown: &LocatedDiagnostic) -> bool {
    // For a few errors, such as `Graph validation failed`, Terraform logs one text and prints
    // another. The texts cannot be compared, so such a logged error matches any printed one.
    if messages::is_placeholder(&logged.diagnostic.summary) {
        return true;
    }
    if !logged.is_guess && !could_be_same_vertex(log, logged, shown) {
        return false;
    }
    if logged.diagnostic.summary == shown.diagnostic.summary {
        return true;
    }
    // Before 0.14 the logged line is the summary and the detail run together.
    let logged = on_one_line(&logged.diagnostic.summary);
    let shown = on_one_line(first_line(&shown.diagnostic.summary));
    logged.contains(&shown) || shown.contains(&logged)
}

fn could_be_same_vertex(
    log: &CommandLog,
    logged: &LocatedDiagnostic,
    shown: &LocatedDiagnostic,
) -> bool {
    match (logged.vertex, shown.vertex, &shown.diagnostic.block) {
        (Some(logged), Some(shown), _) => logged == shown || logged == log.block_of(shown),
        (Some(logged), None, Some(block)) => is_in_block(log, log.block_of(logged), block),
        _ => true,
    }
}

/// Whether `vertex` is the block named `block`, which holds an error's source lines. If `block` is
/// a module call, any vertex inside that module counts too.
fn is_in_block(log: &CommandLog, vertex: VertexId, block: &str) -> bool {
    log.local_part(vertex) == block
        || (block.starts_with("module.") && log.address(vertex).contains(block))
}

/// Fills in the vertex of a printed diagnostic from the block in its source snippet, if exactly one
/// block has that name. Also guesses its walk, if the log shows none.
pub(super) fn placed(log: &CommandLog, mut shown: LocatedDiagnostic) -> LocatedDiagnostic {
    if let (None, Some(block)) = (shown.vertex, &shown.diagnostic.block) {
        let blocks = log.blocks().filter(|id| log.local_part(*id) == block);
        shown.vertex = blocks.exactly_one().ok();
    }
    // `Planning failed.` (`PartialPlan`) begins a walk, but can come after the plan's errors.
    let shows_no_walk =
        log.walks.is_empty() || (shown.walk == Walk::Setup && log.has(Milestone::PartialPlan));
    // `tool` comes from the version header, which plain terminal output lacks.
    let is_terminal_output_only = shows_no_walk && log.tool.is_none();
    // Unless the detail indicates a walk, assume that an error in the configuration was found while
    // planning.
    if is_terminal_output_only && shown.diagnostic.block.is_some() {
        shown.walk = stack_frames::walk_of_call(&shown.diagnostic.detail).unwrap_or(Walk::Plan);
    }
    shown
}

/// Places a provider's error at the instance that made the last HTTP call of the same RPC.
fn with_owner(log: &CommandLog, mut error: LocatedDiagnostic) -> LocatedDiagnostic {
    error.vertex = log
        .calls
        .iter()
        .rfind(|call| call.source.rpc.is_some() && call.source.rpc == error.diagnostic.rpc)
        .and_then(|call| call.owner);
    error
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::{command_log, with_header};

    /// Each error of an apply with these lines, as `vertex: summary: detail`.
    fn errors(lines: &str) -> Vec<String> {
        let lines = format!("[DEBUG] Starting graph walk: walkApply\n{lines}");
        let log = command_log(&with_header("apply", &lines));
        let mut found = Vec::new();
        for error in super::errors(&log) {
            let vertex = error.vertex.map_or("-", |id| log.address(id));
            found.push(format!(
                "{vertex}: {}: {}",
                error.diagnostic.summary, error.diagnostic.detail
            ));
        }
        found
    }

    #[test]
    fn the_reports_of_one_error_become_one_entry() {
        let logged = r#"[ERROR] vertex "a_b.c[0]" error: Denied"#;
        let by_block = r#"[ERROR] vertex "a_b.c (expand)" error: Denied"#;
        let by_provider = "[ERROR] provider.terraform-provider-a_v1.0.0: Response contains error diagnostic: \
             diagnostic_severity=ERROR diagnostic_summary=Denied diagnostic_detail=\"No role.\" tf_req_id=1";
        let printed = "\nError: Denied\n\n|  with a_b.c[0],\n\nAsk for access.";
        for (reports, expected) in [
            (&[logged, by_block][..], "a_b.c[0]: Denied: "),
            (&[by_provider, logged], "a_b.c[0]: Denied: No role."),
            (
                &[by_provider, logged, by_block, printed],
                "a_b.c[0]: Denied: Ask for access.",
            ),
            (&[by_provider], "-: Denied: No role."),
        ] {
            assert_eq!(errors(&reports.join("\n")), [expected], "{reports:?}");
        }
    }

    #[test]
    fn the_same_message_at_two_instances_stays_two_errors() {
        let lines = r#"[ERROR] vertex "a_b.c[0]" error: Denied
                       [ERROR] vertex "a_b.c[1]" error: Denied"#;
        assert_eq!(errors(lines), ["a_b.c[0]: Denied: ", "a_b.c[1]: Denied: "]);
    }

    #[test]
    fn an_error_that_quotes_the_id_of_an_unfinished_destroy_gets_that_instance() {
        let lines = "a_b.c: Destroying... [id=sg-0a1b2c]
                     a_b.d: Destroying... [id=sg-9f8e7d]

                     Error: deleting (sg-9f8e7d): in use";
        assert_eq!(errors(lines), ["a_b.d: deleting (sg-9f8e7d): in use: "]);
    }
}
