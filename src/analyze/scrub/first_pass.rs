//! The first pass of `scrub`. It reads every log before any is copied, since a value that is
//! recognised in one place has to be replaced everywhere.
//!
//! The pass collects the secrets in the logs, and the identifiers such as account ids and host
//! names. This is called learning. The second pass writes the copies, with those values replaced.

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
    /// Finds secrets by rule: by the name of their field, or by their own shape.
    redactor: Redactor,
    knowledge: Knowledge,
}

/// What the first pass notes of one log, for the second.
#[derive(Default)]
pub(crate) struct SurveyedLog {
    /// For each file in the log, which lines hold a secret and which strings look random. A log has
    /// several files only if it is a zip archive.
    pub(super) files: Vec<Survey>,
    /// For each Terraform command in the log, what scrubbing must not change, such as its outcome
    /// and its number of errors. The finished copy is checked against these.
    pub(super) fingerprints: Vec<RunFingerprint>,
}

/// What the first pass has learned from all of the logs.
pub(crate) struct Learned {
    pub(super) redactor: Redactor,
    pub(super) knowledge: Knowledge,
    /// Finds the presumed secrets: values that may be sensitive, and that nothing in the logs shows
    /// to be public.
    pub(super) presumed: Option<Presumed>,
}

impl FirstPass {
    /// Starts with what the user wants replaced: `secrets`, and `names` such as a company's.
    pub(crate) fn new(
        user_rules: &UserRules,
        mut secrets: Vec<String>,
        names: &[String],
    ) -> FirstPass {
        let mut knowledge = Knowledge::default();
        // A shorter secret would also match ordinary words.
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
            redactor: user_rules.redactor(&Secrets::default()),
            knowledge,
        }
    }

    pub(crate) fn read(&mut self, log: impl Read + Seek) -> Result<SurveyedLog> {
        let mut surveyed = SurveyedLog::default();
        container::read(log, &mut |file, _copy| self.read_file(file, &mut surveyed))?;
        Ok(surveyed)
    }

    pub(crate) fn finish(self) -> Learned {
        let FirstPass {
            redactor,
            mut knowledge,
        } = self;
        // A storage bucket's name may end in an id that a resource such as `random_id` generated.
        // That ending is not replaced, so that a comparison of two copies can still recognise the
        // id.
        buckets::keep_generated_endings(&mut knowledge.identifiers, &knowledge.generated_ids);
        Learned {
            presumed: Presumed::new(&knowledge.secrets.presumed),
            redactor,
            knowledge,
        }
    }

    fn read_file(&mut self, file: &mut dyn Read, surveyed: &mut SurveyedLog) -> Result<()> {
        let mut survey = Survey::default();
        let mut parser = FileParser::new();
        // The file is read once. `parser` gets each line once, while `learn` gets windows of lines
        // that overlap by `learn::MARGIN` bytes.
        let parse = &mut |first_line, block: &[u8]| parser.block(first_line, block);
        windows::each(file, learn::MARGIN, parse, &mut |window| {
            self.knowledge.learn(window, &self.redactor, &mut survey);
            Ok(())
        })?;
        for parsed in parser.finish()? {
            self.knowledge.learn_from_run(&parsed, &self.redactor);
            surveyed.fingerprints.extend(parsed.fingerprints());
        }
        surveyed.files.push(survey);
        Ok(())
    }
}
