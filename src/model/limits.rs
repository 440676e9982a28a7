//! The sizes past which input is refused, and the error for each. They bound the memory and the
//! recursion that a damaged or hostile file can cause, and are far above what real logs need.

const MIB: usize = 1 << 20;

pub(crate) const LINE_BYTES: usize = 32 * MIB;
/// A record is one log entry, which can span many lines.
pub(crate) const RECORD_BYTES: usize = 64 * MIB;
/// A zip's index is at its end, so the archive is held in memory.
pub(crate) const ZIP_BYTES: usize = 512 * MIB;
/// For a snapshot (a saved result of reading a log) or a plan's JSON. Each is read whole.
pub(crate) const SNAPSHOT_BYTES: usize = 256 * MIB;
/// How deeply lists and objects may be nested in one value.
pub(crate) const VALUE_DEPTH: usize = 100;
/// How deeply archives may be nested in each other.
pub(crate) const ARCHIVE_DEPTH: usize = 3;

/// The number in a variant is a line number.
#[derive(Debug, thiserror::Error)]
pub(crate) enum LimitExceeded {
    #[error("line {0} is longer than the limit of {mib} MiB; check that this is a log, or remove that line", mib = LINE_BYTES / MIB)]
    Line(u32),
    #[error("the record at line {0} is larger than the limit of {mib} MiB; remove that record", mib = RECORD_BYTES / MIB)]
    Record(u32),
    #[error(
        "the value at line {0} is nested deeper than the limit of {VALUE_DEPTH} levels; remove that value"
    )]
    Nesting(u32),
    #[error(
        "it has more lines than the limit of {}; split it by command",
        u32::MAX
    )]
    Lines,
    #[error("the zip is larger than the limit of {mib} MiB; unpack it and pass the log inside", mib = ZIP_BYTES / MIB)]
    Zip,
    #[error("the snapshot or plan is larger than the limit of {mib} MiB; pass a log instead", mib = SNAPSHOT_BYTES / MIB)]
    Snapshot,
    #[error(
        "archives are nested deeper than the limit of {ARCHIVE_DEPTH}; unpack it and pass the log inside"
    )]
    Archives,
    #[error(
        "its line breaks are lost (line {0} holds many records); save the log again as plain text"
    )]
    Joined(u32),
    #[error(
        "its line breaks are lost (line {0} holds many lines that end in CR alone); convert them, as with `tr '\\r' '\\n'`"
    )]
    CarriageReturns(u32),
}
