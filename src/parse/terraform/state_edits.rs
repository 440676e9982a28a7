//! Reads manual edits of the state, such as `state rm`, `state mv` and `taint`, and the
//! `-backend-config` arguments that select a state.
//!
//! An edit has no plan, so it is read from the command line and from the terminal output.

use super::{Out, addresses, flags};
use crate::model::FactKind;

/// Each edit becomes a `StateEdit` fact, with a name and a value such as `state rm a_b.c`. `ASKED`
/// is the fact's name if the edit was read from the command line, which shows only what was asked
/// for. The name is empty if the edit was read from the terminal output, which shows what was done.
pub(crate) const ASKED: &str = "asked";

/// The backend settings that say which state is used. Other settings, such as credentials and ways
/// to connect, are not kept.
#[rustfmt::skip]
const STATE_SETTINGS: &[&str] = &[
    "address", "bucket", "container_name", "key", "name", "namespace", "organization", "path", "prefix",
    "schema_name", "secret_suffix", "storage_account_name", "workspace_key_prefix",
];

pub(super) fn in_arguments(arguments: &[String], out: &mut Out<'_>) {
    if flags::is_on(arguments, "dry-run") {
        return;
    }
    for flag in flags::flags(arguments) {
        if flag.name == "backend-config" {
            backend_config(flag.value.unwrap_or(""), out);
        }
    }
    let words: Vec<_> = flags::words(arguments).collect();
    let mut emit = |edit: &str| out.fact(None, FactKind::StateEdit, ASKED, edit);
    match words[..] {
        ["state", "rm", ref addresses @ ..] => {
            for address in addresses {
                emit(&format!("state rm {address}"));
            }
        }
        ["state", "mv" | "replace-provider", ..] | ["taint" | "untaint", _] => {
            emit(&words.join(" "))
        }
        ["state", "push", ..] => emit("state push"),
        _ => {}
    }
}

/// Reads the value of `-backend-config`: `key=prod.tfstate`, or the name of a file of settings.
fn backend_config(setting: &str, out: &mut Out<'_>) {
    match setting.split_once('=') {
        Some((name, value)) if STATE_SETTINGS.contains(&name) => {
            out.fact(None, FactKind::Setting, &format!("backend {name}"), value);
        }
        Some(_) => {}
        // Skip a temporary file, which is where a job often writes its credentials.
        None if setting.contains("tmp") || setting.contains("temp") => {}
        None => out.fact(None, FactKind::Setting, "backend file", setting),
    }
}

/// Reads a line of terminal output that reports an edit, such as `Removed a_b.c`, and returns
/// whether it was one.
pub(super) fn in_output(text: &str, out: &mut Out<'_>) -> bool {
    let instance = |start, end| {
        let address = text.strip_prefix(start)?.strip_suffix(end)?;
        addresses::is_instance_address(address).then_some(address)
    };
    let edit = if let Some(address) = instance("Removed ", "") {
        format!("state rm {address}")
    } else if let Some(address) = instance("Resource instance ", " has been marked as tainted.") {
        format!("taint {address}")
    } else if let Some(address) =
        instance("Resource instance ", " has been successfully untainted.")
    {
        format!("untaint {address}")
    } else if let Some((from, to)) = text
        .strip_prefix("Move \"")
        .and_then(|rest| rest.split_once("\" to \""))
    {
        let [from, to] = [from, to.trim_end_matches('"')].map(addresses::unescaped);
        format!("state mv {from} {to}")
    } else {
        return false;
    };
    out.fact(None, FactKind::StateEdit, "", &edit);
    true
}
