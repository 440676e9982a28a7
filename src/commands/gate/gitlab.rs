//! Fetches the baseline from GitLab. The baseline is the snapshots that `gate` compares new plans
//! with. An earlier pipeline of the default branch saved it, in the artifacts of the job that has
//! the same name as the current job.
//!
//! The job's own token, `CI_JOB_TOKEN`, can ask only for the latest successful pipeline, and only
//! on the Premium and Ultimate tiers. With an access token in `BASELINE_TOKEN` or `COMMENT_TOKEN`,
//! the pipelines are searched instead. That works on every tier, and also finds a job whose
//! pipeline failed elsewhere or waits for a manual job.

use std::io::Cursor;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::api::{Api, PAGE_LEN, encoded};
use super::baseline::{Baseline, FOLDER};
use super::{required_variable, variable};
use crate::model::limits::ZIP_BYTES;
use crate::parse::input::{ZipReader, read_at_most};

/// Appended to the error that says there is no baseline.
pub(super) const ADVICE: &str = ". On GitLab's Free tier, also set BASELINE_TOKEN";

/// The files of a baseline: each file's path relative to the baseline's folder, and its content.
type BaselineFiles = Vec<(PathBuf, Vec<u8>)>;

/// Replaces the local baseline with the one in GitLab's artifacts. Returns whether one was found.
pub(super) fn fetch_baseline(baseline: &Baseline) -> Result<bool> {
    match find().context("cannot fetch the baseline")? {
        Some(files) => baseline.replace_with(&files).map(|()| true),
        None => Ok(false),
    }
}

fn find() -> Result<Option<BaselineFiles>> {
    let project = format!(
        "{}/projects/{}",
        required_variable("CI_API_V4_URL")?,
        required_variable("CI_PROJECT_ID")?
    );
    let branch = encoded(&required_variable("CI_DEFAULT_BRANCH")?);
    let job = required_variable("CI_JOB_NAME")?;
    let search_with = |token| search(&Api::new(&project, "PRIVATE-TOKEN", token), &branch, &job);
    if let Some(token) = variable("BASELINE_TOKEN") {
        return search_with(token);
    }
    // `COMMENT_TOKEN` may lack permission to read jobs. If the search with that token fails or
    // finds nothing, try the job's own token.
    let searched = variable("COMMENT_TOKEN").map_or(Ok(None), search_with);
    if let Ok(Some(_)) = searched {
        return searched;
    }
    let api = Api::new(&project, "JOB-TOKEN", required_variable("CI_JOB_TOKEN")?);
    let latest = format!("jobs/artifacts/{branch}/download?job={}", encoded(&job));
    match download(&api, &latest)? {
        Some(files) => Ok(Some(files)),
        // This is the search's error, if it had one, and otherwise `Ok(None)`.
        None => searched,
    }
}

/// Looks through the branch's latest pipelines for a job called `job_name` that kept a baseline.
fn search(api: &Api, branch: &str, job_name: &str) -> Result<Option<BaselineFiles>> {
    let list = api.get(&format!("pipelines?ref={branch}&per_page={PAGE_LEN}"))?;
    let mut pipelines = list.as_array().context("the API gave no list")?.clone();
    // Pipelines are listed newest first. Try scheduled pipelines last, because a scheduled pipeline
    // only re-uploads the baseline that it fetched. That copy is out of date if an older pipeline
    // saved a baseline afterwards, as happens after a manual apply.
    pipelines.sort_by_key(|pipeline| pipeline["source"] == "schedule");
    for pipeline in pipelines {
        let jobs = format!("pipelines/{}/jobs", pipeline["id"]);
        // Skip jobs that ran for a tag. A tag can have the branch's name without being protected,
        // so its artifacts cannot be trusted. Also skip jobs that have no artifacts.
        let job = api.find(&jobs, |job| {
            job["name"] == job_name && job["tag"] != true && job["artifacts_file"].is_object()
        })?;
        if let Some(job) = job
            && let Some(files) = download(api, &format!("jobs/{}/artifacts", job["id"]))?
        {
            return Ok(Some(files));
        }
    }
    Ok(None)
}

/// The baseline in a job's artifacts, if they exist and hold one.
fn download(api: &Api, path: &str) -> Result<Option<BaselineFiles>> {
    let Some(bytes) = api.download(path)? else {
        return Ok(None);
    };
    let mut zip =
        ZipReader::new(Cursor::new(bytes)).context("the artifacts are not a whole zip")?;
    let mut files = BaselineFiles::new();
    let mut bytes_left = ZIP_BYTES;
    for member in zip.members()? {
        // Skip a member whose name is not a safe relative path.
        let Some(name) = &member.enclosed_path else {
            continue;
        };
        let Ok(within) = name.strip_prefix(FOLDER) else {
            continue;
        };
        // Such a path could lead out of the baseline's folder.
        if within.iter().any(|part| part == "..") {
            continue;
        }
        let content = read_at_most(&mut zip.open(&member)?, bytes_left)?;
        bytes_left -= content.len();
        files.push((within.to_owned(), content));
    }
    Ok((!files.is_empty()).then_some(files))
}
