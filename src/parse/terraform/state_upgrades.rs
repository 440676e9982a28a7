//! Reads that a provider upgrades an instance's state to a new schema version. No plan shows that,
//! but the next apply stores the new form, which an older provider refuses to read.
//!
//! ```text
//! upgradeResourceState: upgrading state for a_b.c from version 0 to 1 using provider "a"
//! ```

use super::Out;
use crate::model::FactKind;
use crate::model::text::begins;

/// Old releases start the record with a capital, so its first letter is left out.
const START: &str = "pgradeResourceState: upgrading state for ";

pub(super) fn read(text: &str, out: &mut Out<'_>) {
    let Some(text) = text.strip_prefix(['u', 'U']) else {
        return;
    };
    if begins(text, START)
        && let Some((change, _)) = text[START.len()..].rsplit_once(" using provider ")
        && let Some((vertex, versions)) = change.rsplit_once(" from version ")
    {
        out.fact(Some(vertex), FactKind::StateUpgrade, "", versions);
    }
}
