//! Gives an outline (what a report says, in no particular format) access to the runs behind it, for
//! a format in which they can be browsed. A run is one parsed log file.
//!
//! The HTML page shows the steps (log lines) of every vertex of Terraform's graph, and each
//! Terraform command's timeline. No result holds these details. Working them out takes analysis,
//! and `report` may not import `compare`. So the caller passes the functions in as [`Analyses`],
//! and only a format that needs the details calls the functions.

use serde::Serialize;

use super::{Outline, ToOutline};
use crate::model::{Command, Comparison, Finding, Pair, Profile, Row, Run, Step, Summary};

/// A result about runs, together with those runs. As JSON it is the result alone.
#[derive(Serialize)]
#[serde(transparent)]
pub(crate) struct Explorable<'a, T> {
    pub result: &'a T,
    #[serde(skip)]
    pub source: RunSource<'a>,
}

#[derive(Clone, Copy)]
pub(crate) struct RunSource<'a> {
    pub runs: AnalysedRuns<'a>,
    pub analyses: Analyses,
}

#[derive(Clone, Copy)]
pub(crate) enum AnalysedRuns<'a> {
    One(&'a Summary, &'a Run),
    Two(&'a Comparison, Pair<&'a Run>),
}

#[derive(Clone, Copy)]
pub(crate) struct Analyses {
    pub diff_steps: DiffSteps,
    pub profile: fn(&Command) -> Profile,
    /// Finds a command's failures, and the resources that they affected.
    pub failures: fn(&Command) -> Vec<Finding>,
}

/// Aligns one vertex's steps in two commands.
type DiffSteps = fn(Pair<&Command>, Pair<&[Step]>) -> Vec<Row>;

impl<T: ToOutline> ToOutline for Explorable<'_, T> {
    fn outline(&self) -> Outline<'_> {
        let mut outline = self.result.outline();
        if let Some(runs) = &mut outline.runs {
            runs.source = Some(self.source);
        }
        outline
    }
}
