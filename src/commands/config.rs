//! Finds and parses `tflogdiff.toml`, which holds the user's masks, secret patterns, filters and
//! snapshot scenarios. Patterns are compiled and commands are split here, so that a mistake is
//! reported with its line number before any log is read.

use crate::model::EffectKind;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use regex::Regex;
use serde::Deserialize;
use toml::Spanned;

use crate::model::redact::Policy;
use crate::parse::mask::{CustomMask, UserRules};

pub(crate) const FILE_NAME: &str = "tflogdiff.toml";

#[derive(Default)]
pub(crate) struct Config {
    pub path: Option<PathBuf>,
    pub custom: UserRules,
    pub ignore: Vec<String>,
    pub only: Vec<String>,
    pub fail_on: Vec<EffectKind>,
    /// The folder that holds the scenarios' snapshots.
    pub snapshots: PathBuf,
    pub scenarios: BTreeMap<String, Scenario>,
}

/// Commands that `snapshot test` runs in one folder, to compare their log with a snapshot.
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
    /// Loads the nearest `tflogdiff.toml` in `directory` or above it. Returns the defaults if there
    /// is none.
    pub(crate) fn find(directory: &Path) -> Result<Config> {
        let found = directory
            .ancestors()
            .map(|directory| directory.join(FILE_NAME))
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
        let line_of = |span: std::ops::Range<usize>| {
            text.get(..span.start)
                .map_or(0, |before| before.matches('\n').count())
                + 1
        };
        let file: ConfigFile = toml::from_str(text).map_err(|error| {
            anyhow!(
                "line {}: {}",
                error.span().map_or(1, line_of),
                error.message()
            )
        })?;
        let compile = |pattern: &Spanned<String>| {
            let line = line_of(pattern.span());
            match Regex::new(pattern.get_ref()) {
                Ok(regex) if regex.is_match("") => {
                    bail!(
                        "line {line}: the pattern matches empty text, and so everywhere; use + where it has *"
                    )
                }
                compiled => compiled.with_context(|| {
                    format!("line {line}: the pattern is not a valid regular expression")
                }),
            }
        };
        let mask = |table: MaskTable| {
            let reason = table
                .reason
                .unwrap_or_else(|| format!("matches {}", table.pattern.get_ref()));
            Ok(CustomMask {
                pattern: compile(&table.pattern)?,
                name: table.name,
                reason,
            })
        };

        let base = path.parent().unwrap_or(Path::new(""));
        let split = |command: &Spanned<String>| {
            let words = shlex::split(command.get_ref()).filter(|words| !words.is_empty());
            words.with_context(|| {
                format!(
                    "line {}: the command is empty or has an unclosed quote",
                    line_of(command.span())
                )
            })
        };
        let mut scenarios = BTreeMap::new();
        for (name, table) in file.scenario {
            if name.get_ref().is_empty()
                || !name
                    .get_ref()
                    .chars()
                    .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_'))
            {
                bail!(
                    "line {}: a scenario's name is also its file's, so use only letters, digits, - and _",
                    line_of(name.span())
                );
            }
            if table.commands.get_ref().is_empty() {
                bail!(
                    "line {}: give the scenario at least one command",
                    line_of(table.commands.span())
                );
            }
            let commands = table
                .commands
                .get_ref()
                .iter()
                .map(split)
                .collect::<Result<_>>()?;
            scenarios.insert(
                name.into_inner(),
                Scenario {
                    folder: base.join(".").join(table.folder).components().collect(),
                    commands,
                    environment: table.environment,
                },
            );
        }
        Ok(Config {
            path: Some(path.to_owned()),
            custom: UserRules {
                masks: file.mask.into_iter().map(mask).collect::<Result<_>>()?,
                secrets: Policy {
                    patterns: file.secrets.iter().map(compile).collect::<Result<_>>()?,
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
