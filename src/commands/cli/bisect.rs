//! The `bisect` subcommand. It turns the flags into a list of versions and a source of logs (stored
//! files or live runs), hands both to `commands::bisect`, and writes the result. The ends are the
//! good and the bad version, between which it searches.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use clap::{Args, Subcommand};
use etcetera::BaseStrategy;
use semver::Version;

use super::judge::JudgeOne;
use super::output;
use super::{Exit, FilterFlags, ReportFlags, Settings, StrictnessFlags, parse_duration};
use crate::commands::bisect::live::{BisectRequest, Bisected, Live};
use crate::commands::bisect::stored::StoredLogs;
use crate::commands::bisect::{Search, SearchResult, Trials, UnusableEnd};
use crate::commands::releases::Releases;
use crate::commands::releases::binaries::{self, Tool};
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
    provider: Option<ProviderSource>,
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
    /// The URL of a release's files, with {version} and {file} as placeholders [default: beside the list of releases]
    #[arg(long, value_name = "URL", conflicts_with_all = ["offline", "provider"])]
    download_url: Option<String>,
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
enum BisectCommand {
    Judge(JudgeOne),
}

fn version(text: &str) -> Result<Wanted, &'static str> {
    Wanted::parse(text).ok_or("give a version, such as 1.5.7")
}

fn provider_source(text: &str) -> Result<ProviderSource, &'static str> {
    ProviderSource::parse(text).ok_or("give the provider's source, such as hashicorp/aws")
}

/// The known version that `wanted` means. `name` comes before the version in the error, as in
/// "terraform 1.5 is not available".
fn choose<'a>(wanted: &Wanted, name: &str, known: &'a [Version]) -> Result<&'a Version> {
    const MAX_LISTED: usize = 20;
    wanted.among(known).with_context(|| {
        let newest: Vec<_> = known.iter().rev().map(Version::to_string).collect();
        format!(
            "{name} {wanted} is not available; choose from: {}",
            crate::report::amounts::some_of(&newest, MAX_LISTED)
        )
    })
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
        let cache = flags.cache()?;
        let plugin_folders = flags
            .plugin_dir
            .iter()
            .map(std::path::absolute)
            .collect::<Result<Vec<_>, _>>()?;
        let plugin_flags = plugin_folders
            .iter()
            .map(|folder| format!("-plugin-dir={}", folder.display()));
        let init_words: Vec<_> = plugin_flags.chain(flags.init_arg.iter().cloned()).collect();
        let request = BisectRequest {
            tool,
            subject: flags.subject(tool, &cache)?,
            arguments: Arguments::read(&flags.arguments, &init_words, flags.allow_apply)?,
            timeout: flags.timeout,
        };

        // Start with the versions that are on this machine.
        let mut known = match &request.subject {
            Bisected::Core { binaries, .. } => binaries.keys().cloned().collect(),
            Bisected::Provider { source, .. } => {
                binaries::provider_versions(&plugin_folders, source)
            }
        };
        let name = flags
            .provider
            .as_ref()
            .map_or_else(|| tool.name().to_owned(), ProviderSource::to_string);

        // Cached logs are reused only by a bisect of the same tool or provider, with the same
        // `--core` and `--binaries`.
        let cache_key = format!("{name} {:?} {:?}", flags.core, flags.binaries);
        // This checks the configuration, so it comes before anything is downloaded.
        let mut live = Live::new(
            request,
            &cache_key,
            &cache,
            &settings.user_rules,
            output::print_error,
        )?;

        if flags.uses_release_list() {
            let releases = flags.releases(tool);
            known.extend(match &flags.provider {
                Some(source) => releases.provider_versions(source)?,
                None => releases.versions()?,
            });
        } else if flags.provider.is_some() && plugin_folders.is_empty() {
            bail!("with --offline a provider's versions have to come from --plugin-dir");
        }
        if known.is_empty() {
            bail!("no version of {name} was found {}", flags.where_to_look());
        }
        known.sort();
        known.dedup();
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
                && self.live.uses_release_list()
                && self.live.mirror.is_none(),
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

impl LiveFlags {
    fn cache(&self) -> Result<PathBuf> {
        let cache = match &self.cache_dir {
            Some(folder) => folder.clone(),
            None => {
                let folders = etcetera::choose_base_strategy()
                    .ok()
                    .context("there is no cache folder; give --cache-dir")?;
                folders.cache_dir().join("tflogdiff")
            }
        };
        Ok(std::path::absolute(cache)?)
    }

    /// Whether the list of versions is fetched from the publisher or a mirror.
    fn uses_release_list(&self) -> bool {
        let has_local_source = if self.provider.is_some() {
            !self.plugin_dir.is_empty()
        } else {
            self.binaries.is_some()
        };
        !self.offline && !has_local_source
    }

    fn releases(&self, tool: Tool) -> Releases {
        Releases::new(tool, self.mirror.as_deref(), self.download_url.as_deref())
    }

    /// The end of the message "no version was found …", with advice.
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

    /// What is bisected, and the binaries for it: a provider, or else the tool itself (the core).
    fn subject(&self, tool: Tool, cache: &Path) -> Result<Bisected> {
        let cache = cache.join(tool.name());
        Ok(match (&self.provider, &self.binaries) {
            (Some(source), _) => {
                let core = match &self.core {
                    Some(file) if file.exists() => std::path::absolute(file)?,
                    Some(name_on_path) => name_on_path.clone(),
                    None => tool.program().into(),
                };
                Bisected::Provider {
                    source: source.clone(),
                    core,
                }
            }
            (None, Some(folder)) => Bisected::Core {
                binaries: binaries::in_folder(folder, tool),
                downloads: None,
            },
            (None, None) => Bisected::Core {
                binaries: binaries::in_folder(&cache, tool)
                    .into_iter()
                    .chain(binaries::installed(tool))
                    .collect(),
                downloads: if self.offline {
                    None
                } else {
                    Some((self.releases(tool), cache))
                },
            },
        })
    }
}
