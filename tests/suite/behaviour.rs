//! Tests differences other than a resource's planned values: provisioners, drift, actions, imports,
//! workspaces, backends, checks and `terraform test` results. Each test compares short made-up logs
//! and checks the verdict and the first difference.

use crate::logs::{DONE, answer, apply, cause, logged, planning, report};

fn during(lines: &str) -> String {
    apply("demo_thing.a", "", lines, DONE)
}

#[test]
fn reports_changed_provisioner_command_and_ignored_provisioner_failure() {
    let running = |script: &str| {
        format!("demo_thing.a (local-exec): Executing: [\"/bin/sh\" \"-c\" \"{script}\"]")
    };
    assert_eq!(
        answer(
            during(&running("deploy dev")),
            during(&running("deploy prod"))
        ),
        "changed at demo_thing.a: provisioner `local-exec[0]` changed: deploy dev → deploy prod"
    );
    let ignored = "\ndemo_thing.a (local-exec): refused\n@T [WARN]  Errors while provisioning demo_thing.a with \"local-exec\", but continuing as requested";
    let found = report(during(&running("x")), during(&(running("x") + ignored)));
    assert_eq!(
        found["divergence"]["summary"],
        "provisioner `local-exec` failed in the bad run, which carried on"
    );
    assert_eq!(found["divergence"]["detail"][0], "refused");
}

#[test]
fn reports_drift_from_plan_text_json_output_and_trace_log() {
    let quiet = "No changes. Your infrastructure still matches the configuration.\n";
    let drifted = |how: &str, line: &str| {
        format!(
            "Note: Objects have changed outside of Terraform\n  # a_b.c {how}\n  ~ resource \"a_b\" \"c\" {{\n{line}\n    }}\nThis is a refresh-only plan\n"
        )
    };
    assert_eq!(
        answer(quiet, drifted("has been deleted", "- id = \"c\" -> null")),
        "changed at a_b.c: outside Terraform: unchanged → deleted"
    );
    let scaled = |size: u8| drifted("has changed", &format!("~ size = 1 -> {size}"));
    assert_eq!(
        answer(quiet, scaled(2)),
        "changed at a_b.c: `size` changed outside Terraform in the bad run: 1 → 2"
    );
    assert_eq!(
        answer(scaled(2), scaled(3)),
        "changed at a_b.c: outside Terraform, `size` changed: 2 → 3"
    );

    let message =
        |rest: &str| format!("{{\"@message\":\"\",\"@module\":\"terraform.ui\",{rest}}}\n");
    let summary = message(r#""type":"change_summary","changes":{"operation":"plan"}"#);
    let gone = message(
        r#""type":"resource_drift","change":{"action":"delete","resource":{"addr":"a_b.c"}}"#,
    );
    assert!(answer(&summary, gone + &summary).starts_with("changed at a_b.c"));

    let traced = |verb: &str| {
        let write = |verb| {
            format!(
                "[TRACE] NodeAbstractResouceInstance.writeResourceInstanceState: {verb} state object for a_b.c\n"
            )
        };
        let walk = format!(
            "[DEBUG] Starting graph walk: walkPlan\n{}{}[INFO] backend/local: plan operation completed",
            write("writing"),
            write(verb)
        );
        logged("1.9.8", "plan -refresh-only", &walk)
    };
    assert!(answer(traced("writing"), traced("removing")).starts_with("changed at a_b.c"));
}

#[test]
fn reports_new_action_block_and_changed_action_argument() {
    let invoking = |command: &str| {
        let action = format!(
            "    action \"demo_run\" \"x\" {{\n        config {{\n            command = \"{command}\"\n        }}\n    }}\n\nPlan: "
        );
        planning("").replace("Plan: ", &action)
    };
    assert_eq!(
        answer(invoking("ls"), invoking("rm")),
        "changed at action.demo_run.x: `config[0].command` changed: ls → rm"
    );
    assert_eq!(
        answer(planning(""), invoking("ls")),
        "changed at action.demo_run.x: planned action: no change → invoke"
    );
}

#[test]
fn replacement_that_keeps_the_old_object_differs_from_one_that_destroys_it() {
    let replacing = |sign: &str| {
        format!(
            "  # a_b.c must be replaced\n{sign} resource \"a_b\" \"c\" {{\n    }}\nPlan: 1 to add"
        )
    };
    assert_eq!(
        answer(replacing("+/-"), replacing("+/.")),
        "changed at a_b.c: planned action: replace → replace (keep the old)"
    );
}

#[test]
fn reports_changed_import_id_workspace_and_backend() {
    let importing = |id: &str| {
        during(&format!(
            "demo_thing.b: Preparing import... [id={id}]\ndemo_thing.b: Refreshing state... [id={id}]"
        ))
    };
    assert_eq!(
        answer(importing("0a1b2c3d4e"), importing("9f8e7d6c5b")),
        "changed at demo_thing.b: imports another object: 0a1b2c3d4e → 9f8e7d6c5b"
    );
    let selected =
        |name: &str| logged("1.9.8", &format!("workspace select {name}"), "") + &planning("");
    assert_eq!(
        answer(selected("dev"), selected("prod")),
        "changed at -: another workspace: dev → prod"
    );
    let backend = |kind: &str| {
        during(&format!(
            "@T [TRACE] Meta.Backend: instantiated backend of type {kind}"
        ))
    };
    assert_eq!(
        answer(backend("*s3.Backend"), backend("<nil>")),
        "changed at -: another backend: s3 → local"
    );
}

#[test]
fn reports_second_failed_check_and_matches_compact_warnings_to_full_ones() {
    let failed = |name: &str| {
        format!(
            "Warning: Check block assertion failed\n\n  on main.tf line 3, in check \"{name}\":\n   3: x\n\nNo {name}.\n\n"
        )
    };
    let found = report(
        during(&failed("budget")),
        during(&(failed("budget") + &failed("health"))),
    );
    assert_eq!(
        (
            &found["divergence"]["vertex"],
            &found["divergence"]["detail"][0]
        ),
        (&"check.health".into(), &"No health.".into())
    );
    let compact = "Warnings:\n\n- Check block assertion failed\n  on main.tf line 3\n\nTo see the full warning notes, run Terraform without -compact-warnings.";
    assert_eq!(answer(during(&failed("budget")), during(compact)), "same");
}

#[test]
fn a_check_that_fails_in_more_module_instances_differs_but_not_one_that_fails_again_in_the_apply() {
    let failed = "Warning: Check block assertion failed\n\n  on m/main.tf line 3, in check \"up\":\n   3: x\n\nDown.\n\n";
    let (once, twice) = (during(failed), during(&failed.repeat(2)));
    assert!(answer(&once, &twice).starts_with("changed at check.up"));
    let in_both_walks = once.replace("to destroy.\n", &format!("to destroy.\n\n{failed}"));
    assert_eq!(answer(&once, in_both_walks), "same");
    let format_2 = crate::logs::read(&once)
        .snapshot()
        .replace("format = 3", "format = 2");
    assert_eq!(answer(format_2, twice), "same");
}

#[test]
fn the_part_of_a_long_error_that_is_left_out_is_listed_as_not_compared() {
    for (detail, is_listed) in [
        ("line\n".repeat(300), false),
        ("line\n".repeat(500), true),
        ("word ".repeat(4000), true),
    ] {
        let log = format!(
            "a_b.c: Creating...\n\nError: failed\n\n  with a_b.c,\n  on main.tf line 2:\n\n{detail}\n"
        );
        let not_compared = report(&log, &log)["not_compared"].to_string();
        assert_eq!(not_compared.contains("part of an error"), is_listed);
    }
}

#[test]
fn reports_planned_value_that_the_provider_overrides() {
    let warning = "@P Creating\n@T [WARN]  Provider \"demo\" produced an unexpected new value for demo_thing.a, but we are tolerating it.\n      - .";
    let warned = |problem: &str| during(&format!("{warning}{problem}\n@T [DEBUG] done"));
    assert_eq!(
        answer(
            warned("tags: was null, but now cty.MapValEmpty(cty.String)"),
            warned("ttl: was cty.NumberIntVal(4), but now cty.NumberIntVal(15)")
        ),
        "changed at demo_thing.a: `ttl` was overridden by the provider in the bad run: 4 → 15"
    );
}

#[test]
fn debug_log_alone_shows_that_a_plan_now_has_changes() {
    let plan = |line: &str| {
        logged(
            "1.9.8",
            "plan",
            &format!(
                "[DEBUG] Starting graph walk: walkPlan\n[DEBUG] {line}\n[INFO] backend/local: plan operation completed"
            ),
        )
    };
    assert_eq!(
        answer(
            plan("no planned changes, skipping apply graph check"),
            plan("building apply graph to check for errors")
        ),
        "changed at -: the plan has changes: no → yes"
    );
}

#[test]
fn terraform_test_reports_the_run_block_that_failed_or_did_not_run() {
    let suite = |runs: &str, end: &str| {
        format!(
            "main.tftest.hcl... in progress\n  run \"a\"... pass\n{runs}{end}! 1 passed, 0 failed.\n"
        )
    };
    let both = suite("  run \"b\"... pass\n", "Success");
    assert_eq!(
        answer(&both, suite("", "Success")),
        "changed at run.b: the test's result in main.tftest.hcl: pass → not run"
    );
    let error = "  run \"b\"... fail\n\nError: Test assertion failed\n\n  on main.tftest.hcl line 2, in run \"b\":\n   2: x\n\n";
    assert_eq!(
        answer(&both, suite(error, "Failure")),
        "regressed at run.b: Test assertion failed"
    );

    let traced = |last: &str| {
        let expected = "[DEBUG] TestSuiteRunner: found 1 files with 1 run blocks\n[ERROR] vertex \"var.x\" error: Invalid value";
        logged(
            "1.11.2",
            "test",
            &format!(
                "{expected}\n[TRACE] EvalContext.Evaluate for run.a\n[TRACE] EvalContext.Evaluate: test assertion {last} for run.a assertion 0"
            ),
        )
    };
    assert_eq!(
        (cause(traced("succeeded")), cause(traced("failed"))),
        (
            "succeeded at -: -".into(),
            "failed at run.a: Test assertion failed".into()
        )
    );
}

#[test]
fn changed_digest_downstream_of_random_pet_differs_only_if_the_pet_is_the_same() {
    let plan = |suffix: &str, digest: &str| {
        let refreshed = format!(
            "Starting graph walk: walkPlan\nrandom_pet.p: Refreshing state... [id={suffix}]"
        );
        let log = planning(&format!(
            "      + image = \"{digest}\"\n      + layers = [\n          + \"{digest}\",\n        ]"
        ));
        log.replace("references: []", "references: [random_pet.p (expand)]")
            .replace("Starting graph walk: walkPlan", &refreshed)
    };
    let (old, new) = (
        "9f86d081884c7d659a2feaa0c55ad015",
        "2c26b46b68ffc68ff99b453c1d304134",
    );
    let found = crate::logs::report(plan("calm-owl", old), plan("calm-owl", new));
    assert_eq!(
        (
            &found["verdict"],
            found["findings"].as_array().unwrap().len()
        ),
        (&"changed".into(), 2)
    );
    let doubted = crate::logs::report(plan("calm-owl", old), plan("bold-elk", new));
    assert_eq!(doubted["verdict"], "same");
    assert!(
        doubted["findings"][0]["summary"]
            .as_str()
            .unwrap()
            .contains("different states"),
        "{doubted}"
    );
}

#[test]
fn numeric_output_is_same_with_and_without_tf_log_and_differs_when_changed() {
    let output = "\n\nOutputs:\n\nbytes = 1073741824\n";
    let logged = apply("demo_thing.a", "", "", &format!("{DONE}{output}"))
        .replace("references: []", "references: [var.name]");
    let terminal: String = logged
        .lines()
        .filter(|line| !line.starts_with("2024"))
        .map(|line| format!("{line}\n"))
        .collect();
    assert_eq!(answer(&logged, &terminal), "same");
    assert!(
        answer(&logged, logged.replace("1073741824", "2147483648"))
            .starts_with("changed at output.bytes")
    );
}

#[test]
fn a_failed_provisioners_last_line_keeps_the_id_that_it_names() {
    let provisioning = |id: &str| {
        let lines = format!(
            "demo_thing.a: Refreshing state... [id={id}]
demo_thing.a (local-exec): cannot drain [id={id}]
@T [WARN]  Errors while provisioning demo_thing.a with \"local-exec\", but continuing as requested in configuration
"
        );
        crate::logs::apply("demo_thing.a", "", &lines, crate::logs::DONE)
    };
    let snapshot = crate::logs::read(provisioning("web-blue")).snapshot();
    assert!(
        snapshot.contains("cannot drain [id=web-blue]"),
        "{snapshot}"
    );
}
