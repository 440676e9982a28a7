//! Reads which attributes each resource block sets, from the `configuration` in a plan's JSON.
//!
//! The JSON's values do not distinguish an argument from a nested block, but the plan's text does.
//! The text prints the null members of an argument, and omits the null members of a nested block.
//! The JSON must be read so that it agrees with the text.

use foldhash::{HashMap, HashSet};
use serde_json::Value as Json;

/// The arguments of each resource block, by address. An argument is an attribute that an expression
/// sets. A block's other attributes are nested blocks, computed or unset.
#[derive(Default)]
pub(super) struct ConfiguredArguments(HashMap<String, HashSet<String>>);

impl ConfiguredArguments {
    pub(super) fn new(root_module: &Json) -> ConfiguredArguments {
        let mut arguments = ConfiguredArguments::default();
        arguments.add_module(root_module, "");
        arguments
    }

    /// Whether `attribute` is an argument of `block`. If the configuration lacks that resource
    /// block, every attribute counts as an argument.
    pub(super) fn has(&self, block: &str, attribute: &str) -> bool {
        self.0
            .get(block)
            .is_none_or(|names| names.contains(attribute))
    }

    /// `path` is the module's address with a trailing dot, or empty for the root module.
    fn add_module(&mut self, module: &Json, path: &str) {
        for resource in module["resources"].as_array().into_iter().flatten() {
            let expressions = resource["expressions"].as_object().into_iter().flatten();
            let names = expressions
                .filter(|(_, value)| is_expression(value))
                .map(|(name, _)| name.clone());
            let block = format!("{path}{}", resource["address"].as_str().unwrap_or(""));
            self.0.insert(block, names.collect());
        }
        for (name, call) in module["module_calls"].as_object().into_iter().flatten() {
            self.add_module(&call["module"], &format!("{path}module.{name}."));
        }
    }
}

/// Whether an entry of `expressions` is an argument's expression. The JSON lists nested blocks
/// there too. A nested block has its own attributes' names as keys, or is a list.
pub(super) fn is_expression(value: &Json) -> bool {
    let is_expression_key = |key: &String| key == "constant_value" || key == "references";
    value
        .as_object()
        .is_some_and(|members| members.keys().all(is_expression_key))
}
