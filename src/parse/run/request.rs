//! An HTTP request as logged, and its parsing into one tree of body, query, host and path fields.
//!
//! The request is stored as text and parsed on demand, because the tree takes about ten times the
//! memory.

use crate::model::text::{Tree, split_once};
use crate::model::{Marker, Raw};
use crate::parse::providers::http::Message;
use crate::parse::providers::http::body::{self, Body, TooDeep};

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
        let located = split_once(&self.url, "://").map(|(_, rest)| {
            rest.split_at(memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len()))
        });
        let (host, target) = located.unwrap_or(("", &self.url));
        let (path, query) = split_once(target, "?").unwrap_or((target, ""));
        let host_start = memchr::memrchr(b'@', host.as_bytes()).map_or(0, |at| at + 1);
        (&host[host_start..], path, query)
    }

    pub(super) fn host(&self) -> &str {
        self.place().0
    }

    pub(super) fn path(&self) -> std::borrow::Cow<'_, str> {
        percent_encoding::percent_decode_str(self.place().1).decode_utf8_lossy()
    }

    /// Parses the body, and adds the host, path and query parameters as extra fields.
    pub(super) fn parse(&self) -> Result<Body<'_>, TooDeep> {
        let (host, path, query) = self.place();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let body = body::parse(&self.body)?;
        let mut fields = match body.tree {
            Tree::Object(fields) => fields,
            Tree::Null => Vec::new(),
            other => vec![("body".into(), other)],
        };
        // AWS's query API repeats the operation in the body, as in `Action=CreateSubnet`.
        fields.retain(|(name, value)| name != "Action" || value.as_str() != Some(&self.name));
        if let Tree::Object(query) = body::form(query)? {
            fields.extend(
                query
                    .into_iter()
                    .map(|(name, value)| (format!("?{name}").into(), value)),
            );
        }
        if !host.is_empty() {
            fields.push((Marker::Host.name().into(), Tree::String(host.into())));
        }
        if !self.name.is_empty() && path.len() > 1 {
            fields.push((Marker::UrlPath.name().into(), Tree::String(path)));
        }
        Ok(Body {
            tree: Tree::Object(fields),
            ..body
        })
    }

    /// The parsed request. Parsing cannot fail here: a request that nests too deeply was refused
    /// when the log was read.
    pub(super) fn tree(&self) -> Tree<'_> {
        self.parse().map_or(Tree::Null, |body| body.tree)
    }
}

/// Each string in a tree, once.
pub(super) fn strings(tree: &Tree<'_>) -> Box<[Raw]> {
    let (mut found, mut pending) = (Vec::new(), vec![tree]);
    while let Some(tree) = pending.pop() {
        match tree {
            Tree::String(text) => found.push(&**text),
            Tree::List(items) => pending.extend(items),
            Tree::Object(members) => pending.extend(members.iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(Raw::from).collect()
}
