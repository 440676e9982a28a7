//! Posts the summary of `tflogdiff gate` on a GitHub pull request or a GitLab merge request.
//!
//! A pipeline can run several gates, each with a name. A pull request has one comment for each
//! gate, and every push updates that comment. The comment ends in a marker,
//! `<!-- tflogdiff gate NAME -->`, and is found again by that marker and by its author.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use ureq::http::Method;

use super::api::{Api, encoded, status_of};
use super::{required_variable, variable};
use crate::model::text::pattern;

/// Adds or updates the comment. Does nothing if the environment names no pull request or merge
/// request. A merge request also needs a `COMMENT_TOKEN`. `name` is the gate's name, and defaults
/// to the name of the GitLab job, or else to `plan`.
pub(crate) fn post(summary: &str, name: Option<&str>) -> Result<()> {
    let job_name = variable("CI_JOB_NAME");
    let name = name.or(job_name.as_deref()).unwrap_or("plan");
    let marker = format!("<!-- tflogdiff gate {} -->", encoded(name));
    let comment = Comment {
        body: json!({"body": format!("{summary}\n{marker}")}),
        marker,
    };
    if let Some(request) = variable("PULL_REQUEST") {
        return comment.post_on_github(&request);
    }
    match (variable("CI_MERGE_REQUEST_IID"), variable("COMMENT_TOKEN")) {
        (Some(number), Some(token)) => comment.post_on_gitlab(&number, token),
        _ => Ok(()),
    }
}

struct Comment {
    body: Value,
    marker: String,
}

impl Comment {
    /// `request` is the pull request's number or its URL.
    fn post_on_github(&self, request: &str) -> Result<()> {
        let parts = pattern!(r"^(?:.*/([^/]+/[^/]+)/pull/)?([0-9]+)/?$")
            .captures(request)
            .context("PULL_REQUEST is neither a number nor the URL of a pull request")?;
        let repository = match parts.get(1) {
            Some(repository) => repository.as_str().to_owned(),
            None => required_variable("GITHUB_REPOSITORY")?,
        };
        let token = format!("Bearer {}", required_variable("GH_TOKEN")?);
        let api = Api::new(
            &required_variable("GITHUB_API_URL")?,
            "Authorization",
            token,
        );

        // Find out whose name this token posts under. GitHub refuses `/user` to a workflow's token,
        // so a refusal means that the token posts as a bot. After any other failure the author is
        // unknown, and a guess could miss the earlier comment.
        let user = match api.get("user") {
            Ok(user) => Some(user),
            Err(error) if matches!(status_of(&error), Some(401 | 403 | 404)) => None,
            Err(error) => return Err(error),
        };
        let is_token_owner = |author: &Value| match &user {
            Some(user) => author["id"] == user["id"],
            None => author["type"] == "Bot",
        };
        // GitHub's API treats a pull request as an issue.
        let issues = format!("repos/{repository}/issues");
        let number = &parts[2];
        let comments = format!("{issues}/{number}/comments");
        match api.find(&comments, |it| {
            self.is_marked(it) && is_token_owner(&it["user"])
        })? {
            Some(earlier) => {
                let path = format!("{issues}/comments/{}", earlier["id"]);
                api.send(Method::PATCH, &path, &self.body)
            }
            None => api.send(Method::POST, &comments, &self.body),
        }
    }

    fn post_on_gitlab(&self, number: &str, token: String) -> Result<()> {
        let api = Api::new(&required_variable("CI_API_V4_URL")?, "PRIVATE-TOKEN", token);
        // A fork's pipeline runs in another project than the one that has the merge request.
        let project = match variable("CI_MERGE_REQUEST_PROJECT_ID") {
            Some(project) => project,
            None => required_variable("CI_PROJECT_ID")?,
        };
        let user = api.get("user")?;
        let notes = format!("projects/{project}/merge_requests/{number}/notes");
        match api.find(&notes, |it| {
            self.is_marked(it) && it["author"]["id"] == user["id"]
        })? {
            Some(earlier) => {
                let path = format!("{notes}/{}", earlier["id"]);
                api.send(Method::PUT, &path, &self.body)
            }
            None => api.send(Method::POST, &notes, &self.body),
        }
    }

    fn is_marked(&self, comment: &Value) -> bool {
        let body = comment["body"].as_str().unwrap_or_default();
        body.trim_end().ends_with(&self.marker)
    }
}
