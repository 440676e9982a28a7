//! Tests the log records of particular providers: google, azurerm, kubernetes, helm, vault and
//! restapi. Each test puts a provider's records in a made-up apply, and checks what is compared,
//! ignored or redacted.

use crate::logs::{DONE, answer, apply, report};

/// The log of an apply of one resource, with each of `lines` as a record from its provider.
fn applying(vertex: &str, lines: &str, id: &str) -> String {
    let relayed: String = lines.lines().map(|line| format!("@P {line}\n")).collect();
    let done = DONE
        .replace("demo_thing.a", vertex)
        .replace("id=a", &format!("id={id}"));
    apply(vertex, "", &relayed, &done).replace(
        "provider-demo",
        &format!("provider-{}", vertex.split('_').next().unwrap()),
    )
}

fn dumped(heading: &str, request: &str, body: &str, response: &str) -> String {
    let asked = format!(
        "[DEBUG] {heading} API Request Details:\n{request} HTTP/1.1\nContent-Length: 9\n\n{body}\n"
    );
    format!("{asked}[DEBUG] {heading} API Response Details:\nHTTP/1.1 200 OK\n\n{response}\n")
}

#[test]
fn google_and_azure_operation_polls_with_different_urls_are_same() {
    let google = |name: &str| {
        applying(
            "google_thing.a",
            &dumped(
                "Google",
                &format!("GET /v1/operations/operation-{name}"),
                "",
                "{}",
            ),
            "a",
        )
    };
    assert_eq!(
        answer(
            google("1798266917673-ee29f1ae88a20-20403064"),
            google("1798266917999-1b2c3d4e5f607-c346a29c")
        ),
        "same"
    );
    let azure = |signature: &str| {
        let poll = format!(
            "[DEBUG] AzureRM Request: \nGET /operations/1?s={signature} HTTP/1.1\n[DEBUG] GET https://h/operations/1?s={signature}"
        );
        applying(
            "azurerm_thing.a",
            &format!(
                "{poll}\n[DEBUG] AzureRM Response for https://h/operations/1?s={signature}: \nHTTP/1.1 200 OK"
            ),
            "a",
        )
    };
    assert_eq!(answer(azure("a-b"), azure("c_d")), "same");
}

#[test]
fn http_dump_split_over_json_log_records_is_compared() {
    let json = |size: u8| {
        let lines = dumped(
            "Google",
            "POST /v1/things",
            &format!("{{\n \"size\": {size}\n}}"),
            "{}",
        );
        let record = |line| serde_json::json!({"@level": "debug", "@message": line, "@module": "provider.terraform-provider-google_v6.0.0"});
        apply(
            "google_thing.a",
            "",
            &lines
                .lines()
                .map(|line| format!("{}\n", record(line)))
                .collect::<String>(),
            &DONE.replace("demo", "google"),
        )
    };
    assert_eq!(
        answer(json(1), json(2)),
        "changed at google_thing.a: POST /v1/things: `size` changed: 1 → 2"
    );
}

#[test]
fn a_body_that_is_not_logged_is_not_compared() {
    let vault = |body: &str| {
        applying(
            "vault_policy.a",
            &dumped("[1] Vault", "PUT /v1/sys/policy/a", body, ""),
            "a",
        )
    };
    let found = report(vault(""), vault(r#"{"policy": "x"}"#));
    assert_eq!(found["verdict"], "same");
    assert!(
        found["not_compared"]
            .to_string()
            .contains("the bodies of some requests")
    );
}

#[test]
fn server_generated_name_suffixes_and_numeric_ids_are_ignored() {
    let kubernetes = |suffix: &str| {
        let fetched = dumped(
            "Kubernetes",
            &format!("GET /api/v1/configmaps/web-{suffix}"),
            "",
            "{}",
        );
        applying(
            "kubernetes_config_map.a",
            &fetched,
            &format!("shop/web-{suffix}"),
        )
    };
    assert_eq!(answer(kubernetes("w8bg4"), kubernetes("lhzhb")), "same");
    assert_ne!(answer(kubernetes("green"), kubernetes("amber")), "same");
    let rest = |team: u8, days: u8| {
        let sent = format!(
            r#"Sending request: method=POST path=/teams/{team}/rotas data="{{\"days\":{days}}}" timestamp=@T"#
        );
        applying("restapi_object.a", &sent, "a")
    };
    assert_eq!(answer(rest(1, 7), rest(2, 7)), "same");
    assert_eq!(
        answer(rest(1, 7), rest(2, 5)),
        "changed at restapi_object.a: POST /teams/‹id›/rotas: `days` changed: 7 → 5"
    );
}

#[test]
fn reports_the_changed_line_of_helm_release_values() {
    let helm = |image: &str| {
        applying(
            "helm_release.a",
            &format!("[DEBUG] ---[ values.yaml ]---\nimage: {image}\nreplicas: 1"),
            "a",
        )
    };
    assert_eq!(
        report(helm("web:1"), helm("web:2"))["divergence"]["detail"],
        serde_json::json!(["- image: web:1", "+ image: web:2"])
    );
}

#[test]
fn vault_data_kubernetes_secrets_and_helm_set_sensitive_are_redacted() {
    let stored = dumped(
        "Vault",
        "PUT /v1/teams/data/a",
        r#"{"data": {"webhook": "S3CR3T"}}"#,
        "",
    );
    let patched = dumped(
        "Kubernetes",
        "PATCH /api/v1/secrets/a",
        r#"[{"op": "add", "path": "/data/a", "value": "S3CR3T"}]"#,
        "",
    );
    let merged = "[DEBUG] Processing Set_Sensitive element at index 0: {\"a.b\" <null> \"S3CR3T\"}\n[DEBUG] Final merged values: map[b:S3CR3T]";
    for (vertex, lines) in [
        ("vault_kv.a", stored.as_str()),
        ("kubernetes_secret.a", &patched),
        ("helm_release.a", merged),
    ] {
        let folder = crate::common::Folder::with(&[("log", &applying(vertex, lines, "a"))]);
        folder.run("snapshot save snap log").is(0, &[]);
        let said = folder.run("normalize log").is(0, &["‹secret›"]).stdout + &folder.read("snap");
        assert!(!said.contains("S3CR3T"), "{said}");
    }
}

#[test]
fn a_kubernetes_token_of_plain_words_is_redacted_in_the_clients_settings() {
    let settings =
        "[Configure]: [ClientConfig]=\"{https://k8s  {  <nil> 0xc0}   plainwords  {  [] map[]}\"";
    let line = format!("@T [TRACE] provider.terraform-provider-kubernetes_v2.38.0: {settings}");
    let folder = crate::common::Folder::with(&[(
        "log",
        &crate::logs::apply("demo_thing.a", "", &line, crate::logs::DONE),
    )]);
    folder.run("normalize log").is(0, &["}   ‹secret›  {"]);
}

#[test]
fn vault_mount_accessor_of_digits_alone_is_masked_like_any_other() {
    let run = |accessor: &str, name: &str| {
        let mount = format!(r#"{{"data":{{"accessor":"auth_userpass_{accessor}"}}}}"#);
        let alias = format!(r#"{{"mount_accessor":"auth_userpass_{accessor}","name":"{name}"}}"#);
        let calls = dumped("Vault", "GET /v1/sys/auth/userpass", "", &mount)
            + &dumped("Vault", "PUT /v1/identity/entity-alias", &alias, "{}");
        applying("vault_thing.a", &calls, "a")
    };
    assert_eq!(
        answer(run("06571178", "ann"), run("9c0ffe12", "ann")),
        "same"
    );
    assert!(answer(run("06571178", "ann"), run("9c0ffe12", "bob")).contains("`name`"));
}
