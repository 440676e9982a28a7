//! The shapes that have only terminal output, and no `TF_LOG` lines.

use std::io::{self, Write};

use super::Generator;

impl<W: Write> Generator<W> {
    /// `resized` is the index of the instance whose planned size is not the usual one, if any.
    pub(super) fn plan_text(&mut self, instances: usize, resized: Option<usize>) -> io::Result<()> {
        let ids: Vec<_> = (0..instances)
            .map(|index| {
                format!(
                    "thing-{:017x}",
                    fastrand::Rng::with_seed(index as u64).u64(..)
                )
            })
            .collect();
        let mut order: Vec<_> = (0..instances).collect();
        self.random.shuffle(&mut order);
        for index in order {
            let id = &ids[index];
            writeln!(
                self.out,
                "demo_thing.all[{index}]: Refreshing state... [id={id}]"
            )?;
        }
        self.plan_heading()?;
        for (index, id) in ids.iter().enumerate() {
            let size = if resized == Some(index) { 3 } else { 2 };
            writeln!(
                self.out,
                r#"  # demo_thing.all[{index}] will be updated in-place
  ~ resource "demo_thing" "all" {{
        id    = "{id}"
      ~ size  = 1 -> {size}
      ~ tags  = {{
          + "Name" = "thing-{index}"
        }}
      ~ zones = [
            "a",
          + "b",
        ]
        # (4 unchanged attributes hidden)
    }}
"#
            )?;
        }
        writeln!(
            self.out,
            "Plan: 0 to add, {instances} to change, 0 to destroy."
        )?;
        writeln!(self.out, "\nChanges to Outputs:\n  + ids = {{")?;
        for (index, id) in ids.iter().enumerate() {
            writeln!(self.out, "      + thing-{index} = \"{id}\"")?;
        }
        writeln!(self.out, "    }}")
    }

    /// `resized` is as for `plan_text`.
    pub(super) fn apply_text(
        &mut self,
        instances: usize,
        resized: Option<usize>,
    ) -> io::Result<()> {
        let address = |index| format!("module.site[{}].demo_thing.all[\"k{index}\"]", index / 20);
        writeln!(self.out, "Terraform will perform the following actions:\n")?;
        for index in 0..instances {
            let address = address(index);
            let size = if resized == Some(index) { 3 } else { 2 };
            writeln!(
                self.out,
                r#"  # {address} will be created
  + resource "demo_thing" "all" {{
      + hosts = [
          + "host-{size}.example.test",
        ]
      + id    = (known after apply)
      + owner = "k{index}@example.test"
    }}
"#
            )?;
        }
        self.plan_totals(instances)?;
        writeln!(self.out, "\nChanges to Outputs:\n  + ids = {{")?;
        for index in 0..instances {
            writeln!(self.out, "      + k{index} = (known after apply)")?;
        }
        writeln!(self.out, "    }}")?;
        let ids: Vec<_> = (0..instances).map(|_| self.uuid()).collect();
        for (index, id) in ids.iter().enumerate() {
            let address = address(index);
            writeln!(self.out, "{address}: Creating...")?;
            writeln!(self.out, "{address}: Creation complete after 1s [id={id}]")?;
        }
        self.apply_totals(instances)?;
        writeln!(self.out, "\nOutputs:\n\nids = {{")?;
        for (index, id) in ids.iter().enumerate() {
            writeln!(self.out, "  \"k{index}\" = \"{id}\"")?;
        }
        writeln!(self.out, "}}")
    }
}
