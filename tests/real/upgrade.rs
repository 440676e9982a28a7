//! Tests `upgrade` with real Terraform, OpenTofu and providers. Each test applies some stacks in a
//! git repository, edits them or names a new version, and checks the answers. Every run also checks
//! that it leaves the repository byte for byte as it was, and no temporary file behind.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::common::{Folder, Output, finish, root};
use crate::{installed, plugins, terraform};

const HARMLESS: &str = r#"
locals { name = "logs" }
resource "terraform_data" "bucket" { input = local.name }
resource "terraform_data" "here" { input = path.cwd }
"#;
const WEB: &str = r#"
variable "size" {}
resource "terraform_data" "server" {
  count = 2
  input = { size = var.size, image = "v1" }
}
"#;
const DATABASE: &str = r#"
module "engine" { source = "../../modules/engine" }
"#;
const ENGINE: &str = r#"
resource "terraform_data" "main" { triggers_replace = "pg15" }
"#;

/// A git repository in `repo`, whose stacks have been applied and committed.
struct Repository(Folder);

impl Repository {
    /// `random` is the version of the random provider that is applied.
    fn with(files: &[(&str, &str)], random: &str) -> Repository {
        let repository = Repository(Folder::with(&[("terraformrc", "")]));
        repository.write(".gitignore", ".terraform/\n*.tfstate*\n*.tfvars\n");
        for (name, text) in files {
            repository.write(name, text);
        }
        for (name, _) in files {
            if let Some(stack) = name
                .strip_suffix("/main.tf")
                .filter(|it| it.starts_with("stacks/"))
            {
                repository.terraform(stack, &format!("init -plugin-dir={}", plugins(random)));
                repository.terraform(stack, "apply -auto-approve");
            }
        }
        for arguments in ["init -q", "add .", "commit -qm first"] {
            repository.git(arguments);
        }
        repository
    }

    fn three_stacks() -> Repository {
        let files = [
            ("stacks/README.md", "Three stacks"),
            ("stacks/logs/main.tf", HARMLESS),
            ("stacks/web/terraform.tfvars", "size = \"small\"\n"),
            ("stacks/web/main.tf", WEB),
            ("stacks/db/main.tf", DATABASE),
            ("modules/engine/main.tf", ENGINE),
        ];
        Repository::with(&files, "3.7.2")
    }

    fn write(&self, name: &str, text: &str) {
        self.0.write(&format!("repo/{name}"), text);
    }

    fn edit(&self, name: &str, old: &str, new: &str) {
        let text = self.0.read(&format!("repo/{name}"));
        assert!(text.contains(old), "{name} lacks {old}");
        self.write(name, &text.replace(old, new));
    }

    fn terraform(&self, stack: &str, arguments: &str) {
        let mut command = Command::new(terraform("1.9.8"));
        command
            .args(arguments.split(' '))
            .env("CHECKPOINT_DISABLE", "1");
        finish(command.current_dir(self.0.path(&format!("repo/{stack}")))).is(0, &[]);
    }

    fn git(&self, arguments: &str) {
        let mut command = Command::new("git");
        command.args(["-c", "user.name=test", "-c", "user.email=test@example.test"]);
        finish(
            command
                .args(arguments.split(' '))
                .current_dir(self.0.path("repo")),
        )
        .is(0, &[]);
    }

    fn command(&self, arguments: &str) -> Command {
        let core = terraform("1.9.8");
        let mut command = self.0.command(&format!(
            "upgrade --core {core} --cache-dir ../cache {arguments}"
        ));
        command
            .current_dir(self.0.path("repo"))
            .env("TF_CLI_CONFIG_FILE", self.0.path("terraformrc"));
        command
    }

    fn leaving_no_trace<T>(&self, run: impl FnOnce() -> T) -> T {
        let before = self.0.contents("repo");
        let result = run();
        assert!(
            self.0.contents("repo") == before,
            "the user's files have changed"
        );
        let left: Vec<_> = self
            .0
            .contents(".tmp")
            .into_iter()
            .skip(1)
            .map(|it| it.0)
            .collect();
        assert!(left.is_empty(), "{left:?} are left behind");
        result
    }

    fn upgrade(&self, arguments: &str) -> Output {
        self.leaving_no_trace(|| finish(&mut self.command(arguments)))
    }
}

/// "NAME ANSWER: REASON" for each stack.
fn answers(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let stacks = report["stacks"].as_array().unwrap().iter();
    stacks
        .map(|it| {
            format!(
                "{} {}: {}",
                text(&it["name"]),
                text(&it["answer"]),
                text(&it["reason"])
            )
        })
        .collect()
}

fn with_all_random_versions() -> String {
    ["3.0.1", "3.1.0", "3.7.2"]
        .map(|it| format!("--plugin-dir {}", plugins(it)))
        .join(" ")
}

#[test]
fn a_harmless_edit_an_update_and_a_replacement_are_safe_review_and_unsafe() {
    let repository = Repository::three_stacks();
    repository.edit("stacks/logs/main.tf", "name", "title");
    repository.edit("stacks/web/main.tf", "v1", "v2");
    repository.edit("modules/engine/main.tf", "pg15", "pg16");

    let report = repository
        .upgrade("stacks/* --format json")
        .is(1, &[])
        .json();
    assert_eq!(report["answer"], "unsafe");
    assert_eq!(
        answers(&report),
        [
            "stacks/db unsafe: module.engine.terraform_data.main is now replaced, forced by triggers_replace",
            "stacks/web review: terraform_data.server[0].input now updates in place (and 1 more change)",
            "stacks/logs safe: does nothing new to a real object",
        ]
    );
    let schema = serde_json::from_slice(&std::fs::read(root().join("docs/schema.json")).unwrap());
    jsonschema::validate(&schema.unwrap(), &report).unwrap();

    let group = "terraform_data.input now updates in place: 2 instances in 1 stack";
    repository
        .upgrade("stacks/README.md stacks/db stacks/web stacks/logs --fail-on delete")
        .is(
            0,
            &[
                "gate passes",
                group,
                "input.image: v1 → v2",
                "triggers_replace: pg15 → pg16",
            ],
        );
    repository.upgrade("stacks/logs").is(0, &["safe: 1 stack"]);
    repository
        .upgrade("stacks/web --ignore *.*.input --ignore *.*.output")
        .is(0, &["Ignores hid"]);
}

#[test]
fn an_interrupt_leaves_the_folders_unchanged_and_nothing_behind() {
    let repository = Repository::three_stacks();
    repository.edit("stacks/web/main.tf", "v1", "v2");
    // This wrapper interrupts tflogdiff as soon as a plan starts.
    let script = format!(
        "#!/bin/sh\n[ \"$1\" = plan ] && kill -INT $PPID\nexec {} \"$@\"\n",
        terraform("1.9.8")
    );
    repository.0.write("interrupting", script);
    let wrapper = repository.0.path("interrupting");
    std::fs::set_permissions(
        &wrapper,
        std::os::unix::fs::PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    let mut command = repository.0.command(&format!(
        "upgrade stacks/* --cache-dir ../cache --core {}",
        wrapper.display()
    ));
    command
        .current_dir(repository.0.path("repo"))
        .stdin(Stdio::null());
    let output = repository.leaving_no_trace(|| finish(&mut command));
    assert_eq!(output.is(2, &["tflogdiff: interrupted"]).stdout, "");
}

#[test]
fn a_pending_replacement_cancels_out_and_a_rename_gets_its_moved_block() {
    let repository = Repository::three_stacks();
    repository.edit("modules/engine/main.tf", "pg15", "pg16");
    repository.git("commit -qam pending");
    repository.edit(
        "modules/engine/main.tf",
        "resource",
        "locals { unused = 1 }\nresource",
    );
    repository.edit("stacks/logs/main.tf", "\"bucket\"", "\"store\"");
    let block = "moved {\n  from = terraform_data.bucket\n  to   = terraform_data.store\n}";
    let indented = block.replace('\n', "\n  ");
    let report = repository.upgrade("stacks/db stacks/logs");
    report.is(1, &["1 unsafe, 1 safe", "✓  stacks/db", &indented]);

    repository.write("stacks/logs/moved.tf", block);
    repository
        .upgrade("stacks/logs")
        .is(0, &["moved to a new address: 1 instance"]);
    // Against the commit before it, the replacement is new.
    repository
        .upgrade("stacks/db --base HEAD~1")
        .is(1, &["forced by triggers_replace"]);
}

#[test]
fn a_stack_that_was_broken_is_new_or_is_gone_hides_no_other() {
    let repository = Repository::three_stacks();
    repository.write(
        "stacks/logs/broken.tf",
        "output \"a\" { value = file(\"absent\") }\n",
    );
    repository.git("add .");
    repository.git("commit -qm broken");
    repository.git("rm -q stacks/logs/broken.tf");
    repository.write("stacks/new/main.tf", ENGINE);
    std::fs::remove_dir_all(repository.0.path("repo/stacks/db")).unwrap();
    repository.edit("stacks/web/main.tf", "var.size", "var.absent");

    // The folders are named as a shell would expand `stacks/*`.
    let report = repository
        .upgrade("stacks/logs stacks/new stacks/web --format json")
        .is(1, &[])
        .json();
    let answers = answers(&report);
    let starts = [
        "stacks/web unsafe: the plan now fails at terraform_data.server",
        "stacks/logs unknown: the plan fails before the upgrade",
        "stacks/db review: the stack is gone",
        "stacks/new review: terraform_data.main is now created",
    ];
    for (answer, start) in answers.iter().zip(starts) {
        assert!(answer.starts_with(start), "{answers:#?}");
    }
    assert_eq!(answers.len(), starts.len());
    repository
        .upgrade("stacks/logs")
        .is(2, &["unknown: 1 stack"]);
    // The gate needs only the plan after, so a pull request that mends a stack can pass.
    repository
        .upgrade("stacks/logs --fail-on error,delete")
        .is(0, &["gate passes"]);
}

#[test]
fn a_provider_upgrade_lists_each_deprecation_and_its_state_upgrade() {
    let strings = ["a", "b", "c"].map(|name| {
        format!("resource \"random_string\" \"{name}\" {{\n  length = 8\n  number = false\n}}\n")
    });
    let repository = Repository::with(&[("stacks/names/main.tf", &strings.concat())], "3.0.1");
    // Both sides would create this one, and only the new version gives it the attribute `numeric`.
    repository.write(
        "stacks/names/pending.tf",
        "resource \"random_string\" \"d\" { length = 4 }\n",
    );
    let to = |version: &str, more: &str| {
        let plugins = with_all_random_versions();
        repository.upgrade(&format!(
            "stacks/names --to hashicorp/random={version} {plugins} {more}"
        ))
    };
    let listed = [
        "safe: 1 stack (random 3.0.1 → 3.7.2)",
        "at main.tf:3: number = false",
        "at main.tf:7:",
        "at main.tf:11:",
        "the state of random_string goes from schema",
        "at their default (numeric",
    ];
    to("3.7.2", "").is(0, &listed);
    to("3.7", "--fail-on create,update").is(0, &["gate passes"]);
    to("3.7.2", "--fail-on warning").is(1, &["gate fails"]);
    to("3.0.1", "").is(2, &["nothing differs"]);
    to("9.9.9", "").is(2, &["not available; choose from: 3.7.2, 3.1.0, 3.0.1"]);

    // The constraint is edited, and the lock file is left as it was.
    let constraint =
        "terraform {\n required_providers {\n random = { version = \">= 3.7\" }\n}\n}\n";
    repository.git("add .");
    repository.git("commit -qm pending");
    repository.write("stacks/names/versions.tf", constraint);
    let plugins = with_all_random_versions();
    repository
        .upgrade(&format!("stacks/names {plugins}"))
        .is(0, &["random 3.0.1 → 3.7.2", "run `init -upgrade`"]);

    // Without a lock file, both sides take the newest version.
    repository.git("rm -q stacks/names/.terraform.lock.hcl");
    repository.git("commit -qm unlocked");
    repository
        .upgrade(&format!("stacks/names {plugins}"))
        .is(2, &["unknown: 1 stack", "both sides ran 3.7.2"]);
}

#[test]
fn a_core_upgrade_that_fails_gives_the_bisect_command_and_opentofu_is_safe() {
    let conditional = "variable \"key\" {\n  default = \"a\"\n  sensitive = true\n}\noutput \"o\" { value = true ? \"x\" : var.key }\n";
    let files = [
        ("stacks/marks/main.tf", conditional),
        ("stacks/logs/main.tf", HARMLESS),
    ];
    let repository = Repository::with(&files, "3.7.2");
    std::fs::create_dir(repository.0.path("bin")).unwrap();
    let tofu = installed("opentofu-1.11.5/bin/tofu");
    for (binary, name) in [
        (terraform("1.10.0"), "terraform_1.10.0"),
        (tofu, "tofu_1.11.5"),
    ] {
        std::os::unix::fs::symlink(binary, repository.0.path(&format!("bin/{name}"))).unwrap();
    }
    let bisect =
        "cd stacks/marks && tflogdiff bisect --tool terraform --good 1.9.8 --bad 1.10.0 --binaries";
    let output = repository
        .upgrade("stacks/* --to terraform=1.10.0 --binaries ../bin -- -var key=S3CR3T-value")
        .is(
            1,
            &[
                "the plan now fails at output.o: Output refers to sensitive values",
                bisect,
                "key=...",
            ],
        );
    assert!(!output.stdout.contains("S3CR3T"));
    repository
        .upgrade("stacks/logs --to opentofu=1.11.5 --binaries ../bin")
        .is(0, &["safe: 1 stack (Terraform 1.9.8 → OpenTofu 1.11.5)"]);
}

#[test]
fn bad_input_is_refused_before_any_plan() {
    let repository = Repository::with(&[("stacks/logs/main.tf", HARMLESS)], "3.7.2");
    let refusals = [
        (
            "stacks/logs",
            "nothing differs between HEAD and the working tree",
        ),
        ("stacks/logs --base absent", "git knows no commit `absent`"),
        ("stacks/absent", "no folder matches stacks/absent"),
        ("", "holds a configuration"),
        ("stacks/logs --to aws=6.0.0", "a provider's source"),
        (
            "stacks/logs --to hashicorp/absent=1.0.0 --plugin-dir .",
            "no version of hashicorp/absent",
        ),
        (
            "stacks/logs --to terraform=1.9.8 --binaries .",
            "no version of terraform",
        ),
        ("stacks/logs -- apply", "upgrade only plans"),
        (
            "stacks/logs -- -state=other.tfstate",
            "outside the scratch copy",
        ),
        ("../.tmp", "is not in a git repository"),
    ];
    for (arguments, message) in refusals {
        let output = repository.upgrade(arguments).is(2, &[message]);
        assert!(!output.stderr.contains("planning"), "{arguments}");
    }
}

#[test]
fn the_recipe_compares_a_pull_request_with_its_base_and_needs_no_baseline() {
    let repository = Repository::three_stacks();
    let recipe = || {
        let folder = |binary: &str| {
            std::path::Path::new(binary)
                .parent()
                .unwrap()
                .display()
                .to_string()
        };
        let path = [
            folder(env!("CARGO_BIN_EXE_tflogdiff")),
            folder(&terraform("1.9.8")),
            std::env::var("PATH").unwrap(),
        ];
        let mut command = Command::new(root().join("docs/recipes/gate.sh"));
        command.current_dir(repository.0.path("repo")).env_clear();
        command
            .env("PATH", path.join(":"))
            .env("HOME", repository.0.path("home"));
        finish(command.envs([
            ("STACKS", "stacks/*"),
            ("BASE", "HEAD"),
            ("FAIL_ON", "replace,delete"),
        ]))
    };
    recipe().is(0, &["3 safe", "gate passes"]);
    repository.edit("modules/engine/main.tf", "pg15", "pg16");
    recipe().is(1, &["gate fails for stacks/db"]);
    assert!(
        repository
            .0
            .read("repo/.tflogdiff/summary.md")
            .starts_with("### unsafe")
    );
    assert!(
        repository
            .0
            .read("repo/.tflogdiff/junit.xml")
            .contains("failures=\"1\"")
    );
}

#[test]
fn a_module_that_init_installs_is_planned_and_an_edit_behind_an_absolute_path_is_unknown() {
    let files = [("modules/engine/main.tf", ENGINE), ("size.auto", "")];
    let repository = Repository::with(&files, "3.7.2");
    let module = repository.0.path("repo/modules/engine");
    let call = format!("module \"engine\" {{ source = {module:?} }}\n");
    repository.write("stacks/db/main.tf", &call);
    repository.git("add .");
    repository.git("commit -qm second");
    repository.write("stacks/db/note.tf", "# A comment\n");
    repository.upgrade("stacks/db").is(0, &["safe: 1 stack"]);

    repository.write("size.auto", "size = 2\n");
    let variables = repository.0.path("repo/size.auto");
    repository
        .upgrade(&format!("stacks/db -- -var-file={}", variables.display()))
        .is(2, &["size.auto is edited"]);
    repository.edit("modules/engine/main.tf", "pg15", "pg16");
    repository.upgrade("stacks/db").is(2, &["engine is edited"]);
}
