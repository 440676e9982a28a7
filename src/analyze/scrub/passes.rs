//! Takes logs through both passes of `scrub`, and checks each copy. The caller supplies the readers
//! and writers, which are files for the command and buffers for the page in a browser.

use std::collections::BTreeMap;
use std::io::{Read, Seek, Write};

use anyhow::{Context, Result};

use super::first_pass::FirstPass;
use super::second_pass::SecondPass;
use crate::model::scrubbed::Scrubbed;
use crate::parse::mask::UserRules;

pub(crate) struct LogToScrub<R, W> {
    /// What reports and errors call the log.
    pub name: String,
    /// It is read once in each pass, and must give the same bytes both times.
    pub content: R,
    /// `None` if the log is only searched for what would be replaced.
    pub copy: Option<W>,
}

/// What the user wants replaced, besides what the logs themselves show to be private.
pub(crate) struct AlsoPrivate<'a> {
    pub secrets: Vec<String>,
    /// Each must pass `check_name`.
    pub names: &'a [String],
    pub user_rules: &'a UserRules,
}

/// A name is replaced inside other words too, so a single letter is refused.
pub(crate) fn check_name(name: &str) -> Result<(), &'static str> {
    let letters = name.chars().filter(|c| c.is_alphanumeric()).count();
    if letters < 2 || name.contains(['\n', '\r']) {
        return Err("give a word of two letters or more");
    }
    Ok(())
}

/// Returns the result, and a map from each identifier's pseudonym to the original. The pseudonyms
/// are derived from `key`, which must be random.
pub(crate) fn scrub(
    logs: &mut [LogToScrub<impl Read + Seek, impl Read + Write + Seek>],
    private: AlsoPrivate<'_>,
    key: [u8; 32],
) -> Result<(Scrubbed, BTreeMap<String, String>)> {
    let mut first_pass = FirstPass::new(private.user_rules, private.secrets, private.names);
    let mut surveys = Vec::new();
    for log in logs.iter_mut() {
        let surveyed = first_pass.read(&mut log.content);
        surveys.push(surveyed.with_context(|| format!("cannot scrub {}", log.name))?);
    }
    let learned = first_pass.finish();

    let mut second_pass = SecondPass::new(&learned, private.user_rules, key)?;
    for (log, surveyed) in logs.iter_mut().zip(&surveys) {
        log.content.rewind()?;
        second_pass
            .copy(&log.name, surveyed, &mut log.content, log.copy.as_mut())
            .with_context(|| format!("cannot scrub {}", log.name))?;
        // Parse the copy, to check that scrubbing has not changed what the log says.
        if let Some(copy) = &mut log.copy {
            copy.rewind()?;
            second_pass
                .check_copy(&log.name, surveyed, copy)
                .with_context(|| format!("cannot read the copy of {}", log.name))?;
        }
    }
    let (mut result, originals) = second_pass.finish();
    let replaced: Vec<_> = originals.values().map(|it| it.to_lowercase()).collect();
    for name in private.names {
        // A name may have been replaced as a part of something longer, such as a host name.
        let name_in_lower_case = name.to_lowercase();
        if !replaced.iter().any(|it| it.contains(&name_in_lower_case)) {
            result.absent_names.push(name.clone());
        }
    }
    Ok((result, originals))
}
