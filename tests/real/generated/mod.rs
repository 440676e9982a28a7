//! Endless fresh pairs, with Terraform as the oracle. `TFLOGDIFF_SEEDS=100..300` chooses which; a miss keeps its logs.

mod configuration;
mod oracle;
mod plant;
mod values;

use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use serde_json::Value;
use tflogdiff::{Format, Log};

use self::configuration::{Configuration, FILES};
use self::plant::Planted;
use crate::common::Folder;
use crate::installed;

const RELEASES: &[&str] = &[
    "1.5.7",
    "1.7.5",
    "1.8.5",
    "1.9.8",
    "1.10.0",
    "1.11.2",
    "1.13.5",
    "1.15.5",
    "tofu 1.9.1",
    "tofu 1.11.5",
];
const CUTS: usize = 12;

static LONG_CHAINS: AtomicU64 = AtomicU64::new(0);

#[derive(Clone, Copy, Debug)]
struct Capture {
    /// The value of `TF_LOG`.
    level: &'static str,
    /// The flag that chooses the terminal's output, or `None` to keep `TF_LOG_PATH` alone.
    terminal: Option<&'static str>,
}

impl Capture {
    fn new(rng: &mut Rng) -> Capture {
        let level = values::pick(rng, &["trace", "trace", "debug", "json", "off", "off"]);
        let terminal = (level == "off" || rng.u8(..4) > 0)
            .then(|| values::pick(rng, &["-no-color", "-no-color", "-input=false", "-json"]));
        Capture { level, terminal }
    }
}

struct Trial {
    folder: Folder,
    applies: bool,
    state: Option<String>,
}

impl Trial {
    fn terraform(&self, release: &str, arguments: &str) -> Command {
        let binary = release.strip_prefix("tofu ").map_or_else(
            || crate::terraform(release),
            |version| installed(&format!("opentofu-{version}/bin/tofu")),
        );
        let mut command = Command::new(binary);
        command
            .args(arguments.split(' '))
            .current_dir(self.folder.path(""))
            .stdin(Stdio::null());
        command
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_CONFIG_FILE", self.folder.path("empty.tfrc"))
            .env_remove("TF_LOG");
        command
    }

    fn succeed(&self, release: &str, arguments: &str) -> Vec<u8> {
        let done = self.terraform(release, arguments).output().unwrap();
        assert!(
            done.status.success(),
            "{}\n{}",
            String::from_utf8_lossy(&done.stderr),
            self.folder.read("main.tf")
        );
        done.stdout
    }

    fn set_up(&self, configuration: &Configuration) {
        self.folder.write("main.tf", configuration.hcl());
        self.folder
            .write("terraform.tfstate", self.state.as_deref().unwrap_or(""));
    }

    /// Runs the job from the same state each time, and gives its log.
    fn run(
        &self,
        name: &str,
        configuration: &Configuration,
        release: &str,
        capture: Capture,
    ) -> String {
        self.set_up(configuration);
        self.folder
            .write(&format!("{name}.tf.txt"), configuration.hcl());
        let (job, log) = (
            if self.applies {
                "apply -auto-approve"
            } else {
                "plan -out=saved"
            },
            format!("{name}.log"),
        );
        let mut command = self.terraform(
            release,
            &format!("{job} {}", capture.terminal.unwrap_or("-no-color")),
        );
        let file = std::fs::File::create(self.folder.path(&log)).unwrap();
        match capture.terminal {
            Some(_) => command.stdout(file.try_clone().unwrap()).stderr(file),
            None => command
                .env("TF_LOG_PATH", &log)
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        };
        command.env("TF_LOG", capture.level).status().unwrap();
        self.folder.read(&log)
    }
}

fn read(log: &str) -> Option<Log> {
    Log::read("log", log.as_bytes()).ok()
}

/// Null where the logs are refused.
fn compare(good: &str, bad: &str) -> Value {
    let report = read(good)
        .zip(read(bad))
        .and_then(|(good, bad)| tflogdiff::compare(&good, &bad).ok());
    report.map_or(Value::Null, |report| {
        serde_json::from_str(&report.render(Format::Json)).unwrap()
    })
}

fn told(report: &Value) -> String {
    format!(
        "{} at {}: {}",
        report["verdict"], report["divergence"]["vertex"], report["divergence"]["summary"]
    )
}

fn block_of(vertex: &Value) -> String {
    regex::Regex::new(r#"\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]"#)
        .unwrap()
        .replace_all(vertex.as_str().unwrap_or(""), "")
        .into_owned()
}

/// One change was planted, so each that follows has to lead back to it.
fn stray_chains(report: &Value, planted: &Planted) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    // A digest of a list that lost an instance is known at once, and then only an edge leads on.
    let is_traced = |it: &&Value| {
        it["role"] == "consequence" && !it["remark"].to_string().contains("also depends on")
    };
    let chains = findings
        .filter(is_traced)
        .filter_map(|it| it["chain"].as_array())
        .filter(|chain| chain.len() > 1);
    let stray = chains.filter(|chain| {
        LONG_CHAINS.fetch_add(u64::from(chain.len() >= 4), Ordering::Relaxed);
        chain
            .iter()
            .all(|link| block_of(&link["vertex"]) != planted.block)
    });
    stray
        .map(|chain| {
            format!(
                "{} at {} has the chain {}",
                planted.what,
                planted.block,
                Value::from(chain.clone())
            )
        })
        .collect()
}

fn planted_misses(planted: &Planted, good: &str, bad: &str, rng: &mut Rng) -> Vec<String> {
    let (report, mut misses) = (compare(good, bad), Vec::new());
    let is_admitted = !planted.fails && report["not_compared"].to_string().contains(planted.topic);
    let is_found = block_of(&report["divergence"]["vertex"]) == planted.block
        && (report["verdict"] == "regressed") == planted.fails;
    // Without its edges a log cannot put the changes in order, and without their kind it can only say that there are some.
    let is_listed = report["findings"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|it| {
            block_of(&it["vertex"]) == planted.block
                && it["role"] != "consequence"
                && it["role"] != "note"
        });
    let is_unordered =
        !planted.fails && is_listed && report["not_compared"].to_string().contains("dependencies");
    if !(is_found || is_unordered || is_admitted && report["divergence"]["vertex"].is_null()) {
        misses.push(format!(
            "{} at {} gives {}",
            planted.what,
            planted.block,
            told(&report)
        ));
    }
    if is_found && !planted.fails && !report["not_compared"].to_string().contains("dependencies") {
        misses.extend(stray_chains(&report, planted));
    }
    for end in (0..CUTS)
        .map(|_| rng.usize(..bad.len()))
        .filter(|end| planted.fails && bad.is_char_boundary(*end))
    {
        misses.extend(
            (compare(good, &bad[..end])["verdict"] == "same")
                .then(|| format!("a failing log cut at byte {end} is the same")),
        );
    }
    misses
}

/// One rerun and one planted change: what is wrong with each pair.
fn try_seed(seed: u64) -> [Vec<String>; 2] {
    let rng = &mut Rng::with_seed(seed);
    let (release, capture, mut configuration) = (
        values::pick(rng, RELEASES),
        Capture::new(rng),
        Configuration::new(rng),
    );
    let mut trial = Trial {
        folder: Folder::with(&FILES),
        applies: rng.bool(),
        state: None,
    };
    trial.folder.write("empty.tfrc", "");
    trial.set_up(&configuration);
    trial.succeed(release, "get");
    if rng.u8(..5) < 3 {
        trial.succeed(release, "apply -auto-approve");
        trial.state = Some(trial.folder.read("terraform.tfstate"));
    }
    // An edit that both runs share, so that the planted one has to be told from it.
    if rng.u8(..3) == 0 {
        let last = configuration.resources.len() - 1;
        configuration.resources[last].input.edit(rng);
    }
    configuration.import = (rng.u8(..5) == 0).then(|| "0a1b2c3d4e".to_owned());

    let good = trial.run("good", &configuration, release, capture);
    let other_release = if trial.state.is_none() && rng.bool() {
        values::pick(rng, RELEASES)
    } else {
        release
    };
    let other_capture = if rng.bool() {
        Capture::new(rng)
    } else {
        capture
    };
    let report = compare(
        &good,
        &trial.run("again", &configuration, other_release, other_capture),
    );
    let is_same = report["verdict"] == "same" && report["bad"]["outcome"] == "succeeded";
    let rerun = Vec::from_iter((!is_same).then(|| {
        format!(
            "a rerun on {other_release} with {other_capture:?} is {}",
            told(&report)
        )
    }));

    let (changed, planted) = loop {
        let mut changed = configuration.clone();
        if let Some(planted) = plant::plant(&mut changed, rng, trial.state.is_some(), trial.applies)
        {
            break (changed, planted);
        }
    };
    let bad = trial.run("bad", &changed, release, capture);
    let mut change = planted_misses(&planted, &good, &bad, rng);
    if !trial.applies && !planted.fails {
        let plan = String::from_utf8(trial.succeed(release, "show -json saved")).unwrap();
        change.extend(oracle::disagreements(
            &read(&bad).unwrap().snapshot(),
            &serde_json::from_str(&plan).unwrap(),
        ));
        let report = compare(&bad, &plan);
        change.extend(
            (report["verdict"] != "same")
                .then(|| format!("against its own JSON it is {}", told(&report))),
        );
        trial.folder.write("bad.json", plan);
    }

    let kept = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("generated/{seed}"));
    for miss in rerun.iter().chain(&change).take(3) {
        println!("seed {seed}, {release}, {capture:?}: {miss}");
        std::fs::create_dir_all(&kept).unwrap();
        for name in [
            "good.log",
            "again.log",
            "bad.log",
            "good.tf.txt",
            "bad.tf.txt",
            "bad.json",
        ] {
            let _ = std::fs::copy(trial.folder.path(name), kept.join(name));
        }
    }
    [rerun, change]
}

#[test]
fn a_planted_root_is_found_through_a_chain_of_six() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let (release, mut configuration) = (values::pick(rng, RELEASES), Configuration::chain(rng));
        let mut trial = Trial {
            folder: Folder::with(&FILES),
            applies: false,
            state: None,
        };
        trial.folder.write("empty.tfrc", "");
        trial.set_up(&configuration);
        trial.succeed(release, "get");
        trial.succeed(release, "apply -auto-approve");
        trial.state = Some(trial.folder.read("terraform.tfstate"));

        let capture = Capture {
            level: "debug",
            terminal: Some("-no-color"),
        };
        let good = trial.run("good", &configuration, release, capture);
        configuration.resources[0].input.edit(rng);
        let report = compare(&good, &trial.run("bad", &configuration, release, capture));
        let [root, leaf] = [
            configuration.resources.first(),
            configuration.resources.last(),
        ]
        .map(|it| it.unwrap().block());
        let at_leaf = report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| block_of(&it["vertex"]) == leaf);
        let chain = at_leaf.unwrap()["chain"].as_array().unwrap();
        assert!(chain.len() >= 6, "{chain:?}");
        assert_eq!(
            [
                &chain.last().unwrap()["vertex"],
                &report["divergence"]["vertex"]
            ]
            .map(block_of),
            [root.clone(), root]
        );
    }
}

#[test]
fn generated_pairs_are_right() {
    let seeds = std::env::var("TFLOGDIFF_SEEDS").unwrap_or("0..24".to_owned());
    let (first, end) = seeds
        .split_once("..")
        .map(|(first, end)| (first.parse().unwrap(), end.parse::<u64>().unwrap()))
        .unwrap();
    let (next, wrong) = (AtomicU64::new(first), AtomicU64::new(0));
    let work = || {
        for seed in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .take_while(|seed| *seed < end)
        {
            wrong.fetch_add(
                try_seed(seed)
                    .iter()
                    .filter(|misses| !misses.is_empty())
                    .count() as u64,
                Ordering::Relaxed,
            );
        }
    };
    std::thread::scope(|scope| {
        (0..std::thread::available_parallelism().unwrap().get())
            .for_each(|_| drop(scope.spawn(work)))
    });
    let (pairs, wrong) = (2 * (end - first), wrong.into_inner());
    println!(
        "{} of {pairs} pairs are right, with {LONG_CHAINS:?} chains of four or more",
        pairs - wrong
    );
    assert_eq!(
        wrong,
        0,
        "the logs are under {}/generated",
        env!("CARGO_TARGET_TMPDIR")
    );
}
