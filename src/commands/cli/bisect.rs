//! The `bisect` subcommand. It turns the flags into a list of versions and a source of logs (stored
//! files or live runs), hands both to `commands::bisect`, and writes the result. The ends are the
//! good and the bad version, between which it searches.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use semver::Version;

use super::judge::JudgeOne;
use super::output;
use super::releases::{ReleaseFlags, choose, core_binary};
use super::{Exit, FilterFlags, ReportFlags, Settings, StrictnessFlags};
use crate::commands::bisect::live::{BisectRequest, Bisected, Live};
use crate::commands::bisect::stored::StoredLogs;
use crate::commands::bisect::{Search, SearchResult, Trials, UnusableEnd};
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::source::ProviderSource;
use crate::commands::releases::versions::{Wanted, between};
use crate::commands::scratch::Arguments;
use crate::model::Pair;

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
Exit codes: 0 the first bad version was found, 1 the ends do not differ, 2 error."
)]
pub(super) struct Bisect {
    #[command(subcommand)]
    judge: Option<BisectCommand>,
    /// A version that behaves well; it may be the newer one. 1.15 means its newest patch [default
    /// with --logs: the oldest]
    #[arg(long, value_name = "VERSION", value_parser = version, required_unless_present = "logs")]
    good: Option<Wanted>,
    /// A version that does not [default with --logs: the other end]
    #[arg(long, value_name = "VERSION", value_parser = version, required_unless_present = "logs")]
    bad: Option<Wanted>,
    /// Run nothing, and bisect the logs in this folder, named like 1.5.7.log.gz
    #[arg(long, value_name = "DIR", conflicts_with_all = ["LiveFlags", "ReleaseFlags"])]
    logs: Option<PathBuf>,
    #[command(flatten)]
    filter: FilterFlags,
    #[command(flatten)]
    strictness: StrictnessFlags,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    live: LiveFlags,
    #[command(flatten)]
    releases: ReleaseFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Running versions")]
struct LiveFlags {
    /// What to run [default: terraform]
    #[arg(long)]
    tool: Option<Tool>,
    /// Bisect this provider's versions instead, such as hashicorp/aws
    #[arg(long, value_name = "SOURCE", value_parser = provider_source, conflicts_with_all = ["binaries", "download_url"])]
    provider: Option<ProviderSource>,
    /// The binary to run with --provider [default: the tool on PATH]
    #[arg(long, value_name = "FILE", requires = "provider")]
    core: Option<PathBuf>,
    /// Run each version up to N times, for a fault that does not always show [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    repeat: Option<u16>,
    /// Apply from empty state at each step, and destroy what it made. Needs a local backend
    #[arg(long)]
    allow_apply: bool,
    /// Terraform's arguments [default: plan, or apply with --allow-apply]
    #[arg(last = true)]
    arguments: Vec<String>,
}

#[derive(Subcommand)]
enum BisectCommand {
    Judge(JudgeOne),
}

fn version(text: &str) -> Result<Wanted, &'static str> {
    Wanted::parse(text).ok_or("give a version, such as 1.5.7")
}

fn provider_source(text: &str) -> Result<ProviderSource, &'static str> {
    ProviderSource::parse(text).ok_or("give the provider's source, such as hashicorp/aws")
}

impl Bisect {
    pub(super) fn run(self) -> Result<Exit> {
        if let Some(BisectCommand::Judge(judge)) = self.judge {
            return Ok(judge.run());
        }
        let settings = self.report.settings()?.with(&self.filter, &self.strictness);
        let inputs = [];
        self.report.output.check_writable(inputs)?;
        match &self.logs {
            Some(folder) => self.over_stored(folder, &settings),
            None => self.over_live(&settings),
        }
    }

    fn over_stored(&self, folder: &Path, settings: &Settings) -> Result<Exit> {
        let mut logs = StoredLogs::new(folder, &settings.user_rules)?;
        let known: Vec<_> = logs.files.keys().cloned().collect();
        let (oldest, newest) = known
            .first()
            .zip(known.last())
            .context("the folder holds no logs")?;
        let given = |end: &Option<Wanted>| {
            end.as_ref()
                .map(|end| choose(end, "a log of", &known))
                .transpose()
        };
        // By default the oldest log is good and the newest is bad. But if the user gives only
        // `--bad` and it is the oldest, the newest is good. And if the user gives only `--good` and
        // it is the newest, the oldest is bad.
        let bad = given(&self.bad)?;
        let good = given(&self.good)?.unwrap_or(if bad == Some(oldest) { newest } else { oldest });
        let bad = bad.unwrap_or(if good == newest { oldest } else { newest });
        let with_prereleases = true;
        let versions = between(
            &Pair { good, bad }.map(Version::clone),
            known.clone(),
            with_prereleases,
        )?;
        // `search` works out from the logs which tool or provider was varied.
        let unknown_subject = String::new();
        self.search(unknown_subject, versions, &mut logs, settings)
    }

    fn over_live(&self, settings: &Settings) -> Result<Exit> {
        let flags = &self.live;
        let tool = flags.tool.unwrap_or_default();
        let (good, bad) = self
            .good
            .as_ref()
            .zip(self.bad.as_ref())
            .context("give --good and --bad")?;
        let cache = self.releases.cache()?;
        let subject = match &flags.provider {
            Some(source) => Bisected::Provider {
                source: source.clone(),
                core: core_binary(flags.core.as_deref().unwrap_or(Path::new(tool.program())))?,
            },
            None => Bisected::Core(self.releases.binaries(tool)?),
        };
        let init_words = self.releases.init_words()?;
        let request = BisectRequest {
            tool,
            subject,
            arguments: Arguments::read(&flags.arguments, &init_words, flags.allow_apply)?,
            timeout: self.releases.timeout,
        };
        let name = flags
            .provider
            .as_ref()
            .map_or_else(|| tool.name().to_owned(), ProviderSource::to_string);

        // Cached logs are reused only by a bisect of the same tool or provider, with the same
        // `--core` and `--binaries`.
        let cache_key = format!("{name} {:?} {:?}", flags.core, self.releases.binaries);
        // This checks the configuration, so it comes before anything is downloaded.
        let mut live = Live::new(
            request,
            &cache_key,
            &cache,
            &settings.user_rules,
            output::print_error,
        )?;

        let known = self
            .releases
            .known_versions(tool, flags.provider.as_ref())?;
        let ends = Pair {
            good: choose(good, &name, &known)?.clone(),
            bad: choose(bad, &name, &known)?.clone(),
        };
        let with_prereleases = false;
        let versions = between(&ends, known, with_prereleases)?;

        live.begin()?;
        let exit = self.search(name, versions, &mut live, settings);
        // `finish` keeps the cached logs from being reused. That is right after a finished search,
        // and also if the good or bad version was unusable, since the user is about to fix the
        // setup. After any other error, the next bisect resumes with these logs.
        let is_over = match &exit {
            Ok(_) => true,
            Err(error) => error.is::<UnusableEnd>(),
        };
        if is_over {
            live.finish()?;
        }
        exit
    }

    /// Runs the search and writes its report. `subject` is the name of the tool or provider whose
    /// versions are searched, or empty if that is not known.
    fn search(
        &self,
        subject: String,
        versions: Vec<Version>,
        trials: &mut dyn Trials,
        settings: &Settings,
    ) -> Result<Exit> {
        let is_live = self.logs.is_none();
        let search = Search {
            subject,
            versions,
            // Only the publisher's own list is sure to be complete. A mirror may lack releases.
            has_every_release: is_live
                && self.releases.uses_release_list(self.live.provider.as_ref())
                && self.releases.mirror.is_none(),
            repeat: self.live.repeat.map_or(1, usize::from),
            is_live,
            criteria: &settings.criteria,
            notify: &output::print_error,
        };
        let SearchResult {
            mut result,
            comparison,
            runs,
        } = search.run(trials)?;
        if result.subject.is_empty() {
            // With `--logs` nobody says which tool or provider was varied. Take the one whose
            // version changed to the first bad version. Failing that, take the tool that wrote the
            // bad log.
            let varied = result
                .report
                .version_changes
                .iter()
                .find(|change| Some(&change.bad) == result.first_bad.as_ref());
            result.subject = varied
                .map(|change| change.name.clone())
                .or_else(|| result.report.bad.tool.clone())
                .unwrap_or_else(|| "terraform".to_owned());
        }
        let output = &self.report.output;
        let format = output.format();
        let report = crate::commands::present::with_comparison(
            &result,
            &comparison,
            runs.as_ref(),
            format,
            output.destination.width(),
        )?;
        output.write(report)?;
        // Finding the first bad version is success. 1 means that the ends do not differ.
        Ok(if result.first_bad.is_some() {
            Exit::Code(0)
        } else {
            Exit::Code(1)
        })
    }
}
