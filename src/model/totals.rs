//! Terraform's own count of a plan's or an apply's changes.
//!
//! The count serves as a check: if the actions that were read from the log do not add up to the
//! count, lines were lost or not understood.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Action;

/// The numbers in `Plan: 1 to add, 0 to change, 1 to destroy.`
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Totals {
    pub add: u32,
    pub change: u32,
    pub destroy: u32,
}

impl Totals {
    /// Counts as Terraform does: a replacement is one to add and one to destroy.
    pub(crate) fn of(actions: impl IntoIterator<Item = Action>) -> Totals {
        let mut totals = Totals::default();
        for action in actions {
            totals.add += u32::from(action == Action::Create || action.replaces());
            totals.change += u32::from(action == Action::Update);
            totals.destroy += u32::from(action == Action::Delete || action.replaces());
        }
        totals
    }

    /// Whether `actions` add up to these totals.
    pub(crate) fn match_actions(self, actions: &[Action]) -> bool {
        let counted = Totals::of(actions.iter().copied());
        // `Totals::of` does not count a replacement that keeps the old object. Some releases count
        // such a replacement as one to add and others do not, so each may add one or nothing.
        let keeping_old = actions
            .iter()
            .filter(|action| **action == Action::ReplaceKeepingOld)
            .count() as u32;
        (counted.add..=counted.add + keeping_old).contains(&self.add)
            && (counted.change, counted.destroy) == (self.change, self.destroy)
    }

    pub(crate) fn sum(self) -> usize {
        self.add as usize + self.change as usize + self.destroy as usize
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Totals {
            add,
            change,
            destroy,
        } = self;
        write!(f, "{add} to add, {change} to change, {destroy} to destroy")
    }
}
