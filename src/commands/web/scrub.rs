//! The page's "Make a copy to share", which is `tflogdiff scrub` with the copies kept in memory
//! until the user saves them.

use std::io::Cursor;

use anyhow::{Context, Result, anyhow};
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use super::file::{BrowserFile, FileReader};
use super::js_error;
use crate::analyze::scrub::{self, AlsoPrivate, LogToScrub};
use crate::parse::mask::UserRules;
use crate::report::scrub::Copies;
use crate::report::{self, plain};

#[wasm_bindgen]
pub struct ScrubbedLogs {
    report: String,
    copies: Vec<Vec<u8>>,
}

#[wasm_bindgen]
impl ScrubbedLogs {
    /// `names` are further words to hide. `key` is 32 random bytes, from which the pseudonyms are
    /// derived.
    #[wasm_bindgen(constructor)]
    pub fn new(files: Vec<BrowserFile>, names: Vec<String>, key: &[u8]) -> Result<Self, JsError> {
        scrubbed(files, &names, key).map_err(js_error)
    }

    /// What was replaced and what is worth a look, as text.
    pub fn report(&self) -> String {
        self.report.clone()
    }

    /// Hands over the copy of one file. A second call for that file gives no bytes.
    #[wasm_bindgen(js_name = takeCopy)]
    pub fn take_copy(&mut self, index: usize) -> Vec<u8> {
        let copy = self.copies.get_mut(index);
        copy.map(std::mem::take).unwrap_or_default()
    }
}

fn scrubbed(files: Vec<BrowserFile>, names: &[String], key: &[u8]) -> Result<ScrubbedLogs> {
    for name in names {
        scrub::check_name(name).map_err(|advice| anyhow!("cannot hide \"{name}\": {advice}"))?;
    }
    let mut logs = Vec::new();
    for file in files {
        logs.push(LogToScrub {
            name: file.name(),
            content: FileReader::new(file),
            copy: Some(Cursor::new(Vec::new())),
        });
    }
    let private = AlsoPrivate {
        secrets: Vec::new(),
        names,
        user_rules: &UserRules::default(),
    };
    let key = key.try_into().context("the key is not 32 bytes")?;
    let (result, _pseudonyms) = scrub::scrub(&mut logs, private, key)?;
    let report = plain(report::scrub::render(&result, logs.len(), Copies::OnPage));
    let copies = logs.into_iter().filter_map(|log| log.copy);
    Ok(ScrubbedLogs {
        report,
        copies: copies.map(Cursor::into_inner).collect(),
    })
}
