//! Finds the identifiers that reveal whose log it is: cloud accounts, projects, e-mail and IP
//! addresses, hosts and home folders.
//!
//! These are not secrets, so reports show them, but a shared log should not. [`find`] takes one
//! line and gives each [`Identifier`] in it, which `scrub` then replaces throughout the logs.

use core::net::{IpAddr, Ipv4Addr};
use std::collections::BTreeSet;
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
    /// An IP address.
    Address,
    Host,
    Home,
    /// A word that the user gave with `--name`, or the holder of a state lock.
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
    /// How many bytes at its start are public, as `/home/` is.
    pub public_prefix: usize,
    /// How many bytes at its end are public, as `.com` is.
    pub public_suffix: usize,
}

impl Identifier {
    /// An identifier of which nothing is public.
    pub(super) fn new(text: impl Into<String>, kind: IdentifierKind) -> Identifier {
        Identifier {
            text: text.into(),
            kind,
            public_prefix: 0,
            public_suffix: 0,
        }
    }

    pub(super) fn with_public_suffix(self, public_suffix: usize) -> Identifier {
        Identifier {
            public_suffix,
            ..self
        }
    }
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
const SEPARATOR: &str = r#"[\\"']*(?: *[:=] *|>)[\\"']*"#;

struct IdentifierRule {
    kind: IdentifierKind,
    /// The pattern is tried only on a line that holds one of these. Some lack their first letter,
    /// so that `enant` matches both `tenant` and `Tenant`.
    prefilter: &'static [&'static str],
    /// A regular expression. The identifier is the text of the first capture group that takes part
    /// in the match.
    pattern: String,
}

static RULES: LazyLock<Vec<IdentifierRule>> = LazyLock::new(|| {
    vec![
        // Azure: `/subscriptions/UUID`, `login.microsoftonline.com/UUID` or `tenant_id = "UUID"`.
        IdentifierRule {
            kind: IdentifierKind::Subscription,
            prefilter: &["ubscription", "SUBSCRIPTION", "enant", "TENANT", "lient_id", "lientId", "bject_id", "bjectId", "rincipal", "microsoftonline"],
            pattern: format!(
                r"(?i-u:subscriptions(?:/|%2F)|microsoftonline\.com/|(?:subscription|tenant|client|object|principal)[-_ ]?id{SEPARATOR}|subscription:? [\\\x22']*)({UUID})"
            ),
        },
        // `/v1/projects/acme-prod`, `@acme-prod.iam.gserviceaccount.com`, `project = "acme-prod"`,
        // or a tenant or account id of 32 hexadecimal digits.
        IdentifierRule {
            kind: IdentifierKind::Project,
            prefilter: &["roject", "PROJECT", "enant", "ccount", "gserviceaccount"],
            pattern: format!(
                r#"(?:[\s"'=]|/v[0-9][0-9a-z]*/|/beta/)projects(?:/|%2F)([0-9a-z][-0-9a-z]{{5,}})|@([a-z][-0-9a-z]{{5,}})\.iam\.gs|(?i-u:project(?:_?id|_?number)?){SEPARATOR}([a-z]+[-0-9][-0-9a-z]{{3,}}|[0-9][-0-9a-f]{{7,}})|(?i-u:(?:tenant|account)_?id{SEPARATOR}|/accounts/)([0-9a-f]{{32}})"#
            ),
        },
        // `ann@acme.io` or `ann%40acme.io`. Here and below, an escape such as `\n` may come
        // directly before the identifier, and is no part of it.
        IdentifierRule {
            kind: IdentifierKind::Email,
            prefilter: &["@", "%40"],
            pattern: format!(r"(?:^|\\[nrt]|\\u00[0-9a-f]{{2}}|%[0-9A-F]{{2}}|[^-+._0-9A-Za-z\\%])([-+._0-9A-Za-z]+(?:@|%40){HOST})"),
        },
        // A host that is recognised by the text before it: `https://HOST`, `lookup HOST`,
        // `server=HOST`.
        IdentifierRule {
            kind: IdentifierKind::Host,
            prefilter: &["://", "Host: ", "lookup ", "host", "erver", "ndpoint"],
            pattern: format!(
                r#"(?:://(?:[^\s/@"]*@)?|Host: |lookup |(?:host(?:name)?|server|endpoint|peer\.name){SEPARATOR})({HOST})(?:[^-_.0-9A-Za-z\[=]|\.?$|\. )"#
            ),
        },
        // A host that ends in a private domain, such as `db1.corp`.
        IdentifierRule {
            kind: IdentifierKind::Host,
            prefilter: &[".internal", ".local", ".corp", ".lan", ".intra", ".home.arpa"],
            pattern: r"(?:^|\\[nrt]|[^-_.0-9A-Za-z\\])((?:[0-9A-Za-z][-0-9A-Za-z]*\.)+(?:internal|local|localdomain|corp|lan|intra|intranet|home\.arpa))(?:[^-_.0-9A-Za-z\[]|\.?$|\.[^_0-9A-Za-z])".to_owned(),
        },
        // `/home/ann`, `/Users/ann` or `C:\Users\ann`.
        IdentifierRule {
            kind: IdentifierKind::Home,
            prefilter: &["home", "Users"],
            pattern: r"(?:^|\\[nrt]|[^-_.0-9A-Za-z]|%[0-9A-F]{2}|/var|/c)((?:/|\\+/?|%2F)(?:home|Users)(?:/|\\+/?|%2F)[-_.0-9A-Za-z[^\x00-\x7f]]+)".to_owned(),
        },
        // The holder of a state lock: `Who: ann@laptop`.
        IdentifierRule {
            kind: IdentifierKind::Name,
            prefilter: &["Who"],
            pattern: format!(r#"Who{SEPARATOR}([^\s@"]+@[-_.0-9A-Za-z]+)"#),
        },
    ]
});

/// Adds the identifiers in `line` to `found`.
pub(super) fn find(line: &str, found: &mut BTreeSet<Identifier>) {
    static PREFILTER: LazyLock<Prefilter> =
        LazyLock::new(|| Prefilter::new(RULES.iter().map(|rule| rule.prefilter)));
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let compile =
            |rule: &IdentifierRule| Regex::new(&rule.pattern).expect("every rule is tested");
        RULES.iter().map(compile).collect()
    });
    let candidates = PREFILTER.candidates(line);
    for (index, rule) in RULES.iter().enumerate() {
        if !candidates.has(index) {
            continue;
        }
        for groups in PATTERNS[index].captures_iter(line) {
            if let Some(text) = groups.iter().skip(1).flatten().next() {
                add(rule.kind, text.as_str(), &line[..text.start()], found);
            }
        }
    }
    numbers(line, found);
    buckets::find(line, found);
}

/// Adds what a rule matched, unless it only looks private. `before` is the line up to the match.
fn add(kind: IdentifierKind, text: &str, before: &str, found: &mut BTreeSet<Identifier>) {
    match kind {
        IdentifierKind::Project if is_public_project_or_folder(text) => {}
        IdentifierKind::Email => add_email(text, before, found),
        IdentifierKind::Host => add_host(text, found),
        IdentifierKind::Home => add_home(text, found),
        _ => _ = found.insert(Identifier::new(text, kind)),
    }
}

/// Whether `name` is a public project such as `debian-cloud`, or only a folder's name, as in the
/// path `projects/terraform`.
fn is_public_project_or_folder(name: &str) -> bool {
    // With a dash, as in `acme-terraform`, the name is taken for a real project's.
    let is_folder = || name.contains("terraform") && !name.contains('-');
    name.ends_with("-cloud") || is_folder()
}

fn add_email(text: &str, before: &str, found: &mut BTreeSet<Identifier>) {
    // Not e-mail addresses: `git@github.com`, and `password@host` in a URL.
    if text.starts_with("git@") || pattern!(r"://[^\s/]*$").is_match(tail(before)) {
        return;
    }
    let domain = after_last(after_last(text, "@"), "%40");
    let mut public_len = public_ending_len(domain);
    // A Google service account is `NAME@PROJECT.iam.gserviceaccount.com`.
    if domain.contains(".iam.gs") {
        public_len += ".iam".len();
    }
    for text in [text.replace("%40", "@"), text.replace('@', "%40")] {
        found.insert(Identifier::new(text, IdentifierKind::Email).with_public_suffix(public_len));
    }
}

/// Adds a host and its domain, such as `vault.acme.io` and `acme.io`, unless the host is public.
fn add_host(host: &str, found: &mut BTreeSet<Identifier>) {
    // A Terraform reference, such as `module.m.local`, only looks like a host.
    let reference = pattern!(r"^(?:module|var|local|data|output|provider|each|self|path)\.");
    if is_public(host) || reference.is_match(host) {
        return;
    }
    let identifier = |text| Identifier::new(text, IdentifierKind::Host);
    let public_len = public_ending_len(host);
    found.insert(identifier(host).with_public_suffix(public_len));
    if let Some(dot) = host[..host.len() - public_len].rfind('.') {
        found.insert(identifier(&host[dot + 1..]).with_public_suffix(public_len));
    }
    // A host is often named after a resource. Replace that name on its own too, so that the
    // resource's id still matches the host. The name is the host's first label, if that has a dash:
    // the `wise-owl` of `wise-owl.internal`.
    if let Some(groups) = pattern!(r"^([a-z]+-[-0-9a-z]+)\.").captures(host) {
        let (_, [name]) = groups.extract();
        // A shorter name is too likely to occur by chance in other text.
        const MIN_NAME_LEN: usize = 8;
        // As in `eu-west-1`.
        let is_region = || pattern!("^[a-z]{2}-[a-z]+-?[0-9]").is_match(name);
        if name.len() >= MIN_NAME_LEN && !is_region() {
            found.insert(identifier(name));
        }
    }
}

fn add_home(path: &str, found: &mut BTreeSet<Identifier>) {
    let user = ["/", "\\", "%2F"].into_iter().fold(path, after_last);
    // conda-forge builds providers under `/home/conda`, and their log lines name their source
    // files. That folder is not the user's.
    let is_build_folder = user == "conda";
    // Dots at the end close a sentence, or stand for a folder as in `/home/..`.
    let has_name = !user.trim_end_matches('.').is_empty();
    if !is_build_folder && has_name {
        found.insert(Identifier {
            public_prefix: path.len() - user.len(),
            ..Identifier::new(path.trim_end_matches('.'), IdentifierKind::Home)
        });
    }
}

/// What follows the last `separator`, or all of `text` if it has none.
fn after_last<'a>(text: &'a str, separator: &str) -> &'a str {
    text.rsplit_once(separator).map_or(text, |(_, last)| last)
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
fn public_ending_len(host: &str) -> usize {
    let ending = pattern!(r"(?:\.(?:co|com|org|net|ac|gov)\.[a-z]{2}|\.[A-Za-z]+)$").find(host);
    public_domain(host).map_or(ending.map_or(0, |ending| ending.len()), str::len)
}

/// Finds account numbers and IP addresses. They are not in `RULES`, because they contain no literal
/// to prefilter on.
fn numbers(line: &str, found: &mut BTreeSet<Identifier>) {
    // Twelve or more digits, an IPv4 address, or a global or unique local IPv6 address.
    let candidates = pattern!(
        r"[0-9]{12,}|[0-9]{1,3}(?:\.[0-9]{1,3}){3}|(?:[23][0-9a-fA-F]|fd|FD)[0-9a-fA-F]{2}(?::[0-9a-fA-F]{0,4}){2,7}"
    );
    let shortest_candidate = "2001::".len();
    // For speed, the pattern is tried only on stretches of hexadecimal digits, dots and colons.
    let stretches = long_runs(line, shortest_candidate, |byte| {
        byte.is_ascii_hexdigit() || matches!(byte, b'.' | b':')
    });
    for stretch in stretches {
        if !line[stretch.clone()].contains(|c: char| c.is_ascii_digit()) {
            continue;
        }
        for number in candidates.find_iter(&line[stretch.clone()]) {
            let before = &line[..stretch.start + number.start()];
            let after = &line[stretch.start + number.end()..];
            if !is_inside_word(before, after) {
                add_number(number.as_str(), before, found);
            }
        }
    }
}

/// Whether a number is part of a longer word or number, judged by the text around it.
fn is_inside_word(before: &str, after: &str) -> bool {
    // The last character of an escape such as `\n` or `%20` is no part of a word.
    let continues_before = before.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '.')
        && !ends_with_escape(before);
    let letter_follows = after.starts_with(|c: char| c.is_ascii_alphabetic());
    // A dot may end a sentence. It continues the number only before a digit, as in `1.3.6.1.5`.
    let after_dot = after.strip_prefix('.').unwrap_or(after);
    let digit_follows = after_dot.starts_with(|c: char| c.is_ascii_digit());
    continues_before || letter_follows || digit_follows
}

/// Adds `text` if it is an IP address or an account id. `before` is the line up to `text`.
fn add_number(text: &str, before: &str, found: &mut BTreeSet<Identifier>) {
    // A version can look like an IPv4 address, as in `Chrome/120.0.1.2`.
    let is_version =
        || pattern!(r"(?:^|\s)[A-Za-z][-A-Za-z]*/$|[Vv]ersion\W*$").is_match(tail(before));
    match text.parse::<IpAddr>() {
        Ok(IpAddr::V4(address)) if is_informative(address) && !is_version() => {
            found.insert(Identifier::new(text, IdentifierKind::Address));
            // A host name may spell the same address with dashes: `ip-10-1-2-3`.
            found.insert(Identifier::new(
                text.replace('.', "-"),
                IdentifierKind::Address,
            ));
        }
        Ok(IpAddr::V6(_)) => {
            found.insert(Identifier::new(text, IdentifierKind::Address));
        }
        Err(_) if is_account(text, before) => {
            found.insert(Identifier::new(text, IdentifierKind::Account));
        }
        _ => {}
    }
}

/// The last 64 bytes or so of `text`. This limits how far back from a match a check looks.
fn tail(text: &str) -> &str {
    (text.len().saturating_sub(64)..)
        .find_map(|start| text.get(start..))
        .unwrap_or("")
}

/// Whether an address could identify the log's owner. Loopback, link-local and multicast addresses
/// are the same everywhere, and so is the address that names a whole private range, such as
/// `10.0.0.0`.
fn is_informative(address: Ipv4Addr) -> bool {
    let is_whole_range = matches!(
        address.octets(),
        [10, 0, 0, 0] | [172, 16, 0, 0] | [192, 168, 0, 0] | [100, 64, 0, 0]
    );
    // `0.x.x.x` names no host, and from 224 on addresses are multicast or reserved.
    let is_unicast = (1..224).contains(&address.octets()[0]);
    is_unicast && !address.is_loopback() && !address.is_link_local() && !is_whole_range
}

/// Whether a value is an IPv4 address or CIDR block. Such a value need not be treated as a secret:
/// if it could identify the log's owner, it is replaced as an identifier.
pub(super) fn is_replaced_network(value: &str) -> bool {
    let address = match value.split_once('/') {
        Some((address, length)) if length.parse::<u8>().is_ok() => address,
        _ => value,
    };
    address.parse::<Ipv4Addr>().is_ok()
}

/// Whether a number looks like an AWS account id: twelve digits. Three things are ruled out: a
/// round size, the end of a UUID, and the stand-in that an earlier `scrub` wrote for a secret
/// number.
fn is_account(text: &str, before: &str) -> bool {
    let is_in_arn = before.ends_with(':') && tail(before).contains("arn:");
    // A size is zero, or whole mebibytes or millions. An ARN holds no size, so there a round number
    // is an account after all.
    let is_size = text.parse::<u64>().is_ok_and(|number| {
        let is_round = number % (1 << 20) == 0 || number % 1_000_000 == 0;
        number == 0 || (is_round && !is_in_arn)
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
            .map(|it| it.text[it.public_prefix..it.text.len() - it.public_suffix].to_owned())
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
