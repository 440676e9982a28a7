//! Writes an outline as one self-contained HTML page, from the askama templates. The templates
//! escape all text, and the page's Content Security Policy forbids every network request.
//!
//! An outline is what a report says, in no particular format. Its `runs` part holds what was found
//! in one log or between two. A vertex is a node of Terraform's graph, such as a resource instance.

mod axis;
mod budget;
mod findings;
mod prose;
mod view;

use askama::Template;
use base64::Engine;
use sha2::{Digest, Sha256};

use self::findings::ListHtml;
use self::view::{View, layout};
use super::amounts::{count, duration};
use super::json::{RowJson, RunJson};
use super::outline::{Block, Caption, CauseOutline, Outline, Property, RunDetails, side_by_side};
use super::{EscapeSyntax, FormatSpec, FormatWriter, Unwritable, text, wording};
use crate::model::Side;
use crate::model::text::{pattern, shorten};

pub(super) const SPEC: FormatSpec = FormatSpec {
    extensions: &["html", "htm"],
    escape: EscapeSyntax::Xml,
    // The start of `page.html`: the doctype, a few lines of tags, and then its empty icon.
    is_start_of_report: |start| {
        pattern!(r#"^<!doctype html>\s(?:<.*\s){4,6}<link rel="icon" href="data:,">"#)
            .is_match(start)
    },
    writer: FormatWriter::Outline(|outline, _| write(outline)),
};

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
const MEANING_OF_SAME: &str =
    "no fact that both logs can show differs; times, order and generated ids are left aside";

/// How many causes get a card: a box that shows the cause in full.
const MAX_CARDS: usize = 5;
const MAX_CONTENTS_ROWS: usize = 300;

/// The fields after `outline` are made from its `runs`, and are empty if it has none.
#[derive(Template)]
#[template(path = "page.html")]
struct HtmlPage<'a> {
    outline: &'a Outline<'a>,
    /// Whether the page compares two logs.
    is_pair: bool,
    /// Each log with its label, such as `good`.
    logs: Vec<(&'static str, &'a RunJson)>,
    cards: Vec<CauseOutline<'a>>,
    lists: Vec<ListHtml<'a>>,
    /// The graphs, the timelines and the panels of the vertices.
    view: View,
}

fn write(outline: &Outline<'_>) -> Result<String, Unwritable> {
    let mut page = HtmlPage {
        outline,
        is_pair: false,
        logs: Vec::new(),
        cards: Vec::new(),
        lists: Vec::new(),
        view: View::default(),
    };
    if let Some(runs) = &outline.runs {
        page.is_pair = runs.logs.is_pair();
        page.logs = runs.logs.labelled();
        page.cards = runs.findings.causes(MAX_CARDS);
        page.lists = findings::lists(&runs.findings, MAX_CARDS);
        page.view = runs.source.map(View::new).unwrap_or_default();
    }
    page.render().map_err(Unwritable::new)
}

impl HtmlPage<'_> {
    fn title(&self) -> String {
        match &self.outline.preface {
            Some(preface) => preface.answer.clone(),
            None => format!("{}: {}", self.outline.headline.answer, self.caption()),
        }
    }

    fn caption(&self) -> &str {
        match &self.outline.headline.caption {
            Caption::Words(caption) | Caption::Quote(caption) | Caption::Totals(caption) => caption,
            // Use the outline's line about failed commands, if there is one. Otherwise name the
            // file.
            Caption::Log(log) => {
                let runs = self.outline.runs.as_ref();
                let failed_commands = runs.and_then(|runs| runs.failed_commands.as_ref());
                failed_commands.unwrap_or(&log.file)
            }
        }
    }

    fn has_folded_report(&self, name: &str) -> bool {
        let mut blocks = self.outline.blocks.iter();
        blocks.any(|block| matches!(block, Block::Folded { title, .. } if title == name))
    }

    /// Only a page whose outline has `runs` has links to copy and vertices to search.
    fn needs_script(&self) -> bool {
        self.outline.runs.is_some()
    }

    /// The hash by which the Content Security Policy allows the page's inline script.
    fn script_hash(&self) -> String {
        base64::engine::general_purpose::STANDARD.encode(Sha256::digest(SCRIPT))
    }
}

/// `v-aws_subnet.a~5b0~5d` for the name `aws_subnet.a[0]`. It needs no escaping in a link.
fn element_id(prefix: &str, name: &str) -> String {
    let mut id = format!("{prefix}-");
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-') {
            id.push(char::from(byte));
        } else {
            id += &format!("~{byte:02x}");
        }
    }
    id
}

/// The small print at the end of the page's header.
fn footnotes(runs: &RunDetails<'_>) -> Vec<Property> {
    let mut footnotes = runs.properties.clone();
    let mut add = |label, value: &str| {
        let value = value.to_owned();
        footnotes.push(Property { label, value });
    };
    if runs.is_same {
        add("same means", MEANING_OF_SAME);
        add("compared", &runs.compared.join(", "));
    }
    for what in runs.not_compared {
        add("not compared", what);
    }
    if let Some(ignored) = &runs.ignored {
        add("ignored", ignored);
    }
    if let Some(gate) = &runs.gate {
        add("gate", gate);
    }
    footnotes
}

/// The first rows of a log's table of contents.
fn contents(log: &RunJson) -> Vec<Vec<String>> {
    let mut rows = wording::contents(log);
    if rows.len() > MAX_CONTENTS_ROWS {
        let more = rows.len() - MAX_CONTENTS_ROWS;
        rows.truncate(MAX_CONTENTS_ROWS);
        rows.push(vec![String::new(), format!("and {more} more")]);
    }
    rows
}

/// The CSS class of a cell in a log excerpt. In a comparison, a failure that both runs have is not
/// a difference, so it is not marked.
fn cell_class(row: &RowJson, is_pair: bool) -> &'static str {
    if !is_pair {
        return if row.is_failure { "failure" } else { "common" };
    }
    match row.only_in() {
        None => "common",
        Some(_) if row.is_failure => "failure",
        Some(Side::Good) => "del",
        Some(Side::Bad) => "add",
    }
}
