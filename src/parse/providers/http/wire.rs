//! Reads a raw HTTP dump into a [`Message`].
//!
//! Several providers log a request or a response as it was sent, starting with
//! `POST /path HTTP/1.1` or `HTTP/1.1 200 OK`. Each provider draws its own banners around the dump,
//! and the banners are skipped.

use super::{Headers, Message, MessagePart};
use crate::model::text::pattern;

/// Whether a line starts with an HTTP method, followed by a path or a URL.
pub(crate) fn is_request_line(line: &str) -> bool {
    let is_target = |rest: &str| rest.starts_with('/') || rest.starts_with("http");
    ["GET ", "POST ", "PUT ", "PATCH ", "DELETE ", "HEAD "]
        .iter()
        .any(|method| line.strip_prefix(method).is_some_and(is_target))
}

/// Reads the first request or response in `text`.
pub(crate) fn read(text: &str) -> Option<Message> {
    let is_start = |line: &&str| {
        line.starts_with("HTTP/") || (is_request_line(line) && line.contains(" HTTP/"))
    };
    let mut lines = text
        .lines()
        .map(|line| line.trim_end_matches('\r'))
        .skip_while(|line| !is_start(line))
        .peekable();
    // `POST /path HTTP/1.1` or `HTTP/1.1 200 OK`.
    let (method_or_version, rest) = lines.next()?.split_once(' ')?;
    let target_or_status = rest.split(' ').next()?;

    let mut host = "";
    let mut is_chunked = false;
    let mut returned_ids = String::new();
    let mut headers = Headers::default();
    // A pasted log may have lost the blank line before the body, so the headers end at the first
    // line that is not a header.
    while let Some(header) =
        lines.next_if(|line| pattern!("^[-0-9A-Za-z_]+:(?: |$)").is_match(line))
    {
        match header.split_once(": ") {
            Some((name, value)) if name.eq_ignore_ascii_case("host") => host = value,
            Some((name, _)) if name.eq_ignore_ascii_case("transfer-encoding") => is_chunked = true,
            Some((name, value)) if super::is_id_header(name) => returned_ids.extend([value, " "]),
            Some((name, value)) => headers.add(name, || value.to_owned()),
            None => {}
        }
    }

    // The body ends at the banner that closes the dump.
    let mut body: Vec<_> = lines
        .take_while(|line| !line.starts_with("----------------") && !line.starts_with("========"))
        .collect();
    if is_chunked {
        // A line of up to eight hex digits gives the size of the next chunk.
        let is_chunk_size = |line: &str| line.len() <= 8 && usize::from_str_radix(line, 16).is_ok();
        body.retain(|line| !is_chunk_size(line));
    }
    let body = body
        .join(if is_chunked { "" } else { "\n" })
        .trim()
        .to_owned();

    Some(if method_or_version.starts_with("HTTP/") {
        Message {
            part: MessagePart::Response,
            status: target_or_status.parse().ok(),
            body,
            returned_ids,
            headers,
            ..Message::default()
        }
    } else {
        let target = target_or_status;
        let url = if target.starts_with('/') && !host.is_empty() {
            format!("https://{host}{target}")
        } else {
            target.to_owned()
        };
        Message {
            method: method_or_version.to_owned(),
            url,
            body,
            headers,
            ..Message::default()
        }
    })
}
