//! Reads a Go panic or signal dump, from Terraform or a plugin, into one `Panic` event.
//!
//! The event has the message, the provider that crashed, and the stack. The stack helps to find the
//! resource that was being worked on.
//!
//! ```text
//! panic: runtime error: invalid memory address or nil pointer dereference
//! goroutine 1 [running]:
//! ```

use super::{Event, Milestone, Out, addresses};
use crate::model::LineNumber;
use crate::model::text::pattern;

const MAX_FRAMES: usize = 64;

/// The most frames that a report shows below the innermost frame.
const SHOWN_CALLERS: usize = 3;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Panic {
    pub line: LineNumber,
    pub message: String,
    /// The provider that crashed: `None` for Terraform itself, and empty for an unnamed plugin.
    pub provider: Option<String>,
    /// The first goroutine's stack, innermost first, without the Go runtime and panic handlers.
    pub frames: Vec<LoggedFrame>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoggedFrame {
    /// The function's name, with its whole import path.
    pub function: String,
    pub file: String,
}

#[derive(Default)]
pub(super) struct CrashReader {
    panic: Option<Panic>,
    stage: CrashStage,
    stack: StackReader,
    /// How many `!!!! TERRAFORM CRASH !!!!` lines have come. Terraform prints two of these banners,
    /// with a fixed request to report the crash between them.
    banners: u8,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum CrashStage {
    /// No panic has begun.
    #[default]
    Quiet,
    BeforeStack,
    InStack,
    /// Past the first stack. Other goroutines, registers and a second copy are skipped.
    After,
    /// Before 0.15, Terraform's wrapper process prints everything from the panic onward again.
    Reprinting,
}

impl CrashReader {
    pub(super) fn is_reprinting(&self) -> bool {
        self.stage == CrashStage::Reprinting
    }

    /// Returns whether the line is part of a crash report. `plugin` is the plugin whose output the
    /// line relays, if any.
    pub(super) fn line(&mut self, text: &str, plugin: Option<&str>, out: &mut Out<'_>) -> bool {
        // An indented line, as most of a plan's are, can only continue a crash.
        if self.stage == CrashStage::Quiet && self.banners == 0 && text.starts_with(' ') {
            return false;
        }
        if text.starts_with("!!!!") && text.contains(" CRASH ") {
            self.banners = self.banners.saturating_add(1);
            out.emit(Event::Milestone(Milestone::CrashBanner));
            return true;
        }
        if let Some(binary) = text
            .strip_prefix("Stack trace from the ")
            .and_then(|rest| rest.strip_suffix(" plugin:"))
        {
            let panic = self.panic.get_or_insert_with(|| Panic {
                line: out.line,
                ..Panic::default()
            });
            panic.provider = Some(addresses::provider_name(binary).to_owned());
            return true;
        }
        let is_between_banners = self.banners == 1;
        let is_after_banners = self.banners == 2;
        // Some releases print the message without `panic: `, as the first line after the second
        // banner.
        let follows_banner = is_after_banners
            && self.stage == CrashStage::Quiet
            && plugin.is_none()
            && !text.is_empty();
        if opens_crash(text) || follows_banner {
            self.open(text, plugin, out.line);
            return true;
        }
        let panic = match &mut self.panic {
            Some(panic) if self.stage != CrashStage::Quiet => panic,
            _ => return is_between_banners,
        };

        let is_heading = text.starts_with("goroutine ") && text.ends_with(':');
        match self.stage {
            CrashStage::BeforeStack if is_heading => {
                self.stage = CrashStage::InStack;
                if let Some(plugin) = plugin {
                    panic.provider.get_or_insert_with(|| provider_of(plugin));
                }
            }
            CrashStage::InStack if is_heading || text.starts_with("created by ") => {
                self.stage = CrashStage::After
            }
            CrashStage::InStack => return self.stack.line(text) || text.is_empty(),
            _ => {
                // Once a plugin has panicked, every line it prints counts as part of the dump,
                // except a line that may be an error for the user.
                let is_plugin_dump = || plugin.is_some() && !text.contains("Error");
                return is_heading || is_between_banners || is_stack_line(text) || is_plugin_dump();
            }
        }
        true
    }

    pub(super) fn finish(&mut self, out: &mut Out<'_>) {
        let Some(mut panic) = self.panic.take() else {
            return;
        };
        panic.frames = std::mem::take(&mut self.stack).finish();
        // If the line prefix did not name a provider, take the name from the stack's import paths.
        if panic.provider.as_deref().is_none_or(str::is_empty) {
            let named = pattern!(r"(?:terraform-provider-|builtin/providers/)([a-z0-9]+)");
            let from_frames = panic
                .frames
                .iter()
                .find_map(|frame| Some(named.captures(&frame.function)?[1].to_owned()));
            panic.provider = from_frames.or(panic.provider);
        }
        out.sink.event(panic.line, Event::Panic(panic));
    }

    /// Handles a line that starts a panic. Only the first such line gives the message. If Terraform
    /// itself prints another after a stack, then Terraform's wrapper process has begun to repeat
    /// the panic.
    fn open(&mut self, message: &str, plugin: Option<&str>, line: LineNumber) {
        let panic = self.panic.get_or_insert_with(|| Panic {
            line,
            provider: plugin.map(provider_of),
            ..Panic::default()
        });
        self.stage = match self.stage {
            CrashStage::Quiet => {
                message
                    .trim_end_matches(" [recovered]")
                    .clone_into(&mut panic.message);
                CrashStage::BeforeStack
            }
            CrashStage::BeforeStack => CrashStage::BeforeStack,
            CrashStage::InStack | CrashStage::After | CrashStage::Reprinting => match plugin {
                None => CrashStage::Reprinting,
                Some(_) => CrashStage::After,
            },
        };
    }
}

fn opens_crash(text: &str) -> bool {
    [
        "panic: ",
        "fatal error: ",
        "PANIC: ",
        "SIGQUIT: ",
        "SIGSEGV: ",
        "SIGABRT: ",
        "SIGILL: ",
        "assertion failed [",
    ]
    .iter()
    .any(|start| crate::model::text::begins(text, start))
}

/// The provider's name, or an empty string if the plugin's name does not give it. The stack of a
/// built-in plugin is relayed under the name of Terraform's own binary.
fn provider_of(plugin: &str) -> String {
    if plugin.contains("provider") {
        addresses::provider_name(plugin).to_owned()
    } else {
        String::new()
    }
}

fn is_stack_line(text: &str) -> bool {
    text.starts_with("[signal ") || file_of(text).is_some() || function_of(text).is_some()
}

/// `/src/main.go:12` in the stack line `/src/main.go:12 +0x1d`.
fn file_of(text: &str) -> Option<&str> {
    let file = pattern!(r"^[ \t]*([^ \t]*?(?:\.go|\.s|<autogenerated>):[0-9]+)(?: |$)");
    Some(file.captures(text)?.get(1)?.as_str())
}

/// `main.(*T).Run` in the stack line `main.(*T).Run(0xc000010000)`.
fn function_of(text: &str) -> Option<&str> {
    let call = pattern!(
        r"^([-0-9A-Za-z_./%]+(?:\(\*?[0-9A-Za-z_.\[\]]+\)[-0-9A-Za-z_.\[\]]+|\[\.\.\.\][0-9A-Za-z_.]*)*)\((?:0x|\{|\.\.\.|\)|_)"
    );
    Some(call.captures(text.trim_start())?.get(1)?.as_str())
}

/// Builds frames from a Go stack trace, in which a function line is followed by a file line. The
/// lines may be word-wrapped, as they are in the diagnostic for a recovered panic.
#[derive(Default)]
pub(super) struct StackReader {
    /// The last function line's name, which is waiting for its file line.
    function: Option<String>,
    frames: Vec<LoggedFrame>,
}

impl StackReader {
    /// Returns whether `text` is a function line or a file line of a stack.
    pub(super) fn line(&mut self, text: &str) -> bool {
        if let Some(function) = function_of(text) {
            self.function = Some(function.to_owned());
        } else if let Some(file) = file_of(text) {
            match self.function.take() {
                // The frames above a call of `panic` are its handlers, so discard them.
                Some(function) if function == "panic" || function == "runtime.gopanic" => {
                    self.frames.clear()
                }
                Some(function)
                    if !function.starts_with("runtime") && self.frames.len() < MAX_FRAMES =>
                {
                    self.frames.push(LoggedFrame {
                        function,
                        file: file.to_owned(),
                    });
                }
                _ => {}
            }
        } else {
            return false;
        }
        true
    }

    pub(super) fn finish(self) -> Vec<LoggedFrame> {
        self.frames
    }
}

impl LoggedFrame {
    /// The function without its import path: `ec2.resourceSubnetCreate`.
    pub(crate) fn short_function(&self) -> &str {
        self.function.rsplit('/').next().unwrap_or(&self.function)
    }

    /// The file and line without the directory: `vpc_subnet.go:201`.
    pub(crate) fn short_file(&self) -> &str {
        self.file.rsplit('/').next().unwrap_or(&self.file)
    }

    /// Whether the frame is in the code of the program that crashed, and not in a library. That
    /// program is a provider if `in_provider` is true, and otherwise Terraform.
    fn is_in_crashed_program(&self, in_provider: bool) -> bool {
        let package = self.function.rsplit("/vendor/").next().unwrap_or("");
        if in_provider {
            // Every resource's calls pass through these wrappers, so the wrappers say nothing about
            // the crash.
            let is_plumbing = package.contains("/internal/provider.wrap")
                || package.contains("interceptedHandler");
            (package.contains("terraform-provider-") || package.contains("builtin/providers/"))
                && !is_plumbing
        } else {
            package.contains("/terraform/") || package.contains("/opentofu/")
        }
    }
}

/// Picks the frames worth showing: the top one, then up to three from the code of the provider (or
/// of Terraform) that crashed. If no frame is from that code, picks the top four.
pub(crate) fn relevant_frames(frames: &[LoggedFrame], in_provider: bool) -> Vec<&LoggedFrame> {
    let is_relevant = |frame: &&LoggedFrame| frame.is_in_crashed_program(in_provider);
    if !frames.iter().any(|frame| is_relevant(&frame)) {
        return frames.iter().take(1 + SHOWN_CALLERS).collect();
    }
    let callers = frames
        .iter()
        .skip(1)
        .filter(is_relevant)
        .take(SHOWN_CALLERS);
    frames.iter().take(1).chain(callers).collect()
}
