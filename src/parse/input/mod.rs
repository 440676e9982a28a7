//! The first stage of reading: turns the bytes of a file into numbered lines.
//!
//! It unpacks archives, decodes the text, and removes whatever a wrapper (a CI system, Terragrunt,
//! a web page) added around the log, so that later stages see each line as Terraform wrote it.

mod archive;
mod blocks;
mod decoration;
mod envelope;
mod line_ends;
mod prefix;
mod rejoin;
mod terragrunt;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Read;

use anyhow::Result;

pub(crate) use self::archive::{
    GZIP, ZIP, ZSTD, ZipMember, ZipReader, ZstdFrames, each_file, read_at_most, refuse_saved_plan,
    refuse_unknown_compression,
};
pub(crate) use self::blocks::Blocks;
pub(crate) use self::decoration::{
    BREAK, ELISION, ForeignLine, is_notice, is_stopped_job, without_bare_colour,
};
pub(crate) use self::envelope::IN_PACKAGE;
pub(crate) use self::prefix::{FindStart, atlantis_project, names_unit, stream_label};
use crate::model::limits::LimitExceeded;
use crate::model::{Damage, LineNumber};

/// A line as the program wrote it, with the prefix that a wrapper put before it kept separately.
pub(crate) struct Line<'a> {
    pub number: LineNumber,
    pub prefix: &'a str,
    pub text: &'a str,
    /// The trailing white space that was trimmed from `text`. In a heredoc it is part of the value.
    pub padding: &'a str,
    /// How many CR bytes came before the line feed.
    pub carriage_returns: u8,
    /// Set if the line seems to come from a CI runner or a person, and not from Terraform.
    pub foreign: Option<ForeignLine>,
}

/// A line of the file, while what wrappers added to it is being removed.
struct RawLine<'a> {
    number: LineNumber,
    text: Cow<'a, str>,
    /// The length of the wrapper's prefix in `text`, once that is known.
    prefix_len: Option<usize>,
    /// This line is the rest of the previous line, which GitLab split or a terminal hard-wrapped.
    continues: bool,
    /// How many CR bytes came before the line feed.
    carriage_returns: u8,
    /// The line is known to be part of a log record that no wrapper has quoted or prefixed.
    is_bare: bool,
}

impl RawLine<'_> {
    /// Drops the text of a line that is not Terraform's, and leaves a [`BREAK`] in its place.
    fn replace_with_break(&mut self) {
        self.text = BREAK.into();
        self.prefix_len = Some(0);
    }
}

/// Unpacks and decodes `source`, and calls `take` with each block of whole lines and the number of
/// its first line.
pub(crate) fn read_text(
    source: &mut dyn Read,
    take: &mut dyn FnMut(LineNumber, &str) -> Result<()>,
) -> Result<BTreeSet<Damage>> {
    let mut blocks = Blocks::default();
    let mut decode = |first, block: &[u8]| {
        let text = encoding_rs::UTF_8.decode_without_bom_handling(block).0;
        line_ends::check(first, &text)?;
        take(first, &text)
    };
    each_file(source, &mut |file| blocks.read(file, &mut decode))
}

/// Whether a line is known to have no wrapper, given whether that holds for the line before it.
type IsBare = fn(&str, bool) -> bool;

/// Removes what wrappers added to each line. It keeps state between blocks, because the pattern of
/// a wrapper's prefix is worked out from the log itself.
pub(crate) struct Unwrapper {
    is_bare: IsBare,
    was_last_bare: bool,
    prefixes: prefix::Prefixes,
    rejoiner: rejoin::Rejoiner,
    terragrunt: terragrunt::Terragrunt,
    envelopes: envelope::Envelopes,
    pub damage: BTreeSet<Damage>,
}

impl Unwrapper {
    /// `find_start` gives the offset at which Terraform's own text starts in a line, if it can tell.
    pub(crate) fn new(is_bare: IsBare, find_start: FindStart) -> Self {
        Self {
            is_bare,
            was_last_bare: false,
            prefixes: prefix::Prefixes::new(find_start),
            rejoiner: Default::default(),
            terragrunt: Default::default(),
            envelopes: Default::default(),
            damage: BTreeSet::new(),
        }
    }

    /// Calls `take` with each line of `block`, a text of whole lines. `first` is the number of its
    /// first line. The last line may be held back until the next block, or until `finish`.
    pub(crate) fn block(
        &mut self,
        first: LineNumber,
        block: &str,
        take: &mut impl FnMut(Line<'_>) -> Result<(), LimitExceeded>,
    ) -> Result<(), LimitExceeded> {
        let mut lines = self.split(first, block);
        rejoin::join_continuations(&mut lines);
        decoration::remove_escapes(block, &mut lines);
        decoration::restore_spaces(block, &mut lines);
        self.envelopes.open(&mut lines);
        self.terragrunt.restore(block, &mut lines, &mut self.damage);
        self.prefixes.learn(&lines);
        self.prefixes.mark(&mut lines);
        self.rejoiner
            .mark(&mut lines, self.prefixes.find_start, &mut self.damage);

        lines
            .into_iter()
            .try_for_each(|line| self.rejoiner.push(line, &mut |line| deliver(line, take)))
    }

    pub(crate) fn finish(
        &mut self,
        take: &mut impl FnMut(Line<'_>) -> Result<(), LimitExceeded>,
    ) -> Result<(), LimitExceeded> {
        self.rejoiner.flush(&mut |line| deliver(line, take))
    }

    fn split<'a>(&mut self, first: LineNumber, block: &'a str) -> Vec<RawLine<'a>> {
        // The last line of a file may have no line feed. The end of the block then ends it.
        let unterminated = (!block.ends_with('\n')).then_some(block.len());
        let mut lines = Vec::with_capacity(1024);
        let mut start = 0;
        for (end, number) in memchr::memchr_iter(b'\n', block.as_bytes())
            .chain(unterminated)
            .zip(first..)
        {
            let mut text = &block[start..end];
            let mut carriage_returns = 0u8;
            while let Some(shorter) = text.strip_suffix('\r') {
                text = shorter;
                carriage_returns = carriage_returns.saturating_add(1);
            }
            let is_bare = (self.is_bare)(text, self.was_last_bare);
            self.was_last_bare = is_bare;
            lines.push(RawLine {
                number,
                text: text.into(),
                prefix_len: None,
                continues: false,
                carriage_returns,
                is_bare,
            });
            start = end + 1;
        }
        lines
    }
}

/// Splits off the line's prefix, padding and markup, and passes the result to `take`.
fn deliver(
    line: &RawLine<'_>,
    take: &mut impl FnMut(Line<'_>) -> Result<(), LimitExceeded>,
) -> Result<(), LimitExceeded> {
    let (prefix, text) = line
        .text
        .split_at_checked(line.prefix_len.unwrap_or(0))
        .unwrap_or(("", &line.text));
    let (text, padding) = decoration::split_padding(prefix, text);
    let (text, foreign) = decoration::undecorated(text);
    let whole = Line {
        number: line.number,
        prefix,
        text,
        padding,
        carriage_returns: line.carriage_returns,
        foreign,
    };
    // A message that was quoted inside a JSON or `key=value` record can hold several lines.
    // Unquoting makes the text `Cow::Owned`, so a borrowed text need not be searched for line
    // breaks.
    if matches!(line.text, Cow::Owned(_)) && text.contains('\n') {
        return text.lines().try_for_each(|text| {
            take(Line {
                text,
                padding: "",
                ..whole
            })
        });
    }
    take(whole)
}
