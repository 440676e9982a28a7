//! JUnit XML, which most CI systems show as a list of tests.

use quick_xml::escape::escape;

use super::{DEFAULT_WIDTH, Subject, plain, text, wording};
use crate::text::printable;

pub(super) struct Case {
    pub name: String,
    /// Why it failed, in one line.
    pub failure: Option<String>,
    pub text: String,
}

/// A comparison is one test, which passes when the runs are the same. So is one log, which passes when it succeeded.
pub(super) fn single(subject: Subject<'_>) -> String {
    let (name, failure) = match subject {
        Subject::Comparison(report) => (
            format!("{} vs {}", report.good.file, report.bad.file),
            wording::failure(report),
        ),
        Subject::Summary(summary) => (
            summary.side.file.clone(),
            summary.cause.as_ref().map(wording::cause),
        ),
    };
    suite(
        "tflogdiff",
        &[Case {
            name,
            failure,
            text: plain(text::report(subject, DEFAULT_WIDTH)),
        }],
    )
}

pub(super) fn suite(name: &str, cases: &[Case]) -> String {
    // XML cannot hold control characters at all, even escaped.
    let text = |text: &str| escape(printable(text)).into_owned();
    let counts = format!(
        r#"name="{name}" tests="{}" failures="{}" errors="0" time="0""#,
        cases.len(),
        cases.iter().filter(|case| case.failure.is_some()).count()
    );
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {counts}>\n  <testsuite {counts}>\n"
    );
    for case in cases {
        let body = match &case.failure {
            Some(message) => format!(
                r#"<failure message="{}">{}</failure>"#,
                text(message),
                text(&case.text)
            ),
            None => format!("<system-out>{}</system-out>", text(&case.text)),
        };
        xml += &format!(
            "    <testcase classname=\"tflogdiff\" name=\"{}\" time=\"0\">\n      {body}\n    </testcase>\n",
            text(&case.name)
        );
    }
    xml + "  </testsuite>\n</testsuites>\n"
}
