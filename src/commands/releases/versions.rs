//! Parses the versions given to `--good` and `--bad`, and picks from the known releases the ordered
//! list that a bisect searches.

use std::fmt;

use anyhow::{Result, bail};
use semver::Version;

use crate::model::Pair;

/// A version as the user gives it: `1.5.7` exactly, or `1.5` for its newest patch.
#[derive(Clone, Debug)]
pub(crate) enum Wanted {
    Exactly(Version),
    NewestPatchOf { major: u64, minor: u64 },
}

impl Wanted {
    pub(crate) fn parse(text: &str) -> Option<Wanted> {
        let version = parse_version(text)?;
        let lacks_patch = text.matches('.').count() == 1;
        Some(if lacks_patch {
            Wanted::NewestPatchOf {
                major: version.major,
                minor: version.minor,
            }
        } else {
            Wanted::Exactly(version)
        })
    }

    /// The newest of the `known` versions that fits. A prerelease is chosen only if no stable
    /// release fits.
    pub(crate) fn among<'a>(
        &self,
        known: impl IntoIterator<Item = &'a Version>,
    ) -> Option<&'a Version> {
        let fits = |version: &&Version| match self {
            Wanted::Exactly(wanted) => *version == wanted,
            Wanted::NewestPatchOf { major, minor } => {
                (version.major, version.minor) == (*major, *minor)
            }
        };
        known
            .into_iter()
            .filter(fits)
            .max_by_key(|version| (version.pre.is_empty(), *version))
    }
}

impl fmt::Display for Wanted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wanted::Exactly(version) => version.fmt(f),
            Wanted::NewestPatchOf { major, minor } => write!(f, "{major}.{minor}"),
        }
    }
}

/// Parses `1.5.7`, `v1.5.7` or `1.5`, which is read as `1.5.0`.
pub(crate) fn parse_version(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    Version::parse(text)
        .or_else(|_| Version::parse(&format!("{text}.0")))
        .ok()
}

/// The good and the bad version and the `known` versions between them, starting at the good one.
pub(crate) fn between(
    ends: &Pair<Version>,
    known: impl IntoIterator<Item = Version>,
    with_prereleases: bool,
) -> Result<Vec<Version>> {
    if ends.good == ends.bad {
        bail!(
            "the good and the bad version are both {}; a bisect needs two",
            ends.good
        );
    }
    let oldest = std::cmp::min(&ends.good, &ends.bad);
    let newest = std::cmp::max(&ends.good, &ends.bad);
    let inside = known.into_iter().filter(|version| {
        oldest < version && version < newest && (with_prereleases || version.pre.is_empty())
    });
    let mut versions: Vec<_> = inside.chain(ends.clone().both()).collect();
    versions.sort();
    versions.dedup();
    if ends.good > ends.bad {
        versions.reverse();
    }
    Ok(versions)
}

/// Whether the numbers alone show that no stable release lies between two versions, as with `1.5.6`
/// and `1.5.7`.
pub(crate) fn are_consecutive(left: &Version, right: &Version) -> bool {
    (left.major, left.minor) == (right.major, right.minor) && left.patch.abs_diff(right.patch) == 1
}
