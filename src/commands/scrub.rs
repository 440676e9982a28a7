//! Opens the logs for `scrub`, which copies them with their secrets redacted and their identifiers
//! replaced by pseudonyms (made-up stand-ins). It also reads the sources of `--secrets-from`.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};

use crate::analyze::scrub::{self, AlsoPrivate, LogToScrub, sources};
use crate::model::redact::is_secret_field;
use crate::model::scrubbed::Scrubbed;
use crate::model::text::printable;
use crate::parse::mask::UserRules;

/// The value of `--secrets-from` that means the environment, and not a file.
const ENVIRONMENT: &str = "env";

pub(crate) struct ScrubRequest<'a> {
    /// Each log's path, and the file for its copy. The file is `None` if the log is only searched
    /// for what would be replaced.
    pub logs: Vec<(&'a Path, Option<&'a File>)>,
    /// Further names to replace, such as a company's.
    pub names: &'a [String],
    /// Files whose values are to be treated as secrets, or `ENVIRONMENT`.
    pub secrets_from: &'a [PathBuf],
    pub user_rules: &'a UserRules,
}

/// Scrubs the logs. Returns the result, and a map from each identifier's pseudonym to the original.
pub(crate) fn scrub(request: &ScrubRequest<'_>) -> Result<(Scrubbed, BTreeMap<String, String>)> {
    let mut secrets = Vec::new();
    for source in request.secrets_from {
        let found = secrets_in(source);
        secrets.extend(
            found.with_context(|| format!("cannot learn secrets from {}", source.display()))?,
        );
    }
    let mut logs = Vec::new();
    for &(path, copy) in &request.logs {
        let name = printable(&path.display().to_string()).into_owned();
        let content = open_rereadable(path).with_context(|| format!("cannot scrub {name}"))?;
        logs.push(LogToScrub {
            name,
            content,
            copy,
        });
    }
    let private = AlsoPrivate {
        secrets,
        names: request.names,
        user_rules: request.user_rules,
    };
    scrub::scrub(&mut logs, private, random_key()?)
}

/// Opens a log so that it can be read once for each pass, even if it is a pipe. `-` is standard
/// input.
fn open_rereadable(path: &Path) -> Result<io::Take<File>> {
    let mut file = if path == Path::new("-") {
        spooled(&mut io::stdin())?
    } else if path.is_dir() {
        bail!("it is a folder; name each log in it");
    } else {
        let mut file = File::open(path).context("cannot open it")?;
        if file.metadata()?.is_file() {
            file
        } else {
            spooled(&mut file)?
        }
    };
    file.rewind()?;
    // Both passes stop at the present end of the file, even if the log is still growing.
    let length = file.metadata()?.len();
    Ok(file.take(length))
}

/// Copies a pipe into an unnamed temporary file, because a log has to be read twice.
fn spooled(pipe: &mut dyn Read) -> Result<File> {
    let cannot_keep = "cannot keep its text in the temporary folder";
    let mut file = tempfile::tempfile().context(cannot_keep)?;
    io::copy(pipe, &mut file).context(cannot_keep)?;
    Ok(file)
}

fn secrets_in(source: &Path) -> Result<Vec<String>> {
    if source == Path::new(ENVIRONMENT) {
        return Ok(secrets_in_environment());
    }
    sources::in_file(source, &std::fs::read(source)?)
}

fn secrets_in_environment() -> Vec<String> {
    let mut found = Vec::new();
    for (name, value) in std::env::vars_os() {
        let Some((name, value)) = name.to_str().zip(value.to_str()) else {
            continue;
        };
        // A secret-like name is not enough if the value is an existing path: `PWD` is named like a
        // password, but holds a folder.
        let is_named_like_secret = || is_secret_field(name, value) && !Path::new(value).exists();
        let is_secret =
            name.starts_with("TF_VAR_") || name.starts_with("TF_TOKEN_") || is_named_like_secret();
        if is_secret {
            found.extend(sources::in_variable(value.to_owned()));
        }
    }
    found
}

/// The key from which the pseudonyms are derived. Each call of `scrub` has a new key.
fn random_key() -> Result<[u8; 32]> {
    let mut key = [0; 32];
    getrandom::fill(&mut key)
        .map_err(|error| anyhow!("the system gives no random numbers: {error}"))?;
    Ok(key)
}
