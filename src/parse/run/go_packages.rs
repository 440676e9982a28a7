//! Follows which Go package the lines of `go test` are from, so that tests of one name in two
//! packages stay apart.
//!
//! `go test -v` prints one package after another, and names each only at its end. So the second
//! test of a name is called `TestAccOven_basic (2)`, and not after its package.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

#[derive(Default)]
pub(super) struct GoPackages {
    /// The packages that `go test -json` has named. A package's number is its index here, or with
    /// `-v` the number of packages before it.
    named: IndexSet<String>,
    current: usize,
    /// For the name of each top-level test, the packages that have started one, in order.
    owners: HashMap<String, Vec<usize>>,
    with_failure: HashSet<usize>,
}

impl GoPackages {
    pub(super) fn switch_to(&mut self, package: &str) {
        self.current = self.named.insert_full(package.to_owned()).0;
    }

    /// Ends the current package, and returns whether a failure was noted in it.
    pub(super) fn end(&mut self) -> bool {
        let has_failure = self.with_failure.remove(&self.current);
        if self.named.is_empty() {
            self.current += 1;
        }
        has_failure
    }

    pub(super) fn note_failure(&mut self) {
        self.with_failure.insert(self.current);
    }

    pub(super) fn note_start(&mut self, test: &str) {
        let owners = self.owners.entry(top_level(test).to_owned()).or_default();
        if !owners.contains(&self.current) {
            owners.push(self.current);
        }
    }

    /// The name of a test or subtest of the current package, made unique in the run.
    pub(super) fn unique_name<'a>(&self, test: &'a str) -> Cow<'a, str> {
        let top = top_level(test);
        let owners = self.owners.get(top);
        match owners.and_then(|owners| owners.iter().position(|it| *it == self.current)) {
            None | Some(0) => test.into(),
            Some(earlier) => format!("{top} ({}){}", earlier + 1, &test[top.len()..]).into(),
        }
    }
}

fn top_level(test: &str) -> &str {
    test.split_once('/').map_or(test, |(top, _)| top)
}
