//! Generates resources with sets, maps and nested blocks, which need a real provider's schema.
//!
//! They are resources of the Vault provider. Planning them needs no server, but applying would, so
//! their state is built from the JSON of a first plan.

use std::net::TcpListener;
use std::sync::LazyLock;

use fastrand::Rng;
use serde_json::{Value, json};

/// The attributes and blocks that are sets, so their elements have no index.
pub const SETS: &[&str] = &["allowed_policies", "vhost", "vhost_topic"];

/// A resource type, its fixed arguments, and an argument or block built from the list `ITEMS`.
const KINDS: [(&str, &str, &str); 5] = [
    (
        "vault_token_auth_backend_role",
        "role_name = \"r\"",
        "allowed_policies = [for it in ITEMS : \"p${it[0]}-${it[1]}\"]",
    ),
    (
        "vault_identity_group",
        "name = \"g\"",
        "metadata = merge([for it in ITEMS : { \"k${it[0]}\" = \"v${it[1]}\" }]...)",
    ),
    (
        "vault_rabbitmq_secret_backend_role",
        "backend = \"b\"\nname = \"r\"",
        "dynamic \"vhost\" {\nfor_each = ITEMS\ncontent {\nhost = \"h${vhost.value[0]}\"\nread = \"r${vhost.value[1]}\"\nwrite = \"w\"\nconfigure = \"c\"\n}\n}",
    ),
    (
        "vault_rabbitmq_secret_backend_role",
        "backend = \"b\"\nname = \"t\"",
        "vhost_topic {\nhost = \"h\"\ndynamic \"vhost\" {\nfor_each = ITEMS\ncontent {\ntopic = \"t${vhost.value[0]}\"\nread = \"r${vhost.value[1]}\"\nwrite = \"w\"\n}\n}\n}",
    ),
    (
        "vault_database_secrets_mount",
        "path = \"db\"",
        "dynamic \"hana\" {\nfor_each = ITEMS\ncontent {\nname = \"n${hana.value[0]}\"\nallowed_roles = [\"a\", \"b\", \"c\", \"r${hana.value[1]}\"]\n}\n}",
    ),
];

/// A loopback port on which this process closes every connection. The provider is pointed at it so
/// that it cannot reach any other server.
static PORT: LazyLock<u16> = LazyLock::new(|| {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || listener.incoming().for_each(drop));
    port
});

#[derive(Clone)]
pub struct Blocks {
    kind: usize,
    /// Two numbers for each element: one for its name and one for its value.
    items: Vec<[u8; 2]>,
}

impl Blocks {
    pub fn one_of_each_kind(rng: &mut Rng) -> Vec<Blocks> {
        let blocks = |kind| Blocks {
            kind,
            items: (0..rng.u8(1..6))
                .map(|name| [2 * name, rng.u8(..3)])
                .collect(),
        };
        (0..KINDS.len()).map(blocks).collect()
    }

    pub fn address(&self) -> String {
        format!("{}.r{}", KINDS[self.kind].0, self.kind)
    }

    /// Inserts, removes, moves or changes one element.
    pub fn edit(&mut self, rng: &mut Rng) {
        let length = self.items.len();
        match rng.u8(..5) {
            kind if kind == 0 || length == 0 => self
                .items
                .insert(rng.usize(..=length), [rng.u8(..12), rng.u8(..3)]),
            1 => _ = self.items.remove(rng.usize(..length)),
            2 => self.items.swap(rng.usize(..length), rng.usize(..length)),
            _ => self.items[rng.usize(..length)][1] += 1,
        }
    }

    pub fn hcl(&self) -> String {
        let (name, fixed, made) = KINDS[self.kind];
        let made = made.replace("ITEMS", &format!("{:?}", self.items));
        format!(
            "resource \"{name}\" \"r{}\" {{\n{fixed}\n{made}\n}}\n",
            self.kind
        )
    }
}

pub fn provider() -> String {
    format!(
        "terraform {{\nrequired_providers {{\nvault = {{ source = \"registry.terraform.io/hashicorp/vault\" }}\n}}\n}}\n\
         provider \"vault\" {{\naddress = \"http://127.0.0.1:{}\"\ntoken = \"unused\"\nskip_child_token = true\nskip_get_vault_version = true\nmax_retries = 0\n}}\n",
        *PORT
    )
}

/// The state that applying the plan would leave.
pub fn state_after(plan: &Value) -> String {
    let resource = |planned: &Value| {
        let mut attributes = planned["values"].clone();
        attributes["id"] = planned["name"].clone();
        json!({
            "mode": "managed", "type": planned["type"], "name": planned["name"],
            "provider": format!("provider[{}]", planned["provider_name"]),
            "instances": [{"schema_version": planned["schema_version"], "attributes": attributes}],
        })
    };
    let planned = plan["planned_values"]["root_module"]["resources"]
        .as_array()
        .unwrap();
    let resources: Vec<_> = planned.iter().map(resource).collect();
    json!({"version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": "x", "outputs": {}, "resources": resources}).to_string()
}
