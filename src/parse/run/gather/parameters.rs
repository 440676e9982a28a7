//! Turns the parameters of one API call into values that can be compared between two runs.
//!
//! Each parameter is masked like any other value: noise such as a generated id is replaced, and a
//! secret is redacted and kept only as a digest. Two things still cannot be compared, and are
//! dropped. One is a credential that was made for this run. The other is a generated part of a
//! value, if the log never shows what was generated. `Provenance::is_hidden` says that a value may
//! have such a part.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::masked_keys::AtMaskedKey;
use super::memo::{RequestFields, Shared};
use super::{Gatherer, Provenance};
use crate::model::redact::{Safe, can_be_secret};
use crate::model::text::pattern;
use crate::model::text::token::{is_opaque, tokens};
use crate::model::{Exchange, Marker, Parameters, Path, Raw, UNSEEN, Value};
use crate::parse::mask::MaskLevel;
use crate::parse::providers;
use crate::parse::providers::http::fields::{self, Structure};
use crate::parse::run::Call;
use crate::parse::terraform::Printed;

/// A shorter word is not taken for a generated password just because it mixes cases.
const MIN_PASSWORD_LEN: usize = 8;
/// A shorter word with a digit, such as `v1` or `443`, is taken to be configured and not random.
const MIN_RANDOM_WORD_LEN: usize = 4;

/// Which generated values can reach the resource that makes a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Sender {
    /// The generated values that reach any resource of the same type, or of the same provider if
    /// the type is not known.
    pub provenance: Provenance,
    /// The resource itself depends on a generated secret, such as a `random_password`.
    pub has_generated_secret: bool,
}

/// A masked value. The lists in a request are sorted by these values first. Only then does
/// `MaskedField::comparable` drop the parts that vary between runs.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MaskedField {
    value: Arc<Value>,
    /// The value holds a secret that may have been made for this run.
    may_be_credential: bool,
}

/// Masks the parameters of one command's requests, and caches what repeats.
pub(super) struct Requests<'a> {
    gatherer: &'a Gatherer<'a>,
    fields: RequestFields,
    /// The values that `structure_value` has made, so that equal ones are stored once.
    structures: Shared,
    /// A provider can leave sensitive parameters out of the logged request, and give them on
    /// another line. This holds their names and values, by RPC id.
    withheld: HashMap<&'a str, Vec<(&'a str, &'a str)>>,
}

impl<'a> Requests<'a> {
    pub(super) fn new(gatherer: &'a Gatherer<'a>) -> Self {
        let log = gatherer.log;
        let mut withheld = HashMap::<_, Vec<_>>::default();
        for logged in &log.provider_steps {
            let Some(rpc) = logged.rpc else {
                continue;
            };
            for provider in providers::named(log.text(logged.provider)) {
                if let Some(parameter) = (provider.withheld_in)(log.text(logged.step.text)) {
                    withheld.entry(log.text(rpc)).or_default().push(parameter);
                }
            }
        }
        Requests {
            gatherer,
            fields: RequestFields::default(),
            structures: Shared::default(),
            withheld,
        }
    }

    pub(super) fn withheld(&self, call: &Call) -> &[(&'a str, &'a str)] {
        let rpc = call.source.rpc.as_deref();
        rpc.and_then(|rpc| self.withheld.get(rpc))
            .map_or(&[], Vec::as_slice)
    }

    pub(super) fn parameters(
        &mut self,
        call: &Call,
        exchange: &Exchange,
        sender: Sender,
    ) -> Parameters {
        let gatherer = self.gatherer;
        // The values that count as secrets because of where they are in this request.
        let marked: HashSet<_> = call.request.secrets.iter().map(|it| it.as_str()).collect();
        let is_per_request = providers::per_request(&call.source.provider);
        let mut parameters = Vec::new();
        // An `(order)` parameter records the order in which a list was sent. These are added last,
        // so that the other parameters are nearly sorted already and sort quickly.
        let mut orders = Vec::new();
        let mut at_masked_keys = Vec::new();
        let mut structures = std::mem::take(&mut self.structures);
        let mut read = |name: &str, text: &str| {
            // Every value in an uploaded state counts as a secret. `is_empty` only saves hashing.
            let is_marked = call.request.is_state || (!marked.is_empty() && marked.contains(text));
            if is_marked {
                self.secret_field(text, sender)
            } else {
                self.field(name, text, sender)
            }
        };
        fields::each(
            &call.request.tree(),
            &mut read,
            &mut |name, structure| {
                let value = structure_value(call, name, structure, sender)?;
                Some(MaskedField {
                    value: structures.share(value),
                    may_be_credential: false,
                })
            },
            &mut |raw_path, field| {
                let borrowed = Path::borrowed(raw_path);
                let name = borrowed.split_last().1;
                // Skip a field that differs in every request.
                if is_per_request(name) {
                    return;
                }
                let path = gatherer.masked_path(raw_path);
                let value = field.comparable(sender);
                if path.has_mask() {
                    at_masked_keys.push(AtMaskedKey {
                        raw_path: raw_path.into(),
                        path,
                        content: value,
                    });
                } else if name == Marker::Order.name() {
                    orders.push((path, value));
                } else {
                    parameters.push((path, value));
                }
            },
        );
        self.structures = structures;
        gatherer.number_alike(&mut at_masked_keys, |value| [Some(value), None]);
        parameters.extend(at_masked_keys.into_iter().map(|it| (it.path, it.content)));
        parameters.append(&mut orders);
        for (name, text) in self.withheld(call).to_vec() {
            let path = gatherer.masked_path(&format!("{}.{name}", Marker::Withheld.name()));
            parameters.push((path, self.secret_field(text, sender).comparable(sender)));
        }
        // A call is named by its operation. In that name, `Text::anonymous` shortens a mask such as
        // `‹id of a_b.c›` to `‹id›`. If a mask is shortened, keep the full operation as a
        // parameter, so that calls to different objects still differ.
        if exchange.masked_operation != exchange.operation
            && let target = gatherer
                .normalizer
                .mask(exchange.operation.clone(), MaskLevel::Configured)
            && target != exchange.masked_operation
        {
            parameters.push((
                Path::from_text(Safe::fixed(Marker::Target.name())),
                Arc::new(Value::Untyped(target.into())),
            ));
        }
        Parameters::new(parameters)
    }

    fn field(&mut self, name: &str, text: &str, sender: Sender) -> MaskedField {
        let gatherer = self.gatherer;
        let mask = |text| gatherer.masked(&Printed::Untyped(text), name, MaskLevel::Configured);
        let value = if gatherer.normalizer.may_cache() {
            self.fields.get_or(name, text, mask)
        } else {
            Arc::new(mask(text.into()))
        };
        let is_known_secret = || gatherer.normalizer.redactor.holds_known_secret(name, text);
        MaskedField::new(value, text, sender, is_known_secret)
    }

    /// Like `field`, for a value that is a secret whatever its field is called.
    fn secret_field(&self, text: &str, sender: Sender) -> MaskedField {
        let value = self.gatherer.masked_secret(&Printed::Untyped(text.into()));
        let redactor = &self.gatherer.normalizer.redactor;
        let is_known_secret = || can_be_secret(text) || redactor.holds_known_secret("", text);
        MaskedField::new(Arc::new(value), text, sender, is_known_secret)
    }
}

impl MaskedField {
    /// `value` is the masked form of `text`.
    fn new(
        value: Arc<Value>,
        text: &str,
        sender: Sender,
        is_known_secret: impl Fn() -> bool,
    ) -> Self {
        // A masked text has a digest only if a secret was taken out of it.
        let holds_secret = value.text().is_some_and(|text| text.digest.is_some());
        let can_get_generated_value = sender.provenance.has_secret || sender.provenance.is_hidden;
        // A value that is not a known secret was redacted only as a precaution. It is compared like
        // any other, unless it may be the generated password itself.
        let may_be_generated_password = || sender.has_generated_secret && looks_generated(text);
        let may_be_credential = holds_secret
            && can_get_generated_value
            && (is_known_secret() || may_be_generated_password());
        MaskedField {
            value,
            may_be_credential,
        }
    }

    /// The value without what may differ in every run.
    fn comparable(self, sender: Sender) -> Arc<Value> {
        self.reduced(sender).map_or(self.value, Arc::new)
    }

    /// The value without the parts that may differ in every run, or `None` if it has no such part.
    fn reduced(&self, sender: Sender) -> Option<Value> {
        let text = self.value.text()?;
        let Provenance {
            is_hidden,
            has_secret,
            ..
        } = sender.provenance;
        // `is_hidden` means that the value may hold something generated that the log never shows.
        // `has_secret` means that the sender may depend on a generated secret.
        if is_hidden && text.shown.contains('\n') {
            // A document: drop only the words that may be generated.
            Some(Value::Untyped(without_possible_names(&text.shown).into()))
        } else if self.may_be_credential && has_secret {
            // Keep the redacted text, and drop the digest of its secret.
            Some(Value::Untyped(text.shown.clone().into()))
        } else if is_hidden && !self.may_be_credential && !super::values::is_plain(&text.shown) {
            // Any part of a single line may be generated, so the whole value becomes `Uncertain`,
            // which never counts as a difference. `is_plain` exempts an empty text, a boolean and a
            // short number.
            Some(Value::Uncertain)
        } else {
            None
        }
    }
}

/// The parameter that records that a field is empty, or the order of a list. `None` if that says
/// nothing about what the call does.
fn structure_value(
    call: &Call,
    name: &str,
    structure: Structure<'_, MaskedField>,
    sender: Sender,
) -> Option<Value> {
    if call.is_read() {
        return None;
    }
    // Lists of names, ids and tags come from a map or a set, so their order means nothing. Any
    // other list may be a set too, and a set is sent in the order of its values' hashes. So a
    // list's order is kept only if every value is stable, which means the same in every run.
    let is_from_set =
        || pattern!(r"(?i-u)(?:key|tag|name|id|arn|filter)s?(?:\.member)?$").is_match(name);
    let is_stable = |field: &MaskedField| {
        !field.value.is_generated()
            && field
                .reduced(sender)
                .is_none_or(|reduced| reduced == *field.value)
    };
    let value = match structure {
        // In a patch a null removes its field. Anywhere else it is one way to leave the field out.
        Structure::Empty(Value::Null) if call.operation.starts_with("PATCH ") => Value::Null,
        Structure::Empty(Value::Null) => return None,
        Structure::Empty(Value::EmptyMap) => Value::EmptyMap,
        Structure::Empty(_) => Value::List(Vec::new()),
        Structure::Values(_) | Structure::Objects(..) if is_from_set() => return None,
        Structure::Values(sent) => {
            if !sent.iter().copied().all(is_stable) {
                return None;
            }
            Value::List(
                sent.iter()
                    .map(|field| Value::clone(&field.value))
                    .collect(),
            )
        }
        Structure::Objects(numbers, sent) => {
            let mut fields = sent.iter().copied().flatten();
            if may_be_map_entries(sent) || !fields.all(|(_, field)| is_stable(field)) {
                return None;
            }
            let number = |number: &usize| Value::Untyped(Safe::number(*number).into());
            Value::List(numbers.iter().map(number).collect())
        }
    };
    Some(value)
}

/// Whether these objects may be the entries of a map, which Go iterates in random order. Entries
/// are sent as a key and a value under many names (`ParameterKey`, `AttributeName`), or as the
/// steps of a JSON patch, each of which has an `op`.
fn may_be_map_entries(objects: &[&[(Raw, MaskedField)]]) -> bool {
    let fields = objects.iter().copied().flatten();
    let names: HashSet<_> = fields.map(|(name, _)| name.as_str()).collect();
    let has = |wanted: &regex::Regex| names.iter().any(|name| wanted.is_match(name));
    has(pattern!(r"(?i-u)^op$"))
        || (has(pattern!(r"(?i-u)^\w*(?:key|name)$")) && has(pattern!(r"(?i-u)^\w*values?\b")))
}

/// Whether a part of the text could be what `random_password` makes: a random-looking token
/// (`is_opaque`), or a long word with lower-case letters and a capital after its first character.
fn looks_generated(text: &str) -> bool {
    text.split_whitespace().any(|word| {
        let has_inner_capital = word.chars().skip(1).any(|c| c.is_ascii_uppercase());
        let is_long_mixed_case = word.len() >= MIN_PASSWORD_LEN
            && has_inner_capital
            && word.contains(|c: char| c.is_ascii_lowercase());
        is_long_mixed_case || tokens(word).any(is_opaque)
    })
}

/// Masks the words that a `random_*` resource could have made, such as `wise-owl`, `x7k2` or
/// `48151`, in a document such as Helm's values. The document holds a generated name somewhere, but
/// ignoring all of it would hide a new image or a new limit.
fn without_possible_names(document: &Safe) -> Safe {
    // Matches an existing mask, which is left alone, or a word with any hyphens in it and any
    // colon after it.
    let word = pattern!(r"‹[^›]*›|[0-9A-Za-z]+(?:-[0-9A-Za-z]+)*(: |:\n)?");
    let may_be_generated = |word: &str| {
        let has_digit = word.contains(|c: char| c.is_ascii_digit());
        word.contains('-') || (has_digit && word.len() >= MIN_RANDOM_WORD_LEN) || is_opaque(word)
    };
    let mask = Safe::fixed(UNSEEN);
    let names = word
        .captures_iter(document)
        // A word followed by a colon is a key, which comes from the configuration.
        .filter(|found| found.get(1).is_none())
        .filter_map(|found| found.get(0))
        .filter(|word| !word.as_str().starts_with('‹') && may_be_generated(word.as_str()));
    document
        .spliced(names.map(|name| (name.range(), &mask)))
        .unwrap_or_else(|| document.clone())
}
