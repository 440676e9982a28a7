//! The log records that are ignored, recognised by their first words.
//!
//! They say nothing about what a run did, and they vary with the release, timing or map order, so
//! comparing them would report false differences. Each `IgnoredRecord` is one rule, with a name and
//! a reason. `SkippedRecords` counts the records that each rule has ignored.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::model::Level;
use crate::model::text::Tally;
use crate::parse::record::Record;

pub(crate) struct IgnoredRecord {
    pub name: &'static str,
    pub reason: &'static str,
    /// The rule ignores a record whose message starts with one of these prefixes.
    starts: &'static [&'static str],
}

#[rustfmt::skip]
pub(crate) const IGNORED_RECORDS: [IgnoredRecord; 7] = [
    IgnoredRecord {
        name: "start-up",
        reason: "how Terraform finds its configuration, plugins and terminal depends on the machine",
        starts: &[
            "Go runtime version", "using github.com/", "Attempting to open CLI config", "Loading CLI configuration",
            "Not reading CLI config", "File doesn't exist, but", "Detected home directory", "Found the config directory",
            "ignoring non-existing provider search", "will search for provider plugins", "checking for provi",
            "checking for credentials", "Stdout is", "Stderr is", "Stdin is", "OpenTelemetry:", "Meta.Backend", "command: ",
            "providercache.", "getproviders.", "Config.VerifyDependencySelections", "terraform.NewContext", "tofu.NewContext",
            "found provisioner", "found valid plugin", "Failed to read plugin lock", "Checkpoint ", "CLI command args",
            "Using modified User-Agent", "ModuleInstaller", "modsdir:", "Log levels other than", "Explicit provider installation",
        ],
    },
    IgnoredRecord {
        name: "graph-building",
        reason: "the steps that build a graph change with every release and come in map order",
        starts: &[
            "Executing graph transform", "(graphTransformerMulti)", "ConfigTransformer", "AttachResourceConfigTransformer",
            "AttachSchemaTransformer", "AttachDependenciesTransformer", "attachDataDependenciesTransformer",
            "attachResourceDependsOnTransformer", "ModuleExpansionTransformer", "ModuleTransformer", "OutputTransformer",
            "ProviderTransformer", "ProvisionerTransformer", "MissingProvisionerTransformer", "ForcedCBDTransformer",
            "CBDEdgeTransformer", "DestroyEdgeTransformer", "StateTransformer", "ResourceCountTransformer",
            "variableValidationTransformer", "ReferenceTransformer: reference not found", "OrphanResource",
            "pruneUnusedNodes", "adding implicit provider configuration", "adding missing provider", "MissingProviderTransformer", "Checking resource noop", "Expanding ",
            "Attach provider request", "Attaching resource config", "AttachResourceConfig", "Resource state not found",
            "Resource instance state not found", "NodeAbstractResourceInstance.AttachResourceState", "Checking for noop",
            "No diff, not a noop", "No managed resources in state", "No DOT origin", "config transformer skipped",
            "dag/walk: added", "dag/walk: dependencies changed", "dag/walk: updating", "dag/walk: visiting", "dag/walk: walking",
            "Resolving provider key", "Resolved provider key", "ReportCheckableObjects", "resource ", "Validating the context",
        ],
    },
    IgnoredRecord {
        name: "evaluation-steps",
        reason: "Terraform's internal steps for a vertex differ by release",
        starts: &[
            "terraform.contextPlugins", "tofu.contextPlugins", "LoadSchemas", "GRPCProvider", "GRPCProvisioner",
            "BuiltinEvalContext", "buildProviderConfig", "NodeApplyableProvider", "NodeRootVariable", "nodeModuleVariable",
            "nodeVariableReference", "PrepareFinalInputVariableValue", "prepareFinalInputVariableValue", "evalVariableDeprecation",
            "evalVariableValidations: no", "Re-validating config", "Validating config for", "readDiff", "EvalReadDiff",
            "checkPlannedChange", "EvalCheckPlannedChange", "setValue", "EvalWriteOutput", "No provider meta schema",
            "EvalApply: ProviderMeta", "EvalCountFixZeroOne", "upgradeResourceState", "UpgradeResourceState",
            "transformResourceState", "Waiting for shadow graph", "Plan is ", "evalApplyProvisioners", "EvalApplyProvisioners",
            "applyProvisioners",
        ],
    },
    IgnoredRecord {
        name: "state-bookkeeping",
        reason: "state is read and written on a timer and in completion order",
        starts: &[
            "NodeAbstractResouceInstance.write", "NodeAbstractResourceInstance.write", "readResourceInstanceState", "NodeAbstractResourceInstance.refresh",
            "writeResourceInstanceState", "EvalReadState", "EvalWriteState", "states.SyncState", 
            "New state was assigned lineage", "Preserving existing state lineage", "statemgr.Filesystem: no",
            "statemgr.Filesystem: state", "statemgr.Filesystem: writing lock", "statemgr.Filesystem: writing snapshot at terraform", "statemgr.Filesystem: read", "statemgr.Filesystem: snapshot",
            "statemgr.Filesystem: have", "statemgr.Filesystem: creating", "statemgr.Filesystem: existing",
            "statemgr.Filesystem: preparing", "statemgr.Filesystem: remov",
        ],
    },
    IgnoredRecord {
        name: "plugin-lifecycle",
        reason: "plugins start a varying number of times and race to shut down",
        starts: &[
            "provider.stdio", "plugin.stdio", "provisioner.stdio", "provider: starting plugin", "plugin: starting plugin",
            "provider: waiting for RPC", "plugin: waiting for RPC", "provider: using plugin", "plugin: using plugin",
            "provider: plugin started", "plugin: plugin started", "provider: plugin exited", "plugin: plugin exited",
            "configuring server automatic mTLS", "plugin address",
            "plugin: plugin address", "created provider logger", "provider: error encountered while scanning",
            "plugin: plugin server", "plugin: error closing client", "yamux:", "Starting provider plugin",
            "Starting provisioner plugin", "provider: plugin failed to exit gracefully", "UIInput scan err",
        ],
    },
    IgnoredRecord {
        name: "sdk-internals",
        reason: "the provider SDK narrates every call, differently in each release",
        starts: &[
            "Calling provider defined", "Called provider defined", "Type implements", "Value implements", "Resource implements",
            "Checking ResourceTypes", "Checking Provider", "Received request", "Sending request downstream",
            "Received downstream response", "Calling downstream", "Called downstream", "Announced ", "No announced",
            "Found resource type", "Found data source type", "calling downstream server", "marking computed attribute",
            "Marking Computed attributes", "Value switched to prior value", "attribute is ", "setting attribute ",
            "setting computed for", "setting endpoint", "Detected value change between",
        ],
    },
    IgnoredRecord {
        name: "polling",
        reason: "how often a provider waits depends on the remote service",
        starts: &["Waiting 1", "Waiting 2", "Waiting 3", "Waiting 4", "Waiting 5", "Waiting 6", "Waiting 7", "Waiting 8", "Waiting 9", "Retry Transport: "],
    },
];

/// Every message prefix with the index of its rule, keyed by the prefix's first four bytes.
static STARTS: LazyLock<HashMap<RecordOpening, Vec<(&str, usize)>>> = LazyLock::new(|| {
    let mut starts = HashMap::<_, Vec<_>>::default();
    for (rule, ignored) in IGNORED_RECORDS.iter().enumerate() {
        for &start in ignored.starts {
            if let Some(opening) = opening(start) {
                starts.entry(opening).or_default().push((start, rule));
            }
        }
    }
    starts
});

/// The first four bytes of a message or of a prefix.
type RecordOpening = [u8; 4];

fn opening(text: &str) -> Option<RecordOpening> {
    text.as_bytes().first_chunk().copied()
}

/// How many records each rule in [`IGNORED_RECORDS`] has ignored.
#[derive(Clone, Default)]
pub(crate) struct SkippedRecords([u64; IGNORED_RECORDS.len()]);

impl SkippedRecords {
    pub(crate) fn add_to(&self, tally: &Tally) {
        for (rule, count) in IGNORED_RECORDS.iter().zip(self.0) {
            tally.add_many(rule.name, count);
        }
    }

    /// Returns whether the record is ignored, and counts it if so.
    pub(super) fn skips(&mut self, record: &Record<'_>) -> bool {
        let rule = match rule_by_start(record.text) {
            None if is_sdk_trace(record) => IGNORED_RECORDS
                .iter()
                .position(|rule| rule.name == "sdk-internals"),
            rule => rule,
        };
        if let Some(rule) = rule {
            self.0[rule] += 1;
        }
        rule.is_some()
    }
}

/// The index of the rule that lists the start of `text`.
fn rule_by_start(text: &str) -> Option<usize> {
    // Prefixes with the same first bytes nearly always differ in their last byte, so check that
    // before comparing the whole prefix.
    let is_start = |start: &str| {
        text.as_bytes().get(start.len() - 1) == start.as_bytes().last() && text.starts_with(start)
    };
    let starts = STARTS.get(&opening(text)?)?;
    let (_, rule) = starts.iter().find(|(start, _)| is_start(start))?;
    Some(*rule)
}

/// Whether a record is from the provider SDK at TRACE level. All of those are ignored.
fn is_sdk_trace(record: &Record<'_>) -> bool {
    let is_sdk = |plugin: &str| plugin.starts_with("sdk.") || record.text.contains("@module=sdk.");
    record.level == Some(Level::Trace) && record.plugin.is_some_and(is_sdk)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_start_is_long_enough_to_be_looked_up() {
        assert!(
            IGNORED_RECORDS
                .iter()
                .flat_map(|rule| rule.starts)
                .all(|start| opening(start).is_some())
        );
    }

    fn rule_for(text: &str) -> Option<&'static str> {
        let record = Record {
            time: "",
            level: None,
            plugin: None,
            text,
            json_fields: None,
            continues: false,
            is_torn: false,
        };
        let mut skipped_records = SkippedRecords::default();
        skipped_records.skips(&record);
        skipped_records
            .0
            .iter()
            .position(|&count| count > 0)
            .map(|rule| IGNORED_RECORDS[rule].name)
    }

    #[test]
    fn each_rule_dismisses_its_lines_and_keeps_their_lookalikes() {
        let examples = [
            ("CLI command args: []string{}", "CLI args: []string{}"),
            (
                "ReferenceTransformer: reference not found: \"x\"",
                "ReferenceTransformer: \"a.b\" references: []",
            ),
            (
                "evalVariableValidations: no validation rules",
                "evalVariableValidations: var.x status is now StatusFail",
            ),
            (
                "statemgr.Filesystem: writing snapshot at terraform.tfstate",
                "statemgr.Filesystem: unlocking terraform.tfstate",
            ),
            (
                "provider.stdio: received EOF",
                "provider: plugin process exited: error=\"signal: killed\"",
            ),
            (
                "Received downstream response",
                "Response contains error diagnostic",
            ),
            (
                "Waiting 3s before next try",
                "Waiting for state to become: [ACTIVE]",
            ),
        ];
        assert_eq!(examples.len(), IGNORED_RECORDS.len());
        for (rule, (noise, kept)) in IGNORED_RECORDS.iter().zip(examples) {
            assert_eq!((rule_for(noise), rule_for(kept)), (Some(rule.name), None));
        }
    }
}
