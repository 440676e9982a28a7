//! Reads the progress lines of a plan or an apply, and provisioner output. They show when work on
//! an instance starts and ends, and give its id.
//!
//! ```text
//! a_b.c: Creating...
//! a_b.c: Creation complete after 2s [id=x]
//! ```

use crate::model::text::{find_outside_keys, mentions, pattern, split_once};
use crate::model::{Action, FactKind, Layout, Raw};
use crate::parse::terraform::{
    Event, Milestone, Out, Owner, Progress, TimingEvent, addresses, timing,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum ProgressMeaning {
    /// Work on the instance starts or ends.
    Progress(Progress),
    /// `Still creating... [10s elapsed]`, printed every ten seconds.
    Timer,
    /// A line from a provisioner or an import. It neither starts nor ends work on the instance.
    Message,
    /// An ephemeral resource is opened, renewed or closed, once in each graph walk (such as plan or
    /// apply) that needs it.
    Ephemeral,
}

/// Prefixes of the text after an address. Each shows that work on the instance starts or ends.
#[rustfmt::skip]
const PROGRESS: &[(&str, Progress)] = &[
    ("Creating...", Progress::Applying(Some(Action::Create))),
    ("Modifying...", Progress::Applying(Some(Action::Update))),
    ("Destroying...", Progress::Applying(Some(Action::Delete))),
    ("Refreshing state...", Progress::Reading),
    ("Refreshing...", Progress::Reading),
    ("Refresh complete", Progress::Done(None)),
    ("Reading...", Progress::Reading),
    ("Creation complete", Progress::Done(Some(Action::Create))),
    ("Read complete", Progress::Done(None)),
    ("Modifications complete", Progress::Done(Some(Action::Update))),
    ("Destruction complete", Progress::Done(Some(Action::Delete))),
];

/// The prefixes of the other texts that can follow an address.
const OTHER_MEANINGS: &[(&str, ProgressMeaning)] = &[
    ("Still ", ProgressMeaning::Timer),
    ("Provisioning with", ProgressMeaning::Message),
    ("Preparing import", ProgressMeaning::Message),
    ("Importing", ProgressMeaning::Message),
    ("Import ", ProgressMeaning::Message),
];

pub(super) struct ProgressLine<'a> {
    /// The address of the instance that the line is about.
    pub vertex: &'a str,
    /// What follows the address: `Creating...`, or `(local-exec): hello` for a provisioner.
    text: &'a str,
    meaning: ProgressMeaning,
}

pub(super) fn parse(line: &str) -> Option<ProgressLine<'_>> {
    if !line.starts_with(|c: char| c.is_ascii_alphabetic()) {
        return None;
    }
    let (before_colon, text) = line.split_at(find_outside_keys(line, b':')?);
    // A provisioner that prints an empty line leaves nothing after the colon.
    let text = if text == ":" {
        ""
    } else {
        text.strip_prefix(": ")?
    };
    if is_ephemeral(before_colon) {
        // The first three stems each match two lines, such as `Closing...` and `Closing complete`.
        // `Still ` matches the timer between the two.
        let is_known = ["Open", "Renew", "Clos", "Still "]
            .iter()
            .any(|start| text.starts_with(start));
        return is_known.then_some(ProgressLine {
            vertex: before_colon,
            text,
            meaning: ProgressMeaning::Ephemeral,
        });
    }
    let progress = match provisioned_vertex(before_colon) {
        Some(vertex) => ProgressLine {
            vertex,
            text: &line[vertex.len() + " ".len()..],
            meaning: ProgressMeaning::Message,
        },
        None => ProgressLine {
            vertex: before_colon,
            text,
            meaning: meaning_of(text)?,
        },
    };
    addresses::is_instance_address(progress.vertex).then_some(progress)
}

fn meaning_of(text: &str) -> Option<ProgressMeaning> {
    if let Some((_, progress)) = PROGRESS.iter().find(|(start, _)| text.starts_with(start)) {
        return Some(ProgressMeaning::Progress(*progress));
    }
    let (_, meaning) = OTHER_MEANINGS
        .iter()
        .find(|(start, _)| text.starts_with(start))?;
    Some(*meaning)
}

/// The instance in `a_b.c (local-exec)`.
fn provisioned_vertex(before_colon: &str) -> Option<&str> {
    let (vertex, provisioner) = before_colon.strip_suffix(')')?.rsplit_once('(')?;
    let vertex = vertex.strip_suffix(' ')?;
    (provisioner.ends_with("-exec") || provisioner == "file").then_some(vertex)
}

/// Whether `before_colon` is the address of an ephemeral resource, such as `module.m.ephemeral.a_b.c`.
fn is_ephemeral(before_colon: &str) -> bool {
    // The first test is only a quick filter. The second rules out a sentence, which has spaces.
    (before_colon.starts_with("ephemeral.") || mentions(before_colon, ".ephemeral."))
        && find_outside_keys(before_colon, b' ').is_none()
        && Layout::of(before_colon)
            .local_part(before_colon)
            .starts_with("ephemeral.")
}

impl ProgressLine<'_> {
    /// Whether Terraform 0.11 and earlier print the attributes under this line.
    pub(super) fn lists_attributes(&self) -> bool {
        matches!(
            self.meaning,
            ProgressMeaning::Progress(Progress::Applying(Some(Action::Create | Action::Update)))
        )
    }

    /// What a provisioner printed: `hello` in `(local-exec): hello`.
    pub(super) fn output(&self) -> Option<&str> {
        let (_provisioner, rest) = split_once(self.text.strip_prefix('(')?, ")")?;
        rest.strip_prefix(": ")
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
            ProgressMeaning::Message => {}
            ProgressMeaning::Ephemeral => {
                // The fact is only that the resource was opened, so its name and value are empty.
                return out.fact(Some(vertex), FactKind::Opened, "", "");
            }
        }
        // Record that this log holds terminal output.
        out.emit(Event::Milestone(Milestone::UiText));

        if let Some((provisioner, command)) = self.command() {
            out.fact(Some(vertex), FactKind::Provisioner, provisioner, &command);
        } else if let Some(rest) = self.text.strip_prefix("Provisioning with '") {
            // `Provisioning with 'local-exec'...` names no command, so the fact's value is empty.
            out.fact(
                Some(vertex),
                FactKind::Provisioner,
                rest.trim_end_matches(['\'', '.']),
                "",
            );
        } else if let Some(id) = self.id() {
            if self.text.starts_with("Preparing import") || self.text.starts_with("Importing") {
                out.fact(Some(vertex), FactKind::Import, "", id);
            } else if let ProgressMeaning::Progress(progress) = self.meaning {
                // An id is new if the instance was just created or read. `Done(None)` is the end of
                // a read or a refresh.
                let is_new = matches!(progress, Progress::Done(None | Some(Action::Create)));
                out.emit(Event::Id { vertex, id, is_new });
            }
        }

        // Keep the text in the instance's own log. Terminal output has no log level.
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
        let script = if let [shell, _flag, script] = words.as_slice()
            && (shell == "/bin/sh" || shell == "cmd")
        {
            script.clone()
        } else if command.starts_with('[') {
            // Another interpreter, as in `["python3" "-c" "..."]`, is kept as part of the command.
            words.join(" ").into()
        } else {
            // The command is not printed as a list: `/bin/sh -c "..."`.
            super::unquote(command.trim_start_matches("/bin/sh -c "))
        };
        Some((provisioner, script))
    }

    /// The id in `[id=x]`, or in an old release's `(ID: x)`.
    fn id(&self) -> Option<&str> {
        if let Some((_, rest)) = split_once(self.text, " [id=")
            && let Some(id) = rest.strip_suffix(']')
        {
            return Some(id);
        }
        let (_, rest) = split_once(self.text, " (ID: ")?;
        // Old releases shorten a long id with `...`. Skip such an id, since it would not match the
        // full id anywhere else.
        rest.strip_suffix(')').filter(|id| !id.contains("..."))
    }
}
