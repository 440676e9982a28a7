//! Reads the progress lines of a plan or an apply, and provisioner output. They show when work on
//! an instance starts and ends, and give its id.
//!
//! ```text
//! a_b.c: Creating...
//! a_b.c: Creation complete after 2s [id=x]
//! ```

use crate::model::Raw;
use crate::model::text::{find_outside_keys, pattern, split_once};
use crate::model::{Action, FactKind, Layout};
use crate::parse::terraform::{
    Event, Milestone, Out, Owner, Progress, TimingEvent, addresses, timing,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgressMeaning {
    Progress(Progress),
    /// `Still creating... [10s elapsed]`, printed every ten seconds.
    Timer,
    Output,
    /// An ephemeral resource is opened, renewed or closed, once in each walk that needs it.
    Ephemeral,
}

const MEANINGS: &[(&str, ProgressMeaning)] = &[
    (
        "Creating...",
        ProgressMeaning::Progress(Progress::Applying(Some(Action::Create))),
    ),
    (
        "Modifying...",
        ProgressMeaning::Progress(Progress::Applying(Some(Action::Update))),
    ),
    (
        "Destroying...",
        ProgressMeaning::Progress(Progress::Applying(Some(Action::Delete))),
    ),
    (
        "Refreshing state...",
        ProgressMeaning::Progress(Progress::Reading),
    ),
    (
        "Refreshing...",
        ProgressMeaning::Progress(Progress::Reading),
    ),
    (
        "Refresh complete",
        ProgressMeaning::Progress(Progress::Done(None)),
    ),
    ("Reading...", ProgressMeaning::Progress(Progress::Reading)),
    (
        "Creation complete",
        ProgressMeaning::Progress(Progress::Done(Some(Action::Create))),
    ),
    (
        "Read complete",
        ProgressMeaning::Progress(Progress::Done(None)),
    ),
    (
        "Modifications complete",
        ProgressMeaning::Progress(Progress::Done(Some(Action::Update))),
    ),
    (
        "Destruction complete",
        ProgressMeaning::Progress(Progress::Done(Some(Action::Delete))),
    ),
    ("Still ", ProgressMeaning::Timer),
    ("Provisioning with", ProgressMeaning::Output),
    ("Preparing import", ProgressMeaning::Output),
    ("Importing", ProgressMeaning::Output),
    ("Import ", ProgressMeaning::Output),
];

pub(super) struct ProgressLine<'a> {
    pub vertex: &'a str,
    text: &'a str,
    meaning: ProgressMeaning,
}

pub(super) fn parse(line: &str) -> Option<ProgressLine<'_>> {
    if !line.starts_with(|c: char| c.is_ascii_alphabetic()) || !line.contains(':') {
        return None;
    }
    let (subject, text) = line.split_at(find_outside_keys(line, b':')?);
    let text = text
        .strip_prefix(": ")
        .or_else(|| (text == ":").then_some(""))?;
    if is_ephemeral(subject) {
        let is_known = ["Open", "Renew", "Clos", "Still "]
            .iter()
            .any(|start| text.starts_with(start));
        return is_known.then_some(ProgressLine {
            vertex: subject,
            text,
            meaning: ProgressMeaning::Ephemeral,
        });
    }
    let provisioned = subject
        .ends_with(')')
        .then(|| subject.rsplit_once(" ("))
        .flatten()
        .filter(|(_, name)| name.ends_with("-exec)") || *name == "file)");
    let (vertex, text, meaning) = match provisioned {
        Some((vertex, _)) => (vertex, &line[vertex.len() + 1..], ProgressMeaning::Output),
        None => (
            subject,
            text,
            MEANINGS
                .iter()
                .find(|(start, _)| text.starts_with(start))?
                .1,
        ),
    };
    addresses::is_instance_address(vertex).then_some(ProgressLine {
        vertex,
        text,
        meaning,
    })
}

fn is_ephemeral(subject: &str) -> bool {
    subject.contains("ephemeral.")
        && find_outside_keys(subject, b' ').is_none()
        && Layout::of(subject)
            .local_part(subject)
            .starts_with("ephemeral.")
}

impl ProgressLine<'_> {
    pub(super) fn lists_attributes(&self) -> bool {
        matches!(
            self.meaning,
            ProgressMeaning::Progress(Progress::Applying(Some(Action::Create | Action::Update)))
        )
    }

    /// What a provisioner printed.
    pub(super) fn output(&self) -> Option<&str> {
        self.text
            .strip_prefix('(')?
            .split_once(')')?
            .1
            .strip_prefix(": ")
    }

    pub(super) fn emit(&self, out: &mut Out<'_>) {
        let vertex = self.vertex;
        if matches!(
            self.meaning,
            ProgressMeaning::Timer | ProgressMeaning::Progress(Progress::Done(_))
        ) && let Some(elapsed) = timing::elapsed(self.text)
        {
            out.emit(Event::Timing(TimingEvent::Elapsed(vertex, elapsed)));
        }
        match self.meaning {
            ProgressMeaning::Timer => return,
            ProgressMeaning::Progress(progress) => out.emit(Event::Vertex(vertex, progress)),
            ProgressMeaning::Output => {}
            ProgressMeaning::Ephemeral => {
                return out.fact(Some(vertex), FactKind::Opened, "", "");
            }
        }
        out.emit(Event::Milestone(Milestone::UiText));
        if let Some((provisioner, command)) = self.command() {
            out.fact(Some(vertex), FactKind::Provisioner, provisioner, &command);
        } else if let Some(rest) = self.text.strip_prefix("Provisioning with '") {
            out.fact(
                Some(vertex),
                FactKind::Provisioner,
                rest.trim_end_matches(['\'', '.']),
                "",
            );
        } else if let Some(id) = self.id().filter(|_| {
            self.text.starts_with("Preparing import") || self.text.starts_with("Importing")
        }) {
            out.fact(Some(vertex), FactKind::Import, "", id);
        } else if let Some(id) = self
            .id()
            .filter(|_| self.meaning != ProgressMeaning::Output)
        {
            let is_new = matches!(
                self.meaning,
                ProgressMeaning::Progress(Progress::Done(None | Some(Action::Create)))
            );
            out.emit(Event::Id { vertex, id, is_new });
        }
        out.emit(Event::Step {
            owner: Owner::Vertex(vertex),
            level: None,
            text: self.text,
        });
    }

    /// The provisioner and its command in `(local-exec): Executing: ["/bin/sh" "-c" "..."]`. The
    /// default shell is left out.
    fn command(&self) -> Option<(&str, Raw)> {
        let (provisioner, command) = split_once(self.text.strip_prefix('(')?, "): Executing: ")?;
        let quoted = pattern!(r#""(?:[^"\\]|\\.)*""#).find_iter(command);
        let words: Vec<_> = quoted.map(|word| super::unquote(word.as_str())).collect();
        Some(match words.as_slice() {
            [shell, _, script] if shell == "/bin/sh" || shell == "cmd" => {
                (provisioner, script.clone())
            }
            _ if command.starts_with('[') => (provisioner, words.join(" ").into()),
            _ => (
                provisioner,
                super::unquote(command.trim_start_matches("/bin/sh -c ")),
            ),
        })
    }

    fn id(&self) -> Option<&str> {
        let modern = split_once(self.text, " [id=").and_then(|(_, id)| id.strip_suffix(']'));
        // Old releases shorten a long id with `...`. Skip it, since it would match nothing else.
        modern.or_else(|| {
            split_once(self.text, " (ID: ")?
                .1
                .strip_suffix(')')
                .filter(|id| !id.contains("..."))
        })
    }
}
