//! Tests the report formats: text, JSON, Markdown, HTML and JUnit. Some tests render a log full of
//! markup and control characters, and check that these stay inert text. The others check size
//! limits and the JSON schema.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use tflogdiff::Format;

use crate::common::{Folder, root};
use crate::logs::{self, apply, failing, planning};

const HOSTILE: &str = "</pre></script><img src=x onerror=alert(1)> ``` ` @octocat [x](http://x) ]]> & \u{9b}2J \u{7} \u{202e}";

fn hostile(format: Format) -> String {
    let ending = format!(
        "{}\n{HOSTILE}\n\x1b]0;title\x07</details>",
        failing(HOSTILE)
    )
    .replace("thing.a", "thing.a[\"<i>@k`\"]");
    let bad = apply(
        "demo_thing.a",
        &format!("+ note = \"{HOSTILE}\""),
        "",
        &ending,
    );
    tflogdiff::compare(&logs::read(planning("")), &logs::read(bad))
        .unwrap()
        .render(format)
}

#[test]
fn no_format_holds_a_control_character() {
    for format in [
        Format::Text,
        Format::Json,
        Format::Markdown,
        Format::Html,
        Format::Junit,
    ] {
        let report = hostile(format);
        assert!(
            report.contains("@octocat")
                && !report.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{report}"
        );
    }
}

#[test]
fn html_holds_no_markup_from_the_log() {
    let page = hostile(Format::Html);
    assert!(
        !page.contains("<img") && !page.contains("<i>") && page.matches("</script>").count() == 1
    );
}

#[test]
fn markdown_holds_log_text_only_as_code() {
    let report = hostile(Format::Markdown);
    assert!(report.contains('@'), "{report}");
    let mut in_code = false;
    for event in Parser::new(&report) {
        match event {
            Event::Start(Tag::CodeBlock(_)) | Event::End(TagEnd::CodeBlock) => in_code = !in_code,
            Event::Text(text) if !in_code => assert!(!text.contains('@'), "{text}"),
            Event::Html(html) | Event::InlineHtml(html) => {
                assert!(html.contains("details>"), "{html}")
            }
            Event::Start(Tag::Link { .. }) => panic!("a link in {report}"),
            _ => {}
        }
    }
}

#[test]
fn markdown_with_100_long_errors_fits_a_github_comment() {
    let errors: String = (0..100)
        .map(|n| {
            (failing(&format!("fault {n} {}", "`".repeat(5000))) + &"long detail\n".repeat(300))
                .replace("thing.a", &format!("thing.n{n}"))
        })
        .collect();
    let report = tflogdiff::compare(
        &logs::read(planning("")),
        &logs::read(apply("demo_thing.a", "", "", &errors)),
    )
    .unwrap()
    .render(Format::Markdown);
    assert!(report.len() < 65_000 && report.contains("fault 0"));
}

#[test]
fn junit_is_well_formed_and_keeps_the_text() {
    let xml = hostile(Format::Junit);
    let mut reader = quick_xml::Reader::from_str(&xml);
    let mut elements = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Start(start) => {
                elements.push(start.local_name().into_inner().to_owned())
            }
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(elements, ["testsuites", "testsuite", "testcase", "failure"]);
    assert!(xml.contains("]]&gt; &amp;") && xml.contains(r#"tests="1" failures="1""#));
}

#[test]
fn json_schema_accepts_show_and_bisect_output_and_rejects_an_unknown_verdict() {
    let schema = jsonschema::validator_for(
        &serde_json::from_slice(&std::fs::read(root().join("docs/schema.json")).unwrap()).unwrap(),
    )
    .unwrap();
    let folder = Folder::with(&[
        ("1.0.0.log", &planning("")),
        (
            "2.0.0.log",
            &apply("demo_thing.a", "", "", &failing("full")),
        ),
    ]);
    for command in ["show 2.0.0.log", "bisect --logs ."] {
        schema
            .validate(&folder.run(&format!("{command} --format json")).json())
            .unwrap();
    }
    let mut report = folder.run("1.0.0.log 2.0.0.log --format json").json();
    report["verdict"] = "fine".into();
    assert!(!schema.is_valid(&report));
}

#[test]
fn a_findings_detail_in_json_has_the_lines_of_its_root_cause() {
    let [good, bad] =
        ["good", "bad"].map(|side| logs::text("cloud-panic-create-subnet-aws5", side));
    let detail = &logs::report(good, bad)["divergence"]["detail"];
    assert_eq!(detail[1], "`subnet` is missing in the bad run");
}
