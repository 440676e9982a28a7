//! Finds why a command did not succeed.
//!
//! It takes the command's log, ending and errors. It gives the failures, and the vertices that
//! were only skipped or stopped because of them. The first error is not always the cause: a crash
//! or an interrupt makes other vertices fail too, and some failures log no error at all.
//!
//! A vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A block is a vertex whose address has no instance keys, such as `a_b.c` for
//! `a_b.c[0]`. A call is an HTTP request by a provider or the state backend, and its owner is the
//! instance that made it, if that is known.

mod crash;
mod inconsistent;
mod unconfigured_provider;
mod unfinished;
mod unlogged_error;

use std::cell::LazyCell;

use foldhash::fast::RandomState;
use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::Call;
use super::command_log::{CommandLog, LocatedDiagnostic, VertexId, VisitResult};
use super::redacted_log::RedactedLog;
use crate::model::redact::Safe;
use crate::model::text::on_one_line;
use crate::model::{
    Address, AffectedResource, Ending, Failure, FailureKind, Impact, Inference, LineNumber, Scope,
    Signature, Text, Walk,
};
use crate::parse::mask::MaskLevel;
use crate::parse::providers::http::body::error_code;
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, Milestone, messages, releases};

/// Failures in different blocks are merged into one if at least this many have the same message.
/// With fewer, separate faults are more likely than a shared cause.
const MIN_IDENTICAL: usize = 3;
/// How many of the last calls without an owner are searched for the one behind an error.
const MAX_UNOWNED_CALLS: usize = 256;

/// A command's log, with its calls indexed for building failures.
struct FailureBuilder<'a> {
    redacted: &'a RedactedLog,
    log: &'a CommandLog,
    calls_by_owner: HashMap<VertexId, Vec<usize>>,
    /// The calls with no owner that failed or got no response, as indexes into `CommandLog::calls`.
    unowned_calls: Vec<usize>,
}

pub(super) fn find(
    redacted: &RedactedLog,
    ending: Ending,
    errors: &[LocatedDiagnostic],
) -> (Vec<Failure>, Vec<AffectedResource>) {
    if matches!(ending, Ending::Succeeded(_)) {
        return (Vec::new(), Vec::new());
    }
    let builder = FailureBuilder::new(redacted);
    let interrupt = redacted.log.line_of(Milestone::Interrupted);
    // A symptom is an error that only follows from another failure, here a crash or an interrupt.
    // The other errors are `real`.
    let is_symptom = |error: &&LocatedDiagnostic| {
        let is_cancelled = messages::means_cancelled(&error.diagnostic.summary);
        match ending {
            Ending::Crashed => {
                is_cancelled || messages::means_lost_provider(&error.diagnostic.summary)
            }
            _ => interrupt.is_some_and(|line| is_cancelled || error.line > line),
        }
    };
    let (mut symptoms, mut real): (Vec<_>, Vec<_>) = errors.iter().partition(is_symptom);

    let mut failures = match ending {
        Ending::Crashed => vec![crash::failure(&builder, &symptoms)],
        Ending::Incomplete(gap) => vec![unfinished::failure(&builder, gap, &symptoms)],
        Ending::Failed if real.is_empty() => vec![unlogged_error::failure(&builder)],
        Ending::Failed | Ending::Succeeded(_) => Vec::new(),
    };
    if let (Ending::Incomplete(_), Some(notice)) = (ending, &redacted.log.runner_notice) {
        failures[0]
            .detail
            .push(builder.quote(notice).wrap("the CI runner says: ", ""));
    }
    if let Some((failure, caused)) = unconfigured_provider::failure(&builder, &real) {
        let failed: HashSet<_> = caused.iter().map(|error| error.vertex).collect();
        real.retain(|error| !failed.contains(&error.vertex));
        failures.push(failure);
        symptoms.extend(caused);
    }
    failures.extend(merge_identical(
        real.into_iter().map(|error| builder.error(error)),
    ));
    let impact = if matches!(ending, Ending::Incomplete(_)) {
        Impact::StoppedWithIt
    } else {
        Impact::FailedWithIt
    };
    let affected_resources = builder.affected_resources(&failures, &symptoms, impact);
    (failures, affected_resources)
}

/// Keeps the suspects with the highest score. Suspects are the vertices that may have caused a
/// failure. If `score` is a condition that all of them meet, or none, it removes nobody.
fn narrow<T: Ord>(suspects: &mut Vec<VertexId>, score: impl Fn(VertexId) -> T) {
    let best = suspects.iter().map(|id| score(*id)).max();
    suspects.retain(|id| Some(score(*id)) == best);
}

impl<'a> FailureBuilder<'a> {
    fn new(redacted: &'a RedactedLog) -> Self {
        let log = &redacted.log;
        let mut builder = FailureBuilder {
            redacted,
            log,
            calls_by_owner: HashMap::default(),
            unowned_calls: Vec::new(),
        };
        for (index, call) in log.calls.iter().enumerate() {
            match call.owner {
                Some(owner) => builder.calls_by_owner.entry(owner).or_default().push(index),
                None if call.has_failed() || call.is_unanswered() => {
                    builder.unowned_calls.push(index)
                }
                None => {}
            }
        }
        builder
    }

    /// A failure with no message yet, at one of `suspects`. Its `exchanges` are the indexes of the
    /// calls that the first suspect made in `walk`.
    fn failure(
        &self,
        kind: FailureKind,
        walk: Walk,
        line: LineNumber,
        suspects: &[VertexId],
    ) -> Failure {
        let calls = suspects
            .first()
            .map_or(&[][..], |vertex| self.calls_of(*vertex));
        Failure {
            kind,
            walk,
            scope: Scope::among(
                suspects
                    .iter()
                    .map(|id| self.redacted.address(*id))
                    .collect(),
            ),
            line: Some(line),
            exchanges: calls
                .iter()
                .copied()
                .filter(|call| self.log.calls[*call].walk == walk)
                .collect(),
            ..Failure::default()
        }
    }

    /// A failure that no error message states.
    fn inferred(
        &self,
        kind: FailureKind,
        walk: Walk,
        line: LineNumber,
        suspects: &[VertexId],
        inference: Inference,
    ) -> Failure {
        Failure {
            inference: Some(inference),
            ..self.failure(kind, walk, line, suspects)
        }
    }

    /// The text with its secrets redacted.
    fn quote(&self, raw: &str) -> Safe {
        self.redacted.normalizer.quote(raw)
    }

    /// Puts a message on one line and masks its noise, for use in a `Signature`, the form in which
    /// errors are compared between logs.
    fn for_signature(&self, quoted: &Safe) -> Safe {
        Text::anonymous(
            self.redacted
                .normalizer
                .mask(quoted.map(on_one_line), MaskLevel::Line),
        )
    }

    /// Redacts an address that the log mentions but that need not be one of its vertices.
    fn named(&self, raw: &str) -> Address {
        Address::new(self.redacted.normalizer.redactor.address(&raw.into()))
    }

    /// A vertex's calls, as indexes into `CommandLog::calls`.
    fn calls_of(&self, vertex: VertexId) -> &[usize] {
        self.calls_by_owner.get(&vertex).map_or(&[], Vec::as_slice)
    }

    fn last_call(&self, vertex: VertexId, walk: Walk) -> Option<&'a Call> {
        let mut calls = self
            .calls_of(vertex)
            .iter()
            .map(|call| &self.log.calls[*call]);
        calls.rfind(|call| call.walk == walk)
    }

    /// The failure that an error message states.
    fn error(&self, error: &LocatedDiagnostic) -> Failure {
        let diagnostic = &error.diagnostic;
        let mut failure = self.failure(
            FailureKind::Error,
            error.walk,
            error.line,
            error.vertex.as_slice(),
        );
        if error.vertex.is_none() {
            failure.scope = match (&diagnostic.block, &diagnostic.resource_type) {
                (Some(block), _) => Scope::Vertex(self.named(block)),
                (None, Some(resource_type)) => Scope::Type(self.quote(resource_type)),
                (None, None) => Scope::default(),
            };
        }
        failure.summary = self
            .redacted
            .normalizer
            .redactor
            .shared_text(&diagnostic.summary);
        let detail = self.quote(&diagnostic.detail);
        failure.detail = diagnostic
            .source
            .iter()
            .map(|line| self.quote(line))
            .chain(detail.split_lines())
            .collect();
        // Terraform 0.13 logs an error again at each level, and the end of each copy looks like
        // more of the printed one.
        failure.detail.dedup();
        failure.is_abridged = diagnostic.is_abridged;
        failure.unexpected_value = inconsistent::unexpected_value(&detail).map(Box::new);
        failure.signature = Signature {
            summary: self.for_signature(&failure.summary),
            detail: self.for_signature(&detail),
            // The digest tells apart two details that differ only in a presumed secret, which is a
            // value that was redacted as a precaution.
            digest: (self.redacted.normalizer.redactor)
                .showing_presumed(&diagnostic.detail)
                .map(|detail| Text::digest_of(self.for_signature(&detail))),
            expression: self.for_signature(&self.quote(&diagnostic.expression)),
            is_joined: self.has_detail_in_summary(diagnostic),
        };
        failure.exchanges.extend(self.unowned_call_behind(error));
        failure.exchanges.sort_unstable();
        failure
    }

    /// Whether a logged error's summary runs on into its detail, as in old releases. A summary of
    /// several lines counts too, because Terraform prints its later lines as if they were the
    /// detail.
    fn has_detail_in_summary(&self, diagnostic: &Diagnostic) -> bool {
        let version = self.log.version.as_deref();
        diagnostic.origin != DiagnosticOrigin::Shown
            && (self.log.tally.has_old_header
                || diagnostic.summary.contains('\n')
                || version.is_some_and(releases::logs_subgraph_errors_only))
    }

    /// The last failed call with no owner that may have caused `error`. Either the call is from the
    /// same RPC as the error, or the error's message quotes the call's operation or error code.
    fn unowned_call_behind(&self, error: &LocatedDiagnostic) -> Option<usize> {
        let diagnostic = &error.diagnostic;
        let message = LazyCell::new(|| format!("{} {}", diagnostic.summary, diagnostic.detail));
        let is_behind_error = |call: &Call| {
            // `CreateSubnet`, or the path in `GET /disks`. A bare `/` would match almost anything.
            let target = call.operation.rsplit(' ').next().unwrap_or("");
            let is_distinctive = target.len() > 1;
            let is_same_rpc = diagnostic.rpc.is_some() && call.source.rpc == diagnostic.rpc;
            // The call must be in the error's walk. If the error has a vertex and the call has
            // candidate owners, that vertex must be among the candidates.
            let is_possible = call.walk == error.walk
                && error.vertex.is_none_or(|vertex| {
                    call.candidates.is_empty() || call.candidates.contains(&vertex)
                });
            let is_quoted = (is_distinctive && message.contains(target))
                || error_code(&call.response).is_some_and(|code| message.contains(code));
            call.has_failed() && (is_same_rpc || (is_possible && is_quoted))
        };
        let mut latest = self
            .unowned_calls
            .iter()
            .rev()
            .take(MAX_UNOWNED_CALLS)
            .copied();
        latest.find(|call| is_behind_error(&self.log.calls[*call]))
    }

    /// The vertices that were skipped, or that failed only because of a failure elsewhere. `impact`
    /// is what happened to the vertices that have an error among `symptoms`.
    fn affected_resources(
        &self,
        failures: &[Failure],
        symptoms: &[&LocatedDiagnostic],
        impact: Impact,
    ) -> Vec<AffectedResource> {
        let log = self.log;
        // A failure's vertex is a cause, and so is the block of each vertex that the failure
        // involves. Causes are not listed as affected.
        let involved = failures.iter().flat_map(Failure::involved);
        let causes: HashSet<_> = involved
            .map(Address::block)
            .chain(failures.iter().filter_map(|failure| failure.scope.vertex()))
            .collect();
        let mut affected: IndexMap<VertexId, AffectedResource, RandomState> = IndexMap::default();
        let mut add = |id: VertexId, walk, line, impact| {
            let address = &self.redacted.addresses[id];
            if !causes.contains(address) {
                affected.entry(id).or_insert_with(|| AffectedResource {
                    vertex: address.clone(),
                    walk,
                    line,
                    impact,
                });
            }
        };
        for error in symptoms {
            if let Some(id) = error.vertex {
                add(id, error.walk, error.line, impact);
            }
        }
        // Skipped vertices are not listed for a test, where an expected failure skips some too.
        if !log.is_test() {
            for (id, vertex) in log.vertices.values().enumerate() {
                let skipped = vertex
                    .visits
                    .iter()
                    .find(|visit| visit.result == VisitResult::Skipped);
                if let Some(visit) = skipped
                    && vertex.layout.kind.has_provider()
                {
                    add(id, visit.walk, visit.line, Impact::Skipped);
                }
            }
        }
        // Terraform skips a block along with its instances. List only the instances, which are more
        // specific.
        let instances = affected.keys().filter(|id| log.block_of(**id) != **id);
        let parents: HashSet<_> = instances.map(|id| log.block_of(*id)).collect();
        affected.retain(|id, _| !parents.contains(id));
        let mut affected: Vec<_> = affected.into_values().collect();
        affected.sort_by(|left, right| {
            left.impact
                .cmp(&right.impact)
                .then_with(|| left.vertex.natural_order(&right.vertex))
        });
        affected
    }
}

/// Merges failures with the same message into one, as when expired credentials fail every resource.
/// The other vertices are listed in its `with_same_error` field, and further copies at one vertex
/// are counted in `repeats`.
fn merge_identical(failures: impl Iterator<Item = Failure>) -> Vec<Failure> {
    let mut groups: IndexMap<_, Vec<Failure>, RandomState> = IndexMap::default();
    for failure in failures {
        // `expression` is the source code that an error quotes. It differs for each vertex, so it
        // is left out of the key. For errors with no vertex it stays in the key, because nothing
        // else distinguishes them.
        let Signature {
            summary,
            detail,
            expression,
            ..
        } = failure.signature.clone();
        groups
            .entry((
                summary,
                detail,
                failure.scope.vertex().is_none().then_some(expression),
            ))
            .or_insert_with(|| Vec::with_capacity(1))
            .push(failure);
    }
    let mut merged = Vec::with_capacity(groups.len());
    for mut group in groups.into_values() {
        // Instances of one block are merged however few they are.
        let are_siblings = group.windows(2).all(|two| {
            two[0].scope.vertex().map(Address::block) == two[1].scope.vertex().map(Address::block)
        });
        if group.len() >= MIN_IDENTICAL || are_siblings {
            group.sort_by(|left, right| Address::order(left.scope.vertex(), right.scope.vertex()));
            let error_count = group.len();
            group.dedup_by(|left, right| left.scope.vertex() == right.scope.vertex());
            if !group[0].signature.expression.is_empty() {
                group[0].repeats = error_count - group.len();
            }
            group[0].with_same_error = group
                .drain(1..)
                .filter_map(|failure| failure.scope.vertex().cloned())
                .collect();
        }
        merged.append(&mut group);
    }
    // Failures at a vertex come before those at none. Both are in the order of the log.
    merged.sort_by_cached_key(|failure| (failure.scope.vertex().is_none(), failure.line));
    merged
}

#[cfg(test)]
mod tests {
    use crate::parse::run::test_logs::{command, with_header};

    /// Each failure as its kind and its vertices, then each affected resource.
    fn outline(log: &str) -> Vec<String> {
        let command = command(log);
        let mut found = Vec::new();
        for failure in &command.failures {
            let vertices: Vec<_> = failure.involved().map(|it| it.text().as_str()).collect();
            found.push(format!("{} at {}", failure.kind, vertices.join(", ")));
        }
        for affected in &command.affected_resources {
            found.push(format!("{:?} {}", affected.impact, affected.vertex.text()));
        }
        found
    }

    fn error(summary: &str, vertex: &str) -> String {
        format!("\nError: {summary}\n\n|  with {vertex},\n")
    }

    #[test]
    fn one_message_at_three_blocks_or_two_siblings_is_one_failure() {
        for (vertices, expected) in [
            (
                &["a_b.x", "a_b.y"][..],
                &["error at a_b.x", "error at a_b.y"][..],
            ),
            (&["a_b.x[0]", "a_b.x[1]"], &["error at a_b.x[0], a_b.x[1]"]),
            (
                &["a_b.x", "a_b.y", "a_b.z"],
                &["error at a_b.x, a_b.y, a_b.z"],
            ),
        ] {
            let errors: String = vertices.iter().map(|it| error("Expired", it)).collect();
            assert_eq!(outline(&format!("a_b.w: Creating...\n{errors}")), expected);
        }
    }

    #[test]
    fn a_log_that_stops_early_points_at_the_instance_that_is_still_running() {
        let log = "a_b.x: Creating...\na_b.y: Creating...\na_b.x: Creation complete after 1s";
        assert_eq!(outline(log), ["hang at a_b.y"]);
        assert_eq!(
            outline(&format!("{log}\nInterrupt received.")),
            ["interrupt at a_b.y"]
        );
    }

    #[test]
    fn a_provider_crash_points_at_the_resource_in_the_stack_and_not_at_the_other_errors() {
        let log = format!(
            "demo_disk.a: Creating...\ndemo_user.b: Creating...\n{}{}
             Stack trace from the terraform-provider-demo_v1.0.0 plugin:

             panic: runtime error: index out of range

             goroutine 7 [running]:
             example.com/terraform-provider-demo/demo.resourceUserCreate(0x0)
             |\t/src/demo/resource_user.go:42 +0x1",
            error("Plugin did not respond", "demo_disk.a"),
            error("Plugin did not respond", "demo_user.b"),
        );
        assert_eq!(
            outline(&log),
            ["crash at demo_user.b", "FailedWithIt demo_disk.a"]
        );
    }

    #[test]
    fn a_failure_with_no_logged_error_points_at_what_the_skipped_resource_refers_to() {
        let lines = r#"[DEBUG] ReferenceTransformer: "a_b.z" references: [a_b.x]
            [DEBUG] Starting graph walk: walkApply
            [TRACE] vertex "a_b.x": starting visit (*terraform.NodeApplyableResourceInstance)
            [TRACE] vertex "a_b.y": starting visit (*terraform.NodeApplyableResourceInstance)
            [TRACE] vertex "a_b.x": visit complete
            [TRACE] vertex "a_b.y": visit complete
            [TRACE] dag/walk: upstream of "a_b.z" errored, so skipping"#;
        assert_eq!(
            outline(&with_header("apply", lines)),
            ["error at a_b.x", "Skipped a_b.z"]
        );
    }

    /// A plan in which the provider `demo` is configured from `a_cluster.main`. `heading` says what
    /// is planned for that cluster. The refresh of a `demo_role` fails with `message`.
    fn plan_with_dependent_provider(heading: &str, message: &str) -> String {
        let lines = format!(
            r#"[DEBUG] ReferenceTransformer: "provider[\"registry.terraform.io/acme/demo\"]" references: [local.host (expand)]
            [DEBUG] ReferenceTransformer: "local.host (expand)" references: [a_cluster.main (expand)]
            [DEBUG] Starting graph walk: walkPlan
            [ERROR] vertex "demo_role.app" error: {message}

            Terraform planned the following actions, but then encountered a problem:

            |  # a_cluster.main {heading}
            |  ~ resource "a_cluster" "main" {{
            |      ~ size = 1 -> 2
            |    }}

            Plan: 1 to add, 0 to change, 1 to destroy."#
        );
        with_header("plan", &lines)
    }

    #[test]
    fn a_provider_on_its_defaults_is_the_cause_only_if_its_configuration_is_unknown() {
        let no_config = "cannot create REST client: no client config";
        let no_host = r#"Get "http:///v1/roles": http: no Host in request URL"#;
        let of_provider = &["error at provider.demo", "FailedWithIt demo_role.app"][..];
        for (heading, message, expected) in [
            ("must be replaced", no_config, of_provider),
            ("will be created", no_host, of_provider),
            (
                "will be updated in-place",
                no_config,
                &["error at demo_role.app"],
            ),
            (
                "must be replaced",
                "403 Forbidden",
                &["error at demo_role.app"],
            ),
        ] {
            let log = plan_with_dependent_provider(heading, message);
            assert_eq!(outline(&log), expected, "{log}");
        }
    }
}
