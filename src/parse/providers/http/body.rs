//! Parses an HTTP body in JSON, XML or form encoding into a [`Tree`].
//!
//! The encoding is detected from the text. Providers often log only the start of a body, so a
//! truncated one is parsed as far as its last complete field and marked as partial.

use std::borrow::Cow;

use quick_xml::events::Event;
use serde_json::{Map, Value};

use crate::model::limits::VALUE_DEPTH;
use crate::model::text::{Tree, has_repeated_name, is_number, pattern, split_once};

/// How the AWS SDK ends a body that it did not log whole.
pub(crate) const CUT: &str = "[truncated...]";

/// The body is nested more than [`VALUE_DEPTH`] levels deep.
#[derive(Debug)]
pub(crate) struct TooDeep;

pub(crate) struct Body<'a> {
    pub tree: Tree<'a>,
    /// Fields may be missing from the end.
    pub is_partial: bool,
}

pub(crate) fn parse(text: &str) -> Result<Body<'_>, TooDeep> {
    let (text, is_cut) = split_once(text, CUT).map_or((text, false), |(start, _)| (start, true));
    let is_cut_between_lines = text.ends_with('\n');
    let text = text.trim();
    let (tree, is_partial) = match text.as_bytes().first() {
        None => (Tree::Null, is_cut),
        // The AWS provider logs only the size and type of an upload.
        Some(b'[') if text.starts_with("[Redacted") => (Tree::Null, true),
        Some(b'{' | b'[') => json(text)?,
        Some(b'<') => (xml(text, is_cut)?.into(), is_cut),
        // A form: `Action=RunInstances&MinCount=1`.
        Some(_) if pattern!(r"^[-.0-9A-Za-z_%\[\]]+=[^\s]*$").is_match(text) => {
            // If `[truncated...]` is on a line of its own, the form's one line was logged whole. If
            // it is on the form's line, the last field may be incomplete, and is dropped.
            if is_cut && !is_cut_between_lines {
                let whole_fields = text.rsplit_once('&').map_or(text, |(fields, _)| fields);
                (form(whole_fields)?, true)
            } else {
                (form(text)?, false)
            }
        }
        // A truncated plain text is dropped, since it cannot be compared with a whole text.
        Some(_) if is_cut => (Tree::Null, true),
        Some(_) => (Tree::String(text.into()), false),
    };
    Ok(Body { tree, is_partial })
}

/// Parses JSON, and says whether it was truncated. A truncated document is closed after its last
/// complete member.
fn json(text: &str) -> Result<(Tree<'_>, bool), TooDeep> {
    // Read only the first JSON value, and ignore any text after it.
    if let Some(Ok(tree)) = serde_json::Deserializer::from_str(text)
        .into_iter::<Tree<'_>>()
        .next()
    {
        return if tree.depth() > VALUE_DEPTH {
            Err(TooDeep)
        } else {
            Ok((tree, false))
        };
    }
    let closed = closed_at_last_comma(text)?;
    let tree = serde_json::from_str(&closed).unwrap_or(Value::Null);
    Ok((tree.into(), true))
}

/// Cuts truncated JSON at its last comma, and closes the brackets that are open there.
fn closed_at_last_comma(text: &str) -> Result<String, TooDeep> {
    let mut closers = String::new();
    let mut last_comma = 0;
    let mut closers_at_comma = String::new();
    let mut is_quoted = false;
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (byte, is_quoted) {
            (b'\\', _) => _ = bytes.next(),
            (b'"', _) => is_quoted = !is_quoted,
            (b'{' | b'[', false) if closers.len() >= VALUE_DEPTH => return Err(TooDeep),
            (b'{', false) => closers.push('}'),
            (b'[', false) => closers.push(']'),
            (b'}' | b']', false) => _ = closers.pop(),
            (b',', false) => {
                last_comma = at;
                closers_at_comma.clone_from(&closers);
            }
            _ => {}
        }
    }
    Ok(text[..last_comma]
        .chars()
        .chain(closers_at_comma.chars().rev())
        .collect())
}

/// An XML element whose end tag has not come yet.
#[derive(Default)]
struct OpenElement {
    name: String,
    children: Map<String, Value>,
    text: String,
}

/// Parses XML into nested objects. `is_cut` says that the text was truncated.
fn xml(text: &str, is_cut: bool) -> Result<Value, TooDeep> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    // At first `current` stands for the document itself, whose only child is the root element.
    let mut current = OpenElement::default();
    let mut parents = Vec::new();
    loop {
        // Malformed XML ends the document. `Eof` then repeats, and closes one open element each
        // time.
        let event = reader.read_event().unwrap_or(Event::Eof);
        match event {
            Event::Start(_) if parents.len() >= VALUE_DEPTH => return Err(TooDeep),
            Event::Start(start) => {
                let name = start.local_name().into_inner().to_owned();
                let child = OpenElement {
                    name,
                    ..OpenElement::default()
                };
                parents.push(std::mem::replace(&mut current, child));
            }
            Event::Text(text) => current.text.push_str(&text),
            Event::CData(text) => current.text.push_str(&text),
            Event::GeneralRef(name) => {
                let entity = format!("&{};", &*name);
                current
                    .text
                    .push_str(&quick_xml::escape::unescape(&entity).unwrap_or_default());
            }
            Event::End(_) | Event::Eof => {
                let Some(parent) = parents.pop() else {
                    // Return the root element's content. The root's name only repeats the name of
                    // the API operation.
                    return Ok(current.children.into_values().next().unwrap_or(Value::Null));
                };
                let closed = std::mem::replace(&mut current, parent);
                // If the cut fell inside this element, its complete children are kept, but not its
                // text.
                let is_truncated = is_cut && matches!(event, Event::Eof);
                if !closed.children.is_empty() {
                    add_element(&mut current.children, closed.name, closed.children.into());
                } else if !is_truncated {
                    add_element(
                        &mut current.children,
                        closed.name,
                        closed.text.trim().into(),
                    );
                }
            }
            _ => {}
        }
    }
}

/// Adds a child element. Several children with the same name become a list.
fn add_element(siblings: &mut Map<String, Value>, name: String, value: Value) {
    match siblings.get_mut(&name) {
        Some(Value::Array(items)) => items.push(value),
        Some(first) => *first = vec![first.take(), value].into(),
        None => drop(siblings.insert(name, value)),
    }
}

/// Parses a form. Dotted keys such as `Tag.1.Key=a` become objects and lists, as in the API's model.
pub(crate) fn form(text: &str) -> Result<Tree<'_>, TooDeep> {
    if text.is_empty() {
        return Ok(Tree::Null);
    }
    let pairs: Vec<_> = text.split('&').filter_map(form_field).collect();
    if !pairs.iter().any(|(key, _)| key.contains('.')) && !has_repeated_name(&pairs) {
        let members = pairs
            .into_iter()
            .map(|(key, value)| (key, Tree::String(value)));
        return Ok(Tree::Object(members.collect()));
    }
    let mut tree = Value::Null;
    for (key, value) in pairs {
        if key.split('.').count() > VALUE_DEPTH {
            return Err(TooDeep);
        }
        let leaf = key.split('.').fold(&mut tree, |node, name| {
            if !node.is_object() {
                *node = Map::new().into();
            }
            &mut node[name]
        });
        // A key that is repeated gives a list.
        match leaf {
            Value::Null => *leaf = value.into(),
            Value::Array(items) => items.push(value.into()),
            _ => *leaf = vec![leaf.take(), value.into()].into(),
        }
    }
    make_lists(&mut tree);
    Ok(tree.into())
}

/// Turns each object below `parent` into a list if its keys are all numbers. That is how a form
/// writes a list, as in `SubnetId.1=a`.
fn make_lists(parent: &mut Value) {
    for value in parent.as_object_mut().into_iter().flat_map(Map::values_mut) {
        make_lists(value);
        if let Value::Object(members) = value
            && members.keys().all(|name| is_number(name))
        {
            *value = std::mem::take(members).into_values().collect();
        }
    }
}

/// The key and the value in `key=value`, decoded. `None` for an empty text.
fn form_field(field: &str) -> Option<(Cow<'_, str>, Cow<'_, str>)> {
    // Most fields have no escape, and finding that out is far quicker than decoding them.
    if memchr::memchr2(b'%', b'+', field.as_bytes()).is_none()
        && let Some((key, value)) = split_once(field, "=")
    {
        return Some((key.into(), value.into()));
    }
    form_urlencoded::parse(field.as_bytes()).next()
}

/// The API's own name for an error, such as `UnauthorizedOperation`.
pub(crate) fn error_code(body: &str) -> Option<&str> {
    let code = pattern!(
        r#"(?:<Code>|"(?:__type|[cC]ode|error_code|status|reason|type)" *: *"(?:[.0-9A-Za-z]*#)?)([A-Za-z][.0-9A-Za-z_]+)["<]"#
    );
    // OpenStack makes the name the key of an object: `{"itemNotFound": {"code": 404, ...}}`.
    let wrapped = pattern!(r#"^\{\s*"([a-z][A-Za-z]+)": *\{\s*"code""#);
    let mut codes = code
        .captures_iter(body)
        .chain(wrapped.captures(body))
        .filter_map(|found| Some(found.get(1)?.as_str()));
    // These two words only say that there was an error, as in `"status": "Failure"`.
    codes.find(|code| !matches!(*code, "error" | "Failure"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(text: &str) -> Vec<String> {
        let mut listed = Vec::new();
        let take = &mut |path: &str, value| listed.push(format!("{path}={value}"));
        crate::parse::providers::http::fields::each(
            &parse(text).unwrap().tree,
            &mut |_, text| text.to_owned(),
            &mut |_, _| None,
            take,
        );
        listed.sort();
        listed
    }

    #[test]
    fn three_encodings_of_one_request_agree() {
        let expected = ["Port=80", "Tag.a=1", "Tag.b=x & y"];
        assert_eq!(
            listed(r#"{"Tag":[{"Key":"b","Value":"x & y"},{"Key":"a","Value":"1"}],"Port":80}"#),
            expected
        );
        assert_eq!(
            listed("Port=80&Tag.1.Key=a&Tag.1.Value=1&Tag.2.Key=b&Tag.2.Value=x+%26+y"),
            expected
        );
        let xml = "<R><Port>80</Port><Tag><Key>b</Key><Value>x &amp; y</Value></Tag><Tag><Key>a</Key><Value>1</Value></Tag></R>";
        assert_eq!(listed(xml), expected);
    }

    #[test]
    fn numbers_are_keys_in_json_and_indexes_in_a_form() {
        assert_eq!(listed(r#"{"ports":{"5432":"db"}}"#), ["ports.5432=db"]);
        assert_eq!(listed("ports.1=db"), ["ports[0]=db"]);
    }

    #[test]
    fn of_two_members_with_one_name_the_later_counts() {
        assert_eq!(
            listed(r#"{"a":{"x":1},"b":2,"a":{"y":3},"b":null}"#),
            ["a.y=3"]
        );
    }

    #[test]
    fn a_cut_body_keeps_its_whole_fields_only() {
        for text in [
            r#"{"a":"1","b":{"c":"lo[truncated...]"#,
            "a=1&b.c=lo[truncated...]",
            "<R><a>1</a><c>lo[truncated...]",
        ] {
            assert_eq!(listed(text), ["a=1"]);
            assert!(parse(text).unwrap().is_partial);
        }
    }

    #[test]
    fn a_form_with_the_marker_on_its_next_line_is_whole() {
        let text = "a=1&Encrypted=true\n[truncated...]";
        assert_eq!(listed(text), ["Encrypted=true", "a=1"]);
        assert!(!parse(text).unwrap().is_partial);
    }

    #[test]
    fn nesting_past_the_limit_is_refused() {
        assert!(parse(&"[".repeat(500)).is_err());
        assert!(parse(&"<a>".repeat(500)).is_err());
    }

    #[test]
    fn error_codes() {
        assert_eq!(
            error_code("<Error><Code>NoSuchKey</Code>"),
            Some("NoSuchKey")
        );
        assert_eq!(
            error_code(r#"{"status":"Failure","reason":"Invalid"}"#),
            Some("Invalid")
        );
        assert_eq!(
            error_code(r#"{"__type":"com.amazon.coral#AccessDenied"}"#),
            Some("AccessDenied")
        );
        assert_eq!(
            error_code(r#"{"error": {"code": 403, "status": "PERMISSION_DENIED"}}"#),
            Some("PERMISSION_DENIED")
        );
    }
}
