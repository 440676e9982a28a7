//! The restapi provider. It logs each request with its body as `Sending request`, but no response.
//! So the log never shows the ids that the server assigns, and this file masks every numeric
//! segment of a URL path with `‹id›`.

use super::Provider;
use super::http::{ECHO, HttpLogFormat, Logged, Message, MessagePart};
use crate::model::text::is_number;
use crate::parse::mask::{Mask, MaskLevel, Rule, RuleSet};

pub(super) static PROVIDER: Provider = Provider {
    names: &["restapi"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[
        HttpLogFormat {
            opens: |line| line == "Sending request",
            read: request,
        },
        // Drops the `GET https://...` line that repeats each request.
        ECHO,
    ],
    rules: Some(&RULES),
    // Each attribute, and the computed attributes that the provider copies it into. If the
    // attribute is sensitive, its copies are treated as secret too.
    copies: &[("data", &["api_data", "api_response", "create_response"])],
    ..Provider::PLAIN
};

static RULES: RuleSet = RuleSet::new(&[Rule {
    name: "numbered-object",
    reason: "a REST server numbers its objects, and with no response logged a number in a path has no other origin",
    // The lowest level, so the rule applies even to text that the user wrote.
    mask_level: MaskLevel::Configured,
    prefilter: &[" /"],
    mask: Mask::Code(|text| without_numbers(text).into()),
    // Test data: the first two must be equal after masking, and the third must still differ.
    examples: [
        "GET /v1/teams/7/rotas",
        "GET /v1/teams/12/rotas",
        "GET /v2/teams/7/rotas",
    ],
}]);

fn request(logged: &Logged<'_>) -> Vec<Message> {
    vec![Message {
        part: MessagePart::LoneRequest,
        method: logged.field(&["method"]),
        url: logged.field(&["fullURI", "path"]),
        body: logged.field(&["data"]),
        ..Message::default()
    }]
}

/// Masks the numeric path segments of an operation such as `GET /teams/7`. Other text is unchanged.
fn without_numbers(text: &str) -> String {
    let is_operation = super::http::wire::is_request_line(text);
    let segments = text.split('/').map(|segment| {
        if is_operation && is_number(segment) {
            "‹id›"
        } else {
            segment
        }
    });
    segments.collect::<Vec<_>>().join("/")
}
