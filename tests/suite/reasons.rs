//! Tests the explanation of why a resource changes: the reason that the plan prints, and the chain
//! of dependencies that leads back to the original edit. The made-up plans share one dependency
//! graph, `EDGES`.

use serde_json::Value;
use tflogdiff::{Format, Log};

use crate::common::Folder;
use crate::logs::{logged, read, report, shown};

const QUIET: &str = "No changes. Your infrastructure matches the configuration.";

/// The dependency graph: each block, and the blocks that it refers to.
const EDGES: [(&str, &str); 9] = [
    (
        "module.app.demo_dns.name (expand)",
        "module.app.demo_host.vm (expand)",
    ),
    (
        "demo_pool.pool (expand)",
        "terraform_data.network (expand) terraform_data.other (expand) var.size",
    ),
    ("terraform_data.network (expand)", ""),
    ("terraform_data.other (expand)", ""),
    ("module.zone (expand)", "terraform_data.network (expand)"),
    ("module.zone.data.external.zone (expand)", ""),
    (
        "module.zone.output.name (expand)",
        "module.zone.data.external.zone (expand)",
    ),
    ("local.zone (expand)", "module.zone.output.name (expand)"),
    ("demo_dns.dns (expand)", "local.zone (expand)"),
];

fn plan(arguments: &str, changes: &str) -> String {
    let edges = EDGES
        .map(|(from, to)| format!("[DEBUG] ReferenceTransformer: {from:?} references: [{to}]\n"))
        .concat();
    let printed = match changes {
        QUIET => QUIET.to_owned(),
        _ => format!(
            "Terraform will perform the following actions:\n\n{changes}\n\nPlan: 0 to add, 0 to change, 0 to destroy."
        ),
    };
    let walk = "[DEBUG] Building and walking plan graph for NormalMode";
    logged(
        "1.9.8",
        arguments,
        &format!("{walk}\n{edges}[DEBUG] Starting graph walk: walkPlan\n{printed}\n"),
    )
}

fn change(heading: &str, sign: &str, body: &str) -> String {
    let kind = if heading.contains("data.external") {
        "data"
    } else {
        "resource"
    };
    format!("  # {heading}\n{sign} {kind} \"a\" \"b\" {{\n      {body}\n    }}\n\n")
}

/// A plan in which updating `terraform_data.network` defers a data source in a module that depends
/// on it. The data source's unknown result forces the replacement of two DNS records.
fn deferred() -> String {
    let dns = |key| {
        change(
            &format!("demo_dns.dns[{key}] must be replaced"),
            "-/+",
            "~ zone = \"a\" -> (known after apply) # forces replacement",
        )
    };
    let changes = [
        dns(0),
        dns(1),
        change(
            "module.zone.data.external.zone will be read during apply",
            " <=",
            "+ result = (known after apply)",
        ),
        change(
            "terraform_data.network will be updated in-place",
            "  ~",
            "~ owner = \"ann\" -> \"bob\"",
        ),
    ];
    plan("plan", &changes.concat())
}

const CHAIN: &str = "demo_dns.dns[*] (2) are replaced: zone is unknown ← module.zone.data.external.zone is read at apply \
                     ← terraform_data.network is updated (owner)";

fn because(finding: &Value) -> Vec<String> {
    let told = |reason: &Value| {
        format!(
            "{} {}",
            reason["kind"].as_str().unwrap(),
            reason["subject"].as_str().unwrap()
        )
    };
    finding["because"]
        .as_array()
        .unwrap()
        .iter()
        .map(told)
        .collect()
}

fn on_one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn reads_each_reason_that_a_plan_prints_for_an_action() {
    let id = "~ id = \"a\" -> (known after apply)";
    let rows = [
        (
            "plan",
            " must be replaced",
            "-/+",
            "~ size = 1 -> 2 # forces replacement",
            "forces_replacement size",
        ),
        (
            "plan",
            " is tainted, so must be replaced",
            "-/+",
            id,
            "tainted terraform_data.other",
        ),
        (
            "plan -replace=terraform_data.other",
            " will be replaced, as requested",
            "-/+",
            id,
            "requested -replace",
        ),
        (
            "plan",
            " will be replaced due to changes in replace_triggered_by",
            "-/+",
            id,
            "requested replace_triggered_by",
        ),
        (
            "plan",
            " will be destroyed\n  # (because terraform_data.other is not in configuration)",
            "  -",
            "",
            "removed terraform_data.other",
        ),
        (
            "plan -destroy",
            " will be destroyed",
            "  -",
            "",
            "requested -destroy",
        ),
        (
            "plan",
            " will be updated in-place\n  # (moved from terraform_data.old)",
            "  ~",
            id,
            "moved terraform_data.old",
        ),
    ];
    for (arguments, heading, sign, body, reason) in rows {
        let log = plan(
            arguments,
            &change(&format!("terraform_data.other{heading}"), sign, body),
        );
        assert_eq!(
            because(&report(plan("plan", QUIET), &log)["divergence"]),
            [reason]
        );
        assert_eq!(because(&shown(&log)["changes"][0]), [reason]);
    }
}

#[test]
fn drift_is_the_reason_only_if_the_plan_reverts_the_drifted_attribute() {
    let after_drift_in = |attribute: &str| {
        let drift = change(
            "terraform_data.other has changed",
            "  ~",
            &format!("~ {attribute}"),
        );
        let log = plan(
            "plan",
            &change(
                "terraform_data.other will be updated in-place",
                "  ~",
                "~ size = 9 -> 1",
            ),
        );
        let log = log.replace(
            "Terraform will perform",
            &format!(
                "Note: Objects have changed outside of Terraform\n\n{drift}Terraform will perform"
            ),
        );
        because(&shown(log)["changes"][0])
    };
    assert_eq!(after_drift_in("size = 1 -> 9"), ["drift size"]);
    assert_eq!(after_drift_in("found_size = 1 -> 9"), ["drift found_size"]);
    assert_eq!(after_drift_in("etag = \"a\" -> \"b\""), [""; 0]);
}

#[test]
fn replacement_is_traced_through_a_module_and_a_deferred_read_to_its_cause() {
    let report = report(plan("plan", QUIET), deferred());
    assert_eq!(report["divergence"]["vertex"], "terraform_data.network");
    let findings = report["findings"].as_array().unwrap();
    let dns = findings
        .iter()
        .find(|finding| finding["vertex"] == "demo_dns.dns[0]")
        .unwrap();
    assert_eq!(dns["role"], "consequence");
    assert_eq!(
        because(dns),
        [
            "forces_replacement zone",
            "upstream module.zone.data.external.zone"
        ]
    );
    assert_eq!(dns["chain"][2]["vertex"], "terraform_data.network");
}

#[test]
fn chain_shared_by_two_instances_is_printed_once_from_logs_and_snapshots() {
    let (good, bad) = (read(plan("plan", QUIET)), read(deferred()));
    for good in [
        Log::read("good.snap", good.snapshot().as_bytes()).unwrap(),
        good,
    ] {
        let report = tflogdiff::compare(&good, &bad).unwrap();
        for format in [Format::Text, Format::Markdown, Format::Html] {
            let page = on_one_line(&report.render(format));
            assert_eq!(page.matches(CHAIN).count(), 1, "{format:?}: {page}");
        }
    }
    let stored = Log::read("bad.snap", bad.snapshot().as_bytes()).unwrap();
    assert!(
        on_one_line(
            &tflogdiff::compare(&read(plan("plan", QUIET)), &stored)
                .unwrap()
                .to_string()
        )
        .contains(CHAIN)
    );
}

#[test]
fn show_prints_the_chain_of_causes_and_the_vertex_flag_puts_it_first() {
    let folder = Folder::with(&[("plan.log", &deferred())]);
    assert!(on_one_line(&folder.run("show plan.log").stdout).contains(CHAIN));
    assert!(
        on_one_line(&folder.run("show plan.log --vertex demo_dns.dns").stdout).starts_with(CHAIN)
    );
}

#[test]
fn independent_edit_is_not_a_consequence_of_a_changed_dependency() {
    let edit = |vertex: &str, value: &str| {
        change(
            &format!("{vertex} will be updated in-place"),
            "  ~",
            &format!("~ ttl = \"x\" -> \"{value}\""),
        )
    };
    let report = report(
        plan("plan", QUIET),
        plan(
            "plan",
            &(edit("terraform_data.network", "one") + &edit("demo_dns.dns", "two")),
        ),
    );
    let roles: Vec<_> = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| finding["role"].as_str().unwrap())
        .collect();
    assert_eq!(roles, ["cause", "change"]);
}

#[test]
fn terminal_output_without_dependencies_suggests_tf_log_debug() {
    let terminal: String = deferred()
        .lines()
        .filter(|line| !line.starts_with("2024"))
        .map(|line| format!("{line}\n"))
        .collect();
    let dns = &shown(terminal)["changes"][0];
    assert_eq!(because(dns), ["forces_replacement zone"]);
    assert!(
        dns["remark"].as_str().unwrap().contains("TF_LOG=debug"),
        "{dns}"
    );
}

#[test]
fn unexplained_change_is_blamed_on_the_terraform_version_only_if_that_differs() {
    let with = |body: &str| {
        plan(
            "plan",
            &change("terraform_data.other will be created", "  +", body),
        )
    };
    let upgraded = with("+ size = 2").replace("1.9.8", "1.9.9");
    assert_eq!(
        because(&report(with("+ size = 1"), upgraded)["divergence"]),
        ["version terraform"]
    );
    assert_eq!(
        because(&report(with("+ size = 1"), with("+ size = 2"))["divergence"]),
        [""; 0]
    );
}

fn update(vertex: &str, body: &str) -> String {
    change(&format!("{vertex} will be updated in-place"), "  ~", body)
}

/// The first line of `show --vertex`, which is the chain of causes.
fn chain(log: &str, vertex: &str) -> String {
    let shown = Folder::with(&[("log", log)])
        .run(&format!("show log --vertex '{vertex}'"))
        .stdout;
    shown.lines().next().unwrap().to_owned()
}

#[test]
fn chain_stays_in_its_module_instance_and_says_one_of_when_ambiguous() {
    let name = |key| {
        update(
            &format!("module.app[{key}].demo_dns.name"),
            "~ ip = \"a\" -> (known after apply)",
        )
    };
    let host = |key, own| {
        update(
            &format!("module.app[{key}].demo_host.vm[{own}]"),
            "~ size = 1 -> 2",
        )
    };
    let log = plan(
        "plan",
        &[name(0), name(1), host(0, 0), host(0, 1), host(1, 0)].concat(),
    );
    assert!(
        chain(&log, "module.app[1].demo_dns.name")
            .ends_with("← module.app[1].demo_host.vm[0] is updated (size)")
    );
    assert!(
        chain(&log, "module.app[0].demo_dns.name")
            .ends_with("← one of module.app[*].demo_host.vm[*] is updated (size)")
    );
}

#[test]
fn changed_value_is_traced_to_the_dependency_or_variable_that_holds_it() {
    let upstream = update("terraform_data.network", "~ name = \"a\" -> \"b\"")
        + &update("terraform_data.other", "~ name = \"old\" -> \"new\"");
    let pool = |body| {
        chain(
            &plan(
                "plan -var size=9",
                &(upstream.clone() + &update("demo_pool.pool", body)),
            ),
            "demo_pool.pool",
        )
    };
    assert!(
        pool("~ tag = \"x-old\" -> \"x-new\"")
            .ends_with("← terraform_data.other is updated (name)")
    );
    assert!(pool("~ most = 3 -> 9").ends_with("← var.size is set on the command line"));
    assert!(
        pool("~ most = 3 -> 90")
            .contains("(most); it also depends on terraform_data.network, which changes")
    );
    assert!(
        pool("~ key = (sensitive value)").contains("(key) ← perhaps as terraform_data.network")
    );
}

#[test]
fn consequence_of_a_second_change_names_that_change() {
    let both = deferred().replace(
        "\nPlan: ",
        "\n  # a_first.gone will be destroyed\n  - resource \"a_first\" \"gone\" {}\n\nPlan: ",
    );
    let report = tflogdiff::compare(&read(plan("plan", QUIET)), &read(both))
        .unwrap()
        .to_string();
    assert!(
        report.contains("demo_dns.dns[*] (2); follows from terraform_data.network"),
        "{report}"
    );
}

#[test]
fn opentofu_destroy_for_enabled_false_names_enabled_as_the_reason() {
    let heading = "c will be destroyed\n  # (because enabled is false)";
    let text = crate::gate::plan_of(&[(heading, "- size = 1 -> null")]);
    let json = serde_json::json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [{
        "address": "a_b.c", "action_reason": "delete_because_enabled_false",
        "change": {"actions": ["delete"], "before": {}, "after": null}}]});
    for plan in [text, json.to_string()] {
        let because = &report(QUIET, plan)["divergence"]["because"][0];
        assert_eq!(because["subject"], "enabled = true");
    }
}
