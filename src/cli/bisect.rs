//! `bisect`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use etcetera::BaseStrategy;
use semver::Version;

use super::judge::JudgeOne;
use super::output;
use super::{Exit, FilterFlags, ReportFlags, Settings, StrictnessFlags, parse_duration};
use crate::bisect::binaries::{self, Tool};
use crate::bisect::live::{Live, Plan, Subject};
use crate::bisect::releases::Releases;
use crate::bisect::stored::StoredLogs;
use crate::bisect::{GoodEndFails, Search, Trials, between, parse_version};
use crate::render::bisection;
use crate::vocabulary::Pair;

/// Find the first Terraform, OpenTofu or provider version that behaves differently
#[derive(Args)]
#[command(
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true,
    disable_help_subcommand = true,
    after_help = "\
Examples:
  tflogdiff bisect --good 1.5.7 --bad 1.13.5
  tflogdiff bisect --good 5.60.0 --bad 6.2.0 --provider hashicorp/aws -- plan -var-file=prod.tfvars
  tflogdiff bisect --logs logs/

Run it in the configuration's folder. Each version runs in a scratch copy.
Exit codes: 0 a flip was found, 1 the ends do not differ, 2 trouble."
)]
pub(super) struct Bisect {
    #[command(subcommand)]
    judge: Option<Judging>,
    /// A version that behaves well; it may be the newer one [default with --logs: the oldest]
    #[arg(long, value_name = "VERSION", value_parser = version, required_unless_present = "logs")]
    good: Option<Version>,
    /// A version that does not [default with --logs: the other end]
    #[arg(long, value_name = "VERSION", value_parser = version, required_unless_present = "logs")]
    bad: Option<Version>,
    /// Run nothing, and bisect the logs in this folder, named like 1.5.7.log.gz
    #[arg(long, value_name = "DIR", conflicts_with = "LiveFlags")]
    logs: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    strictness: StrictnessFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    live: LiveFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Running versions")]
struct LiveFlags {
    /// What to run [default: terraform]
    #[arg(long)]
    tool: Option<Tool>,
    /// Bisect this provider's versions instead, such as hashicorp/aws
    #[arg(long, value_name = "SOURCE", value_parser = provider_source)]
    provider: Option<String>,
    /// The binary to run with --provider [default: the tool on PATH]
    #[arg(long, value_name = "FILE", requires = "provider")]
    core: Option<PathBuf>,
    /// Use only the binaries in this folder, named like terraform_1.5.7 or 1.5.7/terraform
    #[arg(long, value_name = "DIR", conflicts_with = "provider")]
    binaries: Option<PathBuf>,
    /// Take providers from this folder, as init -plugin-dir does (repeatable)
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// Get release lists and downloads from here instead of from the publisher
    #[arg(long, value_name = "URL")]
    mirror: Option<String>,
    /// Download no list or binary; use what is installed or cached
    #[arg(long, conflicts_with = "mirror")]
    offline: bool,
    /// Where downloads and logs are kept [default: your cache folder]
    #[arg(long, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// Pass an argument to init, such as -backend-config=prod.hcl (repeatable)
    #[arg(long, value_name = "ARGUMENT", allow_hyphen_values = true)]
    init_arg: Vec<String>,
    /// Run each version up to N times, for a fault that does not always show [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,
    /// Interrupt a command that takes longer, such as 10m
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Apply from empty state at each step, and destroy what it made. Needs a local backend
    #[arg(long)]
    allow_apply: bool,
    /// Terraform's arguments [default: plan, or apply with --allow-apply]
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Subcommand)]
enum Judging {
    Judge(JudgeOne),
}

fn version(text: &str) -> Result<Version, &'static str> {
    parse_version(text).ok_or("give a version, such as 1.5.7")
}

fn provider_source(text: &str) -> Result<String, &'static str> {
    let is_source = crate::vocabulary::pattern!(r"^(?:[-.0-9A-Za-z]+/)?[-0-9A-Za-z]+/[-0-9A-Za-z]+$").is_match(text);
    is_source.then(|| text.to_owned()).ok_or("give the provider's source, such as hashicorp/aws")
}

impl Bisect {
    pub(super) fn run(self) -> Result<Exit> {
        if let Some(Judging::Judge(judge)) = self.judge {
            return Ok(judge.run());
        }
        let settings = self.report.settings()?.with(&self.filter, &self.strictness);
        match &self.logs {
            Some(folder) => self.over_stored(folder, &settings),
            None => self.over_live(&settings),
        }
    }

    fn over_stored(&self, folder: &Path, settings: &Settings) -> Result<Exit> {
        let mut logs = StoredLogs::new(folder, &settings.custom)?;
        let (oldest, newest) =
            logs.files.keys().next().zip(logs.files.keys().next_back()).context("the folder holds no logs")?;
        let good = self.good.as_ref().unwrap_or(if self.bad.as_ref() == Some(oldest) { newest } else { oldest });
        let bad = self.bad.as_ref().unwrap_or(if good == newest { oldest } else { newest });
        let versions = between(&Pair { good, bad }.map(Version::clone), logs.files.keys().cloned(), true)?;
        self.search(String::new(), versions, &mut logs, settings)
    }

    fn over_live(&self, settings: &Settings) -> Result<Exit> {
        let (flags, tool) = (&self.live, self.live.tool.unwrap_or_default());
        let ends = self
            .good
            .clone()
            .zip(self.bad.clone())
            .map(|(good, bad)| Pair { good, bad })
            .context("give --good and --bad")?;
        let cache = flags
            .cache_dir
            .clone()
            .or_else(|| Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("tflogdiff")))
            .context("there is no cache folder; give --cache-dir")?;
        let cache = std::path::absolute(cache)?;
        let plugin_folders = flags.plugin_dir.iter().map(std::path::absolute).collect::<Result<Vec<_>, _>>()?;
        let default_command = if flags.allow_apply { "apply" } else { "plan" };
        let has_command = flags.arguments.first().is_some_and(|first| !first.starts_with('-'));
        let plan = Plan {
            subject: flags.subject(tool, &cache)?,
            command: (!has_command)
                .then(|| default_command.to_owned())
                .into_iter()
                .chain(flags.arguments.iter().cloned())
                .collect(),
            init_arguments: plugin_folders
                .iter()
                .map(|folder| format!("-plugin-dir={}", folder.display()))
                .chain(flags.init_arg.iter().cloned())
                .collect(),
            may_apply: flags.allow_apply,
            timeout: flags.timeout,
        };
        let mut known = match &plan.subject {
            Subject::Core { binaries, .. } => binaries.keys().cloned().collect(),
            Subject::Provider { source, .. } => binaries::provider_versions(&plugin_folders, source),
        };
        let name = flags.provider.clone().unwrap_or_else(|| tool.name().to_owned());
        // The configuration is checked before anything is downloaded.
        let mut live =
            Live::new(plan, &format!("{name} {:?} {:?}", flags.core, flags.binaries), &cache, &settings.custom)?;
        let releases = Releases::new(tool, flags.mirror.as_deref());
        match &flags.provider {
            Some(_) if !plugin_folders.is_empty() => {}
            Some(_) if flags.offline => bail!("with --offline a provider's versions have to come from --plugin-dir"),
            Some(source) => known.extend(releases.provider_versions(source)?),
            None if flags.binaries.is_none() && !flags.offline => known.extend(releases.versions()?),
            None => {}
        }
        if let Some(missing) = [&ends.good, &ends.bad].into_iter().find(|end| !known.contains(end)) {
            known.sort();
            let newest: Vec<_> = known.iter().rev().map(Version::to_string).collect();
            if newest.is_empty() {
                bail!("no version of {name} was found {}", flags.where_to_look());
            }
            bail!("{name} {missing} is not available; choose from: {}", crate::text::some_of(&newest, 20));
        }
        let versions = between(&ends, known, false)?;
        output::tell(&format!(
            "{} {}",
            if live.is_resumed { "resuming with the logs in" } else { "keeping logs in" },
            live.logs.display()
        ));
        live.begin()?;
        let exit = self.search(name, versions, &mut live, settings);
        // The user is about to mend the setup, so these logs must not be reused.
        if exit.as_ref().err().is_none_or(|error| error.is::<GoodEndFails>()) {
            live.finish()?;
        }
        exit
    }

    fn search(
        &self,
        subject: String,
        versions: Vec<Version>,
        trials: &mut dyn Trials,
        settings: &Settings,
    ) -> Result<Exit> {
        let search = Search {
            subject,
            versions,
            repeat: self.live.repeat.map_or(1, usize::from),
            is_live: self.logs.is_none(),
            criteria: &settings.criteria,
            tell: &output::tell,
        };
        let (mut result, runs) = search.run(trials)?;
        if result.subject.is_empty() {
            // Stored logs do not say what was varied, but their versions do.
            let provider =
                result.report.version_changes.iter().find(|change| Some(&change.bad) == result.first_bad.as_ref());
            result.subject = provider
                .map(|change| change.name.clone())
                .or_else(|| result.report.bad.tool.clone())
                .unwrap_or_else(|| "terraform".to_owned());
        }
        let destination = &self.report.output.destination;
        destination.write(&bisection::render(
            &result,
            Pair { good: &runs.good, bad: &runs.bad },
            self.report.output.format(),
            destination.width(),
        ))?;
        Ok(if result.first_bad.is_some() { Exit::Code(0) } else { Exit::Code(1) })
    }
}

impl LiveFlags {
    fn where_to_look(&self) -> String {
        match &self.binaries {
            Some(folder) => format!("in {}; check the path, and name them like terraform_1.5.7", folder.display()),
            None if !self.plugin_dir.is_empty() && self.provider.is_some() => {
                "in --plugin-dir; check the path, and lay it out as `terraform providers mirror` does".to_owned()
            }
            None if self.offline => "on this machine; give --binaries, or leave out --offline".to_owned(),
            None => "in the list of releases; check the name and --mirror".to_owned(),
        }
    }

    fn subject(&self, tool: Tool, cache: &Path) -> Result<Subject> {
        let cache = cache.join(tool.name());
        Ok(match (&self.provider, &self.binaries) {
            (Some(source), _) => {
                let core = self
                    .core
                    .as_ref()
                    .map(|core| if core.exists() { std::path::absolute(core) } else { Ok(core.clone()) })
                    .transpose()?;
                Subject::Provider { source: source.clone(), core: core.unwrap_or_else(|| tool.program().into()) }
            }
            (None, Some(folder)) => Subject::Core { binaries: binaries::in_folder(folder, tool), downloads: None },
            (None, None) => Subject::Core {
                binaries: binaries::in_folder(&cache, tool).into_iter().chain(binaries::installed(tool)).collect(),
                downloads: (!self.offline).then(|| (Releases::new(tool, self.mirror.as_deref()), cache)),
            },
        })
    }
}
