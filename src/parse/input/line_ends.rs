//! Refuses text whose lines end in CR alone.
//!
//! Such text reads as one long line, so its plan would be silently lost. CR cannot simply
//! count as a line end: progress bars in CI logs use it to redraw a line, and the line numbers in
//! a report must be those that an editor shows.

use crate::model::LineNumber;
use crate::model::limits::LimitExceeded;
use crate::model::text::pattern;

/// Fails if lines in `block`, a part of the file, end in CR alone. `first` is the number of the
/// block's first line.
pub(super) fn check(first: LineNumber, block: &str) -> Result<(), LimitExceeded> {
    let bytes = block.as_bytes();
    // A CR is alone if text follows it. CR CR LF, and a CR that ends the block, do not count.
    let is_alone = |at: usize| !matches!(bytes.get(at + 1), None | Some(b'\n' | b'\r'));
    if !memchr::memchr_iter(b'\r', bytes).any(is_alone) {
        return Ok(());
    }
    let is_only_line = first == 1 && !block.trim_end().contains('\n');
    // A file with no LF between its lines is refused, unless it is JSON, in which a CR is only
    // white space.
    if is_only_line && !block.trim_start().starts_with('{') {
        return Err(LimitExceeded::CarriageReturns(1));
    }
    // If the file also has LF, the CR may be from a progress bar. Refuse only when a plan or apply
    // line, such as `Plan: 1 to add`, has a lone CR on both sides.
    let enclosed = pattern!(
        r"\r[^\r\n]*(?:# \S[^\r\n]* (?:will|must) be |Plan:\S* (?:\x1b\[0m)?\d+ to |No changes\.|(?:Apply|Destroy) complete!)[^\r\n]*\r+[^\r\n]"
    );
    match enclosed.find(block) {
        Some(found) => {
            let lines_before = memchr::memchr_iter(b'\n', &bytes[..found.start()]).count();
            Err(LimitExceeded::CarriageReturns(
                first + lines_before as LineNumber,
            ))
        }
        None => Ok(()),
    }
}
