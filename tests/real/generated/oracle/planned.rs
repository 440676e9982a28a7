//! The `before` or `after` value of a change in a plan's JSON, as one tree. The separate trees that
//! mark values as unknown or sensitive are merged in, and strings that hold JSON are decoded.

use std::collections::BTreeMap;

use serde_json::Value;

use super::facts::{NULL, SENSITIVE, UNCERTAIN, UNKNOWN};

#[derive(Debug, PartialEq)]
pub enum Planned {
    Null,
    Unknown,
    /// Holds null if the value is also unknown. Releases print such a value as either sensitive or
    /// unknown.
    Sensitive(Value),
    Plain(Value),
    List(Vec<Planned>),
    Object(BTreeMap<String, Planned>),
    Encoded(Box<Planned>),
}

impl Planned {
    pub fn new(value: &Value, unknown: &Value, sensitive: &Value) -> Planned {
        match value {
            _ if *unknown == true && *sensitive == true => Planned::Sensitive(Value::Null),
            _ if *unknown == true => Planned::Unknown,
            Value::Null => Planned::Null,
            _ if *sensitive == true => Planned::Sensitive(value.clone()),
            Value::Array(items) => {
                let item = |(at, item)| Planned::new(item, &unknown[at], &sensitive[at]);
                Planned::List(items.iter().enumerate().map(item).collect())
            }
            Value::Object(fields) => {
                let names = fields
                    .keys()
                    .chain(unknown.as_object().into_iter().flat_map(|it| it.keys()));
                let field = |name: &String| {
                    (
                        name.clone(),
                        Planned::new(&value[name], &unknown[name], &sensitive[name]),
                    )
                };
                Planned::Object(names.map(field).collect())
            }
            Value::String(text) if text.starts_with(['{', '[']) => match serde_json::from_str(text)
            {
                Ok(inner) => {
                    Planned::Encoded(Box::new(Planned::new(&inner, &Value::Null, &Value::Null)))
                }
                Err(_) => Planned::Plain(value.clone()),
            },
            _ => Planned::Plain(value.clone()),
        }
    }

    pub fn decoded(&self) -> &Planned {
        match self {
            Planned::Encoded(inner) => inner,
            other => other,
        }
    }

    pub fn elements(&self) -> &[Planned] {
        match self.decoded() {
            Planned::List(items) => items,
            _ => &[],
        }
    }

    pub fn field(&self, name: &str) -> &Planned {
        match self.decoded() {
            Planned::Object(fields) => fields.get(name).unwrap_or(&Planned::Null),
            _ => &Planned::Null,
        }
    }

    pub fn is_sensitive(&self) -> bool {
        matches!(self, Planned::Sensitive(_))
    }

    /// Whether a value at the path `names` satisfies `is_wanted`. Every element of a list on that
    /// path is searched.
    pub fn has_at(&self, names: &[&str], is_wanted: fn(&Planned) -> bool) -> bool {
        let is_here = match names.split_first() {
            None => is_wanted(self),
            Some((name, rest)) => self.field(name).has_at(rest, is_wanted),
        };
        is_here || self.elements().iter().any(|it| it.has_at(names, is_wanted))
    }

    pub fn has_several_lines(&self) -> bool {
        matches!(self, Planned::Plain(Value::String(text)) if text.contains('\n'))
    }

    /// Whether `read` is this string as a heredoc of one line. Terraform prints both sides of an
    /// edit as a heredoc if either has several lines, so the caller must check that the other side
    /// does.
    pub fn is_line_of(&self, read: &Value) -> bool {
        let line = read.as_str().and_then(|text| text.strip_suffix('\n'));
        line.is_some_and(|line| self.is_read_as(&line.into()))
    }

    /// Whether `read` is a correct way for a snapshot to store this value. The caller compares
    /// lists that are not empty.
    pub fn is_read_as(&self, read: &Value) -> bool {
        match self.decoded() {
            // The text prints a write-only attribute, for which the JSON has null.
            Planned::Null => read == NULL || read == UNCERTAIN,
            Planned::Unknown => read == UNKNOWN,
            Planned::Sensitive(value) => read == SENSITIVE || value.is_null() && read == UNKNOWN,
            Planned::List(items) => items.is_empty() && read.as_array().is_some_and(Vec::is_empty),
            Planned::Object(fields) => {
                fields.is_empty() && read.as_object().is_some_and(|it| it.is_empty())
            }
            Planned::Plain(planned) => is_same_plain(read, planned),
            Planned::Encoded(_) => false,
        }
    }
}

fn is_same_plain(read: &Value, planned: &Value) -> bool {
    match (read.get("number").unwrap_or(read), planned) {
        // A snapshot masks values that an earlier run may have generated, so check only the text
        // around the masks.
        (Value::String(read), _)
            if ["‹id›", "‹ip›", "‹port›", "‹time›", "‹secret›"]
                .iter()
                .any(|mask| read.contains(mask)) =>
        {
            let planned = planned
                .as_str()
                .map_or_else(|| planned.to_string(), str::to_owned);
            read.split(['‹', '›'])
                .step_by(2)
                .all(|literal| planned.contains(literal.trim()))
        }
        (Value::String(text), Value::Number(number)) => {
            read.is_object() && *text == number.to_string()
        }
        // A plan prints a multi-line string without its leading and trailing whitespace.
        (Value::String(read), Value::String(planned)) if planned.contains('\n') => {
            read.trim() == planned.trim()
        }
        _ => read == planned,
    }
}
