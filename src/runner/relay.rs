//! Copies a child's output to the log, in whole lines, and to the user as it comes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::process::{ChildStderr, ChildStdout};
use std::sync::mpsc;
use std::time::Duration;

/// A process that the command left behind can hold its pipes open for ever.
const LAST_WORDS: Duration = Duration::from_secs(2);

pub(super) struct Relays(mpsc::Receiver<io::Result<()>>);

pub(super) fn start(
    outputs: (Option<ChildStdout>, Option<ChildStderr>),
    log: &File,
    is_shown: bool,
    hides_records: bool,
) -> io::Result<Relays> {
    let (done, results) = mpsc::channel();
    let screens: [Box<dyn Write + Send>; 2] = if is_shown {
        [Box::new(io::stdout()), Box::new(io::stderr())]
    } else {
        [Box::new(io::sink()), Box::new(io::sink())]
    };
    let sources = [
        outputs.0.map(|pipe| (Box::new(pipe) as Box<dyn Read + Send>, false)),
        outputs.1.map(|pipe| (Box::new(pipe) as _, hides_records)),
    ];
    for ((source, hides_records), screen) in sources.into_iter().flatten().zip(screens) {
        let (log, done) = (log.try_clone()?, done.clone());
        std::thread::spawn(move || done.send(copy(source, log, screen, hides_records)));
    }
    Ok(Relays(results))
}

impl Relays {
    pub(super) fn finish(self) -> io::Result<()> {
        std::iter::from_fn(|| self.0.recv_timeout(LAST_WORDS).ok()).collect()
    }
}

/// The pipe is drained whatever fails, so that Terraform is never blocked in the middle of an apply.
fn copy(mut source: impl Read, mut log: File, mut screen: impl Write, hides_records: bool) -> io::Result<()> {
    let (mut buffer, mut held, mut logged) = (vec![0; 64 << 10], Vec::new(), Ok(()));
    loop {
        let read = match source.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            read => read.unwrap_or(0),
        };
        held.extend_from_slice(&buffer[..read]);
        if read == 0 && !held.is_empty() {
            held.push(b'\n');
        }
        // A prompt has no line break until the user has answered, and Terraform prints the answer's own.
        let whole: Vec<u8> = held.drain(..memchr::memrchr(b'\n', &held).map_or(0, |end| end + 1)).collect();
        logged = logged.and_then(|()| log.write_all(&whole));
        let _ = if hides_records {
            let shown = whole.split_inclusive(|byte| *byte == b'\n').filter(|line| !is_record(line));
            let prompt = Some(&buffer[..read])
                .filter(|_| whole.is_empty() && held.len() < 512 && !is_record(&held) && held.ends_with(b" "));
            shown.chain(prompt).try_for_each(|text| screen.write_all(text))
        } else {
            screen.write_all(&buffer[..read])
        };
        let _ = screen.flush();
        if read == 0 {
            return logged;
        }
    }
}

fn is_record(line: &[u8]) -> bool {
    memchr::memmem::find(line, b"{\"@").is_some()
}
