//! Tells Terraform's commands from the output of other programs in the same log.

use super::UnpairedLog;
use crate::model::FactKind;
use crate::parse::run::command_log::LocatedDiagnostic;
use crate::parse::terraform::{DiagnosticOrigin, Milestone};

/// Keeps Terraform's commands and, if there are any, the steps of their CI job that failed.
pub(super) fn keep_terraform(commands: &mut Vec<UnpairedLog>) {
    let has_terraform = commands.iter().any(is_terraform_command);
    commands.retain(|it| is_terraform_command(it) || (it.is_failed_step && has_terraform));
}

/// Whether the lines collected as a command are really Terraform's. Other programs use the same
/// logging libraries and also print `Error:`, so some sign of Terraform is needed.
pub(super) fn is_terraform_command(unpaired: &UnpairedLog) -> bool {
    let log = &unpaired.log;
    // Any logged diagnostic counts. A printed one counts only if it names an address, or is an
    // error that has Terraform's layout or is the first thing in the file.
    let is_terraform_diagnostic = |it: &LocatedDiagnostic| {
        it.diagnostic.origin != DiagnosticOrigin::Shown
            || it.vertex.is_some()
            || ((it.diagnostic.is_laid_out || it.line == 1) && !it.diagnostic.is_warning)
    };
    // A plugin's line counts if it has an RPC id or comes from Terraform's plugin SDK.
    let has_provider_line = || {
        log.provider_steps
            .iter()
            .any(|step| step.rpc.is_some() || log.text(step.provider) == "sdk")
    };
    unpaired.follows_command
        || log.is_acceptance_test()
        || log.simple_facts(FactKind::StateEdit).next().is_some()
        || log.has(Milestone::Validated)
        || log.tool.is_some()
        || log.has_ui()
        || !log.walks.is_empty()
        || !log.providers.is_empty()
        || !unpaired.messages.is_empty()
        || log.tally.visits > 0
        || has_provider_line()
        || log.diagnostics.iter().any(is_terraform_diagnostic)
        || log
            .panic
            .as_ref()
            .is_some_and(|panic| panic.provider.is_some() || log.has(Milestone::CrashBanner))
}
