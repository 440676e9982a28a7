//! The masking rules that apply to every run, whichever providers it uses. A rule replaces noise,
//! which is text that differs between runs that behave the same, with a placeholder.
//!
//! The rules are applied in table order, so a rule can match the placeholder of an earlier one. The
//! rules of a single provider are in its file in `providers/`.
//!
//! A rule is tried on a text that contains one of its `prefilter` strings, or on any text if it has
//! none. Its `mask_level` is the lowest level at which it applies. From lowest to highest, the
//! levels are `Configured` (a value that the user may have written), `Computed` (a value that a
//! provider may have generated), `Derived` (a value built from what an API assigned) and `Line` (a
//! log line or an error). Its `examples` are test data: the first two must be equal after masking,
//! and the third must still differ.

use std::borrow::Cow;

use super::{Mask, MaskLevel, Rule, RuleSet, RunEnvironment, go_map};
use crate::model::text::{pattern, token};
use crate::model::{HOME, SOME_FOLDER};

/// A date and time, with an optional fraction and zone. `m=+0.1` is the monotonic clock that Go
/// prints after a time.
const TIME: &str = r"[12][0-9]{3}[-/][01][0-9][-/][0-3][0-9][T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?(?:Z| ?[-+][0-9]{2}:?[0-9]{2}(?: [A-Z]{3,4})?)?(?: m=\+[0-9.]+)?";

#[rustfmt::skip]
pub(crate) static GENERAL: RuleSet = RuleSet::new(&[
    Rule {
        name: "ephemeral-port", reason: "the system picks the port of a local test server; in a configured value, only one that the run calls",
        mask_level: MaskLevel::Computed, prefilter: &["127.0.0.1:", "localhost:"],
        mask: Mask::Pattern(r"(127\.0\.0\.1|localhost):[3-6][0-9]{4}(?-u:\b)", "$1:‹port›"),
        examples: ["http://127.0.0.1:36961/v1", "http://127.0.0.1:41539/v1", "http://127.0.0.1:8080/v1"],
    },
    Rule {
        name: "unique-suffix", reason: "the provider SDK ends a name_prefix name with the time and a counter; one that the configuration spells out stays",
        mask_level: MaskLevel::Configured, prefilter: &["0000"],
        mask: Mask::Environment(RunEnvironment::generated_suffixes_in, "‹id›"),
        examples: ["db-20261225164038683700000002", "db-20270101000000123400000001", "db-20200101000000123400000001"],
    },
    Rule {
        name: "temporary-name", reason: "sockets and temporary files get random names",
        mask_level: MaskLevel::Configured, prefilter: &["/plugin", "tmp", "/terraform_", "cache/"],
        mask: Mask::Pattern(r"(/plugin|/terraform_)[0-9]{5,}|(/tmp/tmp|/T/tmp|/tmp\.|/\.tmp)[0-9A-Za-z_]{6,}|(\.terragrunt-cache/)[-0-9A-Za-z_]{27}/[-0-9A-Za-z_]{27}", "$1$2$3‹temp›"),
        examples: ["/x/plugin739317840 /x/tmpl_staging", "/x/plugin11071688 /x/tmpl_staging", "/x/plugin11071688 /x/tmpl_production"],
    },
    Rule {
        name: "own-folder", reason: "in a message, a path under the home that the log names differs between machines; the last name stays",
        mask_level: MaskLevel::Line, prefilter: &["/", "\\"],
        mask: Mask::Environment(RunEnvironment::folders_in, SOME_FOLDER),
        examples: ["/home/ann/infra/key.pem", "/var/lib/ci/job/1/key.pem", "/var/lib/cd/job/1/key.pem"],
    },
    Rule {
        name: "home", reason: "the home that the log names differs between machines; the path under it stays",
        mask_level: MaskLevel::Configured, prefilter: &["/", "\\"],
        mask: Mask::Environment(RunEnvironment::homes_in, HOME),
        examples: ["/home/ann/.kube/staging", "/var/lib/ci/.kube/staging", "/home/ann/.kube/production"],
    },
    Rule {
        name: "directory", reason: "in a message, home, temporary and working directories differ between machines; the last name stays",
        mask_level: MaskLevel::Line, prefilter: &["/home/", "/Users/", "/tmp/", "/root/", "/var/folders/", "/builds/", "/work", "/github/", "/runner/", ":\\"],
        mask: Mask::Pattern(r#"(^|[\s"'=(\[,])(?:/(?:private/)?(?:home|Users|tmp|var/tmp|root|var/folders|builds|work|workspaces?|github|runner)/(?:[^\s/"',;:]+/)*|[A-Z]:\\+(?:[^\\"',;:\n]+\\+)+)"#, "$1‹some dir›/"),
        examples: ["open /home/ann/infra/key.pem", r"open C:\Users\Bo B\infra\key.pem", "open /home/ann/infra/cert.pem"],
    },
    Rule {
        // In the prefilter, `20` starts a year, and `15` to `19` start a Unix time.
        name: "time-of-run", reason: "a time near the log's own clock comes from it; any other was configured",
        mask_level: MaskLevel::Configured, prefilter: &["20", "15", "16", "17", "18", "19"],
        mask: Mask::Environment(RunEnvironment::times_in, "‹time›"),
        examples: ["2024-05-01T10:00:07Z", "2024-05-01T10:00:21Z", "2024-05-01T14:00:00Z"],
    },
    Rule {
        name: "timestamp", reason: "times differ on every run",
        mask_level: MaskLevel::Computed, prefilter: &[":"],
        mask: Mask::Pattern(TIME, "‹time›"),
        examples: ["at 2020/01/02 10:00:00 ok", "at 2021-03-04T11:30:07.123+0200 ok", "at noon ok"],
    },
    Rule {
        name: "http-date", reason: "dates in headers and signatures differ on every run",
        mask_level: MaskLevel::Computed, prefilter: &["GMT", "Z"],
        mask: Mask::Pattern(r"[A-Z][a-z]{2}, [0-9]{2} [A-Z][a-z]{2} [0-9]{4} [0-9:]{8} GMT|20[0-9]{6}T[0-9]{6}Z", "‹time›"),
        examples: ["Fri, 25 Dec 2026 16:27:50 GMT", "20261225T162750Z", "Friday"],
    },
    Rule {
        name: "assigned-address", reason: "a cloud assigns IP and MAC addresses; ranges are configured and stay",
        mask_level: MaskLevel::Derived, prefilter: &[".", ":"],
        mask: Mask::Code(mask_addresses),
        examples: ["10.0.0.7 in 10.0.0.0/24", "10.0.0.9 in 10.0.0.0/24", "10.0.0.7 in 10.1.0.0/24"],
    },
    Rule {
        name: "pointer", reason: "memory addresses and stack offsets differ on every run",
        mask_level: MaskLevel::Line, prefilter: &["0x"],
        mask: Mask::Pattern(r"0x[0-9a-f]{6,}\??|\+0x[0-9a-f]+", "‹pointer›"),
        examples: ["(*Opts)(0xc42039f400)", "(*Opts)(0xc4203cf200)", "(*Opts)(0x0)"],
    },
    Rule {
        // Some prefilter words lack their first letter, so that they match it in either case.
        name: "request-id", reason: "a server numbers each request",
        mask_level: MaskLevel::Line, prefilter: &["equest", "HostID", "host id", "orrelation", "Trace ID", "ncoded authorization"],
        mask: Mask::Pattern(r#"((?i-u:request[-_ ]?id|host ?id|correlation[-_ ]?id|trace id|encoded authorization failure message)"?(?:: *|=|>)"?)[-+/=0-9A-Za-z_]{6,}"#, "$1‹request›"),
        examples: ["403, RequestID: AbCdEfGh, denied", "403, RequestID: ZyXwVuTs, denied", "404, RequestID: AbCdEfGh, denied"],
    },
    Rule {
        name: "opaque-id", reason: "UUIDs, hashes, lineages and long numbers are generated",
        mask_level: MaskLevel::Computed, prefilter: &[],
        mask: Mask::Code(mask_opaque),
        examples: ["sg-0a1b2c3d4e port 5432", "sg-9f8e7d6c5b port 5432", "sg-0a1b2c3d4e port 3306"],
    },
    Rule {
        name: "process-number", reason: "process, goroutine and state serial numbers are counters",
        mask_level: MaskLevel::Line, prefilter: &["pid", "goroutine ", "serial "],
        mask: Mask::Pattern(r"(?-u:\b)(pid[= ]|goroutine |serial (?:to )?)[0-9]+", "$1‹n›"),
        examples: ["exited pid=100 status 2", "exited pid=2077 status 2", "exited pid=100 status 3"],
    },
    Rule {
        name: "duration", reason: "how long something took is not behaviour; --max-slowdown compares times",
        mask_level: MaskLevel::Line, prefilter: &[" after ", "took ", " in ", "duration", "elapsed"],
        mask: Mask::Pattern(r"( after |took | in |duration(?:_ms)?[=:] ?|elapsed[=:] ?)(?:(?:[0-9]+(?:\.[0-9]+)?(?:ms|µs|ns|h|m|s))+(?-u:\b)|[0-9]+$)", "$1‹duration›"),
        examples: ["Creation complete after 0s", "Creation complete after 1m12s", "Creation complete after 3 tries"],
    },
    Rule {
        name: "endpoint-port", reason: "an endpoint's port, or the local port of a connection, belongs to the environment",
        mask_level: MaskLevel::Line, prefilter: &["//", "tcp "],
        mask: Mask::Pattern(r"(//(?:‹ip›|localhost)|tcp ‹ip›):(?:[0-9]{4,5}|‹port›)(/|->)", "$1:‹port›$2"),
        examples: ["read tcp 10.0.0.1:51234->10.0.0.2:443", "read tcp 10.0.0.1:40001->10.0.0.2:443", "read tcp 10.0.0.1:51234->10.0.0.2:80"],
    },
    Rule {
        name: "lock-holder", reason: "who holds a state lock, and with which version, is not the run's behaviour",
        mask_level: MaskLevel::Line, prefilter: &["Who:"],
        mask: Mask::Pattern(r"Who:\s+\S+\s+Version:\s+\S+", "Who: ‹holder›"),
        examples: ["Path: a Who: ann@x Version: 1.5.7", "Path: a Who: bo@y Version: 1.9.8", "Path: b Who: ann@x Version: 1.5.7"],
    },
    Rule {
        name: "map-order", reason: "Go prints maps in random order",
        mask_level: MaskLevel::Line, prefilter: &["map["],
        mask: Mask::Code(|text| go_map::sorted(text).into()),
        examples: [
            r#"map[b:[map[y:2 x:1]] a:p q] map[string]interface {}{"k":1, "j":[]int{2, 1}}"#,
            r#"map[a:p q b:[map[x:1 y:2]]] map[string]interface {}{"j":[]int{2, 1}, "k":1}"#,
            r#"map[a:p q b:[map[x:1 y:2]]] map[string]interface {}{"j":[]int{1, 2}, "k":1}"#,
        ],
    },
]);

/// Masks each word that looks generated, such as a UUID or a hash.
fn mask_opaque(text: &str) -> Cow<'_, str> {
    let mut masked = String::new();
    let mut copied = 0;
    for span in token::spans(text).filter(|span| token::is_opaque(&text[span.clone()])) {
        masked.extend([&text[copied..span.start], "‹id›"]);
        copied = span.end;
    }
    if copied == 0 {
        return text.into();
    }
    (masked + &text[copied..]).into()
}

/// Masks IP and MAC addresses, but not a range such as `10.0.0.0/24`.
fn mask_addresses(text: &str) -> Cow<'_, str> {
    // A quick test: an IPv4 address has three dots, and an IPv6 or MAC address at least three
    // colons.
    let separators = text.bytes().filter(|byte| matches!(byte, b'.' | b':'));
    if separators.count() < 3 {
        return text.into();
    }
    // The alternatives are IPv4, MAC, IPv6, and an EC2 host name such as `ip-10-0-0-7`. The group
    // matches the start of a prefix length, such as `/24`.
    let address = pattern!(
        r"(?-u:\b)(?:(?:[0-9]{1,3}\.){3}[0-9]{1,3}|(?:[0-9a-f]{2}:){5}[0-9a-f]{2}|[23f][0-9a-f]{3}(?::[0-9a-f]{0,4}){3,7}|(?:ip|ec2)(?:-[0-9]{1,3}){4})(?-u:\b)(/[0-9])?"
    );
    let mask = |found: &regex::Captures<'_>| {
        let is_range = found.get(1).is_some();
        if is_range {
            found[0].to_owned()
        } else {
            "‹ip›".to_owned()
        }
    };
    address.replace_all(text, mask)
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_rule_fits_its_examples() {
        super::GENERAL.check_examples();
    }
}
