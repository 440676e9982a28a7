//! Keeps a scratch copy from changing the user's Terraform state.
//!
//! Each version runs in a scratch copy, a temporary copy of the configuration. There an apply
//! starts from empty local state, and a plan with a local backend gets a copy of the user's state.
//! The safety checks in this module read the backend that `init` recorded and the plan's JSON, so
//! they rest on what Terraform resolved and not on our reading of the configuration.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use serde::Deserialize;
use serde_json::Value;

use super::configuration::{Configuration, DEFAULT_WORKSPACE};
use super::copy::{Scratch, copy_file};

pub(crate) const RUNS_REMOTELY: &str = "this configuration runs remotely, where the version is not ours to choose; \
    try a copy without its cloud block or remote backend";

/// Where a local backend keeps its state, relative to the working folder.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) struct LocalPaths {
    path: Option<PathBuf>,
    workspace_dir: Option<PathBuf>,
}

/// The backend as `init` recorded it in the data folder, `.terraform`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Backend {
    /// `init` wrote no record of a backend.
    Unrecorded,
    Local(LocalPaths),
    /// Any other backend, with the name by which an error message calls it.
    Other(String),
}

impl LocalPaths {
    fn file(&self, workspace: &str) -> PathBuf {
        let or_default = |path: &Option<PathBuf>, default: &str| {
            path.clone()
                .filter(|path| !path.as_os_str().is_empty())
                .unwrap_or_else(|| default.into())
        };
        match workspace {
            DEFAULT_WORKSPACE => or_default(&self.path, "terraform.tfstate"),
            _ => or_default(&self.workspace_dir, "terraform.tfstate.d")
                .join(workspace)
                .join("terraform.tfstate"),
        }
    }
}

/// The state that a scratch copy uses in place of the user's.
pub(crate) struct StateCopy<'a> {
    pub configuration: &'a Configuration,
    pub scratch: &'a Scratch,
}

impl StateCopy<'_> {
    /// The scratch copy's backend. Fails if it is one that runs Terraform remotely.
    pub(crate) fn backend(&self) -> Result<Backend> {
        let Some(record) = record_in(&self.scratch.data_folder()) else {
            return Ok(Backend::Unrecorded);
        };
        // A `state_store` block keeps the state through a provider, in place of a backend.
        if !record["state_store"].is_null() {
            return Ok(Backend::Other("unknown".to_owned()));
        }
        Ok(match record["backend"]["type"].as_str() {
            Some("cloud" | "remote") => bail!(RUNS_REMOTELY),
            Some("local") => match LocalPaths::deserialize(&record["backend"]["config"]) {
                Ok(paths) => Backend::Local(paths),
                Err(_) => Backend::Other("unreadable".to_owned()),
            },
            other => Backend::Other(other.unwrap_or("unknown").to_owned()),
        })
    }

    /// Fails if the backend settings of the user's own `init` differ from those in the scratch
    /// copy. Settings given with `-backend-config` are not in the configuration, and without them a
    /// plan would read another state.
    pub(crate) fn check_backend_settings(&self) -> Result<()> {
        let users = record_in(&self.configuration.data_folder).unwrap_or_default();
        let Some(copied) = record_in(&self.scratch.data_folder()) else {
            return Ok(());
        };
        // The user has not run `init`, or ran it with another backend, so there is nothing to
        // compare.
        if users["backend"]["type"] != copied["backend"]["type"] {
            return Ok(());
        }
        // A setting is compared only if the user's value is a string. A setting that the user did
        // not give is null, and so is left out.
        for (name, value) in users["backend"]["config"].as_object().into_iter().flatten() {
            if value.is_string() && copied["backend"]["config"][name] != *value {
                bail!(
                    "your own init gave the backend another `{name}` than this configuration does; unless the backend block was edited, pass it with --init-arg=-backend-config=…"
                );
            }
        }
        Ok(())
    }

    /// The path of the state file that an apply writes in the scratch copy.
    pub(crate) fn file(&self) -> PathBuf {
        self.scratch
            .folder
            .join(LocalPaths::default().file(&self.configuration.workspace))
    }

    /// Sets the backend to the local default, whatever the configuration says.
    pub(crate) fn start_empty(&self) -> Result<()> {
        let no_settings = "";
        self.override_backend(&self.file(), no_settings)
    }

    /// Sets the backend to a copy of the state that the user's local backend keeps at `paths`.
    pub(crate) fn start_from_copy_of(&self, paths: &LocalPaths) -> Result<()> {
        // If the copied state were at the default path, `init` would offer to migrate it.
        const FOLDER: &str = ".terraform/copied-state";
        let workspace = &self.configuration.workspace;
        let copy_paths = LocalPaths {
            path: Some(format!("{FOLDER}/default.tfstate").into()),
            workspace_dir: Some(FOLDER.into()),
        };
        let original = self.configuration.folder.join(paths.file(workspace));
        let copy = self.scratch.folder.join(copy_paths.file(workspace));
        if original.exists() {
            copy_file(&original, &copy)?;
        }
        self.override_backend(
            &copy,
            &format!("path = \"{FOLDER}/default.tfstate\"\nworkspace_dir = \"{FOLDER}\"\n"),
        )
    }

    /// Fails unless `init` chose the default local backend and its state is empty. `has_backends`
    /// is false for old Terraform versions. A bisect runs no `init` for them, so no backend is
    /// recorded.
    pub(crate) fn check_empty_and_separate(&self, has_backends: bool) -> Result<()> {
        let problem = match self.backend()? {
            Backend::Local(paths) if paths != LocalPaths::default() => {
                "init chose another path for the state".to_owned()
            }
            Backend::Unrecorded if has_backends => "init recorded no backend".to_owned(),
            Backend::Other(name) => format!("init chose the {name} backend"),
            Backend::Local(_) | Backend::Unrecorded => {
                if self.is_empty() {
                    return Ok(());
                }
                "the scratch state is not empty".to_owned()
            }
        };
        bail!(
            "nothing was applied: {problem}, so the state may be your own; bisect a copy without a backend"
        )
    }

    /// Whether the scratch state holds no resources. False if it cannot be read, as when it is
    /// encrypted.
    pub(crate) fn is_empty(&self) -> bool {
        let text = match std::fs::read(self.file()) {
            Ok(text) => text,
            Err(error) => return error.kind() == std::io::ErrorKind::NotFound,
        };
        let state: Value = serde_json::from_slice(&text).unwrap_or_default();
        // Before Terraform 0.12, a state lists its resources under `modules`.
        let has_no_resources = |module: &Value| {
            module["resources"]
                .as_object()
                .is_some_and(serde_json::Map::is_empty)
        };
        text.is_empty()
            || state["resources"].as_array().is_some_and(Vec::is_empty)
            || state["modules"]
                .as_array()
                .is_some_and(|modules| modules.iter().all(has_no_resources))
    }

    /// Whether Terraform failed to save the state, and either wrote it to `errored.tfstate` or left
    /// an empty state file beside a backup. A destroy reads neither `errored.tfstate` nor the
    /// backup, and so would miss resources.
    pub(crate) fn was_not_saved(&self) -> bool {
        let is_truncated = self.file().metadata().is_ok_and(|file| file.len() == 0)
            && self.file().with_extension("tfstate.backup").exists();
        is_truncated || self.scratch.folder.join("errored.tfstate").exists()
    }

    /// Writes an override file that selects the local backend with `settings`, which are lines of
    /// HCL. `state` is the state file that those settings lead to.
    fn override_backend(&self, state: &Path, settings: &str) -> Result<()> {
        // A workspace exists when its folder does.
        state.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        let file = self
            .scratch
            .folder
            .join(self.configuration.root.override_name("state"));
        Ok(std::fs::write(
            file,
            format!("terraform {{\nbackend \"local\" {{\n{settings}}}\n}}\n"),
        )?)
    }
}

/// The backend record that `init` writes to `.terraform/terraform.tfstate`. It is `None` if the
/// file cannot be read, and JSON's null if the file is not valid JSON.
fn record_in(data_folder: &Path) -> Option<Value> {
    Some(
        serde_json::from_slice(&std::fs::read(data_folder.join("terraform.tfstate")).ok()?)
            .unwrap_or_default(),
    )
}

/// Describes the first thing that a plan does besides creating resources, or returns `None` if it
/// only creates. `plan` is the output of `show -json`. The text completes "this version would …".
pub(crate) fn more_than_creating(plan: &Value) -> Option<String> {
    for resource in plan["resource_changes"].as_array().into_iter().flatten() {
        let change = &resource["change"];
        let imports = !change["importing"].is_null();
        let only_creates = !imports && change["actions"] == serde_json::json!(["create"]);
        if resource["mode"] == "data" || only_creates {
            continue;
        }
        let verb = if imports {
            "import"
        } else {
            // Any other action, even a no-op, means that the resource is in the state already.
            "find in its state"
        };
        // Leave out the instance key, which may hold a secret.
        let [kind, name] = ["type", "name"].map(|part| resource[part].as_str().unwrap_or("?"));
        return Some(format!("{verb} {kind}.{name}"));
    }
    if manages_anything(&plan["prior_state"]["values"]["root_module"]) {
        return Some("start from existing resources".to_owned());
    }
    None
}

fn manages_anything(module: &Value) -> bool {
    let list = |name: &str| module[name].as_array().into_iter().flatten();
    list("resources").any(|resource| resource["mode"] != "data")
        || list("child_modules").any(manages_anything)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plan_may_only_create() {
        let plan = |mode: &str, change: Value| json!({"resource_changes": [{"mode": mode, "type": "a", "name": "b", "change": change}]});
        let existing = json!({"prior_state": {"values": {"root_module": {"child_modules": [{"resources": [{"mode": "managed"}]}]}}}});
        for (plan, found) in [
            (plan("managed", json!({"actions": ["create"]})), None),
            (plan("data", json!({"actions": ["read"]})), None),
            (
                plan(
                    "managed",
                    json!({"actions": ["no-op"], "importing": {"id": "1"}}),
                ),
                Some("import a.b"),
            ),
            (
                plan("managed", json!({"actions": ["create", "delete"]})),
                Some("find in its state a.b"),
            ),
            (existing, Some("start from existing resources")),
        ] {
            assert_eq!(more_than_creating(&plan).as_deref(), found);
        }
    }
}
