//! What Terraform lets slip about its surroundings as it starts. The lines themselves are chatter.

use super::{Event, Out};
use crate::text::{begins, pattern};

const LOOKS_FOR_FILES: [&str; 4] = [
    "ignoring non-existing provider search directory ",
    "will search for provider plugins in ",
    "Attempting to open CLI config file: ",
    "checking for provider in \"",
];

pub(super) fn read(text: &str, out: &mut Out<'_>) {
    if let Some(path) = LOOKS_FOR_FILES.iter().find(|start| begins(text, start)).map(|start| &text[start.len()..]) {
        let home =
            pattern!(r"^((?:/|[A-Z]:).+?)[/\\]+(?:AppData|\.?terraform\.d|\.terraformrc|\.tofurc|\.terraform[/\\])");
        if let Some(found) = home.captures(path) {
            out.emit(Event::OwnFolder(&found[1].replace("\\\\", "\\")));
        }
    }
}
