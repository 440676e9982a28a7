//! Leaves attributes out of a comparison, for an `--ignore` such as `aws_instance.*.user_data`.
//!
//! Their facts are removed from both runs before anything is compared, so that the findings and the
//! gate agree. An update that edits nothing else goes with them. A replacement never does.

use foldhash::HashSet;
use wildmatch::WildMatch;

use crate::model::text::pattern;
use crate::model::{
    Action, Address, Command, FactKind, FactTable, KeyRef, Pair, Path, Run, matches_glob,
};

/// The kinds of fact that say what becomes of an attribute.
const PLANNED: [FactKind; 3] = [FactKind::Attribute, FactKind::Context, FactKind::Overridden];
/// The kinds of fact that say how an attribute changed outside Terraform.
const DRIFTED: [FactKind; 3] = [
    FactKind::Drift,
    FactKind::DriftContext,
    FactKind::RefreshWarning,
];

/// A glob that goes on after a resource's type and name.
pub(super) struct AttributeGlob<'a> {
    address: &'a str,
    /// Matches the attribute, and anything inside it.
    paths: [WildMatch; 3],
}

impl<'a> AttributeGlob<'a> {
    pub(super) fn parse(glob: &'a str) -> Option<Self> {
        // A name, with its instance key if it has one.
        let name = pattern!(r#"(?:[^.\["]+)(?:\[(?:"(?:[^"\\]|\\.)*"|[^\]"]*)\])?"#);
        let names: Vec<_> = name.find_iter(glob).collect();
        let mut start = 0;
        while names.get(start)?.as_str() == "module" {
            start += 2;
        }
        if names[start].as_str() == "data" {
            start += 1;
        }
        let (resource, attribute) = (names.get(start + 1)?, names.get(start + 2)?);
        let attribute = &glob[attribute.start()..];
        Some(AttributeGlob {
            address: &glob[..resource.end()],
            paths: ["", ".*", "[*"].map(|inside| WildMatch::new(&format!("{attribute}{inside}"))),
        })
    }

    pub(super) fn matches(&self, vertex: &Address, path: &Path) -> bool {
        let spellings = [path.as_str(), &path.without_indexes()];
        let matches_path = |glob: &WildMatch| spellings.iter().any(|it| glob.matches(it));
        self.paths.iter().any(matches_path) && matches_glob(self.address, vertex)
    }
}

/// Both runs without the attributes that `globs` name, and how many of those differ between them.
/// `None` if no glob names an attribute.
pub(crate) fn leave_out(runs: Pair<&Run>, globs: &[String]) -> Option<(Pair<Run>, usize)> {
    let globs: Vec<_> = globs
        .iter()
        .filter_map(|it| AttributeGlob::parse(it))
        .collect();
    if globs.is_empty() {
        return None;
    }
    let is_ignored =
        |vertex: &Address, path: &Path| globs.iter().any(|it| it.matches(vertex, path));
    let ignored = runs.map(|run| {
        let facts = run.commands.iter().flat_map(|it| it.facts.table.iter());
        facts
            .filter(|(key, _)| is_of(*key, &is_ignored))
            .map(|(key, fact)| ((key.vertex, key.subject), fact.content))
            .collect::<HashSet<_>>()
    });
    let differing = ignored.good.symmetric_difference(&ignored.bad);
    let differing: HashSet<_> = differing.map(|(place, _)| place).collect();
    let kept = runs.map(|run| without_attributes(run, &is_ignored));
    Some((kept, differing.len()))
}

type IsIgnored<'a> = dyn Fn(&Address, &Path) -> bool + 'a;

/// A copy of `run` without the attributes for which `is_ignored` is true.
pub(crate) fn without_attributes(run: &Run, is_ignored: &IsIgnored<'_>) -> Run {
    let mut run = run.clone();
    // The updates that have been left out. The apply of a saved plan repeats them with no values.
    let mut emptied = HashSet::default();
    for command in &mut run.commands {
        let table = &command.facts.table;
        emptied.retain(|(unit, vertex)| {
            *unit != command.unit || !command.facts.has(vertex, FactKind::Attribute)
        });
        for vertex in only_ignored(table, &PLANNED[..1], is_ignored) {
            emptied.insert((command.unit.clone(), vertex.clone()));
        }
        let is_emptied =
            |vertex: &Address| emptied.contains(&(command.unit.clone(), vertex.clone()));
        let is_emptied_update = |vertex: &Address| {
            command.facts.action(vertex) == Some(Action::Update) && is_emptied(vertex)
        };
        let updates: HashSet<_> = table
            .vertices()
            .filter(|it| is_emptied_update(it))
            .cloned()
            .collect();
        remove(command, is_ignored, &updates);
    }
    run
}

/// Removes the ignored attributes, and the actions of the instances in `updates`.
fn remove(command: &mut Command, is_ignored: &IsIgnored<'_>, updates: &HashSet<Address>) {
    let facts = &mut command.facts;
    let not_drifted = only_ignored(&facts.table, &DRIFTED, is_ignored);
    let is_removed = |key: KeyRef<'_>| {
        let Some(vertex) = key.vertex else {
            return false;
        };
        match key.fact_kind {
            FactKind::Planned | FactKind::Applied => updates.contains(vertex),
            FactKind::Drift if not_drifted.contains(vertex) => true,
            _ => is_of(key, is_ignored),
        }
    };
    let kept: FactTable = facts
        .table
        .iter()
        .filter(|(key, _)| !is_removed(*key))
        .map(|(key, fact)| (key.cloned(), fact.cloned()))
        .collect();
    facts.table = kept;
    if let Some(totals) = &mut facts.totals {
        totals.change = totals.change.saturating_sub(updates.len() as u32);
    }
}

/// The vertices that have facts of these kinds about attributes, all of which are ignored.
fn only_ignored<'a>(
    table: &'a FactTable,
    fact_kinds: &[FactKind],
    is_ignored: &IsIgnored<'_>,
) -> HashSet<&'a Address> {
    let (mut ignoring, mut keeping) = (HashSet::default(), HashSet::default());
    for (key, _) in fact_kinds.iter().flat_map(|kind| table.of_kind(*kind)) {
        if is_of(key, is_ignored) {
            ignoring.extend(key.vertex);
        } else if key.path().is_some_and(|path| !path.is_root()) {
            keeping.extend(key.vertex);
        }
    }
    ignoring.difference(&keeping).copied().collect()
}

/// Whether a fact is about an ignored attribute.
fn is_of(key: KeyRef<'_>, is_ignored: &IsIgnored<'_>) -> bool {
    let is_about_attribute = PLANNED.contains(&key.fact_kind) || DRIFTED.contains(&key.fact_kind);
    match (key.vertex, key.path()) {
        (Some(vertex), Some(path)) if is_about_attribute && !path.is_root() => {
            is_ignored(vertex, path)
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_names_an_attribute_only_after_a_type_and_a_name() {
        let address = |glob| AttributeGlob::parse(glob).map(|it| it.address);
        assert_eq!(address("aws_instance.*.user_data"), Some("aws_instance.*"));
        assert_eq!(address("*.*.tags_all.built"), Some("*.*"));
        assert_eq!(
            address(r#"module.m["a.b"].data.http.x[0].body"#),
            Some(r#"module.m["a.b"].data.http.x[0]"#)
        );
        for glob in [
            "*.policy",
            "module.m.aws_vpc.main",
            "data.http.x",
            r#"a_b.c["x.y"]"#,
            "module",
        ] {
            assert_eq!(address(glob), None, "{glob}");
        }
    }
}
