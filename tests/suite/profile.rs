//! Tests `profile`, which shows where a run spent its time. Most tests build a log with known times
//! and check the critical path in the JSON report. One checks that all outputs agree on a recorded
//! slow run.

use serde_json::Value;

use crate::common::Folder;
use crate::logs;

/// Builds the log of an apply. Each of `lines` starts with the second at which it is logged, or
/// with `-` if it is terminal output. `@P` marks a provider's record.
fn timed(lines: &str) -> String {
    let head = "0 [INFO]  Terraform version: 1.9.8\n0 [INFO]  CLI args: []string{\"terraform\", \"apply\", \"-auto-approve\"}";
    let line = |line: &str| match line.trim_start().split_once(' ').unwrap() {
        ("-", text) => format!("{text}\n"),
        (second, text) => {
            let time = format!("2024-05-01T10:00:{second:0>2}.000Z");
            let relayed = text.strip_prefix("@P ").map(|text| {
                format!("[DEBUG] provider.terraform-provider-demo_v1.0.0: {text} timestamp={time}")
            });
            format!("{time} {}\n", relayed.as_deref().unwrap_or(text))
        }
    };
    head.lines().chain(lines.trim().lines()).map(line).collect()
}

fn profile(log: &str) -> Value {
    Folder::with(&[("a.log", log)])
        .run("profile a.log --format json")
        .is(0, &[])
        .json()
}

/// The resources on the critical path, each as "NAME SECONDS".
fn path(profile: &Value) -> Vec<String> {
    let steps = profile["critical_path"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|step| step["vertex"].is_string());
    steps
        .map(|step| {
            format!(
                "{} {}",
                step["name"].as_str().unwrap(),
                step["duration_ms"].as_i64().unwrap() / 1000
            )
        })
        .collect()
}

#[test]
fn terminal_output_alone_gives_a_critical_path_marked_as_inferred() {
    let log =
        "a_b.x: Destroying... [id=1]\na_b.y: Creating...\na_b.x: Destruction complete after 4s\na_b.x: Creating...
a_b.y: Creation complete after 5s [id=2]\na_b.x: Creation complete after 1m0s [id=3]
Apply complete! Resources: 2 added, 0 changed, 1 destroyed.";
    let found = profile(log);
    assert_eq!(path(&found), ["a_b.x (destroy) 4", "a_b.x 60"]);
    assert!(
        found["inferred"][0]
            .as_str()
            .unwrap()
            .contains("whole seconds")
    );
}

#[test]
fn json_output_is_timed_by_its_timestamps() {
    let message = |second: u32, kind: &str, text: &str| {
        format!(
            r#"{{"@level":"info","@message":"{text}","@module":"terraform.ui","@timestamp":"2024-05-01T10:00:{second:02}.000000Z","type":"{kind}"}}"#
        )
    };
    let log = [
        message(0, "version", "Terraform"),
        message(2, "apply_start", "a_b.x: Creating..."),
        message(
            9,
            "apply_complete",
            "a_b.x: Creation complete after 6s [id=1]",
        ),
    ];
    assert_eq!(path(&profile(&log.join("\n"))), ["a_b.x 7"]);
}

#[test]
fn in_a_debug_log_alone_a_change_ends_when_its_dependent_begins() {
    let found = profile(&timed(
        r#"0 [DEBUG] Building and walking plan graph for NormalMode
        0 [DEBUG] ReferenceTransformer: "a_b.y (expand)" references: [a_b.x (expand)]
        0 [DEBUG] Starting graph walk: walkPlan
        1 [DEBUG] Starting graph walk: walkApply
        1 [DEBUG] a_b.x: applying the planned Create change
        1 [DEBUG] a_b.other: applying the planned Create change
        8 [DEBUG] a_b.y: applying the planned Create change
        10 [DEBUG] provider: plugin exited"#,
    ));
    assert_eq!(path(&found), ["a_b.x 7", "a_b.y 2"]);
    assert!(found["inferred"].to_string().contains("ended"));
}

#[test]
fn time_of_a_resource_is_split_into_api_calls_retries_and_polling() {
    let exchanges = [(1, 2, "POST", 429), (5, 7, "POST", 202), (7, 8, "GET", 200), (15, 16, "GET", 200)].map(|(sent, answered, method, status)| {
        let tags = format!("tf_http_trans_id={sent} tf_req_id=r tf_resource_type=demo_thing");
        format!("{sent} @P Sending HTTP Request: tf_http_req_method={method} tf_http_req_uri=/a {tags}\n{answered} @P Received HTTP Response: tf_http_res_status_code={status} {tags}\n")
    });
    let found = profile(&timed(&format!(
        "1 [DEBUG] Starting graph walk: walkApply\n- demo_thing.a: Creating...\n1 [DEBUG] demo_thing.a: applying the planned Create change
        {}- demo_thing.a: Creation complete after 15s [id=1]\n16 [DEBUG] provider: plugin exited",
        exchanges.concat()
    )));
    let spent = r#"[{"on":"polling","duration_ms":8000},{"on":"retries","duration_ms":4000},{"on":"api_calls","duration_ms":3000}]"#;
    assert_eq!(found["critical_path"][1]["spent"].to_string(), spent);
}

#[test]
fn retries_stay_with_their_data_source_when_terminal_output_lags_behind_the_log() {
    let retry = "@P throttled, will retry: tf_req_id=r tf_data_source_type=demo_thing";
    let [first_ends, second_begins] = [
        "- data.demo_thing.a: Read complete after 0s",
        "- data.demo_thing.b: Reading...",
    ];
    for (in_time, late) in [(first_ends, second_begins), (second_begins, first_ends)] {
        let found = profile(&timed(&format!(
            r#"1 [DEBUG] Starting graph walk: walkPlan
            1 [TRACE] vertex "data.demo_thing.a": starting visit (*terraform.NodePlannableResourceInstance)
            - data.demo_thing.a: Reading...
            1 [TRACE] vertex "data.demo_thing.a": visit complete
            1 [TRACE] vertex "data.demo_thing.b": starting visit (*terraform.NodePlannableResourceInstance)
            1 [TRACE] readDataSource: Re-validating config for data.demo_thing.b
            {in_time}
            1 {retry}
            {late}
            5 {retry}
            9 [TRACE] vertex "data.demo_thing.b": visit complete
            - data.demo_thing.b: Read complete after 8s"#
        )));
        let last = found["critical_path"].as_array().unwrap().last().unwrap();
        assert_eq!(
            last["spent"].to_string(),
            r#"[{"on":"retries","duration_ms":8000}]"#,
            "{late}"
        );
    }
}

#[test]
fn wait_at_the_approval_prompt_is_left_out_of_the_duration() {
    let log = timed(
        "0 [DEBUG] Starting graph walk: walkPlan\n2 [DEBUG] no more\n50 [INFO]  backend/local: apply calling Apply\n53 [DEBUG] Starting graph walk: walkApply",
    );
    assert_eq!(profile(&log)["duration_ms"], 53_000);
    assert_eq!(
        profile(&log.replace(", \"-auto-approve\"", ""))["duration_ms"],
        5000
    );
}

#[test]
fn durations_agree_across_formats_show_and_the_trace_file() {
    let [good, bad] = ["good", "bad"].map(|side| logs::text("core-rerun-slow-1.9", side));
    let folder = Folder::with(&[("good.log", &good), ("bad.log", &bad)]);
    let report = folder
        .run("profile good.log bad.log --format json --trace trace.json")
        .is(1, &[])
        .json();
    let millis = |value: &Value| value.as_i64().unwrap();
    let explained: f64 = report["reasons"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["seconds"].as_f64().unwrap())
        .sum();
    let lost = millis(&report["duration_ms"]) - millis(&report["good"]["duration_ms"]);
    assert_eq!(
        (explained * 1000.0).round() as i64 + millis(&report["rest_ms"]),
        lost
    );
    assert_eq!(
        folder.run("show bad.log --format json").json()["critical_path"],
        report["critical_path"]
    );

    let reason = "took 22.0 s, not";
    for format in ["text", "markdown", "html"] {
        folder
            .run(&format!("profile good.log bad.log --format {format}"))
            .is(1, &["terraform_data.migration", reason]);
    }
    folder
        .run("good.log bad.log --max-slowdown 2")
        .is(1, &[reason]);
    folder.run("profile bad.log good.log").is(0, &["no slower"]);

    let trace: Value = serde_json::from_str(&folder.read("trace.json")).unwrap();
    let on_path = trace["traceEvents"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["ph"] == "X" && it["pid"] == 2 && it["tid"] == 0);
    assert_eq!(
        on_path.map(|event| millis(&event["dur"])).sum::<i64>(),
        millis(&report["duration_ms"]) * 1000
    );
}

#[test]
fn log_without_times_exits_2() {
    let folder = Folder::with(&[(
        "a.log",
        "a_b.c: Refreshing state... [id=1]\nNo changes. Your infrastructure matches the configuration.",
    )]);
    folder.run("profile a.log").is(2, &["holds no times"]);
    folder
        .run("profile a.log --trace a.log")
        .is(2, &["also an input"]);
}
