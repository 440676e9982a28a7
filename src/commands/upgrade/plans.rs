//! Plans one stack (root module) before and after an upgrade, each side in a scratch copy.
//!
//! Both copies are initialized first, so that the two plans run back to back and meet the same
//! state. No plan takes the state lock, and none is applied.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use semver::Version;

use super::UpgradeRequest;
use super::stacks::{Core, StackSides};
use crate::commands::bisect::describe;
use crate::commands::bisect::judge::first_cause;
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::source::ProviderSource;
use crate::commands::runner::{Recording, Signals};
use crate::commands::scratch::{
    Configuration, InitFailure, Operation, Pin, Scratch, Session, lock_file,
};
use crate::model::text::on_one_line;
use crate::model::upgrade::PlanShape;
use crate::parse::terraform::{messages, plan_shape};

const PLAN_FILE: &str = ".terraform/upgrade.tfplan";
/// What Terraform prints in place of the warnings that it only counts.
const COUNTED_WARNINGS: &[u8] = b" more similar warning";

/// One side's plan, not yet read.
pub(super) struct RecordedPlan {
    /// The plan's log. If the plan succeeded, its JSON follows.
    pub log: Recording,
    pub shape: PlanShape,
    /// Output that lists every warning, if the plan's own only counts some.
    pub warnings: Option<Recording>,
    pub tool: Tool,
    pub version: Option<Version>,
    /// The version that `init` chose for each provider.
    pub providers: Vec<Pin>,
    pub notes: Vec<String>,
}

pub(super) struct RecordedPlans {
    /// `None` for a new stack. The error says why this side could not be set up.
    pub before: Option<Result<RecordedPlan>>,
    pub after: RecordedPlan,
}

/// What all stacks share while they are planned.
pub(super) struct Planner<'a> {
    pub request: &'a UpgradeRequest<'a>,
    /// The folder from which Terraform links each provider into every scratch copy.
    pub plugin_cache: PathBuf,
    /// The file that is locked while an `init` runs.
    pub init_lock: PathBuf,
}

/// A scratch copy that is ready to plan.
struct Initialized<'a> {
    session: Session<'a>,
    providers: Vec<Pin>,
    notes: Vec<String>,
}

impl<'a> Planner<'a> {
    /// `after` is the stack's configuration in the working tree. Fails if that cannot be set up.
    pub(super) fn plan(
        &self,
        sides: &'a StackSides,
        after: &'a Configuration,
        signals: &'a Signals,
    ) -> Result<RecordedPlans> {
        let before = sides.configurations.good.as_ref().map(|before| {
            let session = self.session(before, &sides.cores.good, signals)?;
            // A revision may pin another version of Terraform, which a version manager then runs.
            let expected = self
                .request
                .revision
                .is_none()
                .then_some(&sides.cores.good.version);
            self.initialize(session, expected)
        });
        let mut session = self.session(after, &sides.cores.bad, signals)?;
        session.pins = self.request.pins.to_vec();
        if let Some(Ok(before)) = &before
            && self.request.revision.is_none()
        {
            start_from(before, &mut session)?;
        }
        let mut after = self
            .initialize(session, Some(&sides.cores.bad.version))
            .context("the stack cannot be set up after the upgrade")?;

        let before = match before {
            Some(Ok(before)) => {
                let recorded = before.plan();
                after
                    .session
                    .scratch
                    .take_place_of(before.session.scratch)?;
                Some(recorded)
            }
            Some(Err(error)) => Some(Err(error)),
            None => None,
        };
        Ok(RecordedPlans {
            before,
            after: after.plan()?,
        })
    }

    fn session(
        &self,
        configuration: &'a Configuration,
        core: &'a Core,
        signals: &'a Signals,
    ) -> Result<Session<'a>> {
        let request = self.request;
        let mut environment: Vec<(OsString, Option<OsString>)> = vec![
            (
                "TF_PLUGIN_CACHE_DIR".into(),
                Some(self.plugin_cache.clone().into()),
            ),
            // Otherwise Terraform downloads a provider again for each lock file that lacks it. The
            // lock file that this could leave incomplete is only a copy.
            (
                "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE".into(),
                Some("1".into()),
            ),
        ];
        environment.extend(
            request
                .withheld_variables
                .iter()
                .map(|name| (name.into(), None)),
        );
        Ok(Session {
            configuration,
            scratch: Scratch::copy(configuration, &std::env::temp_dir(), Operation::Plan)?,
            binary: &core.binary,
            tool: core.tool,
            pins: Vec::new(),
            arguments: request.arguments,
            environment,
            timeout: request.timeout,
            signals,
            user_rules: request.user_rules,
            logged_version: None,
        })
    }

    /// Runs `init`. `expected` is the version of Terraform that must run.
    fn initialize(
        &self,
        mut session: Session<'a>,
        expected: Option<&Version>,
    ) -> Result<Initialized<'a>> {
        // Two `init`s must not write to the plugin cache at once, in this process or in another.
        let lock = File::create(&self.init_lock).and_then(|file| file.lock().map(|()| file));
        let _lock = lock.with_context(|| format!("cannot lock {}", self.init_lock.display()))?;
        session.write_pins()?;
        let mut notes = Vec::new();
        let mut failure = session.initialize()?;
        if let Some(failed) = &failure {
            notes = unlock_outdated(failed, &session.scratch.folder)?;
        }
        if !notes.is_empty() {
            failure = session.initialize()?;
        }
        if let Some(failure) = failure {
            bail!("init failed: {}", why_init_failed(&failure));
        }
        let numbers = |version: &Version| (version.major, version.minor, version.patch);
        if let Some((ran, expected)) = session.logged_version.as_ref().zip(expected)
            && numbers(ran) != numbers(expected)
        {
            bail!(
                "{} ran as version {ran}, and not {expected}; name the binary itself",
                session.binary.display()
            );
        }
        let providers = lock_file::read(&session.scratch.folder)?.unwrap_or_default();
        // From here on every provider is checked, since `dev_overrides` would make both sides run
        // one build, and any upgrade look safe.
        session.pins.clone_from(&providers);
        Ok(Initialized {
            session,
            providers,
            notes,
        })
    }
}

/// Gives the side after the provider versions that the side before chose, so that only those named
/// by `--to` differ. A provider that the stack does not use is not added.
fn start_from(before: &Initialized<'_>, after: &mut Session<'_>) -> Result<()> {
    let [from, to] = [&before.session, &*after].map(|it| it.scratch.folder.join(lock_file::NAME));
    if from.exists() {
        // The copy may be read-only, as the user's file was.
        let _ = std::fs::remove_file(&to);
        std::fs::copy(from, to)?;
    }
    after
        .pins
        .retain(|pin| before.providers.iter().any(|it| it.is_for(pin)));
    Ok(())
}

/// Removes from the copy's lock file each provider whose version the configuration no longer
/// allows, as after an edit of a constraint. Returns a note for each.
fn unlock_outdated(failure: &InitFailure, folder: &Path) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    let commands = failure.run.iter().flat_map(|run| &run.commands);
    for failure in commands.flat_map(|command| &command.failures) {
        let lines: Vec<_> = failure.detail.iter().map(|line| line.as_str()).collect();
        let detail = on_one_line(&lines.join(" "));
        if let Some((source, version)) = messages::outdated_lock(&detail)
            && let Some(source) = ProviderSource::parse(source)
        {
            lock_file::remove(folder, &source)?;
            notes.push(format!(
                "The lock file's {} {version} is no longer allowed, so the newest allowed version ran; run `init -upgrade`",
                source.name
            ));
        }
    }
    Ok(notes)
}

fn why_init_failed(failure: &InitFailure) -> String {
    match failure.run.as_ref().and_then(first_cause) {
        Some(cause) => {
            let detail: Vec<_> = cause.detail.iter().map(|line| line.as_str()).collect();
            on_one_line(&format!("{}: {}", describe(cause), detail.join(" ")))
        }
        None => format!("exit code {}", failure.exit_code),
    }
}

impl Initialized<'_> {
    fn plan(&self) -> Result<RecordedPlan> {
        let session = &self.session;
        let flags = || session.arguments.for_command();
        let own_flags = ["-lock=false", &format!("-out={PLAN_FILE}")];
        let (log, finished) = session.record(&session.invocation("plan", &own_flags, flags()))?;
        let mut recorded = RecordedPlan {
            log,
            shape: PlanShape::default(),
            warnings: None,
            tool: session.tool,
            version: session.logged_version.clone(),
            providers: self.providers.clone(),
            notes: self.notes.clone(),
        };
        // A plan that fails may be saved too, as far as it got.
        let is_saved = session.scratch.folder.join(PLAN_FILE).exists();
        if !is_saved || !finished.may_have_planned() {
            return Ok(recorded);
        }
        let json = session.show(PLAN_FILE)?;
        let json = json.ok_or_else(|| {
            anyhow!("`show -json` cannot read the plan; it needs Terraform 0.12 or later")
        })?;
        if memchr::memmem::find(&std::fs::read(recorded.log.path())?, COUNTED_WARNINGS).is_some() {
            // `-json` lists each warning with its place. They do not depend on the refresh.
            let own_flags = ["-json", "-lock=false", "-refresh=false"];
            let (output, finished) =
                session.output_of(session.invocation("plan", &own_flags, flags()))?;
            recorded.warnings = finished.may_have_planned().then_some(output);
        }
        recorded.log.append(&json)?;
        recorded.shape = plan_shape(&json);
        Ok(recorded)
    }
}
