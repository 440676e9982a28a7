//! The outline of `show --calls`: a table of a log's API calls, each with its vertex, its status
//! and the number of retries.
//!
//! An outline is what a report says, in no particular format. A vertex is a node of Terraform's
//! graph, such as a resource instance. A call's vertex is the node that made the call.

use super::{Block, Headline, Outline, ToOutline, Tone};
use crate::report::amounts::count;
use crate::report::json::{CallJson, Calls, brief_addresses};

const COLUMNS: [&str; 5] = ["line", "vertex", "operation", "status", "retries"];
const NO_CALLS: &str = "Most providers log their calls under TF_LOG=debug; some log none.";

impl ToOutline for Calls {
    fn outline(&self) -> Outline<'_> {
        let failed = self.calls.iter().filter(|call| call.has_failed).count();
        let tone = if failed > 0 {
            Tone::Doubtful
        } else {
            Tone::Fine
        };
        let calls = count(self.calls.len(), "API call");
        let caption = format!("{calls}, {failed} refused or unanswered");
        let block = if self.calls.is_empty() {
            Block::Note(NO_CALLS.to_owned())
        } else {
            let mut rows = vec![COLUMNS.map(str::to_owned).to_vec()];
            rows.extend(self.calls.iter().map(cells));
            Block::Table(rows)
        };
        Outline::new(Headline::new("calls", tone, caption), vec![block])
    }
}

fn cells(call: &CallJson) -> Vec<String> {
    let vertex = match &call.vertex {
        Some(vertex) => vertex.to_string(),
        None if call.candidates.is_empty() => "-".to_owned(),
        None => format!("one of {}", brief_addresses(&call.candidates)),
    };
    let retries = match call.retries {
        0 => String::new(),
        retries => retries.to_string(),
    };
    vec![
        call.line.to_string(),
        vertex,
        call.operation.clone(),
        call.result.clone(),
        retries,
    ]
}
