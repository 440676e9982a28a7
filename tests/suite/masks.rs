//! Tests masking, which hides secrets and values that vary between runs, such as home folders and
//! generated names. The tests compare made-up logs, and check that a mask hides no real change and
//! that a value which cannot be compared is listed under `not_compared`.

use crate::gate::{failing_kinds, plan_of};
use crate::logs::{DONE, TIME, answer, apply, planning, read, report};

fn at_home(home: &str, attributes: &str) -> String {
    let search = format!(
        "[DEBUG] ignoring non-existing provider search directory {home}/.terraform.d/plugins\n{TIME} [DEBUG] Building"
    );
    planning(attributes).replace("[DEBUG] Building", &search)
}

#[test]
fn a_secret_differs_from_an_empty_a_null_or_a_plain_value_also_through_a_snapshot() {
    let with = |value: &str| planning(&format!("+ password = {value}"));
    let secret = with("\"plum-Tree-9x\"");
    for other in ["\"\"", "null", "[]"] {
        assert!(
            answer(&secret, with(other)).starts_with("changed"),
            "{other}"
        );
        assert!(
            answer(read(&secret).snapshot(), with(other)).starts_with("changed"),
            "{other}"
        );
    }
    assert!(answer(&secret, with("\"none\"")).starts_with("changed"));
}

#[test]
fn secrets_compared_against_a_snapshot_are_listed_as_not_compared() {
    let with = |value: &str| {
        planning(&format!(
            "+ password = \"{value}\"\n+ pin = (sensitive value)"
        ))
    };
    let report = report(read(with("plum-Tree-9x")).snapshot(), with("pear-Tree-7x"));
    assert_eq!(report["verdict"], "same");
    let unsure = report["not_compared"].to_string();
    assert!(
        unsure.contains("1 secret (demo_thing.a password): a snapshot does not hold them"),
        "{unsure}"
    );
    assert!(
        unsure.contains("1 sensitive value (demo_thing.a pin)"),
        "{unsure}"
    );
}

#[test]
fn paths_are_compared_under_one_home_folder_and_not_compared_under_two() {
    for (good, bad) in [
        (
            r#"+ v = "/home/a/staging/config""#,
            r#"+ v = "/home/a/production/config""#,
        ),
        (
            "+ v = [\n+ \"/home/a/x/base\",\n+ \"/home/a/x/prod\",\n]",
            "+ v = [\n+ \"/home/a/x/prod\",\n+ \"/home/a/x/base\",\n]",
        ),
        (
            "+ v = {\n+ \"/home/a/x/main\" = 1\n+ \"/home/a/y/main\" = 1\n}",
            "+ v = {\n+ \"/home/a/x/main\" = 1\n+ \"/home/a/y/main\" = 2\n}",
        ),
        (r#"+ v = "/home/a/x/src""#, "+ v = (known after apply)"),
    ] {
        assert!(
            answer(at_home("/home/a", good), at_home("/home/a", bad)).starts_with("changed"),
            "{bad}"
        );
    }
    let elsewhere = report(
        at_home("/home/a", r#"+ v = "/home/a/x/key""#),
        at_home("/ci", r#"+ v = "/ci/job/key""#),
    );
    assert_eq!(elsewhere["verdict"], "same");
    assert!(
        elsewhere["not_compared"]
            .to_string()
            .contains("1 path (demo_thing.a v)")
    );
}

#[test]
fn name_prefix_suffix_is_ignored_only_if_the_run_refreshed_that_object() {
    let pinned =
        |year: &str| planning(&format!("+ snapshot = \"db-{year}0304050607123400000001\""));
    assert!(answer(pinned("2021"), pinned("2022")).starts_with("changed"));
    let own = |year: &str| {
        let refresh = format!(
            "demo_db.b: Refreshing state... [id=db-{year}0304050607123400000001]\nTerraform will perform"
        );
        pinned(year).replace("Terraform will perform", &refresh)
    };
    assert_eq!(answer(own("2021"), own("2022")), "same");
}

#[test]
fn provisioner_command_ignores_only_values_that_its_dependencies_can_generate() {
    let run = |upstream: &str, command: &str| {
        let during = format!(
            "demo_thing.a: Provisioning with 'local-exec'...\ndemo_thing.a (local-exec): Executing: [\"/bin/sh\" \"-c\" \"{command}\"]"
        );
        let during = format!(
            "{upstream}: Creating...\n{upstream}: Creation complete after 0s [id=0a1b2c3d4e]\n{during}"
        );
        apply("demo_thing.a", "", &during, DONE).replace(
            "references: []",
            &format!("references: [{upstream} (expand)]"),
        )
    };
    for (upstream, good, bad, verdict) in [
        (
            "terraform_data.b",
            "ssh 10.0.0.5",
            "ssh 10.9.0.5",
            "changed",
        ),
        ("demo_host.b", "ssh 10.0.0.5", "ssh 10.9.0.5", "same"),
        (
            "tls_private_key.b",
            "play web.yml",
            "play db.yml",
            "changed",
        ),
        ("random_shuffle.b", "play web.yml", "play db.yml", "same"),
    ] {
        assert!(
            answer(run(upstream, good), run(upstream, bad)).starts_with(verdict),
            "{upstream}"
        );
    }
}

#[test]
fn replacement_from_another_old_value_to_unknown_is_same_but_fails_the_gate() {
    let [good, bad] = ["small", "large"].map(|old| {
        plan_of(&[(
            "c must be replaced",
            &format!("~ v = \"{old}\" -> (known after apply) # forces replacement"),
        )])
    });
    assert_eq!(answer(&good, &bad), "same");
    assert_eq!(failing_kinds(&read(&good).snapshot(), &bad), ["replace"]);
}

#[test]
fn value_equal_to_the_plan_json_timestamp_is_ignored() {
    let planned = |time: &str, value: &str| {
        let plan =
            crate::documents::update(serde_json::json!({}), serde_json::json!({"at": value}));
        plan.replace("\"planned", &format!("\"timestamp\":\"{time}\",\"planned"))
    };
    let [first, second] = ["2024-05-01T10:00:07Z", "2024-05-02T11:12:13Z"];
    assert_eq!(
        answer(planned(first, first), planned(second, second)),
        "same"
    );
    let pinned = planned(second, "2020-01-02T03:04:05Z");
    assert!(answer(planned(first, first), pinned).starts_with("changed"));
}

#[test]
fn an_imported_id_that_is_a_secret_is_compared_by_its_content() {
    let log = |id: &str| {
        format!("a_b.c: Preparing import... [id=AKIAS3CR3TS3CR3TS3C{id}]\n") + &plan_of(&[])
    };
    assert_eq!(answer(log("A"), log("A")), "same");
    assert_eq!(
        answer(log("A"), log("B")),
        "changed at a_b.c: imports another object: ‹secret› → ‹secret›"
    );
}
