//! Renders `show --calls`: a table of a log's API calls, each with its vertex, its status and the
//! number of retries.

use super::amounts::count;
use super::json::{Calls, fold};
use super::outline::{self, Block, Outline, Tone};
use super::{Format, Unwritable};

pub(crate) fn render(calls: &Calls, format: Format) -> Result<String, Unwritable> {
    outline::render(calls, format, outline)
}

fn outline(Calls { calls, .. }: &Calls) -> Outline {
    let mut rows = vec![
        ["line", "vertex", "operation", "status", "retries"]
            .map(str::to_owned)
            .to_vec(),
    ];
    for call in calls {
        let vertex = match &call.vertex {
            Some(vertex) => vertex.to_string(),
            None if call.candidates.is_empty() => "-".to_owned(),
            None => format!("one of {}", fold(&call.candidates)),
        };
        let retries = if call.retries > 0 {
            call.retries.to_string()
        } else {
            String::new()
        };
        rows.push(vec![
            call.line.to_string(),
            vertex,
            call.operation.clone(),
            call.result.clone(),
            retries,
        ]);
    }
    let failed = calls.iter().filter(|call| call.has_failed).count();
    let none = "Most providers log their calls under TF_LOG=debug; some log none.";
    Outline {
        answer: "calls",
        tone: if failed > 0 {
            Tone::Doubtful
        } else {
            Tone::Fine
        },
        explanation: format!(
            "{}, {failed} refused or unanswered",
            count(calls.len(), "API call")
        ),
        blocks: vec![if calls.is_empty() {
            Block::Remark(none.to_owned())
        } else {
            Block::Table(rows)
        }],
    }
}
