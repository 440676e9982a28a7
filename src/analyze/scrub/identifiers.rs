//! Finds the identifiers that reveal whose log it is: cloud accounts, projects, e-mail and IP
//! addresses, hosts and home folders.
//!
//! These are not secrets, so reports show them, but a shared log should not. [`find`] takes one
//! line and gives each [`Identifier`] in it, which `scrub` then replaces throughout the logs.

use core::net::{IpAddr, Ipv4Addr};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::buckets;
use crate::model::redact::ends_with_escape;
use crate::model::text::{Prefilter, long_runs, pattern};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum IdentifierKind {
    Account,
    Subscription,
    Project,
    Email,
    Address,
    Host,
    Home,
    Name,
}

impl IdentifierKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            IdentifierKind::Account => "account id",
            IdentifierKind::Subscription => "subscription, tenant or client id",
            IdentifierKind::Project => "project id",
            IdentifierKind::Email => "e-mail address",
            IdentifierKind::Address => "IP address",
            IdentifierKind::Host => "host name",
            IdentifierKind::Home => "home folder",
            IdentifierKind::Name => "name",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identifier {
    pub text: String,
    pub kind: IdentifierKind,
    /// How many bytes at its start and at its end are public, as `/home/` and `.com` are.
    pub kept: (usize, usize),
}

/// Domains of public services. They are kept, since whoever reads the log needs to see which
/// service a call went to.
const PUBLIC_DOMAINS: &str = "amazon.com amazonaws.com amazonaws.com.cn aws.dev api.aws azure.com azure.net windows.net microsoft.com \
    microsoftonline.com aka.ms google.com googleapis.com gserviceaccount.com gcr.io pkg.dev terraform.io hashicorp.com opentofu.org \
    vaultproject.io gruntwork.io github.com githubusercontent.com gitlab.com docker.io docker.com quay.io k8s.io kubernetes.io helm.sh \
    golang.org go.dev w3.org xmlsoap.org json-schema.org openstack.org cloudflare.com datadoghq.com newrelic.com pagerduty.com \
    slack.com digitalocean.com cluster.local metadata.google.internal";

/// Names that belong to nobody (RFC 2606).
const RESERVED_DOMAINS: [&str; 5] = [
    ".localhost",
    ".example",
    ".example.com",
    ".example.net",
    ".example.org",
];

const UUID: &str = "[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
const HOST: &str = r"(?:[0-9A-Za-z][-0-9A-Za-z]*\.)+[A-Za-z]{2,}";

/// A pattern for what separates a field's name from its value, as in `"a": "b"`, `a=b` or `<a>b`.
const IS: &str = r#"[\\"']*(?: *[:=] *|>)[\\"']*"#;

/// Each rule is a kind, prefilter literals and a pattern. The pattern is tried only on a line that
/// holds one of the literals, and its first group that matches is the identifier.
static RULES: LazyLock<Vec<(IdentifierKind, &[&str], String)>> = LazyLock::new(|| {
    vec![
        (IdentifierKind::Subscription, &["ubscription", "SUBSCRIPTION", "enant", "TENANT", "lient_id", "lientId", "bject_id", "bjectId", "rincipal", "microsoftonline"][..], format!(
            r"(?i-u:subscriptions(?:/|%2F)|microsoftonline\.com/|(?:subscription|tenant|client|object|principal)[-_ ]?id{IS}|subscription:? [\\\x22']*)({UUID})"
        )),
        (IdentifierKind::Project, &["roject", "PROJECT", "enant", "ccount", "gserviceaccount"], format!(
            r#"(?:[\s"'=]|/v[0-9][0-9a-z]*/|/beta/)projects(?:/|%2F)([0-9a-z][-0-9a-z]{{5,}})|@([a-z][-0-9a-z]{{5,}})\.iam\.gs|(?i-u:project(?:_?id|_?number)?){IS}([a-z]+[-0-9][-0-9a-z]{{3,}}|[0-9][-0-9a-f]{{7,}})|(?i-u:(?:tenant|account)_?id{IS}|/accounts/)([0-9a-f]{{32}})"#
        )),
        (IdentifierKind::Email, &["@", "%40"], format!(r"(?:^|\\[nrt]|\\u00[0-9a-f]{{2}}|%[0-9A-F]{{2}}|[^-+._0-9A-Za-z\\%])([-+._0-9A-Za-z]+(?:@|%40){HOST})")),
        (IdentifierKind::Host, &["://", "Host: ", "lookup ", "host", "erver", "ndpoint"], format!(
            r#"(?:://(?:[^\s/@"]*@)?|Host: |lookup |(?:host(?:name)?|server|endpoint|peer\.name){IS})({HOST})(?:[^-_.0-9A-Za-z\[=]|\.?$|\. )"#
        )),
        (IdentifierKind::Host, &[".internal", ".local", ".corp", ".lan", ".intra", ".home.arpa"], r"(?:^|\\[nrt]|[^-_.0-9A-Za-z\\])((?:[0-9A-Za-z][-0-9A-Za-z]*\.)+(?:internal|local|localdomain|corp|lan|intra|intranet|home\.arpa))(?:[^-_.0-9A-Za-z\[]|\.?$|\.[^_0-9A-Za-z])".to_owned()),
        (IdentifierKind::Home, &["home", "Users"], r"(?:^|\\[nrt]|[^-_.0-9A-Za-z]|%[0-9A-F]{2}|/var|/c)((?:/|\\+/?|%2F)(?:home|Users)(?:/|\\+/?|%2F)[-_.0-9A-Za-z[^\x00-\x7f]]+)".to_owned()),
        (IdentifierKind::Name, &["Who"], format!(r#"Who{IS}([^\s@"]+@[-_.0-9A-Za-z]+)"#)),
    ]
});

pub(super) fn find(line: &str, found: &mut impl Extend<Identifier>) {
    static PREFILTER: LazyLock<Prefilter> =
        LazyLock::new(|| Prefilter::new(RULES.iter().map(|(_, prefilter, _)| *prefilter)));
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        RULES
            .iter()
            .map(|(.., pattern)| Regex::new(pattern).expect("every rule is tested"))
            .collect()
    });
    let open = PREFILTER.candidates(line);
    for (index, (kind, ..)) in RULES
        .iter()
        .enumerate()
        .filter(|(index, _)| open.has(*index))
    {
        for text in PATTERNS[index]
            .captures_iter(line)
            .filter_map(|groups| groups.iter().skip(1).flatten().next())
        {
            found.extend(identifiers(*kind, text.as_str(), &line[..text.start()]));
        }
    }
    numbers(line, found);
    buckets::find(line, found);
}

fn identifiers(kind: IdentifierKind, text: &str, before: &str) -> Vec<Identifier> {
    let whole = |text: &str, kind, kept| Identifier {
        text: text.to_owned(),
        kind,
        kept,
    };
    match kind {
        IdentifierKind::Project
            if text.ends_with("-cloud") || text.contains("terraform") && !text.contains('-') =>
        {
            Vec::new()
        }
        // Not e-mail addresses: `git@github.com`, and `password@host` in a URL.
        IdentifierKind::Email
            if text.starts_with("git@") || pattern!(r"://[^\s/]*$").is_match(tail(before)) =>
        {
            Vec::new()
        }
        IdentifierKind::Email => {
            let domain = text
                .rsplit('@')
                .next()
                .and_then(|domain| domain.rsplit("%40").next())
                .unwrap_or(text);
            let kept = (
                0,
                public_ending(domain)
                    + if domain.contains(".iam.gs") {
                        ".iam".len()
                    } else {
                        0
                    },
            );
            [text.replace("%40", "@"), text.replace('@', "%40")]
                .map(|text| whole(&text, kind, kept))
                .to_vec()
        }
        IdentifierKind::Host
            if is_public(text)
                || pattern!(r"^(?:module|var|local|data|output|provider|each|self|path)\.")
                    .is_match(text) =>
        {
            Vec::new()
        }
        IdentifierKind::Host => {
            let kept = public_ending(text);
            let domain = text[..text.len() - kept]
                .rsplit_once('.')
                .map(|(inner, _)| &text[inner.len() + 1..]);
            // A host is often named after a resource. Replace that name on its own too, so that the
            // resource's id still matches the host.
            let own = pattern!(r"^([a-z]+-[-0-9a-z]+)\.")
                .captures(text)
                .map(|found| found.extract::<1>().1[0]);
            let own = own.filter(|name| {
                name.len() >= 8 && !pattern!("^[a-z]{2}-[a-z]+-?[0-9]").is_match(name)
            });
            let hosts = [text]
                .into_iter()
                .chain(domain)
                .map(|text| whole(text, kind, (0, kept)));
            hosts
                .chain(own.map(|name| whole(name, kind, (0, 0))))
                .collect()
        }
        IdentifierKind::Home => {
            let name = text
                .rsplit(['/', '\\'])
                .next()
                .and_then(|name| name.rsplit("%2F").next())
                .unwrap_or(text);
            // conda-forge builds providers under `/home/conda`, and their log lines name their
            // source files. That folder is not the user's.
            if name == "conda" {
                return Vec::new();
            }
            vec![whole(
                text.trim_end_matches('.'),
                kind,
                (text.len() - name.len(), 0),
            )]
            .into_iter()
            .filter(|it| it.text.len() > it.kept.0)
            .collect()
        }
        _ => vec![whole(text, kind, (0, 0))],
    }
}

fn public_domain(host: &str) -> Option<&'static str> {
    let host = host.to_ascii_lowercase();
    PUBLIC_DOMAINS.split_whitespace().find(|domain| {
        host.strip_suffix(domain)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
    })
}

fn is_public(host: &str) -> bool {
    public_domain(host).is_some()
        || RESERVED_DOMAINS
            .iter()
            .any(|domain| format!(".{host}").ends_with(domain))
}

/// The length of `.com`, `.co.uk` or a public service's domain at the end of a host.
fn public_ending(host: &str) -> usize {
    let ending = pattern!(r"(?:\.(?:co|com|org|net|ac|gov)\.[a-z]{2}|\.[A-Za-z]+)$").find(host);
    public_domain(host).map_or(ending.map_or(0, |ending| ending.len()), str::len)
}

/// Finds account numbers and IP addresses. They are not in `RULES`, because they contain no literal
/// to prefilter on.
fn numbers(line: &str, found: &mut impl Extend<Identifier>) {
    let candidates = pattern!(
        r"[0-9]{12,}|[0-9]{1,3}(?:\.[0-9]{1,3}){3}|(?:[23][0-9a-fA-F]|fd|FD)[0-9a-fA-F]{2}(?::[0-9a-fA-F]{0,4}){2,7}"
    );
    let runs = long_runs(line, "2001::".len(), |byte| {
        byte.is_ascii_hexdigit() || matches!(byte, b'.' | b':')
    });
    let within = |run: Range<usize>| {
        candidates
            .find_iter(&line[run.clone()])
            .map(move |found| run.start + found.start()..run.start + found.end())
    };
    for span in runs
        .filter(|run| line[run.clone()].contains(|c: char| c.is_ascii_digit()))
        .flat_map(within)
    {
        let (text, before, after) = (&line[span.clone()], &line[..span.start], &line[span.end..]);
        let is_glued = |c: char| c.is_ascii_alphanumeric() || c == '.';
        let goes_on = after
            .strip_prefix('.')
            .unwrap_or(after)
            .starts_with(|c: char| c.is_ascii_digit())
            || after.starts_with(|c: char| c.is_ascii_alphabetic());
        if before.ends_with(is_glued) && !ends_with_escape(before) || goes_on {
            continue;
        }
        let whole = |text: String, kind| Identifier {
            text,
            kind,
            kept: (0, 0),
        };
        match text.parse::<IpAddr>() {
            // A version number, as in `Chrome/120.0.1.2`.
            Ok(IpAddr::V4(_))
                if pattern!(r"(?:^|\s)[A-Za-z][-A-Za-z]*/$|[Vv]ersion\W*$")
                    .is_match(tail(before)) => {}
            Ok(IpAddr::V4(address)) if is_informative(address) => {
                found.extend(
                    [text.to_owned(), text.replace('.', "-")]
                        .map(|text| whole(text, IdentifierKind::Address)),
                );
            }
            Ok(IpAddr::V6(_)) => found.extend([whole(text.to_owned(), IdentifierKind::Address)]),
            Err(_) if is_account(text, before) => {
                found.extend([whole(text.to_owned(), IdentifierKind::Account)])
            }
            _ => {}
        }
    }
}

/// The last 64 bytes or so of `text`, which is as far back as any rule looks.
fn tail(text: &str) -> &str {
    (text.len().saturating_sub(64)..)
        .find_map(|start| text.get(start..))
        .unwrap_or("")
}

/// Whether an address could identify the log's owner. Loopback, link-local and multicast addresses
/// are the same everywhere, and so are whole private ranges such as `10.0.0.0`.
fn is_informative(address: Ipv4Addr) -> bool {
    let is_whole_range = matches!(
        address.octets(),
        [10, 0, 0, 0] | [172, 16, 0, 0] | [192, 168, 0, 0] | [100, 64, 0, 0]
    );
    (1..224).contains(&address.octets()[0])
        && !address.is_loopback()
        && !address.is_link_local()
        && !is_whole_range
}

/// Whether a value is an IPv4 address or CIDR block. The rules for addresses handle those.
pub(super) fn is_replaced_network(value: &str) -> bool {
    let address = match value.split_once('/') {
        Some((address, length)) if length.parse::<u8>().is_ok() => address,
        _ => value,
    };
    address.parse::<Ipv4Addr>().is_ok()
}

/// Whether a number looks like an AWS account id: twelve digits that are not a round size, a
/// scrubbed secret or the end of a UUID.
fn is_account(text: &str, before: &str) -> bool {
    let is_named = before.ends_with(':') && tail(before).contains("arn:");
    let is_size = text.parse::<u64>().is_ok_and(|number| {
        number == 0 || !is_named && (number % (1 << 20) == 0 || number % 1_000_000 == 0)
    });
    let ends_uuid = pattern!("-[0-9a-fA-F]{4}-[0-9a-fA-F]{4}-$").is_match(tail(before));
    text.len() == 12
        && crate::model::text::is_number(text)
        && !is_size
        && !ends_uuid
        && !super::lines::is_scrubbed(text)
}

#[cfg(test)]
mod tests {
    fn private_parts(line: &str) -> Vec<String> {
        let mut found = std::collections::BTreeSet::new();
        super::find(line, &mut found);
        found
            .into_iter()
            .map(|it| it.text[it.kept.0..it.text.len() - it.kept.1].to_owned())
            .collect()
    }

    #[test]
    fn each_kind_is_found() {
        let rows: [(&str, &[&str]); 14] = [
            ("pg://wise-owl.internal:5432", &["wise-owl", "wise-owl"]),
            ("arn:aws:iam::210987654321:role/x", &["210987654321"]),
            (
                "GET /subscriptions/0a1b2c3d-1111-2222-3333-444455556666/x",
                &["0a1b2c3d-1111-2222-3333-444455556666"],
            ),
            ("GET /compute/v1/projects/acme-prod/zones", &["acme-prod"]),
            (
                r#"{\"owner\":\"ann@acme.co.uk\"}"#,
                &["ann%40acme", "ann@acme"],
            ),
            ("from 52.1.2.3.", &["52-1-2-3", "52.1.2.3"]),
            ("to 10.1.2.3:80", &["10-1-2-3", "10.1.2.3"]),
            (
                "Host: acme-logs.s3.eu-west-1.amazonaws.com",
                &["acme-logs", "acme-logs"],
            ),
            ("https://backups.blob.core.windows.net/x", &["backups"]),
            ("dial [2a05:d014::1]:443", &["2a05:d014::1"]),
            ("GET https://vault.acme.io/v1", &["acme", "vault.acme"]),
            ("cannot reach db1.corp: timeout", &["db1"]),
            (
                r#"dir="C:\\Users\\ann\\infra" /home/bob/x"#,
                &["bob", "ann"],
            ),
            ("  Who:       ann@laptop", &["ann@laptop"]),
        ];
        rows.into_iter()
            .for_each(|(line, parts)| assert_eq!(private_parts(line), parts, "{line}"));
    }

    #[test]
    fn what_only_looks_private_stays() {
        let lines = [
            "aws_lb.internal module.m.local.x var.local 10.0.0.0/8 0.0.0.0/0 169.254.169.254 Chrome/120.0.1.2 1.3.6.1.5.5",
            "size=107374182400 0a1b2c3d-1111-2222-3333-444455556666 /src/projects/terraform/main.tf sdk@v2.1.0/x.go",
            "https://ec2.eu-west-1.amazonaws.com/ git@github.com:x/y host = aws_db_instance.a.address 2026-12-26T20:59:31",
            "net.peer.name= aws.region=eu-west-1 https://git.example/x",
        ];
        lines
            .into_iter()
            .for_each(|line| assert_eq!(private_parts(line), [""; 0], "{line}"));
    }
}
