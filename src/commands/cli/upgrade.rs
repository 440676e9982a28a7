//! The `upgrade` subcommand. It turns `--base` and `--to` into a revision, a binary and provider
//! versions that are known to exist, hands them to `commands::upgrade`, and writes the result.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;

use super::gate::CiReports;
use super::releases::{ReleaseFlags, choose, core_binary};
use super::{Exit, GateFlag, ReportFlags, output};
use crate::commands::gate::plan::{TOKENS, hide_environment};
use crate::commands::releases::binaries::Tool;
use crate::commands::releases::source::ProviderSource;
use crate::commands::releases::versions::Wanted;
use crate::commands::scratch::{Arguments, Pin, identify};
use crate::commands::upgrade::{Core, Revision, UpgradeRequest};
use crate::model::upgrade::Answer;
use crate::model::{EffectKind, GateResult};
use crate::parse::mask::UserRules;
use crate::report::json::UpgradeJson;

/// Plan each stack before and after an upgrade, and say whether it is safe
#[derive(Args)]
#[command(after_help = "\
Examples:
  tflogdiff upgrade
  tflogdiff upgrade stacks/* --base origin/main
  tflogdiff upgrade stacks/* --to hashicorp/aws=6.2.0 -- -var-file=prod.tfvars
  tflogdiff upgrade --to opentofu=1.11.5

Both sides are planned in scratch copies against the present state. Nothing is applied.
Exit codes: 0 safe, 1 review or unsafe, 2 unknown or an error. With --fail-on, the gate decides.")]
pub(super) struct Upgrade {
    /// The stacks' folders, or globs of them
    #[arg(value_name = "DIR", default_value = ".")]
    stacks: Vec<PathBuf>,
    /// The git commit to compare the working tree with [default: HEAD, or none with --to]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// A version to try: terraform, opentofu or a provider's source, as in hashicorp/aws=6.2.0
    /// (repeatable)
    #[arg(long, value_name = "NAME=VERSION", value_parser = target)]
    to: Vec<Target>,
    /// The binary that you use now [default: terraform on PATH, or else tofu]
    #[arg(long, value_name = "FILE")]
    core: Option<PathBuf>,
    /// Plan this many stacks at once, or with 0 all of them
    #[arg(short, long, value_name = "N", default_value = "4")]
    jobs: usize,
    /// Leave out the addresses, attributes or stacks that match (repeatable)
    #[arg(long, value_name = "GLOB")]
    ignore: Vec<String>,
    #[command(flatten)]
    gate: GateFlag,
    /// Keep each plan's log in DIR/before and DIR/after. Secrets in them are not redacted
    #[arg(long, value_name = "DIR")]
    keep_logs: Option<PathBuf>,
    /// Check a pull request: plan even if nothing differs, keep CI's tokens from the plans, and write
    /// the summary and JUnit files as `gate check` does
    #[arg(long)]
    ci: bool,
    /// Then post the summary, as `gate comment` does
    #[arg(long, requires = "ci")]
    comment: bool,
    #[command(flatten)]
    report: ReportFlags,
    #[command(flatten)]
    releases: ReleaseFlags,
    /// Arguments for both plans, such as -var-file=prod.tfvars
    #[arg(last = true, value_name = "PLAN_ARGS", help_heading = "Arguments")]
    arguments: Vec<String>,
}

/// What one `--to` names.
#[derive(Clone)]
enum Target {
    Core(Tool, Wanted),
    Provider(ProviderSource, Wanted),
}

fn target(text: &str) -> Result<Target, &'static str> {
    let (name, version) = text
        .split_once('=')
        .ok_or("give a name and a version, such as hashicorp/aws=6.2.0")?;
    let version = Wanted::parse(version)
        .ok_or("give a version, such as 6.2.0, or 6.2 for its newest patch")?;
    if let Ok(tool) = clap::ValueEnum::from_str(name, true) {
        return Ok(Target::Core(tool, version));
    }
    let source = ProviderSource::parse(name)
        .ok_or("name terraform, opentofu or a provider's source, such as hashicorp/aws")?;
    Ok(Target::Provider(source, version))
}

impl Upgrade {
    pub(super) fn run(self) -> Result<Exit> {
        let inputs = [];
        self.report.output.check_writable(inputs)?;
        if !self.ci {
            let result = self.judge()?;
            self.report.output.report(&result)?;
            return Ok(exit(&result));
        }
        let reports = CiReports::new()?;
        hide_environment();
        // An error is written as a report too, so that an earlier "safe" comment does not stay on
        // the pull request.
        let result = self.judge().unwrap_or_else(|error| UpgradeJson {
            error: Some(UserRules::default().quote(&format!("{error:#}"))),
            ..UpgradeJson::new(Vec::new(), &[])
        });
        self.report.output.report(&result)?;
        reports.write(&result, self.comment)?;
        Ok(exit(&result))
    }

    fn judge(&self) -> Result<UpgradeJson> {
        let mut settings = self.report.settings()?.gated(&self.gate);
        settings.criteria.ignore.extend(self.ignore.iter().cloned());
        // A plan that fails could have held any action.
        let fail_on = &mut settings.criteria.fail_on;
        if self.ci && !fail_on.is_empty() && !fail_on.contains(&EffectKind::Error) {
            fail_on.insert(0, EffectKind::Error);
        }
        if std::env::var_os("TF_REATTACH_PROVIDERS").is_some_and(|it| !it.is_empty()) {
            bail!("TF_REATTACH_PROVIDERS would make both sides use one running provider; unset it");
        }
        let may_apply = false;
        let arguments =
            Arguments::read(self.plan_words()?, &self.releases.init_words()?, may_apply)?;
        let revision = self.revision()?;
        let (core, tool) = self.users_core()?;
        let new_core = self.new_core()?;
        let pins = self.pins(new_core.as_ref().map_or(tool, |core| core.tool))?;
        let binaries = self
            .releases
            .binaries
            .as_deref()
            .map(std::path::absolute)
            .transpose()?;
        let request = UpgradeRequest {
            globs: &self.stacks,
            revision: revision.as_ref(),
            core: &core,
            new_core,
            pins: &pins,
            arguments: &arguments,
            cache: &self.releases.cache()?,
            has_plugin_folders: !self.releases.plugin_dir.is_empty(),
            binaries: binaries.as_deref(),
            bisect_flags: &self.bisect_flags(&arguments)?,
            withheld_variables: if self.ci { &TOKENS } else { &[] },
            plans_if_alike: self.ci,
            kept_logs: self.keep_logs.as_deref(),
            jobs: if self.jobs == 0 {
                usize::MAX
            } else {
                self.jobs
            },
            timeout: self.releases.timeout,
            user_rules: &settings.user_rules,
            criteria: &settings.criteria,
            notify: output::print_error,
        };
        request.run()
    }

    /// The arguments after `--`, without a leading `plan`.
    fn plan_words(&self) -> Result<&[String]> {
        match self.arguments.split_first() {
            Some((first, rest)) if first == "plan" => Ok(rest),
            Some((first, _)) if !first.starts_with('-') => {
                bail!(
                    "upgrade only plans; after `--`, give flags for the plan, as in `-- -var-file=prod.tfvars`"
                )
            }
            _ => Ok(&self.arguments),
        }
    }

    fn revision(&self) -> Result<Option<Revision>> {
        let name = match &self.base {
            Some(name) => name,
            None if self.to.is_empty() => "HEAD",
            None => return Ok(None),
        };
        // The stacks may be in another repository than the current folder.
        let first = self.stacks.first().map_or(Path::new("."), PathBuf::as_path);
        let folder = first
            .ancestors()
            .find(|it| it.is_dir())
            .unwrap_or(Path::new("."));
        Revision::find(&folder.canonicalize()?, name).map(Some)
    }

    /// The binary that the user has now, and which tool it is.
    fn users_core(&self) -> Result<(PathBuf, Tool)> {
        let candidates = match &self.core {
            Some(core) => vec![core_binary(core)?],
            None => [Tool::Terraform, Tool::Opentofu]
                .map(|tool| tool.program().into())
                .to_vec(),
        };
        // A version manager may know a version only in a stack's folder.
        let folders = self
            .stacks
            .iter()
            .map(PathBuf::as_path)
            .filter(|it| it.is_dir());
        let folders: Vec<_> = folders.take(1).chain([Path::new(".")]).collect();
        let identified = |core: &PathBuf| {
            let (tool, _) = folders.iter().find_map(|folder| identify(core, folder))?;
            Some((core.clone(), tool))
        };
        candidates
            .iter()
            .find_map(identified)
            .with_context(|| match &self.core {
                Some(core) => format!("cannot run `{} version`; check --core", core.display()),
                None => {
                    "neither terraform nor tofu is on PATH; name the binary with --core".to_owned()
                }
            })
    }

    fn new_core(&self) -> Result<Option<Core>> {
        let mut named = self.to.iter().filter_map(|target| match target {
            Target::Core(tool, wanted) => Some((*tool, wanted)),
            Target::Provider(..) => None,
        });
        let Some((tool, wanted)) = named.next() else {
            return Ok(None);
        };
        if named.next().is_some() {
            bail!("--to names two versions of Terraform or OpenTofu; give one");
        }
        let binaries = self.releases.binaries(tool)?;
        // A version that is on this machine needs no list of releases.
        let version = match wanted {
            Wanted::Exactly(version) if binaries.local.contains_key(version) => version.clone(),
            _ => choose(
                wanted,
                tool.name(),
                &self.releases.known_versions(tool, None)?,
            )?
            .clone(),
        };
        let binary = binaries.get(&version)?;
        let binary =
            binary.map_err(|why| anyhow!("cannot use {} {version}: {why}", tool.name()))?;
        Ok(Some(Core {
            tool,
            version,
            binary,
        }))
    }

    /// `tool` decides which registry a source without a host is in.
    fn pins(&self, tool: Tool) -> Result<Vec<Pin>> {
        let mut pins: Vec<Pin> = Vec::new();
        for target in &self.to {
            let Target::Provider(source, wanted) = target else {
                continue;
            };
            let known = self.releases.known_versions(tool, Some(source))?;
            let pin = Pin {
                source: source.clone(),
                version: choose(wanted, &source.to_string(), &known)?.clone(),
            };
            if pins.iter().any(|it| it.is_for(&pin)) {
                bail!("--to names two versions of {source}; give one");
            }
            pins.push(pin);
        }
        Ok(pins)
    }

    /// The flags that a `bisect` of the same stack needs too.
    fn bisect_flags(&self, arguments: &Arguments) -> Result<Vec<String>> {
        let mut flags = self.releases.repeated_flags()?;
        let [init, plan] = arguments.without_secrets();
        let init = init
            .into_iter()
            .filter(|flag| !flag.starts_with("-plugin-dir="));
        flags.extend(init.map(|flag| format!("--init-arg={flag}")));
        if !plan.is_empty() {
            flags.extend(["--".to_owned(), "plan".to_owned()].into_iter().chain(plan));
        }
        Ok(flags)
    }
}

fn exit(result: &UpgradeJson) -> Exit {
    if result.fail_on.is_empty() {
        return match result.answer {
            Answer::Safe => Exit::Same,
            Answer::Review | Answer::Unsafe => Exit::Different,
            Answer::Unknown => Exit::Error,
        };
    }
    let exits = result.stacks.iter().map(|stack| match stack.gate {
        Some(GateResult::Passes) => Exit::Same,
        Some(GateResult::Fails) => Exit::Different,
        Some(GateResult::Undecided) | None => Exit::Error,
    });
    exits.max().unwrap_or(Exit::Error)
}
