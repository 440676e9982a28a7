//! Tests `triage`, which groups the failures among many runs of one job and looks for what the
//! failing runs share. Most tests use made-up runs that fail when one attribute has a certain
//! value.

use std::io::Write;

use crate::common::Folder;
use crate::logs::{DONE, apply, failing};

/// The log of one run. Every third run has `zone = "east"` and fails.
fn run(number: usize) -> String {
    let (zone, ending) = match number % 3 {
        0 => (
            "east",
            failing(&format!(
                "no room for <b>i-0{number:016x}</b>, password=hunter2hunter2"
            )),
        ),
        _ => ("west", DONE.to_owned()),
    };
    apply(
        "demo_thing.a",
        &format!("      + zone = \"{zone}\""),
        "",
        &ending,
    )
}

fn runs(count: usize) -> Folder {
    let folder = Folder::with(&[]);
    (0..count).for_each(|number| folder.write(&format!("runs/{number:02}.log"), run(number)));
    folder
}

#[test]
fn errors_that_differ_by_id_are_one_group_explained_by_an_attribute() {
    let folder = runs(18);
    let texts = [
        "6 of 18 runs did not succeed, with 1 cause",
        "`zone` = east",
        "6 of 6 failing, 0 of 12 passing",
    ];
    folder
        .run("triage runs")
        .is(1, &texts)
        .is(1, &["Read: tflogdiff show runs/00.log"]);
    folder
        .run("triage runs/01.log runs/02.log")
        .is(0, &["2 runs, and none failed"]);
    folder
        .run("triage runs/00.log runs/03.log")
        .is(1, &["nothing to set it against"]);
}

#[test]
fn too_few_runs_give_no_explanation_and_a_log_named_twice_is_one_run() {
    let folder = runs(4);
    folder
        .run("triage runs runs runs/00.log")
        .is(1, &["2 of 4 runs", "too few runs"]);
}

#[test]
fn every_format_hides_secrets_and_html_escapes_log_text() {
    let folder = runs(18);
    for format in ["text", "json", "markdown", "html"] {
        let said = folder
            .run(&format!("triage runs --format {format}"))
            .is(1, &["east"])
            .stdout;
        assert!(
            !said.contains("hunter2") && (format != "html" || !said.contains("<b>i-")),
            "{said}"
        );
    }
    folder
        .run("triage runs -o runs/00.log")
        .is(2, &["is also an input"]);
}

#[test]
fn an_unreadable_file_is_named_and_skipped() {
    let folder = runs(3);
    folder.write("runs/notes.log", "not a log\n");
    folder
        .run("triage runs gone.log")
        .is(1, &["1 of 3 runs", "notes.log", "gone.log"]);
    folder.run("triage runs/notes.log").is(2, &["notes.log"]);
}

#[test]
fn reads_many_runs_from_a_zip_a_tarball_or_one_concatenated_log() {
    let folder = Folder::with(&[("all.log", &(0..18).map(run).collect::<String>())]);
    let mut zip = zip::ZipWriter::new(std::fs::File::create(folder.path("runs.zip")).unwrap());
    let packed = flate2::write::GzEncoder::new(
        std::fs::File::create(folder.path("runs.tgz")).unwrap(),
        <_>::default(),
    );
    let mut tar = tar::Builder::new(packed);
    for (name, log) in (0..18).map(|number| (format!("runs/{number}.log"), run(number))) {
        zip.start_file(&name, zip::write::SimpleFileOptions::default())
            .unwrap();
        zip.write_all(log.as_bytes()).unwrap();
        let mut header = tar::Header::new_gnu();
        header.set_size(log.len() as u64);
        tar.append_data(&mut header, &name, log.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
    tar.into_inner().unwrap().finish().unwrap();
    for file in ["runs.zip", "runs.tgz", "all.log"] {
        folder
            .run(&format!("triage {file}"))
            .is(1, &["6 of 6 failing, 0 of 12 passing"]);
    }
}

#[test]
fn finds_a_missing_dependency_from_terminal_output_alone() {
    let runs = crate::common::root().join("corpus/flaky/missing-dependency");
    let result = Folder::with(&[])
        .run(&format!("triage {} --format json", runs.display()))
        .is(1, &[])
        .json();
    let found = &result["failures"][0]["explanations"][0];
    assert!(
        found["kind"] == "order" && found["other"] == "terraform_data.policy",
        "{result}"
    );
}

#[test]
fn throttling_gets_advice_and_an_unexplained_failure_is_no_cause() {
    let folder = Folder::with(&[]);
    let endings = [
        DONE.to_owned(),
        failing("ThrottlingException: Rate exceeded"),
        failing("no room"),
    ];
    for (number, ending) in endings.iter().enumerate() {
        folder.write(
            &format!("runs/{number}.log"),
            apply("demo_thing.a", "", "", ending),
        );
    }
    let texts = [
        "with 1 cause and 1 unexplained failure",
        "The API throttled it. Remedy: lower -parallelism",
    ];
    folder.run("triage runs").is(1, &texts);
}
