//! Which resources have a hidden value, which is a value that Terraform's plan does not print. A
//! plan hides sensitive values and unchanged values, and an unchanged value may be sensitive too.
//! The provider's log lines about such a resource may give the value away.
//!
//! The answer is by resource type, because a provider's lines name the type at best, and tying a
//! line to one instance is a guess. If the lines do not even name the type, the answer is for the
//! provider as a whole. All commands of a log count together: `apply PLAN` prints no plan of its
//! own.
//!
//! The loops over `CommandLog::leaves` visit every vertex except the blocks that only group
//! instances.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::{Presumption, Sightings};
use crate::model::{Action, Raw};
use crate::parse::providers::{self, BACKEND};
use crate::parse::run::Call;
use crate::parse::run::command_log::{CommandLog, CommandLogs, Vertex, VertexId};
use crate::parse::run::value_pool::{AttributeRef, PrintedRef};
use crate::parse::terraform::{Printed, ValueSource};

/// The names of the attributes that a plan prints as sensitive, as [`comparable`] writes them.
pub(super) type HiddenNames = BTreeSet<Raw>;

pub(super) struct Hidden<'a> {
    /// Whether a resource with no printed plan counts as having hidden values. It does with
    /// `UnlessPlansShow`, which `tflogdiff scrub` uses, and does not with `WherePlansHide`, which
    /// reports use.
    presumption: Presumption,
    /// The resource types and providers for which a plan hides a value, with the names of the
    /// sensitive attributes where those are known.
    hiding: HashMap<&'a str, HiddenNames>,
    /// The resource types and providers that have an instance with no plan at all.
    unplanned: HashSet<&'a str>,
    /// The resource types and providers that have an instance with a plan.
    planned: HashSet<&'a str>,
    /// The names of the sensitive attributes of all resource types together.
    all_names: HiddenNames,
    /// Whether any plan prints an attribute or a block as sensitive. Omitting unchanged attributes
    /// does not count.
    has_sensitive_value: bool,
    /// For each address, the attributes that hold a copy of a sensitive attribute. For example, a
    /// provider copies `tags` into `tags_all`.
    copies: HashMap<&'a str, BTreeSet<&'static str>>,
}

impl<'a> Hidden<'a> {
    pub(super) fn new(
        logs: &'a CommandLogs,
        sightings: &Sightings,
        presumption: Presumption,
    ) -> Self {
        let mut hidden = Hidden {
            presumption,
            hiding: HashMap::default(),
            unplanned: HashSet::default(),
            planned: HashSet::default(),
            all_names: HiddenNames::new(),
            has_sensitive_value: false,
            copies: HashMap::default(),
        };
        for log in logs {
            hidden.add_sensitive_attributes(log);
            hidden.add_sensitive_blocks(log, sightings);
            hidden.add_unchanged_attributes(log);
        }
        if presumption == Presumption::UnlessPlansShow {
            hidden.add_planned_and_unplanned(logs);
        }
        hidden
    }

    /// Notes the attributes that a plan prints as sensitive, as in
    /// `+ bindpass = (sensitive value)`. A `(write-only attribute)` counts too; it is parsed as
    /// `Uncertain`.
    fn add_sensitive_attributes(&mut self, log: &'a CommandLog) {
        let is_sensitive = |attribute: AttributeRef<'_>| {
            let mut values = attribute.before.into_iter().chain(attribute.after.value());
            values.any(|value| {
                matches!(
                    value,
                    PrintedRef::Other(Printed::Sensitive(_) | Printed::Uncertain)
                )
            })
        };
        // Instances share their attributes, so this is much quicker than going through each vertex.
        if !log.values.attributes().any(is_sensitive) {
            return;
        }
        for (id, address, vertex) in log.leaves() {
            let Some(resource_type) = log.resource_type(id) else {
                continue;
            };
            for listed in log.listed(vertex) {
                if !is_sensitive(listed.attribute) {
                    continue;
                }
                let path = listed.path.as_str();
                let name = comparable(last_name(path));
                self.add_hiding(resource_type, Some(&name));
                self.all_names.insert(name);
                self.has_sensitive_value = true;
                self.add_copies(address, resource_type, |source| {
                    source == top_attribute(path)
                });
            }
        }
    }

    /// Notes the resources that have a sensitive nested block. `sightings` gives only the line of
    /// each such block, so the block is taken to belong to the nearest resource heading above it.
    fn add_sensitive_blocks(&mut self, log: &'a CommandLog, sightings: &Sightings) {
        let lines = log.first_line..=log.last_line;
        let mut blocks = sightings.sensitive_blocks.range(lines).peekable();
        if blocks.peek().is_none() {
            return;
        }
        let mut headings: Vec<_> = log
            .leaves()
            .filter_map(|(id, _, vertex)| Some((vertex.planned?.line, log.resource_type(id)?)))
            .collect();
        headings.sort_unstable();
        for block in blocks {
            let later = headings.partition_point(|(line, _)| line < block);
            if let Some((_, resource_type)) = headings[..later].last() {
                self.add_hiding(resource_type, None);
                self.has_sensitive_value = true;
            }
        }
    }

    /// Notes the updated and replaced resources, whose plans say
    /// `# (5 unchanged attributes hidden)`. Any of those attributes may be sensitive, and the
    /// provider sends them again.
    fn add_unchanged_attributes(&mut self, log: &'a CommandLog) {
        for (id, address, vertex) in log.leaves() {
            let keeps_attributes = vertex
                .planned_action()
                .is_some_and(|action| action == Action::Update || action.replaces());
            if keeps_attributes
                && is_printed(vertex)
                && let Some(resource_type) = log.resource_type(id)
            {
                self.add_hiding(resource_type, None);
                // An attribute that the plan does not list is unchanged, and may be sensitive. Only
                // `scrub` redacts the copies of such an attribute. A report keeps the copies' old
                // values, which it needs to distinguish one change from another.
                if self.presumption == Presumption::UnlessPlansShow {
                    self.add_copies(address, resource_type, |source| {
                        let mut listed = log.listed(vertex);
                        !listed.any(|it| top_attribute(it.path.as_str()) == source)
                    });
                }
            }
        }
    }

    /// Notes the copies of each attribute for which `is_hidden` is true.
    fn add_copies(
        &mut self,
        address: &'a str,
        resource_type: &str,
        is_hidden: impl Fn(&str) -> bool,
    ) {
        for (source, copies) in providers::copies(resource_type) {
            if is_hidden(source) {
                self.copies.entry(address).or_default().extend(copies);
            }
        }
    }

    /// Fills `planned` and `unplanned`. An instance has a plan if any command prints its
    /// attributes.
    fn add_planned_and_unplanned(&mut self, logs: &'a CommandLogs) {
        let resources = || {
            logs.iter().flat_map(|log| {
                log.leaves().filter_map(|(id, address, vertex)| {
                    let instance = (log.unit.as_str(), address);
                    Some((instance, log.resource_type(id)?, vertex))
                })
            })
        };
        let printed: HashSet<_> = resources()
            .filter(|(.., vertex)| is_printed(vertex))
            .map(|(instance, ..)| instance)
            .collect();
        for (instance, resource_type, _) in resources() {
            let set = if printed.contains(&instance) {
                &mut self.planned
            } else {
                &mut self.unplanned
            };
            set.extend([resource_type, providers::name_in_type(resource_type)]);
        }
    }

    /// Notes that a resource type, and so its provider, has a hidden value. `name` is the sensitive
    /// attribute's name, if known.
    fn add_hiding(&mut self, resource_type: &'a str, name: Option<&Raw>) {
        for key in [resource_type, providers::name_in_type(resource_type)] {
            let names = self.hiding.entry(key).or_default();
            names.extend(name.filter(|name| !names.contains(*name)).cloned());
        }
    }

    /// Whether no value at all is presumed secret.
    pub(super) fn is_empty(&self) -> bool {
        self.hiding.is_empty() && self.presumption == Presumption::WherePlansHide
    }

    /// Whether the values in state dumps are presumed secret. The answer is the same for all dumps,
    /// because a dump does not name its resource.
    pub(super) fn covers_state_dumps(&self) -> bool {
        self.has_sensitive_value || self.presumption == Presumption::UnlessPlansShow
    }

    pub(super) fn all_names(&self) -> &HiddenNames {
        &self.all_names
    }

    pub(super) fn has_copies(&self) -> bool {
        !self.copies.is_empty()
    }

    pub(super) fn is_copy(&self, address: &str, path: &str) -> bool {
        self.has_copies()
            && self
                .copies
                .get(address)
                .is_some_and(|copies| copies.contains(top_attribute(path)))
    }

    /// The names of the sensitive attributes of the resource that made an HTTP call. The set is
    /// empty if a value may be hidden but no name is known. Returns `None` if the call is not
    /// presumed to hold a hidden value.
    pub(super) fn in_call(&self, log: &CommandLog, call: &Call) -> Option<&HiddenNames> {
        if call.source.provider == BACKEND {
            return None;
        }
        if call.source.resource_type.is_none()
            && let Some(names) = call.owner.and_then(|owner| self.in_vertex(log, owner))
        {
            return Some(names);
        }
        self.in_provider(&call.source.provider, call.source.resource_type.as_deref())
    }

    /// Like `in_call`, for a resource's vertex.
    pub(super) fn in_vertex(&self, log: &CommandLog, id: VertexId) -> Option<&HiddenNames> {
        // The provider's name is not needed when the resource type is known.
        self.in_provider("", Some(log.resource_type(id)?))
    }

    /// Like `in_call`, for a provider's log line, which may name a resource type.
    pub(super) fn in_provider(
        &self,
        provider: &str,
        resource_type: Option<&str>,
    ) -> Option<&HiddenNames> {
        /// A value may be hidden, but no attribute's name is known.
        static NO_NAMES: HiddenNames = HiddenNames::new();
        let key = resource_type.unwrap_or(provider);
        if let Some(names) = self.hiding.get(key) {
            return Some(names);
        }
        // A line that names neither a type nor a provider may be about any resource.
        if resource_type.is_none() && providers::is_unnamed(provider) && !self.hiding.is_empty() {
            return Some(&self.all_names);
        }
        let is_all_printed = self.planned.contains(key) && !self.unplanned.contains(key);
        let may_hide = self.presumption == Presumption::UnlessPlansShow && !is_all_printed;
        may_hide.then_some(&NO_NAMES)
    }
}

/// Whether a plan lists the attributes of an instance.
fn is_printed(vertex: &Vertex) -> bool {
    let sources = [
        ValueSource::Plan,
        ValueSource::FlatPlan,
        ValueSource::Applying,
    ];
    sources
        .into_iter()
        .any(|source| vertex.attribute_list.has(source))
}

fn top_attribute(path: &str) -> &str {
    path.split(['.', '[']).next().unwrap_or(path)
}

/// The last attribute or key in a path. An element of a list goes by the name of the list.
fn last_name(path: &str) -> &str {
    let mut names = path.rsplit(['.', '[']);
    names
        .find(|name| name.contains(char::is_alphabetic))
        .unwrap_or(path)
}

/// A name without case or separators, since an API spells `display_name` as `DisplayName`.
pub(super) fn comparable(name: &str) -> Raw {
    if name.is_ascii() && name.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Raw::from(name).to_ascii_lowercase();
    }
    let letters = name.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}
