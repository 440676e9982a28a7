//! Finds and parses `tflogdiff.toml`, which holds the user's masks (patterns for noise to replace),
//! patterns for secrets to redact, address filters, and scenarios for `snapshot test`. Patterns are
//! compiled and commands are split into words here, so that a mistake is reported with its line
//! number before any log is read.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;
use serde::Deserialize;
use toml::Spanned;

use crate::model::EffectKind;
use crate::model::redact::Policy;
use crate::parse::mask::{UserMask, UserRules};

pub(crate) const FILE_NAME: &str = "tflogdiff.toml";

#[derive(Default)]
pub(crate) struct Config {
    /// The file that was loaded. `None` if there is none.
    pub path: Option<PathBuf>,
    /// The masks and the patterns for secrets.
    pub user_rules: UserRules,
    /// Globs as for the flag `--ignore`. The next two fields are like `--only` and `--fail-on`.
    pub ignore: Vec<String>,
    pub only: Vec<String>,
    pub fail_on: Vec<EffectKind>,
    /// The folder that holds the scenarios' snapshots.
    pub snapshots: PathBuf,
    pub scenarios: BTreeMap<String, Scenario>,
}

/// Commands that `snapshot test` runs in one folder, to compare their log with a snapshot, which is
/// a stored record of what a good run did.
#[derive(Clone)]
pub(crate) struct Scenario {
    pub folder: PathBuf,
    pub commands: Vec<Vec<String>>,
    pub environment: BTreeMap<String, String>,
}

/// The file as it is written. `Spanned` keeps a value's position, for error messages.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfigFile {
    #[serde(default)]
    ignore: Vec<String>,
    #[serde(default)]
    only: Vec<String>,
    #[serde(default)]
    fail_on: Vec<EffectKind>,
    #[serde(default)]
    secrets: Vec<Spanned<String>>,
    #[serde(default)]
    mask: Vec<MaskTable>,
    snapshots: Option<PathBuf>,
    #[serde(default)]
    scenario: BTreeMap<Spanned<String>, ScenarioTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MaskTable {
    name: String,
    pattern: Spanned<String>,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ScenarioTable {
    #[serde(default)]
    folder: PathBuf,
    commands: Spanned<Vec<Spanned<String>>>,
    #[serde(default)]
    environment: BTreeMap<String, String>,
}

impl Config {
    /// Loads the nearest `tflogdiff.toml` in `folder` or above it. Returns the defaults if there
    /// is none.
    pub(crate) fn find(folder: &Path) -> Result<Config> {
        let found = folder
            .ancestors()
            .map(|folder| folder.join(FILE_NAME))
            .find(|path| path.is_file());
        found.map_or_else(|| Ok(Config::default()), |path| Config::load(&path))
    }

    pub(crate) fn load(path: &Path) -> Result<Config> {
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Config::parse(&encoding_rs::UTF_8.decode(&bytes).0, path)
            .with_context(|| path.display().to_string())
    }

    fn parse(text: &str, path: &Path) -> Result<Config> {
        let file: ConfigFile = toml::from_str(text).map_err(|error| {
            let line = error.span().map_or(1, |span| line_at(text, span.start));
            anyhow!("line {line}: {}", error.message())
        })?;
        let base = path.parent().unwrap_or(Path::new(""));
        let mut scenarios = BTreeMap::new();
        for (name, table) in file.scenario {
            check_scenario_name(&name, text)?;
            scenarios.insert(name.into_inner(), table.into_scenario(base, text)?);
        }
        let masks = file.mask.into_iter().map(|table| table.into_mask(text));
        let secrets = file.secrets.iter().map(|pattern| compile(pattern, text));
        Ok(Config {
            path: Some(path.to_owned()),
            user_rules: UserRules {
                masks: masks.collect::<Result<_>>()?,
                secrets: Policy {
                    patterns: secrets.collect::<Result<_>>()?,
                    shows_secrets: false,
                },
                ..UserRules::default()
            },
            ignore: file.ignore,
            only: file.only,
            fail_on: file.fail_on,
            snapshots: base.join(file.snapshots.unwrap_or_else(|| "snapshots".into())),
            scenarios,
        })
    }
}

// Below, `text` is the whole file. It is needed only for the line number in an error.

impl MaskTable {
    fn into_mask(self, text: &str) -> Result<UserMask> {
        Ok(UserMask {
            pattern: compile(&self.pattern, text)?,
            name: self.name,
            reason: self
                .reason
                .unwrap_or_else(|| format!("matches {}", self.pattern.get_ref())),
        })
    }
}

impl ScenarioTable {
    /// `base` is the folder of the configuration file.
    fn into_scenario(self, base: &Path, text: &str) -> Result<Scenario> {
        if self.commands.get_ref().is_empty() {
            let line = line_at(text, self.commands.span().start);
            bail!("line {line}: give the scenario at least one command");
        }
        let mut commands = Vec::new();
        for command in self.commands.get_ref() {
            let words = shlex::split(command.get_ref()).unwrap_or_default();
            if words.is_empty() {
                let line = line_at(text, command.span().start);
                bail!("line {line}: the command is empty or has an unclosed quote");
            }
            commands.push(words);
        }
        Ok(Scenario {
            // `base` and `self.folder` can both be empty, and the `.` then keeps the path from
            // being empty. `components` drops a `.` anywhere but at the start.
            folder: base.join(".").join(self.folder).components().collect(),
            commands,
            environment: self.environment,
        })
    }
}

fn check_scenario_name(name: &Spanned<String>, text: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    if name.get_ref().is_empty() || !name.get_ref().chars().all(is_allowed) {
        let line = line_at(text, name.span().start);
        bail!(
            "line {line}: a scenario's name is also its file's, so use only letters, digits, - and _"
        );
    }
    Ok(())
}

fn compile(pattern: &Spanned<String>, text: &str) -> Result<Regex> {
    let line = line_at(text, pattern.span().start);
    let regex = Regex::new(pattern.get_ref())
        .with_context(|| format!("line {line}: the pattern is not a valid regular expression"))?;
    if regex.is_match("") {
        bail!(
            "line {line}: the pattern matches empty text, and so everywhere; use + where it has *"
        );
    }
    Ok(regex)
}

fn line_at(text: &str, offset: usize) -> usize {
    text.get(..offset).unwrap_or("").matches('\n').count() + 1
}
