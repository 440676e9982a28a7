//! Compares the fields of two requests or two responses, and says what a field's name or value
//! means: whether it is a status, and whether it is the attribute of a plan under another spelling.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};

use crate::model::redact::Safe;
use crate::model::text::token::{is_opaque, tokens};
use crate::model::text::{pattern, stands_whole_in, words};
use crate::model::{FieldDifference, FieldValue, Fields, HEADER, Marker, Pair, Path, Text};

/// A shorter name or value turns up in other text by chance.
pub(super) const MIN_DISTINCT_LEN: usize = 3;

/// The fields that differ, but for those that may differ between any two runs. An object that one
/// side lacks is named once, and not by each of its fields.
pub(super) fn differences(fields: Pair<&Fields>) -> Vec<FieldDifference> {
    let mut found = Vec::new();
    // For each object that one side lacks, its differing fields.
    let mut lone_objects: BTreeMap<Path, Vec<FieldDifference>> = BTreeMap::new();
    // Many lists are sent in the random order of a Go map.
    let Pair { good, bad } = fields.map(|it| {
        it.iter()
            .filter(|(path, _)| path.marker() != Some(Marker::Order))
    });
    for joined in good.merge_join_by(bad, |left, right| left.0.cmp(right.0)) {
        let (path, values, lacking) = match joined {
            EitherOrBoth::Both((path, good), (_, bad)) => {
                if surely_differ(good, bad) {
                    found.push(difference(path, Pair { good, bad }.map(Some)));
                }
                continue;
            }
            EitherOrBoth::Left((path, good)) => (
                path,
                Pair {
                    good: Some(good),
                    bad: None,
                },
                fields.bad,
            ),
            EitherOrBoth::Right((path, bad)) => (
                path,
                Pair {
                    good: None,
                    bad: Some(bad),
                },
                fields.good,
            ),
        };
        // The first ancestor is the root, which is no field. XML gives an empty object as an empty
        // text, which has no lacking ancestor, since the other side has fields inside it.
        if let Some(object) = path.ancestors().skip(1).find(|it| !has(lacking, it)) {
            lone_objects
                .entry(object)
                .or_default()
                .push(difference(path, values));
        }
    }
    for (object, mut inside) in lone_objects {
        if inside.len() > 1 {
            inside.truncate(1);
            inside[0].path = object;
            inside[0].values = inside[0].values.clone().map(|value| match value {
                FieldValue::Absent => FieldValue::Absent,
                _ => FieldValue::Nested,
            });
        }
        found.append(&mut inside);
    }
    found.retain(|it| {
        !pattern!("(?i-u)request_?id|hostid|responsemetadata").is_match(it.path.as_str())
    });
    found
}

fn difference(path: &Path, values: Pair<Option<&Safe>>) -> FieldDifference {
    FieldDifference {
        path: path.clone(),
        values: values.map(|value| value.cloned().map_or(FieldValue::Absent, FieldValue::Text)),
        is_never_echoed: false,
    }
}

/// Whether there is a value at `path` or inside it.
fn has(fields: &Fields, path: &Path) -> bool {
    let from_path = fields.range(path..).map(|(found, _)| found);
    from_path
        .take_while(|found| found.as_str().starts_with(path.as_str()))
        .any(|found| found.is_within(path))
}

fn surely_differ(good: &Safe, bad: &Safe) -> bool {
    if good == bad {
        return false;
    }
    let texts = Pair { good, bad }.map(|it| Text::from(it.clone()));
    let looks_generated = |text: &Text| text.may_have_mask() || tokens(&text.shown).any(is_opaque);
    let is_secret = texts.good.is_all_secret() || texts.bad.is_all_secret();
    let may_be_noise = looks_generated(&texts.good) && looks_generated(&texts.bad);
    good.is_empty() || bad.is_empty() || !(is_secret || may_be_noise)
}

/// The last name of a path, in lower case and without separators, so that `SqsManagedSseEnabled`
/// equals `sqs_managed_sse_enabled`.
pub(super) fn plain_name(path: &Path) -> String {
    let names = path.without_indexes();
    let mut last = names.trim_start_matches(HEADER);
    // XML wraps each element of a list, as in `Subnets.member`.
    for wrapper in [".member", ".item"] {
        last = last.strip_suffix(wrapper).unwrap_or(last);
    }
    plain(Path::borrowed(last).split_last().1)
}

fn plain(text: &str) -> String {
    words(text).collect::<String>().to_ascii_lowercase()
}

/// Whether a field of a body has an attribute's name. One of them may have a prefix, as in
/// `TableStatus` and `status`.
pub(super) fn has_name_of(field: &Path, attribute: &Path) -> bool {
    const MIN_SUFFIX_LEN: usize = 6;
    let [field, attribute] = [field, attribute].map(plain_name);
    let ends_with = |whole: &str, end: &str| end.len() >= MIN_SUFFIX_LEN && whole.ends_with(end);
    !field.is_empty()
        && (field == attribute || ends_with(&field, &attribute) || ends_with(&attribute, &field))
}

/// Whether an error message quotes the field's name, or one of its values.
pub(super) fn is_quoted_in(field: &FieldDifference, message: &str) -> bool {
    let name = plain_name(&field.path);
    let mut names = message.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    let mut values = field
        .values
        .as_ref()
        .both()
        .into_iter()
        .filter_map(FieldValue::text);
    (name.len() >= MIN_DISTINCT_LEN && names.any(|word| plain(word) == name))
        || values.any(|value| is_distinctive(value) && stands_whole_in(value, message))
}

/// Whether finding this value somewhere else is more than chance.
pub(super) fn is_distinctive(value: &str) -> bool {
    value.len() >= MIN_DISTINCT_LEN && !matches!(value, "true" | "false" | "null" | "‹secret›")
}

/// Whether the field says how far an object has got.
pub(super) fn is_status(path: &Path) -> bool {
    pattern!("(?:status|state|phase|ready|progress|done)$").is_match(&plain_name(path))
}

/// Whether a value is a flag, a small number or a word such as `ACTIVE`, and so no secret.
pub(super) fn is_plain(value: &str) -> bool {
    pattern!("^(?:true|false|[0-9]{1,3}|[A-Z][A-Z_]{1,24}|(?:En|Dis)abled|)$").is_match(value)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::built::safe;

    fn differing(good: &str, bad: &str) -> Vec<String> {
        let fields = Pair { good, bad }.map(|text| -> Fields {
            let pairs = text.split(' ').filter_map(|pair| pair.split_once('='));
            pairs
                .map(|(path, value)| (Path::from_text(safe(path)), safe(value)))
                .collect()
        });
        let found = differences(fields.as_ref());
        found.iter().map(|it| it.path.to_string()).collect()
    }

    #[test]
    fn a_lone_object_is_named_once_and_a_lone_field_by_its_own_path() {
        assert_eq!(differing("a=1 t.x=1 t.y=2", "a=2"), ["a", "t"]);
        assert_eq!(differing("a=1", "a=1 t.x=1"), ["t.x"]);
        assert_eq!(differing("Filter.Prefix=", "Filter="), ["Filter.Prefix"]);
        assert_eq!(differing("port=1", "ports=1"), ["port", "ports"]);
    }

    #[test]
    fn ids_and_secrets_are_no_difference() {
        let found = differing("RequestId=a u=0a1b2c3d4e p=‹secret›", "u=5f6a7b8c9d p=x");
        assert_eq!(found, [""; 0]);
    }
}
