//! Words the hypotheses of `triage`: the condition under which a flaky vertex fails, and the remedy
//! to suggest.

use super::values::shown;
use crate::model::{Address, Hypothesis};
use crate::report::amounts::duration;

/// A clause that completes "It fails when ...".
pub(in crate::report) fn condition(suspect: &Hypothesis) -> String {
    match suspect {
        Hypothesis::Order(other) => format!("it starts before {other} has finished"),
        Hypothesis::Overlap(other) => format!("it runs at the same time as {other}"),
        Hypothesis::TooSoon { other, within, .. } => {
            format!(
                "it starts within {} after {other} has finished",
                duration(*within)
            )
        }
        Hypothesis::Value {
            other,
            path,
            value: None,
        } => format!("{other} has no `{path}`"),
        Hypothesis::Value {
            other,
            path,
            value: Some(value),
        } if path.is_root() => format!("{other} is {}", shown(value)),
        Hypothesis::Value {
            other,
            path,
            value: Some(value),
        } => format!("{other} has `{path}` = {}", shown(value)),
        Hypothesis::Version { name, version } => format!("the version of {name} is {version}"),
    }
}

pub(in crate::report) fn remedy(suspect: &Hypothesis, vertex: Option<&Address>) -> String {
    let edge = |other: &Address| {
        vertex
            .map(|vertex| edge(vertex.block(), other.block()))
            .unwrap_or_default()
    };
    match suspect {
        Hypothesis::Order(other) => edge(other),
        Hypothesis::Overlap(other) if vertex.map(Address::block) == Some(other.block()) => {
            "run its instances one at a time, as -parallelism=1 does".to_owned()
        }
        Hypothesis::Overlap(other) => format!("make one wait for the other: {}", edge(other)),
        Hypothesis::TooSoon { other, enough, .. } => {
            format!(
                "wait at least {} after {}, as a time_sleep between the two does, or retry",
                duration(*enough),
                other.block()
            )
        }
        Hypothesis::Value { .. } => "pin the value to one that the passing runs have".to_owned(),
        Hypothesis::Version { .. } => {
            "pin the version to one that the passing runs have".to_owned()
        }
    }
}

/// Suggests the `depends_on` that makes `from` wait for `to`. It can name only objects in its own
/// module, so it goes on the outermost module call or block that the two addresses do not share.
fn edge(from: &Address, to: &Address) -> String {
    let levels = |block: &Address| block.modules().chain([block.clone()]).collect::<Vec<_>>();
    let (from, to) = (levels(from), levels(to));
    let shared = from
        .iter()
        .zip(&to)
        .take_while(|(from, to)| from == to)
        .count()
        .min(from.len().min(to.len()) - 1);
    let outside = shared
        .checked_sub(1)
        .map_or(0, |module| to[module].text().len() + 1);
    format!(
        "add `depends_on = [{}]` to {}",
        &to[shared].text()[outside..],
        from[shared]
    )
}

#[cfg(test)]
mod tests {
    use crate::model::built::address;

    #[test]
    fn an_edge_is_worded_as_it_can_be_written() {
        let edge = |from, to| super::edge(&address(from), &address(to));
        assert_eq!(
            edge("module.m.a.x", "module.m.a.y"),
            "add `depends_on = [a.y]` to module.m.a.x"
        );
        assert_eq!(
            edge("module.m.a.x", "module.n.a.y"),
            "add `depends_on = [module.n]` to module.m"
        );
    }
}
