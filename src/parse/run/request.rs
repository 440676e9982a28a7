//! An HTTP request as logged, and its parsing into one tree of body, query, host and path fields.
//!
//! The request is stored as text and parsed on demand, because the tree takes about ten times the
//! memory.
//!
//! `Marker::Host` and `Marker::UrlPath` are the made-up field names under which the tree holds the
//! host and the path.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::secrets;
use crate::model::redact::is_state;
use crate::model::text::{Tree, split_once};
use crate::model::{Marker, Raw};
use crate::parse::providers::http::body::{self, Body, TooDeep};
use crate::parse::providers::http::{CallSource, Message};

#[derive(Clone, Default)]
pub(crate) struct Request {
    /// The API's name for the call, such as `CreateSubnet`. Empty if the log gives only a method
    /// and a URL.
    pub name: Raw,
    pub is_get: bool,
    pub url: Box<str>,
    pub body: Box<str>,
    // `inspect` sets the fields from here on.
    /// Whether the body was cut off. If so, fields may be missing from its end.
    pub is_partial: bool,
    /// Whether the body is a Terraform state.
    pub is_state: bool,
    /// The values that are secret because of where they are in the body.
    pub secrets: Box<[Raw]>,
    /// Each distinct string in the body, host, path and query.
    pub strings: Box<[Raw]>,
}

impl Request {
    /// Moves the URL and the body out of `message`, and leaves them empty there.
    pub(super) fn taken_from(message: &mut Message) -> Request {
        Request {
            name: message.operation.as_str().into(),
            is_get: message.method == "GET",
            url: std::mem::take(&mut message.url).into(),
            body: std::mem::take(&mut message.body).into(),
            ..Request::default()
        }
    }

    /// The name, URL and body, which are equal for identical requests.
    pub(super) fn text(&self) -> [&str; 3] {
        [&self.name, &self.url, &self.body]
    }

    /// Parses the request, and sets `is_partial`, `is_state`, `secrets` and `strings`, so that they
    /// can be read without parsing again.
    pub(super) fn inspect(&mut self, source: &CallSource, operation: &str) -> Result<(), TooDeep> {
        let Body { tree, is_partial } = self.parse()?;
        let secrets = secrets::in_body(source, operation, &tree);
        let secrets = secrets.into_iter().map(Raw::from).collect();
        let strings = strings(&tree);
        let is_state = is_state(&tree);
        // The tree borrows `self`, so the tree must be dropped before the fields are set.
        drop(tree);
        self.is_partial = is_partial;
        self.is_state = is_state;
        self.secrets = secrets;
        self.strings = strings;
        Ok(())
    }

    /// The host with its port, the path and the query.
    fn url_parts(&self) -> (&str, &str, &str) {
        let located = split_once(&self.url, "://").map(|(_, rest)| {
            rest.split_at(memchr::memchr2(b'/', b'?', rest.as_bytes()).unwrap_or(rest.len()))
        });
        let (host, target) = located.unwrap_or(("", &self.url));
        let (path, query) = split_once(target, "?").unwrap_or((target, ""));
        // Leave out a `user:password@` before the host.
        let host_start = memchr::memrchr(b'@', host.as_bytes()).map_or(0, |at| at + 1);
        (&host[host_start..], path, query)
    }

    pub(super) fn host(&self) -> &str {
        self.url_parts().0
    }

    pub(super) fn path(&self) -> std::borrow::Cow<'_, str> {
        percent_encoding::percent_decode_str(self.url_parts().1).decode_utf8_lossy()
    }

    /// Parses the body, and adds the host, path and query parameters as extra fields.
    fn parse(&self) -> Result<Body<'_>, TooDeep> {
        let (host, path, query) = self.url_parts();
        let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
        let body = body::parse(&self.body)?;
        let mut fields = match body.tree {
            Tree::Object(fields) => fields,
            Tree::Null => Vec::new(),
            other => vec![("body".into(), other)],
        };
        // AWS's query API repeats the call's name in the body, as in `Action=CreateSubnet`.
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
        // A call with no name is known by its method and path, so it needs no field for the path. A
        // path of one character is a bare `/`, which says nothing.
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
fn strings(tree: &Tree<'_>) -> Box<[Raw]> {
    let mut found = IndexSet::<_, RandomState>::default();
    let mut pending = vec![tree];
    while let Some(tree) = pending.pop() {
        match tree {
            Tree::String(text) => _ = found.insert(&**text),
            Tree::List(items) => pending.extend(items),
            Tree::Object(members) => pending.extend(members.iter().map(|(_, value)| value)),
            _ => {}
        }
    }
    found.into_iter().map(Raw::from).collect()
}
