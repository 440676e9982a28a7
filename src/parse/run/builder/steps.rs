//! Stores steps: the log lines that are kept as text, for reports to quote and diff.
//!
//! Each becomes a `LoggedStep` of the vertex or provider that it is about, where a vertex is an
//! object in Terraform's graph. A step that names neither goes in `loose_steps`.

use super::Builder;
use crate::model::text::{head, split_outside_keys};
use crate::model::{Level, LineNumber, Omitted};
use crate::parse::run::command_log::{
    LoggedStep, PLACEHOLDER, ProviderStep, TextId, VertexId, VertexView,
};
use crate::parse::terraform::{Owner, addresses};

/// Steps are cut to this many bytes. Providers log whole documents on one line, and a report quotes
/// only the start.
const MAX_STEP_LEN: usize = 4 << 10;
/// How many words at the start of a message are searched for a vertex's address.
const MAX_WORDS_SEARCHED: usize = 16;

impl Builder {
    pub(super) fn step(
        &mut self,
        line: LineNumber,
        owner: Owner<'_>,
        level: Option<Level>,
        text: &str,
    ) {
        // Old releases repeat a walk as a self-check, the shadow walk. Drop its messages.
        // `Owner::Named` marks a line that belongs to whichever vertex its text names, if any.
        if self.in_shadow && matches!(owner, Owner::Named) {
            return;
        }
        let walk = self.current_walk();
        let text = head(text, MAX_STEP_LEN);
        let vertex = match owner {
            Owner::Vertex(name) => self.names.resolve(name, &mut self.unpaired.log).vertex(),
            Owner::Named => self.vertex_named_in(text),
            Owner::Provider {
                name,
                rpc,
                resource_type,
            } => {
                let step = self.make_step(line, level, text, None);
                let provider = self.intern(addresses::provider_name(name));
                let rpc = rpc.map(|rpc| self.intern(rpc));
                let resource_type = resource_type.map(|name| self.intern(name));
                self.unpaired.log.provider_steps.push(ProviderStep {
                    step,
                    walk,
                    provider,
                    rpc,
                    resource_type,
                    owner: None,
                });
                return;
            }
        };
        let step = self.make_step(line, level, text, vertex);
        match vertex {
            Some(vertex) => self.visit(line, vertex).steps.push(step),
            None => self.unpaired.log.loose_steps.push((walk, step)),
        }
    }

    /// The first known vertex whose address is among the first words of a message.
    fn vertex_named_in(&self, text: &str) -> Option<VertexId> {
        split_outside_keys(text, b' ')
            .take(MAX_WORDS_SEARCHED)
            // Only a word with a dot is tried as an address.
            .filter(|word| word.bytes().any(|byte| byte == b'.'))
            .map(|word| word.trim_end_matches([':', ',']))
            .find_map(|word| self.names.known(word, &self.unpaired.log))
    }

    /// Interns the text of a step, without its vertex's address or id.
    fn make_step(
        &mut self,
        line: LineNumber,
        level: Option<Level>,
        text: &str,
        vertex: Option<VertexId>,
    ) -> LoggedStep {
        let view = vertex.and_then(|vertex| self.unpaired.log.view(vertex));
        let split = view.and_then(|view| split_at_own_part(text, level, view));
        let text = match split {
            Some((_, (before, after))) => {
                self.template.clear();
                self.template.extend([before, PLACEHOLDER, after]);
                &self.template
            }
            None => text,
        };
        LoggedStep {
            line,
            level,
            text: self.unpaired.log.texts.get_or_intern(text),
            omitted: split.map(|(omitted, _)| omitted),
        }
    }

    fn intern(&mut self, text: &str) -> TextId {
        self.unpaired.log.texts.get_or_intern(text)
    }
}

/// The part of a step's text that is particular to its vertex, and the text before and after it.
/// `None` for a text of several lines, or one that already holds `PLACEHOLDER`, a NUL byte.
fn split_at_own_part<'a>(
    text: &'a str,
    level: Option<Level>,
    vertex: VertexView<'_>,
) -> Option<(Omitted, (&'a str, &'a str))> {
    let split = match level {
        Some(level) if level >= Level::Warn => return None,
        Some(_) => (Omitted::Address, split_around(text, vertex.address)?),
        // What a provisioner prints, as in `(local-exec): TEXT`, can become a fact.
        None if text.starts_with('(') => return None,
        None => [Omitted::NewId, Omitted::OldId]
            .into_iter()
            .find_map(|id| {
                let before = text
                    .strip_suffix(']')?
                    .strip_suffix(vertex.omitted_text(id)?)?;
                before.ends_with(" [id=").then_some((id, (before, "]")))
            })?,
    };
    memchr::memchr2(b'\n', b'\0', text.as_bytes())
        .is_none()
        .then_some(split)
}

/// The text before and after an address. `None` unless the address is in one of three places: at
/// the start of the text, at its end, or after its first word.
fn split_around<'a>(text: &'a str, address: &str) -> Option<(&'a str, &'a str)> {
    if let Some(after) = text.strip_prefix(address) {
        return Some(("", after));
    }
    if let Some(before) = text.strip_suffix(address) {
        return Some((before, ""));
    }
    let (first_word, rest) = text.split_at(text.find(' ')? + 1);
    Some((first_word, rest.strip_prefix(address)?))
}
