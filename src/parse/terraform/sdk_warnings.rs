//! Reads the warnings that Terraform logs when it tolerates unexpected values from a provider. The
//! warnings reveal attribute values and drift, even in a log that has no plan output.
//!
//! ```text
//! Provider "..." produced an invalid plan for a_b.c, but we are tolerating it ...
//!   - .size: planned value cty.NumberIntVal(4) does not match config value ...
//! ```

use super::{After, Attribute, Printed};
use crate::model::text::pattern;
use crate::model::{LineNumber, Path};

/// Whether a line of the warning is boilerplate, or reports what the legacy SDK does to every
/// resource: it fills in defaults, and turns null into an empty value.
pub(super) fn is_routine(line: &str) -> bool {
    line.starts_with("The following problems")
        || line.ends_with("for a non-computed attribute")
        || line.contains(": was null, but now ")
}

/// The instance that a `... but we are tolerating it` warning names. Terraform logs the warning
/// after the provider has answered, so that instance's plan or apply has finished.
pub(super) fn finished(warning: &str) -> Option<&str> {
    let (start, _) = warning
        .strip_prefix("Provider ")?
        .rsplit_once(", but we are tolerating it")?;
    Some(start.split_once(" for ")?.1)
}

/// The path and the description of each attribute in a warning that says `during refresh.`.
/// `warning` must already be joined into one line. Each problem in that line starts with ` - .`.
pub(crate) fn drifted_attributes(warning: &str) -> impl Iterator<Item = (&str, &str)> {
    let problems = warning
        .split_once(" during refresh.")
        .map_or("", |(_, problems)| problems);
    problems
        .split(" - .")
        .filter_map(|problem| problem.split_once(": "))
}

/// The strings, numbers and booleans that a provider planned or stored in place of the values that
/// it was given. `warning` has its lines joined into one.
pub(crate) fn overridden_attributes(
    warning: &str,
    line: LineNumber,
) -> impl Iterator<Item = Attribute> {
    let problems = warning
        .split_once(", but we are tolerating it")
        .map_or("", |(_, problems)| problems);
    // The text before the first ` - .` is the rest of the heading.
    let problems = problems.split(" - .").skip(1);
    problems.filter_map(move |problem| overridden_attribute(problem, line))
}

/// Parses `size: planned value X does not match config value Y`, or `size: was Y, but now X`.
fn overridden_attribute(problem: &str, line: LineNumber) -> Option<Attribute> {
    let (path, change) = problem.split_once(": ")?;
    let (expected, returned) = if let Some(rest) = change.strip_prefix("planned value ") {
        // If the planned value equals the prior value, the provider is only suppressing a
        // difference. The warning says `nor prior value` when those two values differ. Only that
        // case counts as a change.
        if !rest.contains(" nor prior value ") {
            return None;
        }
        let (returned, expected) = rest.split_once(" does not match config value ")?;
        (expected, returned)
    } else {
        change.strip_prefix("was ")?.split_once(", but now ")?
    };
    Some(Attribute {
        before: Some(plain_value(expected)?),
        after: After::Set(plain_value(returned)?),
        path: Path::as_logged(path),
        line,
    })
}

/// Parses the value at the start of `cty.NumberIntVal(4) ...`. An empty string gives `None`,
/// because the legacy SDK uses it for null.
fn plain_value(text: &str) -> Option<Printed> {
    let found =
        pattern!(r#"^cty\.(?:StringVal\(("(?:[^"\\]|\\.)+")\)|Number(?:Int|Float)Val\(([^)]+)\)|(True|False))"#)
            .captures(text)?;
    if let Some(quoted) = found.get(1) {
        Some(Printed::String(super::ui::unquote(quoted.as_str())))
    } else if let Some(number) = found.get(2) {
        Some(Printed::Number(number.as_str().into()))
    } else {
        Some(Printed::Bool(found.get(3)?.as_str() == "True"))
    }
}
