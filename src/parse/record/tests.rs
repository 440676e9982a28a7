//! Tests that the log formats, whole or damaged, are assembled into the right records.

use super::*;

/// The time that `@T` stands for in the logs below.
const T: &str = "2024-05-01T10:00:00.123Z";

/// One string for each entry: line, plugin, level, message and sorted fields.
fn read(log: &str) -> Vec<String> {
    let mut seen = Vec::new();
    let mut take = |line, entry: Entry<'_>| {
        seen.push(match entry {
            Entry::Text(text) => format!("{line} text {text}"),
            Entry::Machine(message) => format!("{line} machine {}", message["type"]),
            Entry::Record(record) => {
                let (message, fields) = record.split();
                let mut keys: Vec<_> = fields
                    .keys()
                    .filter(|key| !key.starts_with('@') && *key != "timestamp")
                    .collect();
                keys.sort();
                let fields: String = keys
                    .iter()
                    .map(|key| format!(" {key}=<{}>", fields.get(key).unwrap()))
                    .collect();
                format!(
                    "{line} {} {} {message}{fields}",
                    record.plugin.unwrap_or("core"),
                    record.level.unwrap()
                )
            }
        });
        Ok(())
    };
    let mut assembler = Assembler::default();
    for (text, number) in log.replace("@T", T).lines().zip(1..) {
        assembler.line(number, text, &mut take).unwrap();
    }
    assembler.finish(&mut take).unwrap();
    seen
}

#[test]
fn every_quoting_scheme_gives_the_same_fields() {
    let expected =
        ["1 terraform-provider-x debug Sent a.body=<<a v=\"1\" w=\"2\">\n</a>> a.code=<200>"];
    let start = "@T [DEBUG] provider.terraform-provider-x: Sent:";
    assert_eq!(
        read(&format!(
            "{start} a.body=\"<a v=\"1\" w=\"2\">\n</a>\" a.code=200 timestamp=@T"
        )),
        expected
    );
    assert_eq!(
        read(&format!(
            "{start}\n  a.body=\n  | <a v=\"1\" w=\"2\">\n  | </a>\n   a.code=200 timestamp=@T"
        )),
        expected
    );
    let json = r#"{"@level":"debug","@message":"Sent","@module":"provider.terraform-provider-x","a.body":"<a v=\"1\" w=\"2\">\n</a>","a.code":200,"timestamp":"@T"}"#;
    assert_eq!(read(json), expected);
}

#[test]
fn escaped_quotes_are_undone_but_backslashes_are_not() {
    let log = r#"@T [DEBUG] provider.terraform-provider-x: Sent: a.body="{\"k\":\"say \\"hi\\"\"}" timestamp=@T"#;
    assert_eq!(
        read(log),
        [r#"1 terraform-provider-x debug Sent a.body=<{"k":"say \"hi\""}>"#]
    );
}

#[test]
fn text_after_a_plain_plugin_line_is_not_swallowed() {
    let log =
        "@T [DEBUG] provider.terraform-provider-x: [WARN] slow\na.b: Creating...\n@T [INFO]  next";
    assert_eq!(
        read(log),
        [
            "1 terraform-provider-x warn slow",
            "2 text a.b: Creating...",
            "3 core info next"
        ]
    );
}

#[test]
fn the_inner_level_of_an_old_relay_counts() {
    let log = "2017/02/21 10:24:46 [DEBUG] plugin: terraform: x-provider (internal) 2017/02/21 10:24:46 [TRACE] Waiting";
    assert_eq!(read(log), ["1 x-provider trace Waiting"]);
}

#[test]
fn torn_and_headless_records_are_recovered() {
    let log = "a_b_v22017/02/21 10:24:46 [DEBUG] one\n024/05/01 10:00:00 [INFO] two\nError: -01T10:00:00.123Z [ERROR] three";
    assert_eq!(
        read(log),
        ["1 core debug one", "2 core info two", "3 core error three"]
    );
}

#[test]
fn a_line_split_at_64_kib_is_rejoined_across_other_records() {
    let body = "x".repeat(100_000);
    let whole = format!(r#"{{"@level":"warn","@message":"Big","body":"{body}"}}"#);
    let (first, second) = whole.split_at(65_536);
    let relay = "@T [DEBUG] provider.terraform-provider-x: ";
    let seen = read(&format!(
        "{relay}{first}\n@T [TRACE] between\n{relay}{second}"
    ));
    assert_eq!(
        seen,
        [
            "2 core trace between".to_owned(),
            format!("1 terraform-provider-x warn Big body=<{body}>")
        ]
    );
}

#[test]
fn both_clocks_read_alike() {
    let mut clock = Clock::default();
    assert_eq!(clock.read("1970/01/02 00:00:01"), Some(86_401_000));
    assert_eq!(clock.read("1970-01-02T00:00:01.250+0200"), Some(86_401_250));
}
