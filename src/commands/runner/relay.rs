//! Copies a child's standard output and error to the log and to the user's terminal.
//!
//! The log gets whole lines only, because Terraform appends its own log records (those of `TF_LOG`)
//! to the same file. The user gets the output as it arrives, so that prompts appear.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{ChildStderr, ChildStdout};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::process::{POLL, Signals};

/// How long to wait for more output after the command exits. A process that the command left behind
/// can hold the pipes open for ever.
const LAST_OUTPUT_WAIT: Duration = Duration::from_secs(2);

/// How much of the output the user sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shown {
    Nothing,
    Everything,
    /// Everything except JSON log records, which arrive on standard error under Terragrunt.
    AllButRecords,
}

/// The threads that do the copying: a reader for each of the child's two pipes, and a `Screen` for
/// each of our own two outputs.
pub(super) struct Relays {
    /// When a reader's pipe closes, the reader sends here whether its writes to the log succeeded.
    logged: Receiver<io::Result<()>>,
    readers: Vec<JoinHandle<()>>,
    screens: [Screen; 2],
}

/// Our own standard output or error. A thread writes to it, so that a slow consumer such as a pager
/// holds up neither the log nor the command.
struct Screen {
    /// The bytes to write. `None` ends the thread.
    queue: Sender<Option<Vec<u8>>>,
    writer: JoinHandle<()>,
}

impl Relays {
    pub(super) fn start(
        (stdout, stderr): (Option<ChildStdout>, Option<ChildStderr>),
        log: Option<Arc<File>>,
        shown: Shown,
    ) -> Relays {
        let (done, logged) = mpsc::channel();
        let screens = [Screen::start(io::stdout()), Screen::start(io::stderr())];
        // Log records go to standard error only, so standard output needs no filtering.
        let shown_of_stdout = if shown == Shown::Nothing {
            shown
        } else {
            Shown::Everything
        };
        let sources = [
            stdout.map(|pipe| (Box::new(pipe) as Box<dyn Read + Send>, shown_of_stdout)),
            stderr.map(|pipe| (Box::new(pipe) as _, shown)),
        ];
        let mut readers = Vec::new();
        for ((source, shown), screen) in sources.into_iter().flatten().zip(&screens) {
            let log = log.clone();
            let queue = screen.queue.clone();
            let done = done.clone();
            readers.push(std::thread::spawn(move || {
                drop(done.send(copy(source, log.as_deref(), &queue, shown)))
            }));
        }
        Relays {
            logged,
            readers,
            screens,
        }
    }

    pub(super) fn are_closed(&self) -> bool {
        self.readers.iter().all(JoinHandle::is_finished)
    }

    /// Waits for the readers to log the rest of the output, and returns the first write error.
    pub(super) fn finish_log(&self) -> io::Result<()> {
        let results: Vec<_> =
            std::iter::from_fn(|| self.logged.recv_timeout(LAST_OUTPUT_WAIT).ok()).collect();
        results.into_iter().collect()
    }

    /// Waits until all queued output has been written, however slowly it is read, unless the user
    /// asks to stop.
    pub(super) fn finish_screens(self, signals: &Signals) {
        for screen in &self.screens {
            let _ = screen.queue.send(None);
        }
        let is_all_written = || {
            self.screens
                .iter()
                .all(|screen| screen.writer.is_finished())
        };
        while !is_all_written() && signals.take().is_none() {
            std::thread::sleep(POLL);
        }
    }
}

impl Screen {
    fn start(mut screen: impl Write + Send + 'static) -> Screen {
        let (queue, texts) = mpsc::channel::<Option<Vec<u8>>>();
        let writer = std::thread::spawn(move || {
            for text in texts.into_iter().map_while(|text| text) {
                // A consumer that has gone away, such as a closed pager, is no reason to stop the
                // command.
                let _ = screen.write_all(&text).and_then(|()| screen.flush());
            }
        });
        Screen { queue, writer }
    }
}

/// Copies one pipe to the log and the screen. It keeps reading after a failed write, so that a full
/// pipe never blocks Terraform in the middle of an apply.
fn copy(
    mut source: impl Read,
    log: Option<&File>,
    screen: &Sender<Option<Vec<u8>>>,
    shown: Shown,
) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    let mut unfinished_line = Vec::new();
    let mut logged = Ok(());
    loop {
        let read = match source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.unwrap_or(0),
        };
        let is_at_end = read == 0;
        unfinished_line.extend_from_slice(&buffer[..read]);
        if is_at_end && !unfinished_line.is_empty() {
            unfinished_line.push(b'\n');
        }
        // Hold an unfinished line back from the log, such as the prompt `Enter a value: `.
        // Terraform prints the line break after the user has answered.
        let whole_len = memchr::memrchr(b'\n', &unfinished_line).map_or(0, |end| end + 1);
        let whole_lines: Vec<u8> = unfinished_line.drain(..whole_len).collect();
        if let Some(mut log) = log {
            logged = logged.and_then(|()| log.write_all(&whole_lines));
        }
        let text = match shown {
            Shown::Nothing => Vec::new(),
            Shown::Everything => buffer[..read].to_vec(),
            // Filtering needs whole lines, but the user must see a prompt before its line ends.
            Shown::AllButRecords if whole_lines.is_empty() && is_prompt(&unfinished_line) => {
                buffer[..read].to_vec()
            }
            Shown::AllButRecords => {
                let lines = whole_lines.split_inclusive(|byte| *byte == b'\n');
                lines
                    .filter(|line| !is_record(line))
                    .flatten()
                    .copied()
                    .collect()
            }
        };
        if !text.is_empty() {
            let _ = screen.send(Some(text));
        }
        if is_at_end {
            return logged;
        }
    }
}

/// Whether the start of a line looks like a prompt, such as `Enter a value: `. A long line that
/// stops after a space is taken to be ordinary output that has only partly arrived.
fn is_prompt(unfinished_line: &[u8]) -> bool {
    const MAX_PROMPT_LEN: usize = 512;
    unfinished_line.len() < MAX_PROMPT_LEN
        && unfinished_line.ends_with(b" ")
        && !is_record(unfinished_line)
}

/// Whether a line holds a record of `TF_LOG=json`, such as `{"@level":"trace",...}`.
fn is_record(line: &[u8]) -> bool {
    memchr::memmem::find(line, b"{\"@").is_some()
}
