//! The named rules that take noise out of text.

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::go_map;
use crate::text::{Gates, token};

/// How much of a text can be trusted to mean something. Each strength includes the rules of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Strength {
    /// A value that the user may have written. Even a UUID in it is a fact.
    Configured,
    /// A value that may be built from what an API or a provider generated.
    Derived,
    /// A log line or an error message.
    Line,
}

pub(crate) struct Rule {
    pub name: &'static str,
    pub reason: &'static str,
    strength: Strength,
    /// The rule is tried only on text that holds one of these, if there are any.
    gates: &'static [&'static str],
    mask: Mask,
    /// The first two become equal; the third stays different.
    #[cfg_attr(not(test), expect(dead_code, reason = "read by the test of every rule"))]
    examples: [&'static str; 3],
}

enum Mask {
    Pattern(&'static str, &'static str),
    /// A pattern that counts only where it starts with one of the dates on which the command ran.
    Today(&'static str),
    Code(fn(&str) -> String),
}

const TIME: &str = r"[12][0-9]{3}[-/][01][0-9][-/][0-3][0-9][T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z| ?[-+][0-9]{2}:?[0-9]{2}(?: [A-Z]{3,4})?)?(?: m=\+[0-9.]+)?";

#[rustfmt::skip]
pub(crate) const RULES: [Rule; 18] = [
    Rule {
        name: "account-id", reason: "the same configuration runs in several cloud accounts; a configured value keeps any account but the run's own",
        strength: Strength::Derived, gates: &["arn:", "arn%3A", ".dkr.", "amazonaws.com/", "subscriptions/"],
        mask: Mask::Pattern(r"(arn(?::|%3A)[-a-z]+(?::|%3A)[-a-z0-9]*(?::|%3A)[-a-z0-9]*(?::|%3A)|amazonaws\.com/|subscriptions/)(?:[-0-9a-f]{36}|[0-9]{12})|[0-9]{12}(\.dkr\.)", "${1}‹account›${2}"),
        examples: ["arn:aws:iam::123456789012:role/a", "arn:aws:iam::210987654321:role/a", "arn:aws:iam::123456789012:role/b"],
    },
    Rule {
        name: "ephemeral-port", reason: "the system picks the port of a local test server",
        strength: Strength::Configured, gates: &["127.0.0.1:", "localhost:"],
        mask: Mask::Pattern(r"(127\.0\.0\.1|localhost):[3-6][0-9]{4}(?-u:\b)", "$1:‹port›"),
        examples: ["http://127.0.0.1:36961/v1", "http://127.0.0.1:41539/v1", "http://127.0.0.1:8080/v1"],
    },
    Rule {
        name: "unique-suffix", reason: "the provider SDK ends a name_prefix name with the time and a counter",
        strength: Strength::Configured, gates: &["0000"],
        mask: Mask::Pattern(r"20[0-9]{16}0000[0-9a-f]{4}", "‹id›"),
        examples: ["db-20261225164038683700000002", "db-20270101000000123400000001", "web-20261225164038683700000002"],
    },
    Rule {
        name: "arn-suffix", reason: "Secrets Manager ends each ARN with six random characters",
        strength: Strength::Configured, gates: &[":secret:"],
        mask: Mask::Pattern(r"(:secret:[-+./=@!0-9A-Za-z_]+-)[0-9A-Za-z]{6}(?-u:\b)", "$1‹id›"),
        examples: ["x:secret:app/db-eGxrCJ", "x:secret:app/db-awMhVy", "x:secret:app/api-eGxrCJ"],
    },
    Rule {
        name: "temporary-name", reason: "sockets and temporary files get random names",
        strength: Strength::Configured, gates: &["plugin", "tmp", "terraform_", "cache/"],
        mask: Mask::Pattern(r"(/plugin|/terraform_)[0-9]{5,}|(/\.?tmp\.?)[0-9A-Za-z_]{6,}|(\.terragrunt-cache/)[-0-9A-Za-z_]{27}/[-0-9A-Za-z_]{27}", "$1$2$3‹temp›"),
        examples: ["unix /x/plugin739317840", "unix /x/plugin11071688", "unix /x/plugins"],
    },
    Rule {
        name: "directory", reason: "home, temporary and working directories differ between machines; the last name stays",
        strength: Strength::Configured, gates: &["/home/", "/Users/", "/tmp/", "/root/", "/var/folders/", "/builds/", "/work", "/github/", "/runner/", ":\\"],
        mask: Mask::Pattern(r#"(^|[\s"'=(\[,])(?:/(?:private/)?(?:home|Users|tmp|var/tmp|root|var/folders|builds|work|workspaces?|github|runner)/(?:[^\s/"',;:]+/)*|[A-Z]:\\+(?:[^\\"',;:\n]+\\+)+)"#, "$1‹dir›/"),
        examples: ["open /home/ann/infra/key.pem", r"open C:\Users\Bo B\infra\key.pem", "open /home/ann/infra/cert.pem"],
    },
    Rule {
        name: "time-of-run", reason: "a time on the day of the run comes from the clock; any other was configured",
        strength: Strength::Configured, gates: &[":"],
        mask: Mask::Today(TIME),
        examples: ["2024-05-01T10:00:00Z", "2024-05-01T11:30:07Z", "2030-01-01T00:00:00Z"],
    },
    Rule {
        name: "timestamp", reason: "times differ on every run",
        strength: Strength::Derived, gates: &[":"],
        mask: Mask::Pattern(TIME, "‹time›"),
        examples: ["at 2020/01/02 10:00:00 ok", "at 2021-03-04T11:30:07.123+0200 ok", "at noon ok"],
    },
    Rule {
        name: "http-date", reason: "dates in headers and signatures differ on every run",
        strength: Strength::Derived, gates: &["GMT", "Z"],
        mask: Mask::Pattern(r"[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} GMT|20[0-9]{6}T[0-9]{6}Z", "‹time›"),
        examples: ["Fri, 25 Dec 2026 16:27:50 GMT", "20261225T162750Z", "Friday"],
    },
    Rule {
        name: "assigned-address", reason: "a cloud assigns IP and MAC addresses; ranges are configured and stay",
        strength: Strength::Derived, gates: &[".", ":"],
        mask: Mask::Code(mask_addresses),
        examples: ["10.0.0.7 in 10.0.0.0/24", "10.0.0.9 in 10.0.0.0/24", "10.0.0.7 in 10.1.0.0/24"],
    },
    Rule {
        name: "pointer", reason: "memory addresses and stack offsets differ on every run",
        strength: Strength::Line, gates: &["0x"],
        mask: Mask::Pattern(r"0x[0-9a-f]{6,}\??|\+0x[0-9a-f]+", "‹pointer›"),
        examples: ["(*Opts)(0xc42039f400)", "(*Opts)(0xc4203cf200)", "(*Opts)(0x0)"],
    },
    Rule {
        name: "request-id", reason: "a server numbers each request",
        strength: Strength::Line, gates: &["equest", "HostID", "host id", "orrelation", "Trace ID", "ncoded authorization"],
        mask: Mask::Pattern(r#"((?i-u:request[-_ ]?id|host ?id|correlation[-_ ]?id|trace id|encoded authorization failure message)"?(?:: *|=|>)"?)[-+/=0-9A-Za-z_]{6,}"#, "$1‹request›"),
        examples: ["403, RequestID: AbCdEfGh, denied", "403, RequestID: ZyXwVuTs, denied", "404, RequestID: AbCdEfGh, denied"],
    },
    Rule {
        name: "opaque-id", reason: "UUIDs, hashes, lineages and long numbers are generated",
        strength: Strength::Derived, gates: &[],
        mask: Mask::Code(mask_opaque),
        examples: ["sg-0a1b2c3d4e port 5432", "sg-9f8e7d6c5b port 5432", "sg-0a1b2c3d4e port 3306"],
    },
    Rule {
        name: "process-number", reason: "process, goroutine and state serial numbers are counters",
        strength: Strength::Line, gates: &["pid", "goroutine ", "serial "],
        mask: Mask::Pattern(r"(?-u:\b)(pid[= ]|goroutine |serial (?:to )?)[0-9]+", "$1‹n›"),
        examples: ["exited pid=100 status 2", "exited pid=2077 status 2", "exited pid=100 status 3"],
    },
    Rule {
        name: "duration", reason: "how long something took is not behaviour; --max-slowdown compares times",
        strength: Strength::Line, gates: &[" after ", "took ", " in ", "duration", "elapsed"],
        mask: Mask::Pattern(r"( after |took | in |duration(?:_ms)?[=:] ?|elapsed[=:] ?)(?:(?:[0-9]+(?:\.[0-9]+)?(?:ms|µs|ns|h|m|s))+(?-u:\b)|[0-9]+$)", "$1‹duration›"),
        examples: ["Creation complete after 0s", "Creation complete after 1m12s", "Creation complete after 3 tries"],
    },
    Rule {
        name: "endpoint-port", reason: "an endpoint's port, or the local port of a connection, belongs to the environment",
        strength: Strength::Line, gates: &["‹ip›:", "localhost:"],
        mask: Mask::Pattern(r"(//(?:‹ip›|localhost)|tcp ‹ip›):(?:[0-9]{4,5}|‹port›)(/|->)", "$1:‹port›$2"),
        examples: ["read tcp 10.0.0.1:51234->10.0.0.2:443", "read tcp 10.0.0.1:40001->10.0.0.2:443", "read tcp 10.0.0.1:51234->10.0.0.2:80"],
    },
    Rule {
        name: "lock-holder", reason: "who holds a state lock, and with which version, is not the run's behaviour",
        strength: Strength::Line, gates: &["Who:"],
        mask: Mask::Pattern(r"Who:\s+\S+\s+Version:\s+\S+", "Who: ‹holder›"),
        examples: ["Path: a Who: ann@x Version: 1.5.7", "Path: a Who: bo@y Version: 1.9.8", "Path: b Who: ann@x Version: 1.5.7"],
    },
    Rule {
        name: "map-order", reason: "Go prints maps in random order",
        strength: Strength::Line, gates: &["map["],
        mask: Mask::Code(go_map::sorted),
        examples: [
            r#"map[b:[map[y:2 x:1]] a:p q] map[string]interface {}{"k":1, "j":[]int{2, 1}}"#,
            r#"map[a:p q b:[map[x:1 y:2]]] map[string]interface {}{"j":[]int{2, 1}, "k":1}"#,
            r#"map[a:p q b:[map[x:1 y:2]]] map[string]interface {}{"j":[]int{1, 2}, "k":1}"#,
        ],
    },
];

static GATES: LazyLock<Gates> = LazyLock::new(|| Gates::new(RULES.iter().map(|rule| rule.gates)));
static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

pub(super) fn apply<'a>(
    mut text: Cow<'a, str>,
    strength: Strength,
    dates: &[String],
    mut fired: impl FnMut(usize),
) -> Cow<'a, str> {
    // No rule can match less, and most values are this short.
    if text.len() < 6 {
        return text;
    }
    let mut open = GATES.open_for(&text);
    for (index, rule) in RULES.iter().enumerate().filter(|(_, rule)| rule.strength <= strength) {
        if !open.has(index) {
            continue;
        }
        let compiled = |source: &str| COMPILED[index].get_or_init(|| Regex::new(source).expect("every rule is tested"));
        let masked = match rule.mask {
            Mask::Pattern(source, replacement) => compiled(source).replace_all(&text, replacement),
            Mask::Today(source) if dates.iter().any(|date| text.contains(date)) => {
                compiled(source).replace_all(&text, |found: &regex::Captures<'_>| {
                    if dates.iter().any(|date| found[0].starts_with(date)) {
                        "‹time›".to_owned()
                    } else {
                        found[0].to_owned()
                    }
                })
            }
            Mask::Today(_) => continue,
            Mask::Code(mask) => mask(&text).into(),
        };
        if masked != text {
            fired(index);
            text = masked.into_owned().into();
            open = GATES.open_for(&text);
        }
    }
    text
}

fn mask_opaque(text: &str) -> String {
    let (mut masked, mut copied) = (String::new(), 0);
    for span in token::spans(text).filter(|span| token::is_opaque(&text[span.clone()])) {
        masked.extend([&text[copied..span.start], "‹id›"]);
        copied = span.end;
    }
    masked + &text[copied..]
}

fn mask_addresses(text: &str) -> String {
    if text.bytes().filter(|byte| matches!(byte, b'.' | b':')).count() < 3 {
        return text.to_owned();
    }
    let address = crate::text::pattern!(
        r"(?-u:\b)(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|[23f][0-9a-f]{3}(?::[0-9a-f]{0,4}){3,7}|(?:ip|ec2)(?:-[0-9]{1,3}){4})(?-u:\b)(/[0-9])?"
    );
    let mask =
        |found: &regex::Captures<'_>| if found.get(1).is_some() { found[0].to_owned() } else { "‹ip›".to_owned() };
    address.replace_all(text, mask).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_joins_its_first_two_examples_and_keeps_the_third_apart() {
        for (index, rule) in RULES.iter().enumerate() {
            let mut has_fired = false;
            let [first, second, third] = rule.examples.map(|text| {
                apply(text.into(), rule.strength, &["2024-05-01".to_owned()], |fired| has_fired |= fired == index)
            });
            assert!(has_fired, "{} did nothing", rule.name);
            assert_eq!(first, second, "{}", rule.name);
            assert_ne!(first, third, "{}", rule.name);
        }
    }
}
