//! A value that Terraform hides stays hidden, though a provider logs it under an ordinary name.

use crate::common::Folder;
use crate::logs::{DONE, answer, apply, failing, logged};

const HIDING: &str = "+ name = \"kettle-one\"\n+ greeting = (sensitive value)";

/// A request for `demo_thing`, and its answer.
fn exchange(method: &str, request: &str, status: u16, response: &str) -> String {
    let [request, response] = [request, response].map(|body| body.replace('"', "\\\""));
    let tail = "tf_resource_type=demo_thing tf_http_trans_id=1 timestamp=@T";
    format!(
        "@P Sending HTTP Request: tf_http_req_method={method} tf_http_req_uri=/things tf_http_req_body=\"{request}\" {tail}\n\
         @P Received HTTP Response: tf_http_res_status_code={status} tf_http_res_body=\"{response}\" {tail}"
    )
}

fn creating(plan: &str, request: &str) -> String {
    apply(
        "demo_thing.a",
        plan,
        &exchange("POST", request, 200, request),
        DONE,
    )
}

/// Everything that any command prints or writes about a log.
fn all_outputs(log: &str) -> String {
    let folder = Folder::with(&[
        ("a.log", log),
        ("b.log", &apply("demo_thing.a", "", "", DONE)),
    ]);
    let commands = [
        "b.log a.log --strict",
        "b.log a.log --format json",
        "b.log a.log --format html",
        "show a.log",
        "show a.log --vertex demo_thing.a",
        "normalize a.log",
        "snapshot save a.snap a.log",
        "scrub a.log -o out",
    ];
    let mut said = String::new();
    for command in commands {
        let output = folder.run(command);
        assert!(
            output.code < 2,
            "{command}: {}{}",
            output.stdout,
            output.stderr
        );
        said += &output.stdout;
    }
    said + &folder.read("a.snap") + &folder.read("out/a.log")
}

#[track_caller]
fn assert_hidden(outputs: &str, secret: &str) {
    assert_eq!(outputs.lines().find(|line| line.contains(secret)), None);
}

#[test]
fn a_hidden_value_is_in_no_output_however_the_request_holds_it() {
    for (request, secret) in [
        (
            r#"{"name":"kettle-one","salutation":"marmalade"}"#,
            "marmalade",
        ),
        (r#"{"greeting":"zq7"}"#, "\"zq7"),
        (r#"{"greeting":48151623}"#, "48151623"),
        (
            r#"{"policy":"{\"ExternalId\":\"plum-orchard\"}"}"#,
            "plum-orchard",
        ),
        (
            "Tags.member.1.Key=note&Tags.member.1.Value=plum+%26+orchard",
            "orchard",
        ),
        (
            "<Thing><Motto>plum &amp; orchard</Motto></Thing>",
            "orchard",
        ),
        (
            r#"{"values":"size: 2\nlicence: plum-orchard\n"}"#,
            "plum-orchard",
        ),
        (r#"{"script":"am9pbiBwbHVtLW9yY2hhcmQ="}"#, "am9pbiBwbHVt"),
    ] {
        assert_hidden(&all_outputs(&creating(HIDING, request)), secret);
    }
}

#[test]
fn what_the_plan_prints_and_ids_and_statuses_are_still_shown() {
    let response = r#"{"id":"thing-0a1b2c3d","title":"kettle-one","status":"provisioning","note":"marmalade"}"#;
    let log = apply(
        "demo_thing.a",
        HIDING,
        &exchange("POST", "{}", 200, response),
        DONE,
    );
    let shown = Folder::with(&[("a.log", &log)])
        .run("show a.log --vertex demo_thing.a")
        .is(0, &["thing-0a1b2c3d", "kettle-one", "provisioning"]);
    assert_hidden(&shown.stdout, "marmalade");
}

#[test]
fn a_request_of_a_resource_that_hides_nothing_is_shown() {
    let log = creating("+ name = \"kettle-one\"", r#"{"salutation":"marmalade"}"#);
    let folder = Folder::with(&[("a.log", &log)]);
    folder
        .run("normalize a.log")
        .is(0, &["salutation=marmalade"]);
    folder.run("scrub a.log --check").is(0, &[]);
}

#[test]
fn an_error_that_echoes_a_hidden_value_keeps_its_code_and_its_other_words() {
    let refusal = r#"{"code":"InvalidLicence","message":"marmalade is not valid here"}"#;
    let during = exchange("POST", r#"{"licence":"marmalade"}"#, 422, refusal);
    let log = apply(
        "demo_thing.a",
        HIDING,
        &during,
        &failing("marmalade is not valid here"),
    );
    let outputs = all_outputs(&log);
    assert_hidden(&outputs, "marmalade");
    assert!(
        outputs.contains("422 InvalidLicence") && outputs.contains("‹secret› is not valid here")
    );
}

#[test]
fn a_hidden_phrase_goes_though_an_error_wraps_inside_it() {
    let during = exchange("POST", r#"{"motto":"plum orchard by the kiln"}"#, 422, "{}");
    let framed = "╷\n│ Error: refused\n│ \n│   with demo_thing.a,\n│   on main.tf line 2:\n│ \n\
                  │ The motto plum orchard\n│ by the kiln is taken.\n╵\n";
    let outputs = all_outputs(&apply("demo_thing.a", HIDING, &during, framed));
    assert_hidden(&outputs, "orchard");
    assert_hidden(&outputs, "kiln");
    assert!(outputs.contains("is taken."));
}

#[test]
fn a_hidden_value_that_changes_is_changed_and_a_rerun_is_the_same() {
    let tagged = |word: &str| creating(HIDING, &format!(r#"{{"salutation":"{word}"}}"#));
    let untagged = |word: &str| tagged(word).replace(" tf_resource_type=demo_thing", "");
    for log in [&tagged as &dyn Fn(&str) -> String, &untagged] {
        assert_eq!(answer(log("marmalade"), log("marmalade")), "same");
        let changed = answer(log("marmalade"), log("gooseberry"));
        assert!(
            changed.starts_with("changed") && changed.contains("salutation"),
            "{changed}"
        );
        assert!(!changed.contains("marmalade") && !changed.contains("gooseberry"));
    }
}

#[test]
fn a_sensitive_block_and_an_updates_unchanged_attributes_count_as_hidden() {
    let request = r#"{"salutation":"marmalade"}"#;
    let block = "+ login {\n# At least one attribute in this block is (or was) sensitive,\n# so its contents will not be displayed.\n}";
    assert_hidden(&all_outputs(&creating(block, request)), "marmalade");

    let update = creating(
        "~ size = 1 -> 2\n# (3 unchanged attributes hidden)",
        request,
    )
    .replace("will be created", "will be updated in-place")
    .replace("+ resource", "~ resource")
    .replace("1 to add, 0 to change", "0 to add, 1 to change");
    assert_hidden(&all_outputs(&update), "marmalade");
}

#[test]
fn a_computed_copy_of_a_sensitive_attribute_is_hidden_in_the_plan() {
    let plan = "+ tags = {\n+ \"note\" = (sensitive value)\n+ \"team\" = \"payments\"\n}\n\
                + tags_all = {\n+ \"note\" = \"marmalade\"\n+ \"team\" = \"payments\"\n}";
    let log = apply("aws_sns_topic.a", plan, "", "");
    let folder = Folder::with(&[("a.log", &log)]);
    let shown = folder
        .run("normalize a.log")
        .is(0, &["tags_all.team = payments"]);
    assert_hidden(&shown.stdout, "marmalade");
}

#[test]
fn the_refresh_of_a_resource_that_the_plan_leaves_out_shows_only_ids_and_statuses() {
    let response = r#"{"id":"thing-0a1b2c3d","status":"running","note":"marmalade"}"#;
    let records = format!(
        "[DEBUG] Starting graph walk: walkPlan\ndemo_thing.a: Refreshing state... [id=thing-0a1b2c3d]\n{}\n\n\
         No changes. Your infrastructure matches the configuration.",
        provider_records(&exchange("GET", "", 200, response))
    );
    let shown = Folder::with(&[("a.log", &logged("1.9.8", "plan", &records))])
        .run("show a.log --vertex demo_thing.a")
        .is(0, &["running"]);
    assert_hidden(&shown.stdout, "marmalade");
}

fn provider_records(records: &str) -> String {
    records
        .replace("@P", "[DEBUG] provider.terraform-provider-demo_v1.0.0:")
        .replace("@T", crate::logs::TIME)
}

#[test]
fn with_no_plan_scrub_gives_free_text_stable_pseudonyms_and_keeps_the_rest() {
    let log = |word: &str| {
        let request =
            format!(r#"{{"salutation":"{word}","type":"Standard","motto":"plum orchard"}}"#);
        let response = r#"{"id":"thing-0a1b2c3d","status":"provisioning"}"#;
        let records = format!(
            "[DEBUG] UpgradeResourceState: ignoring dynamic block: map[string]interface {{}}{{\"type\":\"string\", \"value\":\"dumped-S3CR3T\"}}\n\
             [TRACE] provider.terraform-provider-demo_v1.0.0: Calling provider defined type-based SemanticEquals: tf_value_type=\"\\\"traced-S3CR3T\\\"\" @module=sdk.framework\n\
             [DEBUG] Starting graph walk: walkApply\n[DEBUG] demo_thing.a: applying the planned Create change\n\
             [DEBUG] provider.terraform-provider-demo_v1.0.0: X-Partner: header-S3CR3T\n{}",
            provider_records(&exchange("POST", &request, 200, response))
        );
        logged("1.9.8", "apply", &records)
    };
    let (first, other) = (log("marmalade"), log("gooseberry"));
    let folder = Folder::with(&[("a.log", &first), ("b.log", &first), ("c.log", &other)]);
    folder
        .run("scrub a.log --check")
        .is(1, &["nothing shows to be public"]);
    folder.run("scrub a.log b.log c.log -o out").is(0, &[]);
    let copy = folder.read("out/a.log");
    for private in ["marmalade", "orchard", "S3CR3T"] {
        assert_hidden(&copy, private);
    }
    for public in ["Standard", "thing-0a1b2c3d", "provisioning", "salutation"] {
        assert!(copy.contains(public), "{copy}");
    }
    assert_eq!(copy, folder.read("out/b.log"));
    folder
        .run("out/a.log out/c.log")
        .is(1, &["`salutation` changed: anon"]);
    folder.run("scrub out/a.log --check").is(0, &[]);
}

#[test]
fn a_suppressed_commands_arguments_go_and_its_message_stays() {
    let ending = "demo_thing.a (local-exec): (output suppressed due to sensitive value in config)\n\n\
        Error: local-exec provisioner error\n\n  with demo_thing.a,\n  on main.tf line 2:\n\n\
        Error running command 'enrol --site=marmalade\n508d69afddc91ba0': exit status 1. Output: connection refused for plum7orchard\n";
    let outputs = all_outputs(&apply("demo_thing.a", "", "", ending));
    for secret in ["marmalade", "508d69af", "plum7orchard"] {
        assert_hidden(&outputs, secret);
    }
    assert!(outputs.contains("exit status 1. Output: connection refused for ‹secret›"));
}

#[test]
fn two_suppressed_commands_that_differ_in_an_argument_do_not_fail_alike() {
    let log = |site: &str| {
        let ending = format!(
            "demo_thing.a (local-exec): (output suppressed due to sensitive value in config)\n\n\
             Error: local-exec provisioner error\n\n  with demo_thing.a,\n  on main.tf line 2:\n\n\
             Error running command 'enrol {site}': exit status 1.\n"
        );
        apply("demo_thing.a", "", "", &ending)
    };
    assert_eq!(answer(log("marmalade"), log("marmalade")), "same");
    let changed = answer(log("marmalade"), log("gooseberry"));
    assert!(
        changed.starts_with("changed") && !changed.contains("gooseberry"),
        "{changed}"
    );
}

#[test]
fn a_named_secret_goes_though_an_error_wraps_after_its_name() {
    let ending = "\nError: local-exec provisioner error\n\n  with demo_thing.a,\n  on main.tf line 2:\n\n\
        Error running command 'curl -H 'X-Api-Key:\nTg5wNc8YhE3rUk7bMq' https://example.com': exit status 1.\n";
    assert_hidden(
        &all_outputs(&apply("demo_thing.a", "", "", ending)),
        "Tg5wNc8Y",
    );
}

#[test]
fn a_setting_named_like_a_secret_is_stored_so_a_snapshot_sees_it_change() {
    for (name, old, new) in [
        ("token_period", "3600", "2592000"),
        ("authorization", "\"AWS_IAM\"", "\"none\""),
        (
            "\"token.actions.githubusercontent.com:sub\"",
            "\"repo:acme/app:ref:refs/heads/main\"",
            "\"repo:*\"",
        ),
        (
            "token_bound_cidrs",
            "[\n+ \"10.1.0.0/16\",\n]",
            "[\n+ \"0.0.0.0/0\",\n]",
        ),
        (
            "secret_permissions",
            "[\n+ \"Get\",\n]",
            "[\n+ \"Purge\",\n]",
        ),
        (
            "credentials",
            "\"arn:aws:iam::123456789012:role/read\"",
            "\"arn:aws:iam::123456789012:role/admin\"",
        ),
    ] {
        let log = |value| apply("demo_thing.a", &format!("+ {name} = {value}"), "", DONE);
        let folder = Folder::with(&[("good.log", &log(old)), ("bad.log", &log(new))]);
        folder.run("snapshot save good.snap good.log").is(0, &[]);
        assert!(!folder.read("good.snap").contains("‹secret›"), "{name}");
        let report = folder.run("good.snap bad.log").is(1, &["changed"]);
        assert_hidden(&report.stdout, "‹secret›");
    }
}
