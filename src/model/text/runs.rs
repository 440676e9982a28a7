//! Finds long runs of one class of bytes, such as base64 characters.
//!
//! A regex would read every byte. This takes a window as long as the shortest run that is wanted,
//! and reads it backwards. At a byte outside the class, the next window starts just after that
//! byte. So most of ordinary text is never read.

use std::ops::Range;

/// The ranges of the maximal runs of at least `shortest` bytes that `is_member` accepts.
pub(crate) fn long_runs(
    text: &str,
    shortest: usize,
    is_member: impl Fn(u8) -> bool,
) -> impl Iterator<Item = Range<usize>> {
    let bytes = text.as_bytes();
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(outsider) = bytes
            .get(start..start + shortest)?
            .iter()
            .rposition(|byte| !is_member(*byte))
        {
            start += outsider + 1;
        }
        // The whole window is in the class. Extend the run as far as it goes.
        let rest = bytes[start + shortest..].iter();
        let run = start..start + shortest + rest.take_while(|byte| is_member(**byte)).count();
        start = run.end;
        Some(run)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_what_a_regex_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let pattern = regex::Regex::new("[ab]{3,}").unwrap();
        for _ in 0..500 {
            let text: String = (0..random.usize(..24))
                .map(|_| ['a', 'b', 'a', ' ', 'é'][random.usize(..5)])
                .collect();
            let expected: Vec<_> = pattern
                .find_iter(&text)
                .map(|found| found.range())
                .collect();
            assert_eq!(
                long_runs(&text, 3, |byte| b"ab".contains(&byte)).collect::<Vec<_>>(),
                expected,
                "{text}"
            );
        }
    }
}
