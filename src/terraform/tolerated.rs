//! The warnings in which Terraform says that a provider's answer is not what it expected, and carries on.

use super::{After, Attribute, Printed};
use crate::model::{LineNumber, Path};
use crate::text::pattern;

/// What the old SDK does to every resource: it fills in defaults, and turns null into an empty value.
pub(super) fn is_routine(line: &str) -> bool {
    line.starts_with("The following problems")
        || line.ends_with("for a non-computed attribute")
        || line.contains(": was null, but now ")
}

/// The instance whose plan or apply the warning follows, and so shows to be over.
pub(super) fn finished(warning: &str) -> Option<&str> {
    let (start, _) = warning
        .strip_prefix("Provider ")?
        .rsplit_once(", but we are tolerating it")?;
    Some(start.split_once(" for ")?.1)
}

/// The attributes that a provider's refresh found changed, with what it says of them, from Terraform's warning.
pub(crate) fn drifted_attributes(step: &str) -> impl Iterator<Item = (&str, &str)> {
    let problems = step
        .split_once(" during refresh.")
        .map_or("", |(_, problems)| problems);
    problems
        .split(" - .")
        .filter_map(|problem| problem.split_once(": "))
}

/// The plain values that a provider planned or stored in place of those that it was given.
pub(crate) fn overridden_attributes(
    step: &str,
    line: LineNumber,
) -> impl Iterator<Item = Attribute> {
    let problems = step
        .split_once(", but we are tolerating it")
        .map_or("", |(_, problems)| problems);
    problems.split(" - .").skip(1).filter_map(move |problem| {
        let (path, change) = problem.split_once(": ")?;
        let planned = change
            .strip_prefix("planned value ")
            .and_then(|rest| rest.split_once(" does not match config value "));
        let (asked, given) = planned
            .map(|(given, asked)| (asked, given))
            .or_else(|| change.strip_prefix("was ")?.split_once(", but now "))?;
        // A value that equals the prior one is a difference that the provider chose to ignore.
        let is_change = planned.is_none() || change.contains(" nor prior value ");
        let (before, after) = (Some(plain_value(asked)?), After::Set(plain_value(given)?));
        is_change.then(|| Attribute {
            path: Path::as_logged(path),
            before,
            after,
            line,
        })
    })
}

/// Reads the start of `cty.NumberIntVal(4) ...`. An empty string stands for null in the old SDK.
fn plain_value(text: &str) -> Option<Printed> {
    let found =
        pattern!(r#"^cty\.(?:StringVal\(("(?:[^"\\]|\\.)+")\)|Number(?:Int|Float)Val\(([^)]+)\)|(True|False))"#)
            .captures(text)?;
    let string = found
        .get(1)
        .map(|quoted| Printed::String(super::ui::unquote(quoted.as_str())));
    let number = found
        .get(2)
        .map(|number| Printed::Number(number.as_str().into()));
    string.or(number).or(found
        .get(3)
        .map(|flag| Printed::Bool(flag.as_str() == "True")))
}
