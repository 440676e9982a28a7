//! Runs one step of a bisect, which tries one version of Terraform or of a provider. The step has
//! its own scratch copy, a temporary copy of the user's configuration. There it runs `init`, the
//! safety checks, the user's command, and after an apply the `destroy`. The result is that
//! command's log, or the reason why the version has to be skipped.

use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use semver::Version;

use super::judge::first_cause;
use super::live::{Bisected, Live};
use super::{Tried, describe};
use crate::commands::runner::{Finished, Invocation, Mode, NotStarted, Recording};
use crate::commands::scratch::{InitFailure, Operation, Pin, Scratch, Session, more_than_creating};

/// A Terraform version, as major, minor and patch.
type VersionNumbers = (u64, u64, u64);

// Each `_SINCE` constant is the oldest Terraform version with which a step uses that feature.

const LOCK_FLAG_SINCE: VersionNumbers = (0, 9, 0);
/// With older versions, a step runs `get` in place of `init` and sets up no backend.
const INIT_SINCE: VersionNumbers = (0, 10, 0);
const APPLY_AUTO_APPROVE_SINCE: VersionNumbers = (0, 10, 0);
const DESTROY_AUTO_APPROVE_SINCE: VersionNumbers = (0, 11, 4);
const PLAN_JSON_SINCE: VersionNumbers = (0, 12, 0);

/// One step of the bisect. Where a method returns `Result<Tried<_>>`, the inner error is a reason
/// to skip this version, and the outer error ends the bisect.
pub(super) struct VersionRun<'a> {
    /// What all steps of the bisect share.
    live: &'a Live,
    version: &'a Version,
    /// Where to save the log of the user's command.
    log: &'a Path,
    session: Session<'a>,
}

impl<'a> VersionRun<'a> {
    pub(super) fn new(
        live: &'a Live,
        binary: &'a Path,
        version: &'a Version,
        log: &'a Path,
    ) -> Result<VersionRun<'a>> {
        let applies = live.request.arguments.operation == Operation::Apply;
        // An apply's state must survive a reboot, and a reboot may empty the system's temporary
        // folder.
        let parent = if applies {
            live.applied_copies.clone()
        } else {
            std::env::temp_dir()
        };
        let pins = match &live.request.subject {
            Bisected::Provider { source, .. } => vec![Pin {
                source: source.clone(),
                version: version.clone(),
            }],
            Bisected::Core(_) => Vec::new(),
        };
        let arguments = &live.request.arguments;
        let session = Session {
            configuration: &live.configuration,
            scratch: Scratch::copy(&live.configuration, &parent, arguments.operation)?,
            binary,
            tool: live.request.tool,
            pins,
            arguments,
            environment: Vec::new(),
            timeout: live.request.timeout,
            signals: &live.signals,
            user_rules: &live.user_rules,
            logged_version: None,
        };
        Ok(VersionRun {
            live,
            version,
            log,
            session,
        })
    }

    /// Writes the log, unless the version cannot be tried.
    pub(super) fn run(mut self) -> Result<Tried<()>> {
        if let Err(reason) = self.initialize()? {
            return Ok(Err(reason));
        }
        let arguments = &self.live.request.arguments;
        let step_flags: &[&str] = match arguments.operation {
            Operation::Apply => return self.apply(),
            Operation::Plan if self.is_at_least(LOCK_FLAG_SINCE) => &["-lock=false"],
            Operation::Plan | Operation::Validate => &[],
        };
        let (recording, _) = self.session.record(&self.session.invocation(
            arguments.operation.name(),
            step_flags,
            arguments.for_command(),
        ))?;
        recording.save(self.log).map(Ok)
    }

    /// Runs `init`, or `get` before 0.10, and checks that the binary has the expected version.
    fn initialize(&mut self) -> Result<Tried<()>> {
        self.session.write_pins()?;
        let prepared = if self.is_at_least(INIT_SINCE) {
            self.session.initialize()
        } else {
            self.session.prepare("get", &[], Vec::new())
        };
        let failure = match prepared {
            // If the binary does not start, skip this version. But when a provider is bisected,
            // every step has the same binary, so the error ends the bisect instead.
            Err(error) if error.is::<NotStarted>() && !self.bisects_provider() => {
                return Ok(Err(format!("{error:#}")));
            }
            prepared => prepared?,
        };
        if let Some(ran) = &self.session.logged_version
            && let Err(reason) = self.check_core_version(ran)?
        {
            return Ok(Err(reason));
        }
        match failure {
            Some(failure) => self.keep_and_describe(failure).map(Err),
            None => Ok(Ok(())),
        }
    }

    /// Saves the log of a failed `init`, and returns the reason to skip this version.
    fn keep_and_describe(&self, failure: InitFailure) -> Result<String> {
        let cause = failure.run.as_ref().and_then(first_cause);
        let cause = cause.map_or(format!("exit code {}", failure.exit_code), describe);
        let kept = self
            .log
            .with_file_name(format!("{}-init.failed.gz", self.version));
        failure.recording.save(&kept)?;
        Ok(format!(
            "it could not be initialized: {cause}\n    `tflogdiff show {}` says more",
            kept.display()
        ))
    }

    /// Checks that `ran`, the version of Terraform or OpenTofu in a log, is the one that was meant
    /// to run. A mislabelled binary is skipped. When a provider is bisected, every step has the
    /// same binary, so a mismatch ends the bisect.
    fn check_core_version(&self, ran: &Version) -> Result<Tried<()>> {
        let numbers = |version: &Version| (version.major, version.minor, version.patch);
        let binary = self.session.binary.display();
        match (&self.live.request.subject, &self.live.users_core_version) {
            (Bisected::Core(_), _) if numbers(ran) != numbers(self.version) => {
                Ok(Err(format!("{binary} is really version {ran}")))
            }
            (Bisected::Provider { .. }, Some(users)) if numbers(ran) != numbers(users) => {
                bail!(
                    "{binary} is version {users} in your folder and {ran} in a copy of it; name the binary itself with --core"
                )
            }
            _ => Ok(Ok(())),
        }
    }

    fn apply(&mut self) -> Result<Tried<()>> {
        let arguments = &self.live.request.arguments;
        self.session
            .state()
            .check_empty_and_separate(self.is_at_least(INIT_SINCE))?;
        // Plan first, to check that the apply only creates. Versions before 0.12 cannot show a plan
        // as JSON, but they cannot import in a plan either.
        if self.is_at_least(PLAN_JSON_SINCE) {
            let step_flags = ["-lock=false", "-out=.terraform/trial.tfplan"];
            let (recording, finished) = self.session.record(&self.session.invocation(
                "plan",
                &step_flags,
                arguments.for_trial_plan(),
            ))?;
            if finished.code != 0 {
                // The apply would have failed here too, so the plan's log stands in for the
                // apply's.
                return recording.save(self.log).map(Ok);
            }
            let Some(plan) = self.session.show(".terraform/trial.tfplan")? else {
                return Ok(Err(
                    "`show -json` could not read its plan, so it was not applied".to_owned(),
                ));
            };
            if let Some(found) = more_than_creating(&serde_json::from_str(&plan)?) {
                bail!(
                    "nothing was applied: {} would {found}, and a bisect may only create",
                    self.version
                );
            }
        }

        let recording = Recording::temporary()?;
        let step_flags: &[&str] = if self.is_at_least(APPLY_AUTO_APPROVE_SINCE) {
            &["-auto-approve"]
        } else {
            &[]
        };
        let invocation = self
            .session
            .invocation("apply", step_flags, arguments.for_command());
        let advice = self.advice();
        // From here until `release`, the scratch copy stays on disk however this process ends.
        self.session.scratch.hold(&format!(
            "an earlier bisect of {} may have left real resources. {advice}",
            self.version
        ))?;
        let applied = invocation.run(Some(&recording), &self.live.signals);
        if applied.as_ref().is_ok_and(Finished::ended_abruptly) {
            (self.live.notify)(&format!(
                "warning: the apply of {} was killed or crashed. What it was creating then is in no state, and cannot be destroyed",
                self.version
            ));
        }
        // Save the log first. That frees temporary space, which the destroy may need. An error is
        // kept in `saved` for later, since the destroy has to run in any case.
        let saved = applied
            .and_then(Finished::with_whole_log)
            .and_then(|_| self.session.check_not_interrupted());
        let saved = saved.and_then(|()| recording.save(self.log));
        self.destroy().map_err(|error| {
            anyhow!(
                "{} could not destroy what it made ({error:#}). {advice}",
                self.version
            )
        })?;
        self.session.scratch.release();
        saved
            .and_then(|()| self.session.check_not_interrupted())
            .map(Ok)
    }

    fn destroy(&self) -> Result<()> {
        let approval = if self.is_at_least(DESTROY_AUTO_APPROVE_SINCE) {
            "-auto-approve"
        } else {
            "-force"
        };
        let invocation = self.session.invocation(
            "destroy",
            &[approval],
            self.live.request.arguments.for_destroy(),
        );
        // Destroy even if no log can be created, as on a full disk.
        let recording = Recording::temporary().ok();
        let finished = Invocation {
            mode: Mode::CleanUp,
            timeout: None,
            ..invocation
        }
        .run(recording.as_ref(), &self.live.signals);
        if self.session.state().was_not_saved() {
            bail!(
                "the state was not saved whole; first run `state push` with errored.tfstate or the backup"
            );
        }
        // A failed destroy is fine if the state is empty. An apply that stopped before creating
        // anything is often followed by a destroy that stops for the same reason.
        if finished.as_ref().is_ok_and(|finished| finished.code == 0)
            || self.session.state().is_empty()
        {
            return Ok(());
        }
        // Report an error in running the destroy, if there was one. Otherwise point to its log.
        finished?;
        let log = self.session.scratch.root().join("destroy.log.gz");
        recording
            .context("there was no room for its log")?
            .save(&log)?;
        bail!("`tflogdiff show {}` says why", log.display())
    }

    /// Tells the user how to destroy this step's resources by hand.
    fn advice(&self) -> String {
        format!(
            "Its state is kept in {}; run `TF_DATA_DIR=.terraform TF_WORKSPACE={} {} destroy` with the same variables in {}, then delete {}",
            self.session.state().file().display(),
            self.live.configuration.workspace,
            self.session.binary.display(),
            self.session.scratch.folder.display(),
            self.session.scratch.root().display()
        )
    }

    /// Whether Terraform's version is `oldest` or later. When a provider is bisected this is taken
    /// to be true, since pinning a provider needs a later version than any of the `_SINCE`
    /// constants.
    fn is_at_least(&self, oldest: VersionNumbers) -> bool {
        self.bisects_provider()
            || (self.version.major, self.version.minor, self.version.patch) >= oldest
    }

    fn bisects_provider(&self) -> bool {
        matches!(self.live.request.subject, Bisected::Provider { .. })
    }
}
