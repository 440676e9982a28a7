//! Runs each version for real, in a scratch copy, and keeps its log so that an interrupted bisect can resume.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use semver::Version;
use sha2::{Digest, Sha256};

use super::Trials;
use super::releases::{Releases, hex};
use super::workspace::{Configuration, Scratch};
use crate::load::Source;
use crate::normalize::Custom;
use crate::run::Run;
use crate::runner::{Finished, Invocation, Mode, Recording, Signals};
use crate::text::some_of;

/// While this file is among a bisect's logs, they are reused. A bisect that finished starts afresh, since the world may have changed.
const UNFINISHED: &str = "unfinished";

/// Flags that would make a command read or write outside its scratch copy.
const REFUSED_FLAGS: &[&str] = &[
    "chdir",
    "state",
    "state-out",
    "backup",
    "out",
    "generate-config-out",
    "lock",
    "migrate-state",
    "force-copy",
    "from-module",
];

/// What varies from step to step.
pub(crate) enum Subject {
    Core { binaries: BTreeMap<Version, PathBuf>, downloads: Option<(Releases, PathBuf)> },
    Provider { source: String, core: PathBuf },
}

pub(crate) struct Plan {
    pub subject: Subject,
    /// Terraform's arguments, starting with its command.
    pub command: Vec<String>,
    pub init_arguments: Vec<String>,
    pub may_apply: bool,
    pub timeout: Option<Duration>,
}

pub(crate) struct Live {
    plan: Plan,
    configuration: Configuration,
    custom: Arc<Custom>,
    signals: Signals,
    pub logs: PathBuf,
    pub is_resumed: bool,
}

impl Plan {
    fn applies(&self) -> bool {
        self.command.first().is_some_and(|name| name == "apply")
    }

    /// Refuses anything that could change the user's files, state or infrastructure.
    fn check(&self, configuration: &Configuration) -> Result<()> {
        let mut flags = self
            .command
            .iter()
            .chain(&self.init_arguments)
            .filter(|word| word.starts_with('-') && *word != "-lock=false");
        if let Some(flag) = flags.find(|flag| {
            flag.trim_start_matches('-').split('=').next().is_some_and(|name| REFUSED_FLAGS.contains(&name))
        }) {
            bail!("{flag} could touch files or state outside the scratch copy; leave it out");
        }
        match (self.command.first().map_or("", String::as_str), configuration.backend()) {
            (_, Some("cloud" | "remote")) => bail!(
                "this configuration runs remotely, where the version is not ours to choose; bisect a copy without its cloud block or remote backend"
            ),
            ("plan" | "validate", _) => Ok(()),
            ("apply", _) if !self.may_apply => {
                bail!("applying creates real resources at every step; add --allow-apply if you mean that")
            }
            ("apply", Some(backend)) if backend != "local" => bail!(
                "--allow-apply needs a local backend, and this one is {backend}; bisect a copy without its backend block"
            ),
            ("apply", _) if configuration.imports() => bail!(
                "an import block would bring existing resources into the scratch state, and they would be destroyed; bisect a copy without it"
            ),
            ("apply", _)
                if self.command.iter().skip(1).any(|word| word.ends_with("tfplan") || word.ends_with(".plan")) =>
            {
                bail!("a saved plan works with one version and one state only; leave it out")
            }
            ("apply", _) => Ok(()),
            (other, _) => bail!(
                "bisect runs plan, validate or apply, not `{other}`; give only Terraform's arguments, as in `-- plan -var x=1`"
            ),
        }
    }
}

impl Live {
    pub(crate) fn new(plan: Plan, identity: &str, cache: &Path, custom: &Arc<Custom>) -> Result<Live> {
        let configuration =
            Configuration::read(Path::new("."), &[plan.command.clone(), plan.init_arguments.clone()].concat())?;
        plan.check(&configuration)?;

        let mut digest = Sha256::new();
        configuration.digest(&mut digest)?;
        let variables: BTreeMap<_, _> =
            std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TF_VAR_")).collect();
        digest.update(format!(
            "{identity} {:?} {:?} {:?} {variables:?} {:?}",
            plan.command,
            plan.init_arguments,
            plan.timeout,
            configuration.workspace()
        ));
        let logs = cache.join("bisect").join(hex(&digest.finalize()[..8]));
        let is_resumed = logs.join(UNFINISHED).exists();
        Ok(Live { plan, configuration, custom: custom.clone(), signals: Signals::catch()?, logs, is_resumed })
    }

    pub(crate) fn begin(&self) -> Result<()> {
        if !self.is_resumed && self.logs.exists() {
            std::fs::remove_dir_all(&self.logs)?;
        }
        crate::files::write(&self.logs.join(UNFINISHED), b"").context("set --cache-dir to a folder that you can write")
    }

    pub(crate) fn finish(&self) -> Result<()> {
        Ok(std::fs::remove_file(self.logs.join(UNFINISHED))?)
    }

    fn binary(&self, version: &Version) -> Result<Result<PathBuf, String>> {
        Ok(match &self.plan.subject {
            Subject::Provider { core, .. } => Ok(core.clone()),
            Subject::Core { binaries, downloads } => match (binaries.get(version), downloads) {
                (Some(binary), _) => Ok(binary.clone()),
                (None, Some((releases, cache))) => {
                    releases.download(version, cache)?.ok_or_else(|| "it has no release for this platform".to_owned())
                }
                (None, None) => Err(format!(
                    "it is not among the binaries ({})",
                    some_of(&binaries.keys().map(Version::to_string).collect::<Vec<_>>(), 20)
                )),
            },
        })
    }

    fn record(&self, binary: &Path, version: &Version, log: &Path) -> Result<()> {
        let is_local = self.configuration.backend().is_none_or(|backend| backend == "local");
        // With a remote backend, a local state file would only tempt init to migrate it.
        let scratch = self.configuration.copy(is_local && !self.plan.applies())?;
        if self.plan.applies() && self.configuration.backend().is_some() {
            scratch.use_own_state()?;
        }
        if let Subject::Provider { source, .. } = &self.plan.subject {
            scratch.pin_provider(source, version)?;
        }
        let is_before = |minor, patch| {
            matches!(self.plan.subject, Subject::Core { .. }) && *version < Version::new(0, minor, patch)
        };
        let step = Step { live: self, binary, scratch: &scratch };

        // The log of an init that went well says nothing about the versions, and its wording differs in each.
        let init_arguments = self
            .plan
            .init_arguments
            .iter()
            .filter(|word| !(self.plan.applies() && word.starts_with("-backend-config")));
        let init = if is_before(10, 0) {
            vec!["get".to_owned()]
        } else {
            std::iter::once("init".to_owned()).chain(init_arguments.cloned()).collect()
        };
        let (mut recording, ending) = step.run(&init, self.plan.timeout)?;
        if ending.code == 0 && self.signals.count() == 0 {
            let mut command = self.plan.command.clone();
            let added = match command[0].as_str() {
                "plan" if !is_before(9, 0) => Some("-lock=false"),
                "apply" if !is_before(10, 0) => Some("-auto-approve"),
                _ => None,
            };
            command.splice(1..1, added.map(str::to_owned));
            (recording, _) = step.run(&command, self.plan.timeout)?;
        }
        let saved = if self.signals.count() > 0 { Ok(()) } else { recording.save(log) };

        if self.plan.applies() && scratch.manages_anything() {
            let destroy = [
                vec!["destroy".to_owned(), (if is_before(11, 4) { "-force" } else { "-auto-approve" }).to_owned()],
                variables(&self.plan.command),
            ]
            .concat();
            match step.run(&destroy, None) {
                Ok((_, destroyed)) if destroyed.code == 0 => {}
                failed => {
                    let log = failed.and_then(|(recording, _)| recording.keep()).map_or_else(
                        |error| format!("{error:#}"),
                        |log| format!("`tflogdiff show {}` says why", log.display()),
                    );
                    bail!(
                        "{version} could not destroy what it made ({log}). Its state is kept in {}; run destroy in that folder, then bisect again to resume",
                        scratch.keep().display()
                    );
                }
            }
        }
        if self.signals.count() > 0 {
            bail!("interrupted; run the same command again to resume");
        }
        saved
    }
}

/// The arguments that set variables, which destroy needs too.
fn variables(command: &[String]) -> Vec<String> {
    let is_flag = |word: &str| matches!(word, "-var" | "-var-file");
    let kept =
        command.iter().enumerate().skip(1).filter(|(at, word)| word.starts_with("-var") || is_flag(&command[at - 1]));
    kept.map(|(_, word)| word.clone()).collect()
}

struct Step<'a> {
    live: &'a Live,
    binary: &'a Path,
    scratch: &'a Scratch,
}

impl Step<'_> {
    fn run(&self, arguments: &[String], timeout: Option<Duration>) -> Result<(Recording, Finished)> {
        let extra_arguments =
            std::env::vars_os().map(|(name, _)| name).filter(|name| name.to_string_lossy().starts_with("TF_CLI_ARGS"));
        let set = [("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")]
            .map(|(name, value)| (name, Some(OsString::from(value))));
        let workspace = self.live.configuration.workspace().filter(|_| !self.live.plan.applies()).map(OsString::from);
        let own = [
            ("TF_DATA_DIR", Some(self.scratch.data_folder().into())),
            ("TF_WORKSPACE", workspace),
            ("PWD", Some(self.scratch.folder.clone().into())),
        ];
        let invocation = Invocation {
            words: std::iter::once(self.binary.into()).chain(arguments.iter().map(OsString::from)).collect(),
            folder: Some(self.scratch.folder.clone()),
            environment: extra_arguments
                .map(|name| (name, None))
                .chain(set.into_iter().chain(own).map(|(name, value)| (name.into(), value)))
                .collect(),
            mode: Mode::Unattended,
            timeout,
        };
        let recording = Recording::temporary()?;
        let ending = invocation.run(Some(&recording), &self.live.signals)?.with_whole_log()?;
        Ok((recording, ending))
    }
}

impl Trials for Live {
    fn run(&mut self, version: &Version, attempt: usize) -> Result<Result<Run, String>> {
        let folder = if attempt == 0 { self.logs.clone() } else { self.logs.join(format!("attempt-{}", attempt + 1)) };
        let log = folder.join(format!("{version}.log.gz"));
        if !log.exists() {
            let binary = match self.binary(version)? {
                Ok(binary) => binary,
                Err(reason) => return Ok(Err(reason)),
            };
            if self.signals.count() > 0 {
                bail!("interrupted; run the same command again to resume");
            }
            self.record(&binary, version, &log)?;
        }
        Ok(Source::new(&log).open(&self.custom).map_err(|_| format!("it wrote no log; see {}", log.display())))
    }
}
