//! An object in a plan's JSON whose members are parsed only when they are asked for.
//!
//! The raw text gives each change's line number, and only one parsed change is in memory at a time.
//! Keys that no reader knows can be listed and reported.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use super::split::DAMAGED;
use crate::parse::terraform::Out;

#[derive(Default, Deserialize)]
pub(super) struct Members<'a>(#[serde(borrow)] IndexMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    pub(super) fn parse(json: &'a str) -> Result<Self> {
        serde_json::from_str(json).context(DAMAGED)
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// The member's unparsed JSON, or `null` if there is no such member.
    pub(super) fn raw(&self, key: &str) -> &'a RawValue {
        self.0.get(key).copied().unwrap_or(RawValue::NULL)
    }

    /// Parses a member. Gives the type's default if the member is absent or null.
    pub(super) fn get<T: Deserialize<'a> + Default>(&self, key: &str) -> Result<T> {
        let value: Option<T> = serde_json::from_str(self.raw(key).get()).with_context(|| {
            format!("`{key}` in its JSON is nested too deeply, or is of another type than expected")
        })?;
        Ok(value.unwrap_or_default())
    }

    pub(super) fn json(&self, key: &str) -> Result<Json> {
        self.get(key)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &'a RawValue)> {
        self.0.iter().map(|(key, value)| (key.as_str(), *value))
    }

    /// Reports each member whose key is not among `known` as unrecognised, unless its value is null
    /// or an empty list or object.
    pub(super) fn report_others(
        &self,
        known: &[&str],
        vertex: Option<&str>,
        out: &mut Out<'_>,
    ) -> Result<()> {
        for (key, _) in self.iter().filter(|(key, _)| !known.contains(key)) {
            let mut value = self.json(key)?;
            value.sort_all_objects();
            let text = value.to_string();
            if !matches!(text.as_str(), "null" | "[]" | "{}") {
                out.unrecognised_data(vertex, &format!("key {key}"), &text);
            }
        }
        Ok(())
    }
}
