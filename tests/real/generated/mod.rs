//! Tests on randomly generated configurations, run by real Terraform and OpenTofu releases. The
//! expected answers come from the change that the test made and from `terraform show -json`.
//! `TFLOGDIFF_SEEDS=100..300` chooses the seeds, and a seed with a wrong answer keeps its logs.
//!
//! The tests in this file make one change in a graph of resources. `edits.rs` edits nested values,
//! and `gate.rs` plans each kind of action.

mod blocks;
mod configuration;
mod edits;
mod gate;
mod oracle;
mod plant;
mod seeds;
mod trial;
mod values;

use std::sync::atomic::{AtomicU64, Ordering};

use fastrand::Rng;
use serde_json::Value;

use self::configuration::{Configuration, FILES};
use self::plant::Planted;
use self::trial::{Capture, RELEASES, Trial, compare, read, told};

const CUTS: usize = 12;

static LONG_CHAINS: AtomicU64 = AtomicU64::new(0);

fn block_of(vertex: &Value) -> String {
    regex::Regex::new(r#"\[(?:[0-9]+|"(?:[^"\\]|\\.)*")\]"#)
        .unwrap()
        .replace_all(vertex.as_str().unwrap_or(""), "")
        .into_owned()
}

/// Describes each chain of causes that does not pass through the planted change. It is the only
/// change, so every consequence must lead back to it.
fn stray_chains(report: &Value, planted: &Planted) -> Vec<String> {
    let findings = report["findings"].as_array().unwrap().iter();
    // Skip findings that say "also depends on". When a list loses an instance, its digest is known
    // at plan time, so only the dependency, not an unknown value, points to the cause.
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
    let unsure = report["not_compared"].to_string();
    // The text cannot show the new value of what was sensitive in the state.
    let is_withheld = unsure.contains(&format!("sensitive value ({}", planted.block));
    let is_admitted = !planted.fails && (unsure.contains(planted.topic) || is_withheld);
    let is_found = block_of(&report["divergence"]["vertex"]) == planted.block
        && (report["verdict"] == "regressed") == planted.fails;
    // A log without dependencies cannot show which change came first, so it is enough that the
    // planted one is listed. A log that lacks the kind of fact that changed must say so under
    // `not_compared`.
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

/// Compares a run with a rerun and with a run that has one planted change. Returns the mistakes in
/// each of the two comparisons.
fn try_seed(seed: u64) -> [Vec<String>; 2] {
    let rng = &mut Rng::with_seed(seed);
    let (release, capture, mut configuration) = (
        values::pick(rng, RELEASES),
        Capture::new(rng),
        Configuration::new(rng),
    );
    let mut trial = Trial::new(&FILES);
    trial.applies = rng.bool();
    trial.set_up(&configuration.hcl());
    trial.succeed(release, "get");
    if rng.u8(..5) < 3 {
        trial.apply(release);
    }
    // Sometimes make an edit in both runs, which must not be mistaken for the planted one.
    if rng.u8(..3) == 0 {
        let last = configuration.resources.len() - 1;
        configuration.resources[last].input.edit(rng);
    }
    configuration.import = (rng.u8(..5) == 0).then(|| "0a1b2c3d4e".to_owned());

    let good = trial.run("good", &configuration.hcl(), release, capture);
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
        &trial.run("again", &configuration.hcl(), other_release, other_capture),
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
    let bad = trial.run("bad", &changed.hcl(), release, capture);
    let mut change = planted_misses(&planted, &good, &bad, rng);
    if !trial.applies && !planted.fails {
        let plan = trial.plan_json("bad", release);
        change.extend(oracle::disagreements(
            &read(&bad).unwrap().snapshot(),
            &serde_json::from_str(&plan).unwrap(),
        ));
        let report = compare(&bad, &plan);
        change.extend(
            (report["verdict"] != "same")
                .then(|| format!("against its own JSON it is {}", told(&report))),
        );
    }

    let misses = [rerun, change];
    trial.report(
        &format!("pairs/{seed}"),
        &format!("{release}, {capture:?}"),
        &misses,
    );
    misses
}

#[test]
fn change_in_the_first_of_six_chained_resources_is_named_as_the_cause() {
    for seed in 0..3 {
        let rng = &mut Rng::with_seed(seed);
        let (release, mut configuration) = (values::pick(rng, RELEASES), Configuration::chain(rng));
        let mut trial = Trial::new(&FILES);
        trial.set_up(&configuration.hcl());
        trial.succeed(release, "get");
        trial.apply(release);

        let capture = Capture {
            level: "debug",
            terminal: Some("-no-color"),
        };
        let good = trial.run("good", &configuration.hcl(), release, capture);
        configuration.resources[0].input.edit(rng);
        let report = compare(
            &good,
            &trial.run("bad", &configuration.hcl(), release, capture),
        );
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
fn random_configuration_is_same_on_a_rerun_and_a_planted_change_is_found() {
    seeds::check("pairs", 0..24, try_seed);
    println!("{LONG_CHAINS:?} chains had four or more links");
}
