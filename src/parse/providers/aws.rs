//! The aws and awscc providers, and the S3 backend.
//!
//! This file reads their two formats of HTTP logging, lists the parameters that differ in each
//! request, and masks account ids and the random suffixes of Secrets Manager ARNs.

use super::Provider;
use super::http::{HttpLogFormat, Logged, Message, MessagePart, wire};
use crate::model::text::{is_number, pattern};
use crate::parse::mask::{Mask, MaskLevel, Rule, RuleSet};

#[rustfmt::skip]
pub(super) static PROVIDER: Provider = Provider {
    names: &["aws", "awscc"],
    // `opens` recognises a format by a log message's first line, and `read` parses the message.
    http_formats: &[
        HttpLogFormat { opens: |line| matches!(line, "HTTP Request Sent" | "HTTP Response Received"), read: read_fields },
        // `DEBUG: Validate Response ... failed` is the AWS SDK's remark on an error, and not HTTP.
        HttpLogFormat { opens: |line| line.starts_with("[aws-sdk-go]") && !line.contains("DEBUG: Validate"), read: read_dump },
    ],
    // Request parameters that differ in every request, and so are left out of comparisons.
    per_request: &[
        "ClientToken", "clientToken", "ClientRequestToken", "clientRequestToken",
        "IdempotencyToken", "idempotencyToken", "CallerReference", "CreatorRequestId",
        "RequestToken", "NextToken", "nextToken", "Marker", "RoleSessionName", "CreationToken",
        "x-id",
    ],
    rules: Some(&RULES),
    // Each attribute, and the computed attributes that the provider copies it into. If the
    // attribute is sensitive, its copies are treated as secret too.
    copies: &[("tags", &["tags_all"])],
    account_in,
    generated_in: secret_suffixes,
    ..Provider::PLAIN
};

/// Masking rules. At `MaskLevel::Derived` they apply to log lines and to values built from what an
/// API assigned, but not to values that the user wrote. The `examples` are test data: the first two
/// must be equal after masking, and the third must still differ.
#[rustfmt::skip]
static RULES: RuleSet = RuleSet::new(&[
    Rule {
        name: "account-id",
        reason: "the same configuration runs in several AWS accounts; a configured value keeps any account but the run's own",
        mask_level: MaskLevel::Derived,
        prefilter: &["arn:", "arn%3A", ".dkr.", "amazonaws.com/"],
        mask: Mask::Pattern(
            r"(arn(?::|%3A)[-a-z]+(?::|%3A)[-a-z0-9]*(?::|%3A)[-a-z0-9]*(?::|%3A)|amazonaws\.com/)[0-9]{12}|[0-9]{12}(\.dkr\.)",
            "${1}‹account›${2}",
        ),
        examples: ["arn:aws:iam::123456789012:role/a", "arn:aws:iam::210987654321:role/a", "arn:aws:iam::123456789012:role/b"],
    },
    Rule {
        name: "arn-suffix",
        reason: "Secrets Manager ends each ARN with six random characters; in a configured value, only those that it returned",
        mask_level: MaskLevel::Derived,
        prefilter: &[":secret:"],
        mask: Mask::Pattern(r"(:secret:[-+./=@!0-9A-Za-z_]+-)[0-9A-Za-z]{6}(?-u:\b)", "$1‹id›"),
        examples: ["x:secret:app/db-eGxrCJ", "x:secret:app/db-awMhVy", "x:secret:app/api-eGxrCJ"],
    },
]);

/// The first account id in `text`, and whether it is known to be the caller's own account.
fn account_in(text: &str) -> Option<(&str, bool)> {
    const ACCOUNT_ID_LEN: usize = 12;
    // The whole text is an account id, as in the `id` of `aws_caller_identity`.
    if text.len() == ACCOUNT_ID_LEN && is_number(text) {
        return Some((text, true));
    }
    // Each alternative of the regex below has one of these bytes. Most texts have none of them.
    memchr::memchr3(b':', b'/', b'>', text.as_bytes())?;
    // An ARN, a URL such as a queue's, or an `<OwnerId>` or `<ownerId>` element.
    let account =
        pattern!(r"(?:arn:[-a-z]+:[-a-z0-9]*:[-a-z0-9]*:|amazonaws\.com/|wnerId>)[0-9]{12}");
    let end = account.find(text)?.end();
    Some((
        &text[end - ACCOUNT_ID_LEN..end],
        text.contains("GetCallerIdentity"),
    ))
}

/// The six random characters that end a Secrets Manager ARN, as in `:secret:app/db-eGxrCJ`. The
/// characters are taken only from a resource's id or a response's `ARN` field, which hold the full
/// ARN. Anywhere else the user may have written the ARN without its suffix.
fn secret_suffixes(text: &str) -> Vec<&str> {
    if !text.contains(":secret:") {
        return Vec::new();
    }
    let arns = pattern!(
        r#"(?:^|"ARN": ?")arn:[^"]*?:secret:[-+./=@!0-9A-Za-z_]+-([0-9A-Za-z]{6})(?:$|["|])"#
    );
    super::captured(arns, text)
}

/// Reads `HTTP Request Sent` and `HTTP Response Received` records, whose details are in fields.
/// aws 4.67 and later log these, and so does the S3 backend.
fn read_fields(logged: &Logged<'_>) -> Vec<Message> {
    let name = logged.field(&["rpc.method", "aws.operation"]);
    // From 6.x the method includes the service: `EC2/CreateSubnet`.
    let (service, operation) = match name.split_once('/') {
        Some((service, operation)) => (service.to_owned(), operation.to_owned()),
        None => (logged.field(&["rpc.service", "aws.service"]), name),
    };
    vec![Message {
        part: MessagePart::of(logged.message == "HTTP Request Sent"),
        // The operation's name is what pairs a request with its response.
        key: operation.clone(),
        service,
        operation,
        method: logged.field(&["http.method", "http.request.method"]),
        url: logged.field(&["http.url", "url.full"]),
        status: logged
            .field(&["http.status_code", "http.response.status_code"])
            .parse()
            .ok(),
        body: logged.field(&["http.request.body", "http.response.body"]),
        returned_ids: logged.id_headers(),
        headers: logged.headers(),
        ..Message::default()
    }]
}

/// Reads the format of aws up to 3.x: a raw dump under a heading such as
/// `[aws-sdk-go] DEBUG: Request ec2/CreateSubnet Details:`. A response's body follows as a record
/// of its own.
fn read_dump(logged: &Logged<'_>) -> Vec<Message> {
    let text = logged
        .message
        .trim_start_matches("[aws-sdk-go]")
        .trim_start();
    let Some(heading) =
        pattern!(r"^DEBUG: (?:Request|Response) ([^/\n]+)/([0-9A-Za-z]+) Details:").captures(text)
    else {
        // Without a heading, the record is another of the SDK's own remarks, or else a body.
        if text.starts_with("DEBUG: ") {
            return Vec::new();
        }
        return vec![Message {
            part: MessagePart::ResponseBody,
            body: text.to_owned(),
            ..Message::default()
        }];
    };
    let service = heading[1].to_owned();
    let operation = heading[2].to_owned();
    wire::read(text)
        .map(|message| Message {
            key: operation.clone(),
            service,
            operation,
            ..message
        })
        .into_iter()
        .collect()
}
