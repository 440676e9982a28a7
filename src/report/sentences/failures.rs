//! Describes a failure by Terraform's error, or by what was inferred if the log has no error. The
//! description adds hints from the failed resource's API calls, such as a `403` or a request that
//! got no response.

use super::Sentence;
use crate::model::text::{on_one_line, shorten};
use crate::model::{ExplainedFailure, Failure, Hint, Inference, ResponseStatus, ServerAnswer};
use crate::report::amounts::{count, duration};

const MAX_MESSAGE_LEN: usize = 200;

/// The failure's own message, or a description of what was inferred from the log. The result can
/// have several lines.
pub(crate) fn headline(failure: &Failure) -> String {
    let Some(inference) = failure.inference else {
        return failure.summary.to_string();
    };
    let words = match inference {
        Inference::ProviderDied => return format!("the provider died ({})", failure.summary),
        Inference::ConfiguredTooLate => {
            return format!(
                "its configuration needs {}, which is not known until apply",
                failure.summary
            );
        }
        Inference::WaitingForAnswer => {
            return format!("it waits for an answer: {}", failure.summary);
        }
        Inference::ProviderSilent => "the provider stopped responding",
        Inference::PanicNotLogged => "Terraform panicked; the message went to the terminal only",
        Inference::ErrorNotLogged if !failure.summary.is_empty() => &failure.summary,
        Inference::ErrorNotLogged => {
            "the log does not hold the error; Terraform printed it to the terminal only"
        }
        Inference::StateNotSaved => {
            "the state could not be saved, and was written to errored.tfstate instead"
        }
        Inference::Declined => "it was cancelled at the approval prompt",
        Inference::Interrupted => "interrupted while it was running",
        Inference::StillRunning => "still running when the log ends",
        Inference::CutOff => "the log ends before the command does",
        Inference::EndNotLogged => {
            "the log does not show how the command ended; `tflogdiff record` captures that"
        }
    };
    words.to_owned()
}

/// `403 UnauthorizedOperation`
pub(crate) fn response_status(status: &ResponseStatus) -> String {
    match status {
        ResponseStatus::Status(status, Some(code)) => format!("{status} {code}"),
        ResponseStatus::Status(status, None) => status.to_string(),
        ResponseStatus::Missing => "no response".to_owned(),
        ResponseStatus::NotLogged => "status not logged".to_owned(),
    }
}

/// `DescribeTable got 200, Table.TableStatus = ACTIVE (line 30)`
fn server_answer(answer: &ServerAnswer) -> String {
    format!("{} got {}", answer.call, answer_in_brief(answer))
}

/// `400 LimitExceededException: Only 500 tables (line 30)`
pub(super) fn answer_in_brief(answer: &ServerAnswer) -> String {
    let mut text = response_status(&answer.status);
    if let Some(message) = &answer.message {
        text += &format!(": {}", shorten(&on_one_line(message), MAX_MESSAGE_LEN));
    }
    for (path, value) in &answer.statuses {
        text += &format!(
            ", {path} = {}",
            shorten(&on_one_line(value), MAX_MESSAGE_LEN)
        );
    }
    format!("{text} (line {})", answer.line)
}

/// The first line of the headline becomes the summary, and its other lines start the details. Each
/// hint then adds to the summary or the details, or replaces the summary.
pub(super) fn explained(explained: &ExplainedFailure) -> Sentence {
    let headline = headline(&explained.failure);
    let mut lines = headline.lines().map(str::to_owned);
    let mut summary = lines.next().unwrap_or_default();
    let mut detail: Vec<_> = lines.collect();
    detail.extend(explained.failure.detail.iter().map(ToString::to_string));
    if explained.failure.repeats > 0 {
        let more = count(explained.failure.repeats, "more time");
        detail.push(format!(
            "printed {more}, for other instances or expressions"
        ));
    }
    for hint in &explained.hints {
        add_hint(hint, &mut summary, &mut detail);
    }
    if explained.is_shared {
        detail.push("both runs have this failure".to_owned());
    }
    // The failure is the good run's. The bad run failed too, but not with this error.
    if explained.is_gone {
        summary.insert_str(0, "only in the good run: ");
    }
    Sentence::new(summary).with_detail(detail)
}

fn add_hint(hint: &Hint, summary: &mut String, detail: &mut Vec<String>) {
    match hint {
        // The HTTP error becomes the summary, and Terraform's message moves into the details.
        Hint::Refused {
            call,
            answer,
            other_status,
            attempts,
        } => {
            detail.insert(0, std::mem::take(summary));
            let status = response_status(answer);
            *summary = match other_status {
                // `other_status` is what the same call got in the other of the two compared runs.
                Some(other_status) => format!("{call} {other_status} → {status}"),
                None => format!("{call} {status}"),
            };
            if *attempts > 1 {
                *summary += &format!(" ({})", count(*attempts, "attempt"));
            }
        }
        Hint::FirstRefusal(answer) => detail.push(format!("at first {}", server_answer(answer))),
        Hint::LastRefusal(answer) => detail.push(format!("in the end {}", server_answer(answer))),
        Hint::AlsoRunning {
            vertex,
            length,
            last,
        } => {
            let last = last.as_ref().map(|it| format!("; {}", server_answer(it)));
            let length = duration(*length);
            detail.push(format!(
                "{vertex} was running too, for {length}{}",
                last.unwrap_or_default()
            ));
        }
        Hint::StaleId {
            method,
            used,
            call,
            returned,
            line,
        } => detail.push(format!(
            "{method} uses the id {used}, but {call} had returned {returned} (line {line})"
        )),
        Hint::Waited(length) => *summary += &format!(", after {}", duration(*length)),
        Hint::Unanswered { call } => *summary += &format!(": {call} got no response"),
        Hint::Polling { call, times } => {
            *summary += &format!(": polling {call} ({})", count(*times, "time"));
        }
        Hint::Retrying {
            call,
            answer,
            attempts,
        } => {
            let status = response_status(answer);
            let attempts = count(*attempts, "attempt");
            *summary += &format!("; it was retrying {call} {status} ({attempts})");
        }
    }
}
