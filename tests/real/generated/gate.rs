//! Tests `--fail-on` with random plans from real releases. Against a plan with no changes,
//! `--fail-on KIND` must fail exactly when the plan's JSON has an action of that kind. Each plan is
//! checked as terminal output, as a trace log, as JSON and as a snapshot of each.

use fastrand::Rng;
use serde_json::{Value, json};

use super::seeds;
use super::trial::{Capture, RELEASES, Trial, read};
use super::values::pick;

const KINDS: [&str; 4] = ["create", "update", "replace", "delete"];

const FORMS: [(&str, Capture); 5] = [
    ("plain", Capture::PLAIN),
    (
        "coloured",
        Capture {
            level: "off",
            terminal: Some("-input=false"),
        },
    ),
    (
        "with-log",
        Capture {
            level: "trace",
            terminal: Some("-no-color"),
        },
    ),
    (
        "log-alone",
        Capture {
            level: "trace",
            terminal: None,
        },
    ),
    (
        "messages",
        Capture {
            level: "off",
            terminal: Some("-json"),
        },
    ),
];

const CREATES_FIRST: &str = "triggers_replace = 2\nlifecycle {\ncreate_before_destroy = true\n}";

/// What can happen to a resource: its arguments before, its arguments after, and whether its state
/// is tainted or has a deposed object. `None` means that the resource is not declared.
#[rustfmt::skip]
const FATES: &[(Option<&str>, Option<&str>, Mark)] = &[
    (Some(""), Some("for_each = toset([\"a\", \"b c\"])"), Mark::None),
    (Some(""), Some(""), Mark::Deposed),
    (Some(""), Some("count = 0"), Mark::None),
    (Some(""), Some("count = 1"), Mark::None),
    (Some(""), None, Mark::None),
    (Some("input = 1"), Some("input = 2"), Mark::None),
    (Some("triggers_replace = 1"), Some("triggers_replace = 2"), Mark::None),
    (Some("triggers_replace = 1"), Some(CREATES_FIRST), Mark::None),
    (None, Some(""), Mark::None),
    (Some(""), Some(""), Mark::Tainted),
    (Some(""), None, Mark::Deposed),
    (Some(""), Some("for_each = toset([])"), Mark::None),
    (Some(""), Some("count = 2"), Mark::None),
    (Some("input = 1"), Some("count = 1\ninput = 2"), Mark::None),
    (Some("input = 1"), Some("input = 2"), Mark::Deposed),
    (Some("triggers_replace = 1"), Some(CREATES_FIRST), Mark::Deposed),
    (Some("count = 2"), Some(""), Mark::None),
    (Some("count = 2"), Some("count = 1"), Mark::Deposed),
    (Some("count = 1"), Some("for_each = toset([\"0\"])"), Mark::None),
    (Some("for_each = toset([\"a\"])"), Some(""), Mark::None),
    (Some("input = \"a\""), Some("input = sensitive(\"a\")"), Mark::None),
];

#[derive(Clone, Copy)]
enum Mark {
    None,
    Tainted,
    Deposed,
}

fn hcl<'a>(bodies: impl Iterator<Item = Option<&'a str>>) -> String {
    let block = |(index, body): (usize, Option<&str>)| {
        Some(format!(
            "resource \"terraform_data\" \"r{index}\" {{\n{}\n}}\n",
            body?
        ))
    };
    "resource \"terraform_data\" \"kept\" {}\n".to_owned()
        + &bodies.enumerate().filter_map(block).collect::<String>()
}

fn marked(state: &str, marks: &[Mark]) -> String {
    let mut state: Value = serde_json::from_str(state).unwrap();
    for resource in state["resources"].as_array_mut().unwrap() {
        let index = resource["name"].as_str().unwrap()[1..].parse::<usize>();
        let instances = resource["instances"].as_array_mut().unwrap();
        match index.map_or(Mark::None, |index| marks[index]) {
            Mark::None => {}
            Mark::Tainted => instances[0]["status"] = json!("tainted"),
            Mark::Deposed => {
                let mut deposed = instances[0].clone();
                deposed["deposed"] = json!("00c0ffee");
                deposed["attributes"]["id"] = json!("left-over");
                instances.push(deposed);
            }
        }
    }
    state.to_string()
}

fn has_action(plan: &Value, kind: &str) -> bool {
    plan["resource_changes"]
        .as_array()
        .unwrap()
        .iter()
        .any(|entry| {
            let actions = entry["change"]["actions"].as_array().unwrap();
            if actions.len() == 2 {
                kind == "replace"
            } else {
                actions[0] == kind
            }
        })
}

fn try_seed(seed: u64) -> [Vec<String>; 1] {
    let rng = &mut Rng::with_seed(seed);
    let release = pick(rng, RELEASES);
    // The seeds go through `FATES` in turn. At most two random entries are added, because more
    // would often supply the same action and hide a missed one.
    let mut fates = vec![FATES[seed as usize % FATES.len()]];
    fates.extend((0..rng.u8(..3)).map(|_| FATES[rng.usize(..FATES.len())]));
    let [before, after] = [
        hcl(fates.iter().map(|it| it.0)),
        hcl(fates.iter().map(|it| it.1)),
    ];

    let mut trial = Trial::new(&[]);
    trial.set_up(&before);
    trial.apply(release);
    let (empty_form, capture) = FORMS[rng.usize(..FORMS.len())];
    trial.run("empty", &before, release, capture);
    let marks: Vec<_> = fates.iter().map(|it| it.2).collect();
    trial.state = trial.state.map(|state| marked(&state, &marks));

    let mut logs = Vec::new();
    for (name, capture) in FORMS {
        logs.push((
            format!("{name}.log"),
            trial.run(name, &after, release, capture),
        ));
    }
    let document = trial.plan_json("plan", release);
    let plan: Value = serde_json::from_str(&document).unwrap();
    logs.push(("plan.json".to_owned(), document));

    // The absent kinds share one run, which passes only if each of them would pass alone.
    let (present, absent): (Vec<_>, Vec<_>) =
        KINDS.into_iter().partition(|kind| has_action(&plan, kind));
    let mut expected: Vec<_> = present
        .into_iter()
        .map(|kind| (kind.to_owned(), 1))
        .collect();
    if !absent.is_empty() {
        expected.push((absent.join(","), 0));
    }
    let mut misses = Vec::new();
    for (name, log) in logs {
        let stored = format!("{name}.snap");
        trial.folder.write(&stored, read(&log).unwrap().snapshot());
        for file in [name, stored] {
            for (kinds, wanted) in &expected {
                let code = trial
                    .folder
                    .run(&format!("empty.log {file} --fail-on {kinds}"))
                    .code;
                if code != *wanted {
                    misses.push(format!("{file} with --fail-on {kinds} exits {code}"));
                }
            }
        }
    }
    let misses = [misses];
    trial.report(
        &format!("gate/{seed}"),
        &format!("{release}, empty plan as {empty_form}"),
        &misses,
    );
    misses
}

#[test]
fn fail_on_exits_1_exactly_when_the_plan_has_an_action_of_that_kind() {
    seeds::check("gated plans", 0..11, try_seed);
}
