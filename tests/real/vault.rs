//! Tests the real Vault provider against a Vault development server on loopback. Each run gets a
//! new server, so the ids that the server generates differ between the logs.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::common::{Folder, finish};
use crate::{installed, terraform};

const TOKEN: &str = "plainroottoken";
const PASSWORD: &str = "Tr0ub4dor-horse";

const CONFIGURATION: &str = r#"
variable "oldest" { default = 1 }
resource "vault_mount" "transit" {
  path = "crypto"
  type = "transit"
}
resource "vault_transit_secret_backend_key" "key" {
  for_each               = toset(["orders", "billing", "mail"])
  backend                = vault_mount.transit.path
  name                   = each.key
  min_decryption_version = each.key == "billing" ? var.oldest : 1
}
resource "vault_auth_backend" "userpass" { type = "userpass" }
resource "vault_identity_entity" "ann" { name = "ann" }
resource "vault_identity_entity_alias" "ann" {
  name           = "ann"
  mount_accessor = vault_auth_backend.userpass.accessor
  canonical_id   = vault_identity_entity.ann.id
}
resource "vault_generic_endpoint" "ann" {
  path                 = "auth/${vault_auth_backend.userpass.path}/users/ann"
  ignore_absent_fields = true
  data_json            = jsonencode({ password = "Tr0ub4dor-horse" })
  depends_on           = [vault_identity_entity_alias.ann]
}
"#;

/// A Vault development server, which is stopped when this value is dropped.
pub struct Vault {
    process: Child,
    url: String,
}

impl Vault {
    pub fn start() -> Vault {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap();
        let mut command = Command::new(installed("vault/bin/vault"));
        command.args([
            "server",
            "-dev",
            "-dev-no-store-token",
            &format!("-dev-root-token-id={TOKEN}"),
        ]);
        command
            .arg(format!("-dev-listen-address={address}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let vault = Vault {
            process: command.spawn().unwrap(),
            url: format!("http://{address}"),
        };
        let answers = || {
            let mut lookup = Command::new(installed("vault/bin/vault"));
            vault
                .connect(lookup.args(["token", "lookup"]))
                .output()
                .unwrap()
                .status
                .success()
        };
        let is_ready = |_| {
            std::thread::sleep(Duration::from_millis(200));
            TcpStream::connect(address).is_ok() && answers()
        };
        assert!((0..300).any(is_ready), "vault did not start");
        vault
    }

    pub fn connect<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command
            .env("VAULT_ADDR", &self.url)
            .env("VAULT_TOKEN", TOKEN)
            .env("NO_PROXY", "127.0.0.1")
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
fn vault_rerun_is_same_and_a_key_rejected_with_400_is_the_cause() {
    let (logs, terraform) = (Folder::with(&[]), terraform("1.13.5"));
    for (log, oldest, code) in [("good.log", 1, 0), ("again.log", 1, 0), ("bad.log", 9, 1)] {
        let (vault, folder) = (Vault::start(), Folder::with(&[("main.tf", CONFIGURATION)]));
        let plugins = installed("terraform-provider-vault-5.9.0/plugins");
        folder
            .run(&format!(
                "record -o init.log -- {terraform} init -plugin-dir={plugins}"
            ))
            .is(0, &[]);
        let apply = format!(
            "record -o {} -- {terraform} apply -auto-approve -var oldest={oldest}",
            logs.path(log).display()
        );
        finish(
            vault
                .connect(&mut folder.command(&apply))
                .env("TERRAFORM_VAULT_LOG_BODY", "true"),
        )
        .is(code, &[]);
    }
    logs.run("good.log again.log").is(0, &["API calls"]);
    let cause = r#"apply failed at vault_transit_secret_backend_key.key["billing"]: PUT /v1/crypto/keys/billing/config 200 → 400"#;
    logs.run("good.log bad.log").is(1, &[cause]);

    assert!(logs.read("good.log").contains(PASSWORD));
    let normalized = logs.run("normalize good.log").is(0, &["vault_"]);
    let page = logs
        .run("good.log bad.log --format html")
        .is(1, &["vault_"]);
    let shown = normalized.stdout + &page.stdout;
    assert!(!shown.contains(PASSWORD) && !shown.contains(TOKEN));
}
