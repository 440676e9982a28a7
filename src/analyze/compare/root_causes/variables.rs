//! Follows an error about a local to the variables behind it. Terraform says
//! `local.missing has a sensitive value`, and leaves it to the reader to find where that comes from.

use indexmap::IndexSet;

use crate::model::text::stands_whole_in;
use crate::model::{Address, Command, Failure, RootCause, VertexKind};

/// How many locals and variables are visited.
const MAX_VISITED: usize = 64;

pub(super) fn behind_local(failure: &Failure, command: &Command) -> Option<RootCause> {
    // Terraform describes each value of the failed expression on a line that starts with a bar.
    let described: Vec<_> = failure
        .detail
        .iter()
        .filter(|line| line.trim_start().starts_with(['│', '|']))
        .collect();
    if described.is_empty() {
        return None;
    }
    let is_described = |local: &Address| {
        let name = local
            .text()
            .rfind("local.")
            .map(|start| &local.text()[start..]);
        name.is_some_and(|name| described.iter().any(|line| stands_whole_in(name, line)))
    };
    let references = command.evidence.references(failure.scope.vertex()?.block());
    let local = references
        .into_iter()
        .find(|it| it.kind() == VertexKind::Local && is_described(it))?;

    let mut reached = IndexSet::from([local.clone()]);
    for next in 0..MAX_VISITED {
        match reached.get_index(next) {
            Some(block) if block.kind() == VertexKind::Local => {
                reached.extend(command.evidence.references(block));
            }
            Some(_) => {}
            None => break,
        }
    }
    let variables: Vec<_> = reached
        .into_iter()
        .filter(|it| it.kind() == VertexKind::Variable)
        .collect();
    (!variables.is_empty()).then_some(RootCause::Variables { local, variables })
}
