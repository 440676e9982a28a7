//! Reads a few log lines for the unit tests of this folder.
//!
//! A test writes its lines as Terraform does, with these shorthands: indentation is ignored unless
//! the line starts with `|`, a line that starts with a level such as `[DEBUG]` gets a timestamp,
//! and `@demo` stands for the level and the plugin name at the start of a record from the provider
//! `demo`.

use std::sync::Arc;

use super::command_log::CommandLog;
use super::{ParsedLog, RunReader};
use crate::model::Command;
use crate::model::text::Tally;

const TIME: &str = "2024-05-01T10:00:00.123Z";

/// The two records with which Terraform 1.9.8 starts the log of a command, then `lines`.
pub(super) fn with_header(command: &str, lines: &str) -> String {
    format!(
        "[INFO]  Terraform version: 1.9.8
         [INFO]  CLI args: []string{{\"terraform\", \"{command}\"}}
         {lines}"
    )
}

/// The record of an HTTP request, such as `GET /things`. `fields` are added to it.
pub(super) fn request(operation: &str, fields: &str) -> String {
    let (method, path) = operation.split_once(' ').unwrap();
    format!(
        "@demo Sending HTTP Request: tf_http_req_method={method} tf_http_req_uri={path} {fields}\n"
    )
}

pub(super) fn response(status: u16, fields: &str) -> String {
    format!("@demo Received HTTP Response: tf_http_res_status_code={status} {fields}\n")
}

fn parse(lines: &str) -> ParsedLog {
    let mut log = String::new();
    for line in lines.lines().map(str::trim_start) {
        let line = line.replace("@demo", "[DEBUG] provider.terraform-provider-demo_v1.0.0:");
        if line.starts_with('[') {
            log.extend([TIME, " "]);
        }
        log.extend([line.trim_start_matches('|'), "\n"]);
    }
    // `None` asks for no dump.
    let mut reader = RunReader::dumping(None);
    // Pass the whole log as one block that starts at line 1.
    reader.block(1, &log).unwrap();
    reader
        .finish(Default::default(), &Tally::default())
        .unwrap()
}

/// The `CommandLog` of the only command in the lines.
pub(super) fn command_log(lines: &str) -> CommandLog {
    let mut logs = parse(lines).logs;
    assert_eq!(logs.len(), 1, "{lines}");
    *logs.remove(0)
}

pub(super) fn commands(lines: &str) -> Vec<Command> {
    let parsed = parse(lines);
    let secrets = parsed.secrets.clone();
    parsed.conclude(&secrets, &Arc::default()).commands
}

/// The only command in the lines.
pub(super) fn command(lines: &str) -> Command {
    let mut commands = commands(lines);
    assert_eq!(commands.len(), 1, "{lines}");
    commands.remove(0)
}
