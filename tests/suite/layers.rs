//! Each stage imports only what `docs/architecture.md` allows it.

use std::collections::BTreeSet;

use crate::common::root;

/// What every stage may use.
const BASE: [&str; 3] = ["text", "limits", "parallel"];

/// The modules that handle files, threads and processes, and may import anything.
const OUTERMOST: &str = "api bisect cli config files fuzzing gate http lib load main present progress runner scenario scrub stacks triage";

/// The rows of the page's first table: a module, and what it may import.
fn allowed() -> Vec<(String, BTreeSet<String>)> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let names = |cell: &str| {
        cell.split('`')
            .skip(1)
            .step_by(2)
            .map(str::to_owned)
            .collect::<BTreeSet<_>>()
    };
    let cells = rows.map(|row| row.trim_matches('|').split('|').collect::<Vec<_>>());
    cells
        .flat_map(|cells| {
            names(cells[0])
                .into_iter()
                .map(move |module| (module, names(cells[2])))
        })
        .collect()
}

/// The top-level modules that a source file names.
fn imports(source: &str) -> BTreeSet<String> {
    let paths = regex::Regex::new(r"\bcrate::(?:\{([^;]*)\};|(\w+))").unwrap();
    let first_names = regex::Regex::new(r"(?:^|,)\s*(\w+)(?:::\{[^}]*\})?").unwrap();
    let listed = |list: &str| {
        first_names
            .captures_iter(list)
            .map(|found| found[1].to_owned())
            .collect::<Vec<_>>()
    };
    paths
        .captures_iter(source)
        .flat_map(|found| listed(found.iter().skip(1).flatten().next().unwrap().as_str()))
        .collect()
}

#[test]
fn grouped_imports_are_seen() {
    let source = "use crate::{a, b::{X, Y}};\nfn f() { crate::c::d(); }";
    assert_eq!(Vec::from_iter(imports(source)), ["a", "b", "c"]);
}

#[test]
fn no_stage_imports_one_that_it_may_not() {
    let (allowed, source) = (allowed(), root().join("src"));
    for entry in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"))
    {
        let path = entry.path().strip_prefix(&source).unwrap();
        let module = path
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        if OUTERMOST.split(' ').any(|outer| outer == module) {
            continue;
        }
        let (_, may) = allowed
            .iter()
            .find(|(name, _)| name == module)
            .unwrap_or_else(|| panic!("{module} is not in the table"));
        let text = std::fs::read_to_string(entry.path()).unwrap();
        assert!(
            !text.contains("super::super"),
            "{} goes around the check",
            path.display()
        );
        for import in imports(&text) {
            assert!(
                import == module || BASE.contains(&&*import) || may.contains(&import),
                "{} imports {import}",
                path.display()
            );
        }
    }
}
