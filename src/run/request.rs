//! What a call asked for. It is kept as text, since its tree takes ten times the room.

use serde_json::Value;

use crate::model::{HOST, PATH, Raw};
use crate::providers::http::Message;
use crate::providers::http::body::{self, Body, TooDeep};

#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Request {
    /// The API's name for the call, where it has one.
    name: Raw,
    url: Box<str>,
    body: Box<str>,
}

impl Request {
    pub(super) fn taken_from(message: &mut Message) -> Request {
        let [url, body] =
            [&mut message.url, &mut message.body].map(|text| std::mem::take(text).into());
        Request {
            name: message.operation.as_str().into(),
            url,
            body,
        }
    }

    /// The host with its port, the path and the query.
    fn place(&self) -> (&str, &str, &str) {
        let located = self
            .url
            .split_once("://")
            .map(|(_, rest)| rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len())));
        let (host, target) = located.unwrap_or(("", &self.url));
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        (host.rsplit('@').next().unwrap_or(host), path, query)
    }

    pub(super) fn host(&self) -> &str {
        self.place().0
    }

    pub(super) fn path(&self) -> std::borrow::Cow<'_, str> {
        percent_encoding::percent_decode_str(self.place().1).decode_utf8_lossy()
    }

    /// The body, with the host, path and query beside its fields.
    pub(super) fn parse(&self) -> Result<Body, TooDeep> {
        let ((host, _, query), path, body) = (self.place(), self.path(), body::parse(&self.body)?);
        let mut fields = match body.tree {
            Value::Object(fields) => fields,
            Value::Null => serde_json::Map::new(),
            other => serde_json::Map::from_iter([("body".to_owned(), other)]),
        };
        // The query API names the operation again in its body.
        fields.retain(|name, value| name != "Action" || *value != *self.name);
        if let Value::Object(query) = body::form(query)? {
            fields.extend(
                query
                    .into_iter()
                    .map(|(name, value)| (format!("?{name}"), value)),
            );
        }
        if !host.is_empty() {
            fields.insert(HOST.to_owned(), host.into());
        }
        if !self.name.is_empty() && path.len() > 1 {
            fields.insert(PATH.to_owned(), path.as_ref().into());
        }
        Ok(Body {
            tree: fields.into(),
            ..body
        })
    }

    /// One that is too deep was refused when the log was read.
    pub(super) fn tree(&self) -> Value {
        self.parse().map_or(Value::Null, |body| body.tree)
    }
}

/// Each string in a tree, once.
pub(super) fn strings(tree: &Value) -> Box<[Raw]> {
    let (mut found, mut pending) = (Vec::new(), vec![tree]);
    while let Some(tree) = pending.pop() {
        match tree {
            Value::String(text) => found.push(text.as_str()),
            Value::Array(items) => pending.extend(items),
            Value::Object(map) => pending.extend(map.values()),
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(Raw::from).collect()
}
