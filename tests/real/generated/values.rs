//! Generates and edits random HCL values that are hard to parse back from a plan's text, such as
//! strings that look like plan syntax, heredocs, `jsonencode` and sensitive values.

use fastrand::Rng;

#[rustfmt::skip]
const STRINGS: &[&str] = &[
    "web", "eu-west-1", "", " padded ", "a, b", "a -> b", "# not a comment", "say \"hi\"", r"C:\dir\file", "naïve 日本", "null", "true",
    "8080", "{", "]", "- item", "+ 1", "EOT", "x = 1", "(known after apply)", "Error: none", "Plan: 1 to add", "a\tb", "100%",
    "127.0.0.1:50051", "10.0.0.7", "/home/deploy/key", "/tmp/cache/a", "2031-04-05T06:00:00Z", "30m", "1073741824", "...",
    "7c9d405e-ab5b-4aee-8ef9-ca5e0d6e1f2a", "sha256:9f86d081884c7d659a2feaa0c55ad015", "ends # forces replacement", "a_b.c: Creating...",
];

#[rustfmt::skip]
pub const KEYS: &[&str] = &["a", "size", "front door", "app.io/name", "x]", "q\"r", "0", "Größe", "a: b", "m[1]", "will be created", "a-1"];

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    Number(f64),
    Text(String),
    Lines(Vec<String>),
    Sensitive(String),
    List(Vec<Value>),
    Object(Vec<(String, Value)>),
    Json(Box<Value>),
}

pub fn pick<'a>(rng: &mut Rng, items: &[&'a str]) -> &'a str {
    items[rng.usize(..items.len())]
}

pub fn keys(rng: &mut Rng, most: usize) -> Vec<String> {
    let mut keys = KEYS.to_vec();
    rng.shuffle(&mut keys);
    keys.into_iter()
        .take(rng.usize(1..=most))
        .map(str::to_owned)
        .collect()
}

pub fn quoted(text: &str) -> String {
    serde_json::to_string(text).unwrap()
}

impl Value {
    pub fn object(rng: &mut Rng, depth: u8) -> Value {
        Value::Object(
            keys(rng, 3)
                .into_iter()
                .map(|key| (key, Value::any(rng, depth + 1)))
                .collect(),
        )
    }

    fn any(rng: &mut Rng, depth: u8) -> Value {
        match rng.u8(..if depth > 2 { 6 } else { 13 }) {
            0..6 => Value::plain(rng),
            6 => Value::Lines(
                (0..rng.usize(2..5))
                    .map(|at| format!("{}{}.", " ".repeat(at % 2 * 2), pick(rng, STRINGS)))
                    .collect(),
            ),
            7 => Value::Sensitive(pick(rng, STRINGS).to_owned()),
            8 | 9 => Value::List((0..rng.usize(..4)).map(|_| Value::plain(rng)).collect()),
            10 => Value::List(
                (0..rng.usize(1..3))
                    .map(|_| Value::object(rng, depth + 1))
                    .collect(),
            ),
            11 => Value::Json(Box::new(Value::object(rng, 2))),
            _ => Value::object(rng, depth),
        }
    }

    pub fn plain(rng: &mut Rng) -> Value {
        match rng.u8(..10) {
            0 => Value::Bool(rng.bool()),
            1 | 2 => Value::Number([0.0, 1.0, -3.0, 0.5, 8080.0, 1_073_741_824.0][rng.usize(..6)]),
            3 if rng.u8(..3) == 0 => Value::Null,
            _ => Value::Text(pick(rng, STRINGS).to_owned()),
        }
    }

    /// An object with a list that is long enough for a plan to hide some of it.
    pub fn with_list(rng: &mut Rng) -> Value {
        let kind = rng.u8(..6);
        let element = |rng: &mut Rng| match kind {
            0 | 1 => Value::plain(rng),
            2 => Value::Text(pick(rng, &["a", "b", "c"]).to_owned()),
            3 | 4 => Value::Object(vec![
                ("name".to_owned(), Value::plain(rng)),
                ("port".to_owned(), Value::Number(f64::from(rng.u8(..4)))),
                ("more".to_owned(), Value::any(rng, 2)),
            ]),
            _ => Value::any(rng, 1),
        };
        let mut list = Value::List((0..rng.usize(2..9)).map(|_| element(rng)).collect());
        if rng.u8(..6) == 0 {
            list = Value::Json(Box::new(list));
        }
        Value::Object(vec![
            ("list".to_owned(), list),
            ("other".to_owned(), Value::any(rng, 1)),
        ])
    }

    /// Makes one random edit, which may be one that a plan's text does not show.
    pub fn rework(&mut self, rng: &mut Rng) {
        let is_whole = rng.u8(..12) == 0;
        match self {
            Value::List(items) if is_whole => items.clear(),
            Value::Object(fields) if is_whole => fields.clear(),
            Value::Sensitive(text) if rng.bool() => *self = Value::Text(text.clone()),
            Value::Sensitive(text) => text.push('!'),
            Value::Text(text) if rng.u8(..6) == 0 => *self = Value::Sensitive(text.clone()),
            _ if rng.u8(..16) == 0 => *self = Value::Null,
            _ if rng.u8(..24) == 0 => *self = Value::any(rng, 1),
            Value::List(items) if !items.is_empty() => {
                let (at, to) = (rng.usize(..items.len()), rng.usize(..items.len()));
                match rng.u8(..6) {
                    0 => drop(items.remove(at)),
                    1 => {
                        let mut new = items[at].clone();
                        new.edit(rng);
                        items.insert(rng.usize(..=items.len()), new);
                    }
                    2 => items.insert(to, items[at].clone()),
                    3 => {
                        let moved = items.remove(at);
                        items.insert(to, moved);
                    }
                    _ => items[at].rework(rng),
                }
            }
            Value::Object(fields) if !fields.is_empty() => {
                // Prefer the first field, because `with_list` puts its list there.
                let at = if rng.bool() {
                    0
                } else {
                    rng.usize(..fields.len())
                };
                if rng.u8(..10) == 0 {
                    fields.remove(at);
                } else {
                    fields[at].1.rework(rng);
                }
            }
            Value::Json(inner) => inner.rework(rng),
            _ => self.edit(rng),
        }
    }

    /// Makes one random edit that a plan's text shows.
    pub fn edit(&mut self, rng: &mut Rng) {
        match self {
            Value::Object(fields) if fields.is_empty() || rng.u8(..6) == 0 => {
                fields.push((format!("added{}", rng.u16(..)), Value::Number(1.0)))
            }
            Value::Object(fields) => {
                let at = rng.usize(..fields.len());
                fields[at].1.edit(rng);
            }
            Value::List(items) if items.is_empty() => items.push(Value::Number(1.0)),
            Value::List(items) => match (rng.u8(..4), rng.usize(..items.len())) {
                (0, at) => drop(items.remove(at)),
                (1, at) => items.push(items[at].clone()),
                (2, _) if items.first() != items.last() => items.reverse(),
                (_, at) => items[at].edit(rng),
            },
            Value::Lines(lines) => match rng.usize(..lines.len() + 1) {
                0 => lines.insert(1, "inserted".to_owned()),
                at => lines[at - 1].push('!'),
            },
            Value::Json(inner) => inner.edit(rng),
            Value::Sensitive(text) => *self = Value::Text(format!("{text}!")),
            Value::Number(number) if rng.bool() => *self = Value::Text(number.to_string()),
            Value::Text(text) if rng.bool() && text.ends_with(['0', '1', '7']) => {
                text.replace_range(text.len() - 1.., "2")
            }
            _ => {
                *self = std::iter::repeat_with(|| Value::plain(rng))
                    .find(|other| other != self)
                    .unwrap()
            }
        }
    }

    pub fn hcl(&self) -> String {
        let joined = |items: Vec<String>| items.join(", ");
        match self {
            Value::Null => "null".to_owned(),
            Value::Bool(flag) => flag.to_string(),
            Value::Number(number) => number.to_string(),
            Value::Text(text) => quoted(text),
            Value::Lines(lines) => format!("(<<TEXT\n{}\nTEXT\n)", lines.join("\n")),
            Value::Sensitive(text) => format!("sensitive({})", quoted(text)),
            Value::List(items) => format!("[{}]", joined(items.iter().map(Value::hcl).collect())),
            Value::Object(fields) => format!(
                "{{ {} }}",
                joined(
                    fields
                        .iter()
                        .map(|(key, value)| format!("{} = {}", quoted(key), value.hcl()))
                        .collect()
                )
            ),
            Value::Json(inner) => format!("jsonencode({})", inner.hcl()),
        }
    }
}
