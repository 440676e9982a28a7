//! Removes unfinished files when a signal ends the process.
//!
//! A temporary file is deleted when it is dropped, but Ctrl-C, SIGTERM and SIGHUP end a process
//! without dropping anything. So each temporary file, and each folder made to hold one, is listed
//! here. On a signal they are removed, and the process then dies of that signal as it would have.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGINT, SIGTERM};
use tempfile::{Builder, NamedTempFile};

/// How often the watcher thread checks for a signal.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The number of the latest signal, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// Set by `leave_signals_to`. A signal then does not end the process.
static IS_LEFT_TO_CALLER: AtomicBool = AtomicBool::new(false);
static UNFINISHED: Mutex<Unfinished> = Mutex::new(Unfinished {
    has_watcher_thread: false,
    files: Vec::new(),
    folders: Vec::new(),
});

struct Unfinished {
    has_watcher_thread: bool,
    /// A file stays listed after it is moved into place. That is harmless, because its random
    /// temporary name no longer exists.
    files: Vec<PathBuf>,
    /// Parents come before their children.
    folders: Vec<PathBuf>,
}

/// Stores the number of each SIGINT, SIGTERM or SIGHUP in `flag`, and keeps those signals from
/// ending the process. This is for a subcommand that runs Terraform, which must be given time to
/// save its state. Such a subcommand returns normally, so its temporary files are dropped.
pub(crate) fn leave_signals_to(flag: &Arc<AtomicUsize>) -> io::Result<()> {
    IS_LEFT_TO_CALLER.store(true, Ordering::SeqCst);
    register(flag)
}

/// Creates `folder` if need be, and in it a temporary file that a signal removes.
pub(super) fn create_in(folder: &Path, builder: &Builder<'_, '_>) -> io::Result<NamedTempFile> {
    let mut unfinished = lock();
    if !unfinished.has_watcher_thread {
        register(&RECEIVED)?;
        std::thread::Builder::new().spawn(|| {
            loop {
                std::thread::sleep(POLL_INTERVAL);
                die_if_signalled();
            }
        })?;
        unfinished.has_watcher_thread = true;
    }
    let absent = folder.ancestors().take_while(|folder| !folder.exists());
    let absent: Vec<_> = absent.map(Path::to_owned).collect();
    unfinished.folders.extend(absent.into_iter().rev());
    std::fs::create_dir_all(folder)?;
    let file = builder.tempfile_in(folder)?;
    unfinished.files.push(file.path().to_owned());
    Ok(file)
}

/// If a signal has arrived and `leave_signals_to` has not been called, removes the unfinished files
/// and ends the process.
pub(super) fn die_if_signalled() {
    let signal = RECEIVED.load(Ordering::SeqCst) as i32;
    if signal == 0 || IS_LEFT_TO_CALLER.load(Ordering::SeqCst) {
        return;
    }
    // The lock is held to the end, so that no other thread starts a new file.
    let unfinished = lock();
    for file in &unfinished.files {
        let _ = std::fs::remove_file(file);
    }
    for folder in unfinished.folders.iter().rev() {
        // This fails for a folder that holds a finished file, and such a folder must stay.
        let _ = std::fs::remove_dir(folder);
    }
    let _ = signal_hook::low_level::emulate_default_handler(signal);
    // If that did not end the process, exit with the code that a shell gives for the signal.
    std::process::exit(128 + signal);
}

fn lock() -> MutexGuard<'static, Unfinished> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes SIGINT, SIGTERM and SIGHUP store their number in `flag`. An ignored SIGHUP stays ignored.
fn register(flag: &Arc<AtomicUsize>) -> io::Result<()> {
    let catch = |signal| signal_hook::flag::register_usize(signal, flag.clone(), signal as usize);
    catch(SIGINT)?;
    catch(SIGTERM)?;
    #[cfg(unix)]
    if !is_hangup_ignored() {
        catch(signal_hook::consts::SIGHUP)?;
    }
    Ok(())
}

/// Whether SIGHUP is ignored, as under `nohup`. Installing a handler would undo that. The ignored
/// signals can be read without `unsafe` only on Linux, so elsewhere the answer is `false`.
#[cfg(unix)]
fn is_hangup_ignored() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    // Signal N is bit N - 1 of the mask.
    mask.is_some_and(|mask| mask & (1 << (signal_hook::consts::SIGHUP - 1)) != 0)
}
