//! Works out from a panic's stack what Terraform or a provider was doing.
//!
//! A panic names no resource. But Go functions and files are named after what they handle, as
//! `resourceVpcRead` is, and that narrows down which vertex caused it.

use super::LoggedFrame;
use crate::model::text::{pattern, words};
use crate::model::{VertexKind, Walk};

/// Only this many of the innermost frames are searched for what the provider was doing.
const TOP_FRAMES: usize = 12;

/// Scores how well a provider's stack matches a resource type, mostly by the percentage of the
/// type's words that occur in the stack. Providers name their files and functions after the
/// resource types.
pub(crate) fn stack_affinity(frames: &[LoggedFrame], resource_type: &str) -> usize {
    // Leave out the SDK's frames, such as `helper/schema` and `terraform-plugin-go`.
    let provider_frames = frames.iter().filter(|frame| {
        !frame.function.contains("/helper/") && !frame.function.contains("-plugin-")
    });
    let names: String = provider_frames
        .take(TOP_FRAMES)
        .map(|frame| format!("{} {} ", frame.short_function(), frame.short_file()))
        .collect();
    let names = names.to_lowercase().replace('_', "");
    // The first word of a type is the provider's name, which all of its types share.
    let parts: Vec<_> = words(resource_type.trim_start_matches("data."))
        .skip(1)
        .collect();
    let found = parts.iter().filter(|part| names.contains(**part));
    let percentage = (100 * found.clone().count())
        .checked_div(parts.len())
        .unwrap_or(0);
    // The number of letters breaks ties: if both match in full, `aws_s3_bucket_policy` beats
    // `aws_s3_bucket`, and `a_itemgroup` beats `a_item`.
    100 * percentage + found.map(|part| part.len()).sum::<usize>()
}

/// The kind of vertex that Terraform was evaluating when it panicked, from the outermost graph node
/// type in the stack, such as `(*NodeApplyableOutput)`.
pub(crate) fn kind_in_stack(frames: &[LoggedFrame]) -> Option<VertexKind> {
    let node = frames
        .iter()
        .rev()
        .find_map(|frame| pattern!(r"\(\*[nN]ode([A-Za-z]+)\)").captures(&frame.function))?;
    let kinds = [
        ("Resource", VertexKind::Resource),
        ("Output", VertexKind::Output),
        ("Local", VertexKind::Local),
        ("Variable", VertexKind::Variable),
    ];
    kinds
        .iter()
        .find(|(word, _)| node[1].contains(word))
        .map(|(_, kind)| *kind)
}

/// Whether the stack runs through Terraform's or OpenTofu's own packages, which no provider can
/// import.
pub(crate) fn is_in_core(frames: &[LoggedFrame]) -> bool {
    let core = pattern!(r"^github\.com/(?:hashicorp/terraform|opentofu/opentofu)/internal/");
    frames.iter().any(|frame| core.is_match(&frame.function))
}

/// Whether a provider's stack runs through the code of a particular resource type.
pub(crate) fn names_a_resource(frames: &[LoggedFrame]) -> bool {
    frames.iter().any(|frame| {
        frame.short_function().contains(".resource")
            || frame.short_function().contains(".dataSource")
    })
}

/// Whether a provider's stack is in a `Read` or `flatten` function, which handles an object that
/// was just fetched.
pub(crate) fn is_reading(frames: &[LoggedFrame]) -> bool {
    frames
        .iter()
        .take(TOP_FRAMES)
        .map(LoggedFrame::short_function)
        .any(|function| function.contains(".flatten") || function.ends_with("Read"))
}

/// The walk (plan or apply) in which Terraform makes the provider call that `text` names.
pub(crate) fn walk_of_call(text: &str) -> Option<Walk> {
    let calls = [
        ("ApplyResourceChange", Walk::Apply),
        (").Apply", Walk::Apply),
        ("PlanResourceChange", Walk::Plan),
        ("ReadResource", Walk::Plan),
        ("ReadDataSource", Walk::Plan),
    ];
    calls
        .into_iter()
        .find(|(call, _)| text.contains(call))
        .map(|(_, walk)| walk)
}
