//! Generates a random Terraform configuration from a seed. It has `terraform_data` resources that
//! pass values to each other directly or through locals, modules and data sources, so it needs no
//! provider.

use std::fmt::Write;

use fastrand::Rng;

use super::values::{Value, keys, quoted};

/// The modules that a configuration calls, and the state that its data sources read.
pub const FILES: [(&str, &str); 3] = [
    (
        "pass/main.tf",
        "variable \"in\" {}\nlocals {\n  kept = var.in\n}\noutput \"out\" {\n  value = local.kept\n}\n",
    ),
    (
        "box/main.tf",
        "variable \"in\" {}\nvariable \"on\" {}\nresource \"terraform_data\" \"it\" {\n  input = var.in\n  triggers_replace = var.on\n}\noutput \"output\" {\n  value = terraform_data.it.output\n  sensitive = true\n}\n",
    ),
    (
        "other.tfstate",
        r#"{"version":4,"terraform_version":"1.0.0","serial":1,"lineage":"x","outputs":{},"resources":[]}"#,
    ),
];

#[derive(Clone)]
pub enum Instances {
    One,
    Count(usize),
    Each(Vec<String>),
}

/// How a resource gets a value from the one before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    Direct,
    Local,
    Module,
    Data,
}

#[derive(Clone)]
pub struct Resource {
    pub name: String,
    pub is_in_module: bool,
    pub instances: Instances,
    pub input: Value,
    pub link: Option<Link>,
    /// Whether the linked value goes into `triggers_replace` instead of `input`, so that a change
    /// replaces the resource instead of updating it.
    pub is_triggered: bool,
    pub creates_first: bool,
    pub command: Option<String>,
    pub condition: bool,
    pub waits_for: Option<String>,
}

#[derive(Clone)]
pub struct Configuration {
    pub resources: Vec<Resource>,
    pub output: Value,
    pub check_holds: bool,
    pub import: Option<String>,
    pub moved: Option<(String, String)>,
}

impl Resource {
    /// The expression that refers to it: `terraform_data.NAME` or `module.NAME`.
    pub fn reference(&self) -> String {
        format!(
            "{}.{}",
            if self.is_in_module {
                "module"
            } else {
                "terraform_data"
            },
            self.name
        )
    }

    /// The resource's address without instance keys.
    pub fn block(&self) -> String {
        self.reference()
            + if self.is_in_module {
                ".terraform_data.it"
            } else {
                ""
            }
    }

    fn digest(&self) -> String {
        match self.instances {
            Instances::One => format!("md5(jsonencode({}.output))", self.reference()),
            _ => format!(
                "md5(jsonencode([for it in {} : it.output]))",
                self.reference()
            ),
        }
    }

    fn hcl(&self, linked: Option<String>) -> String {
        let mut body = match &self.instances {
            Instances::One => String::new(),
            Instances::Count(count) => format!("  count = {count}\n"),
            Instances::Each(keys) => {
                format!(
                    "  for_each = toset([{}])\n",
                    keys.iter()
                        .map(|key| quoted(key))
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
        };
        let input = match linked.as_ref().filter(|_| !self.is_triggered) {
            Some(linked) => format!("{{ own = {}, linked = {linked} }}", self.input.hcl()),
            None => self.input.hcl(),
        };
        let trigger = linked
            .filter(|_| self.is_triggered)
            .unwrap_or("null".to_owned());
        body.extend(
            self.waits_for
                .iter()
                .map(|other| format!("  depends_on = [{other}]\n")),
        );
        if self.is_in_module {
            return format!(
                "module \"{}\" {{\n  source = \"./box\"\n{body}  in = {input}\n  on = {trigger}\n}}\n",
                self.name
            );
        }
        body.extend(self.command.iter().map(|command| {
            format!("  provisioner \"local-exec\" {{\n    command = \"{command}\"\n  }}\n")
        }));
        let condition = format!(
            "precondition {{\n      condition = (path.root != \"\") == {}\n      error_message = \"Refused.\"\n    }}",
            self.condition
        );
        let lifecycle = format!(
            "lifecycle {{\n    create_before_destroy = {}\n    {condition}\n  }}",
            self.creates_first
        );
        format!(
            "resource \"terraform_data\" \"{}\" {{\n{body}  input = {input}\n  triggers_replace = {trigger}\n  {lifecycle}\n}}\n",
            self.name
        )
    }
}

impl Configuration {
    pub fn new(rng: &mut Rng) -> Configuration {
        // Shuffle the names, so that a report sorted by address does not match the dependency order
        // by accident.
        let mut names = ["app", "db", "dns", "lb", "queue", "zone"];
        rng.shuffle(&mut names);
        let count = rng.usize(2..=names.len());
        let resource = |(index, name): (usize, &&str)| Resource {
            name: (*name).to_owned(),
            is_in_module: rng.u8(..4) == 0,
            instances: match rng.u8(..5) {
                0 => Instances::Count(rng.usize(2..4)),
                1 => Instances::Each(keys(rng, 3)),
                _ => Instances::One,
            },
            input: Value::object(rng, 0),
            link: (index > 0 && rng.u8(..6) > 0)
                .then(|| [Link::Direct, Link::Local, Link::Module, Link::Data][rng.usize(..4)]),
            is_triggered: rng.bool(),
            creates_first: rng.u8(..6) == 0,
            command: (rng.u8(..4) == 0).then(|| "echo made ${self.id}".to_owned()),
            condition: true,
            waits_for: None,
        };
        let resources = names.iter().take(count).enumerate().map(resource).collect();
        Configuration {
            resources,
            output: Value::object(rng, 2),
            check_holds: rng.u8(..4) > 0,
            import: None,
            moved: None,
        }
    }

    /// Six resources, each of which gets a value from the one before it.
    pub fn chain(rng: &mut Rng) -> Configuration {
        let is_chain = |it: &Configuration| {
            it.resources
                .iter()
                .filter(|resource| resource.link.is_some())
                .count()
                == 5
        };
        std::iter::repeat_with(|| Configuration::new(rng))
            .find(is_chain)
            .unwrap()
    }

    pub fn hcl(&self) -> String {
        let mut text = String::new();
        for (index, resource) in self.resources.iter().enumerate() {
            let linked = resource.link.map(|link| {
                let (name, value) = (&resource.name, self.resources[index - 1].digest());
                let (block, reference) = match link {
                    Link::Direct => (String::new(), value),
                    Link::Local => (format!("locals {{\n  for_{name} = {value}\n}}\n"), format!("local.for_{name}")),
                    Link::Module => (format!("module \"for_{name}\" {{\n  source = \"./pass\"\n  in = {value}\n}}\n"), format!("module.for_{name}.out")),
                    Link::Data => (
                        format!("data \"terraform_remote_state\" \"for_{name}\" {{\n  backend = \"local\"\n  config = {{ path = \"other.tfstate\" }}\n  defaults = {{ v = {value} }}\n}}\n"),
                        format!("data.terraform_remote_state.for_{name}.outputs.v"),
                    ),
                };
                text += &block;
                reference
            });
            text += &resource.hcl(linked);
        }
        let _ = writeln!(
            text,
            "resource \"terraform_data\" \"lone\" {{}}\noutput \"url\" {{\n  value = \"https://${{terraform_data.lone.id}}:443\"\n}}"
        );
        let _ = writeln!(
            text,
            "output \"settings\" {{\n  value = {}\n}}",
            self.output.hcl()
        );
        let _ = writeln!(
            text,
            "check \"health\" {{\n  assert {{\n    condition = (path.root != \"\") == {}\n    error_message = \"Down.\"\n  }}\n}}",
            self.check_holds
        );
        text.extend(self.import.iter().map(|id| format!("import {{\n  to = terraform_data.adopted\n  id = \"{id}\"\n}}\nresource \"terraform_data\" \"adopted\" {{}}\n")));
        text.extend(
            self.moved
                .iter()
                .map(|(from, to)| format!("moved {{\n  from = {from}\n  to = {to}\n}}\n")),
        );
        text
    }
}
