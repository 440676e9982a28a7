//! Tests random edits inside lists, sets, maps and nested blocks, on real releases.
//!
//! Each seed gives two cases. In the first, one plan is printed by Terraform, by OpenTofu and as
//! JSON, and all of these must compare as `same`. In the second, each resource gets one more edit,
//! which must be reported. The resources are independent, and each is checked on its own.

use fastrand::Rng;
use serde_json::Value as Json;
use tflogdiff::{Format, Log, Options, Verdict};

use super::blocks::{self, Blocks};
use super::trial::{Capture, RELEASES, Trial, read, told};
use super::values::{Value, pick};
use super::{oracle, seeds};

const SENSITIVE: &str = "(sensitive value)";

#[derive(Clone)]
enum Resource {
    Data {
        name: usize,
        input: Value,
        trigger: bool,
    },
    Blocks(Blocks),
}

impl Resource {
    fn address(&self) -> String {
        match self {
            Resource::Data { name, .. } => format!("terraform_data.r{name}"),
            Resource::Blocks(blocks) => blocks.address(),
        }
    }

    fn hcl(&self) -> String {
        match self {
            Resource::Data {
                name,
                input,
                trigger,
            } => format!(
                "resource \"terraform_data\" \"r{name}\" {{\n  input = {}\n  triggers_replace = {trigger}\n}}\n",
                input.hcl()
            ),
            Resource::Blocks(blocks) => blocks.hcl(),
        }
    }

    fn edit(&mut self, rng: &mut Rng) {
        match self {
            Resource::Data { input, .. } => input.rework(rng),
            Resource::Blocks(blocks) => blocks.edit(rng),
        }
    }
}

fn hcl(resources: &[Resource]) -> String {
    let mut text: String = resources.iter().map(Resource::hcl).collect();
    if matches!(resources[0], Resource::Blocks(_)) {
        text += &blocks::provider();
    }
    text
}

/// Generates resources and a state in which they exist. Only one seed in ten uses the Vault
/// provider, because it is slow to start.
fn set_up(trial: &mut Trial, seed: u64, release: &str, rng: &mut Rng) -> Vec<Resource> {
    if seed % 10 != 9 {
        let data = |name| Resource::Data {
            name,
            input: Value::with_list(rng),
            trigger: false,
        };
        let resources: Vec<_> = (0..5).map(data).collect();
        trial.set_up(&hcl(&resources));
        trial.apply(release);
        return resources;
    }
    let resources: Vec<_> = Blocks::one_of_each_kind(rng)
        .into_iter()
        .map(Resource::Blocks)
        .collect();
    trial.set_up(&hcl(&resources));
    let plugins = crate::installed("terraform-provider-vault-5.9.0/plugins");
    trial.succeed(release, &format!("init '-plugin-dir={plugins}'"));
    trial.succeed(release, "plan -out=saved");
    let plan = serde_json::from_str(&trial.plan_json("first", release)).unwrap();
    trial.state = Some(blocks::state_after(&plan));
    resources
}

/// One plan in each format that tflogdiff reads.
struct Plan {
    printed: String,
    document: Json,
    /// Its text, its JSON, and a snapshot of each.
    forms: [(&'static str, Log); 4],
}

impl Plan {
    fn new(trial: &Trial, name: &str, resources: &[Resource], release: &str) -> Plan {
        let printed = trial.run(name, &hcl(resources), release, Capture::PLAIN);
        let document = trial.plan_json(name, release);
        let [text, json] = [&printed, &document].map(|log| read(log).unwrap());
        let [stored_text, stored_json] = [&text, &json].map(|log| read(&log.snapshot()).unwrap());
        Plan {
            printed,
            document: serde_json::from_str(&document).unwrap(),
            forms: [
                ("text", text),
                ("JSON", json),
                ("stored text", stored_text),
                ("stored JSON", stored_json),
            ],
        }
    }

    fn change(&self, address: &str) -> &Json {
        let mut changes = self.document["resource_changes"].as_array().unwrap().iter();
        &changes.find(|it| it["address"] == address).unwrap()["change"]
    }

    fn new_value(&self, address: &str) -> &Json {
        &self.change(address)["after"]
    }

    /// The new value without the content of its sensitive parts, which no text shows. `output` is
    /// left out, since it only follows `input`.
    fn public_value(&self, address: &str) -> Json {
        let change = self.change(address);
        let mut value = without_sensitive(&change["after"], &change["after_sensitive"]);
        value.as_object_mut().unwrap().remove("output");
        value
    }

    /// Whether the new value differs from `other`'s only in parts that this plan's text hides.
    fn hides_difference_from(&self, other: &Plan, address: &str) -> bool {
        let hidden = oracle::hidden_by_old_secrets(&self.forms[0].1.snapshot(), address);
        let [own, other] = [self, other].map(|plan| {
            let mut value = plan.public_value(address);
            for pointer in &hidden {
                // A value that turns sensitive is a change that the text does show.
                if let Some(part) = value.pointer_mut(pointer).filter(|it| **it != SENSITIVE) {
                    part.take();
                }
            }
            value
        });
        own == other
    }

    /// The part of the plan's text that describes the resource.
    fn listing(&self, address: &str) -> Option<&str> {
        let (_, rest) = self.printed.split_once(&format!("\n  # {address} "))?;
        Some(rest.split_once("\n    }\n")?.0)
    }
}

/// The JSON report, or `None` if the logs are the same.
fn difference(good: &Log, bad: &Log) -> Option<Json> {
    let report = tflogdiff::compare(good, bad).unwrap();
    if report.verdict() == Verdict::Same {
        return None;
    }
    serde_json::from_str(&report.render(Format::Json)).ok()
}

fn false_alarms(plan: &Plan, by_other_tool: &Log) -> Vec<String> {
    let mut misses = oracle::disagreements(&plan.forms[0].1.snapshot(), &plan.document);
    for (name, good) in &plan.forms {
        let own = plan.forms[..2].iter().map(|(name, log)| (*name, log));
        for (other, bad) in own.chain([("the other tool's text", by_other_tool)]) {
            if let Some(report) = difference(good, bad) {
                misses.push(format!("{name} against {other} is {}", told(&report)));
            }
        }
    }
    misses
}

fn without_nulls(value: &Json) -> Json {
    match value {
        Json::Array(items) => items.iter().map(without_nulls).collect(),
        Json::Object(fields) => {
            let set = fields.iter().filter(|(_, value)| !value.is_null());
            set.map(|(name, value)| (name.clone(), without_nulls(value)))
                .collect()
        }
        Json::String(text) if text.starts_with(['{', '[']) => serde_json::from_str(text)
            .map_or(value.clone(), |inner| {
                without_nulls(&inner).to_string().into()
            }),
        _ => value.clone(),
    }
}

fn without_sensitive(value: &Json, marks: &Json) -> Json {
    match value {
        _ if marks == true => SENSITIVE.into(),
        Json::Array(items) => {
            let items = items.iter().enumerate();
            items
                .map(|(index, item)| without_sensitive(item, &marks[index]))
                .collect()
        }
        Json::Object(fields) => fields
            .iter()
            .map(|(name, field)| (name.clone(), without_sensitive(field, &marks[name])))
            .collect(),
        _ => value.clone(),
    }
}

/// `not_compared` names only two examples of each kind, and then ends in ", ...)".
fn may_name(not_compared: &str, address: &str) -> bool {
    not_compared.contains(address) || not_compared.contains(", ...)")
}

fn admits_stored_secret(report: &Json, address: &str) -> bool {
    let mut entries = report["not_compared"]
        .as_array()
        .unwrap()
        .iter()
        .map(Json::to_string);
    entries.any(|it| it.contains("a snapshot does not hold them") && may_name(&it, address))
}

/// Describes each comparison that misses the change to the resource at `address`. `options` must
/// ignore every other resource.
fn unseen_changes(
    good: &Plan,
    bad: &Plan,
    traced: &Log,
    address: &str,
    options: &Options,
) -> Vec<String> {
    let is_printed_alike = good.listing(address) == bad.listing(address);
    // The text prints an object attribute that becomes null as removed. Only the JSON distinguishes
    // the two.
    let is_about_null =
        without_nulls(good.new_value(address)) == without_nulls(bad.new_value(address));
    let is_about_secret = good.public_value(address) == bad.public_value(address);
    let is_hidden_in_text = [
        good.hides_difference_from(bad, address),
        bad.hides_difference_from(good, address),
    ];
    // Some releases print an attribute that becomes "" as removed, and the plan's text does not say
    // which release printed it.
    let is_removed_or_empty = |text: &Plan, json: &Plan| {
        text.new_value(address)["input"].is_null() && json.new_value(address)["input"] == ""
    };
    let is_emptied = [
        is_removed_or_empty(good, bad),
        is_removed_or_empty(bad, good),
    ];
    // Those releases print the two plans alike, so only JSON against JSON can show the difference.
    let is_printed_as_removed = is_printed_alike && is_emptied.contains(&true);
    let mut misses = Vec::new();
    for (name, good) in &good.forms {
        let mut is_changed_in_text = false;
        let own = bad.forms[..2].iter().map(|(name, log)| (*name, log));
        for (other, bad) in own.chain([("text with TF_LOG", traced)]) {
            let report = options.compare(good, bad).unwrap();
            if report.verdict() != Verdict::Same {
                is_changed_in_text |= other == "text";
                continue;
            }
            let report: Json = serde_json::from_str(&report.render(Format::Json)).unwrap();
            let unsure = report["not_compared"].to_string();
            let is_admitted = may_name(&unsure, address);
            let holds_all = *name == "JSON" && other == "JSON";
            let is_across_forms = name.contains("JSON") != other.contains("JSON");
            let is_hidden = is_printed_alike
                || (is_about_null || is_hidden_in_text[usize::from(name.contains("JSON"))])
                    && is_across_forms
                || is_about_secret && *name == "stored JSON";
            let is_emptied = is_across_forms && is_emptied[usize::from(name.contains("JSON"))]
                || is_printed_as_removed && !(name.contains("JSON") && other.contains("JSON"));
            // A snapshot hides a plain value that is sensitive elsewhere in the plan.
            let is_stored_secret =
                name.starts_with("stored") && admits_stored_secret(&report, address);
            if other == "text with TF_LOG" && is_changed_in_text {
                misses.push(format!("TF_LOG hides the change at {address} from {name}"));
            } else if !is_emptied && !is_stored_secret && (holds_all || !is_hidden || !is_admitted)
            {
                misses.push(format!(
                    "{address} changed, and {name} against {other} is the same"
                ));
            }
        }
    }
    misses
}

fn try_seed(seed: u64) -> [Vec<String>; 2] {
    let rng = &mut Rng::with_seed(seed);
    let (tofu, terraform): (Vec<&str>, Vec<&str>) =
        RELEASES.iter().partition(|it| it.starts_with("tofu"));
    let mut releases = [pick(rng, &terraform), pick(rng, &tofu)];
    rng.shuffle(&mut releases);
    let [release, other_release] = releases;

    let mut trial = Trial::new(&[]);
    let mut resources = set_up(&mut trial, seed, release, rng);
    for resource in &mut resources {
        for _ in 0..rng.u8(1..4) {
            resource.edit(rng);
        }
        if let Resource::Data { trigger, .. } = resource {
            *trigger = rng.u8(..5) == 0;
        }
    }
    let good = Plan::new(&trial, "good", &resources, release);
    let again = trial.run("again", &hcl(&resources), other_release, Capture::PLAIN);
    let rerun = false_alarms(&good, &read(&again).unwrap());

    resources.iter_mut().for_each(|resource| resource.edit(rng));
    let bad = Plan::new(&trial, "bad", &resources, release);
    let capture = Capture {
        level: pick(rng, &["trace", "debug", "json"]),
        ..Capture::PLAIN
    };
    let traced = read(&trial.run("traced", &hcl(&resources), release, capture)).unwrap();
    let mut change = oracle::disagreements(&bad.forms[0].1.snapshot(), &bad.document);
    let addresses: Vec<_> = resources.iter().map(Resource::address).collect();
    for address in addresses
        .iter()
        .filter(|it| good.new_value(it) != bad.new_value(it))
    {
        let others = addresses.iter().filter(|other| *other != address);
        let options = others.fold(Options::default(), |options, other| options.ignore(other));
        change.extend(unseen_changes(&good, &bad, &traced, address, &options));
    }

    let misses = [rerun, change];
    trial.report(&format!("edits/{seed}"), &releases.join(" and "), &misses);
    misses
}

#[test]
fn random_edit_is_same_in_every_plan_format_and_a_further_edit_is_reported() {
    seeds::check("pairs of edits", 0..20, try_seed);
}
