//! Markers: segments that this tool adds to a value's path to say something about the value. They
//! are not names in the configuration.
//!
//! `policy.(encoding)` says that `policy` is a string of JSON. The parentheses keep a marker apart
//! from every attribute name. A path with a marker is stored and compared like any other.

use strum::{EnumString, IntoStaticStr};

use super::Path;

/// The made-up attribute of an `action` block that lists what triggers each of its invocations.
pub(crate) const INVOKED: &str = "(invoked)";

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
pub(crate) enum Marker {
    /// The parent value is a string of JSON, which a plan prints like an object.
    #[strum(serialize = "(encoding)")]
    Encoding,
    /// The parent value becomes sensitive, or stops being so.
    #[strum(serialize = "(sensitivity)")]
    Sensitivity,
    /// The parent value is set to null, but its key stays in the map or object, or its place in the
    /// list.
    #[strum(serialize = "(key)")]
    Nulled,
    /// The [`ElementNumbers`](super::ElementNumbers) of the parent list. They help to compare two
    /// plans that pair its elements differently, and are a difference only if nothing else shows
    /// that the list ends up with another length.
    #[strum(serialize = "(elements)")]
    Elements,
    /// The indexes of the parent list's sensitive elements that are added, changed or moved. All
    /// such elements read the same, so the list's own fact does not show it.
    #[strum(serialize = "(hidden changes)")]
    HiddenChanges,
    /// The parent is a provisioner that runs as a replacement destroys the old object.
    #[strum(serialize = "(when)")]
    When,
    /// The host of an API call. Some providers do not log it.
    #[strum(serialize = "(host)")]
    Host,
    /// The URL path of an API call whose operation has a name. An operation without a name is
    /// identified by its URL path, and needs no such marker.
    #[strum(serialize = "(path)")]
    UrlPath,
    /// The resources whose ids are in a call's URL path. The marker is there only if the log shows
    /// which resources have those ids.
    #[strum(serialize = "(target)")]
    Target,
    /// The elements of the parent list, in the order in which the request sent them.
    #[strum(serialize = "(order)")]
    Order,
    /// Under it are the earlier values of each name that the parent, a list of name-value pairs in a
    /// request, has several times.
    #[strum(serialize = "(earlier)")]
    Earlier,
    /// This marker starts a path. Under it are parameters that are `***` in the logged request.
    /// Their values come from the provider's other log lines.
    #[strum(serialize = "(sensitive)")]
    Withheld,
}

impl Marker {
    /// The value that is usually stored at a [`Marker::Nulled`] path.
    pub(crate) const NULLED: &str = "kept, with null";
    /// The value that is stored at a [`Marker::Nulled`] path when every member of the object was
    /// set to null.
    pub(crate) const ALL_NULLED: &str = "kept, with null, as are all its neighbours";

    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

impl<T: AsRef<str>> Path<T> {
    /// The marker that the path ends in.
    pub(crate) fn marker(&self) -> Option<Marker> {
        if !self.as_str().ends_with(')') {
            return None;
        }
        self.split_last().1.parse().ok()
    }

    /// Whether the path stands for what a plan's heading says of the whole resource, such as
    /// `(moved from)`, and not for an attribute.
    pub(crate) fn is_heading_note(&self) -> bool {
        let text = self.as_str().trim_start_matches(['[', '"']);
        text.starts_with('(') && self.marker().is_none()
    }

    pub(crate) fn is_withheld(&self) -> bool {
        self.as_str().starts_with(Marker::Withheld.name())
    }
}
