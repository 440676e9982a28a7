//! Everything that the log says about each vertex, untangled from the rest.

use std::collections::BTreeMap;

use super::trace::{Step, VertexId, VisitResult};
use super::{Call, Evidence};
use crate::model::{Level, LineNumber, Walk};
use crate::normalize::{Strength, anonymous};
use crate::terraform::http::body;
use crate::terraform::{After, Attribute, Origin, ValueSource};

#[derive(Clone, Debug)]
pub(crate) struct StoryLine {
    pub line: LineNumber,
    /// `None` for text meant for the user.
    pub level: Option<Level>,
    pub is_from_provider: bool,
    /// It is an attribute's or an output's value, in which even a UUID may be a fact.
    pub is_value: bool,
    /// The provider that wrote it, where only timing ties it to this vertex.
    pub uncertain_provider: Option<String>,
    /// Redacted, but otherwise as it was logged.
    pub text: String,
    /// The call whose request or response this is.
    pub call: Option<usize>,
}

/// Stories by walk and by vertex. Lines that belong to no vertex are under their provider, or under the empty name.
pub(crate) type Stories = BTreeMap<(Walk, String), Vec<StoryLine>>;

impl Evidence {
    /// The stories of the vertices that `wanted` accepts.
    pub(crate) fn stories(&self, wanted: &dyn Fn(&str) -> bool) -> Stories {
        let trace = &self.trace;
        let mut stories = Stories::new();
        let is_wanted: Vec<bool> = trace.vertices.keys().map(|address| wanted(address)).collect();
        let home = |owner: Option<VertexId>, provider: &str| match owner {
            Some(owner) => is_wanted[owner].then(|| trace.address(owner).to_owned()),
            None => Some(if provider.is_empty() { String::new() } else { format!("provider.{provider}") })
                .filter(|name| wanted(name)),
        };
        let mut add =
            |walk: Walk, vertex: String, line: StoryLine| stories.entry((walk, vertex)).or_default().push(line);

        for ((address, vertex), _) in trace.vertices.iter().zip(&is_wanted).filter(|(_, is_wanted)| **is_wanted) {
            for visit in &vertex.visits {
                let ending = (visit.result == VisitResult::Skipped)
                    .then(|| self.said(visit.line, Some(Level::Trace), "skipped, since what it depends on failed"));
                let visited = visit.was_entered.then(|| self.said(visit.line, Some(Level::Trace), "visited"));
                visited
                    .into_iter()
                    .chain(visit.steps.iter().map(|step| self.step(step)))
                    .chain(ending)
                    .for_each(|line| add(visit.walk, address.clone(), line));
            }
            for (source, attributes) in &vertex.attributes {
                let level = (*source == ValueSource::DiffDump).then_some(Level::Trace);
                for (attribute, text) in
                    attributes.iter().filter_map(|attribute| Some((attribute, self.attribute(address, attribute)?)))
                {
                    let walk = if matches!(source, ValueSource::Applying | ValueSource::FinalOutput) {
                        trace.walk_at(attribute.line)
                    } else {
                        Walk::Plan
                    };
                    add(
                        walk,
                        address.clone(),
                        StoryLine { is_value: walk == Walk::Plan, ..self.said(attribute.line, level, &text) },
                    );
                }
            }
        }
        for (walk, step) in trace.loose_steps.iter().filter(|_| wanted("")) {
            add(*walk, String::new(), self.step(step));
        }
        for step in &trace.provider_steps {
            if let Some(home) = home(step.owner, trace.text(step.provider)) {
                add(
                    step.walk,
                    home,
                    StoryLine {
                        is_from_provider: true,
                        uncertain_provider: Some(trace.text(step.provider).to_owned()),
                        ..self.step(&step.step)
                    },
                );
            }
        }
        for (index, call) in trace.calls.iter().enumerate() {
            let Some(home) = home(call.owner, &call.source.provider) else { continue };
            let response = call.response_line.map(|line| (line, format!("← {} {}", call.title(), call.result())));
            for (line, text) in [(call.line, self.request(call))].into_iter().chain(response) {
                add(
                    call.walk,
                    home.clone(),
                    StoryLine {
                        is_from_provider: true,
                        uncertain_provider: (!call.is_owner_certain).then(|| call.source.provider.clone()),
                        call: Some(index),
                        ..self.said(line, Some(Level::Debug), &text)
                    },
                );
            }
        }
        for reported in trace.problems.iter().filter(|it| it.problem.origin != Origin::Provider) {
            let severity = if reported.problem.is_warning { "warning" } else { "error" };
            let level = (reported.problem.origin != Origin::Shown).then_some(Level::Error);
            if let Some(home) = home(reported.vertex, "") {
                add(
                    reported.walk,
                    home,
                    self.said(reported.line, level, &format!("{severity}: {}", reported.problem.summary)),
                );
            }
        }
        stories.values_mut().for_each(|story| story.sort_by_key(|line| line.line));
        stories
    }

    /// A line without its noise, as it is compared.
    pub(crate) fn essence(&self, line: &StoryLine) -> String {
        anonymous(&self.normalizer.mask(&line.text, if line.is_value { Strength::Configured } else { Strength::Line }))
            .into_owned()
    }

    /// The fields of a call's request, redacted.
    pub(crate) fn request_fields(&self, call: &Call) -> body::FieldMap {
        self.fields(&call.request.tree)
    }

    /// The fields of a call's response, redacted.
    pub(crate) fn response_fields(&self, call: &Call) -> body::FieldMap {
        body::parse(&call.response).map(|body| self.fields(&body.tree)).unwrap_or_default()
    }

    fn fields(&self, tree: &serde_json::Value) -> body::FieldMap {
        let mut secrets = Vec::new();
        crate::redact::secret_values(tree, false, &mut secrets);
        let (secrets, redactor) = (foldhash::HashSet::from_iter(secrets), &self.normalizer.redactor);
        let clean = |text: &str| if secrets.contains(text) { redactor.secret(text) } else { redactor.text(text) };
        let mut fields = body::fields(tree, &|text| clean(text).to_string());
        fields.iter_mut().for_each(|(name, value)| *value = redactor.field(name, value).to_string());
        fields
    }

    fn request(&self, call: &Call) -> String {
        let fields = self.request_fields(call);
        let shown = fields
            .iter()
            .filter(|(name, _)| *name != super::HOST && !crate::terraform::knowledge::is_per_request(name));
        shown.take(64).fold(format!("→ {}", call.title()), |text, (name, value)| format!("{text} {name}={value}"))
    }

    fn attribute(&self, address: &str, attribute: &Attribute) -> Option<String> {
        let name = if matches!(attribute.path.as_str(), "" | "[]") { address } else { &attribute.path };
        let shown = |value: &str| self.normalizer.redactor.field(name, value).to_string();
        let after = match &attribute.after {
            After::Value(value) => shown(value),
            After::Unknown => "(known after apply)".to_owned(),
            After::Sensitive => "(sensitive)".to_owned(),
            After::Removed => "null".to_owned(),
            After::Unchanged => return None,
        };
        Some(
            attribute
                .before
                .as_deref()
                .map_or_else(|| format!("{name} = {after}"), |before| format!("{name} = {} → {after}", shown(before))),
        )
    }

    fn step(&self, step: &Step) -> StoryLine {
        self.said(step.line, step.level, self.trace.text(step.text))
    }

    fn said(&self, line: LineNumber, level: Option<Level>, text: &str) -> StoryLine {
        StoryLine {
            line,
            level,
            is_from_provider: false,
            is_value: false,
            uncertain_provider: None,
            text: self.normalizer.quote(text).replace('\n', " ⏎ "),
            call: None,
        }
    }
}
