//! The values of one change in a plan's JSON, under the paths that its text gives them.

use serde_json::Value as Json;

use crate::model::Raw;
use crate::model::{LineNumber, Path};
use crate::terraform::{After, Attribute, Printed};

/// A value with the marks that Terraform keeps beside it, in trees of the same shape.
#[derive(Clone, Copy)]
pub(super) struct Marked<'a> {
    pub value: &'a Json,
    pub unknown: &'a Json,
    pub sensitive: &'a Json,
}

impl<'a> Marked<'a> {
    fn plain(value: &'a Json) -> Self {
        Marked {
            value,
            unknown: &Json::Null,
            sensitive: &Json::Null,
        }
    }

    fn at(self, index: impl serde_json::value::Index + Copy) -> Marked<'a> {
        Marked {
            value: &self.value[index],
            unknown: &self.unknown[index],
            sensitive: &self.sensitive[index],
        }
    }

    fn is_absent(self) -> bool {
        self.value.is_null() && *self.unknown != true
    }

    fn names(self) -> impl Iterator<Item = &'a String> {
        [self.value, self.unknown]
            .into_iter()
            .filter_map(Json::as_object)
            .flat_map(|map| map.keys())
    }

    /// `None` for a value that has parts.
    fn printed(self) -> Option<Printed> {
        Some(match self.value {
            _ if *self.sensitive == true => Printed::Sensitive,
            _ if *self.unknown == true => Printed::Unknown,
            Json::Null => Printed::Null,
            Json::Bool(flag) => Printed::Bool(*flag),
            Json::Number(number) => Printed::Number(number.to_string().into()),
            Json::String(text) => Printed::String(text.as_str().into()),
            Json::Array(items) if items.is_empty() => Printed::List(Vec::new()),
            Json::Object(_) if self.names().next().is_none() => Printed::EmptyMap,
            Json::Array(_) | Json::Object(_) => return None,
        })
    }

    /// The text shows what is inside a string of JSON.
    fn decoded(self) -> Option<Json> {
        serde_json::from_str(
            self.value
                .as_str()
                .filter(|text| text.starts_with(['{', '[']))?,
        )
        .ok()
    }

    pub(super) fn secrets(self, found: &mut Vec<&'a str>) {
        let inner = |part: Marked<'a>| {
            if *self.sensitive == true {
                Marked {
                    sensitive: self.sensitive,
                    ..part
                }
            } else {
                part
            }
        };
        match self.value {
            Json::String(text) if *self.sensitive == true => found.push(text),
            Json::Array(items) => {
                (0..items.len()).for_each(|index| inner(self.at(index)).secrets(found))
            }
            Json::Object(map) => map
                .keys()
                .for_each(|name| inner(self.at(name)).secrets(found)),
            _ => {}
        }
    }
}

pub(super) struct Edits {
    pub line: LineNumber,
    pub attributes: Vec<Attribute>,
}

impl Edits {
    pub(super) fn between(&mut self, path: Path<Raw>, before: Marked<'_>, after: Marked<'_>) {
        let has_unknown = |marks: &Json| {
            !marks.is_null() && *marks != false && marks.to_string().contains("true")
        };
        let is_sensitive = *before.sensitive == true || *after.sensitive == true;
        if before.value == after.value && !has_unknown(after.unknown) {
            return;
        }
        let decoded = [before, after].map(|side| side.decoded().filter(|_| !is_sensitive));
        if decoded.iter().any(Option::is_some) {
            let [old, new] = decoded
                .each_ref()
                .map(|side| side.as_ref().map(Marked::plain));
            return self.between(path, old.unwrap_or(before), new.unwrap_or(after));
        }
        let old = (!before.is_absent())
            .then(|| {
                if is_sensitive {
                    Some(Printed::Sensitive)
                } else {
                    before.printed()
                }
            })
            .flatten();
        let new = match after.printed() {
            _ if is_sensitive && !after.is_absent() => After::Set(Printed::Sensitive),
            Some(Printed::Null | Printed::EmptyMap)
                if before.value.is_object() && old.is_none() =>
            {
                return self.fields(&path, before, after);
            }
            _ if after.is_absent() => After::Removed,
            Some(value) => After::Set(value),
            None if after.value.is_array() => return self.elements(&path, after),
            None => return self.fields(&path, before, after),
        };
        let new = if before.value.is_array() && old.is_none() && new == After::Removed {
            After::Set(Printed::List(Vec::new()))
        } else {
            new
        };
        self.attributes.push(Attribute {
            path,
            before: old,
            after: new,
            line: self.line,
        });
    }

    fn fields(&mut self, path: &Path<Raw>, before: Marked<'_>, after: Marked<'_>) {
        let names: indexmap::IndexSet<_> = after.names().chain(before.names()).collect();
        names
            .into_iter()
            .for_each(|name| self.between(path.child(name), before.at(name), after.at(name)));
    }

    /// A list that changes is given whole, since nothing says which old element became which new one.
    fn elements(&mut self, path: &Path<Raw>, list: Marked<'_>) {
        let mut indexes = 0..;
        for item in (0..list.value.as_array().map_or(0, Vec::len)).map(|index| list.at(index)) {
            match item
                .printed()
                .filter(|value| *value == Printed::Sensitive || item.decoded().is_none())
            {
                Some(value) => self.attributes.push(Attribute {
                    path: path.each(),
                    before: None,
                    after: After::Set(value),
                    line: self.line,
                }),
                None => self.between(
                    path.index(indexes.next().unwrap_or(0)),
                    Marked::plain(&Json::Null),
                    item,
                ),
            }
        }
    }
}
