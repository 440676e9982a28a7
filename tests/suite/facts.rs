//! Tests which differences between two runs are reported, and which are ignored because they vary
//! in every run, such as generated ids and timestamps. Each test compares made-up logs that differ
//! in one value, address or error.

use crate::logs::{DONE, TIME, answer, apply, failing, planning, report};

#[test]
fn reports_changed_attribute_of_any_type_at_any_depth() {
    for (good, bad, change) in [
        (
            "+ ports = [\n+ 80,\n+ 443,\n]",
            "+ ports = [\n+ 80,\n]",
            "`ports` changed: 80, 443 → 80",
        ),
        (
            "+ rule {\n+ port = 1\n}\n+ rule {\n+ port = 2\n}",
            "+ rule {\n+ port = 1\n}\n+ rule {\n+ port = 3\n}",
            "`rule[1].port` changed: 2 → 3",
        ),
        (
            "+ p = jsonencode(\n{\n+ Effect = \"Allow\"\n}\n)",
            "+ p = jsonencode(\n{\n+ Effect = \"Deny\"\n}\n)",
            "`p.Effect` changed: Allow → Deny",
        ),
        (
            "  + s = <<-EOT\n    a\n\n    b\n  EOT",
            "  + s = <<-EOT\n    a\n    b\n  EOT",
            "`s` changed",
        ),
        (
            "+ image = \"39d70d36-dc1d-49f3-9953-98df6bbf6304\"",
            "+ image = \"39d70d36-dc1d-49f3-9953-98df6bbf6305\"",
            "`image` changed: 39d70d36",
        ),
        (
            "+ role = \"arn:aws:iam::111111111111:role/x\"",
            "+ role = \"arn:aws:iam::222222222222:role/x\"",
            "`role` changed: arn:aws:iam::111111111111",
        ),
        (
            "+ expires = \"2030-01-01T00:00:00Z\"",
            "+ expires = \"2031-01-01T00:00:00Z\"",
            "`expires` changed",
        ),
        (
            "+ a = [\n+ \"x\",\n+ \"y\",\n]",
            "+ a = [\n+ \"x, y\",\n]",
            r#"`a` changed: ["x", "y"] → ["x, y"]"#,
        ),
        (
            "+ size = \"small\"",
            "+ size = (known after apply)",
            "`size` changed: small → ‹unknown›",
        ),
        (
            "+ tags = (known after apply)",
            "+ tags = {\n+ \"a\" = \"1\"\n}",
            "`tags.a` changed: ‹unknown› → 1",
        ),
        (
            "+ hook = (sensitive value)",
            "+ hook = \"abc\"",
            "`hook` changed: ‹sensitive› → abc",
        ),
        (
            "+ to = \"127.0.0.1:50051\"",
            "+ to = \"127.0.0.1:50052\"",
            "`to` changed",
        ),
        (
            "+ to = \"/home/bo/.ssh/key\"",
            "+ to = \"/root/.ssh/key\"",
            "`to` changed",
        ),
        (
            "+ at = \"2024-05-01T02:00:00Z\"",
            "+ at = \"2024-05-01T14:00:00Z\"",
            "`at` changed",
        ),
        (
            "+ a = 8080",
            "+ a = \"8080\"",
            r#"`a` changed: 8080 → "8080""#,
        ),
        (
            "+ a = [\n+ null,\n]",
            "+ a = [\n+ \"null\",\n]",
            r#"`a` changed: [null] → ["null"]"#,
        ),
        (
            "+ a = \"x\"",
            "  + a = <<-EOT\n    x\n  EOT",
            r#"`a` changed: "x" → "x\n""#,
        ),
        (
            "+ a = \"***@one\"",
            "+ a = \"***@two\"",
            "`a` changed: ***@one → ***@two",
        ),
        (
            "+ a = {\n+ \"b.c\" = 1\n}",
            "+ a = {\n+ b = {\n+ c = 1\n}\n}",
            "`a.b.c` added",
        ),
        (
            "+ password = \"one-secret\"",
            "+ password = \"two-secret\"",
            "`password` holds a secret that differs",
        ),
    ] {
        let answer = answer(planning(good), planning(bad));
        assert!(
            answer.starts_with(&format!("changed at demo_thing.a: {change}")),
            "{answer}"
        );
    }
}

#[test]
fn unknown_blocks_run_timestamps_and_ci_masked_values_are_same() {
    for (good, bad) in [
        (
            "+ at = (known after apply)",
            "+ at = \"2024-05-01T10:00:00Z\"",
        ),
        ("+ ttl (known after apply)", ""),
        (
            "+ at = \"2024-05-01T10:00:00Z\"",
            "+ at = \"2024-05-01T09:57:11Z\"",
        ),
        ("+ key = \"***\"", "+ key = \"scrubbed by CI\""),
    ] {
        assert_eq!(answer(planning(good), planning(bad)), "same", "{good}");
    }
}

#[test]
fn renaming_a_resource_or_adding_count_reports_which_address_it_replaces() {
    let named = |vertex: &str| apply(vertex, "+ a = 1", "", &DONE.replace("demo_thing.a", vertex));
    assert_eq!(
        answer(named("demo_thing.a"), named("demo_thing.a[0]")),
        "changed at demo_thing.a[0]: takes the place of demo_thing.a"
    );
    assert_eq!(
        answer(named("demo_thing.a"), named("demo_thing.b")),
        "changed at demo_thing.b: takes the place of demo_thing.a"
    );
}

#[test]
fn errors_that_differ_by_request_id_are_same_and_by_exit_status_are_not() {
    let failed = |summary: &str| apply("demo_thing.a", "", "", &failing(summary));
    assert_eq!(
        answer(
            failed("denied, RequestID: AbCdEfGh"),
            failed("denied, RequestID: ZyXwVuTs")
        ),
        "same"
    );
    assert_eq!(
        answer(failed("exit status 3"), failed("exit status 4")),
        "changed at demo_thing.a: exit status 4"
    );
}

#[test]
fn resources_that_fail_with_the_same_error_are_one_cause() {
    let errors: String = ["a", "b", "c"]
        .iter()
        .map(|name| failing("token expired").replace("thing.a", &format!("thing.{name}")))
        .collect();
    let report = report(planning(""), apply("demo_thing.a", "", "", &errors));
    assert_eq!(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["role"] == "cause")
            .count(),
        1
    );
    assert_eq!(
        report["divergence"]["alike"],
        serde_json::json!(["demo_thing.b", "demo_thing.c"])
    );
}

#[test]
fn removing_an_output_is_same_whatever_its_old_value() {
    let removing = |old: &str| {
        let changes = format!("0 to destroy.\n\nChanges to Outputs:\n  - port = {old} -> null\n");
        planning("").replace("0 to destroy.", &changes)
    };
    assert_eq!(answer(removing("18"), removing("21")), "same");
    assert_ne!(answer(planning(""), removing("21")), "same");
}

#[test]
fn reports_apply_cancelled_at_the_approval_prompt() {
    let declined = planning("")
        .split_inclusive("0 to destroy.\n")
        .next()
        .unwrap()
        .to_owned()
        + "\nApply cancelled.\n";
    assert_eq!(
        report(planning(""), declined)["divergence"]["summary"],
        "it was cancelled at the approval prompt"
    );
}

#[test]
fn for_each_key_has_generated_ids_masked_and_passwords_redacted() {
    let keyed = |key: &str, size: u8| {
        let vertex = format!("demo_thing.a[\"{key}\"]");
        let refresh = "demo_node.n: Refreshing state... [id=KEY]\nTerraform will perform the following actions:";
        format!("{refresh}\n  # {vertex} will be created\n  + resource \"demo_thing\" \"a\" {{\n + size = {size}\n }}\nPlan: 1 to add").replace("KEY", key)
    };
    assert_eq!(
        answer(keyed("i-0a1b2c3d4e", 1), keyed("i-9f8e7d6c5b", 1)),
        "same"
    );
    let secret = "https://me:hunter2@host/\u{202e}";
    assert_eq!(
        report(keyed(secret, 1), keyed(secret, 2))["divergence"]["vertex"],
        "demo_thing.a[\"https://me:‹secret›@host/\u{fffd}\"]"
    );
}

#[test]
fn path_difference_is_ignored_only_under_each_runs_own_home_folder() {
    let at = |home: &str, path: &str| {
        let search = format!(
            "[DEBUG] ignoring non-existing provider search directory {home}/.terraform.d/plugins\n{TIME} [DEBUG] Building"
        );
        planning(&format!("+ file = \"{path}\"")).replace("[DEBUG] Building", &search)
    };
    let elsewhere = report(
        at("/home/a", "/home/a/infra/key"),
        at("/var/ci", "/var/ci/job/7/key"),
    );
    assert_eq!(
        (&elsewhere["verdict"], &elsewhere["findings"][0]["role"]),
        (&"same".into(), &"note".into())
    );
    assert_eq!(
        answer(
            at("/home/a", "/root/.ssh/key"),
            at("/root", "/root/.ssh/key")
        ),
        "same"
    );
    assert!(
        answer(at("/home/a", "/home/a/key"), at("/home/a", "/home/ab/key")).starts_with("changed")
    );
}

#[test]
fn value_that_becomes_unknown_in_another_terraform_version_is_same() {
    let newer = planning("+ size = (known after apply)").replace("1.9.8", "1.10.0");
    assert_eq!(answer(planning("+ size = \"small\""), newer), "same");
}

#[test]
fn output_ignores_a_generated_id_and_compares_the_text_around_it() {
    let ending = |id: &str, value: &str| {
        let done =
            DONE.replace("id=a", &format!("id={id}")) + &format!("\nOutputs:\nurl = \"{value}\"");
        apply("demo_thing.a", "", "", &done).replace(
            "to destroy.\n",
            "to destroy.\nChanges to Outputs:\n  + url = (known after apply)\n",
        )
    };
    let good = ending("0a1b2c3d4e", "0a1b2c3d4e.db:5432");
    assert_eq!(
        answer(&good, ending("9f8e7d6c5b", "9f8e7d6c5b.db:5432")),
        "same"
    );
    assert!(
        answer(&good, ending("9f8e7d6c5b", "9f8e7d6c5b.db:6432"))
            .starts_with("changed at output.url")
    );
    assert_eq!(
        answer(ending("0a1b2c3d4e", "blue"), ending("9f8e7d6c5b", "green")),
        "same"
    );
}

#[test]
fn updated_heredoc_is_compared_by_both_its_old_and_new_text() {
    let edited = |old: &str, new: &str| {
        let heredoc = format!(
            "      ~ s = <<-EOT\n              - kept\n          - {old}\n          + {new}\n        EOT"
        );
        planning(&heredoc).replace("will be created", "will be updated in-place")
    };
    assert_eq!(
        report(edited("a", "b"), edited("a", "c"))["divergence"]["detail"],
        serde_json::json!(["- b", "+ c"])
    );
    assert_eq!(
        answer(edited("a", "b"), edited("x", "b")),
        "changed at demo_thing.a: `s (before)` changed"
    );
}

#[test]
fn value_that_quotes_a_creating_line_is_read_as_a_value() {
    let quoting = |size: u8| {
        planning(&format!(
            "{}      + size = {size}",
            "      + a = \"a_b.c: Creating...\"\n".repeat(6)
        ))
    };
    assert_eq!(
        answer(quoting(1), quoting(2)),
        "changed at demo_thing.a: `size` changed: 1 → 2"
    );
    assert!(
        crate::logs::read(quoting(1))
            .snapshot()
            .contains("'attribute a' = 'a_b.c: Creating...'")
    );
}

#[test]
fn heredoc_is_read_past_a_nested_eot() {
    let script = |last: &str| {
        planning(&format!(
            "      + script = <<-EOT\n            cat <<EOT\n            EOT\n            {last}\n        EOT"
        ))
    };
    assert_eq!(
        answer(script("ls"), script("rm")),
        "changed at demo_thing.a: `script` changed"
    );
}

#[test]
fn jsonencode_string_differs_from_an_object_with_the_same_content() {
    let (string, object) = (
        planning("+ input = jsonencode(\n{\n+ a = 1\n}\n)"),
        planning("+ input = {\n+ a = 1\n}"),
    );
    assert_eq!(
        answer(string, object),
        "changed at demo_thing.a: `input.(encoding)` removed: was JSON in a string"
    );
}

#[test]
fn targeted_plan_reports_a_new_data_source_and_instances_left_out() {
    let plan = |arguments: &str, vertices: &[&str]| {
        let graph: String = vertices
            .iter()
            .map(|it| format!("[DEBUG] ReferenceTransformer: \"{it}\" references: []\n"))
            .collect();
        let records = format!(
            "[DEBUG] Building and walking plan graph for NormalMode\n{graph}[DEBUG] Starting graph walk: walkPlan\n[INFO]  backend/local: plan operation completed"
        );
        crate::logs::logged("1.9.8", arguments, &records)
    };
    let targeted = |vertices| plan("plan -target=a_b.c", vertices);
    let added = answer(targeted(&["a_b.c"]), targeted(&["a_b.c", "data.a_b.new"]));
    assert_eq!(added, "changed at data.a_b.new: only in the bad run");
    let left_out = answer(
        plan("plan", &["a_b.c", "a_b.d[0]", "a_b.d[1]"]),
        targeted(&["a_b.c", "a_b.d"]),
    );
    assert_eq!(left_out, "changed at a_b.d[0]: only in the good run");
}
