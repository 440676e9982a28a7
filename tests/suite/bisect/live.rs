//! Tests bisects that run a binary for each version, with shell scripts standing in for Terraform.
//! The scripts record their calls, so a test can check what was run, and that nothing was run for
//! an unsafe request.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::{failed, flip};
use crate::common::{Folder, Output, finish};
use crate::logs::planning;

/// A script that stands in for Terraform. It appends each call to the file `calls` and leaves stray
/// files where it runs. It handles `version`, `init`, `plan -out` and `show` itself, and runs the
/// shell code `action` for any other command.
pub fn script(folder: &Folder, action: &str) -> String {
    let calls = folder.path("calls");
    format!(
        r#"#!/bin/sh
[ "$1" = version ] && exit 0
echo "$(basename "$0") $*" >> {}
touch litter ../modules/m/litter || exit 9
case "$*" in
  init*) grep -qs backend ./*_override.tf && echo "${{RECORD:-$LOCAL}}" > "$TF_DATA_DIR/terraform.tfstate"; exit 0;;
  *-out=*) exit 0;;
  show*) echo "${{PLAN:-$CREATES}}"; exit 0;;
esac
{action}
"#,
        calls.display()
    )
}

pub fn project(actions: &[&str]) -> Folder {
    let folder = Folder::with(&[
        (
            "repo/infra/main.tf",
            "module \"m\" { source = \"../modules/m\" }",
        ),
        ("repo/modules/m/main.tf", ""),
        ("repo/infra/terraform.tfstate", "mine"),
    ]);
    folder.write("repo/infra/good.txt", planning(""));
    folder.write("repo/infra/bad.txt", failed("quota exceeded"));
    for (minor, action) in actions.iter().enumerate() {
        let name = format!("bin/terraform_1.{minor}.0");
        folder.write(&name, script(&folder, action));
        std::fs::set_permissions(folder.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    folder
}

pub fn command(folder: &Folder, arguments: &str) -> std::process::Command {
    let mut command = folder.command(&format!(
        "bisect --cache-dir ../../cache --format json --good 1.0.0 {arguments}"
    ));
    command
        .current_dir(folder.path("repo/infra"))
        .env("HOME", folder.path("home"));
    command
        .env(
            "LOCAL",
            r#"{"backend":{"type":"local","config":{"path":null}}}"#,
        )
        .env("CREATES", r#"{"planned_values":{}}"#);
    [
        "TFENV_ROOT",
        "TFENV_CONFIG_DIR",
        "TENV_ROOT",
        "ASDF_DATA_DIR",
        "MISE_DATA_DIR",
        "XDG_DATA_HOME",
        "TF_CLI_CONFIG_FILE",
    ]
    .iter()
    .for_each(|name| _ = command.env_remove(name));
    command
}

pub fn bisect(folder: &Folder, arguments: &str) -> Output {
    finish(&mut command(folder, arguments))
}

pub const GOOD: &str = "cat good.txt";
pub const BAD: &str = "cat bad.txt; exit 1";
const HANG: &str = "head -n 5 good.txt; trap '' INT; echo $$ > \"$TMPDIR/pid\"; sleep 600";

#[test]
fn the_users_folder_stays_byte_identical() {
    let folder = project(&[GOOD, GOOD, BAD, BAD]);
    let before = folder.contents("repo");
    assert_eq!(
        flip(
            &bisect(&folder, "--bad 1.3.0 --binaries ../../bin")
                .is(0, &[])
                .json()
        ),
        json!(["1.1.0", "1.2.0", []])
    );
    assert_eq!(folder.contents("repo"), before);
    assert!(
        folder
            .read("calls")
            .starts_with("terraform_1.0.0 init\nterraform_1.0.0 plan -lock=false\n")
    );
    assert_eq!(
        folder.contents(".tmp").len(),
        1,
        "scratch copies are left behind"
    );
    bisect(&folder, "--bad 1.1.0 --binaries ../../bin").is(1, &["\"first_bad\": null"]);
}

#[test]
fn good_version_that_fails_or_is_not_found_exits_2() {
    for actions in [[BAD, GOOD, GOOD], [BAD, BAD, BAD]] {
        let folder = project(&actions);
        for _ in 0..2 {
            bisect(&folder, "--bad 1.2.0 --binaries ../../bin").is(
                2,
                &[
                    "keeping logs",
                    "the good version, 1.0.0, does not get through",
                ],
            );
        }
    }
    bisect(&project(&[GOOD]), "--bad 1.2.0 --binaries nowhere")
        .is(2, &["no version of terraform was found in nowhere"]);
}

#[test]
fn a_hung_version_is_killed_and_skipped() {
    let folder = project(&[GOOD, HANG, BAD]);
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin --timeout 2s").json()),
        json!(["1.0.0", "1.2.0", ["1.1.0"]])
    );
    let pid =
        rustix::process::Pid::from_raw(folder.read(".tmp/pid").trim().parse().unwrap()).unwrap();
    assert!(rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn an_interrupted_bisect_resumes() {
    let folder = project(&[
        GOOD,
        "[ -e \"$TMPDIR/again\" ] || { touch \"$TMPDIR/again\"; kill -INT $PPID; while sleep 0.1; do :; done; }; cat good.txt",
        BAD,
    ]);
    finish(command(&folder, "--bad 1.2.0 --binaries ../../bin").stdin(Stdio::null()))
        .is(2, &["interrupted"]);
    assert_eq!(
        flip(
            &bisect(&folder, "--bad 1.2.0 --binaries ../../bin")
                .is(0, &["resuming"])
                .json()
        ),
        json!(["1.1.0", "1.2.0", []])
    );
    assert_eq!(folder.read("calls").matches("1.0.0 plan").count(), 1);
}

#[test]
fn repeat_finds_a_version_that_fails_every_second_run() {
    let flaky =
        "if rm \"$TMPDIR/ran\"; then cat bad.txt; else touch \"$TMPDIR/ran\"; cat good.txt; fi";
    let folder = project(&[GOOD, flaky, flaky]);
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin --repeat 2").json()),
        json!(["1.0.0", "1.1.0", []])
    );
}

#[test]
fn unsafe_arguments_and_configurations_are_refused_before_terraform_runs() {
    for (configuration, arguments, message) in [
        ("", "-- apply", "add --allow-apply"),
        ("", "-- destroy", "not `destroy`"),
        ("", "-- plan -state=/x", "outside the scratch copy"),
        ("", "-- plan --state /x", "outside the scratch copy"),
        ("", "-- plan -json-into=/x", "outside the scratch copy"),
        ("", "-- plan -lock", "could lock state"),
        (
            "",
            "-- plan -write-to=/x",
            "-write-to is not a flag that tflogdiff knows",
        ),
        (
            "",
            "--allow-apply -- apply -new",
            "-new is not a flag that tflogdiff knows",
        ),
        (
            "",
            "--allow-apply -- apply -var a=1 plan.out",
            "A saved plan",
        ),
        (
            "",
            "--allow-apply --init-arg=--backend-config=path=/x",
            "-backend-config chooses the state",
        ),
        ("terraform {\n backend \"s3\" {\n", "", "more.tf, line"),
        ("terraform {\n cloud {}\n}", "", "runs remotely"),
        (
            "terraform {\n backend \"remote\" {}\n}",
            "",
            "runs remotely",
        ),
        (
            "terraform {\n backend \"s3\" {}\n}",
            "--allow-apply",
            "needs a local backend",
        ),
        (
            "resource \"a\" \"b\" {\n lifecycle {\n prevent_destroy = true\n }\n}",
            "--allow-apply",
            "a.b has prevent_destroy",
        ),
        ("import {\n id = 1\n}", "--allow-apply", "import block"),
    ] {
        let folder = project(&[GOOD, BAD]);
        folder.write("repo/infra/more.tf", configuration);
        bisect(
            &folder,
            &format!("--bad 1.1.0 --binaries ../../bin {arguments}"),
        )
        .is(2, &[message]);
        assert!(!folder.path("calls").exists());
    }
}

#[test]
fn apply_starts_from_empty_state_and_keeps_the_state_if_destroy_fails() {
    let applying = |destroy: u8| {
        format!(
            "[ \"$1\" = destroy ] && exit {destroy}\n[ -e terraform.tfstate ] && exit 9\necho '\"managed\"' > terraform.tfstate; cat good.txt"
        )
    };
    let folder = project(&[&applying(0), &applying(1)]);
    let output = bisect(
        &folder,
        "--bad 1.1.0 --binaries ../../bin --allow-apply -- apply -var a=1",
    )
    .is(2, &["1.1.0 could not destroy"]);
    assert!(
        folder
            .read("calls")
            .contains("terraform_1.0.0 apply -auto-approve -var a=1\nterraform_1.0.0 destroy -auto-approve -var a=1\n")
    );
    let kept = output
        .stderr
        .split("kept in ")
        .nth(1)
        .unwrap()
        .split(';')
        .next()
        .unwrap();
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "\"managed\"\n");
}

#[test]
fn finds_binaries_installed_by_tfenv_tenv_asdf_and_mise() {
    let folder = project(&[GOOD, GOOD, BAD, BAD]);
    let places = [
        ".tfenv/versions/1.0.0",
        ".tenv/Terraform/1.1.0",
        ".asdf/installs/terraform/1.2.0/bin",
        ".local/share/mise/installs/terraform/1.3.0",
    ];
    for (minor, place) in places.iter().enumerate() {
        std::fs::create_dir_all(folder.path(&format!("home/{place}"))).unwrap();
        std::fs::rename(
            folder.path(&format!("bin/terraform_1.{minor}.0")),
            folder.path(&format!("home/{place}/terraform")),
        )
        .unwrap();
    }
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.3.0 --offline").json()),
        json!(["1.1.0", "1.2.0", []])
    );
}

#[test]
fn finds_mise_binaries_through_xdg_data_home_and_mise_installs_dir() {
    for (variable, below) in [
        ("XDG_DATA_HOME", "mise/installs/terraform"),
        ("MISE_INSTALLS_DIR", "terraform"),
    ] {
        let folder = project(&[GOOD, BAD]);
        std::fs::create_dir_all(folder.path(&format!("data/{below}")).parent().unwrap()).unwrap();
        std::fs::rename(folder.path("bin"), folder.path(&format!("data/{below}"))).unwrap();
        finish(command(&folder, "--bad 1.1.0 --offline").env(variable, folder.path("data")))
            .is(0, &[]);
    }
}

#[test]
fn unsafe_tf_cli_args_and_tf_workspace_are_refused_before_terraform_runs() {
    for (variable, value, message) in [
        (
            "TF_CLI_ARGS",
            "-state=/x",
            "-state in TF_CLI_ARGS could touch",
        ),
        (
            "TF_CLI_ARGS_init",
            "-backend-config path=/x",
            "-backend-config in TF_CLI_ARGS_init chooses the state",
        ),
        (
            "TF_CLI_ARGS_apply",
            "plan.out",
            "TF_CLI_ARGS_apply holds a word that is no flag",
        ),
        (
            "TF_CLI_ARGS_plan",
            "-var password=hunter2",
            "-var in TF_CLI_ARGS_plan is not given to apply",
        ),
        (
            "TF_CLI_ARGS_plan",
            "-target=a.b",
            "-target in TF_CLI_ARGS_plan is not given to apply",
        ),
        (
            "TF_CLI_ARGS_destroy",
            "-target=a.b",
            "-target in TF_CLI_ARGS_destroy would keep",
        ),
        ("TF_WORKSPACE", "../../x", "not a workspace's name"),
    ] {
        let folder = project(&[GOOD, BAD]);
        let output = finish(
            command(&folder, "--bad 1.1.0 --binaries ../../bin --allow-apply").env(variable, value),
        );
        assert!(
            !output.is(2, &[message]).stderr.contains("hunter2") && !folder.path("calls").exists()
        );
    }
}

#[test]
fn apply_is_refused_for_another_backend_an_import_or_an_unreadable_plan() {
    let import = r#"{"planned_values":{},"resource_changes":[{"type":"a","name":"b","change":{"importing":{}}}]}"#;
    for (variable, value, message) in [
        (
            "RECORD",
            r#"{"backend":{"type":"local","config":{"path":"/x"}}}"#,
            "another path",
        ),
        ("RECORD", r#"{"backend":{"type":"s3"}}"#, "the s3 backend"),
        ("RECORD", r#"{"state_store":{}}"#, "the unknown backend"),
        ("PLAN", import, "would import a.b"),
        ("PLAN", "no plan", "could not read its plan"),
    ] {
        let folder = project(&[GOOD, BAD]);
        finish(
            command(&folder, "--bad 1.1.0 --binaries ../../bin --allow-apply").env(variable, value),
        )
        .is(2, &[message]);
        assert!(!folder.read("calls").contains(" apply"));
        assert_eq!(
            folder.contents("cache/bisect/applied").len(),
            1,
            "a copy is left behind"
        );
    }
}

#[test]
fn warns_of_resources_left_by_a_killed_apply_until_its_folder_is_deleted() {
    let folder = project(&[
        "[ -e \"$TMPDIR/again\" ] || { touch \"$TMPDIR/again\"; kill -KILL $PPID; }; cat good.txt",
        BAD,
    ]);
    let arguments = "--bad 1.1.0 --binaries ../../bin --allow-apply";
    assert_eq!(
        command(&folder, arguments).output().unwrap().status.code(),
        None
    );
    let output = bisect(&folder, arguments).is(
        0,
        &[
            "resuming",
            "an earlier bisect of 1.0.0 may have left real resources",
        ],
    );
    std::fs::remove_dir_all(
        output
            .stderr
            .split("then delete ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap(),
    )
    .unwrap();
    assert!(!bisect(&folder, arguments).stderr.contains("earlier bisect"));
}

#[test]
fn interrupted_apply_is_followed_by_destroy() {
    let folder = project(&[
        "[ \"$1\" = destroy ] && exit 0; kill -INT $PPID; while sleep 0.1; do :; done",
        BAD,
    ]);
    bisect(&folder, "--bad 1.1.0 --binaries ../../bin --allow-apply").is(2, &["interrupted"]);
    assert!(
        folder
            .read("calls")
            .ends_with("terraform_1.0.0 destroy -auto-approve\n")
    );
}

#[test]
fn a_binary_that_cannot_start_is_skipped() {
    let folder = project(&[GOOD, GOOD, BAD]);
    std::fs::set_permissions(
        folder.path("bin/terraform_1.1.0"),
        PermissionsExt::from_mode(0o644),
    )
    .unwrap();
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin").json()),
        json!(["1.0.0", "1.2.0", ["1.1.0"]])
    );
}
