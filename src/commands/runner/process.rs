//! Starts a child process and waits for it, handling timeouts and Ctrl-C.
//!
//! The child is always asked to stop before it is killed, because Terraform saves its state on the
//! way out.

use std::cell::Cell;
use std::io::{self, IsTerminal, Write};
use std::process::{ChildStderr, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use signal_hook::consts::SIGINT;

use super::Mode;

/// How long a waiting loop sleeps between two checks.
pub(super) const POLL: Duration = Duration::from_millis(10);

/// After a timeout, the child is asked to stop and gets a grace period before it is killed. The
/// period is as long as the timeout, clamped to these bounds.
const MIN_GRACE: Duration = Duration::from_secs(2);
const MAX_GRACE: Duration = Duration::from_secs(120);

/// Counts the signals that ask this process to stop, such as Ctrl-C. Once a `Signals` has been
/// created, they no longer end the process.
pub(crate) struct Signals {
    /// The number of the latest signal, or 0 once `take` has returned it.
    latest: Arc<AtomicUsize>,
    taken_count: Cell<usize>,
}

impl Signals {
    pub(crate) fn catch() -> io::Result<Signals> {
        let latest = Arc::new(AtomicUsize::new(0));
        crate::commands::files::leave_signals_to(&latest)?;
        Ok(Signals {
            latest,
            taken_count: Cell::new(0),
        })
    }

    /// How often the user has asked to stop.
    pub(crate) fn count(&self) -> usize {
        self.take();
        self.taken_count.get()
    }

    /// Returns the latest signal that has not been taken yet, and counts it.
    pub(super) fn take(&self) -> Option<i32> {
        let signal = i32::try_from(self.latest.swap(0, Ordering::SeqCst))
            .ok()
            .filter(|signal| *signal != 0)?;
        self.taken_count.set(self.taken_count.get() + 1);
        Some(signal)
    }
}

pub(super) struct Child {
    process: std::process::Child,
    /// Whether the child shares our terminal, and so gets Ctrl-C directly. Ctrl-C must not be
    /// forwarded too: on a second interrupt Terraform exits without saving its state.
    shares_terminal: bool,
    mode: Mode,
    /// Whether the child has been asked to stop, by the user or after a timeout.
    was_interrupted: bool,
    /// When the child is to be killed if it has not stopped by then.
    kill_at: Option<Instant>,
}

impl Child {
    pub(super) fn start(mut command: Command, mode: Mode) -> io::Result<Child> {
        let is_attended = mode == Mode::Attended;
        let shares_terminal = is_attended && io::stdin().is_terminal();
        command.stdin(if is_attended {
            Stdio::inherit()
        } else {
            Stdio::null()
        });
        // With 0, the child leads a new process group, which can be signalled as a whole.
        #[cfg(unix)]
        if !shares_terminal {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        Ok(Child {
            process: command.spawn()?,
            shares_terminal,
            mode,
            was_interrupted: false,
            kill_at: None,
        })
    }

    pub(super) fn outputs(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        (self.process.stdout.take(), self.process.stderr.take())
    }

    /// Waits for the child and returns its exit code. `are_outputs_closed` says whether the child's
    /// standard output and error have been closed by every process that shares them.
    pub(super) fn wait(
        mut self,
        signals: &Signals,
        timeout: Option<Duration>,
        are_outputs_closed: impl Fn() -> bool,
    ) -> io::Result<i32> {
        let mut interrupt_at = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut was_killed = false;
        let status = loop {
            if let Some(status) = self.process.try_wait()? {
                // After an interrupt, a wrapper script can exit at once while the Terraform that it
                // started is still saving its state. That Terraform keeps the outputs open.
                let may_still_be_saving =
                    self.was_interrupted && !was_killed && !are_outputs_closed();
                if !may_still_be_saving {
                    break status;
                }
                self.kill_at.get_or_insert(Instant::now() + MAX_GRACE);
            }
            if let Some(signal) = signals.take() {
                let is_first = signals.taken_count.get() == 1;
                self.on_signal(signal, is_first);
            }
            if interrupt_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.kill_at =
                    timeout.map(|timeout| Instant::now() + timeout.clamp(MIN_GRACE, MAX_GRACE));
                self.was_interrupted = true;
                self.interrupt();
            }
            if self.kill_at.take_if(|at| *at <= Instant::now()).is_some() {
                was_killed = true;
                self.kill();
            }
            std::thread::sleep(POLL);
        };
        // Unless the user attends the child, kill the rest of its process group, since plugins and
        // provisioners outlive a Terraform that crashed.
        if self.mode != Mode::Attended {
            self.kill();
        }
        Ok(exit_code(status))
    }

    /// Passes on the user's request to stop. A repeated request also schedules a kill after
    /// `MIN_GRACE`, as does a request after a timeout. An attended child (one whose prompts the
    /// user answers) is treated more gently: a request can only reschedule a kill that is already
    /// pending.
    fn on_signal(&mut self, signal: i32, is_first: bool) {
        let is_attended = self.mode == Mode::Attended;
        if is_first && !is_attended {
            let _ = writeln!(
                io::stderr(),
                "stopping and cleaning up; another Ctrl-C may leave resources behind"
            );
        }
        let may_be_killed = !is_attended || self.kill_at.is_some();
        if self.was_interrupted && may_be_killed {
            self.kill_at = Some(Instant::now() + MIN_GRACE);
        }
        // A clean-up, such as a `destroy`, is not told of the first signal, so that it can finish.
        if is_first && self.mode == Mode::CleanUp {
            return;
        }
        self.was_interrupted = true;
        let has_reached_child = signal == SIGINT && self.shares_terminal;
        if !has_reached_child {
            self.interrupt();
        }
    }

    /// Asks the child to stop. Whatever signal we received, the child's process group gets SIGINT,
    /// which reaches Terraform through any wrapper. Any other signal to the group would kill the
    /// plugins, which Terraform needs in order to stop cleanly. A child that shares the terminal
    /// has no group of its own, so only that one process is signalled, with SIGTERM.
    #[cfg(unix)]
    fn interrupt(&mut self) {
        use rustix::process::{Pid, Signal, kill_process, kill_process_group};
        let pid = Pid::from_child(&self.process);
        // An error is ignored, because the child may have exited since it was last polled.
        let _ = if self.shares_terminal {
            kill_process(pid, Signal::TERM)
        } else {
            kill_process_group(pid, Signal::INT)
        };
    }

    /// On Windows the console sends Ctrl-C to every process, and there is no other way to ask a
    /// child to stop.
    #[cfg(not(unix))]
    fn interrupt(&mut self) {}

    fn kill(&mut self) {
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&self.process),
            rustix::process::Signal::KILL,
        );
        let _ = self.process.kill();
    }
}

/// The exit code as a shell reports it: 128 plus the signal's number if a signal killed the child.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}
