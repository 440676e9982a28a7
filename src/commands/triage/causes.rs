//! Groups the failures of many runs by cause.
//!
//! Two failures have the same cause if they share their command, phase, block and kind, and their
//! messages match once ids and numbers are removed. Each group is then examined on its own.

use std::collections::BTreeMap;

use super::digest::{Digest, Digests, TriagedRun};
use super::suspects::Examination;
use crate::model::redact::Safe;
use crate::model::{Address, Failure, Finding};
use crate::report::json::{self, FailureGroup};

pub(super) struct Cause<'a> {
    pub job: &'a TriagedRun,
    /// The runs that failed this way, each with its first finding of this cause.
    pub runs: Vec<(&'a Digest, &'a Finding)>,
    /// The instances that failed, and how often.
    pub vertices: BTreeMap<&'a Address, usize>,
    pub failure: &'a Failure,
    /// The words of the summary and of the detail, as `lasting_words` gives them.
    words: [Vec<&'a str>; 2],
}

/// The causes, starting with the one that has the most runs.
pub(super) fn group(digests: &Digests) -> Vec<Cause<'_>> {
    let mut causes: indexmap::IndexMap<_, Vec<Cause<'_>>> = indexmap::IndexMap::new();
    for run in &digests.runs {
        let Some((findings, command)) = run.failed.as_ref().zip(run.commands.last()) else {
            continue;
        };
        for (finding, failure) in findings
            .iter()
            .filter_map(|finding| Some((finding, finding.change.failure()?)))
        {
            let words = [&failure.signature.summary, &failure.signature.detail]
                .map(|text| lasting_words(text, failure));
            let [summary, detail] = &words;
            let place = (
                &command.job,
                failure.walk.phase(),
                failure.scope.vertex().map(Address::block),
            );
            let alike = causes
                .entry((place, failure.kind, failure.inference, summary.clone()))
                .or_default();
            // A log without terminal output lacks the error's detail, so an empty detail matches
            // any.
            let known = alike.iter().position(|it| {
                it.words[1] == *detail || it.words[1].is_empty() || detail.is_empty()
            });
            let index = known.unwrap_or(alike.len());
            if known.is_none() {
                alike.push(Cause {
                    job: &command.job,
                    runs: Vec::new(),
                    vertices: BTreeMap::new(),
                    failure,
                    words: words.clone(),
                });
            }
            let cause = &mut alike[index];
            if cause.words[1].is_empty() && !detail.is_empty() {
                (cause.words, cause.failure) = (words, failure);
            }
            cause.runs.extend(
                cause
                    .runs
                    .last()
                    .is_none_or(|(last, _)| !std::ptr::eq(*last, run))
                    .then_some((run, finding)),
            );
            let siblings = failure
                .alike
                .iter()
                .filter(|it| Some(it.block()) == failure.scope.vertex().map(Address::block));
            failure
                .scope
                .vertex()
                .into_iter()
                .chain(siblings)
                .for_each(|it| *cause.vertices.entry(it).or_default() += 1);
        }
    }
    let mut causes: Vec<_> = causes.into_values().flatten().collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.runs.len()));
    causes
}

/// The words of a message that stay the same from run to run. Masked text, words with digits and
/// the instance's own keys are dropped. An HTTP error status such as `403` is kept.
fn lasting_words<'a>(text: &'a Safe, failure: &Failure) -> Vec<&'a str> {
    let is_key = |word: &str| {
        failure.scope.vertex().is_some_and(|it| {
            it.text()
                .split('[')
                .skip(1)
                .any(|key| crate::model::text::words(key).any(|own| own == word))
        })
    };
    let is_status = |word: &str| {
        word.len() == 3 && crate::model::text::is_number(word) && word.starts_with(['4', '5'])
    };
    let outside_masks = text
        .split('‹')
        .flat_map(|part| crate::model::text::words(part.rsplit('›').next().unwrap_or(part)));
    outside_masks
        .filter(|word| {
            is_status(word) || !word.contains(|c: char| c.is_ascii_digit()) && !is_key(word)
        })
        .collect()
}

impl Cause<'_> {
    /// The instance that failed most often.
    pub(super) fn vertex(&self) -> Option<&Address> {
        self.vertices
            .iter()
            .rev()
            .max_by_key(|(_, count)| **count)
            .map(|(vertex, _)| *vertex)
    }

    pub(super) fn report(&self, examination: Examination) -> FailureGroup {
        // As the example, prefer a run that fails at the most frequent instance and shows the
        // error's detail.
        let telling = |(_, finding): &&(&Digest, &Finding)| {
            (
                finding.vertex() == self.vertex(),
                finding
                    .change
                    .failure()
                    .is_some_and(|it| !it.detail.is_empty()),
            )
        };
        let (example, finding) = *self
            .runs
            .iter()
            .rev()
            .max_by_key(telling)
            .unwrap_or(&self.runs[0]);
        let name = |run: &Digest| crate::model::text::printable(&run.name).replace('\n', " ");
        FailureGroup {
            vertex: self.vertex().cloned(),
            instances: self
                .vertices
                .keys()
                .map(|vertex| (*vertex).clone())
                .collect(),
            logs: self.runs.iter().map(|(run, _)| name(run)).collect(),
            example: name(example),
            can_be_reread: example.can_be_reread,
            cause: json::FindingJson::new(finding, self.job.0.as_ref().map(ToString::to_string)),
            explanations: examination
                .found
                .iter()
                .map(|found| json::ExplanationJson::new(found, self.vertex()))
                .collect(),
            compared_with: examination.passing,
            more_runs: examination.more_runs,
        }
    }
}
