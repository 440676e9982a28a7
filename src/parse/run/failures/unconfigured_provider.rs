//! Recognises a provider whose configuration depends on a value that is not known until apply.
//!
//! Such a provider falls back on its defaults during the plan, and the refresh of each of its
//! resources fails. This module turns those errors into one failure of the provider, which names
//! the instance that its configuration is waiting for.

use foldhash::HashSet;

use super::FailureBuilder;
use crate::model::{Action, Direction, Failure, Inference, Passage, Scope, VertexKind, Walk};
use crate::parse::providers;
use crate::parse::run::command_log::{CommandLog, LocatedDiagnostic, VertexId};
use crate::parse::terraform::messages;

/// The provider's failure, and the errors that only follow from that failure. `None` unless an
/// error suggests such a provider and its configuration refers to an unknown value.
pub(super) fn failure<'a>(
    builder: &FailureBuilder<'_>,
    errors: &[&'a LocatedDiagnostic],
) -> Option<(Failure, Vec<&'a LocatedDiagnostic>)> {
    let log = builder.log;
    let provider_of = |error: &LocatedDiagnostic| unconfigured_provider(log, error);
    let name = errors.iter().find_map(|error| provider_of(error))?;
    let provider = log
        .vertices
        .get_index_of(format!("provider.{name}").as_str())?;
    let awaited = builder.redacted.address(unknown_input(log, provider)?);
    let symptoms: Vec<_> = errors
        .iter()
        .copied()
        .filter(|error| provider_of(error) == Some(name))
        .collect();
    // The failure takes its line and detail from one of the errors. Choose that error by address,
    // since the order of the errors varies between runs.
    let sample = builder.error(
        symptoms
            .iter()
            .min_by_key(|error| error.vertex.map(|id| log.address(id)))?,
    );
    let failure = Failure {
        scope: Scope::Vertex(builder.redacted.address(provider)),
        inference: Some(Inference::ConfiguredTooLate),
        // The summary is only the awaited address, and `inference` says what it means.
        summary: awaited.text().clone(),
        awaited: Some(awaited),
        detail: vec![sample.summary.clone()],
        exchanges: Vec::new(),
        ..sample
    };
    Some((failure, symptoms))
}

/// The provider behind an error, if the error suggests that the provider ran on its defaults during
/// the plan.
fn unconfigured_provider<'a>(log: &'a CommandLog, error: &LocatedDiagnostic) -> Option<&'a str> {
    let suggests_defaults = messages::means_unconfigured(&error.diagnostic.summary)
        || messages::means_unconfigured(&error.diagnostic.detail);
    if error.walk.phase() != Walk::Plan || !suggests_defaults {
        return None;
    }
    log.resource_type(error.vertex?)
        .map(providers::name_in_type)
}

/// An instance that the provider's configuration refers to, and whose values are unknown during the
/// plan: a resource to be created or replaced, or a data source to be read during apply.
fn unknown_input(log: &CommandLog, provider: VertexId) -> Option<VertexId> {
    // Follow the provider's references, going on only through variables, locals and outputs.
    let blocks: HashSet<_> = log
        .reference_graph()
        .search([&provider], Direction::Upstream, |id| {
            Passage::continue_if(log.kind(id).passes_on())
        })
        .map(|reached| reached.vertex)
        .collect();
    let is_unknown = |id: VertexId, action: Action| match log.kind(id) {
        VertexKind::Data => action == Action::Read,
        _ => action == Action::Create || action.replaces(),
    };
    // `leaves` gives the instances, without the blocks that only group them.
    let inputs = log
        .leaves()
        .filter(|(.., vertex)| blocks.contains(&vertex.block));
    let unknown = inputs.filter(|(id, _, vertex)| {
        vertex
            .planned_action()
            .is_some_and(|action| is_unknown(*id, action))
    });
    unknown
        .min_by_key(|(_, address, _)| *address)
        .map(|(id, ..)| id)
}
