//! Writes the tests of an outline as JUnit XML, which most CI systems can show. An outline is what
//! a report says, in no particular format. A test case stands for one result, such as a comparison
//! of two logs or one scenario of `snapshot test`. The body of a test case is a text report.

use super::outline::{Outline, Tests};
use super::{EscapeSyntax, FormatSpec, FormatWriter, Unwritable, text};
use crate::model::text::{pattern, printable};

pub(super) const SPEC: FormatSpec = FormatSpec {
    extensions: &["xml"],
    escape: EscapeSyntax::Xml,
    is_start_of_report: |start| {
        pattern!(r#"^<\?xml .*\s*<testsuites name="tflogdiff"#).is_match(start)
    },
    writer: FormatWriter::Outline(|outline, _| write(outline)),
};

const CLOSING: &str = "  </testsuite>\n</testsuites>\n";

fn write(outline: &Outline<'_>) -> Result<String, Unwritable> {
    match &outline.tests {
        None => Err(Unwritable::new(
            "it has no JUnit form; use --format text, json, markdown or html",
        )),
        Some(Tests::One { name, failure }) => {
            let (tests, failures) = (1, usize::from(failure.is_some()));
            let mut xml = opening("tflogdiff", tests, failures);
            xml += &test_case(name, failure.as_deref(), &text::uncoloured(outline));
            Ok(xml + CLOSING)
        }
        Some(Tests::Many { suite, cases }) => {
            let failures = cases.iter().filter(|case| case.failure.is_some()).count();
            let mut xml = opening(&format!("tflogdiff {suite}"), cases.len(), failures);
            for case in cases {
                let output = case.output.as_ref().map(text::of_attachment);
                let output = output.unwrap_or_default();
                xml += &test_case(case.name, case.failure.as_deref(), &output);
            }
            Ok(xml + CLOSING)
        }
    }
}

fn opening(suite: &str, tests: usize, failures: usize) -> String {
    let attributes =
        format!(r#"name="{suite}" tests="{tests}" failures="{failures}" errors="0" time="0""#);
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n\
         <testsuites {attributes}>\n  <testsuite {attributes}>\n"
    )
}

fn test_case(name: &str, failure: Option<&str>, output: &str) -> String {
    let name = escaped(name);
    let output = escaped(output);
    let body = match failure.map(escaped) {
        Some(message) => format!(r#"<failure message="{message}">{output}</failure>"#),
        None => format!("<system-out>{output}</system-out>"),
    };
    let tag = format!(r#"<testcase classname="tflogdiff" name="{name}" time="0">"#);
    format!("    {tag}\n      {body}\n    </testcase>\n")
}

/// Escapes text for XML. XML 1.0 cannot hold most control characters, even escaped, so `printable`
/// replaces them first.
fn escaped(text: &str) -> String {
    quick_xml::escape::escape(printable(text)).into_owned()
}
