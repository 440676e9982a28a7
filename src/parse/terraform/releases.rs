//! What differs between Terraform's releases and cannot be seen from a log's lines.
//!
//! Each function takes the version that a log states, such as `1.9.8`, and answers one question.

/// `[1, 9, 8]` for `1.9.8` or `1.9.8-rc1`.
pub(crate) fn release(version: &str) -> Option<[u32; 3]> {
    let mut numbers = version
        .split(['.', '-', '+'])
        .map(|number| number.parse().ok());
    Some([numbers.next()??, numbers.next()??, numbers.next()??])
}

/// Whether a release lists all drift in every plan. From 1.2 only relevant drift is listed.
pub(crate) fn lists_all_drift(version: &str) -> bool {
    release(version).is_some_and(|release| release < [1, 2, 0])
}

/// Whether a release filters its log by whole chunks, as they are read from a pipe, and not line by
/// line. With `TF_LOG` set to anything but TRACE, lines then appear and go missing at random.
pub(crate) fn filters_by_chunk(version: &str) -> bool {
    release(version).is_some_and(|release| release < [0, 12, 18])
}

/// Whether a release logs an error only as `dynamic subgraph encountered errors: ...`, with summary
/// and detail together, and has no `vertex "..." error:` record.
pub(crate) fn logs_subgraph_errors_only(version: &str) -> bool {
    release(version).is_some_and(|release| ([0, 15, 0]..[1, 1, 0]).contains(&release))
}
