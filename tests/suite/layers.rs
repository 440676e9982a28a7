//! Checks the layering of `src/` by searching its files with regular expressions. A module may
//! import only what the table in `docs/architecture.md` allows, and only the outermost modules may
//! use processes, the network, signals or the terminal.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

use crate::common::root;

/// The modules that every stage may import.
const BASE: [&str; 3] = ["text", "limits", "parallel"];

/// The modules that connect the stages, and so may import any of them.
const OUTERMOST: [&str; 5] = ["commands", "api", "fuzzing", "lib", "main"];

/// Reads the module table in `docs/architecture.md`: each stage, and the stages that it may import.
fn allowed() -> BTreeMap<String, BTreeSet<String>> {
    let page = std::fs::read_to_string(root().join("docs/architecture.md")).unwrap();
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .skip(2)
        .take_while(|line| line.starts_with('|'));
    let names = |cell: &str| -> BTreeSet<String> {
        cell.split('`').skip(1).step_by(2).map(stage).collect()
    };
    let mut allowed = BTreeMap::new();
    for row in rows {
        let cells: Vec<_> = row.trim_matches('|').split('|').collect();
        for module in names(cells[0]) {
            allowed.insert(module, names(cells[2]));
        }
    }
    allowed
}

/// The stage of a module path: `input` for `parse/input/prefix`, and `model` for `model/address`.
fn stage(path: &str) -> String {
    match path.split('/').collect::<Vec<_>>()[..] {
        ["parse" | "analyze", inner, ..] => inner.to_owned(),
        ["model", inner, ..] if inner == "redact" || BASE.contains(&inner) => inner.to_owned(),
        [outer, ..] => outer.to_owned(),
        [] => unreachable!(),
    }
}

fn imports(source: &str) -> BTreeSet<String> {
    let paths = Regex::new(r"\bcrate::((?:\w+(?:::)?)*)").unwrap();
    let found = paths.captures_iter(source);
    found
        .map(|path| stage(&path[1].replace("::", "/")))
        .collect()
}

/// Each source file outside the outermost modules: its path without `.rs`, and its text.
fn inner_files() -> Vec<(String, String)> {
    let source = root().join("src");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(&source).into_iter().flatten() {
        let path = entry.path().strip_prefix(&source).unwrap();
        let path = path.to_str().unwrap().replace('\\', "/");
        if let Some(module) = path.strip_suffix(".rs")
            && !OUTERMOST.contains(&&*stage(module))
        {
            let text = std::fs::read_to_string(entry.path()).unwrap();
            files.push((module.to_owned(), text));
        }
    }
    files
}

#[test]
fn import_scanner_maps_paths_to_stages_and_grouped_imports_to_no_stage() {
    let source = "use crate::parse::input::{A, B};\nuse crate::model::redact::Safe;\n\
                  use crate::{a, b};\nfn f() { crate::model::Run::new(); }";
    assert_eq!(
        Vec::from_iter(imports(source)),
        ["", "input", "model", "redact"]
    );
}

#[test]
fn each_stage_imports_only_what_the_architecture_page_allows() {
    let allowed = allowed();
    for (path, text) in inner_files() {
        let own = stage(&path);
        // These two files only declare the stages in their folder.
        let may = match &*path {
            "parse/mod" | "analyze/mod" => &BTreeSet::from(["model".to_owned()]),
            _ => &allowed[&own],
        };
        assert!(
            !text.contains("super::super"),
            "{path} goes around the check"
        );
        for import in imports(&text) {
            assert!(
                import == own || BASE.contains(&&*import) || may.contains(&import),
                "{path} imports {import:?}"
            );
        }
    }
}

#[test]
fn only_commands_touch_a_process_the_network_a_signal_or_the_terminal() {
    let outside = Regex::new(
        r"std::(?:process|net)|\b(?:ureq|signal_hook|terminal_size|indicatif)::|io::std(?:in|out|err)|\be?println!",
    )
    .unwrap();
    for (path, text) in inner_files() {
        let found = outside.find(&text).map(|found| found.as_str());
        assert_eq!(found, None, "{path}");
    }
}
