//! Compares the values of a fact, such as an attribute's planned edit, that both commands have.
//!
//! `Value::compare` knows only the two values. This adds what the logs around them show: whether
//! the plans are in different forms (one text, the other JSON), whether the versions differ, and
//! whether both runs had the same home folder.
//!
//! A value is sensitive if Terraform marks it so. tflogdiff itself replaces two things in a value:
//! it redacts secrets (`‹secret›`), and it masks noise (`‹id›`).

use std::borrow::Cow;

use super::comparability::{is_across_forms, may_print_differently, precision};
use crate::model::{
    Command, Equality, Fact, FactKind, FactRef, KeyRef, ListEdit, Pair, Path, Precision,
    SecretDigest, SensitivityChange, Side, Text, Unsure, Value, without_outer_space,
};

/// Compares the fact's new values and its old values, and returns the results in that order.
pub(super) fn compare(
    pair: Pair<&Command>,
    key: KeyRef<'_>,
    facts: Pair<FactRef<'_>>,
) -> [Equality; 2] {
    let masked = compare_as_stored(pair, key, facts);
    let has_doubtful_mask = || facts.both().iter().any(|fact| fact.unmasked().is_some());
    if !masked.contains(&Equality::Different) || !has_doubtful_mask() {
        return masked;
    }
    // The same text can be masked in only one run, as when it is that run's home folder, or when
    // only one log shows that it may come from a generated value.
    let plain = facts.map(FactRef::without_masks);
    let unmasked = compare_as_stored(pair, key, plain.as_ref().map(Fact::view));
    [0, 1].map(|index| match masked[index] {
        Equality::Different => unmasked[index],
        answer => answer,
    })
}

fn compare_as_stored(
    pair: Pair<&Command>,
    key: KeyRef<'_>,
    facts: Pair<FactRef<'_>>,
) -> [Equality; 2] {
    let precision = precision(pair, key.fact_kind);
    // A fact without a value, such as an action, has no old value either.
    let Some((good_value, bad_value)) = facts.good.value().zip(facts.bad.value()) else {
        return [
            facts.good.content.compare(facts.bad.content, precision),
            Equality::Equal,
        ];
    };
    // The facts about the command as a whole only record that a warning with some title occurs, so
    // their values do not matter. The warning's messages are a separate fact, `WarningDetail`,
    // which is compared next.
    if key.fact_kind.is_about_command() {
        return [Equality::Equal; 2];
    }
    if key.fact_kind == FactKind::WarningDetail {
        return [compare_messages(good_value, bad_value), Equality::Equal];
    }
    if is_same_sensitivity_change(good_value, bad_value) && may_print_differently(pair) {
        return [Equality::Equal; 2];
    }
    // Versions differ in which empty value they print: null, `""`, `[]` or `{}`.
    let is_nothing_on_both = facts.both().into_iter().all(is_nothing);
    if is_nothing_on_both && pair.good.versions.differs_from(&pair.bad.versions) {
        return [Equality::Equal; 2];
    }

    let printing = Printing::of(pair, key, facts);
    let values = Pair {
        good: good_value,
        bad: bad_value,
    };
    let new = values
        .zip(pair)
        .map(|(value, command)| printing.apply(value, command));
    let old = facts
        .zip(pair)
        .map(|(fact, command)| Some(printing.apply(fact.before()?, command)));
    let new = new.as_ref().map(|value| &**value);
    let old = old.as_ref().map(Option::as_deref);

    // If the text hides unchanged elements of a list, compare the two edits and not the two lists.
    let edits = old.zip(new).map(|(old, new)| ListEdit::new(old, new));
    if let Some((good_edit, bad_edit)) = edits.good.zip(edits.bad)
        && (good_edit.hides_elements() || bad_edit.hides_elements())
    {
        let compare =
            |good: &Value, bad: &Value| compare_printed(pair, Pair { good, bad }, precision);
        return [
            settle_folder_doubt(pair, good_edit.compare(bad_edit, &compare)),
            Equality::Equal,
        ];
    }

    let of_new = settle_folder_doubt(pair, compare_printed(pair, new, precision));
    // One value is sensitive and the other is wholly redacted (`is_secret` holds for both kinds).
    // They may well be equal: before Terraform 0.15.2, a plan's JSON does not mark what is
    // sensitive, so tflogdiff redacts all the values in that JSON.
    if printing.is_across_forms
        && good_value.is_secret()
        && bad_value.is_secret()
        && good_value.is_sensitive() != bad_value.is_sensitive()
    {
        return [Equality::Unsure(Unsure::Sensitive), Equality::Equal];
    }

    // Ignore the old value of an `output` block, or of an attribute that becomes unknown: it
    // describes the earlier state, not what this run did.
    let compares_old = key.fact_kind != FactKind::PlannedOutput
        && *good_value != Value::Unknown
        && *bad_value != Value::Unknown;
    let of_old = match old.both() {
        [Some(good_old), Some(bad_old)] if compares_old => {
            let old_values = Pair {
                good: good_old,
                bad: bad_old,
            };
            compare_printed(pair, old_values, precision)
        }
        [Some(only), None] | [None, Some(only)] if compares_old => {
            Equality::of(!would_be_shown_by_both(pair, key, only))
        }
        _ => Equality::Equal,
    };
    [of_new, of_old]
}

/// Whether both plans would show `old` as the old value at `key`. If only one does, the other adds
/// a value where that one overwrites it.
fn would_be_shown_by_both(pair: Pair<&Command>, key: KeyRef<'_>, old: &Value) -> bool {
    // Different actions are a difference already, and a create has no old values.
    let actions = pair.map(|command| command.facts.action(key.vertex?));
    // The text prints a null that becomes sensitive as if it had been sensitive.
    let may_be_null = old.is_sensitive() && may_print_differently(pair);
    let may_be_unset = is_zero(old) && pair.good.versions.differs_from(&pair.bad.versions);
    key.fact_kind == FactKind::Attribute
        && precision(pair, key.fact_kind) == Precision::Typed
        && actions.good == actions.bad
        && !(old.is_empty() || may_be_unset || may_be_null || *old == Value::Uncertain)
}

/// The ways in which the two logs may print one value differently.
#[derive(Default)]
struct Printing {
    /// One log is a plan's JSON. The other is plan text, which drops the white space around a
    /// string of several lines.
    is_across_forms: bool,
    /// For the sake of the legacy provider SDK, some releases print a block's `""` as null.
    hides_empty_string: bool,
    /// If the old or the new value of an edit has several lines, both are printed as heredocs,
    /// which adds a line break to a single line. Releases pair old and new values differently, so
    /// only one log may have that line break.
    may_add_line_break: bool,
}

impl Printing {
    fn of(pair: Pair<&Command>, key: KeyRef<'_>, facts: Pair<FactRef<'_>>) -> Printing {
        if !may_print_differently(pair) {
            return Printing::default();
        }
        let is_heredoc_edit = |fact: FactRef<'_>| {
            fact.before().is_some_and(has_line_break) && fact.value().is_some_and(has_line_break)
        };
        Printing {
            is_across_forms: is_across_forms(pair),
            hides_empty_string: key.path().is_some_and(Path::may_be_in_block),
            may_add_line_break: facts.both().into_iter().any(is_heredoc_edit),
        }
    }

    /// The value, stripped of any detail that only one of the logs could show.
    fn apply<'a>(&self, value: &'a Value, command: &Command) -> Cow<'a, Value> {
        if self.hides_empty_string && matches!(value, Value::String(_)) && value.is_empty() {
            Cow::Owned(Value::Null)
        } else if self.is_across_forms && self.may_add_line_break && !command.is_plan_json() {
            Cow::Owned(as_printed(&value.map(&single_line_without_break)))
        } else if self.is_across_forms {
            Cow::Owned(as_printed(value))
        } else if self.may_add_line_break {
            Cow::Owned(value.map(&single_line_without_break))
        } else {
            Cow::Borrowed(value)
        }
    }
}

/// Compares two values. A plan's JSON holds the sensitive values that its text does not print, so
/// tflogdiff knows of more to redact in the JSON. The JSON may then have `‹secret›` where the text
/// has `sha256:‹secret›`. The result for such a pair is `Unsure`, and not `Different`.
fn compare_printed(pair: Pair<&Command>, values: Pair<&Value>, precision: Precision) -> Equality {
    let answer = values.good.compare(values.bad, precision);
    if answer != Equality::Different || !is_across_forms(pair) {
        return answer;
    }
    if let Some((good, bad)) = values.good.elements().zip(values.bad.elements())
        && good.len() == bad.len()
    {
        let compare = |(good, bad)| compare_printed(pair, Pair { good, bad }, precision);
        return Equality::all(good.iter().zip(bad).map(compare));
    }
    let json = if pair.good.is_plan_json() {
        Side::Good
    } else {
        Side::Bad
    };
    let texts = values.get(json).text().zip(values.get(json.other()).text());
    if texts.is_some_and(|(in_json, in_text)| in_json.may_redact_more_of(in_text)) {
        return Equality::Unsure(Unsure::Secret);
    }
    answer
}

/// Whether a fact neither sets nor removes anything but an empty value.
pub(super) fn is_nothing(fact: FactRef<'_>) -> bool {
    fact.value().is_some_and(Value::is_empty) && fact.before().is_none_or(is_zero)
}

/// Whether an old value may stand for an unset attribute. A replacement also lists the `0` or
/// `false` that the legacy provider SDK stored for one.
fn is_zero(old: &Value) -> bool {
    old.is_empty() || matches!(old.to_string().as_str(), "0" | "false")
}

/// `Unsure::Folder` is the answer for two file paths, such as `/a/key.pem` and `/b/key.pem`, whose
/// folders may just be where each run checked out the code. This turns that answer into `Different`
/// in two cases. If both logs name their working folder, the checkouts are masked already, so what
/// still differs is real. If neither log names it, but both name the same home folder, the runs are
/// assumed to share a checkout.
fn settle_folder_doubt(pair: Pair<&Command>, answer: Equality) -> Equality {
    let has_working_folder = pair
        .map(|command| command.capture.has_working_folder)
        .both();
    let is_same_home =
        pair.good.facts.home.is_some() && pair.good.facts.home == pair.bad.facts.home;
    let is_sure = match has_working_folder {
        [true, true] => true,
        [false, false] => is_same_home,
        _ => false,
    };
    if is_sure && answer == Equality::Unsure(Unsure::Folder) {
        return Equality::Different;
    }
    answer
}

/// A value as plan text prints it: a multi-line string loses the white space around it.
pub(super) fn as_printed(value: &Value) -> Value {
    let trim = |text: &Text| Text {
        shown: text.shown.part(without_outer_space),
        digest: text.digest.map(SecretDigest::as_printed),
    };
    match value {
        Value::Sensitive(digest) => Value::Sensitive(digest.map(SecretDigest::as_printed)),
        _ => value.map(&trim),
    }
}

fn has_line_break(value: &Value) -> bool {
    match value {
        Value::List(items) => items.iter().any(has_line_break),
        _ => value.text().is_some_and(|text| text.shown.contains('\n')),
    }
}

/// Drops the final line break of a text that has only one line.
fn single_line_without_break(text: &Text) -> Text {
    match text.shown.strip_suffix('\n') {
        Some(line) if !line.contains('\n') => Text {
            shown: text.shown.slice(0..line.len()),
            digest: text.digest.map(SecretDigest::as_printed),
        },
        _ => text.clone(),
    }
}

/// Whether two values that differ can be the same value, printed differently by a plan's text and
/// its JSON or by two releases.
pub(super) fn is_reprinted(left: &Value, right: &Value, precision: Precision) -> bool {
    let is_padded_multi_line = |value: &Value| {
        let text = value.text().map_or("", |text| text.as_ref());
        text.contains('\n') && text.trim() != text
    };
    let agree_as = |reprint: fn(&Value) -> Value| reprint(left).agrees(&reprint(right), precision);
    is_same_sensitivity_change(left, right)
        || ((is_padded_multi_line(left) || is_padded_multi_line(right))
            && (agree_as(as_printed) || agree_as(|value| value.map(&single_line_without_break))))
}

/// Whether two values describe the same change of sensitivity. One of them may leave open whether
/// the value changes too.
fn is_same_sensitivity_change(left: &Value, right: &Value) -> bool {
    let changes = SensitivityChange::of(left).zip(SensitivityChange::of(right));
    changes.is_some_and(|(left, right)| left.agrees(right))
}

/// Compares two lists of warning messages as sets. A message may be cut short where the log does
/// not show its end, so two messages match if one starts with the other.
fn compare_messages(good: &Value, bad: &Value) -> Equality {
    let Some((good, bad)) = good.elements().zip(bad.elements()) else {
        return good.compare(bad, Precision::Typed);
    };
    let is_among = |message: &Value, others: &[Value]| {
        let text = message.to_string();
        others.iter().any(|other| {
            let other_text = other.to_string();
            text.starts_with(&other_text)
                || other_text.starts_with(&text)
                || message.agrees(other, Precision::Typed)
        })
    };
    Equality::of(good.iter().all(|it| is_among(it, bad)) && bad.iter().all(|it| is_among(it, good)))
}
