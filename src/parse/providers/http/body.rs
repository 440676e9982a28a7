//! Parses an HTTP body in JSON, XML or form encoding into a [`Tree`].
//!
//! The encoding is detected from the text. Providers often log only the start of a body, so a
//! truncated one is parsed as far as its last complete field and marked as partial.

use quick_xml::events::Event;
use serde_json::{Map, Value};

use crate::model::limits::VALUE_DEPTH;
use crate::model::text::{Tree, pattern, split_once};

/// How the AWS SDK ends a body that it did not log whole.
pub(crate) const CUT: &str = "[truncated...]";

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
        Some(_) if pattern!(r"^[-.0-9A-Za-z_%\[\]]+=[^\s]*$").is_match(text) => {
            // The SDK truncates only between lines. A long form on one line is therefore complete,
            // even though the marker follows on the next line.
            match text.rsplit_once('&') {
                _ if !is_cut || is_cut_between_lines => (form(text)?, false),
                Some((whole_fields, _)) => (form(whole_fields)?, true),
                None => (form(text)?, true),
            }
        }
        Some(_) if is_cut => (Tree::Null, true),
        Some(_) => (Tree::String(text.into()), false),
    };
    Ok(Body { tree, is_partial })
}

/// Parses JSON, and says whether it was truncated. A truncated document is closed after its last
/// complete member.
fn json(text: &str) -> Result<(Tree<'_>, bool), TooDeep> {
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
    let (mut closers, mut last_whole) = (String::new(), (0, String::new()));
    let (mut quoted, mut escaped) = (false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = true,
            b'"' => quoted = !quoted,
            _ if quoted => {}
            b'{' | b'[' if closers.len() >= VALUE_DEPTH => return Err(TooDeep),
            b'{' => closers.push('}'),
            b'[' => closers.push(']'),
            b'}' | b']' => drop(closers.pop()),
            b',' => {
                last_whole.0 = at;
                last_whole.1.clone_from(&closers);
            }
            _ => {}
        }
    }

    let closed: String = text[..last_whole.0]
        .chars()
        .chain(last_whole.1.chars().rev())
        .collect();
    Ok((
        serde_json::from_str(&closed).unwrap_or(Value::Null).into(),
        true,
    ))
}

fn xml(text: &str, is_cut: bool) -> Result<Value, TooDeep> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open = vec![(String::new(), Map::new(), String::new())];
    loop {
        let event = reader.read_event().unwrap_or(Event::Eof);
        let depth = open.len();
        let Some((_, _, content)) = open.last_mut() else {
            return Ok(Value::Null);
        };
        match event {
            Event::Start(_) if depth > VALUE_DEPTH => return Err(TooDeep),
            Event::Start(start) => open.push((
                start.local_name().into_inner().to_owned(),
                Map::new(),
                String::new(),
            )),
            Event::Text(text) => content.push_str(&text),
            Event::CData(text) => content.push_str(&text),
            Event::GeneralRef(name) => content.push_str(
                &quick_xml::escape::unescape(&format!("&{};", &*name)).unwrap_or_default(),
            ),
            Event::End(_) | Event::Eof => {
                let Some((name, children, content)) = open.pop() else {
                    return Ok(Value::Null);
                };
                let Some((_, siblings, _)) = open.last_mut() else {
                    // The root element only repeats the operation's name.
                    return Ok(children.into_values().next().unwrap_or(Value::Null));
                };
                if !(is_cut && matches!(event, Event::Eof) && children.is_empty()) {
                    add_element(
                        siblings,
                        name,
                        if children.is_empty() {
                            content.trim().into()
                        } else {
                            children.into()
                        },
                    );
                }
            }
            _ => {}
        }
    }
}

fn add_element(siblings: &mut Map<String, Value>, name: String, value: Value) {
    match siblings.get_mut(&name) {
        Some(Value::Array(items)) => items.push(value),
        Some(first) => *first = vec![first.take(), value].into(),
        None => drop(siblings.insert(name, value)),
    }
}

/// Parses a form. Dotted keys such as `Tag.1.Key=a` become nested objects, as in the API's model.
pub(crate) fn form(text: &str) -> Result<Tree<'static>, TooDeep> {
    let mut tree = Value::Null;
    for (key, value) in form_urlencoded::parse(text.as_bytes()) {
        if key.split('.').count() > VALUE_DEPTH {
            return Err(TooDeep);
        }
        let leaf = key.split('.').fold(&mut tree, |node, name| {
            if !node.is_object() {
                *node = Map::new().into();
            }
            &mut node[name]
        });
        match leaf {
            Value::Null => *leaf = value.into(),
            Value::Array(items) => items.push(value.into()),
            _ => *leaf = vec![leaf.take(), value.into()].into(),
        }
    }
    Ok(tree.into())
}

/// The API's own name for an error, such as `UnauthorizedOperation`.
pub(crate) fn error_code(body: &str) -> Option<&str> {
    let code = pattern!(
        r#"(?:<Code>|"(?:__type|[cC]ode|error_code|status|reason|type)" *: *"(?:[.0-9A-Za-z]*#)?)([A-Za-z][.0-9A-Za-z_]+)["<]"#
    );
    let wrapped = pattern!(r#"^\{\s*"([a-z][A-Za-z]+)": *\{\s*"code""#);
    let mut codes = code
        .captures_iter(body)
        .chain(wrapped.captures(body))
        .filter_map(|found| Some(found.get(1)?.as_str()));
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
