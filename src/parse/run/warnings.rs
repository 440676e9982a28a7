//! Turns the warnings among a log's diagnostics into the model's `Warning`s, redacted, for a report
//! to list.

use super::command_log::LocatedDiagnostic;
use crate::model::text::{head, on_one_line, pattern};
use crate::model::{Address, Warning};
use crate::parse::mask::{MaskLevel, Normalizer};
use crate::parse::terraform::{Diagnostic, DiagnosticOrigin, messages};

/// `addresses` holds each vertex's address, by its id.
pub(super) fn listed(
    diagnostics: &[LocatedDiagnostic],
    addresses: &[Address],
    normalizer: &Normalizer,
) -> Vec<Warning> {
    let from = |origin| {
        diagnostics.iter().filter(move |located| {
            let diagnostic = &located.diagnostic;
            diagnostic.is_warning
                && diagnostic.origin == origin
                && !messages::is_about_installation(&diagnostic.summary)
        })
    };
    // A provider logs the warnings that Terraform then prints, but without their places.
    let origin = match from(DiagnosticOrigin::Shown).next() {
        Some(_) => DiagnosticOrigin::Shown,
        None => DiagnosticOrigin::Provider,
    };
    let warning = |located: &LocatedDiagnostic| {
        let diagnostic = &located.diagnostic;
        let detail = head(
            &diagnostic.detail,
            diagnostic.sure_detail.unwrap_or(usize::MAX),
        );
        Warning {
            title: normalizer.normalize(&diagnostic.summary, MaskLevel::Line),
            detail: normalizer.normalize(&on_one_line(detail), MaskLevel::Line),
            place: place(diagnostic).map(|place| normalizer.quote(&place)),
            code: normalizer.quote(&on_one_line(&diagnostic.expression)),
            vertex: located.vertex.map(|id| addresses[id].clone()),
            similar_count: diagnostic.similar_count as usize,
            line: located.line,
        }
    };
    from(origin).map(warning).collect()
}

/// `main.tf:3` for `on main.tf line 3, in resource "a_b" "c":`.
fn place(diagnostic: &Diagnostic) -> Option<String> {
    let found = pattern!(r"^on (.+?) line ([0-9]+)").captures(diagnostic.source.first()?)?;
    Some(format!("{}:{}", &found[1], &found[2]))
}
