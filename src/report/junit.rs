//! Renders results as JUnit XML, which most CI systems show as a list of tests. A comparison, a
//! stack or a scenario is one test case, with its text report as the body.

use quick_xml::escape::escape;

use super::{DEFAULT_WIDTH, ReportSubject, plain, text, wording};
use crate::model::text::printable;

pub(super) struct Case {
    pub name: String,
    /// Why it failed, in one line.
    pub failure: Option<String>,
    pub text: String,
}

/// Renders a report as a suite of one test. A comparison passes if its gate does, or without a gate
/// if the runs are the same. A single log passes if no cause of failure was found in it.
pub(super) fn single(subject: ReportSubject<'_>) -> String {
    let (name, failure) = match subject {
        ReportSubject::Comparison(report) => (
            format!("{} vs {}", report.good.file, report.bad.file),
            wording::failure(report),
        ),
        ReportSubject::Summary(summary) => (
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
    // XML 1.0 cannot hold most control characters, even escaped.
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
