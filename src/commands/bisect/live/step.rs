//! Runs one step of a bisect, which tries one version of Terraform or of a provider. The step has
//! its own scratch copy, a temporary copy of the user's configuration. There it runs `init`, the
//! safety checks, the user's command, and after an apply the `destroy`. The result is that
//! command's log, or the reason why the version has to be skipped.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use semver::Version;
use serde_json::Value;

use super::arguments::Operation;
use super::configuration::DEFAULT_WORKSPACE;
use super::provider::Pin;
use super::scratch::Scratch;
use super::state::{Backend, StateCopy, more_than_creating};
use super::{Bisected, Live};
use crate::commands::bisect::judge::first_cause;
use crate::commands::bisect::versions::parse_version;
use crate::commands::bisect::{Tried, describe};
use crate::commands::load::LogSource;
use crate::commands::runner::{Finished, Invocation, Mode, NotStarted, Recording};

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
    binary: &'a Path,
    version: &'a Version,
    /// Where to save the log of the user's command.
    log: &'a Path,
    scratch: Scratch,
}

impl<'a> VersionRun<'a> {
    pub(super) fn new(
        live: &'a Live,
        binary: &'a Path,
        version: &'a Version,
        log: &'a Path,
    ) -> Result<VersionRun<'a>> {
        let applies = live.request.arguments.operation == Operation::Apply;
        // Whether to copy the user's `terraform.tfstate`. An apply must start from empty state. And
        // if a backend is configured, `init` would try to migrate that file into the backend.
        let with_state = !applies && live.configuration.root.backend().is_none();
        // An apply's state must survive a reboot, and a reboot may empty the system's temporary
        // folder.
        let parent = if applies {
            live.applied_copies.clone()
        } else {
            std::env::temp_dir()
        };
        Ok(VersionRun {
            live,
            binary,
            version,
            log,
            scratch: Scratch::copy(&live.configuration, &parent, with_state)?,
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
        let (recording, _) = self.record(&self.invocation(
            arguments.operation.name(),
            step_flags,
            arguments.for_command(),
        ))?;
        recording.save(self.log).map(Ok)
    }

    fn initialize(&self) -> Result<Tried<()>> {
        let arguments = &self.live.request.arguments;
        if let Some(pin) = self.pin() {
            pin.write(
                &self.live.configuration,
                &self.scratch,
                self.live.request.tool,
            )?;
        }
        if !self.is_at_least(INIT_SINCE) {
            return self.prepare("get", &[], Vec::new());
        }
        if arguments.operation == Operation::Apply {
            self.state().start_empty()?;
        }
        let prepared = self.prepare("init", &[], arguments.for_init())?;
        let will_plan = prepared.is_ok() && arguments.operation == Operation::Plan;
        // Check that the plan would use the same backend settings as the user's own `init`, unless
        // the user has chosen settings for this bisect with a flag such as `-backend-config`.
        if will_plan && !arguments.sets_backend() {
            self.state().check_backend_settings()?;
        }
        match self.state().backend()? {
            // The state's path may be absolute or set by an argument, so it is known only after
            // `init`. Copy that state, and initialize again to use the copy.
            Backend::Local(paths) if will_plan => {
                self.state().start_from_copy_of(&paths)?;
                self.prepare(
                    "init",
                    &["-reconfigure"],
                    arguments.for_init_without_backend(),
                )
            }
            _ => Ok(prepared),
        }
    }

    /// Runs `init` or `get`, and checks that the binary has the expected version. The log is kept
    /// only on failure: the log of a successful `init` differs from version to version, and is not
    /// what the bisect compares.
    fn prepare(&self, command: &str, step_flags: &[&str], flags: Vec<String>) -> Result<Tried<()>> {
        let mut invocation = self.invocation(command, step_flags, flags);
        // Only for the second `init` does the step add a flag of its own, `-reconfigure`.
        let is_first_init = step_flags.is_empty();
        // The first `init` may still use the user's local backend, which would create the
        // workspace's folder among the user's own files. So it runs in the default workspace, which
        // has no such folder.
        if is_first_init && self.live.configuration.root.backend() == Some("local") {
            invocation
                .environment
                .push(("TF_WORKSPACE".into(), Some(DEFAULT_WORKSPACE.into())));
        }
        let (recording, finished) = match self.record(&invocation) {
            // If the binary does not start, skip this version. But when a provider is bisected,
            // every step has the same binary, so the error ends the bisect instead.
            Err(error) if error.is::<NotStarted>() && !self.bisects_provider() => {
                return Ok(Err(format!("{error:#}")));
            }
            recorded => recorded?,
        };
        let run = LogSource::new(recording.path())
            .open(&self.live.user_rules)
            .ok();
        let logged_version = run
            .iter()
            .flat_map(|run| &run.commands)
            .find_map(|command| parse_version(command.versions.core.as_ref()?));
        if let Some(ran) = logged_version
            && let Err(reason) = self.check_core_version(&ran)?
        {
            return Ok(Err(reason));
        }
        if finished.code == 0 {
            return Ok(Ok(()));
        }
        let cause = run
            .as_ref()
            .and_then(first_cause)
            .map_or(format!("exit code {}", finished.code), describe);
        let kept = self
            .log
            .with_file_name(format!("{}-init.failed.gz", self.version));
        recording.save(&kept)?;
        Ok(Err(format!(
            "it could not be initialized: {cause}\n    `tflogdiff show {}` says more",
            kept.display()
        )))
    }

    /// Checks that `ran`, the version of Terraform or OpenTofu in a log, is the one that was meant
    /// to run. A mislabelled binary is skipped. When a provider is bisected, every step has the
    /// same binary, so a mismatch ends the bisect.
    fn check_core_version(&self, ran: &Version) -> Result<Tried<()>> {
        let numbers = |version: &Version| (version.major, version.minor, version.patch);
        let binary = self.binary.display();
        match (&self.live.request.subject, &self.live.users_core_version) {
            (Bisected::Core { .. }, _) if numbers(ran) != numbers(self.version) => {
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
        self.state()
            .check_empty_and_separate(self.is_at_least(INIT_SINCE))?;
        // Plan first, to check that the apply only creates. Versions before 0.12 cannot show a plan
        // as JSON, but they cannot import in a plan either.
        if self.is_at_least(PLAN_JSON_SINCE) {
            let step_flags = ["-lock=false", "-out=.terraform/trial.tfplan"];
            let (recording, finished) =
                self.record(&self.invocation("plan", &step_flags, arguments.for_trial_plan()))?;
            if finished.code != 0 {
                // The apply would have failed here too, so the plan's log stands in for the
                // apply's.
                return recording.save(self.log).map(Ok);
            }
            let Some(plan) = self.show(".terraform/trial.tfplan")? else {
                return Ok(Err(
                    "`show -json` could not read its plan, so it was not applied".to_owned(),
                ));
            };
            if let Some(found) = more_than_creating(&plan) {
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
        let invocation = self.invocation("apply", step_flags, arguments.for_command());
        let advice = self.advice();
        // From here until `release`, the scratch copy stays on disk however this process ends.
        self.scratch.hold(&format!(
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
            .and_then(|_| self.live.check_not_interrupted());
        let saved = saved.and_then(|()| recording.save(self.log));
        self.destroy().map_err(|error| {
            anyhow!(
                "{} could not destroy what it made ({error:#}). {advice}",
                self.version
            )
        })?;
        self.scratch.release();
        saved
            .and_then(|()| self.live.check_not_interrupted())
            .map(Ok)
    }

    fn destroy(&self) -> Result<()> {
        let approval = if self.is_at_least(DESTROY_AUTO_APPROVE_SINCE) {
            "-auto-approve"
        } else {
            "-force"
        };
        let invocation = self.invocation(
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
        if self.state().was_not_saved() {
            bail!(
                "the state was not saved whole; first run `state push` with errored.tfstate or the backup"
            );
        }
        // A failed destroy is fine if the state is empty. An apply that stopped before creating
        // anything is often followed by a destroy that stops for the same reason.
        if finished.as_ref().is_ok_and(|finished| finished.code == 0) || self.state().is_empty() {
            return Ok(());
        }
        // Report an error in running the destroy, if there was one. Otherwise point to its log.
        finished?;
        let log = self.scratch.root().join("destroy.log.gz");
        recording
            .context("there was no room for its log")?
            .save(&log)?;
        bail!("`tflogdiff show {}` says why", log.display())
    }

    /// Tells the user how to destroy this step's resources by hand.
    fn advice(&self) -> String {
        format!(
            "Its state is kept in {}; run `TF_DATA_DIR=.terraform TF_WORKSPACE={} {} destroy` with the same variables in {}, then delete {}",
            self.state().file().display(),
            self.live.configuration.workspace,
            self.binary.display(),
            self.scratch.folder.display(),
            self.scratch.root().display()
        )
    }

    /// Returns a saved plan as JSON. Some versions need the variables for `show` and others reject
    /// them, so `show` is tried first with the variables and then without.
    fn show(&self, plan_file: &str) -> Result<Option<Value>> {
        let mut attempts = vec![self.live.request.arguments.variables(), Vec::new()];
        // Without variables, the two attempts are the same.
        attempts.dedup();
        for flags in attempts {
            let mut invocation = self.invocation(
                "show",
                &["-json"],
                [flags, vec![plan_file.to_owned()]].concat(),
            );
            invocation
                .environment
                .extend(["TF_LOG", "TF_LOG_PATH"].map(|name| (name.into(), None)));
            let output = Recording::temporary()?;
            let finished = invocation
                .run(Some(&output), &self.live.signals)?
                .with_whole_log()?;
            self.live.check_not_interrupted()?;
            // The recording may hold other lines besides the plan's JSON, which is on one line.
            let text = std::fs::read(output.path())?;
            let mut documents = text
                .split(|byte| *byte == b'\n')
                .filter_map(|line| serde_json::from_slice(line).ok());
            let plan = documents.find(|document: &Value| document["planned_values"].is_object());
            if finished.code == 0 && plan.is_some() {
                return Ok(plan);
            }
        }
        Ok(None)
    }

    /// Runs a Terraform command and captures its log, the `Recording`. Fails if the log shows that
    /// the provider did not run in its pinned version.
    fn record(&self, invocation: &Invocation) -> Result<(Recording, Finished)> {
        self.live.check_not_interrupted()?;
        let recording = Recording::temporary()?;
        let finished = invocation
            .run(Some(&recording), &self.live.signals)?
            .with_whole_log()?;
        self.live.check_not_interrupted()?;
        self.pin()
            .map_or(Ok(()), |pin| pin.check(recording.path()))?;
        Ok((recording, finished))
    }

    /// `step_flags` are those that bisect adds, and `flags` are the user's. The command is only
    /// built here, and not run.
    fn invocation(&self, command: &str, step_flags: &[&str], flags: Vec<String>) -> Invocation {
        // Unset `TF_CLI_ARGS*`, whose words `Arguments` has already put among the flags.
        let to_unset = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with("TF_CLI_ARGS"));
        let to_set: [(&str, OsString); 6] = [
            ("CHECKPOINT_DISABLE", "1".into()),
            ("TF_INPUT", "0".into()),
            ("TF_IN_AUTOMATION", "1".into()),
            ("TF_DATA_DIR", self.scratch.data_folder().into()),
            (
                "TF_WORKSPACE",
                self.live.configuration.workspace.clone().into(),
            ),
            ("PWD", self.scratch.folder.clone().into()),
        ];
        let first_words = [self.binary.into(), command.into()]
            .into_iter()
            .chain(step_flags.iter().map(OsString::from));
        Invocation {
            words: first_words
                .chain(flags.into_iter().map(OsString::from))
                .collect(),
            folder: Some(self.scratch.folder.clone()),
            environment: to_unset
                .map(|(name, _)| (name, None))
                .chain(to_set.map(|(name, value)| (name.into(), Some(value))))
                .collect(),
            mode: Mode::Unattended,
            timeout: self.live.request.timeout,
        }
    }

    fn state(&self) -> StateCopy<'_> {
        StateCopy {
            configuration: &self.live.configuration,
            scratch: &self.scratch,
        }
    }

    /// The provider version that this step must use, or `None` if Terraform itself is bisected.
    fn pin(&self) -> Option<Pin<'_>> {
        match &self.live.request.subject {
            Bisected::Provider { source, .. } => Some(Pin {
                source,
                version: self.version,
            }),
            Bisected::Core { .. } => None,
        }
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
