//! Tests `bisect` with real Terraform, OpenTofu and provider releases. Every bisect checks that the
//! user's files are unchanged afterwards. Tests that apply use a resource that records its own
//! creation and destruction, to check that nothing is left behind.

use serde_json::json;

use crate::common::{Folder, Output, finish, root};
use crate::{RANDOM, installed, plugins, terraform};

/// A resource that appends `+NAME` to the file `world` when it is created, and `-NAME` when it is
/// destroyed.
pub const THING: &str = r#"
variable "world" {}
variable "account" { default = "prod" }

resource "terraform_data" "thing" {
  input = { world = var.world, name = "${var.account}-${terraform.workspace}" }
  provisioner "local-exec" {
    command = "echo +${self.input.name} >> ${self.input.world}"
  }
  provisioner "local-exec" {
    when    = destroy
    command = "echo -${self.input.name} >> ${self.input.world}"
  }
}
"#;

const MINE: &str = "resource \"terraform_data\" \"mine\" {}\n";
const TWO: &str = "--good 1.9.8 --bad 1.15.5 --binaries ../../bin";

/// The user's files are under `user`, and the configuration is `user/infra`.
struct Project(Folder);

impl Project {
    fn with(files: &[(&str, &str)]) -> Project {
        let folder = Folder::with(&[("world", ""), ("terraformrc", "")]);
        for (name, text) in files {
            folder.write(
                &format!("user/infra/{name}"),
                text.replace("USER", &folder.path("user").to_string_lossy()),
            );
        }
        let project = Project(folder);
        ["1.9.8", "1.15.5"]
            .iter()
            .for_each(|version| project.offer(version, &terraform(version)));
        project
    }

    fn offer(&self, version: &str, binary: &str) {
        std::fs::create_dir_all(self.0.path("bin")).unwrap();
        std::os::unix::fs::symlink(binary, self.0.path(&format!("bin/{version}"))).unwrap();
    }

    fn prepare(&self, command: &mut std::process::Command, environment: &[(&str, &str)]) {
        command
            .current_dir(self.0.path("user/infra"))
            .envs(environment.iter().copied());
        command
            .env("TF_VAR_world", self.0.path("world"))
            .env("TF_CLI_CONFIG_FILE", self.0.path("terraformrc"));
    }

    /// Runs Terraform commands as the user would have before the bisect, then empties `world`.
    fn terraform(&self, commands: &[&str], environment: &[(&str, &str)]) {
        for words in commands {
            let mut command = std::process::Command::new(terraform("1.9.8"));
            self.prepare(
                command
                    .args(words.split(' '))
                    .env("CHECKPOINT_DISABLE", "1"),
                environment,
            );
            finish(&mut command).is(0, &[]);
        }
        self.0.write("world", "");
    }

    fn bisect(&self, arguments: &str, environment: &[(&str, &str)]) -> Output {
        let before = self.0.contents("user");
        let mut command = self
            .0
            .command(&format!("bisect --cache-dir ../../cache {arguments}"));
        self.prepare(&mut command, environment);
        let output = finish(&mut command);
        assert!(
            self.0.contents("user") == before,
            "the user's files have changed:\n{}",
            output.stderr
        );
        output
    }

    #[track_caller]
    fn created_and_destroyed(&self, name: &str, times: usize) {
        assert_eq!(
            self.0.read("world"),
            format!("+{name}\n-{name}\n").repeat(times)
        );
        assert!(
            self.0.contents("cache/bisect/applied").len() <= 1,
            "a scratch copy is left behind"
        );
    }

    /// A snapshot of the log that the bisect recorded for `version`.
    fn shown(&self, version: &str) -> String {
        let logs = self.0.contents("cache");
        let (log, _) = logs
            .iter()
            .find(|(path, _)| path.ends_with(format!("{version}.log.gz")))
            .unwrap();
        self.0
            .run(&format!("snapshot save shown.snap {}", log.display()))
            .is(0, &[]);
        self.0.read("shown.snap")
    }
}

/// A project whose state holds a resource that the configuration no longer has. An apply against
/// that state would destroy the resource, and so change the user's files.
fn with_own_state(backend: &str) -> Project {
    let project = Project::with(&[
        ("main.tf", THING),
        ("backend.tf", backend),
        ("mine.tf", MINE),
    ]);
    project.terraform(&["init", "apply -auto-approve"], &[]);
    std::fs::remove_file(project.0.path("user/infra/mine.tf")).unwrap();
    project
}

const BACKEND: &str =
    "terraform {\n  backend \"local\" {\n    path = \"USER/real.tfstate\"\n  }\n}\n";

#[test]
fn apply_overrides_a_backend_that_stands_between_strings_with_comment_marks() {
    let project = with_own_state(&format!(
        "locals {{\n  a = <<EOT\nrm -rf /var/cache/*\nEOT\n}}\n{BACKEND}locals {{\n  b = \"*/5 * * * *\"\n}}\n"
    ));
    project
        .bisect(&format!("{TWO} --allow-apply"), &[])
        .is(1, &["No difference"]);
    project.created_and_destroyed("prod-default", 2);
}

#[test]
fn apply_leaves_the_users_state_alone_despite_their_own_override_file() {
    let project = with_own_state(BACKEND);
    project.0.write(
        "user/infra/zzzz_override.tf",
        project.0.read("user/infra/backend.tf"),
    );
    project
        .bisect(&format!("{TWO} --allow-apply"), &[])
        .is(1, &["No difference"]);
    project.created_and_destroyed("prod-default", 2);
}

#[test]
fn apply_refuses_backend_config_and_a_saved_plan() {
    let project = with_own_state(BACKEND);
    project.terraform(&["plan -out=plan.out"], &[]);
    let back = format!(
        "--init-arg=--backend-config=path={}",
        project.0.path("user/real.tfstate").display()
    );
    project
        .bisect(&format!("{TWO} --allow-apply {back}"), &[])
        .is(2, &["-backend-config chooses the state"]);
    project
        .bisect(&format!("{TWO} --allow-apply -- apply plan.out"), &[])
        .is(2, &["A saved plan"]);
    project.created_and_destroyed("", 0);
}

#[test]
fn plan_reads_the_users_state_with_a_default_absolute_or_relative_path() {
    let names = "variable \"cloud\" { default = 1 }\noutput \"backend_url\" { value = 1 }\n";
    for backend in [names, BACKEND, &BACKEND.replace("USER", "..")] {
        let project = with_own_state(backend);
        project.bisect(TWO, &[]).is(1, &["No difference"]);
        let shown = project.shown("1.15.5");
        assert!(
            shown.contains("terraform_data.mine")
                && shown.contains("delete")
                && !shown.contains("create"),
            "{shown}"
        );
    }
}

#[test]
fn plan_uses_the_workspace_selected_in_tf_data_dir() {
    let (project, environment) = (
        Project::with(&[("main.tf", THING)]),
        [("TF_DATA_DIR", "../data")],
    );
    project.terraform(
        &["workspace new stage", "apply -auto-approve"],
        &environment,
    );
    project.bisect(TWO, &environment).is(1, &["No difference"]);
    assert!(!project.shown("1.15.5").contains("create"));
}

#[test]
fn apply_and_destroy_use_the_given_variables_and_workspace() {
    let files = [("main.tf", THING), ("test.tfvars", "account = \"test\"\n")];
    for (variable, value, name) in [
        ("TF_CLI_ARGS_apply", "-var-file=test.tfvars", "test-default"),
        ("TF_WORKSPACE", "sandbox", "prod-sandbox"),
    ] {
        let project = Project::with(&files);
        project
            .bisect(&format!("{TWO} --allow-apply"), &[(variable, value)])
            .is(1, &["No difference"]);
        project.created_and_destroyed(name, 2);
    }
    let project = Project::with(&[("main.tf", &THING.replace("{ default = \"prod\" }", "{}"))]);
    project
        .bisect(
            &format!("{TWO} --allow-apply -- apply --var account=test"),
            &[],
        )
        .is(1, &["No difference"]);
    project.created_and_destroyed("test-default", 2);
}

#[test]
fn opentofu_applies_and_destroys_with_encryption_and_variables_needed_at_init() {
    let settings = r#"
variable "phrase" {}
variable "place" {}
module "m" { source = var.place }
terraform {
  encryption {
    key_provider "pbkdf2" "key" { passphrase = var.phrase }
    method "aes_gcm" "aes" { keys = key_provider.pbkdf2.key }
    state { method = method.aes_gcm.aes }
    plan { method = method.aes_gcm.aes }
  }
}
"#;
    let project = Project::with(&[
        ("main.tf", THING),
        ("settings.tofu", settings),
        ("m/main.tf", ""),
    ]);
    ["1.9.1", "1.11.5"]
        .iter()
        .for_each(|it| project.offer(it, &installed(&format!("opentofu-{it}/bin/tofu"))));
    std::fs::remove_file(project.0.path("bin/1.9.8")).unwrap();
    let arguments = "--tool opentofu --good 1.9.1 --bad 1.11.5 --binaries ../../bin --allow-apply";
    project
        .bisect(
            &format!("{arguments} -- -var phrase=correct-horse-battery -var place=./m"),
            &[],
        )
        .is(1, &["No difference"]);
    project.created_and_destroyed("prod-default", 2);
}

#[test]
fn versions_before_1_0_plan_and_apply_without_touching_the_users_state() {
    let project = Project::with(&[
        ("backend.tf", BACKEND),
        ("main.tf", "output \"a\" {\n  value = \"b\"\n}\n"),
    ]);
    ["0.11.14", "0.12.31", "0.13.7"]
        .iter()
        .for_each(|version| project.offer(version, &terraform(version)));
    for ends in ["--good 0.11 --bad 0.13", "--good 0.12 --bad 0.13"] {
        project
            .bisect(&format!("{ends} --binaries ../../bin"), &[])
            .is(1, &["No difference"]);
        project
            .bisect(&format!("{ends} --binaries ../../bin --allow-apply"), &[])
            .is(1, &["No difference"]);
    }
}

#[test]
fn failed_destroy_keeps_a_state_that_the_user_can_destroy() {
    let project = Project::with(&[(
        "main.tf",
        &THING.replace("echo -", "test -z \\\"$STUCK\\\" && echo -"),
    )]);
    let output = project.bisect(
        &format!("{TWO} --allow-apply"),
        &[("STUCK", "1"), ("TF_WORKSPACE", "sandbox")],
    );
    let said = output.is(2, &["1.9.8 could not destroy"]).stderr;
    assert!(said.contains("TF_DATA_DIR=.terraform TF_WORKSPACE=sandbox"));
    let kept = said
        .split("same variables in ")
        .nth(1)
        .unwrap()
        .split(',')
        .next()
        .unwrap();
    project.terraform(&[&format!("-chdir={kept} plan -destroy -out=last")], &[]);
    finish(
        std::process::Command::new(terraform("1.9.8"))
            .args([&format!("-chdir={kept}"), "apply", "last"])
            .env("CHECKPOINT_DISABLE", "1"),
    )
    .is(0, &[]);
    assert_eq!(project.0.read("world"), "-prod-sandbox\n");
}

#[test]
fn version_that_fails_init_or_is_mislabelled_exits_2() {
    let project = Project::with(&[(
        "main.tf",
        "terraform {\n  required_version = \"< 1.15\"\n}\n",
    )]);
    project.bisect(TWO, &[]).is(
        2,
        &["cannot try 1.15.5: it could not be initialized: Unsupported Terraform Core"],
    );
    project.offer("1.10.0", &terraform("1.5.7"));
    project
        .bisect("--good 1.9 --bad 1.10 --binaries ../../bin", &[])
        .is(2, &["is really version 1.5.7"]);
}

fn of_random(core: &str) -> String {
    let folders = ["3.0.1", "3.1.0", "3.4.3", "3.7.2"]
        .map(|version| format!("--plugin-dir {}", plugins(version)));
    format!(
        "--provider HashiCorp/random --good 3.0.1 --bad 3.7.2 --core {core} {}",
        folders.join(" ")
    )
}

const RANDOM_FLIPS: &[&str] = &[
    "between hashicorp/random 3.1.0 (good) and 3.4.3 (bad)",
    "random_string.suffix",
];

#[test]
fn provider_bisect_overrides_version_constraints_in_every_module_and_local_name() {
    let requiring = |name: &str, more: &str| {
        format!(
            "terraform {{\n required_providers {{\n {name} = {{\n source = \"hashicorp/random\"\n version = \"~> 3.0.0\"\n{more}}}\n}}\n}}\n"
        )
    };
    let root = requiring("dice", "")
        + "module \"m\" {\n source = \"./m\"\n providers = { random = dice, random.other = dice }\n}\n";
    let child = requiring("random", "configuration_aliases = [random.other]\n") + RANDOM;
    let project = Project::with(&[("main.tf", &root), ("m/main.tf", &child)]);
    project.terraform(&[&format!("init -plugin-dir={}", plugins("3.0.1"))], &[]);
    project
        .bisect(&of_random(&terraform("1.9.8")), &[])
        .is(0, RANDOM_FLIPS);
}

#[test]
fn provider_bisect_refuses_reattached_providers_and_dev_overrides() {
    let project = Project::with(&[("main.tf", RANDOM)]);
    let attached = [(
        "TF_REATTACH_PROVIDERS",
        r#"{"registry.terraform.io/hashicorp/random":{}}"#,
    )];
    project
        .bisect(&of_random(&terraform("1.9.8")), &attached)
        .is(2, &["TF_REATTACH_PROVIDERS"]);

    let build = format!(
        "{}/registry.terraform.io/hashicorp/random/3.7.2/linux_amd64",
        plugins("3.7.2")
    );
    let overrides = format!(
        "provider_installation {{\n dev_overrides {{\n \"hashicorp/random\" = \"{build}\"\n }}\n}}\n"
    );
    project.0.write("terraformrc", overrides);
    project
        .bisect(&of_random(&terraform("1.9.8")), &[])
        .is(2, &["3.0.1 was installed, but", "dev_overrides"]);
}

#[test]
fn version_manager_shim_runs_the_same_terraform_as_in_the_users_folder_or_exits_2() {
    let project = Project::with(&[
        ("main.tf", RANDOM),
        ("../.terraform-version", ""),
        ("../.unknown-version", ""),
    ]);
    for (file, code, said) in [
        (".terraform-version", 0, RANDOM_FLIPS),
        (".unknown-version", 2, &["1.15.5 in your folder"]),
    ] {
        let (new, old) = (terraform("1.15.5"), terraform("1.5.7"));
        project.0.write(
            "shim",
            format!("#!/bin/sh\n[ -e ../{file} ] && exec {new} \"$@\"\nexec {old} \"$@\"\n"),
        );
        std::fs::set_permissions(
            project.0.path("shim"),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
        project.bisect(&of_random("../../shim"), &[]).is(code, said);
        assert!(code != 0 || project.shown("3.7.2").contains("1.15.5"));
    }
}

#[test]
fn finds_the_first_bad_terraform_version_with_plan_and_with_apply() {
    let project = Project::with(&[]);
    let source = root().join("corpus/series/core-sensitive-conditional/config");
    for entry in walkdir::WalkDir::new(&source)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let name = format!(
            "user/infra/{}",
            entry.path().strip_prefix(&source).unwrap().display()
        );
        project.0.write(&name, std::fs::read(entry.path()).unwrap());
    }
    ["1.5.7", "1.7.5", "1.8.5", "1.10.0", "1.11.2", "1.13.5"]
        .iter()
        .for_each(|it| project.offer(it, &terraform(it)));
    for mode in ["", "--allow-apply"] {
        let arguments = format!(
            "--good 1.5.7 --bad 1.13.5 --binaries ../../bin --plugin-dir {}",
            plugins("3.7.2")
        );
        let result = project
            .bisect(&format!("{arguments} --format json {mode}"), &[])
            .is(0, &[])
            .json();
        assert_eq!(
            json!([
                result["last_good"],
                result["first_bad"],
                result["report"]["divergence"]["vertex"]
            ]),
            json!(["1.9.8", "1.10.0", "output.admin_contact"])
        );
    }
}

#[test]
fn partial_backend_is_refused_until_init_arg_completes_it() {
    let project = Project::with(&[
        ("main.tf", THING),
        ("backend.tf", "terraform {\n  backend \"local\" {}\n}\n"),
    ]);
    project.terraform(
        &[
            "init -backend-config=path=prod.tfstate",
            "apply -auto-approve",
        ],
        &[],
    );
    project
        .bisect(TWO, &[])
        .is(2, &["another `path`", "--init-arg"]);
    project
        .bisect(
            &format!("{TWO} --init-arg=-backend-config=path=prod.tfstate"),
            &[],
        )
        .is(1, &["No difference"]);
    assert!(!project.shown("1.15.5").contains("create"));
}

#[test]
fn new_workspace_and_symlinked_module_leave_the_users_files_unchanged() {
    let project = Project::with(&[
        ("backend.tf", &BACKEND.replace("path", "workspace_dir")),
        ("main.tf", "module \"app\" { source = \"./app\" }"),
        (
            "../shared/app/main.tf",
            "module \"common\" { source = \"../common\" }",
        ),
        (
            "../shared/common/main.tf",
            "output \"a\" { value = file(\"${path.module}/node_modules/a\") }",
        ),
        ("../shared/common/node_modules/a", ""),
    ]);
    std::os::unix::fs::symlink("../shared/app", project.0.path("user/infra/app")).unwrap();
    project
        .bisect(TWO, &[("TF_WORKSPACE", "stage")])
        .is(1, &["No difference"]);
}
