//! Tests how `gate` comments on a pull request and fetches its baseline from GitLab's artifacts.
//! Servers on loopback stand in for the APIs of GitHub and GitLab.

#![cfg(unix)]

use std::io::Write;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::ci::{DELETES, SAVE, gate, repository};
use crate::common::{Folder, finish};
use crate::server::{serve, serve_with_headers};

type Comments = Arc<Mutex<Vec<Value>>>;

fn answer(status: u16, body: &Value) -> (u16, String, Vec<u8>) {
    (status, String::new(), body.to_string().into_bytes())
}

fn has_header(head: &[String], header: &str) -> bool {
    head.iter().any(|line| line.eq_ignore_ascii_case(header))
}

/// Serves a comment API. `list` is the path for listing and adding comments, and `edit` is the
/// method and path, without the id, for editing one. New comments are by `author`. `/user` returns
/// that author, or 403 if it is a bot.
fn serve_comments(
    comments: &Comments,
    credential: &'static str,
    list: &'static str,
    edit: &'static str,
    author: Value,
) -> String {
    let comments = comments.clone();
    serve_with_headers(move |head, body| {
        let mut comments = comments.lock().unwrap();
        let request = head[0].trim_end_matches(" HTTP/1.1");
        let text = || body.parse::<Value>().unwrap()["body"].clone();
        if !has_header(head, credential) {
            answer(401, &json!({}))
        } else if request == "GET /user" {
            answer(if author["type"] == "Bot" { 403 } else { 200 }, &author)
        } else if let Some(page) = request.strip_prefix(&format!("GET {list}?per_page=100&page=")) {
            let page = comments.chunks(100).nth(page.parse::<usize>().unwrap() - 1);
            answer(200, &json!(page.unwrap_or_default()))
        } else if request == format!("POST {list}") {
            let id = comments.len();
            comments.push(json!({"id": id, "body": text(), "user": author, "author": author}));
            answer(201, &json!({}))
        } else if let Some(id) = request.strip_prefix(edit) {
            comments[id.parse::<usize>().unwrap()]["body"] = text();
            answer(200, &json!({}))
        } else {
            answer(404, &json!({}))
        }
    })
}

/// More than a page of comments by somebody else, who has pasted the gate's marker.
fn earlier_comments() -> Comments {
    let (body, somebody) = (
        "Why?\n<!-- tflogdiff gate plan -->",
        json!({"id": 5, "type": "User"}),
    );
    let comment = |id| json!({"id": id, "body": body, "user": somebody, "author": somebody});
    Arc::new(Mutex::new((0..120).map(comment).collect()))
}

/// The heading, up to its colon, of each comment that is not one of `earlier_comments`.
fn verdicts(comments: &Comments) -> Vec<String> {
    let comments = comments.lock().unwrap();
    let bodies = comments.iter().map(|it| it["body"].as_str().unwrap());
    let own = bodies.filter(|body| !body.starts_with("Why?"));
    own.map(|body| body.split(':').next().unwrap().to_owned())
        .collect()
}

fn saved() -> Folder {
    let folder = repository(&["stacks/a", ".infra"]);
    gate(&folder, &[SAVE, STACKS, ("CI_PIPELINE_ID", "40")]).is(0, &[]);
    folder
}

const STACKS: (&str, &str) = ("STACKS", "stacks/* .infra");

#[test]
fn on_github_each_push_updates_the_gates_one_comment() {
    let (folder, comments) = (saved(), earlier_comments());
    let url = serve_comments(
        &comments,
        "authorization: Bearer t",
        "/repos/o/r/issues/7/comments",
        "PATCH /repos/o/r/issues/comments/",
        json!({"id": 9, "type": "Bot"}),
    );
    let github = [
        STACKS,
        ("GITHUB_API_URL", &url),
        ("GH_TOKEN", "t"),
        ("PULL_REQUEST", "http://127.0.0.1/o/r/pull/7"),
    ];
    gate(&folder, &github).is(0, &[]);
    assert_eq!(verdicts(&comments), ["### passes"]);
    folder.write("repo/stacks/a/main.tf", DELETES);
    gate(&folder, &github).is(1, &[]);
    assert_eq!(verdicts(&comments), ["### fails"]);

    let mut other = folder.command("gate comment --name other");
    other.current_dir(folder.path("repo")).envs(github);
    finish(other.envs([("PULL_REQUEST", "7"), ("GITHUB_REPOSITORY", "o/r")])).is(0, &[]);
    assert_eq!(verdicts(&comments), ["### fails"; 2]);
    assert_eq!(comments.lock().unwrap().len(), 122);
}

#[test]
fn on_gitlab_each_push_updates_the_gates_one_note() {
    let (folder, notes) = (saved(), earlier_comments());
    let url = serve_comments(
        &notes,
        "private-token: t",
        "/projects/1/merge_requests/7/notes",
        "PUT /projects/1/merge_requests/7/notes/",
        json!({"id": 9}),
    );
    let gitlab = [
        STACKS,
        ("CI_API_V4_URL", &url),
        ("CI_PROJECT_ID", "1"),
        ("CI_MERGE_REQUEST_IID", "7"),
        ("COMMENT_TOKEN", "t"),
    ];
    gate(&folder, &gitlab).is(0, &[]);
    folder.write("repo/stacks/a/main.tf", DELETES);
    gate(&folder, &gitlab).is(1, &[]);
    assert_eq!(verdicts(&notes), ["### fails"]);
    assert_eq!(notes.lock().unwrap().len(), 121);
}

#[test]
fn a_comment_that_is_refused_is_reported_and_does_not_change_the_exit_code() {
    let url = serve(|_, _| (403, Vec::new()));
    let github = [
        STACKS,
        ("GITHUB_API_URL", &url),
        ("GH_TOKEN", "t"),
        ("PULL_REQUEST", "http://127.0.0.1/o/r/pull/7"),
    ];
    gate(&saved(), &github).is(0, &["could not be posted: HTTP 403"]);
}

/// Removes the `.tflogdiff` folder and returns it as a zip. The zip has one more entry, whose path
/// leads out of that folder and which must not be extracted.
fn take_artifacts(folder: &Folder) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    let mut files = folder.contents("repo/.tflogdiff");
    files.retain(|(path, _)| path.is_file());
    files.push((
        folder.path("repo/.tflogdiff/baseline/../../out.snap"),
        b"x".to_vec(),
    ));
    for (path, content) in files {
        let name = path.strip_prefix(folder.path("repo")).unwrap().display();
        zip.start_file(name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(&content).unwrap();
    }
    std::fs::remove_dir_all(folder.path("repo/.tflogdiff")).unwrap();
    zip.finish().unwrap().into_inner()
}

/// Serves a GitLab API whose downloads redirect to a storage host, which rejects any request that
/// carries a token. Pipeline 40 has the job that saved the baseline.
fn serve_gitlab(artifacts: Vec<u8>, is_premium: bool) -> String {
    let storage = serve_with_headers(move |head, _| {
        let has_token = head
            .iter()
            .any(|line| line.to_lowercase().contains("token"));
        (
            if has_token { 400 } else { 200 },
            String::new(),
            artifacts.clone(),
        )
    });
    serve_with_headers(move |head, _| {
        let download = (302, format!("Location: {storage}/zip\r\n"), Vec::new());
        let job = |id: u32, name: &str| json!({"id": id, "name": name, "artifacts_file": {}});
        let path = head[0].split(' ').nth(1).unwrap();
        let path = path.trim_start_matches("/projects/1/");
        if has_header(head, "job-token: job") {
            let is_latest = path == "jobs/artifacts/main/download?job=the%20gate";
            return if is_premium && is_latest {
                download
            } else {
                answer(404, &json!({}))
            };
        }
        match path.trim_end_matches("?per_page=100&page=1") {
            _ if !has_header(head, "private-token: access") => answer(401, &json!({})),
            "pipelines?ref=main&per_page=100" => answer(
                200,
                &json!([{"id": 42, "source": "push"}, {"id": 41, "source": "schedule"}, {"id": 40, "source": "push"}]),
            ),
            "pipelines/42/jobs" => {
                answer(200, &json!([job(1, "lint"), {"id": 2, "name": "the gate"}]))
            }
            "pipelines/40/jobs" => answer(200, &json!([job(3, "the gate")])),
            "jobs/3/artifacts" => download,
            _ => answer(400, &json!({})),
        }
    })
}

fn on_gitlab<'a>(url: &'a str, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
    let always = [
        STACKS,
        ("GITLAB_CI", "true"),
        ("CI_API_V4_URL", url),
        ("CI_PROJECT_ID", "1"),
        ("CI_DEFAULT_BRANCH", "main"),
        ("CI_JOB_NAME", "the gate"),
        ("CI_JOB_TOKEN", "job"),
    ];
    [&always, more].concat()
}

#[test]
fn on_gitlab_premium_the_job_token_fetches_the_baseline_and_is_not_sent_to_storage() {
    let folder = saved();
    let url = serve_gitlab(take_artifacts(&folder), true);
    gate(&folder, &on_gitlab(&url, &[])).is(0, &["2 the same"]);
    assert!(!folder.path("repo/out.snap").exists());
    gate(&folder, &on_gitlab(&url, &[("COMMENT_TOKEN", "guest")])).is(0, &["2 the same"]);
    gate(&folder, &on_gitlab(&url, &[SAVE, ("CI_PIPELINE_ID", "39")])).is(0, &["a later run"]);
}

#[test]
fn on_gitlab_free_fetching_the_baseline_needs_a_valid_access_token() {
    let folder = saved();
    let url = serve_gitlab(take_artifacts(&folder), false);
    gate(&folder, &on_gitlab(&url, &[])).is(2, &["there is no baseline", "BASELINE_TOKEN"]);
    for name in ["BASELINE_TOKEN", "COMMENT_TOKEN"] {
        gate(&folder, &on_gitlab(&url, &[(name, "expired")])).is(2, &["HTTP 401"]);
        gate(&folder, &on_gitlab(&url, &[(name, "access")])).is(0, &["2 the same"]);
        std::fs::remove_dir_all(folder.path("repo/.tflogdiff")).unwrap();
    }
    gate(&folder, &on_gitlab(&url, &[SAVE])).is(0, &["no baseline yet"]);
}

#[test]
fn truncated_baseline_artifact_exits_2() {
    let folder = saved();
    let url = serve_gitlab(take_artifacts(&folder)[..300].to_vec(), true);
    gate(&folder, &on_gitlab(&url, &[])).is(2, &["cannot fetch the baseline", "not a whole zip"]);
}

#[test]
fn no_comment_is_added_while_github_cannot_say_whose_token_it_is() {
    let requests = Arc::new(Mutex::new(Vec::new()));
    let seen = requests.clone();
    let url = serve(move |request, _| {
        seen.lock().unwrap().push(request.to_owned());
        let status = if request.starts_with("GET /user ") {
            503
        } else {
            200
        };
        (status, b"[]".to_vec())
    });
    let folder = Folder::with(&[(".tflogdiff/summary.md", "### passes")]);
    let mut comment = folder.command("gate comment");
    comment.envs([
        ("GITHUB_API_URL", url.as_str()),
        ("GH_TOKEN", "t"),
        ("PULL_REQUEST", "7"),
        ("GITHUB_REPOSITORY", "o/r"),
    ]);
    finish(&mut comment).is(2, &["could not be posted: HTTP 503"]);
    assert_eq!(*requests.lock().unwrap(), ["GET /user HTTP/1.1"; 4]);
}
