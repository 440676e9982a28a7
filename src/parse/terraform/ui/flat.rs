//! Reads the flat attribute lists that Terraform 0.11 and earlier print, one attribute to a line,
//! into the same `Attribute`s as a modern plan gives.
//!
//! ```text
//!   tags.Name: "old" => "new"
//! ```

use crate::model::text::{is_number, pattern};
use crate::model::{Path, Raw, ReasonKind, Value};
use crate::parse::terraform::{After, Attribute, Event, Out, ValueSource};

/// Collects the attribute lines of one resource.
#[derive(Default)]
pub(in crate::parse::terraform) struct FlatBlock {
    /// The address of the resource being read, and the part of the log that lists its attributes.
    open: Option<(String, ValueSource)>,
    last_key: String,
    attributes: Vec<Attribute>,
}

impl FlatBlock {
    pub(in crate::parse::terraform) fn open(
        &mut self,
        vertex: &str,
        source: ValueSource,
        out: &mut Out<'_>,
    ) {
        self.close(out);
        self.open = Some((vertex.to_owned(), source));
    }

    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Returns whether the line was taken as an attribute line. If the line proves to be another
    /// resource's, it is dropped and the block is closed.
    pub(in crate::parse::terraform) fn line(&mut self, text: &str, out: &mut Out<'_>) -> bool {
        // A quick rejection: an attribute's value is quoted, or is a placeholder such as
        // `<computed>`.
        if self.open.is_none() || !(text.contains(" \"") || text.contains(" <")) {
            return false;
        }
        // The groups are the key, the old value if there is one, and the new value.
        let shape = pattern!(
            r#"^ *([^ :"]+): +(?:("(?:[^"\\]|\\.)*"|<[a-z]+>) => )?("(?:[^"\\]|\\.)*"|<[a-z]+>)(?: \([a-z ]+\))?$"#
        );
        let Some(found) = shape.captures(text) else {
            return false;
        };
        let key = &found[1];
        // Keys are sorted, except that `id` comes first. A key that is out of order belongs to
        // another resource, whose heading was lost.
        if key <= self.last_key.as_str() && self.last_key != "id" {
            self.close(out);
            return true;
        }
        key.clone_into(&mut self.last_key);
        // `id` has the note `(forces new resource)` too, but it changes because of the replacement
        // and is not its cause.
        let forces = text.ends_with("(forces new resource)") && key != "id";
        if forces && let Some((vertex, ValueSource::FlatPlan)) = &self.open {
            let path = path_of(key.trim_end_matches(['#', '%', '.']));
            out.reason(vertex, ReasonKind::ForcesReplacement, path.as_str());
        }

        let before = found
            .get(2)
            .map(|before| super::unquote(before.as_str()))
            .filter(|before| !before.is_empty());
        let value = super::unquote(&found[3]);
        // `${...}` is an interpolation that could not be evaluated yet.
        let after = if value == "<computed>" || value.contains("${") {
            After::Set(Value::Unknown)
        } else if value == "<sensitive>" {
            After::Set(Value::Sensitive(None))
        } else if before.as_ref() == Some(&value) {
            After::Unchanged
        } else {
            After::Set(Value::Untyped(value))
        };
        // `.#` and `.%` are element counts. A known count only repeats what the elements show, and
        // is dropped. An unknown count means that the whole list or map is unknown.
        let counted = key.strip_suffix(".#").or_else(|| key.strip_suffix(".%"));
        if counted.is_none() || after == After::Set(Value::Unknown) {
            self.attributes.push(Attribute {
                path: path_of(counted.unwrap_or(key)),
                before: before.map(Value::Untyped),
                after,
                line: out.line,
            });
        }
        true
    }

    pub(in crate::parse::terraform) fn close(&mut self, out: &mut Out<'_>) {
        self.last_key.clear();
        if let Some((vertex, source)) = self.open.take()
            && !self.attributes.is_empty()
        {
            out.emit(Event::Attributes {
                vertex: &vertex,
                attributes: std::mem::take(&mut self.attributes),
                source,
            });
        }
    }
}

/// In a key, a number below this limit is taken for a list's index. Any other number is taken for
/// the hash of a set's element.
const INDEX_LIMIT: usize = 1000;

/// Converts `network.0.uuid` to `network[0].uuid`. A set's hash, and the index in a list of plain
/// values, become `[]`.
fn path_of(key: &str) -> Path<Raw> {
    let mut path = Path::default();
    let mut parts = key.split('.').peekable();
    while let Some(part) = parts.next() {
        // `~` marks the hash of an element that is not fully known yet.
        let digits = Some(part.trim_start_matches('~')).filter(|digits| is_number(digits));
        path = match digits.map(str::parse) {
            Some(Ok(index @ ..INDEX_LIMIT)) if parts.peek().is_some() => path.index(index),
            Some(_) => path.each(),
            None => path.child(part),
        };
    }
    path
}
