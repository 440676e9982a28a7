//! Formats counts, shortened lists and durations, so that every report writes them the same way.

/// A number with its noun, in the plural if needed: `1 line`, `2 lines`, `2 vertices`. A noun in
/// `-ex` takes `-ices`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    if number == 1 {
        format!("1 {noun}")
    } else if let Some(stem) = noun.strip_suffix("ex") {
        format!("{number} {stem}ices")
    } else {
        format!("{number} {noun}s")
    }
}

/// `a, b and 3 more`: the first `limit` items, and how many more there are.
pub(crate) fn some_of<T: std::fmt::Display>(items: &[T], limit: usize) -> String {
    some_joined(items, limit, ", ")
}

/// Like [`some_of`], with another separator than a comma.
pub(super) fn some_joined<T: std::fmt::Display>(
    items: &[T],
    limit: usize,
    separator: &str,
) -> String {
    let shown: Vec<_> = items.iter().take(limit).map(T::to_string).collect();
    let shown = shown.join(separator);
    match items.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `200 ms`, `1.5 s`, `2 min 5 s`.
pub(crate) fn duration(millis: i64) -> String {
    match millis {
        ..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => format!("{} min {} s", millis / 60_000, millis % 60_000 / 1000),
    }
}

/// `+1.5 s`, `-200 ms`.
pub(crate) fn signed_duration(millis: i64) -> String {
    let sign = if millis < 0 { '-' } else { '+' };
    format!("{sign}{}", duration(millis.abs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noun_is_plural_unless_the_count_is_one() {
        assert_eq!(
            [count(1, "vertex"), count(2, "vertex"), count(0, "line")],
            ["1 vertex", "2 vertices", "0 lines"]
        );
    }
}
