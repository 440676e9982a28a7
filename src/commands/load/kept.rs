//! A log that is read before it is known which log it will be compared with, as in the library.
//!
//! That other log may show that more of this one's values are secret. So what was parsed is kept,
//! and can be redacted again.

use std::io::Read;
use std::sync::Arc;

use anyhow::Result;

use super::{Loaded, LogSource, load, secrets_of};
use crate::model::Run;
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

    /// The run, with the secrets that `other` reveals redacted too.
    pub(crate) fn beside(&self, other: &KeptLog) -> Result<Arc<Run>> {
        let secrets = secrets_of([&self.loaded, &other.loaded]);
        if secrets == secrets_of([&self.loaded]) {
            return Ok(self.run.clone());
        }
        let run = self.loaded.clone().conclude(&secrets, &self.user_rules);
        Ok(Arc::new(match &self.source {
            Some(source) => source.select(run)?,
            None => run,
        }))
    }
}
