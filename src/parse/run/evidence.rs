//! Implements `Evidence`, through which later stages read a command's log lines and HTTP bodies.
//!
//! The trace holds raw text, and a report quotes little of it. So text is redacted on request, as
//! each answer is built.

use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use string_interner::Symbol;

use super::attributes::Listed;
use super::command_log::{CommandLog, LoggedStep as Logged, TextId, VertexId, VisitResult};
use super::{Call, secrets, sensitive};
use crate::model::redact::Safe;
use crate::model::text::{Tree, head};
use crate::model::{
    Address, Evidence, Extent, Fields, Level, LineNumber, LoggedLine, Marker, Path, Step, StepKind,
    Text, VertexLogs, Walk,
};
use crate::parse::mask::{MaskLevel, Normalizer};
use crate::parse::providers::http::fields;
use crate::parse::providers::{self, http::body};
use crate::parse::terraform::{After, DiagnosticOrigin, Milestone, Printed, ValueSource};

const MAX_PARAMETERS: usize = 64;

/// A command's trace, with what is needed to redact and mask its text.
pub(super) struct RedactedLog {
    pub trace: Box<CommandLog>,
    pub normalizer: Normalizer,
    /// The redacted address of each vertex, indexed by [`VertexId`].
    pub addresses: Vec<Address>,
}

impl Evidence for RedactedLog {
    fn vertices(&self) -> &[Address] {
        &self.addresses
    }

    fn vertex_logs(&self, wanted: &dyn Fn(Option<&Address>) -> bool, extent: Extent) -> VertexLogs {
        let (trace, mut logs) = (&self.trace, VertexLogs::new());
        let is_wanted: Vec<bool> = self
            .addresses
            .iter()
            .map(|address| wanted(Some(address)))
            .collect();
        let home = |owner: Option<VertexId>, provider: &str| match owner {
            Some(owner) => is_wanted[owner].then(|| Some(self.address(owner))),
            None => Some((!provider.is_empty()).then(|| self.provider(provider)))
                .filter(|home| wanted(home.as_ref())),
        };
        let mut add = |walk: Walk, home: Option<Address>, step: Step| {
            logs.entry((walk, home)).or_default().push(step)
        };

        for id in (0..is_wanted.len()).filter(|id| is_wanted[*id]) {
            self.own_steps(id, extent)
                .for_each(|(walk, step)| add(walk, Some(self.address(id)), step));
        }
        for (walk, step) in trace.loose_steps.iter().filter(|_| wanted(None)) {
            add(*walk, None, self.said(step, None));
        }
        let placed = trace
            .provider_steps
            .iter()
            .filter_map(|it| Some(((it.walk, home(it.owner, trace.text(it.provider))?), it)));
        for ((walk, home), logged) in latest_of_each(placed, extent.steps) {
            let uncertain_provider = Some(self.provider(trace.text(logged.provider)));
            add(
                walk,
                home,
                Step {
                    is_from_provider: true,
                    uncertain_provider,
                    ..self.said(&logged.step, None)
                },
            );
        }
        let placed = trace.calls.iter().enumerate().filter_map(|(index, it)| {
            Some(((it.walk, home(it.owner, &it.source.provider)?), index))
        });
        for ((walk, home), index) in latest_of_each(placed, extent.steps) {
            self.call_steps(index, &trace.calls[index])
                .for_each(|step| add(walk, home.clone(), step));
        }
        for reported in trace.problems.iter().filter(|it| {
            !matches!(
                it.problem.origin,
                DiagnosticOrigin::Provider | DiagnosticOrigin::Backend
            )
        }) {
            let kind = if reported.problem.is_warning {
                StepKind::Warning
            } else {
                StepKind::Error
            };
            let level =
                (reported.problem.origin != DiagnosticOrigin::Shown).then_some(Level::Error);
            if let Some(home) = home(reported.vertex, "") {
                add(
                    reported.walk,
                    home,
                    step(
                        reported.line,
                        level,
                        kind,
                        self.normalizer.quote(&reported.problem.summary),
                    ),
                );
            }
        }
        logs.values_mut()
            .for_each(|steps| steps.sort_by_key(|step| step.line));
        logs
    }

    fn normalized(&self, step: &Step) -> Safe {
        let mask_level = if step.kind == StepKind::Planned {
            MaskLevel::Configured
        } else {
            MaskLevel::Line
        };
        self.normalizer.mask(step.text.clone(), mask_level)
    }

    fn lines(&self) -> Vec<LoggedLine<'_>> {
        let trace = &self.trace;
        let digest = |text: &str| FixedState::default().hash_one(text);
        let digests: Vec<_> = trace
            .texts
            .iter()
            .map(|(_, text)| (digest(text), digest(opening(text))))
            .collect();
        let line = |walk, vertex: Option<VertexId>, is_from_provider, step: &Logged| {
            let (text, named) = (step.text.to_usize(), vertex.filter(|_| step.names_vertex));
            LoggedLine {
                walk,
                vertex: vertex.map(|vertex| &self.addresses[vertex]),
                line: step.line,
                level: step.level,
                is_from_provider,
                text: (text as u32, named.map(|vertex| vertex as u32)),
                digest: named.map_or(digests[text].0, |vertex| {
                    FixedState::default().hash_one((digests[text].0, trace.address(vertex)))
                }),
                opening_digest: digests[text].1,
            }
        };
        let mut lines = Vec::new();
        for (id, vertex) in trace.vertices.values().enumerate() {
            for visit in &vertex.visits {
                lines.extend(
                    visit
                        .steps
                        .iter()
                        .map(|step| line(visit.walk, Some(id), false, step)),
                );
            }
        }
        lines.extend(
            trace
                .provider_steps
                .iter()
                .map(|it| line(it.walk, it.owner, true, &it.step)),
        );
        lines.extend(
            trace
                .loose_steps
                .iter()
                .map(|(walk, step)| line(*walk, None, false, step)),
        );
        lines
    }

    fn normalized_line(&self, line: &LoggedLine<'_>) -> Safe {
        let (text, named) = (
            TextId::try_from_usize(line.text.0 as usize),
            line.text.1.map(|vertex| vertex as usize),
        );
        let text = text
            .map(|text| self.trace.said(text, named))
            .unwrap_or_default();
        Text::anonymous(self.normalizer.normalize(&text, MaskLevel::Line))
    }

    fn has_finished(&self, vertex: &Address, phase: Walk) -> bool {
        let id = self.addresses.iter().position(|address| address == vertex);
        let mut visits = id
            .into_iter()
            .flat_map(|id| &self.trace.vertices[id].visits)
            .filter(|visit| visit.walk.phase() == phase);
        visits.any(|visit| {
            visit.result == VisitResult::Normal && visit.end_line.is_some() && !visit.is_in_flight()
        })
    }

    fn request(&self, exchange: usize) -> Fields {
        self.trace
            .calls
            .get(exchange)
            .map(|call| self.request_fields(call))
            .unwrap_or_default()
    }

    fn response(&self, exchange: usize) -> Fields {
        let Some(call) = self.trace.calls.get(exchange) else {
            return Fields::new();
        };
        let Ok(response) = body::parse(&call.response) else {
            return Fields::new();
        };
        let unplanned = sensitive::in_unplanned_response(&self.trace, call, &response.tree);
        self.fields(call, &response.tree, &|text| {
            unplanned
                .as_ref()
                .is_some_and(|may_be_secret| may_be_secret(text))
        })
    }

    fn has_whole_response(&self, exchange: usize) -> bool {
        self.trace
            .calls
            .get(exchange)
            .is_some_and(Call::has_whole_response)
    }
}

impl RedactedLog {
    pub(super) fn address(&self, id: VertexId) -> Address {
        self.addresses[id].clone()
    }

    pub(super) fn provider(&self, name: &str) -> Address {
        Address::of_provider(&self.normalizer.quote(name))
    }

    fn own_steps(&self, id: VertexId, extent: Extent) -> impl Iterator<Item = (Walk, Step)> {
        let (name, vertex) = (self.trace.address(id), &self.trace.vertices[id]);
        let visits = vertex.visits.iter().flat_map(move |visit| {
            let milestone = |kind| step(visit.line, Some(Level::Trace), kind, Safe::default());
            let entered = visit.was_entered.then(|| milestone(StepKind::Visited));
            let skipped =
                (visit.result == VisitResult::Skipped).then(|| milestone(StepKind::Skipped));
            entered
                .into_iter()
                .chain(
                    visit.steps[visit.steps.len().saturating_sub(extent.steps)..]
                        .iter()
                        .map(move |it| self.said(it, Some(id))),
                )
                .chain(skipped)
                .map(|step| (visit.walk, step))
        });
        let attributes = vertex
            .listing
            .sources()
            .flat_map(|source| self.trace.listed_by(vertex, source));
        visits.chain(attributes.filter_map(move |attribute| {
            let source = attribute.source;
            let is_planned = !matches!(source, ValueSource::Applying | ValueSource::FinalOutput);
            let walk = if is_planned {
                Walk::Plan
            } else {
                self.trace.walk_at(attribute.line)
            };
            let kind = if walk == Walk::Plan {
                StepKind::Planned
            } else {
                StepKind::Said
            };
            let level = (source == ValueSource::DiffDump).then_some(Level::Trace);
            Some((
                walk,
                step(
                    attribute.line,
                    level,
                    kind,
                    self.assignment(name, attribute, extent.value_bytes)?,
                ),
            ))
        }))
    }

    /// Formats an attribute as `name = old → new`, redacted. `None` if it does not change.
    fn assignment(&self, vertex: &str, attribute: Listed<'_>, most_bytes: usize) -> Option<Safe> {
        let redactor = &self.normalizer.redactor;
        let name = attribute.name(vertex);
        let shown = |value: &Printed| match value.text() {
            _ if self.trace.has(Milestone::SensitivityUnmarked) => Safe::secret(),
            // Redact past the cut before truncating, in case a secret spans the cut.
            Some(text) if text.len() > most_bytes => {
                let start = redactor.field(name, head(text, most_bytes.saturating_mul(2)));
                start.part(|start| head(start, most_bytes)).wrap("", "…")
            }
            Some(text) => redactor.field(name, text),
            None => redactor.text(
                &value
                    .map(&|text| Text::from(redactor.field(name, text)))
                    .to_string(),
            ),
        };
        let after = match attribute.after {
            After::Set(value) => shown(value),
            After::Removed => Safe::fixed("null"),
            After::Unchanged | After::Kept => return None,
        };
        let values = Safe::joined(attribute.before.map(shown).iter().chain([&after]), " → ");
        Some(Safe::joined([&redactor.text(name), &values], " = "))
    }

    fn call_steps(&self, index: usize, call: &Call) -> impl Iterator<Item = Step> {
        let title = self.normalizer.quote(&call.title());
        let fields = self.request_fields(call);
        let is_per_request = providers::per_request(&call.source.provider);
        let telling = fields.iter().filter(|(path, _)| {
            path.marker() != Some(Marker::Host) && !is_per_request(path.split_last().1)
        });
        let parameters: Vec<_> = telling
            .take(MAX_PARAMETERS)
            .map(|(path, value)| Safe::joined([path.text(), value], "="))
            .collect();
        let request = (
            call.line,
            StepKind::Request(index),
            Safe::joined([&title].into_iter().chain(&parameters), " "),
        );
        let response = call
            .response_line
            .map(|line| (line, StepKind::Response(index), title));
        [request]
            .into_iter()
            .chain(response)
            .map(|(line, kind, text)| Step {
                is_from_provider: true,
                uncertain_provider: (!call.is_owner_certain)
                    .then(|| self.provider(&call.source.provider)),
                ..step(line, Some(Level::Debug), kind, text)
            })
    }

    fn request_fields(&self, call: &Call) -> Fields {
        self.fields(call, &call.request.text.tree(), &|_| false)
    }

    fn fields(&self, call: &Call, tree: &Tree<'_>, may_be_secret: &dyn Fn(&str) -> bool) -> Fields {
        let redactor = &self.normalizer.redactor;
        let marked =
            foldhash::HashSet::from_iter(secrets::in_body(&call.source, &call.operation, tree));
        // A state holds every sensitive value, even very short ones, so all its values are
        // redacted.
        let is_state = crate::model::redact::is_state(tree);
        let mut read = |name: &str, text: &str| {
            if is_state || marked.contains(text) || may_be_secret(text) {
                redactor.secret(text)
            } else {
                redactor.field(name, text)
            }
        };
        let mut found = Fields::new();
        fields::each(tree, &mut read, &mut |path, value| {
            _ = found.insert(Path::spelled(redactor.text(path)), value)
        });
        found
    }

    fn said(&self, logged: &Logged, vertex: Option<VertexId>) -> Step {
        step(
            logged.line,
            logged.level,
            StepKind::Said,
            self.normalizer.quote(
                &self
                    .trace
                    .said(logged.text, vertex.filter(|_| logged.names_vertex)),
            ),
        )
    }
}

/// Keeps the last `most` items for each key, in their original order.
fn latest_of_each<K: Clone + Eq + Hash, T>(
    items: impl DoubleEndedIterator<Item = (K, T)>,
    most: usize,
) -> Vec<(K, T)> {
    let mut counts = foldhash::HashMap::<K, usize>::default();
    let has_room = |(key, _): &(K, T)| {
        *counts
            .entry(key.clone())
            .and_modify(|count| *count += 1)
            .or_default()
            < most
    };
    let mut latest: Vec<_> = items.rev().filter(has_room).collect();
    latest.reverse();
    latest
}

fn step(line: LineNumber, level: Option<Level>, kind: StepKind, text: Safe) -> Step {
    let text = if text.contains('\n') {
        text.map(|text| text.replace('\n', " ⏎ "))
    } else {
        text
    };
    Step {
        line,
        level,
        kind,
        text,
        is_from_provider: false,
        uncertain_provider: None,
    }
}

/// The plain word that a line starts with, if any.
fn opening(text: &str) -> &str {
    let word = &text[..text.bytes().take_while(u8::is_ascii_alphabetic).count()];
    if text[word.len()..].starts_with([' ', ':']) {
        word
    } else {
        ""
    }
}
