//! Text with its noise masked, and how two such texts compare.
//!
//! A text is a sequence of literals and masks. A mask is a placeholder that this tool puts in place
//! of noise, which is text that differs from run to run. Each mask says what it replaced, such as
//! `‹id of aws_vpc.main›` or `‹time›`. The text is stored as it is printed, which is also how a
//! snapshot file holds it, and is split into [`Piece`]s when needed.
//!
//! Two other things can stand in a text. A secret that this tool has redacted is `‹secret›`. A
//! hidden part ([`Piece::Hidden`]) is one whose content the log never shows, such as `***`.

use std::fmt;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use super::{Equality, SecretDigest, Unsure, without_outer_space};
use crate::model::redact::{SECRET, Safe};
use crate::model::text::{mentions, pattern};

/// Text in which `‹…›` stands for what was masked or redacted.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Text {
    pub shown: Safe,
    /// A digest of the whole text before redaction, if it holds a secret. This lets secrets be
    /// compared without being shown. It is never written out.
    pub digest: Option<SecretDigest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Literal(&'a str),
    /// A generated value, with its origin (what generated it) if the log shows that:
    /// `‹id of aws_vpc.main›`, or just `‹id›`.
    Generated(Option<&'a str>),
    /// What a named rule masked, such as a time.
    Masked(&'a str),
    /// [`HOME`], [`WORKING_FOLDER`] or [`SOME_FOLDER`].
    Folder(&'a str),
    Secret,
    /// Text that could be anything: `***` or `REDACTED` from a CI system or a person, or
    /// [`UNSEEN`].
    Hidden,
}

/// The mask for a generated value whose origin is not known.
const ANONYMOUS: &str = "‹id›";
/// What precedes the origin in a generated value's mask: `‹id of aws_vpc.main›`. A snapshot stores
/// only the masked text, so this is the one sign that distinguishes such a mask from the mask of a
/// named rule, such as `‹time›`.
const BEFORE_ORIGIN: &str = " of ";
/// The mask for a name with a generated part, where the log never shows that part on its own.
pub(crate) const UNSEEN: &str = "‹generated name›";
/// Stands for the CR of a CRLF in a value.
pub(crate) const CARRIAGE_RETURN: &str = "␍";
pub(crate) const HOME: &str = "‹home›";
/// The mask for the folder part of a path in a message, when that differs between machines.
pub(crate) const SOME_FOLDER: &str = "‹some dir›";
pub(crate) const WORKING_FOLDER: &str = "‹dir›";

impl Text {
    pub(crate) fn pieces(&self) -> impl Iterator<Item = Piece<'_>> {
        spans(&self.shown).map(|(_, piece)| piece)
    }

    pub(crate) fn has(&self, is_wanted: impl Fn(Piece<'_>) -> bool) -> bool {
        self.pieces().any(is_wanted)
    }

    /// A quick test that is true for every text with a `‹…›` in it.
    pub(crate) fn may_have_mask(&self) -> bool {
        !self.shown.is_ascii()
    }

    /// A quick test that is true for every text whose first piece is [`Piece::Hidden`].
    pub(crate) fn may_start_hidden(&self) -> bool {
        ["***", "REDACTED", UNSEEN]
            .iter()
            .any(|start| self.shown.starts_with(start))
    }

    /// Whether nothing in the text is masked, redacted or hidden.
    pub(crate) fn is_literal(&self) -> bool {
        !self.may_have_special()
            || self
                .pieces()
                .all(|piece| matches!(piece, Piece::Literal(_)))
    }

    /// Whether a secret or a hidden part stands in the text.
    fn withholds_part(&self) -> bool {
        self.may_have_special() && self.has(|piece| matches!(piece, Piece::Secret | Piece::Hidden))
    }

    /// A quick test that is true for every text with a piece that is not a literal. Text with no
    /// mask can still have `***` or `REDACTED` in it.
    fn may_have_special(&self) -> bool {
        let bytes = self.shown.bytes();
        bytes.fold(false, |may, byte| may | matches!(byte, b'*' | b'R' | 128..))
    }

    pub(crate) fn is_all_secret(&self) -> bool {
        self.shown.as_str() == SECRET
    }

    /// The text with the origins of generated values dropped: `‹id of aws_vpc.main›` becomes
    /// `‹id›`.
    pub(crate) fn anonymous(shown: Safe) -> Safe {
        // A mask is not ASCII, and that is the quicker test.
        if shown.is_ascii() || !shown.contains(BEFORE_ORIGIN) {
            return shown;
        }
        let mask = Safe::fixed(ANONYMOUS);
        let named = spans(&shown).filter(|(_, piece)| matches!(piece, Piece::Generated(Some(_))));
        shown
            .spliced(named.map(|(range, _)| (range, &mask)))
            .unwrap_or(shown)
    }

    /// The text with each path under the home folder cut to its last name: `‹home›/src/main.tf`
    /// becomes `‹some dir›/main.tf`.
    pub(crate) fn without_home_folders(&self) -> Text {
        let folders = pattern!(r#"‹home›(?:[^\s"',;:]*([/\\]))?"#);
        Text {
            shown: self
                .shown
                .replaced(folders, "‹some dir›$1")
                .unwrap_or_else(|| self.shown.clone()),
            digest: self.digest,
        }
    }

    /// The digest of `masked`, a text whose noise is masked but whose secrets are not redacted.
    pub(crate) fn digest_of(masked: Safe) -> SecretDigest {
        let hash = |text: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(text);
        let text = Text::anonymous(masked);
        let printed = without_outer_space(&text);
        let exact = hash(&text);
        let is_trimmed = printed.len() < text.len();
        SecretDigest::new(exact, if is_trimmed { hash(printed) } else { exact })
    }

    /// Compares two texts. Their literal parts must be equal. Secrets are compared by digest if
    /// both sides have one, and otherwise make the answer `Unsure`.
    pub(crate) fn compare(&self, other: &Text) -> Equality {
        if self == other && !self.withholds_part() {
            return Equality::Equal;
        }
        let has_digest = self.digest.is_some() || other.digest.is_some();
        if !has_digest && self.is_literal() && other.is_literal() {
            return Equality::Different;
        }
        let either_has = |wanted: Piece<'_>| {
            self.has(|piece| piece == wanted) || other.has(|piece| piece == wanted)
        };
        // Compare by digest if either text has one. A hidden part could be anything, so a text with
        // a hidden part cannot be compared in this way.
        if has_digest
            && !either_has(Piece::Hidden)
            && let Some((left, right)) = self.content_digest().zip(other.content_digest())
        {
            return Equality::of(left.matches(right));
        }
        if self.agrees_with_wildcards(other) {
            return if either_has(Piece::Hidden) {
                Equality::Unsure(Unsure::StarredOut)
            } else if either_has(Piece::Secret) {
                Equality::Unsure(Unsure::Secret)
            } else {
                Equality::Equal
            };
        }
        // The texts differ, but perhaps only in a folder that depends on the machine.
        let has_folder = |text: &Text| text.has(|piece| matches!(piece, Piece::Folder(_)));
        if !has_folder(self) && !has_folder(other) {
            return Equality::Different;
        }
        let [left, right] = [self, other].map(Text::without_home_folders);
        // One log may name its working folder while the other does not. `‹some dir›/key` may then
        // be the same path as `‹dir›/out/key`.
        let may_be_same_path = |guess: &Text, known: &Text| {
            known.shown.contains(WORKING_FOLDER)
                && guess.matches_as_pattern(known, |piece| piece == Piece::Folder(SOME_FOLDER))
        };
        if left.agrees_with_wildcards(&right)
            || may_be_same_path(&left, &right)
            || may_be_same_path(&right, &left)
        {
            return Equality::Unsure(Unsure::Folder);
        }
        Equality::Different
    }

    pub(crate) fn agrees(&self, other: &Text) -> bool {
        self.compare(other).agrees()
    }

    /// A digest of the real content. `None` if a secret was redacted and no digest was kept.
    fn content_digest(&self) -> Option<SecretDigest> {
        if self.digest.is_some() || self.has(|piece| piece == Piece::Secret) {
            return self.digest;
        }
        Some(Text::digest_of(self.shown.clone()))
    }

    /// A looser match for text that may have been masked by different rules, as in an old snapshot.
    /// Any piece but a literal matches whatever the other text has in its place.
    pub(crate) fn agrees_loosely(&self, other: &Text) -> bool {
        if self.agrees(other) {
            return true;
        }
        // Texts that disagree only in the origins of their generated values really do differ.
        if Text::anonymous(self.shown.clone()) == Text::anonymous(other.shown.clone()) {
            return false;
        }
        let is_mask = |piece: Piece<'_>| !matches!(piece, Piece::Literal(_));
        self.matches_as_pattern(other, is_mask) || other.matches_as_pattern(self, is_mask)
    }

    /// Whether this text may be `other` with a wider part redacted. For example, `‹secret›` may be
    /// `sha256:‹secret›`. False if both texts have digests, since the digests then decide.
    pub(crate) fn may_redact_more_of(&self, other: &Text) -> bool {
        let is_secret = |piece: Piece<'_>| piece == Piece::Secret;
        let both_have_digests = self.digest.is_some() && other.digest.is_some();
        if both_have_digests || !self.has(is_secret) || !other.has(is_secret) {
            return false;
        }
        let lines = self.lines();
        let other_lines = other.lines();
        let mut pairs = lines.iter().zip(&other_lines);
        lines.len() == other_lines.len()
            && pairs.all(|(line, other)| {
                line.agrees(other) || line.matches_as_pattern(other, is_secret)
            })
    }

    /// Whether the texts match if secrets and hidden parts are wildcards. The text around them must
    /// still match: `***@db` matches `app@db`, but not `app@replica`.
    fn agrees_with_wildcards(&self, other: &Text) -> bool {
        let is_wildcard = |piece: Piece<'_>| matches!(piece, Piece::Secret | Piece::Hidden);
        let is_hidden = |piece: Piece<'_>| piece == Piece::Hidden;
        // If both texts have digests, the digests decide. The exception is a hidden part in just
        // one of the texts, since that part changes the text's digest.
        if let Some((left, right)) = self.digest.zip(other.digest)
            && self.has(is_hidden) == other.has(is_hidden)
        {
            return left.matches(right);
        }
        if self.shown == other.shown {
            return true;
        }
        // A wildcard stands for some text, so it cannot match an empty value.
        if self.shown.is_empty() || other.shown.is_empty() {
            return false;
        }
        // A plan's text and its JSON disagree on which values are secret, so the two texts may have
        // different lines redacted. Compare line by line.
        if self.shown.contains('\n') && self.has(is_wildcard) && other.has(is_wildcard) {
            let lines = self.lines();
            let other_lines = other.lines();
            let mut pairs = lines.iter().zip(&other_lines);
            if lines.len() == other_lines.len()
                && pairs.all(|(line, other)| line.agrees_with_wildcards(other))
            {
                return true;
            }
        }
        let left: Vec<_> = self.pieces().collect();
        let right: Vec<_> = other.pieces().collect();
        let wildcards =
            |pieces: &[Piece<'_>]| pieces.iter().filter(|piece| is_wildcard(**piece)).count();
        // One log may have a whole value redacted, and the other only a part of it. The pieces then
        // do not line up, so match each text as a pattern.
        if wildcards(&left) != wildcards(&right) || self.is_all_secret() || other.is_all_secret() {
            return self.matches_as_pattern(other, is_wildcard)
                || other.matches_as_pattern(self, is_wildcard);
        }
        left.len() == right.len()
            && left.into_iter().zip(right).all(|pieces| match pieces {
                (Piece::Generated(left), Piece::Generated(right)) => {
                    // Origins must match only if both logs show them.
                    left.zip(right).is_none_or(|(a, b)| a == b)
                }
                (left, right) => left == right || (is_wildcard(left) && is_wildcard(right)),
            })
    }

    fn lines(&self) -> Vec<Text> {
        let mut lines = Vec::new();
        let mut start = 0;
        for line in self.shown.split('\n') {
            lines.push(self.shown.slice(start..start + line.len()).into());
            start += line.len() + 1;
        }
        lines
    }

    /// Whether this text matches `other` when the pieces that `is_wildcard` accepts are wildcards.
    /// False if it has no such piece.
    fn matches_as_pattern(&self, other: &Text, is_wildcard: fn(Piece<'_>) -> bool) -> bool {
        let pattern = Text::anonymous(self.shown.clone());
        let text = Text::anonymous(other.shown.clone());
        let mut literals = Vec::new();
        let mut start = 0;
        for (range, _) in spans(&pattern).filter(|(_, piece)| is_wildcard(*piece)) {
            literals.push(&pattern[start..range.start]);
            start = range.end;
        }
        let Some((first, middle)) = literals.split_first() else {
            return false;
        };
        let last = &pattern[start..];
        let Some(mut rest) = text
            .strip_prefix(first)
            .and_then(|rest| rest.strip_suffix(last))
        else {
            return false;
        };
        for part in middle {
            match rest.split_once(part) {
                Some((_, after)) => rest = after,
                None => return false,
            }
        }
        true
    }
}

/// Splits a text into its pieces, each with its byte range.
fn spans(text: &str) -> impl Iterator<Item = (Range<usize>, Piece<'_>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let rest = text.get(start..).filter(|rest| !rest.is_empty())?;
        let (length, piece) = mask_at(rest).unwrap_or_else(|| {
            // A literal extends to the next piece of any other kind, which starts with `‹`, `***`
            // or `REDACTED`.
            let candidates = memchr::memchr3_iter("‹".as_bytes()[0], b'*', b'R', rest.as_bytes());
            let end = candidates
                .into_iter()
                .find(|at| mask_at(&rest[*at..]).is_some())
                .unwrap_or(rest.len());
            (end, Piece::Literal(&rest[..end]))
        });
        start += length;
        Some((start - length..start, piece))
    })
}

/// The length and meaning of the mask, secret or hidden part at the start of `text`, if there is
/// one.
fn mask_at(text: &str) -> Option<(usize, Piece<'_>)> {
    if text.starts_with("***") {
        return Some((
            text.bytes().take_while(|byte| *byte == b'*').count(),
            Piece::Hidden,
        ));
    }
    if text.starts_with("REDACTED") {
        return Some(("REDACTED".len(), Piece::Hidden));
    }
    let inside = text.strip_prefix('‹')?;
    // Both brackets start with the same byte.
    let mut candidates = memchr::memchr_iter("›".as_bytes()[0], inside.as_bytes());
    let (name, rest) =
        inside.split_at(candidates.find(|at| inside[*at..].starts_with(['‹', '›']))?);
    if !rest.starts_with('›') {
        return None;
    }
    let mask = &text[..name.len() + "‹›".len()];
    let piece = match mask {
        SECRET => Piece::Secret,
        HOME | SOME_FOLDER | WORKING_FOLDER => Piece::Folder(mask),
        UNSEEN => Piece::Hidden,
        ANONYMOUS => Piece::Generated(None),
        // The first test is only quicker, for the commonest mask.
        _ if name.starts_with("id of ") || mentions(name, BEFORE_ORIGIN) => {
            Piece::Generated(Some(name))
        }
        _ => Piece::Masked(name),
    };
    Some((mask.len(), piece))
}

impl From<Safe> for Text {
    fn from(shown: Safe) -> Text {
        Text {
            shown,
            digest: None,
        }
    }
}

impl AsRef<str> for Text {
    fn as_ref(&self) -> &str {
        &self.shown
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(shown: &'static str) -> Text {
        Safe::fixed(shown).into()
    }

    #[test]
    fn a_mask_covers_only_its_own_place() {
        for (left, right, strictly, loosely) in [
            ("vpc-‹id of a.one›", "vpc-‹id›", true, true),
            ("vpc-‹id of a.one›", "vpc-‹id of a.two›", false, false),
            ("sg-‹id of a.one›", "vpc-‹id›", false, false),
            ("vpc-‹id›", "vpc-main", false, true),
            ("***@db", "app@db", true, true),
            ("‹secret›@db", "app@db", true, true),
            ("REDACTED@db", "‹secret›@db", true, true),
            ("***@db", "***@db-replica", false, false),
            ("***@db", "app@replica", false, false),
            ("a-***-b-***-c", "a-1-b-2-c", true, true),
            ("a-***-b-***-c", "a-1-x-2-c", false, false),
            ("ab***bc", "abc", false, false),
            ("‹dir›/key", "/home/a/key", false, true),
            ("‹dir›/key", "/home/a/cert", false, false),
            ("‹some dir›/key", "‹dir›/out/key", true, true),
            ("‹some dir›/key", "/etc/key", false, true),
            ("‹time›", "‹port›", false, true),
        ] {
            for (left, right) in [(text(left), text(right)), (text(right), text(left))] {
                assert_eq!(
                    (left.agrees(&right), left.agrees_loosely(&right)),
                    (strictly, loosely),
                    "{left} {right}"
                );
            }
        }
    }

    #[test]
    fn a_wider_redaction_matches_only_within_its_line() {
        let wider = text("a\n  ‹secret›.");
        assert!(wider.may_redact_more_of(&text("a\n  sha256:‹secret›.")));
        assert!(!wider.may_redact_more_of(&text("b\n  sha256:‹secret›.")));
        assert!(!wider.may_redact_more_of(&text("a\n  ‹secret›\nmore.")));
        assert!(!wider.may_redact_more_of(&text("a\n  plain.")));
    }

    #[test]
    fn secrets_differ_only_where_both_are_known() {
        let secret = |content: Option<&'static str>| Text {
            shown: Safe::secret(),
            digest: content.map(|content| Text::digest_of(Safe::fixed(content))),
        };
        assert!(
            secret(Some("a")).agrees(&secret(Some("a"))) && secret(None).agrees(&secret(Some("a")))
        );
        assert!(!secret(Some("a")).agrees(&secret(Some("b"))));
        assert_eq!(
            secret(None).compare(&secret(Some("a"))),
            Equality::Unsure(Unsure::Secret)
        );

        let held = secret(Some("3600"));
        assert_eq!(held.compare(&text("3600")), Equality::Equal);
        assert_eq!(held.compare(&text("7200")), Equality::Different);
    }
}
