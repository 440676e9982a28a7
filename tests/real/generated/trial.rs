//! Runs real Terraform and OpenTofu releases on generated configurations and captures their logs.
//! All runs of one `Trial` share a temporary folder and start from the same state.

use std::path::Path;
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::Value;
use tflogdiff::{Format, Log};

use super::values;
use crate::common::Folder;
use crate::installed;

pub const RELEASES: &[&str] = &[
    "1.5.7",
    "1.7.5",
    "1.8.5",
    "1.9.8",
    "1.10.0",
    "1.11.2",
    "1.13.5",
    "1.15.5",
    "tofu 1.9.1",
    "tofu 1.11.5",
];

#[derive(Clone, Copy, Debug)]
pub struct Capture {
    /// The value of `TF_LOG`.
    pub level: &'static str,
    /// The flag that sets the format of the terminal output, or `None` to capture only the
    /// `TF_LOG_PATH` file.
    pub terminal: Option<&'static str>,
}

impl Capture {
    pub const PLAIN: Capture = Capture {
        level: "off",
        terminal: Some("-no-color"),
    };

    pub fn new(rng: &mut Rng) -> Capture {
        let level = values::pick(rng, &["trace", "trace", "debug", "json", "off", "off"]);
        let terminal = (level == "off" || rng.u8(..4) > 0)
            .then(|| values::pick(rng, &["-no-color", "-no-color", "-input=false", "-json"]));
        Capture { level, terminal }
    }
}

pub struct Trial {
    pub folder: Folder,
    pub applies: bool,
    pub state: Option<String>,
}

impl Trial {
    pub fn new(files: &[(&str, &str)]) -> Trial {
        let folder = Folder::with(files);
        folder.write("empty.tfrc", "");
        Trial {
            folder,
            applies: false,
            state: None,
        }
    }

    fn terraform(&self, release: &str, arguments: &str) -> Command {
        let binary = release.strip_prefix("tofu ").map_or_else(
            || crate::terraform(release),
            |version| installed(&format!("opentofu-{version}/bin/tofu")),
        );
        let mut command = Command::new(binary);
        command
            .args(shlex::split(arguments).unwrap())
            .current_dir(self.folder.path(""))
            .stdin(Stdio::null());
        command
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_CONFIG_FILE", self.folder.path("empty.tfrc"))
            .env_remove("TF_LOG");
        command
    }

    pub fn succeed(&self, release: &str, arguments: &str) -> String {
        let done = self.terraform(release, arguments).output().unwrap();
        assert!(
            done.status.success(),
            "{}\n{}",
            String::from_utf8_lossy(&done.stderr),
            self.folder.read("main.tf")
        );
        String::from_utf8(done.stdout).unwrap()
    }

    pub fn set_up(&self, hcl: &str) {
        self.folder.write("main.tf", hcl);
        self.folder
            .write("terraform.tfstate", self.state.as_deref().unwrap_or(""));
    }

    /// Applies the configuration from `set_up`. Every later run starts from the resulting state.
    pub fn apply(&mut self, release: &str) {
        self.succeed(release, "apply -auto-approve");
        self.state = Some(self.folder.read("terraform.tfstate"));
    }

    /// Plans or applies `hcl`, and returns the log.
    pub fn run(&self, name: &str, hcl: &str, release: &str, capture: Capture) -> String {
        self.set_up(hcl);
        self.folder.write(&format!("{name}.tf.txt"), hcl);
        let job = if self.applies {
            "apply -auto-approve"
        } else if self.folder.path(".terraform/providers").exists() {
            // The provider's resources exist only in the state, so there is nothing to refresh.
            "plan -out=saved -refresh=false"
        } else {
            "plan -out=saved"
        };
        let log = format!("{name}.log");
        let mut command = self.terraform(
            release,
            &format!("{job} {}", capture.terminal.unwrap_or("-no-color")),
        );
        let file = std::fs::File::create(self.folder.path(&log)).unwrap();
        match capture.terminal {
            Some(_) => command.stdout(file.try_clone().unwrap()).stderr(file),
            None => command
                .env("TF_LOG_PATH", &log)
                .stdout(Stdio::null())
                .stderr(Stdio::null()),
        };
        command.env("TF_LOG", capture.level).status().unwrap();
        self.folder.read(&log)
    }

    /// The JSON of the last plan.
    pub fn plan_json(&self, name: &str, release: &str) -> String {
        let plan = self.succeed(release, "show -json saved");
        self.folder.write(&format!("{name}.json"), &plan);
        plan
    }

    /// Prints the first three mistakes. The logs are kept if there are any, or if
    /// `TFLOGDIFF_KEEP_LOGS` is set.
    pub fn report(&self, name: &str, setting: &str, misses: &[Vec<String>]) {
        let misses = misses.concat();
        for miss in misses.iter().take(3) {
            println!("{name}, {setting}: {miss}");
        }
        if misses.is_empty() && std::env::var_os("TFLOGDIFF_KEEP_LOGS").is_none() {
            return;
        }
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR"))
            .join("generated")
            .join(name);
        std::fs::create_dir_all(&kept).unwrap();
        for entry in std::fs::read_dir(self.folder.path("")).unwrap().flatten() {
            if entry.path().is_file() {
                std::fs::copy(entry.path(), kept.join(entry.file_name())).unwrap();
            }
        }
    }
}

pub fn read(log: &str) -> Option<Log> {
    Log::read("log", log.as_bytes()).ok()
}

/// The JSON report, or null if the logs cannot be read or compared.
pub fn compare(good: &str, bad: &str) -> Value {
    let report = read(good)
        .zip(read(bad))
        .and_then(|(good, bad)| tflogdiff::compare(&good, &bad).ok());
    report.map_or(Value::Null, |report| {
        serde_json::from_str(&report.render(Format::Json)).unwrap()
    })
}

/// The report's verdict and first difference in one line, for failure messages.
pub fn told(report: &Value) -> String {
    format!(
        "{} at {}: {}",
        report["verdict"], report["divergence"]["vertex"], report["divergence"]["summary"]
    )
}
