//! Describes the hypotheses of `triage`: the condition under which a flaky vertex fails, and the
//! remedy to suggest.
//!
//! A vertex is a node of Terraform's graph, such as a resource instance. A block is a vertex's
//! address without instance keys. In each hypothesis, `other` is the vertex that the condition is
//! about.

use super::values::shown;
use crate::model::text::pattern;
use crate::model::{Address, Finding, Hypothesis};
use crate::report::amounts::duration;

/// A clause that completes "It fails when ...".
pub(in crate::report) fn condition(hypothesis: &Hypothesis) -> String {
    match hypothesis {
        Hypothesis::Order(other) => format!("it starts before {other} has finished"),
        Hypothesis::Overlap(other) => format!("it runs at the same time as {other}"),
        Hypothesis::TooSoon { other, within, .. } => {
            format!(
                "it starts within {} after {other} has finished",
                duration(*within)
            )
        }
        Hypothesis::Value { other, path, value } => match value {
            None => format!("{other} has no `{path}`"),
            // An empty path means the whole value, as of an output.
            Some(value) if path.is_root() => format!("{other} is {}", shown(value)),
            Some(value) => format!("{other} has `{path}` = {}", shown(value)),
        },
        Hypothesis::Version { name, version } => format!("the version of {name} is {version}"),
    }
}

/// What to change so that `vertex`, the one that fails, no longer meets the condition.
pub(in crate::report) fn remedy(hypothesis: &Hypothesis, vertex: Option<&Address>) -> String {
    let add_edge = |other: &Address| match vertex {
        Some(vertex) => depends_on(vertex.block(), other.block()),
        None => String::new(),
    };
    match hypothesis {
        Hypothesis::Order(other) => add_edge(other),
        // The two that overlap are instances of one block, so `depends_on` cannot order them.
        Hypothesis::Overlap(other) if vertex.map(Address::block) == Some(other.block()) => {
            "run its instances one at a time, as -parallelism=1 does".to_owned()
        }
        Hypothesis::Overlap(other) => format!("make one wait for the other: {}", add_edge(other)),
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

/// What to do about a failure that says it was throttled. `None` for any other.
pub(crate) fn advice(finding: &Finding) -> Option<String> {
    let sentence = super::change(&finding.change);
    let throttling = pattern!(
        r"(?i-u:throttl|rate ?(?:limit|exceeded)|too ?many ?requests|RequestLimitExceeded|SlowDown)|(?:→|[Cc]ode:?|HTTP|[Ss]tatus:?) 429(?-u:\b)"
    );
    let mut lines = [&sentence.summary].into_iter().chain(&sentence.detail);
    lines.any(|line| throttling.is_match(line)).then(|| {
        "lower -parallelism, raise the provider's retries, or run fewer jobs against this API at once".to_owned()
    })
}

/// Suggests the `depends_on` that makes `from` wait for `to`. A `depends_on` can name only objects
/// in its own module. So if `from` is in a module that `to` is outside of, the `depends_on` goes on
/// the outermost such module call. The same rule picks the target.
fn depends_on(from: &Address, to: &Address) -> String {
    let modules = from.modules().zip(to.modules());
    let shared_depth = modules.take_while(|(from, to)| from == to).count();
    let outermost_unshared = |block: &Address| {
        block
            .modules()
            .nth(shared_depth)
            .unwrap_or_else(|| block.clone())
    };
    let target = outermost_unshared(to);
    // Inside the module that they share, the target is named without that module's address.
    let prefix_len = match to.modules().take(shared_depth).last() {
        Some(shared) => shared.text().len() + ".".len(),
        None => 0,
    };
    let name = target.text().get(prefix_len..).unwrap_or(target.text());
    format!(
        "add `depends_on = [{name}]` to {}",
        outermost_unshared(from)
    )
}

#[cfg(test)]
mod tests {
    use crate::model::built::address;

    #[test]
    fn depends_on_goes_on_the_outermost_part_that_the_addresses_do_not_share() {
        let edge = |from, to| super::depends_on(&address(from), &address(to));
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
