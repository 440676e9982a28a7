//! Tests values that the plan prints as `(sensitive value)` but a provider logs in full, under a
//! name that does not suggest a secret. The tests plant such values in made-up requests and errors,
//! and check that they are hidden in the output and that their changes are still reported.

use crate::common::Folder;
use crate::logs::{DONE, answer, apply, failing, logged};

const HIDING: &str = "+ name = \"kettle-one\"\n+ greeting = (sensitive value)";

/// A provider's records of one HTTP request for `demo_thing` and its response.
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

/// Runs the comparison, `show`, `normalize`, `snapshot save` and `scrub` on the log, and returns
/// all that they print or write.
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
fn sensitive_value_in_a_request_body_of_any_encoding_is_in_no_output() {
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
fn response_shows_ids_statuses_and_planned_values_and_hides_other_text() {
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
fn request_of_a_resource_without_sensitive_attributes_is_shown() {
    let log = creating("+ name = \"kettle-one\"", r#"{"salutation":"marmalade"}"#);
    let folder = Folder::with(&[("a.log", &log)]);
    folder
        .run("normalize a.log")
        .is(0, &["salutation=marmalade"]);
    folder.run("scrub a.log --check").is(0, &[]);
}

#[test]
fn error_that_quotes_a_sensitive_value_keeps_its_code_and_other_words() {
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
fn sensitive_phrase_wrapped_over_two_lines_of_an_error_is_redacted() {
    let during = exchange("POST", r#"{"motto":"plum orchard by the kiln"}"#, 422, "{}");
    let framed = "╷\n│ Error: refused\n│ \n│   with demo_thing.a,\n│   on main.tf line 2:\n│ \n\
                  │ The motto plum orchard\n│ by the kiln is taken.\n╵\n";
    let outputs = all_outputs(&apply("demo_thing.a", HIDING, &during, framed));
    assert_hidden(&outputs, "orchard");
    assert_hidden(&outputs, "kiln");
    assert!(outputs.contains("is taken."));
}

#[test]
fn changed_sensitive_request_value_is_reported_without_being_shown() {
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
fn request_is_redacted_if_the_plan_hides_a_block_or_unchanged_attributes() {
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
fn sensitive_tag_is_redacted_in_tags_all() {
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
fn refresh_response_of_an_unchanged_resource_shows_its_status_and_hides_free_text() {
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
fn without_a_plan_scrub_replaces_free_text_with_stable_pseudonyms() {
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
fn error_of_a_suppressed_provisioner_hides_its_arguments_and_keeps_its_message() {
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
fn failed_suppressed_provisioners_with_different_arguments_differ() {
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
fn api_key_wrapped_onto_the_line_after_its_header_name_is_redacted() {
    let ending = "\nError: local-exec provisioner error\n\n  with demo_thing.a,\n  on main.tf line 2:\n\n\
        Error running command 'curl -H 'X-Api-Key:\nTg5wNc8YhE3rUk7bMq' https://example.com': exit status 1.\n";
    assert_hidden(
        &all_outputs(&apply("demo_thing.a", "", "", ending)),
        "Tg5wNc8Y",
    );
}

#[test]
fn non_secret_setting_with_a_secret_like_name_is_stored_and_compared() {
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
