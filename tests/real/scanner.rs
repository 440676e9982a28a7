//! Checks `scrub` with an independent scanner, `detect-secrets`. The scanner must find credentials
//! in lines taken from the corpus, and none in the scrubbed copies.

use std::collections::BTreeSet;
use std::process::Command;

use crate::common::{Folder, finish, root};
use crate::installed;

/// The kinds of credential that the scanner finds in a folder. Its entropy detectors are off,
/// because they flag every id and checksum.
fn kinds(folder: &Folder, name: &str) -> BTreeSet<String> {
    let mut scan = Command::new(installed("scanner/bin/detect-secrets"));
    scan.args(["scan", "--no-verify", "--all-files", name])
        .current_dir(folder.path(""));
    scan.args([
        "--disable-plugin",
        "Base64HighEntropyString",
        "--disable-plugin",
        "HexHighEntropyString",
    ]);
    let report = finish(scan.args(["--disable-plugin", "IPPublicDetector"])).json();
    let found = report["results"]
        .as_object()
        .unwrap()
        .values()
        .flat_map(|file| file.as_array().unwrap());
    found
        .map(|secret| secret["type"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn no_credential_is_found_in_scrubbed_logs() {
    let folder = Folder::with(&[]);
    for case in std::fs::read_dir(root().join("corpus/cases"))
        .unwrap()
        .flatten()
    {
        let Ok(file) = std::fs::File::open(case.path().join("bad.log.gz")) else {
            continue;
        };
        let log = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap_or_default();
        let lines = log.lines().filter(|line| {
            ["assword", "AKIA", "oken", "PRIVATE"]
                .iter()
                .any(|it| line.contains(it))
        });
        let name = format!("logs/{}.log", case.file_name().display());
        folder.write(
            &name,
            lines
                .take(40)
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
        );
    }
    let key = ["AKIA", "Q3ZK7MWX5TLB2NVD"].concat();
    folder.write(
        "logs/made.log",
        format!("using {key}\nGET https://ann:w3Rk9pLq@db.example/x\npassword = \"w8Tz4mQp\"\n"),
    );
    assert!(kinds(&folder, "logs").len() >= 3);
    let logs: Vec<_> = folder
        .contents("logs")
        .into_iter()
        .skip(1)
        .map(|(path, _)| path.display().to_string())
        .collect();
    folder
        .run(&format!("scrub {} -o out", logs.join(" ")))
        .is(0, &[]);
    assert_eq!(kinds(&folder, "out"), BTreeSet::new());
}
