//! Writes made-up Terraform logs for the benchmark. They have the mix of lines of a real apply at
//! `TF_LOG=trace`, about 100 kB for each resource instance. A seed decides the order of the lines
//! and the generated ids, so two seeds look like two runs of one configuration.

mod aws;
mod terminal;

use std::io::{self, Write};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    Text,
    Json,
    /// A DEBUG log with API calls, in which all instances have one type and are created at once.
    Http,
    /// Like `Http`, but the planned values and the requests differ from one seed to the next.
    AllDifferent,
    /// One resource, with 1,000 lines of provisioner output for each of `instances`.
    LongVertex,
    /// One small apply for each of `instances`, all in one log.
    ManyCommands,
    /// Only what a plan prints: a refresh, an update and an output value for each instance.
    PlanText,
    /// Only what an apply prints: each instance is created, and an output has all of their ids.
    ApplyText,
    /// A DEBUG log of the aws provider, with sensitive values and JSON bodies. If one instance
    /// fails, all do.
    AllFailing,
}

pub struct Generator<W> {
    out: W,
    shape: Shape,
    random: fastrand::Rng,
    seed: u64,
    millis: u64,
}

const PROVIDER: &str = "provider.terraform-provider-demo_v1.0.0";
const INSTANCES_PER_MODULE: usize = 10;

impl<W: Write> Generator<W> {
    pub fn new(out: W, shape: Shape, seed: u64) -> Self {
        Self {
            out,
            shape,
            random: fastrand::Rng::with_seed(seed),
            seed,
            millis: 0,
        }
    }

    /// Writes the whole log. `failing` is the index of the instance that fails, if any.
    pub fn log(mut self, instances: usize, failing: Option<usize>) -> io::Result<()> {
        match self.shape {
            Shape::ManyCommands => (0..instances)
                .try_for_each(|index| self.command(3, 0, (failing == Some(index)).then_some(1)))?,
            Shape::LongVertex => self.command(1, instances * 1000, failing.map(|_| 0))?,
            Shape::PlanText => self.plan_text(instances, failing)?,
            Shape::ApplyText => self.apply_text(instances, failing)?,
            Shape::AllFailing => self.aws_apply(instances, failing.is_some())?,
            _ => self.command(instances, 1, failing)?,
        }
        self.out.flush()
    }

    fn command(
        &mut self,
        instances: usize,
        output_lines: usize,
        failing: Option<usize>,
    ) -> io::Result<()> {
        let has_calls = matches!(self.shape, Shape::Http | Shape::AllDifferent);
        let address = |index: usize| match has_calls {
            true => format!("demo_thing.all[{index}]"),
            false => format!(
                "module.m{}.demo_thing.r[{}]",
                index / INSTANCES_PER_MODULE,
                index % INSTANCES_PER_MODULE
            ),
        };
        let mut order: Vec<_> = (0..instances).collect();
        self.apply_header()?;
        self.core("DEBUG", "Building and walking plan graph for NormalMode")?;
        for index in (INSTANCES_PER_MODULE..instances)
            .step_by(INSTANCES_PER_MODULE)
            .filter(|_| !has_calls)
        {
            let module = index / INSTANCES_PER_MODULE;
            self.core("DEBUG", &format!("ReferenceTransformer: \"module.m{module}.demo_thing.r (expand)\" references: [module.m{}.demo_thing.r (expand)]", module / 2))?;
        }
        self.core("DEBUG", "Starting graph walk: walkPlan")?;
        self.random.shuffle(&mut order);
        for &index in order.iter().filter(|_| !has_calls) {
            self.visit(&address(index))?;
            self.core(
                "TRACE",
                &format!("writeChange: recorded Create change for {}", address(index)),
            )?;
            self.core(
                "TRACE",
                &format!("vertex \"{}\": visit complete", address(index)),
            )?;
        }

        self.plan_heading()?;
        let size = if self.shape == Shape::AllDifferent {
            self.seed
        } else {
            1
        };
        for index in 0..instances {
            let attributes = format!(
                "      + id   = (known after apply)\n      + name = \"thing-{index}\"\n      + size = {size}"
            );
            writeln!(
                self.out,
                "  # {} will be created\n  + resource \"demo_thing\" \"r\" {{\n{attributes}\n    }}\n",
                address(index)
            )?;
        }
        self.plan_totals(instances)?;

        self.core("DEBUG", "Starting graph walk: walkApply")?;
        self.random.shuffle(&mut order);
        for &index in order.iter().filter(|_| has_calls) {
            writeln!(self.out, "{}: Creating...", address(index))?;
        }
        for &index in &order {
            let (vertex, id) = (
                address(index),
                format!("thing-{:017x}", self.random.u64(..)),
            );
            if has_calls {
                self.calls(&format!("Name=thing-{index}&Size={size}"), &id)?;
            } else {
                self.visit(&vertex)?;
                writeln!(self.out, "{vertex}: Creating...")?;
            }
            (0..output_lines).try_for_each(|line| {
                writeln!(self.out, "{vertex} (local-exec): step {line} of {id}")
            })?;
            if failing == Some(index) {
                self.core("ERROR", &format!("vertex \"{vertex}\" error: no room"))?;
            } else {
                writeln!(self.out, "{vertex}: Creation complete after 0s [id={id}]")?;
            }
            if !has_calls {
                self.core("TRACE", &format!("vertex \"{vertex}\": visit complete"))?;
            }
        }
        if failing.is_none() {
            self.apply_totals(instances)
        } else {
            Ok(())
        }
    }

    fn apply_header(&mut self) -> io::Result<()> {
        self.core("INFO", "Terraform version: 1.13.5")?;
        self.core(
            "INFO",
            r#"CLI args: []string{"terraform", "apply", "-auto-approve"}"#,
        )
    }

    fn plan_heading(&mut self) -> io::Result<()> {
        writeln!(
            self.out,
            "\nTerraform will perform the following actions:\n"
        )
    }

    fn plan_totals(&mut self, added: usize) -> io::Result<()> {
        writeln!(self.out, "Plan: {added} to add, 0 to change, 0 to destroy.")
    }

    fn apply_totals(&mut self, added: usize) -> io::Result<()> {
        writeln!(
            self.out,
            "\nApply complete! Resources: {added} added, 0 changed, 0 destroyed."
        )
    }

    fn visit(&mut self, vertex: &str) -> io::Result<()> {
        self.core(
            "TRACE",
            &format!(
                "vertex \"{vertex}\": starting visit (*terraform.NodeApplyableResourceInstance)"
            ),
        )?;
        let rpc = format!("{:032x}", self.random.u128(..));
        for _ in 0..50 {
            self.provider(
                "TRACE",
                "Calling provider defined Type Validate",
                &rpc,
                &[("@module", "sdk.framework"), ("tf_attribute_path", "name")],
            )?;
            self.core(
                "TRACE",
                &format!("vertex \"{vertex}\": belongs to {vertex}"),
            )?;
            self.core(
                "TRACE",
                &format!("NodeAbstractResouceInstance.writeResourceInstanceState to workingState for {vertex}"),
            )?;
        }
        if self.shape == Shape::Json {
            return Ok(());
        }
        self.core("TRACE", "Completed graph transform:")?;
        (0..130).try_for_each(|_| {
            writeln!(
                self.out,
                "  {vertex} - *terraform.NodePlannableResourceInstance"
            )
        })
    }

    fn calls(&mut self, parameters: &str, id: &str) -> io::Result<()> {
        let rpc = format!("{:032x}", self.random.u128(..));
        let (described, response) = (
            format!("ThingId={id}"),
            format!(
                "<R><Thing><ThingId>{id}</ThingId>{}</Thing></R>",
                "<State>ready</State>".repeat(40)
            ),
        );
        for (operation, body) in [("CreateThing", parameters)]
            .into_iter()
            .chain([("DescribeThings", described.as_str()); 5])
        {
            self.provider(
                "DEBUG",
                "HTTP Request Sent",
                &rpc,
                &[
                    ("rpc.method", operation),
                    ("http.method", "POST"),
                    ("http.request.body", body),
                ],
            )?;
            self.provider(
                "DEBUG",
                "HTTP Response Received",
                &rpc,
                &[
                    ("rpc.method", operation),
                    ("http.status_code", "200"),
                    ("http.response.body", &response),
                ],
            )?;
        }
        Ok(())
    }

    fn uuid(&mut self) -> String {
        let mut uuid = format!("{:032x}", self.random.u128(..));
        for at in [8, 13, 18, 23] {
            uuid.insert(at, '-');
        }
        uuid
    }

    fn time(&mut self) -> String {
        self.millis += self.random.u64(0..2);
        let seconds = self.millis / 1000;
        format!(
            "2024-05-01T{:02}:{:02}:{:02}.{:03}Z",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60,
            self.millis % 1000
        )
    }

    fn core(&mut self, level: &str, message: &str) -> io::Result<()> {
        let time = self.time();
        match self.shape {
            Shape::Json => writeln!(
                self.out,
                "{}",
                serde_json::json!({"@level": level.to_lowercase(), "@message": message, "@timestamp": time})
            ),
            _ => writeln!(self.out, "{time} [{level}] {message}"),
        }
    }

    fn provider(
        &mut self,
        level: &str,
        message: &str,
        rpc: &str,
        own: &[(&str, &str)],
    ) -> io::Result<()> {
        let time = self.time();
        let caller = "github.com/hashicorp/terraform-plugin-framework@v1.14.1/internal/fwserver/attribute_validation.go:123";
        let common = [
            ("@caller", caller),
            ("tf_req_id", rpc),
            ("tf_resource_type", "demo_thing"),
            ("tf_rpc", "ApplyResourceChange"),
            ("tf_provider_addr", "example.test/acme/demo"),
        ];
        let mut fields = [&common, own].concat();
        if self.shape == Shape::Json {
            let level = level.to_lowercase();
            fields.extend([
                ("@level", level.as_str()),
                ("@message", message),
                ("@timestamp", &time),
                ("timestamp", &time),
            ]);
            return writeln!(
                self.out,
                "{}",
                serde_json::json!(
                    fields
                        .into_iter()
                        .collect::<std::collections::BTreeMap<_, _>>()
                )
            );
        }
        self.random.shuffle(&mut fields);
        write!(self.out, "{time} [{level}] {PROVIDER}: {message}:")?;
        fields
            .iter()
            .try_for_each(|(key, value)| write!(self.out, " {key}={value}"))?;
        writeln!(self.out, " timestamp={time}")
    }
}
