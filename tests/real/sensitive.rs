//! Tests that the values of sensitive variables stay out of tflogdiff's output. Real providers send
//! them to servers on loopback, and so write them to the log under ordinary names. The tests then
//! search reports, snapshots and scrubbed copies for each value.

use crate::common::{Folder, finish};
use crate::server::serve;
use crate::vault::Vault;
use crate::{installed, terraform};

/// Each variable's name and value. No name suggests a secret, and no value looks like a known kind
/// of token.
const PLANTED: [(&str, &str); 12] = [
    ("bind", "Pv4nHy7KcE2wZb8sRm"),
    ("motto", "plum orchard & kettle"),
    ("colour", "marmalade"),
    ("pin", "48151623"),
    ("stored", "harbour-lantern-77"),
    ("greeting", "gooseberry-fool"),
    ("licence", "LIC-7731-QXZW"),
    ("hook", "quince/jelly+9"),
    ("content", "damson-cheese-12"),
    ("input", "medlar-butter-31"),
    ("argument", "elderflower"),
    ("variable", "sloe7gin7fizz"),
];

const CONFIGURATION: &str = r#"
terraform {
  required_providers {
    restapi = { source = "hashicorp/restapi" }
  }
}
variable "server" {}
variable "fails" { default = false }
provider "restapi" {
  uri                  = var.server
  write_returns_object = true
}

resource "random_password" "made" { length = 20 }
resource "vault_ldap_auth_backend" "staff" {
  path        = "ldap"
  url         = "ldap://127.0.0.1"
  binddn      = "cn=vault"
  bindpass    = var.bind
  description = var.motto
}
resource "vault_identity_entity" "ann" {
  name     = "ann"
  metadata = { colour = var.colour, pin = var.pin, team = "platform" }
}
resource "vault_kv_secret_v2" "app" {
  mount     = "secret"
  name      = "app"
  data_json = jsonencode({ word = var.stored })
}
resource "restapi_object" "kettle" {
  path = "/things"
  data = jsonencode({ id = "kettle", text = "hello ${var.greeting}", seed = random_password.made.result })
}
resource "restapi_object" "toaster" {
  count = var.fails ? 1 : 0
  path  = "/refused"
  data  = jsonencode({ id = "toaster", licence = var.licence })
}
data "http" "hook" {
  url          = "${var.server}/hook"
  method       = "POST"
  request_body = var.hook
}
resource "local_file" "note" {
  filename = "note.txt"
  content  = var.content
}
resource "terraform_data" "stored" {
  input = { text = var.input }
}
resource "terraform_data" "enrol" {
  triggers_replace = var.fails
  provisioner "local-exec" {
    command     = "echo enrol ${var.argument} $KEY; exit ${var.fails ? 1 : 0}"
    environment = { KEY = var.variable }
  }
}
"#;

/// An initialized copy of `CONFIGURATION`, with its own Vault server.
struct Stack {
    folder: Folder,
    vault: Vault,
}

impl Stack {
    fn new(server: &str, colour: &str) -> Stack {
        let mut declarations = String::new();
        let mut values = format!("server = {server:?}\n");
        for (name, value) in PLANTED {
            let value = if name == "colour" { colour } else { value };
            declarations += &format!("variable {name:?} {{ sensitive = true }}\n");
            values += &format!("{name} = {value:?}\n");
        }
        let folder = Folder::with(&[
            ("main.tf", CONFIGURATION),
            ("variables.tf", &declarations),
            ("terraform.tfvars", &values),
        ]);
        let plugins = [
            "vault-5.9.0",
            "restapi-3.0.0",
            "random-3.7.2",
            "http",
            "local",
        ]
        .map(|name| installed(&format!("terraform-provider-{name}/plugins")))
        .map(|plugins| format!("-plugin-dir={plugins}"));
        let init = format!(
            "record -o init.log -- {} init {}",
            terraform("1.13.5"),
            plugins.join(" ")
        );
        folder.run(&init).is(0, &[]);
        Stack {
            folder,
            vault: Vault::start(),
        }
    }

    /// Applies the stack through `record`, which puts the terminal output in the log.
    fn record(&self, log: &std::path::Path, flags: &str, code: i32) {
        let apply = format!(
            "record -o {} -- {} apply -auto-approve {flags}",
            log.display(),
            terraform("1.13.5")
        );
        let mut record = self.folder.command(&apply);
        self.vault
            .connect(&mut record)
            .env("TERRAFORM_VAULT_LOG_BODY", "true");
        finish(&mut record).is(code, &[]);
    }

    /// Applies the stack with `TF_LOG_PATH`, which leaves the terminal output out of the log.
    fn log_to_file(&self, log: &std::path::Path, flags: &[&str], code: i32) {
        let mut apply = std::process::Command::new(terraform("1.13.5"));
        apply.args(["apply", "-auto-approve"]).args(flags);
        apply
            .current_dir(self.folder.path(""))
            .env("TF_LOG_PATH", log)
            .envs([
                ("TF_LOG", "trace"),
                ("CHECKPOINT_DISABLE", "1"),
                ("TERRAFORM_VAULT_LOG_BODY", "true"),
            ]);
        finish(self.vault.connect(&mut apply)).is(code, &[]);
    }
}

/// Starts a REST API that stores one object under `/things`. It rejects a request to `/refused`
/// with an error that quotes the request.
fn rest_server() -> String {
    let stored = std::sync::Mutex::new(String::new());
    serve(move |request, body| {
        let mut stored = stored.lock().unwrap();
        if request.contains("/refused") {
            let sent: serde_json::Value = serde_json::from_str(body).unwrap();
            let message = format!(
                "the licence {} has expired",
                sent["licence"].as_str().unwrap()
            );
            let refusal = serde_json::json!({ "code": "InvalidLicence", "message": message });
            return (422, refusal.to_string().into());
        }
        if request.starts_with("POST /things") {
            body.clone_into(&mut stored);
        }
        let answer = if request.contains("/things") {
            stored.as_str()
        } else {
            "{}"
        };
        (200, answer.into())
    })
}

/// The names of the `PLANTED` variables whose value, or its first word, appears in `text`.
fn planted_in(text: &str) -> Vec<&'static str> {
    let is_there = |value: &str| text.contains(value.split([' ', '/']).next().unwrap());
    let found = PLANTED.iter().filter(|(_, value)| is_there(value));
    found.map(|(name, _)| *name).collect()
}

#[track_caller]
fn assert_clean(text: &str, source: &str) {
    let leak = text.lines().find(|line| !planted_in(line).is_empty());
    assert_eq!(leak, None, "{source}");
}

#[test]
fn reports_snapshots_and_scrubbed_logs_hold_no_sensitive_variable() {
    let logs = Folder::with(&[]);
    let server = rest_server();
    let stack = Stack::new(&server, "marmalade");
    stack.record(&logs.path("good.log"), "", 0);
    stack.record(&logs.path("refreshed.log"), "-var fails=true", 1);
    Stack::new(&server, "marmalade").record(&logs.path("again.log"), "", 0);
    Stack::new(&server, "tangerine").record(&logs.path("other.log"), "", 0);
    Stack::new(&server, "marmalade").record(&logs.path("bad.log"), "-var fails=true", 1);
    let names = ["good.log", "bad.log", "refreshed.log"];
    let logged = planted_in(&names.map(|log| logs.read(log)).concat());
    assert!(logged.len() >= 10, "the providers logged only {logged:?}");

    logs.run("good.log again.log").is(0, &["API calls"]);
    let changed = logs
        .run("good.log other.log")
        .is(1, &["vault_identity_entity.ann", "colour"]);
    assert!(!changed.stdout.contains("tangerine"));
    let words = [
        "InvalidLicence",
        "the licence ‹secret› has",
        "exit status 1",
    ];
    logs.run("good.log bad.log").is(1, &words);

    let mut commands = vec![
        "triage good.log again.log bad.log --format json".to_owned(),
        "profile good.log bad.log --format json".to_owned(),
    ];
    for format in ["text", "json", "markdown", "html", "junit"] {
        for other in ["other.log", "bad.log", "refreshed.log"] {
            commands.push(format!("good.log {other} --strict --format {format}"));
        }
    }
    for log in names {
        commands.extend([
            format!("normalize {log}"),
            format!("show {log} --format html"),
            format!("show {log} --vertex '*'"),
            format!("snapshot save /dev/stdout {log}"),
        ]);
    }
    for command in commands {
        let output = logs.run(&command);
        assert!(output.code < 2, "{command}: {}", output.stderr);
        assert_clean(&(output.stdout + &output.stderr), &command);
    }
    for log in names {
        logs.run(&format!("scrub {log} -o out")).is(0, &[]);
        assert_clean(&logs.read(&format!("out/{log}")), log);
    }
    logs.run("snapshot save good.snap good.log").is(0, &[]);
    logs.run("good.snap again.log").is(0, &[]);
}

#[test]
fn scrub_removes_sensitive_variables_from_a_log_without_terminal_output() {
    let logs = Folder::with(&[]);
    let stack = Stack::new(&rest_server(), "marmalade");
    stack.log_to_file(&logs.path("created.log"), &[], 0);
    stack.log_to_file(&logs.path("refreshed.log"), &["-var", "fails=true"], 1);
    for log in ["created.log", "refreshed.log"] {
        let logged = planted_in(&logs.read(log));
        assert!(logged.len() >= 6, "{log} holds only {logged:?}");
        logs.run(&format!("scrub {log} --check")).is(1, &[]);
        logs.run(&format!("scrub {log} -o out")).is(0, &[]);
        assert_clean(&logs.read(&format!("out/{log}")), log);
        logs.run(&format!("scrub out/{log} --check")).is(0, &[]);
    }
    logs.run("show out/refreshed.log").is(
        0,
        &["restapi_object.toaster[0]", "InvalidLicence", "has expired"],
    );
}
