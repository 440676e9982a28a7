//! Gives the compiler the text of `tflogdiff --version`: the package's version, and the commit that
//! it is built from where that is known.

use std::path::Path;
use std::process::Command;

const SHORT_COMMIT_LENGTH: usize = 9;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let version = env!("CARGO_PKG_VERSION");
    let text = match packaged_commit().or_else(checked_out_commit) {
        Some(commit) => format!("{version} ({commit:.SHORT_COMMIT_LENGTH$})"),
        None => version.to_owned(),
    };
    println!("cargo::rustc-env=TFLOGDIFF_VERSION={text}");
}

/// The commit that `cargo package` recorded in the crate.
fn packaged_commit() -> Option<String> {
    let info = std::fs::read_to_string(".cargo_vcs_info.json").ok()?;
    let (_, rest) = info.split_once("\"sha1\"")?;
    rest.split('"').nth(1).map(str::to_owned)
}

fn checked_out_commit() -> Option<String> {
    // Sources that are unpacked inside another project's repository must not get its commit.
    if !Path::new(".git").exists() {
        return None;
    }
    // Git appends to this file whenever `HEAD` moves. For a missing file, Cargo would always rebuild.
    let moves = git(&["rev-parse", "--git-path", "logs/HEAD"])?;
    if Path::new(&moves).exists() {
        println!("cargo::rerun-if-changed={moves}");
    }
    git(&["rev-parse", "HEAD"])
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}
