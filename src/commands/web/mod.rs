//! What the page in `web/` calls: reports on one log or two, and scrubbed copies. `wasm-bindgen`
//! exports it to `web/worker.js`.
//!
//! The loading, the analyses and the reports are those of the command-line program, with its
//! default settings. An error reaches JavaScript as the message that the program would print.

mod file;
mod scrub;

use std::sync::Arc;

use anyhow::Result;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use self::file::{BrowserFile, FileReader};
use super::{load, present};
use crate::analyze::compare::{self, Criteria};
use crate::model::{Comparison, Pair, Run, Summary};
use crate::report::{DEFAULT_WIDTH, Format};

/// What was found in the logs. The page keeps it, to render it again in another format.
#[wasm_bindgen]
pub struct Analysis(Analysed);

enum Analysed {
    One(Box<Summary>, Run),
    Two(Box<Comparison>, Pair<Run>),
}

#[wasm_bindgen]
impl Analysis {
    /// Does what `tflogdiff LOG` does with one file, and `tflogdiff GOOD BAD` with two.
    #[wasm_bindgen(constructor)]
    pub fn new(files: Vec<BrowserFile>) -> Result<Analysis, JsError> {
        analyse(files).map(Analysis).map_err(js_error)
    }

    /// `format` is `html`, `markdown` or `json`.
    pub fn render(&self, format: &str) -> Result<String, JsError> {
        let format = match format {
            "html" => Format::Html,
            "markdown" => Format::Markdown,
            "json" => Format::Json,
            other => return Err(JsError::new(&format!("there is no format {other}"))),
        };
        Ok(match &self.0 {
            Analysed::One(summary, run) => present::summary(summary, run, format, DEFAULT_WIDTH)?,
            Analysed::Two(comparison, runs) => {
                present::comparison(comparison, runs.as_ref(), format, DEFAULT_WIDTH)?
            }
        })
    }
}

fn analyse(files: Vec<BrowserFile>) -> Result<Analysed> {
    let inputs = files.into_iter().map(|it| (it.name(), FileReader::new(it)));
    let mut runs = load::read_in_turn(inputs, &Arc::default())?;
    let criteria = Criteria::default();
    let pair = match (runs.pop(), runs.pop()) {
        (Some(bad), Some(good)) => Pair { good, bad },
        // One file can hold both a failure and a success to compare it with.
        (Some(only), None) => match compare::pair_in_one_run(&only) {
            Some(pair) => pair,
            None => {
                let summary = compare::summarize(&only, &criteria)?;
                return Ok(Analysed::One(Box::new(summary), only));
            }
        },
        (None, _) => anyhow::bail!("there is no log"),
    };
    let other_good_runs = [];
    let comparison = compare::compare(pair.as_ref(), &other_good_runs, &criteria)?;
    Ok(Analysed::Two(Box::new(comparison), pair))
}

fn js_error(error: anyhow::Error) -> JsError {
    JsError::new(&format!("{error:#}"))
}
