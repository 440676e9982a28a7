//! Measures the time and peak memory of the `tflogdiff` binary on generated logs. To make the
//! figures comparable between machines, it also prints ratios: to `git diff` on the same logs, and
//! to its own cost on logs ten times the size.
//!
//! `cargo bench` needs git, and 2 GB of disk under `target/`. With `--write-to FOLDER`, it only
//! writes one pair of each shape, which `packaging/build` trains the compiler on.

mod generate;

use std::fs::File;
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, ensure};
use generate::{Generator, Shape};
use wait4::Wait4;

const PROGRAM: &str = env!("CARGO_BIN_EXE_tflogdiff");
const RUNS: usize = 3;
/// Each shape with its name, and its size as `Generator::log` takes it.
const SHAPES: [(&str, Shape, usize); 9] = [
    ("TRACE text", Shape::Text, 1000),
    ("TF_LOG=json", Shape::Json, 200),
    ("API calls, all in flight", Shape::Http, 1000),
    ("everything different", Shape::AllDifferent, 1000),
    ("one long vertex", Shape::LongVertex, 100),
    ("many commands", Shape::ManyCommands, 100),
    ("a plan's text", Shape::PlanText, 20_000),
    ("an apply's text", Shape::ApplyText, 20_000),
    ("everything fails", Shape::AllFailing, 5000),
];

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    mebibytes: f64,
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip_while(|argument| argument != "--write-to");
    if let Some(folder) = arguments.nth(1) {
        return write_pairs(Path::new(&folder));
    }
    // `cargo test --all-targets` also runs this binary, but without `--bench`.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    println!(
        "{:26} {:>8} {:>7} {:>6} {:>5} {:>6} | ten times the size: time, memory",
        "", "MB/side", "s", "MB/s", "MiB", "× git"
    );
    for (name, shape, size) in SHAPES {
        let logs = pair(folder.path(), shape, size)?;
        let (ours, megabytes) = (compare(&logs)?, logs[0].metadata()?.len() as f64 / 1e6);
        let git = measure(
            Command::new("git")
                .args(["diff", "--no-index", "--histogram"])
                .args(&logs),
            1,
        )?;
        let larger = compare(&pair(folder.path(), shape, size * 10)?)?;
        println!(
            "{name:26} {megabytes:8.1} {:7.3} {:6.0} {:5.0} {:6.2} | {:.1}×, {:.1}×",
            ours.seconds,
            2.0 * megabytes / ours.seconds,
            ours.mebibytes,
            ours.seconds / git.seconds,
            larger.seconds / ours.seconds,
            larger.mebibytes / ours.mebibytes
        );
    }
    triage(folder.path())?;
    let case =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/cases/legacy-openstack-crash-0.8.4");
    println!(
        "a small real pair: {:.1} ms",
        compare(&[case.join("good.log"), case.join("bad.log")])?.seconds * 1000.0
    );
    Ok(())
}

fn write_pairs(folder: &Path) -> Result<()> {
    for (index, (_, shape, size)) in SHAPES.into_iter().enumerate() {
        let folder = folder.join(index.to_string());
        std::fs::create_dir_all(&folder)?;
        pair(&folder, shape, size)?;
    }
    Ok(())
}

fn pair(folder: &Path, shape: Shape, size: usize) -> Result<[PathBuf; 2]> {
    let logs = ["good.log", "bad.log"].map(|name| folder.join(name));
    let failing = (shape != Shape::AllDifferent).then_some(size / 2);
    for ((path, seed), failing) in logs.iter().zip(1..).zip([None, failing]) {
        Generator::new(BufWriter::new(File::create(path)?), shape, seed).log(size, failing)?;
    }
    Ok(logs)
}

/// Measures `triage` on 50 and on 500 logs of about 1 MB. Every fifth run fails.
fn triage(folder: &Path) -> Result<()> {
    let logs: Vec<_> = (0..500)
        .map(|run| folder.join(format!("run-{run}.log")))
        .collect();
    for (path, run) in logs.iter().zip(0..) {
        Generator::new(BufWriter::new(File::create(path)?), Shape::Text, run)
            .log(12, (run % 5 == 0).then_some(3))?;
    }
    let cost = |runs: usize| {
        measure(
            Command::new(PROGRAM).arg("triage").args(&logs[..runs]),
            RUNS,
        )
    };
    let (few, all) = (cost(50)?, cost(500)?);
    let (megabytes, growth) = (
        logs[0].metadata()?.len() as f64 / 1e6,
        all.seconds / few.seconds,
    );
    println!(
        "triage of 500 logs of {megabytes:.1} MB: {:.2} s, {:.0} MiB, {growth:.1}× the time of 50",
        all.seconds, all.mebibytes
    );
    Ok(())
}

fn compare(logs: &[PathBuf; 2]) -> Result<Cost> {
    measure(Command::new(PROGRAM).args(logs), RUNS)
}

/// Runs the command `runs` times and returns the cost of the run with the median time. The command
/// must exit with 1, which means that it found a difference.
fn measure(command: &mut Command, runs: usize) -> Result<Cost> {
    let mut costs = Vec::new();
    for _ in 0..runs {
        let start = Instant::now();
        let done = command.stdout(Stdio::null()).spawn()?.wait4()?;
        ensure!(
            done.status.code() == Some(1),
            "{command:?} ended with {}",
            done.status
        );
        costs.push(Cost {
            seconds: start.elapsed().as_secs_f64(),
            mebibytes: done.rusage.maxrss as f64 / f64::from(1 << 20),
        });
    }
    costs.sort_by(|left, right| left.seconds.total_cmp(&right.seconds));
    Ok(costs[runs / 2])
}
