//! The logs of a bisect's ends: the two versions that the user calls good and bad.
//!
//! Any version's log may show that a value in the ends is secret. Redacting it in that log only
//! would make the logs differ. So the ends are kept as they were parsed, and are redacted again for
//! a log that reveals more.

use anyhow::Result;

use super::judge::{Judge, Judgement};
use crate::analyze::compare::Criteria;
use crate::commands::load::KeptLog;
use crate::model::Pair;
use crate::model::redact::Secrets;

#[derive(Clone, Copy)]
pub(crate) struct EndLogs<'a> {
    pub logs: Pair<&'a KeptLog>,
    /// Further logs of the good end. Whatever varies among the good logs is noise.
    pub also_good: &'a [KeptLog],
    pub criteria: &'a Criteria,
}

/// Two ends that differ.
pub(crate) struct Ends<'a> {
    logs: EndLogs<'a>,
    /// The secrets that the ends' own logs reveal.
    secrets: Secrets,
    /// The judge of runs that are redacted with `secrets`.
    pub judge: Judge<'a>,
}

impl<'a> EndLogs<'a> {
    /// `None` if the ends do not differ.
    pub(crate) fn compared(self) -> Result<Option<Ends<'a>>> {
        let mut secrets = Secrets::default();
        for log in self.logs.both().into_iter().chain(self.also_good) {
            secrets.add(&log.secrets());
        }
        Ok(self.judge(&secrets)?.map(|judge| Ends {
            logs: self,
            secrets,
            judge,
        }))
    }

    fn judge(self, secrets: &Secrets) -> Result<Option<Judge<'a>>> {
        let ends = Pair {
            good: self.logs.good.redacted_with(secrets)?,
            bad: self.logs.bad.redacted_with(secrets)?,
        };
        let also_good = self.also_good.iter().map(|log| log.redacted_with(secrets));
        Judge::new(ends, also_good.collect::<Result<_>>()?, self.criteria)
    }
}

impl Ends<'_> {
    pub(crate) fn judgement(&self, log: &KeptLog) -> Result<Judgement> {
        let mut secrets = log.secrets();
        secrets.add(&self.secrets);
        let run = log.redacted_with(&secrets)?;
        // The ends may differ only in what this log shows to be secret. They are then kept as they
        // were.
        if secrets != self.secrets
            && let Some(judge) = self.logs.judge(&secrets)?
        {
            return Ok(judge.judge(&run));
        }
        Ok(self.judge.judge(&run))
    }
}
