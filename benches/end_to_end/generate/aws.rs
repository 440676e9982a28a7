//! An apply with the aws provider, whose records have headers, quoted fields and bodies on lines
//! of their own.

use std::io::{self, Write};

use serde_json::{Value, json};

use super::Generator;

const PROVIDER: &str = "provider.terraform-provider-aws_v5.100.0";

fn address(index: usize) -> String {
    format!("aws_ssm_document.all[\"k{index}\"]")
}

impl<W: Write> Generator<W> {
    pub(super) fn aws_apply(&mut self, instances: usize, fails: bool) -> io::Result<()> {
        self.apply_header()?;
        self.core("DEBUG", "Starting graph walk: walkPlan")?;
        for address in (0..instances).map(address) {
            self.core(
                "DEBUG",
                &format!("ReferenceTransformer: {address:?} references: []"),
            )?;
            self.core(
                "DEBUG",
                &format!("refresh: {address}: no state, so not refreshing"),
            )?;
        }
        self.plan_heading()?;
        for index in 0..instances {
            writeln!(
                self.out,
                r#"  # {} will be created
  + resource "aws_ssm_document" "all" {{
      + content = (sensitive value)
      + name    = "/app/k{index}"
    }}
"#,
                address(index)
            )?;
        }
        self.plan_totals(instances)?;
        self.core("DEBUG", "Starting graph walk: walkApply")?;
        let mut errors = String::new();
        for index in 0..instances {
            errors += &self.create_document(index, fails)?;
        }
        if fails {
            return write!(self.out, "{errors}");
        }
        self.apply_totals(instances)
    }

    /// Returns the error that the apply prints at its end, or an empty string.
    fn create_document(&mut self, index: usize, fails: bool) -> io::Result<String> {
        let address = address(index);
        let name = format!("/app/k{index}");
        let rpc = self.uuid();
        writeln!(self.out, "{address}: Creating...")?;
        self.core(
            "DEBUG",
            &format!("{address}: applying the planned Create change"),
        )?;
        // Most bodies are small, and a few are large.
        let count = if index.is_multiple_of(100) { 500 } else { 1 };
        let step = |at| json!({"Title": format!("Step {at}"), "Tries": 3, "On": ["a", "b"]});
        let steps: Vec<_> = (0..count).map(step).collect();
        let body = json!({"Name": name, "Content": format!("pin-{index}"), "Steps": steps});
        let request = "HTTP Request Sent: http.method=POST http.url=https://ssm.example.test/";
        self.http(request, "request", &body, &rpc)?;
        if !fails {
            let response = "HTTP Response Received: http.status_code=200";
            self.http(response, "response", &body, &rpc)?;
            writeln!(
                self.out,
                "{address}: Creation complete after 1s [id={name}]"
            )?;
            return Ok(String::new());
        }
        let response = "HTTP Response Received: http.status_code=400";
        self.http(
            response,
            "response",
            &json!({"__type": "AccessDenied"}),
            &rpc,
        )?;
        let error = format!(
            "creating SSM Document ({name}): StatusCode: 400, RequestID: {rpc}, AccessDenied: \
             arn:aws:iam::123456789012:role/ci may not call ssm:CreateDocument"
        );
        self.core("ERROR", &format!("vertex {address:?} error: {error}"))?;
        Ok(format!("\nError: {error}\n\n  with {address},\n\n"))
    }

    /// `part` is `request` or `response`.
    fn http(&mut self, start: &str, part: &str, body: &Value, rpc: &str) -> io::Result<()> {
        let time = self.time();
        let id = self.uuid();
        writeln!(
            self.out,
            "{time} [DEBUG] {PROVIDER}: {start} rpc.method=CreateDocument rpc.service=SSM \
             http.{part}.header.content_type=\"application/json; charset=utf-8\" \
             http.{part}.header.x_amzn_requestid={id}\n  http.{part}.body=\n  | {body}\n   \
             tf_provider_addr=registry.terraform.io/hashicorp/aws tf_req_id={rpc} \
             tf_resource_type=aws_ssm_document tf_rpc=ApplyResourceChange timestamp={time}"
        )
    }
}
