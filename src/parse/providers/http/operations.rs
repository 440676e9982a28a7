//! Says what an API operation does, from its HTTP method (`GET /items`) or its name (`GetItem`).

/// Whether an API operation is read-only, judged by its HTTP method or its name.
pub(crate) fn is_read(operation: &str) -> bool {
    ["GET ", "HEAD ", "Get", "Head", "List", "Describe"]
        .iter()
        .any(|verb| operation.starts_with(verb))
}

pub(crate) fn is_delete(operation: &str) -> bool {
    operation.starts_with("DELETE ") || operation.starts_with("Delete")
}
