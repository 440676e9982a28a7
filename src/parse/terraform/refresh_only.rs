//! Finds the objects that were deleted outside Terraform, in the log of a refresh-only command.
//!
//! In a log with no terminal output, the only sign is `writing state object for a_b.c` followed by
//! `removing state object for a_b.c`.

use foldhash::HashSet;

use super::{Out, command, flags, ui};
use crate::model::FactKind;
use crate::model::text::begins;

#[derive(Default)]
pub(super) struct DeletedObjects {
    /// The instances that were written to the state. `None` unless the command is refresh-only,
    /// because other commands remove objects on purpose.
    written: Option<HashSet<String>>,
}

impl DeletedObjects {
    pub(super) fn read(&mut self, text: &str, out: &mut Out<'_>) {
        if begins(text, "CLI args: ") {
            // The first string is the program's name.
            let arguments: Vec<_> = command::go_strings(text).skip(1).collect();
            let is_refresh_only = flags::is_on(&arguments, "refresh-only")
                || flags::words(&arguments).next() == Some("refresh");
            self.written = is_refresh_only.then(HashSet::default);
        }
        let Some(written) = &mut self.written else {
            return;
        };
        // Both records start like `NodeAbstractResourceInstance.writeResourceInstanceState: `.
        if !text.starts_with("NodeAbstract") {
            return;
        }
        let write = text
            .split_once("InstanceState: ")
            .map_or("", |(_, write)| write);
        if let Some(vertex) = write.strip_prefix("writing state object for ") {
            written.insert(vertex.to_owned());
        } else if let Some(vertex) = write.strip_prefix("removing state object for ")
            && written.remove(vertex)
        {
            // Report drift of the whole object. The fact's name is empty, and its value is
            // `deleted`.
            out.fact(Some(vertex), FactKind::Drift, "", ui::DELETED);
        }
    }
}
