//! Handles values that one plan withholds as a whole, where the other plan lists their parts.
//!
//! `tags = (known after apply)` and `tags = { Name = "web" }` have no path in common, so they would
//! never be compared by key alone. A value is called open if anything may be behind it, as with
//! `(known after apply)` or `(sensitive value)`.
//!
//! A fact here is the value at one attribute path. Its key is made of the resource's address (the
//! vertex), the kind of fact and the path (the subject).

use foldhash::{HashMap, HashSet};

use crate::model::{Address, FactKind, FactRef, FactTable, KeyRef, Path, Subject, Value};

/// How many facts after a path, in key order, are searched for its parts.
const MAX_PARTS: usize = 256;

/// If `fact` is open, the facts at or inside its path in `others`, the other plan's table.
pub(super) fn parts<'a>(
    fact: FactRef<'_>,
    key: KeyRef<'_>,
    others: &'a FactTable,
) -> Vec<(KeyRef<'a>, FactRef<'a>)> {
    if !is_open(key, fact) {
        return Vec::new();
    }
    // A final `[]` stands for every element of a list, so the whole is the list itself.
    let Some(whole) = key.path().map(Path::without_list_suffix) else {
        return Vec::new();
    };
    let subject = &Subject::Path(whole.clone());
    // Keys are sorted, so the paths that start with the same text are adjacent. Those include
    // `tags_all` for `tags`, which `is_within` then rules out.
    let has_same_start = |path: &Path| path.as_str().starts_with(whole.as_str());
    others
        .starting_at(KeyRef { subject, ..key })
        .take_while(|(other, _)| other.path().is_some_and(has_same_start))
        .take(MAX_PARTS)
        .filter(|(other, _)| other.path().is_some_and(|path| path.is_within(&whole)))
        .collect()
}

pub(super) type OpenPaths<'a> = HashMap<(Option<&'a Address>, FactKind), HashSet<Path>>;

/// The paths whose value is open, and so matches anything inside it.
pub(super) fn open_paths(table: &FactTable) -> OpenPaths<'_> {
    let mut open = OpenPaths::default();
    for (key, _) in table.iter().filter(|(key, fact)| is_open(*key, *fact)) {
        open.entry((key.vertex, key.fact_kind))
            .or_default()
            .extend(key.path().map(Path::without_list_suffix));
    }
    open
}

/// Whether the key's path is one of the `open` paths, or lies inside one.
pub(super) fn is_within_open_path<'a>(open: &OpenPaths<'a>, key: KeyRef<'a>) -> bool {
    let (Some(open_paths), Some(path)) = (open.get(&(key.vertex, key.fact_kind)), key.path())
    else {
        return false;
    };
    path.ancestors()
        .any(|ancestor| open_paths.contains(&ancestor))
}

/// Whether a fact's value is open, and so may have parts. That includes a list whose elements are
/// all unknown, or not pinned down by the log (`Uncertain`), which may turn out to be objects.
pub(super) fn is_open(key: KeyRef<'_>, fact: FactRef<'_>) -> bool {
    key.fact_kind.holds_values()
        && fact.value().is_some_and(|value| match value {
            Value::List(items) => {
                !items.is_empty()
                    && items
                        .iter()
                        .all(|item| matches!(item, Value::Unknown | Value::Uncertain))
            }
            _ => value.is_open(),
        })
}
