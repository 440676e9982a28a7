//! Tests the root causes that reports find in requests, responses and the order of steps, and what
//! `show` lists from one log.

use serde_json::Value;

use crate::common::Folder;
use crate::gate::plan_of;
use crate::logs::{DONE, TIME, apply, failing, logged, read, report};

const RULE: &str = "-----------------------------------------------------";

/// One logged call. `request` is a method and a path, and may go on with header lines.
fn call(request: &str, sent: &str, status: u16, returned: &str) -> String {
    let (line, headers) = request.split_once('\n').unwrap_or((request, "Accept: */*"));
    let dumps = format!(
        "[DEBUG] Demo API Request Details:\n---[ REQUEST ]---\n{line} HTTP/1.1\nHost: api.example.test\n{headers}\n\n{sent}\n{RULE}\n\
         [DEBUG] Demo API Response Details:\n---[ RESPONSE ]---\nHTTP/1.1 {status} Said\nServer: demo\n\n{returned}\n{RULE}"
    );
    let dumps = dumps.replace("[DEBUG]", "2024/05/01 10:00:00 [DEBUG]");
    let relayed =
        |line| format!("{TIME} [DEBUG] provider.terraform-provider-demo_v1.0.0: {line}\n");
    dumps.lines().map(relayed).collect()
}

fn creating(calls: &[String], ending: &str) -> String {
    apply(
        "demo_thing.a",
        "      + name = \"web\"",
        &calls.concat(),
        ending,
    )
}

/// The divergence's reasons as "KIND SUBJECT".
fn because(good: &str, bad: &str) -> Vec<String> {
    let report = report(good, bad);
    let reasons = report["divergence"]["because"].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    reasons
        .map(|it| format!("{} {}", text(&it["kind"]), text(&it["subject"])))
        .collect()
}

fn text(good: &str, bad: &str) -> String {
    tflogdiff::compare(&read(good), &read(bad))
        .unwrap()
        .to_string()
}

fn shown(log: &str) -> String {
    Folder::with(&[("a.log", log)])
        .run("show a.log")
        .is(0, &[])
        .stdout
}

#[test]
fn a_refused_request_names_the_field_that_differs_and_an_equal_one_names_none() {
    let good = creating(
        &[call(
            "POST /things",
            r#"{"name":"web","rule":{"age":0}}"#,
            200,
            "{}",
        )],
        DONE,
    );
    let refused = |sent| {
        creating(
            &[call("POST /things", sent, 400, "{}")],
            &failing("bad request"),
        )
    };
    assert_eq!(
        because(&good, &refused(r#"{"name":"web","rule":{}}"#)),
        ["request rule.age"]
    );
    assert_eq!(
        because(&good, &refused(r#"{"name":"web","rule":{"age":0}}"#)),
        [""; 0]
    );
}

#[test]
fn an_edit_is_not_blamed_for_an_outage() {
    let good = creating(
        &[call("POST /things", r#"{"note":"one"}"#, 200, "{}")],
        DONE,
    );
    let bad = creating(
        &[call("POST /things", r#"{"note":"two"}"#, 503, "{}")],
        &failing("it is down"),
    );
    assert_eq!(because(&good, &bad), [""; 0]);
}

#[test]
fn a_pin_inside_a_sensitive_document_is_not_shown() {
    let sending = |pin, status, ending| {
        let view = if status == 200 { "full" } else { "brief" };
        let sent = call(
            &format!("POST /things?view={view}"),
            &format!(r#"{{"door":"{pin}"}}"#),
            status,
            "{}",
        );
        apply(
            "demo_thing.a",
            "      + document = (sensitive value)",
            &sent,
            ending,
        )
    };
    let failed = failing("bad request");
    let text = text(&sending(9117, 200, DONE), &sending(4816, 400, &failed));
    assert!(
        text.contains("door") && !text.contains("9117") && !text.contains("4816"),
        "{text}"
    );
    assert!(text.contains("brief"), "{text}");
}

#[test]
fn a_new_header_is_a_cause_and_its_value_is_hidden_unless_it_is_plain() {
    let good = creating(&[call("POST /things", "{}", 200, "{}")], DONE);
    let request = "POST /things\nX-Api-Version: 2019-07-01\nX-Team: open-sesame";
    let bad = creating(&[call(request, "{}", 400, "{}")], &failing("bad request"));
    assert_eq!(
        because(&good, &bad),
        ["request header x-api-version", "request header x-team"]
    );
    let text = text(&good, &bad);
    assert!(
        text.contains("`x-api-version` is only in the bad run: 2019-07-01"),
        "{text}"
    );
    assert!(!text.contains("open-sesame"), "{text}");
}

#[test]
fn a_response_is_set_against_one_of_the_same_status_and_its_counters_are_no_cause() {
    let missing = call("GET /things/web", "", 404, r#"{"code":"Absent"}"#);
    let found = |body| call("GET /things/web", "", 200, body);
    let good = creating(&[missing, found(r#"{"zone":"a","visits":1}"#)], DONE);
    let failed = |body| creating(&[found(body)], &failing("it went wrong"));
    assert_eq!(
        because(&good, &failed(r#"{"visits":2}"#)),
        ["response zone"]
    );
    assert_eq!(
        because(&good, &failed(r#"{"zone":"a","visits":2}"#)),
        [""; 0]
    );
}

#[test]
fn a_wait_that_times_out_names_the_poll_and_the_status_that_never_changes() {
    let poll = |status| {
        call(
            "GET /things/web",
            "",
            200,
            &format!(r#"{{"status":"{status}"}}"#),
        )
    };
    let good = creating(&[poll("CREATING"), poll("READY")], DONE);
    let bad = creating(
        &vec![poll("CREATING"); 4],
        &failing("timeout while waiting"),
    );
    assert_eq!(
        because(&good, &bad),
        ["response status", "polling GET /things/web"]
    );
    assert!(shown(&bad).contains("got the same answer 4 times: 200, status = CREATING"));
}

#[test]
fn a_retry_that_fails_differently_shows_the_first_refusal() {
    let first = call(
        "PUT /things/web",
        r#"{"tier":1}"#,
        400,
        r#"{"code":"Unsupported","message":"no tier here"}"#,
    );
    let second = call("PUT /things/web", "{}", 400, r#"{"code":"Empty"}"#);
    let text = shown(&creating(&[first, second], &failing("Empty")));
    assert!(
        text.contains("at first PUT /things/web got 400 Unsupported: no tier here"),
        "{text}"
    );
    assert!(text.contains("demo_thing.a was to be created"), "{text}");
}

#[test]
fn an_added_attribute_is_a_default_only_under_another_provider_version() {
    let plan = |version: &str, body: &str| {
        let started = format!("[DEBUG] provider.terraform-provider-a_v{version}: started\n");
        logged("1.9.8", "plan", &(started + body))
    };
    let good = plan(
        "1.0.0",
        "a_b.c: Refreshing state... [id=c]\nNo changes. Your infrastructure matches the configuration.",
    );
    let update = |edits| plan_of(&[("c will be updated in-place", edits)]);
    assert_eq!(
        because(&good, &plan("2.0.0", &update("+ adopt = false"))),
        ["default adopt"]
    );
    assert_eq!(
        because(&good, &plan("1.0.0", &update("+ adopt = false"))),
        [""; 0]
    );
    assert_eq!(
        because(
            &good,
            &plan("2.0.0", &update("+ adopt = false\n~ size = 1 -> 2"))
        ),
        ["version a"]
    );
}

#[test]
fn a_dependency_that_only_the_good_run_waits_for_is_the_cause() {
    let log = |references: &str, steps: &[&str], ending: &str| {
        let start = format!(
            "[DEBUG] Building and walking apply graph for NormalMode plan\n\
             [DEBUG] ReferenceTransformer: \"demo_role.r (expand)\" references: []\n\
             [DEBUG] ReferenceTransformer: \"demo_thing.a (expand)\" references: [{references}]\n\
             [DEBUG] Starting graph walk: walkApply\n"
        );
        let planned = start
            .replace(
                "apply graph for NormalMode plan",
                "plan graph for NormalMode",
            )
            .replace("walkApply", "walkPlan");
        logged(
            "1.9.8",
            "apply",
            &format!(
                "{planned}{start}{}\n{}",
                steps.join("\n"),
                ending.replace("@T ", "")
            ),
        )
    };
    let [begins, ends, thing] = [
        "demo_role.r: Creating...",
        "demo_role.r: Creation complete after 2s [id=r]",
        "demo_thing.a: Creating...",
    ];
    let good = log("demo_role.r (expand)", &[begins, ends, thing], DONE);
    let bad = log("", &[begins, thing, ends], &failing("no such role"));
    assert_eq!(because(&good, &bad), ["order demo_role.r"]);
    let waits_too = log(
        "demo_role.r (expand)",
        &[begins, ends, thing],
        &failing("no such role"),
    );
    assert_eq!(because(&good, &waits_too), [""; 0]);
}

#[test]
fn a_reason_that_both_runs_share_is_not_given_for_their_difference() {
    let tainted = |edits| plan_of(&[("c is tainted, so must be replaced", edits)]);
    let text = text(
        &tainted("~ a = 1 -> 2"),
        &tainted("~ a = 1 -> 2\n~ size = 1 -> 2"),
    );
    assert!(
        text.contains("the good run leaves size as it is") && text.contains("ignore_changes"),
        "{text}"
    );
    assert!(!text.contains("tainted"), "{text}");
}

/// An apply that creates an object with `configured`, and the plan after it, which has `edit`.
/// `bodies` are the apply's request, and the response to every read.
fn apply_and_plan(configured: &str, bodies: [&str; 2], edit: &str) -> [String; 2] {
    let read = call("GET /things/web", "", 200, bodies[1]);
    let calls = call("POST /things", bodies[0], 204, "") + &read;
    let plan = plan_of(&[("c will be updated in-place", edit)])
        .replace("[id=c]\n", &format!("[id=a]\n{}", read))
        .replace("a_b.c", "demo_thing.a");
    [
        apply(
            "demo_thing.a",
            &format!("+ name = \"web\"\n{configured}"),
            &calls,
            DONE,
        ),
        logged(
            "1.9.8",
            "plan",
            &format!("[DEBUG] Starting graph walk: walkPlan\n{plan}"),
        ),
    ]
}

#[test]
fn a_change_that_is_back_after_its_apply_is_traced_in_one_log_or_two() {
    let label = "+ label = \"Shop\"";
    let sent = r#"{"name":"web","label":"Shop"}"#;
    let bare = r#"{"name":"web"}"#;
    for (configured, bodies, edit, expected) in [
        (
            label,
            [sent, r#"{"label":"shop"}"#],
            "~ label = \"shop\" -> \"Shop\"",
            "it comes back in another case",
        ),
        (
            label,
            [sent, r#"{"label":"Store"}"#],
            "~ label = \"Store\" -> \"Shop\"",
            "the server stores another value",
        ),
        (label, [sent, bare], label, "the server drops it"),
        (label, [bare, bare], label, "the provider never sent it"),
        (
            "",
            [bare, r#"{"label":"none"}"#],
            "- label = \"none\" -> null",
            "the server adds a default",
        ),
    ] {
        let [applied, planned] = apply_and_plan(configured, bodies, edit);
        let expected = format!("the change to label is back: {expected}");
        for text in [
            text(&applied, &planned),
            shown(&(applied.clone() + &planned)),
        ] {
            assert!(text.contains(&expected), "{expected}\n{text}");
        }
    }
    // The configuration was edited between the two.
    let [applied, planned] = apply_and_plan(label, [sent, sent], "~ label = \"Shop\" -> \"Store\"");
    assert!(!text(&applied, &planned).contains("is back"));
}

#[test]
fn a_reordered_list_is_traced_in_the_order_in_which_it_was_sent() {
    let [applied, planned] = apply_and_plan(
        "+ zones = [\n+ \"west\",\n+ \"east\",\n]",
        [
            r#"{"zones":["west","east"]}"#,
            r#"{"zones":["east","west"]}"#,
        ],
        "~ zones = [\n- \"east\",\n\"west\",\n+ \"east\",\n]",
    );
    let text = text(&applied, &planned);
    for expected in [
        "another order",
        "sent:       zones = west, east",
        "came back:  zones = east, west",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn an_inconsistent_result_is_traced_through_its_request_and_response() {
    let error = failing("Provider produced inconsistent result after apply").replace(
        "  with demo_thing.a,\n",
        "When applying changes to demo_thing.a, provider \"demo\" produced an unexpected\nnew value: .name: was cty.StringVal(\"web\"), but now\ncty.StringVal(\"WEB\").\n",
    );
    let text = shown(&creating(
        &[call(
            "POST /things",
            r#"{"name":"web"}"#,
            200,
            r#"{"name":"WEB"}"#,
        )],
        &error,
    ));
    for expected in [
        "name is not as planned: it comes back in another case",
        "came back:  name = WEB, in POST /things",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn show_lists_drift_outputs_and_warnings_with_their_values() {
    let drift = "Note: Objects have changed outside of Terraform\n\n  # a_b.c has changed\n  ~ resource \"a_b\" \"c\" {\n      ~ size = 1 -> 9\n      + tags = {}\n    }\n\n";
    let rest = "\nChanges to Outputs:\n  ~ total = 1 -> 2\n\nWarning: Old argument\n\n  on main.tf line 7, in locals:\n   7:   a = 1\n\nUse the new one.\n";
    let text = shown(
        &(drift.to_owned() + &plan_of(&[("c will be updated in-place", "~ size = 9 -> 1")]) + rest),
    );
    for expected in [
        "Changed outside Terraform\n  a_b.c\n      size: 1 → 9\n\n",
        "Outputs\n  output.total: 2\n",
        "Warnings\n  Old argument\n      Use the new one.\n      at main.tf:7: a = 1",
    ] {
        assert!(text.contains(expected), "{text}");
    }
}

#[test]
fn a_string_that_becomes_a_list_is_one_edit() {
    let quiet = "a_b.c: Refreshing state... [id=c]\nNo changes. Your infrastructure matches the configuration.\n";
    let edit = "~ policy = jsonencode(\n~ {\n~ Action = \"*\" -> [\n+ \"a:Read\",\n]\n}\n)";
    let report = report(quiet, plan_of(&[("c will be updated in-place", edit)]));
    assert_eq!(
        report["divergence"]["detail"],
        serde_json::json!(["the bad run changes policy.Action: * → a:Read"])
    );
}

#[test]
fn a_read_that_is_no_longer_deferred_is_the_cause_of_its_failure() {
    let deferred = "Terraform will perform the following actions:\n\n  # data.a_f.x will be read during apply\n <= data \"a_f\" \"x\" {\n      + name = \"x\"\n    }\n\nPlan: 0 to add, 0 to change, 0 to destroy.\n";
    let early = "data.a_f.x: Reading...\n\nPlanning failed. Terraform encountered an error while generating this plan.\n\nError: no such file\n\n  with data.a_f.x,\n";
    assert_eq!(because(deferred, early), ["deferred data.a_f.x"]);
}

#[test]
fn an_error_about_a_local_names_the_variables_behind_it() {
    let records = r#"[DEBUG] ReferenceTransformer: "a_b.c" references: [local.keys (expand)]
[DEBUG] ReferenceTransformer: "local.keys (expand)" references: [local.given (expand)]
[DEBUG] ReferenceTransformer: "local.given (expand)" references: [var.key]
[DEBUG] ReferenceTransformer: "var.key" references: []
[DEBUG] ReferenceTransformer: "var.unrelated" references: []
[DEBUG] Starting graph walk: walkValidate
[ERROR] vertex "a_b.c" error: Invalid for_each argument

Error: Invalid for_each argument

  on main.tf line 2, in resource "a_b" "c":
   2:   for_each = local.keys
    ├────────────────
    │ local.keys has a sensitive value

Sensitive values cannot be used here.
"#;
    let text = shown(&logged("1.9.8", "plan", records));
    assert!(
        text.contains("why: local.keys comes from var.key\n"),
        "{text}"
    );
}

#[test]
fn show_lists_every_instance_that_is_stuck() {
    let log = "a_b.c: Creating...\na_b.d: Creating...\na_b.e: Creating...\na_b.e: Creation complete after 1s [id=e]\n\
               a_b.c: Still creating... [10s elapsed]\na_b.d: Still creating... [10s elapsed]\n";
    let text = shown(log);
    assert!(
        text.contains("a_b.d was running too") && !text.contains("a_b.e was running"),
        "{text}"
    );
}
