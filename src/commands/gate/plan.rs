//! Runs the user's plan command in one stack (root module), and reads its log. The plan command is
//! a line for the shell, and may invoke Terraform several times.
//!
//! The plan command runs a pull request's code, in which any data source can read the environment.
//! So the plan command does not get the tokens that the gate uses to fetch the baseline and to
//! comment. Secrets in the log are not redacted, so the log is kept in the system's temporary
//! folder, and only until the gate ends.

use std::ffi::OsString;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Result, bail};
use tempfile::TempPath;

use super::{GateRequest, variable};
use crate::commands::load::{self, NoUsableLog};
use crate::commands::runner::{Invocation, Recording, Signals};
use crate::model::{Run, Walk};
use crate::parse::terraform::RECORDED;

/// The variables that are removed from the plan command's environment.
pub(crate) const TOKENS: [&str; 8] = [
    "GH_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "COMMENT_TOKEN",
    "BASELINE_TOKEN",
    // GitLab gives the job's token under each of these names.
    "CI_JOB_TOKEN",
    "CI_REGISTRY_PASSWORD",
    "CI_DEPENDENCY_PROXY_PASSWORD",
    "CI_REPOSITORY_URL",
];

/// What `plan -detailed-exitcode` exits with for a plan that has changes.
const HAS_CHANGES: i32 = 2;
/// How much of the output is shown for a plan command that never got as far as Terraform.
const MAX_SHOWN_LINES: usize = 10;

/// The log and exit code of the plan command in one stack.
pub(super) struct Planned {
    log: TempPath,
    exit_code: i32,
}

impl Planned {
    pub(super) fn record(
        request: &GateRequest<'_>,
        folder: &Path,
        signals: &Signals,
    ) -> Result<Planned> {
        let invocation = Invocation {
            words: ["bash", "-c", request.command].map(Into::into).into(),
            folder: Some(folder.to_owned()),
            environment: environment(),
            timeout: request.timeout,
            ..Invocation::default()
        };
        let recording = Recording::temporary()?;
        let finished = invocation
            .run(Some(&recording), signals)?
            .with_whole_log()?;
        Ok(Planned {
            log: recording.close(),
            exit_code: finished.code,
        })
    }

    /// Parses the log of the stack `name`. Fails if the plan command ran no Terraform, or if it
    /// exited with a failure that its log does not show.
    pub(super) fn read(&self, name: &str, request: &GateRequest<'_>) -> Result<Run> {
        let code = self.exit_code;
        let mut log = File::open(&self.log)?;
        let run = match load::read("its log", &mut log, request.user_rules) {
            Err(error) if error.is::<NoUsableLog>() => {
                // The output is not Terraform's, so secrets in it may go unrecognised. Print it
                // only in the CI job's log. Leave it out of the error, which is posted in a pull
                // request's comment.
                let output = request.user_rules.quote(&self.last_lines()?);
                (request.notify)(&format!("the command of {name} ended with:\n{output}"));
                bail!("its command exited with {code} and ran no Terraform");
            }
            read => read?,
        };
        let has_succeeded = run.commands.iter().all(|command| command.has_succeeded());
        let is_success_code = code == 0 || (code == HAS_CHANGES && has_plan(&run));
        if has_succeeded && !is_success_code {
            bail!("its command exited with {code}, though Terraform reported no error");
        }
        Ok(Run {
            name: "(this run)".to_owned(),
            can_be_reread: false,
            ..run
        })
    }

    /// The end of the plan command's output, indented. Blank lines are left out, and so are the
    /// `RECORDED` lines that tflogdiff appends to a log.
    fn last_lines(&self) -> Result<String> {
        let mut last = std::collections::VecDeque::new();
        for line in BufReader::new(File::open(&self.log)?).split(b'\n') {
            let line = crate::report::plain(String::from_utf8_lossy(&line?).into_owned());
            if !line.trim().is_empty() && !line.starts_with(RECORDED) {
                last.push_back(format!("  {line}"));
            }
            if last.len() > MAX_SHOWN_LINES {
                last.pop_front();
            }
        }
        Ok(Vec::from(last).join("\n"))
    }
}

/// Whether any invocation of Terraform in the log got as far as planning or applying.
pub(super) fn has_plan(run: &Run) -> bool {
    let mut walks = run.commands.iter().flat_map(|command| &command.walks);
    walks.any(|walk| matches!(walk.phase(), Walk::Plan | Walk::Apply))
}

/// The changes to the plan command's environment. `None` unsets a variable.
fn environment() -> Vec<(OsString, Option<OsString>)> {
    let mut changes: Vec<_> = TOKENS.iter().map(|name| (name.into(), None)).collect();
    // A plan that held the state lock could fail somebody's apply, or be failed by one. Terraform
    // puts `TF_CLI_ARGS_plan` before the arguments on its command line, so an explicit `-lock=true`
    // still locks.
    let users_arguments = variable("TF_CLI_ARGS_plan").unwrap_or_default();
    let arguments = format!("-lock=false {users_arguments}");
    changes.push(("TF_CLI_ARGS_plan".into(), Some(arguments.trim_end().into())));
    changes
}

/// Keeps the plan command from reading the tokens in `/proc/PID/environ` of this process, for
/// example with Terraform's `file` function. A plan command that runs as root can still read them.
pub(crate) fn hide_environment() {
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{DumpableBehavior, set_dumpable_behavior};
        let _ = set_dumpable_behavior(DumpableBehavior::NotDumpable);
    }
}
