//! Parses HCL's native and JSON syntaxes into one `serde_json::Value` shape, that of the JSON
//! syntax. Blocks in a configuration can then be looked up however it was written.

use std::path::Path;

use anyhow::{Context, Result, anyhow};
use hcl_edit::expr::{Expression, ObjectKey};
use hcl_edit::structure::Body;
use serde_json::{Map, Value};

/// The deepest nesting of brackets that is accepted. The parser recurses, so unlimited nesting
/// could overflow the stack.
const MAX_DEPTH: usize = 200;

/// A whole file, a block's body or an attribute's value. Blocks are listed under their type, and
/// each label adds a level: `backend "s3" {}` is `{"backend": [{"s3": {}}]}`.
#[derive(Clone, Copy)]
pub(crate) struct SyntaxNode<'a>(pub &'a Value);

impl<'a> SyntaxNode<'a> {
    /// The value of each of the `entries` called `name`: the blocks of that type or label, or the
    /// items of that attribute.
    pub(crate) fn all(self, name: &'a str) -> impl Iterator<Item = SyntaxNode<'a>> {
        self.entries()
            .filter(move |(key, _)| *key == name)
            .map(|(_, node)| node)
    }

    /// Every attribute, block or label, with its value. A list gives one entry for each item. The
    /// key `//` is a comment in the JSON syntax, and is skipped.
    pub(crate) fn entries(self) -> impl Iterator<Item = (&'a str, SyntaxNode<'a>)> {
        let members = self
            .0
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != "//");
        members.flat_map(|(name, value)| {
            let items = value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice);
            items
                .iter()
                .map(move |item| (name.as_str(), SyntaxNode(item)))
        })
    }

    /// The value of the attribute `name`, if it is a string.
    pub(crate) fn text(self, name: &str) -> Option<&'a str> {
        self.0.get(name)?.as_str()
    }
}

/// Reads the file at `path` as text. A byte order mark is dropped, and invalid bytes are replaced.
pub(crate) fn text_of(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

/// Parses `text`. `path` only chooses the syntax and names the file in an error.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Value> {
    let failure = |line: usize| anyhow!("cannot parse {}, line {line}", path.display());
    if path
        .extension()
        .is_some_and(|extension| extension == "json")
    {
        return serde_json::from_str(text).map_err(|error| failure(error.line()));
    }
    parse_native(text)
        .map(|body| from_body(&body))
        .map_err(failure)
}

/// Parses the native syntax. The error is only a line number, because the parser's own message
/// quotes the line, which may hold a secret.
pub(crate) fn parse_native(text: &str) -> Result<Body, usize> {
    // Check the nesting first. The count is rough: it skips lines that start a comment (`#`, `//`
    // or `/*`), but includes brackets in strings.
    let mut depth = 0_usize;
    for (line, number) in text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !line.trim_start().starts_with(['#', '/']))
    {
        for byte in line.bytes() {
            depth = match byte {
                b'(' | b'[' | b'{' => depth + 1,
                b')' | b']' | b'}' => depth.saturating_sub(1),
                _ => depth,
            };
            if depth > MAX_DEPTH {
                return Err(number);
            }
        }
    }
    hcl_edit::parser::parse_body(text).map_err(|error| error.location().line())
}

fn from_body(body: &Body) -> Value {
    let mut members: Map<_, _> = body
        .attributes()
        .map(|attribute| {
            (
                attribute.key.as_str().to_owned(),
                from_expression(&attribute.value),
            )
        })
        .collect();
    for block in body.blocks() {
        // Wrap the body in one object for each label, from the last label outwards.
        let labelled = block
            .labels
            .iter()
            .rev()
            .fold(from_body(&block.body), |inner, label| {
                Value::Object(Map::from_iter([(label.as_str().to_owned(), inner)]))
            });
        if let Value::Array(blocks) = members
            .entry(block.ident.as_str())
            .or_insert(Value::Array(Vec::new()))
        {
            blocks.push(labelled);
        }
    }
    Value::Object(members)
}

/// Converts strings, lists and objects. Any other expression becomes a string of its source text,
/// as a reference is in the JSON syntax.
fn from_expression(expression: &Expression) -> Value {
    match expression {
        Expression::String(text) => text.as_str().into(),
        Expression::Array(items) => items.iter().map(from_expression).collect(),
        Expression::Object(members) => {
            let name = |key: &ObjectKey| match key {
                ObjectKey::Ident(name) => name.as_str().to_owned(),
                ObjectKey::Expression(name) => name.as_str().unwrap_or_default().to_owned(),
            };
            members
                .iter()
                .map(|(key, value)| (name(key), from_expression(value.expr())))
                .collect()
        }
        other => {
            let mut bare = other.clone();
            // Drop the white space and comments around the expression.
            hcl_edit::Decorate::decor_mut(&mut bare).clear();
            bare.to_string().into()
        }
    }
}
