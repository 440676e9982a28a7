//! `LogEvidence`: what is kept of a command's log for reports to quote, once the facts to compare
//! have been taken from it.
//!
//! It implements `Evidence`, through which later stages read log lines and HTTP bodies. It holds
//! raw text, and a report quotes little of it. So text is redacted on request, as each answer is
//! built.
//!
//! To mask is to replace noise, such as a generated id, and to redact is to replace a secret. A
//! vertex is an object in Terraform's graph, such as a resource instance, and a walk is one pass
//! over that graph. A step is one item that a report can show, such as a log line, an attribute or
//! an HTTP request. A vertex's log is its steps in one walk, and an `Extent` limits how many are
//! given.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};

use foldhash::quality::FixedState;
use string_interner::{DefaultStringInterner, Symbol};

use super::attributes::Listed;
use super::command_log::{
    CommandLog, LocatedDiagnostic, LoggedStep, PLACEHOLDER, ProviderStep, TextId, VertexId,
    VertexView, Vertices, VisitResult, WalkSpan, walk_at,
};
use super::value_pool::{PrintedRef, ValuePool};
use super::{Call, secrets, sensitive, warnings};
use crate::model::redact::Safe;
use crate::model::text::{Tree, head, pattern};
use crate::model::{
    Address, Evidence, Extent, Fields, HEADER, Level, LineNumber, LoggedLine, Marker, Millis,
    Omitted, Path, Step, StepKind, Text, VertexLogs, Walk, Warning,
};
use crate::parse::mask::{MaskLevel, Normalizer};
use crate::parse::providers::http::Headers;
use crate::parse::providers::http::fields::{self, Structure};
use crate::parse::providers::{self, http::body};
use crate::parse::terraform::{After, DiagnosticOrigin, Milestone, Printed, ValueSource};

/// How many of a request's parameters are shown in its step.
const MAX_PARAMETERS: usize = 64;

/// How much of a planned value is used to recognise an object.
const MAX_KNOWN_VALUE_LEN: usize = 4096;

/// The parts of a `CommandLog` that a report may quote, under the same names, with what is needed
/// to redact and mask them.
pub(super) struct LogEvidence {
    normalizer: Normalizer,
    /// The redacted address of each vertex, indexed by [`VertexId`].
    addresses: Vec<Address>,
    walks: Vec<WalkSpan>,
    vertices: Vertices,
    values: ValuePool,
    texts: DefaultStringInterner,
    loose_steps: Vec<(Walk, LoggedStep)>,
    provider_steps: Vec<ProviderStep>,
    calls: Vec<Call>,
    diagnostics: Vec<LocatedDiagnostic>,
    start_time: Option<Millis>,
    has_printed_plan: bool,
    /// The log does not say which values are sensitive, so every attribute value is redacted.
    redacts_all_values: bool,
}

/// The steps that `vertex_logs` has collected so far, and the filter that says which vertices and
/// providers its caller wants. The filter is given `None` for the lines that name neither.
struct WantedLogs<'a> {
    logs: VertexLogs,
    wanted: &'a dyn Fn(Option<&Address>) -> bool,
    /// The answer of `wanted` for each vertex, indexed by [`VertexId`].
    is_wanted: Vec<bool>,
}

/// A key of `VertexLogs`: a walk, and a vertex or provider if there is one.
type LogKey = (Walk, Option<Address>);

impl WantedLogs<'_> {
    fn add(&mut self, key: LogKey, step: Step) {
        self.logs.entry(key).or_default().push(step);
    }
}

impl Evidence for LogEvidence {
    fn vertices(&self) -> &[Address] {
        &self.addresses
    }

    fn vertex_logs(&self, wanted: &dyn Fn(Option<&Address>) -> bool, extent: Extent) -> VertexLogs {
        let mut found = WantedLogs {
            logs: VertexLogs::new(),
            wanted,
            is_wanted: self
                .addresses
                .iter()
                .map(|address| wanted(Some(address)))
                .collect(),
        };
        for id in 0..self.vertices.len() {
            if found.is_wanted[id] {
                self.add_visits(id, extent, &mut found);
                self.add_attributes(id, extent, &mut found);
            }
        }
        if wanted(None) {
            for (walk, logged) in &self.loose_steps {
                found.add((*walk, None), self.logged_step(logged, None));
            }
        }
        self.add_provider_steps(extent, &mut found);
        self.add_calls(extent, &mut found);
        self.add_diagnostics(&mut found);
        for steps in found.logs.values_mut() {
            steps.sort_by_key(|step| step.line);
        }
        found.logs
    }

    fn exchange_steps(&self, exchange: usize) -> Vec<Step> {
        let Some(call) = self.calls.get(exchange) else {
            return Vec::new();
        };
        let title = self.normalizer.quote(&call.title());
        let request = self.request_text(call, &title);
        let mut steps = vec![self.call_step(call, call.line, StepKind::Request(exchange), request)];
        if let Some(line) = call.response_line {
            steps.push(self.call_step(call, line, StepKind::Response(exchange), title));
        }
        steps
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
        let hasher = FixedState::default();
        // Hash each interned text once: the whole text, and its first word.
        let digests: Vec<_> = self
            .texts
            .iter()
            .map(|(_, text)| (hasher.hash_one(text), hasher.hash_one(first_word(text))))
            .collect();
        let line = |walk, vertex: Option<VertexId>, step: &LoggedStep| {
            let text = step.text.to_usize();
            let omitted = step.omitted.zip(vertex);
            let (mut digest, opening_digest) = digests[text];
            if let Some(omitted) = self.omitted_text(omitted) {
                digest = hasher.hash_one((digest, omitted));
            }
            LoggedLine {
                walk,
                vertex: vertex.map(|vertex| &self.addresses[vertex]),
                line: step.line,
                level: step.level,
                is_from_provider: false,
                text: (text as u32, omitted.map(|(part, id)| (part, id as u32))),
                digest,
                opening_digest,
            }
        };
        let mut lines = Vec::new();
        for (id, vertex) in self.vertices.values().enumerate() {
            for visit in &vertex.visits {
                lines.extend(
                    visit
                        .steps
                        .iter()
                        .map(|step| line(visit.walk, Some(id), step)),
                );
            }
        }
        let of_providers = self.provider_steps.iter();
        lines.extend(of_providers.map(|it| LoggedLine {
            is_from_provider: true,
            ..line(it.walk, it.owner, &it.step)
        }));
        let loose = self.loose_steps.iter();
        lines.extend(loose.map(|(walk, step)| line(*walk, None, step)));
        lines
    }

    fn normalized_line(&self, line: &LoggedLine<'_>) -> Safe {
        let (text, omitted) = line.text;
        let omitted = omitted.map(|(part, id)| (part, id as usize));
        let text = TextId::try_from_usize(text as usize)
            .map(|text| self.step_text(text, omitted))
            .unwrap_or_default();
        Text::anonymous(self.normalizer.normalize(&text, MaskLevel::Line))
    }

    fn has_finished(&self, vertex: &Address, phase: Walk) -> bool {
        let Some(id) = self.addresses.iter().position(|address| address == vertex) else {
            return false;
        };
        self.vertices[id].visits.iter().any(|visit| {
            visit.walk.phase() == phase
                && visit.result == VisitResult::Normal
                && visit.end_line.is_some()
                && !visit.is_in_flight()
        })
    }

    fn planned_values(&self, wanted: &dyn Fn(&Address) -> bool) -> BTreeMap<Address, Fields> {
        let addresses = self.addresses.iter().enumerate();
        addresses
            .filter(|(_, address)| wanted(address))
            .filter_map(|(id, address)| Some((address.clone(), self.known_values(self.view(id)?))))
            .collect()
    }

    fn warnings(&self) -> Vec<Warning> {
        warnings::listed(&self.diagnostics, &self.addresses, &self.normalizer)
    }

    fn request(&self, exchange: usize) -> Fields {
        let call = self.calls.get(exchange);
        without_orders(
            call.map(|call| self.request_fields(call))
                .unwrap_or_default(),
        )
    }

    fn response(&self, exchange: usize) -> Fields {
        let call = self.calls.get(exchange);
        without_orders(
            call.map(|call| self.response_fields(call))
                .unwrap_or_default(),
        )
    }

    fn whole_request(&self, exchange: usize) -> Option<Fields> {
        let call = self.calls.get(exchange)?;
        if call.request.is_partial {
            return None;
        }
        Some(self.comparable(call, self.request_fields(call), &call.request_headers))
    }

    fn whole_response(&self, exchange: usize) -> Option<Fields> {
        let call = self.calls.get(exchange)?;
        if call.response_line.is_none() || !call.has_whole_response() {
            return None;
        }
        Some(self.comparable(call, self.response_fields(call), &call.response_headers))
    }

    fn references(&self, block: &Address) -> Vec<Address> {
        let id = self.addresses.iter().position(|address| address == block);
        let targets = id.into_iter().flat_map(|id| self.vertices[id].targets());
        targets.map(|id| self.addresses[id].clone()).collect()
    }

    fn start_time(&self) -> Option<Millis> {
        self.start_time
    }
}

impl LogEvidence {
    /// Keeps what a report may quote, and frees the rest of the log.
    /// `blamed` gives calls with no owner to the vertices that failed over them.
    pub(super) fn new(
        mut log: CommandLog,
        normalizer: Normalizer,
        addresses: Vec<Address>,
        blamed: &[(usize, VertexId)],
    ) -> Self {
        for &(call, vertex) in blamed {
            log.calls[call].owner.get_or_insert(vertex);
        }
        LogEvidence {
            start_time: log.times.map(|(start, _)| start - log.zone),
            has_printed_plan: log.has(Milestone::PlanShown),
            redacts_all_values: log.has(Milestone::SensitivityUnmarked),
            normalizer,
            addresses,
            walks: log.walks,
            vertices: log.vertices,
            values: log.values,
            texts: log.texts,
            loose_steps: log.loose_steps,
            provider_steps: log.provider_steps,
            calls: log.calls,
            diagnostics: log.diagnostics,
        }
    }

    fn view(&self, id: VertexId) -> Option<VertexView<'_>> {
        VertexView::new(id, &self.vertices, &self.values)
    }

    fn text(&self, id: TextId) -> &str {
        self.texts.resolve(id).unwrap_or("")
    }

    /// The address or the id that a step was stored without.
    fn omitted_text(&self, omitted: Option<(Omitted, VertexId)>) -> Option<&str> {
        let (part, vertex) = omitted?;
        self.view(vertex)?.omitted_text(part)
    }

    /// A step's text as it was logged, with what was `omitted` put back.
    fn step_text(&self, text: TextId, omitted: Option<(Omitted, VertexId)>) -> Cow<'_, str> {
        let text = self.text(text);
        match self.omitted_text(omitted) {
            Some(omitted) => text.replacen(PLACEHOLDER, omitted, 1).into(),
            None => text.into(),
        }
    }

    fn provider(&self, name: &str) -> Address {
        Address::of_provider(&self.normalizer.quote(name))
    }

    /// The key under which a step goes. That is the key of `owner`, the step's vertex, or else the
    /// key of `provider`. With no owner and an empty `provider`, it is the key for lines that name
    /// no vertex. `None` if the caller does not want that key.
    fn wanted_key(
        &self,
        walk: Walk,
        owner: Option<VertexId>,
        provider: &str,
        found: &WantedLogs<'_>,
    ) -> Option<LogKey> {
        if let Some(owner) = owner {
            return found.is_wanted[owner].then(|| (walk, Some(self.addresses[owner].clone())));
        }
        let provider = (!provider.is_empty()).then(|| self.provider(provider));
        (found.wanted)(provider.as_ref()).then_some((walk, provider))
    }

    fn add_visits(&self, id: VertexId, extent: Extent, found: &mut WantedLogs<'_>) {
        for visit in &self.vertices[id].visits {
            let mut add = |step| found.add((visit.walk, Some(self.addresses[id].clone())), step);
            let marker = |kind| step(visit.line, Some(Level::Trace), kind, Safe::default());
            if visit.was_entered {
                add(marker(StepKind::Visited));
            }
            let first_kept = visit.steps.len().saturating_sub(extent.steps);
            for logged in &visit.steps[first_kept..] {
                add(self.logged_step(logged, Some(id)));
            }
            if visit.result == VisitResult::Skipped {
                add(marker(StepKind::Skipped));
            }
        }
    }

    fn add_attributes(&self, id: VertexId, extent: Extent, found: &mut WantedLogs<'_>) {
        let Some(view) = self.view(id) else {
            return;
        };
        for source in self.vertices[id].attribute_list.sources() {
            // Old releases dump their diff to the log. Every other source is terminal output.
            let level = (source == ValueSource::DiffDump).then_some(Level::Trace);
            for attribute in view.listed().filter(|it| it.source == source) {
                let Some(text) = self.assignment(view.address, attribute, extent.value_bytes)
                else {
                    continue;
                };
                let walk = match source {
                    ValueSource::Applying | ValueSource::FinalOutput => {
                        walk_at(&self.walks, attribute.line)
                    }
                    _ => Walk::Plan,
                };
                // An attribute that is printed after the plan counts as an ordinary message.
                let kind = if walk == Walk::Plan {
                    StepKind::Planned
                } else {
                    StepKind::Message
                };
                let key = (walk, Some(self.addresses[id].clone()));
                found.add(key, step(attribute.line, level, kind, text));
            }
        }
    }

    fn add_provider_steps(&self, extent: Extent, found: &mut WantedLogs<'_>) {
        let wanted = self.provider_steps.iter().filter_map(|it| {
            let key = self.wanted_key(it.walk, it.owner, self.text(it.provider), found)?;
            Some((key, it))
        });
        for (key, logged) in latest_of_each(wanted, extent.steps) {
            let step = Step {
                is_from_provider: true,
                uncertain_provider: Some(self.provider(self.text(logged.provider))),
                ..self.logged_step(&logged.step, None)
            };
            found.add(key, step);
        }
    }

    fn add_calls(&self, extent: Extent, found: &mut WantedLogs<'_>) {
        let wanted = self.calls.iter().enumerate().filter_map(|(index, it)| {
            let key = self.wanted_key(it.walk, it.owner, &it.source.provider, found)?;
            Some((key, index))
        });
        for (key, index) in latest_of_each(wanted, extent.steps) {
            for step in self.exchange_steps(index) {
                found.add(key.clone(), step);
            }
        }
    }

    fn add_diagnostics(&self, found: &mut WantedLogs<'_>) {
        for located in &self.diagnostics {
            let level = match located.diagnostic.origin {
                DiagnosticOrigin::Provider | DiagnosticOrigin::Backend => continue,
                DiagnosticOrigin::Shown => None,
                DiagnosticOrigin::Logged | DiagnosticOrigin::PluginDeath => Some(Level::Error),
            };
            let kind = if located.diagnostic.is_warning {
                StepKind::Warning
            } else {
                StepKind::Error
            };
            if let Some(key) = self.wanted_key(located.walk, located.vertex, "", found) {
                let summary = self.normalizer.quote(&located.diagnostic.summary);
                found.add(key, step(located.line, level, kind, summary));
            }
        }
    }

    fn known_values(&self, view: VertexView<'_>) -> Fields {
        let mut values = Fields::new();
        for listed in view.listed().filter(|it| it.source == ValueSource::Plan) {
            let value = match listed.after {
                After::Set(value) => Some(value),
                After::Unchanged => listed.before,
                After::Removed | After::Kept => None,
            };
            let is_known = |value: &Printed| {
                !value.is_empty() && (value.text().is_some() || matches!(value, Printed::Bool(_)))
            };
            if let Some(value) = value.map(PrintedRef::printed).filter(|it| is_known(it)) {
                let text = self.value_text(listed.name(view.address), &value, MAX_KNOWN_VALUE_LEN);
                let path = Path::from_text(self.normalizer.quote(listed.path.as_str()));
                // The elements of a list of plain values share a path.
                let joined = Safe::joined(values.get(&path).into_iter().chain([&text]), ", ");
                values.insert(path, joined);
            }
        }
        values
    }

    /// Formats an attribute as `name = old → new`, redacted. `None` if it does not change.
    fn assignment(&self, vertex: &str, attribute: Listed<'_>, max_len: usize) -> Option<Safe> {
        let redactor = &self.normalizer.redactor;
        let name = attribute.name(vertex);
        let shown = |value: PrintedRef<'_>| self.value_text(name, &value.printed(), max_len);
        let after = match attribute.after {
            After::Set(value) => shown(value),
            After::Removed => Safe::fixed("null"),
            After::Unchanged | After::Kept => return None,
        };
        let values = Safe::joined(attribute.before.map(shown).iter().chain([&after]), " → ");
        Some(Safe::joined([&redactor.text(name), &values], " = "))
    }

    fn value_text(&self, name: &str, value: &Printed, max_len: usize) -> Safe {
        let redactor = &self.normalizer.redactor;
        if self.redacts_all_values {
            return Safe::secret();
        }
        let Some(text) = value.text() else {
            let redacted = value.map(&|text| Text::from(redactor.field(name, text)));
            return redactor.text(&redacted.to_string());
        };
        if text.len() <= max_len {
            return redactor.field(name, text);
        }
        // Redact before truncating, and take twice the length that is kept, in case a secret spans
        // the cut.
        let start = redactor.field(name, head(text, max_len.saturating_mul(2)));
        start.part(|start| head(start, max_len)).wrap("", "…")
    }

    /// The call's title, then its parameters as `name=value`. Leaves out the host, and the
    /// parameters that differ in every request.
    fn request_text(&self, call: &Call, title: &Safe) -> Safe {
        let is_per_request = providers::per_request(&call.source.provider);
        let parameters: Vec<_> = without_orders(self.request_fields(call))
            .iter()
            .filter(|(path, _)| {
                path.marker() != Some(Marker::Host) && !is_per_request(path.split_last().1)
            })
            .take(MAX_PARAMETERS)
            .map(|(path, value)| Safe::joined([path.text(), value], "="))
            .collect();
        Safe::joined([title].into_iter().chain(&parameters), " ")
    }

    fn call_step(&self, call: &Call, line: LineNumber, kind: StepKind, text: Safe) -> Step {
        Step {
            is_from_provider: true,
            uncertain_provider: (!call.is_owner_certain)
                .then(|| self.provider(&call.source.provider)),
            ..step(line, Some(Level::Debug), kind, text)
        }
    }

    fn request_fields(&self, call: &Call) -> Fields {
        self.fields(call, &call.request.tree(), &no_extra_secrets)
    }

    fn response_fields(&self, call: &Call) -> Fields {
        let Ok(response) = body::parse(&call.response) else {
            return Fields::new();
        };
        // A plan prints nothing of an unchanged resource, so it does not say which of that
        // resource's values are sensitive. The response to its refresh therefore gets extra
        // redaction.
        if self.has_printed_plan {
            let owner = call.owner.and_then(|owner| self.view(owner));
            if let Some(may_be_secret) =
                sensitive::in_unplanned_response(call, owner, &response.tree)
            {
                return self.fields(call, &response.tree, &may_be_secret);
            }
        }
        self.fields(call, &response.tree, &no_extra_secrets)
    }

    /// The fields of a body with generated values masked, and the message's headers.
    fn comparable(&self, call: &Call, mut fields: Fields, headers: &Headers) -> Fields {
        let is_per_request = providers::per_request(&call.source.provider);
        fields.retain(|path, _| {
            path.marker() != Some(Marker::Host) && !is_per_request(path.split_last().1)
        });
        for (name, text) in headers.iter() {
            let path = Path::from_text(self.normalizer.quote(name).wrap(HEADER, ""));
            fields.insert(path, self.header_value(call, name, text));
        }
        for value in fields.values_mut() {
            *value = self.normalizer.mask(value.clone(), MaskLevel::Configured);
        }
        fields
    }

    /// A header can carry any secret. So its value is shown only if it is a flag, a small number or
    /// a date, or if the plan prints it for the instance that made the call.
    fn header_value(&self, call: &Call, name: &str, text: &str) -> Safe {
        let is_plain = pattern!("^(?:true|false|[0-9]{1,3}|[0-9]{4}-[0-9]{2}-[0-9]{2})$");
        let owner = call.owner.and_then(|owner| self.view(owner));
        let mut planned = owner.into_iter().flat_map(VertexView::listed);
        if is_plain.is_match(text)
            || (!self.redacts_all_values && planned.any(|it| it.new_text() == Some(text)))
        {
            self.normalizer.redactor.field(name, text)
        } else {
            Safe::secret()
        }
    }

    /// The redacted fields of a body. `may_be_secret` picks values to redact besides those that the
    /// redactor finds.
    fn fields(&self, call: &Call, tree: &Tree<'_>, may_be_secret: &dyn Fn(&str) -> bool) -> Fields {
        let redactor = &self.normalizer.redactor;
        // The values that count as secrets because of where they are in this body.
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
        let mut order = |_: &str, structure: Structure<'_, Safe>| match structure {
            Structure::Values(sent) => Some(Safe::joined(sent.iter().copied(), ", ")),
            Structure::Empty(_) | Structure::Objects(..) => None,
        };
        fields::each(tree, &mut read, &mut order, &mut |path, value| {
            _ = found.insert(Path::from_text(redactor.text(path)), value)
        });
        found
    }

    fn logged_step(&self, logged: &LoggedStep, vertex: Option<VertexId>) -> Step {
        let text = self.step_text(logged.text, logged.omitted.zip(vertex));
        step(
            logged.line,
            logged.level,
            StepKind::Message,
            self.normalizer.quote(&text),
        )
    }
}

fn without_orders(mut fields: Fields) -> Fields {
    fields.retain(|path, _| path.marker() != Some(Marker::Order));
    fields
}

/// The `may_be_secret` argument of `LogEvidence::fields` that picks no value.
fn no_extra_secrets(_value: &str) -> bool {
    false
}

/// Keeps the last `limit` items for each key, in their original order.
fn latest_of_each<K: Clone + Eq + Hash, T>(
    items: impl DoubleEndedIterator<Item = (K, T)>,
    limit: usize,
) -> Vec<(K, T)> {
    let mut counts = foldhash::HashMap::<K, usize>::default();
    let mut latest = Vec::new();
    for (key, item) in items.rev() {
        let count = counts.entry(key.clone()).or_default();
        if *count < limit {
            *count += 1;
            latest.push((key, item));
        }
    }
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

/// The letters that a line starts with, if a space or a colon follows them. Otherwise empty.
fn first_word(text: &str) -> &str {
    let word = &text[..text.bytes().take_while(u8::is_ascii_alphabetic).count()];
    if text[word.len()..].starts_with([' ', ':']) {
        word
    } else {
        ""
    }
}
