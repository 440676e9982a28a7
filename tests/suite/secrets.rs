//! Tests that secrets are redacted in reports and snapshots. A made-up log holds one secret of each
//! kind that tflogdiff recognises. Each contains `S3CR3T`, and the tests search the output for
//! that.

use crate::common::Folder;
use crate::logs::{DONE, apply, failing};

pub const PLAN: &str = "+ password = \"attribute-S3CR3T\"\n+ env {\n+ name = \"DB_PASSWORD\"\n+ value = \"environment-S3CR3T\"\n}\n+ url = \"postgres://app:url-S3CR3T@db/x\"";

pub const DURING: &str = r#"@P Sending HTTP Request: Authorization="Bearer header-S3CR3T" tf_http_req_method=POST tf_http_req_uri=/v1/a?sig=signed-S3CR3T tf_http_req_body={"adminPassword":"json-S3CR3T","p":{"Type":"SecureString","Value":"ssm-S3CR3T"}} tf_http_trans_id=1 timestamp=@T
@P Received HTTP Response: tf_http_res_status_code=200 tf_http_res_body=<R><SecretAccessKey>xml-S3CR3T</SecretAccessKey></R> tf_http_trans_id=1 timestamp=@T
@P Sending HTTP Request: tf_http_req_method=POST tf_http_req_uri=/v1/b tf_http_req_body=MasterUserPassword=form-S3CR3T&a=1 tf_http_trans_id=2 timestamp=@T
@P Received HTTP Response: tf_http_res_status_code=200 tf_http_res_body={"keys":[{"keyName":"key1","value":"storage-S3CR3T"}]} tf_http_trans_id=2 timestamp=@T
@P Sending HTTP Request: tf_http_req_method=PUT tf_http_req_uri=/state tf_http_req_body={"serial":1,"lineage":"x","resources":[{"pem":"state-S3CR3T"}]} tf_http_trans_id=3 timestamp=@T
@P Received HTTP Response: tf_http_res_status_code=200 tf_http_res_body={"kind":"Secret","data":{"k":"kubernetes-S3CR3T"}} tf_http_trans_id=3 timestamp=@T
@P [DEBUG] Options: pkg.Opts{Password:"dump-S3CR3T", Header:map[X-Vault-Token:[vault-S3CR3T]]}
@P [WARN] using AKIAS3CR3TS3CR3TABCD and ghp_S3CR3TS3CR3TS3CR3TS3CR3T and own-S3CR3T
@P [DEBUG] key: -----BEGIN PRIVATE KEY-----\npem-S3CR3T\n-----END PRIVATE KEY-----
demo_thing.a (local-exec): Executing: ["sh" "-c" "login attribute-S3CR3T; terraform apply -var region=argument-S3CR3T"]"#;

#[test]
fn secrets_appear_only_with_show_secrets() {
    let failed = apply(
        "demo_thing.a",
        PLAN,
        DURING,
        &failing("login with json-S3CR3T refused"),
    );
    let (good, other) = (
        apply("demo_thing.a", PLAN, DURING, DONE),
        apply("demo_thing.a", "", "", DONE),
    );
    let folder = Folder::with(&[
        ("good.log", &good),
        ("failed.log", &failed),
        ("other.log", &other),
        ("tflogdiff.toml", "secrets = ['own-[A-Z0-9]+']"),
    ]);
    folder.write("changed.log", good.replace("S3CR3T", "S3CR3T2"));

    let mut commands = vec![
        "normalize failed.log".to_owned(),
        "show failed.log --vertex demo_thing.a".to_owned(),
        "snapshot save /dev/stdout failed.log".to_owned(),
    ];
    for format in ["text", "json", "markdown", "html", "junit"] {
        let subjects = [
            "other.log failed.log",
            "good.log changed.log",
            "other.log good.log --strict",
            "show failed.log",
        ];
        commands.extend(subjects.map(|subject| format!("{subject} --format {format}")));
    }
    for command in commands
        .iter()
        .filter(|command| cfg!(unix) || !command.contains("/dev/"))
    {
        let output = folder.run(command);
        assert!(
            output.code < 2 && output.stdout.contains("demo_thing.a"),
            "{command}: {}",
            output.stderr
        );
        assert_eq!(
            output.stdout.lines().find(|line| line.contains("S3CR3T")),
            None,
            "{command}"
        );
    }
    folder
        .run("good.log changed.log")
        .is(1, &["holds a secret that differs"]);
    let kinds = [
        "attribute",
        "environment",
        "url",
        "signed",
        "json",
        "ssm",
        "xml",
        "form",
        "storage",
        "state",
        "kubernetes",
        "dump",
        "vault",
        "own",
        "pem",
        "argument",
    ]
    .map(|kind| format!("{kind}-S3CR3T"));
    folder
        .run("show failed.log --vertex demo_thing.a --show-secrets")
        .is(0, &kinds.each_ref().map(String::as_str));
}

#[test]
fn secret_in_the_error_of_a_provisioner_with_suppressed_output_is_redacted() {
    let log = "a_b.c: Creating...\na_b.c (local-exec): (output suppressed due to sensitive value in config)\n\nError: local-exec provisioner error\n\n  with a_b.c,\n  on main.tf line 2:\n\nError running command 'login Ty_S3CR3T:k#%; exit 1': exit status 1.\n";
    let folder = Folder::with(&[("run.log", log)]);
    folder
        .run("show run.log")
        .is(0, &["'login ‹secret›; exit 1'"]);
    folder.run("scrub run.log -o share").is(0, &[]);
    assert!(!folder.read("share/run.log").contains("S3CR3T"));
}

#[test]
fn token_in_a_for_each_key_that_is_a_json_list_is_redacted() {
    let plan = r#"Terraform will perform the following actions:
  # demo_thing.a["[\"ghp_S3CR3TS3CR3TS3CR3TS3CR3T\"]"] will be created
Plan: 1 to add, 0 to change, 0 to destroy."#;
    let shown = Folder::with(&[("plan.log", plan)])
        .run("normalize plan.log")
        .stdout;
    assert!(
        shown.contains(r#"demo_thing.a["[\"‹secret›\"]"]"#),
        "{shown}"
    );
}

#[test]
fn the_library_redacts_a_value_that_only_the_other_log_shows_to_be_secret() {
    let marked = crate::logs::planning("      + password = \"plum-tree-9\"\n      + motto = \"a\"");
    let plain = crate::logs::planning("      + password = null\n      + motto = \"plum-tree-9\"");
    let [marked, plain] = [marked, plain].map(crate::logs::read);
    assert!(plain.snapshot().contains("plum-tree-9"));
    for (good, bad) in [(&marked, &plain), (&plain, &marked)] {
        let report = tflogdiff::compare(good, bad).unwrap().to_string();
        assert!(
            report.contains("`motto`") && !report.contains("plum-tree-9"),
            "{report}"
        );
    }
}
