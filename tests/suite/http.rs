//! Tests reading and comparing the HTTP calls that providers log. One request and its response are
//! written in each provider's log format, and all must give the same result. The other tests cover
//! retries, generated ids and the comparison of request bodies.

use crate::logs::{DONE, answer, apply, failing, in_format_2, read, report, requesting};

const WIRE_REQUEST: &str = "POST /v1/things HTTP/1.1\nHost: api.example.test\nContent-Type: application/json\n\n{\"size\":@SIZE}";
const WIRE_RESPONSE: &str = "HTTP/2.0 @STATUS Said\nContent-Type: application/json\n\n@BODY";
const RULE: &str = "-----------------------------------------------------";

/// A request and a response in each provider's log format. `@REQUEST` and `@RESPONSE` stand for
/// `WIRE_REQUEST` and `WIRE_RESPONSE`, and `@NEXT` starts a new log record.
const SHAPES: &[(&str, [&str; 2])] = &[
    (
        "google",
        [
            "Google API Request Details:\n---[ REQUEST ]-----\n@REQUEST\n@RULE",
            "Google API Response Details:\n---[ RESPONSE ]-----\n@RESPONSE\n@RULE",
        ],
    ),
    (
        "old kubernetes",
        [
            "Kubernetes API Request Details:\n---[ REQUEST ]-----\n@REQUEST\n@RULE",
            "Kubernetes API Response Details:\n---[ RESPONSE ]-----\n@RESPONSE\n@RULE",
        ],
    ),
    (
        "azurerm",
        [
            "AzureRM Request: \n@REQUEST",
            "AzureRM Response for https://api.example.test/v1/things: \n@RESPONSE",
        ],
    ),
    (
        "azuread",
        [
            "===== Begin AzureAD Request =====\nRequest ID: 7\n\n@REQUEST\n========== End AzureAD Request ==========",
            "===== Begin AzureAD Response =====\nPOST https://api.example.test/v1/things\nRequest ID: 7\n\n@RESPONSE\n========== End AzureAD Response ==========",
        ],
    ),
    (
        "cloudflare 5",
        [
            "POST /v1/things HTTP/1.1\n> content-type: application/json\n>\n\n{\"size\":@SIZE}",
            "< HTTP/2.0 @STATUS Said\n< cf-ray: 1\n<\n\n@BODY",
        ],
    ),
    (
        "databricks",
        [
            "POST /v1/things\n> {\n>   \"size\": @SIZE\n> }\n< HTTP/2.0 @STATUS Said\n< @BODY",
            "done",
        ],
    ),
    (
        "openstack",
        [
            "OpenStack Request URL: POST https://api.example.test/v1/things\n@NEXT OpenStack Request Body: {\n  \"size\": @SIZE\n}",
            "OpenStack Response Code: @STATUS\n@NEXT OpenStack Response Body: @BODY",
        ],
    ),
];

const TRANSPORT: &str = r#"@P Sending HTTP Request: Host=api.example.test tf_http_req_method=POST tf_http_req_uri=/v1/things tf_http_req_body="{\"size\":@SIZE}" tf_http_trans_id=1 timestamp=@T
@P Received HTTP Response: tf_http_res_status_code=@STATUS tf_http_res_body=@BODY tf_http_trans_id=1 timestamp=@T"#;

/// Every format in two variants: with the log prefix on a message's first line only, and on every
/// line.
fn exchanges() -> Vec<(String, String)> {
    let mut exchanges = vec![("SDK transport".to_owned(), TRANSPORT.to_owned())];
    for (name, halves) in SHAPES {
        let halves = halves.map(|half| {
            half.replace("@REQUEST", WIRE_REQUEST)
                .replace("@RESPONSE", WIRE_RESPONSE)
                .replace("@RULE", RULE)
        });
        let messages = || halves.iter().flat_map(|half| half.split("\n@NEXT "));
        exchanges.push((
            format!("{name}, one record"),
            messages()
                .map(|message| format!("@P 2024/05/01 10:00:00 [DEBUG] {message}: timestamp=@T\n"))
                .collect(),
        ));
        exchanges.push((
            format!("{name}, line by line"),
            messages()
                .map(|message| format!("@P [DEBUG] {}\n", message.replace('\n', "\n@P ")))
                .collect(),
        ));
    }
    exchanges
}

fn run(exchange: &str, size: u8, status: u16) -> String {
    let (body, ending) = if status == 200 {
        (r#"{"ok":true}"#, DONE.to_owned())
    } else {
        (r#"{"code":"Denied"}"#, failing("could not create"))
    };
    apply(
        "demo_thing.a",
        "",
        &exchange
            .replace("@SIZE", &size.to_string())
            .replace("@STATUS", &status.to_string())
            .replace("@BODY", body),
        &ending,
    )
}

#[test]
fn every_http_log_format_shows_a_changed_parameter_and_a_403() {
    for (name, exchange) in exchanges() {
        // These formats are recognised only in the records of the provider that uses them.
        let provider = ["aws", "azurerm", "azuread", "openstack"]
            .into_iter()
            .find(|own| name.starts_with(own))
            .unwrap_or("demo");
        let run = |exchange: &str, size, status| {
            run(exchange, size, status)
                .replace("provider-demo", &format!("provider-{provider}"))
                .replace("demo_thing", &format!("{provider}_thing"))
        };
        let good = run(&exchange, 1, 200);
        assert_eq!(
            answer(&good, run(&exchange, 2, 200)),
            format!("changed at {provider}_thing.a: POST /v1/things: `size` changed: 1 → 2"),
            "{name}"
        );
        assert_eq!(
            answer(&good, run(&exchange, 1, 403)),
            format!("regressed at {provider}_thing.a: POST /v1/things 200 → 403 Denied"),
            "{name}"
        );
        assert_eq!(answer(&good, run(TRANSPORT, 1, 200)), "same", "{name}");
    }
}

fn call(method: &str, path: &str, status: Option<u16>, body: &str) -> String {
    let request = format!(
        "@P Sending HTTP Request: tf_http_req_method={method} tf_http_req_uri={path} tf_http_trans_id=1 timestamp=@T\n"
    );
    let response = status.map(|status| format!("@P Received HTTP Response: tf_http_res_status_code={status} tf_http_res_body={body} tf_http_trans_id=1 timestamp=@T\n"));
    request + &response.unwrap_or_default()
}

#[test]
fn successful_retry_is_same_and_unfinished_retries_explain_a_hang() {
    let (ok, throttled) = (
        call("PUT", "/v1/a", Some(200), "{}"),
        call("PUT", "/v1/a", Some(429), r#"{"code":"Throttled"}"#),
    );
    let good = apply("demo_thing.a", "", &ok, DONE);
    assert_eq!(
        answer(
            &good,
            apply("demo_thing.a", "", &(throttled.clone() + &ok), DONE)
        ),
        "same"
    );
    assert_eq!(
        answer(
            &good,
            apply(
                "demo_thing.a",
                "",
                &(throttled.repeat(2) + &call("PUT", "/v1/a", None, "")),
                ""
            )
        ),
        "regressed at demo_thing.a: still running when the log ends: PUT /v1/a got no response; it was retrying PUT /v1/a 429 Throttled (2 attempts)"
    );
}

#[test]
fn a_request_that_uses_another_id_than_the_one_returned_is_pointed_out() {
    let (old, new) = (
        "11111111-aaaa-4aaa-8aaa-111111111111",
        "22222222-bbbb-4bbb-8bbb-222222222222",
    );
    let path = format!("/v1/things/{old}");
    let calls = |returned: &str, status| {
        call(
            "PUT",
            &path,
            Some(200),
            &format!(r#"{{"id":"{returned}"}}"#),
        ) + &call("GET", &path, Some(status), "{}")
    };
    let report = report(
        apply("demo_thing.a", "", &calls(old, 200), DONE),
        apply("demo_thing.a", "", &calls(new, 404), &failing("not found")),
    );
    assert!(
        report["divergence"]["detail"]
            .to_string()
            .contains(&format!(
                "GET uses the id {old}, but PUT {path} had returned {new}"
            )),
        "{report:#}"
    );
}

/// The details of the report on an apply that makes these calls and then fails.
fn details_of_failure(calls: &str) -> String {
    let failed = apply("demo_thing.a", "", calls, &failing("not found"));
    report(apply("demo_thing.a", "", "", DONE), failed)["divergence"]["detail"].to_string()
}

#[test]
fn a_request_for_the_old_object_after_its_replacement_was_created_is_pointed_out() {
    let created = call(
        "POST",
        "/v1/disks",
        Some(201),
        r#"{"uuid":"d-0a1b2c3d4e5f"}"#,
    );
    let attached = call("POST", "/v1/mounts?disk=d-9f8e7d6c5b4a", Some(400), "{}");
    let details = details_of_failure(&(created + &attached));
    let hint = "POST uses the id 9f8e7d6c5b4a, but POST /v1/disks had returned 0a1b2c3d4e5f";
    assert!(details.contains(hint), "{details}");
}

#[test]
fn a_request_for_the_parent_of_the_object_just_written_is_not_called_a_wrong_id() {
    let group = "/v1/groups/g-9f8e7d6c5b4a";
    let member = format!("{group}/members/u-0a1b2c3d4e5f");
    let added = call("PUT", &member, Some(200), r#"{"id":"u-0a1b2c3d4e5f"}"#);
    let details = details_of_failure(&(added + &call("GET", group, Some(403), "{}")));
    assert_eq!(details, r#"["not found"]"#);
}

#[test]
fn id_from_a_response_header_is_ignored_in_later_requests() {
    let run = |id: &str| {
        let put = call("PUT", "/v1/a", Some(200), "{}").replace(
            "tf_http_res_body",
            &format!("X-Amz-Version-Id={id} tf_http_res_body"),
        );
        apply(
            "demo_thing.a",
            "",
            &(put + &call("POST", &format!("/v1/pins?version={id}"), Some(200), "{}")),
            DONE,
        )
    };
    assert_eq!(
        answer(run("8c9037b94ac14634"), run("fb3aebbdac064afe")),
        "same"
    );
}

#[test]
fn reports_changed_request_even_if_the_unchanged_one_also_fails() {
    let sent = |size: u8, status| {
        call("POST", &format!("/v1/a?size={size}"), Some(status), "{}").replace(
            "tf_http_trans_id",
            "tf_req_id=r tf_resource_type=demo_thing tf_http_trans_id",
        )
    };
    let report = report(
        apply("demo_thing.a", "", &sent(1, 200), DONE),
        apply(
            "demo_thing.a",
            "",
            &(sent(2, 400) + &sent(1, 400)),
            &failing("refused"),
        ),
    );
    assert!(
        report["findings"]
            .to_string()
            .contains("`?size` changed: 1 → 2"),
        "{report:#}"
    );
}

fn sending(body: &str) -> String {
    let request = format!(
        "@P Sending HTTP Request: tf_http_req_method=POST tf_http_req_uri=/v1/things tf_http_req_body={body} tf_http_trans_id=1 timestamp=@T"
    );
    apply("demo_thing.a", "", &request, DONE)
}

#[test]
fn reordered_request_list_differs_unless_it_comes_from_a_map_or_a_set() {
    assert_eq!(
        answer(
            sending(r#"{"args":["from","to"]}"#),
            sending(r#"{"args":["to","from"]}"#)
        ),
        "changed at demo_thing.a: POST /v1/things: `args.(order)` changed: from, to → to, from"
    );
    assert_eq!(
        answer(
            sending(r#"{"rules":[{"allow":80},{"deny":0}]}"#),
            sending(r#"{"rules":[{"deny":0},{"allow":80}]}"#)
        ),
        "changed at demo_thing.a: POST /v1/things: `rules.(order)` changed: 0, 1 → 1, 0"
    );
    for (good, bad) in [
        (
            r#"{"In":[{"InKey":"a","InValue":"1"},{"InKey":"b","InValue":"2"}]}"#,
            r#"{"In":[{"InKey":"b","InValue":"2"},{"InKey":"a","InValue":"1"}]}"#,
        ),
        (r#"{"TagKeys":["a","b"]}"#, r#"{"TagKeys":["b","a"]}"#),
        (
            r#"[{"op":"add"},{"op":"remove"}]"#,
            r#"[{"op":"remove"},{"op":"add"}]"#,
        ),
    ] {
        assert_eq!(answer(sending(good), sending(bad)), "same");
    }
    let edited = report(
        sending(r#"{"args":["a","b"]}"#),
        sending(r#"{"args":["a","c"]}"#),
    );
    assert_eq!(edited["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn empty_list_in_a_request_differs_from_an_absent_one() {
    assert_eq!(
        answer(
            sending(r#"{"size":1}"#),
            sending(r#"{"size":1,"groups":[]}"#)
        ),
        "changed at demo_thing.a: POST /v1/things: `groups` added: []"
    );
}

#[test]
fn a_null_in_a_patch_is_a_removal_and_an_empty_object_is_a_value() {
    let (plain, nulled) = (
        sending(r#"{"size":1}"#),
        sending(r#"{"size":1,"owner":null}"#),
    );
    assert_eq!(answer(&plain, &nulled), "same");
    assert_eq!(
        answer(
            plain.replace("POST", "PATCH"),
            nulled.replace("POST", "PATCH")
        ),
        "changed at demo_thing.a: PATCH /v1/things: `owner` is removed by the bad run's change"
    );
    assert_eq!(
        answer(&plain, sending(r#"{"size":1,"selector":{}}"#)),
        "changed at demo_thing.a: POST /v1/things: `selector` added: {}"
    );

    let all = sending(r#"{"owner":null,"selector":{},"rules":[{"deny":0},{"allow":80}]}"#);
    let all = all.replace("POST", "PATCH");
    assert_eq!(answer(crate::logs::read(&all).snapshot(), &all), "same");
}

/// A log without terminal output that creates a Helm release. The release's values hold the name of
/// a `random_pet`, an image and a sensitive key.
fn helm_release(pet: &str, image: &str, key: &str) -> String {
    let helm = "[DEBUG] provider.terraform-provider-helm_v3.1.1:";
    let fields = "tf_resource_type=helm_release tf_req_id=1 tf_rpc=ApplyResourceChange";
    let records = format!(
        "[DEBUG] ReferenceTransformer: \"helm_release.site\" references: [random_pet.build]\n\
         [DEBUG] Starting graph walk: walkApply\n\
         [DEBUG] random_pet.build: applying the planned Create change\n\
         [DEBUG] helm_release.site: applying the planned Create change\n\
         {helm} Processing Set_Sensitive element at index 0: {{\"licence\" <null> \"{key}\"}}: {fields}\n\
         {helm} ---[ values.yaml ]-----------------------------------\n\
         build: {pet}\nimage: {image}\nlicence: (sensitive value)\n\n: {fields}\n\
         [INFO] tflogdiff record: exit status 0"
    );
    crate::logs::logged("1.9.8", "apply", &records)
}

#[test]
fn reports_changed_helm_value_and_ignores_a_random_pet_name_beside_it() {
    let good = helm_release("wise-owl", "docs:4.2.0", "marmalade");
    assert_eq!(
        answer(&good, helm_release("calm-newt", "docs:4.2.0", "marmalade")),
        "same"
    );
    let image = answer(&good, helm_release("calm-newt", "docs:4.3.0", "marmalade"));
    assert!(
        image.contains("InstallRelease: `values` changed"),
        "{image}"
    );
    let key = answer(&good, helm_release("calm-newt", "docs:4.2.0", "gooseberry"));
    assert!(
        key.contains("licence") && !key.contains("gooseberry"),
        "{key}"
    );
}

#[test]
fn a_snapshot_keeps_a_requests_order_and_its_empty_lists() {
    let good = sending(r#"{"args":["from",2,true,""],"groups":[]}"#);
    let snapshot = crate::logs::read(&good).snapshot();
    assert_eq!(answer(&snapshot, &good), "same");
    for bad in [
        r#"{"args":[2,"from",true,""],"groups":[]}"#,
        r#"{"args":["from",2,true,""]}"#,
    ] {
        assert!(
            answer(&snapshot, sending(bad)).starts_with("changed"),
            "{bad}"
        );
    }
}

#[test]
fn a_key_that_is_a_number_is_compared_and_does_not_hide_that_a_value_is_secret() {
    let log = |port: u16| {
        requesting(&format!(
            r#"{{"data":{{"{port}":"db"}},"password":{{"1":"S3CR3T-plum"}}}}"#
        ))
    };
    assert!(answer(log(5432), log(6379)).contains("`data."));
    let snapshot = read(log(5432)).snapshot();
    assert!(!snapshot.contains("S3CR3T"), "{snapshot}");

    let as_list = in_format_2(
        &requesting(r#"{"data":["db"],"password":["S3CR3T-plum"]}"#),
        "(order)",
    );
    assert_eq!(answer(as_list, log(5432)), "same");
}

#[test]
fn each_value_of_a_name_that_a_request_repeats_is_compared() {
    let log = |first: &str| {
        requesting(&format!(
            r#"{{"query":[{{"Key":"env","Value":"{first}"}},{{"Key":"env","Value":"dev"}}]}}"#
        ))
    };
    assert_eq!(
        answer(log("beta"), log("prod")),
        "changed at demo_thing.a: POST /v1/things: `query.(earlier).env[0]` changed: beta → prod"
    );
    assert_eq!(
        answer(in_format_2(&log("beta"), "(earlier)"), log("beta")),
        "same"
    );
}
