//! A log that is read before it is known which log it will be compared with, as in the library
//! or in a bisect.
//!
//! That other log may show that more of this one's values are secret. So what was parsed is kept,
//! and can be redacted again.

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;

use super::{Loaded, LogSource, load, secrets_of};
use crate::model::Run;
use crate::model::redact::Secrets;
use crate::parse::mask::UserRules;

pub(crate) struct KeptLog {
    /// The run, redacted with the secrets that its own log reveals.
    pub run: Arc<Run>,
    loaded: Loaded,
    /// The file that it came from, whose name may select some of its commands.
    source: Option<LogSource>,
    user_rules: Arc<UserRules>,
}

impl KeptLog {
    pub(crate) fn open(source: LogSource, user_rules: &Arc<UserRules>) -> Result<KeptLog> {
        let loaded = source.load(user_rules, None, |reader| reader)?;
        KeptLog::selected(loaded, source, user_rules)
    }

    /// Like `open`, but does not read this log's file again. `LOG@1 LOG@2` names one file twice, and
    /// that file may be a pipe, which can be read only once.
    #[cfg(feature = "cli")]
    pub(crate) fn open_next(&self, source: LogSource) -> Result<KeptLog> {
        if self
            .source
            .as_ref()
            .is_some_and(|own| own.path == source.path)
        {
            return KeptLog::selected(self.loaded.clone(), source, &self.user_rules);
        }
        KeptLog::open(source, &self.user_rules)
    }

    fn selected(loaded: Loaded, source: LogSource, user_rules: &Arc<UserRules>) -> Result<KeptLog> {
        Ok(KeptLog {
            run: Arc::new(source.select(loaded.clone().conclude_alone(user_rules))?),
            loaded,
            source: Some(source),
            user_rules: user_rules.clone(),
        })
    }

    /// `name` stands for the input in reports and errors.
    pub(crate) fn read(
        name: &str,
        input: &mut dyn Read,
        user_rules: &Arc<UserRules>,
    ) -> Result<KeptLog> {
        let loaded = load(name, input, user_rules, None)?;
        Ok(KeptLog {
            run: Arc::new(loaded.clone().conclude_alone(user_rules)),
            loaded,
            source: None,
            user_rules: user_rules.clone(),
        })
    }

    /// The values that this log shows to be secret.
    pub(crate) fn secrets(&self) -> Secrets {
        secrets_of([&self.loaded])
    }

    /// The run, with the secrets that other logs reveal redacted too.
    pub(crate) fn redacted_with(&self, of_others: &Secrets) -> Result<Arc<Run>> {
        let own = self.secrets();
        let mut secrets = own.clone();
        secrets.add(of_others);
        if secrets == own {
            return Ok(self.run.clone());
        }
        let run = self.loaded.clone().conclude(&secrets, &self.user_rules);
        Ok(Arc::new(match &self.source {
            Some(source) => source.select(run)?,
            None => run,
        }))
    }
}
