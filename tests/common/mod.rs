//! Helpers that `tests/suite` and `tests/real` share. They run the built `tflogdiff` binary in a
//! temporary folder and check its exit code and output.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("no JSON in: {}{}", self.stdout, self.stderr))
    }

    /// Asserts the exit code, and that each of `texts` appears in stdout or stderr.
    #[track_caller]
    pub fn is(self, code: i32, texts: &[&str]) -> Output {
        let said = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.code, code, "{said}");
        texts
            .iter()
            .for_each(|text| assert!(said.contains(text), "{text:?} is not in:\n{said}"));
        self
    }
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn command(folder: &Path, arguments: &[impl AsRef<OsStr>]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tflogdiff"));
    command
        .current_dir(folder)
        .args(arguments)
        .env_remove("CI")
        .env_remove("CLICOLOR_FORCE")
        .env("CHECKPOINT_DISABLE", "1");
    // Every server in these tests is on loopback.
    command
        .env("NO_PROXY", "127.0.0.1")
        .env("no_proxy", "127.0.0.1");
    command
}

pub fn finish(command: &mut Command) -> Output {
    let done = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output {
        code: done.status.code().unwrap(),
        stdout: text(done.stdout),
        stderr: text(done.stderr),
    }
}

/// A temporary folder in which to run the command.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files
            .iter()
            .for_each(|(name, text)| folder.write(name, text));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = command(self.0.path(), &shlex::split(arguments).unwrap());
        std::fs::create_dir_all(self.path(".tmp")).unwrap();
        command.env("TMPDIR", self.path(".tmp"));
        command
    }

    /// Like `command`, but simulates a full disk: no file can grow past a few kilobytes.
    #[allow(dead_code, reason = "not every test binary fills a disk")]
    pub fn command_on_a_full_disk(&self, arguments: &str) -> Command {
        let inner = self.command(arguments);
        let mut command = Command::new("sh");
        command.args(["-c", "trap '' XFSZ; ulimit -f 16; exec \"$@\"", "sh"]);
        command.arg(inner.get_program()).args(inner.get_args());
        command
            .current_dir(self.path(""))
            .env("TMPDIR", self.path(".tmp"))
            .env_remove("CI");
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        finish(&mut self.command(arguments))
    }

    /// The folder itself and every entry under it, each with its bytes. Folders have none.
    pub fn contents(&self, name: &str) -> Vec<(PathBuf, Vec<u8>)> {
        let entries = walkdir::WalkDir::new(self.path(name))
            .sort_by_file_name()
            .into_iter()
            .flatten();
        entries
            .map(|entry| {
                (
                    entry.path().to_owned(),
                    std::fs::read(entry.path()).unwrap_or_default(),
                )
            })
            .collect()
    }
}
