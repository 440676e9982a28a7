//! Ten stacks, through the script that the CI recipes run.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::common::{Folder, Output, finish, root};
use crate::{installed, server, terraform};

const KINDS: [&str; 6] = ["error", "drift", "create", "update", "replace", "delete"];
const ITEMS: &str =
    "resource \"terraform_data\" \"item\" {\n  count = 2\n  input = count.index\n}\n";
const FILE: &str =
    "resource \"local_file\" \"note\" {\n  filename = \"note.txt\"\n  content = \"hello\"\n}\n";

/// Applied stacks named s0, s1 and so on. The first has a file, which can drift.
fn applied(count: usize) -> Folder {
    let (folder, plugins) = (
        Folder::with(&[]),
        installed("terraform-provider-local/plugins"),
    );
    for number in 0..count {
        folder.write(
            &format!("stacks/s{number}/main.tf"),
            if number == 0 { FILE } else { ITEMS },
        );
        for arguments in [
            ["init", &format!("-plugin-dir={plugins}")],
            ["apply", "-auto-approve"],
        ] {
            let mut command = Command::new(terraform("1.13.5"));
            command
                .args(arguments)
                .current_dir(folder.path(&format!("stacks/s{number}")))
                .env("CHECKPOINT_DISABLE", "1");
            finish(&mut command).is(0, &[]);
        }
    }
    folder
}

fn gate(folder: &Folder, environment: &[(&str, &str)]) -> Output {
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_tflogdiff"))
        .parent()
        .unwrap()
        .display();
    let mut command = Command::new(root().join("docs/recipes/gate.sh"));
    command
        .current_dir(folder.path(""))
        .env_clear()
        .env("CHECKPOINT_DISABLE", "1")
        .env("STACKS", "stacks/*");
    command.env(
        "PATH",
        format!("{}:{binary}:/usr/bin:/bin", folder.path("bin").display()),
    );
    finish(
        command
            .env("STACK_COMMAND", format!("{} plan", terraform("1.13.5")))
            .envs(environment.iter().copied()),
    )
}

/// The kinds that each fail tonight's plans.
fn failing_kinds(folder: &Folder) -> Vec<&'static str> {
    for number in 0..10 {
        folder.run(&format!(
            "record -o today/stacks/s{number}.log -- {} -chdir=stacks/s{number} plan",
            terraform("1.13.5")
        ));
    }
    let codes = KINDS.map(|kind| {
        (
            kind,
            folder
                .run(&format!(".tflogdiff/baseline today --fail-on {kind}"))
                .code,
        )
    });
    assert!(codes.iter().all(|(_, code)| *code < 2), "{codes:?}");
    codes
        .into_iter()
        .filter(|(_, code)| *code == 1)
        .map(|(kind, _)| kind)
        .collect()
}

#[test]
fn ten_stacks_through_a_quiet_night_a_drift_a_delete_a_move_and_a_failure() {
    let folder = applied(10);
    gate(&folder, &[("SAVE", "true")]).is(0, &["10 the same"]);
    assert_eq!(failing_kinds(&folder), [""; 0]);

    let moved = ITEMS.replace("item", "renamed")
        + "moved {\n  from = terraform_data.item\n  to = terraform_data.renamed\n}\n";
    let failing = ITEMS.replace("input = count.index", "input = file(\"absent\")");
    let edits: [(&str, &str, &[&str]); 4] = [
        ("s0/note.txt", "edited by hand", &["drift", "create"]),
        ("s3/main.tf", &ITEMS.replace("= 2", "= 1"), &["delete"]),
        ("s5/main.tf", &moved, &[]),
        ("s8/main.tf", &failing, &["error"]),
    ];
    for (file, text, kinds) in edits {
        let (file, stack) = (format!("stacks/{file}"), &file[..2]);
        let before = folder.read(&file);
        folder.write(&file, text);
        assert_eq!(failing_kinds(&folder), kinds, "{file}");
        folder.run(".tflogdiff/baseline today").is(
            1,
            &["1 different, 9 the same", &format!("✗  stacks/{stack}")],
        );
        folder.write(&file, before);
    }

    edits
        .iter()
        .for_each(|(file, text, _)| folder.write(&format!("stacks/{file}"), text));
    folder.write("bin/gh", "#!/bin/sh\ncp \"$5\" \"comment-$3\"\n");
    std::fs::set_permissions(
        folder.path("bin/gh"),
        std::fs::Permissions::from_mode(0o755),
    )
    .unwrap();
    let pull_request = [
        ("FAIL_ON", "error,delete"),
        ("PULL_REQUEST", "7"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ];
    gate(&folder, &pull_request).is(1, &["2 stacks fail", "delete terraform_data.item[1]"]);
    assert!(
        folder.read("summary").starts_with("### fails")
            && folder.read("summary") == folder.read("comment-7")
    );

    let last_good = folder.read(".tflogdiff/baseline/stacks/s8.snap");
    gate(&folder, &[("SAVE", "true")]).is(1, &["1 stack fails"]);
    assert_eq!(folder.read(".tflogdiff/baseline/stacks/s8.snap"), last_good);
}

#[test]
fn on_gitlab_the_baseline_comes_from_the_artifacts_and_the_summary_becomes_a_note() {
    let (folder, artifacts, notes) = (
        applied(2),
        Arc::new(Mutex::new((404, Vec::new()))),
        Arc::new(Mutex::new(String::new())),
    );
    let (served, posted) = (artifacts.clone(), notes.clone());
    let url = server::serve(
        move |request, body| match request.split(' ').nth(1).unwrap() {
            "/projects/1/jobs/artifacts/main/download?job=gate" => served.lock().unwrap().clone(),
            "/projects/1/merge_requests/7/notes" => (
                201,
                Vec::from(std::mem::replace(
                    &mut *posted.lock().unwrap(),
                    body.to_owned(),
                )),
            ),
            _ => (400, Vec::new()),
        },
    );
    let gitlab = [
        ("GITLAB_CI", "true"),
        ("CI_API_V4_URL", &url),
        ("CI_PROJECT_ID", "1"),
        ("CI_DEFAULT_BRANCH", "main"),
        ("CI_JOB_NAME", "gate"),
        ("CI_JOB_TOKEN", "t"),
    ];
    gate(&folder, &[&gitlab[..], &[("SAVE", "true")]].concat()).is(0, &["no baseline yet"]);

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for name in ["s0", "s1"].map(|stack| format!(".tflogdiff/baseline/stacks/{stack}.snap")) {
        zip.start_file(&name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(folder.read(&name).as_bytes()).unwrap();
    }
    *artifacts.lock().unwrap() = (200, zip.finish().unwrap().into_inner());
    std::fs::remove_dir_all(folder.path(".tflogdiff")).unwrap();
    let merge_request = [
        &gitlab[..],
        &[("CI_MERGE_REQUEST_IID", "7"), ("COMMENT_TOKEN", "t")],
    ]
    .concat();
    gate(&folder, &merge_request).is(0, &["2 the same"]);
    assert!(notes.lock().unwrap().starts_with("body=%23%23%23"));

    *artifacts.lock().unwrap() = (401, Vec::new());
    gate(&folder, &merge_request).is(2, &["HTTP 401"]);
}
