//! Reads and edits `.terraform.lock.hcl`, which says which version of each provider `init` chose.

use std::path::Path;

use anyhow::{Result, anyhow};
use hcl_edit::structure::{Block, Body};

use super::provider::Pin;
use crate::commands::hcl;
use crate::commands::releases::source::ProviderSource;
use crate::commands::releases::versions::parse_version;

pub(crate) const NAME: &str = ".terraform.lock.hcl";

/// The providers that the lock file in `folder` lists. `None` if there is no such file.
pub(crate) fn read(folder: &Path) -> Result<Option<Vec<Pin>>> {
    let pin = |block: &Block| {
        let version = block.body.get_attribute("version")?.value.as_str()?;
        Some(Pin {
            source: ProviderSource::parse(block.labels.first()?.as_str())?,
            version: parse_version(version)?,
        })
    };
    Ok(parse(folder)?.map(|body| body.get_blocks("provider").filter_map(pin).collect()))
}

/// Removes a provider from the lock file in `folder`, which must be a scratch copy. The others stay
/// at their locked versions.
pub(crate) fn remove(folder: &Path, source: &ProviderSource) -> Result<()> {
    let Some(mut body) = parse(folder)? else {
        return Ok(());
    };
    // Take out every `provider` block, and put back those of the other providers.
    for block in body.remove_blocks("provider") {
        if !block
            .labels
            .iter()
            .any(|it| source.is_named_by(it.as_str()))
        {
            body.push(block);
        }
    }
    // The copy may be read-only, as the original was.
    std::fs::remove_file(folder.join(NAME))?;
    Ok(std::fs::write(folder.join(NAME), body.to_string())?)
}

fn parse(folder: &Path) -> Result<Option<Body>> {
    let path = folder.join(NAME);
    if !path.exists() {
        return Ok(None);
    }
    let body = hcl::parse_native(&hcl::text_of(&path)?);
    body.map(Some)
        .map_err(|line| anyhow!("cannot parse {NAME}, line {line}"))
}
