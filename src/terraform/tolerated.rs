//! The warnings in which Terraform says that a provider's answer is not what it expected, and carries on.

/// The instance whose plan or apply the warning follows, and so shows to be over.
pub(super) fn finished(warning: &str) -> Option<&str> {
    let (start, _) = warning.strip_prefix("Provider ")?.rsplit_once(", but we are tolerating it")?;
    Some(start.split_once(" for ")?.1)
}

/// The attributes that a provider's refresh found changed, with what it says of them, from Terraform's warning.
pub(crate) fn drifted_attributes(step: &str) -> impl Iterator<Item = (&str, &str)> {
    let problems = step.split_once(" during refresh.").map_or("", |(_, problems)| problems);
    // The old SDK turns every null into an empty value, which is no drift.
    problems
        .split(" - .")
        .filter_map(|problem| problem.split_once(": "))
        .filter(|(_, change)| !change.starts_with("was null"))
}
