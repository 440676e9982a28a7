//! The providers that call no API: random, time, tls, null and the built-in `terraform`.
//!
//! Their resources generate values that differ in every run. This file says what each type
//! generates, so that those values can be masked with placeholders.

use super::{Generates, Provider};

pub(super) static PROVIDER: Provider = Provider {
    names: &["random", "time", "tls", "null", "terraform"],
    generates,
    // `terraform_data` copies its `input` to its `output`, so a sensitive `input` makes the
    // `output` secret too.
    copies: &[("input", &["output"])],
    // A change to this attribute forces replacement, although a plan does not always say so.
    replaced_by: |resource_type| (resource_type == "terraform_data").then_some("triggers_replace"),
    ..Provider::PLAIN
};

fn generates(resource_type: &str) -> Option<Generates> {
    match resource_type {
        // The id is the random bytes in base64, and other attributes hold other encodings.
        "random_id" => Some(Generates::EncodedId),
        "random_password" | "random_bytes" => Some(Generates::Secret),
        // The log never shows the generated value.
        "random_shuffle" | "time_offset" | "time_rotating" => Some(Generates::Hidden),
        // The id is the generated value, and can be recognised by its shape alone.
        "null_resource" | "terraform_data" | "random_uuid" | "time_sleep" | "time_static" => {
            Some(Generates::RecognisableId)
        }
        other if other.starts_with("random_") || other.starts_with("time_") => Some(Generates::Id),
        other => other.starts_with("tls_").then_some(Generates::Key),
    }
}
