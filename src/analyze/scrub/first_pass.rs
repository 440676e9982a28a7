//! The first pass of `scrub`. It reads every log before any is copied, since a value that is
//! recognised in one place has to be replaced everywhere.

use std::io::{Read, Seek};

use anyhow::Result;

use super::identifiers::{Identifier, IdentifierKind};
use super::learn::{self, Knowledge, Survey};
use super::parsing::FileParser;
use super::{buckets, container, windows};
use crate::model::redact::{MIN_LEARNED_LEN, Presumed, Redactor, Secrets};
use crate::parse::mask::UserRules;
use crate::parse::run::RunFingerprint;

pub(crate) struct FirstPass {
    rules: Redactor,
    knowledge: Knowledge,
}

/// What the first pass notes of one log, for the second.
#[derive(Default)]
pub(crate) struct SurveyedLog {
    /// One for each file in it. Only a zip has several.
    pub(super) files: Vec<Survey>,
    /// One for each command, to check the copy against.
    pub(super) fingerprints: Vec<RunFingerprint>,
}

/// What the first pass has learned from all of the logs.
pub(crate) struct Learned {
    pub(super) rules: Redactor,
    pub(super) knowledge: Knowledge,
    pub(super) presumed: Option<Presumed>,
}

impl FirstPass {
    /// Starts with the `secrets` and `names` that the user wants replaced.
    pub(crate) fn new(
        user_rules: &UserRules,
        mut secrets: Vec<String>,
        names: &[String],
    ) -> FirstPass {
        let mut knowledge = Knowledge::default();
        secrets.retain(|secret| secret.len() >= MIN_LEARNED_LEN);
        knowledge.secrets.known.extend(secrets);
        for name in names {
            for text in [name.clone(), name.to_lowercase(), name.to_uppercase()] {
                knowledge
                    .identifiers
                    .insert(Identifier::new(text, IdentifierKind::Name));
            }
        }
        FirstPass {
            rules: user_rules.redactor(&Secrets::default()),
            knowledge,
        }
    }

    pub(crate) fn read(&mut self, log: impl Read + Seek) -> Result<SurveyedLog> {
        let mut surveyed = SurveyedLog::default();
        container::read(log, &mut |file, _| self.read_file(file, &mut surveyed))?;
        Ok(surveyed)
    }

    pub(crate) fn finish(self) -> Learned {
        let FirstPass {
            rules,
            mut knowledge,
        } = self;
        buckets::keep_generated_endings(&mut knowledge.identifiers, &knowledge.generated_ids);
        Learned {
            presumed: Presumed::new(&knowledge.secrets.presumed),
            rules,
            knowledge,
        }
    }

    fn read_file(&mut self, file: &mut dyn Read, surveyed: &mut SurveyedLog) -> Result<()> {
        let mut survey = Survey::default();
        let mut input = FileParser::new();
        let parse = &mut |first_line, block: &[u8]| input.block(first_line, block);
        windows::each(file, learn::MARGIN, parse, &mut |window| {
            self.knowledge.learn(window, &self.rules, &mut survey);
            Ok(())
        })?;
        for parsed in input.finish()? {
            self.knowledge.learn_from_run(&parsed, &self.rules);
            surveyed.fingerprints.extend(parsed.fingerprints());
        }
        surveyed.files.push(survey);
        Ok(())
    }
}
