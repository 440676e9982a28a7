//! Tests the CI gate with real Terraform and Terragrunt. The tests save a baseline with
//! `docs/recipes/gate.sh`, edit the stacks, and check which edits fail the gate.

use std::process::Command;

use crate::common::{Folder, Output, finish, root};
use crate::{installed, terraform};

const KINDS: [&str; 6] = ["error", "drift", "create", "update", "replace", "delete"];
const ITEMS: &str =
    "resource \"terraform_data\" \"item\" {\n  count = 2\n  input = count.index\n}\n";
const FILE: &str =
    "resource \"local_file\" \"note\" {\n  filename = \"note.txt\"\n  content = \"hello\"\n}\n";

/// Creates and applies the stacks `s0`, `s1` and so on. `s0` manages a local file, so that a test
/// can cause drift by editing it.
fn applied(count: usize) -> Folder {
    let (folder, plugins) = (
        Folder::with(&[]),
        installed("terraform-provider-local/plugins"),
    );
    for number in 0..count {
        folder.write(
            &format!("stacks/s{number}/main.tf"),
            if number == 0 { FILE } else { ITEMS },
        );
        for arguments in [
            ["init", &format!("-plugin-dir={plugins}")],
            ["apply", "-auto-approve"],
        ] {
            let mut command = Command::new(terraform("1.13.5"));
            command
                .args(arguments)
                .current_dir(folder.path(&format!("stacks/s{number}")))
                .env("CHECKPOINT_DISABLE", "1");
            finish(&mut command).is(0, &[]);
        }
    }
    folder
}

fn gate(folder: &Folder, environment: &[(&str, &str)]) -> Output {
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_tflogdiff"))
        .parent()
        .unwrap()
        .display();
    let mut command = Command::new(root().join("docs/recipes/gate.sh"));
    command
        .current_dir(folder.path(""))
        .env_clear()
        .env("CHECKPOINT_DISABLE", "1")
        .env("STACKS", "stacks/*");
    command.env("PATH", format!("{binary}:/usr/bin:/bin"));
    finish(
        command
            .env("STACK_COMMAND", format!("{} plan", terraform("1.13.5")))
            .envs(environment.iter().copied()),
    )
}

/// Plans all ten stacks, and returns each `--fail-on` kind that fails them against the baseline.
fn failing_kinds(folder: &Folder) -> Vec<&'static str> {
    for number in 0..10 {
        folder.run(&format!(
            "record -o today/stacks/s{number}.log -- {} -chdir=stacks/s{number} plan",
            terraform("1.13.5")
        ));
    }
    let codes = KINDS.map(|kind| {
        (
            kind,
            folder
                .run(&format!(".tflogdiff/baseline today --fail-on {kind}"))
                .code,
        )
    });
    // After a failed plan, every kind but `error` is undecided and exits with 2.
    let has_failed = codes[0] == ("error", 1);
    for (kind, code) in &codes[1..] {
        assert_eq!(*code == 2, has_failed, "{kind}: {codes:?}");
    }
    codes
        .into_iter()
        .filter(|(_, code)| *code == 1)
        .map(|(kind, _)| kind)
        .collect()
}

#[test]
fn among_ten_stacks_a_drift_a_delete_and_an_error_fail_the_gate_and_a_move_does_not() {
    let folder = applied(10);
    gate(&folder, &[("SAVE", "true")]).is(0, &["10 the same"]);
    assert_eq!(failing_kinds(&folder), [""; 0]);

    let moved = ITEMS.replace("item", "renamed")
        + "moved {\n  from = terraform_data.item\n  to = terraform_data.renamed\n}\n";
    let failing = ITEMS.replace("input = count.index", "input = file(\"absent\")");
    let edits: [(&str, &str, &[&str]); 4] = [
        ("s0/note.txt", "edited by hand", &["drift", "create"]),
        ("s3/main.tf", &ITEMS.replace("= 2", "= 1"), &["delete"]),
        ("s5/main.tf", &moved, &[]),
        ("s8/main.tf", &failing, &["error"]),
    ];
    for (file, text, kinds) in edits {
        let (file, stack) = (format!("stacks/{file}"), &file[..2]);
        let before = folder.read(&file);
        folder.write(&file, text);
        assert_eq!(failing_kinds(&folder), kinds, "{file}");
        folder.run(".tflogdiff/baseline today").is(
            1,
            &["1 different, 9 the same", &format!("✗  stacks/{stack}")],
        );
        folder.write(&file, before);
    }

    edits
        .iter()
        .for_each(|(file, text, _)| folder.write(&format!("stacks/{file}"), text));
    let pull_request = [
        ("FAIL_ON", "error,delete"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ];
    gate(&folder, &pull_request).is(1, &["2 stacks fail", "delete terraform_data.item[1]"]);
    assert!(folder.read("summary").starts_with("### fails"));

    let last_good = folder.read(".tflogdiff/baseline/stacks/s8.snap");
    gate(&folder, &[("SAVE", "true")]).is(1, &["1 stack fails"]);
    assert_eq!(folder.read(".tflogdiff/baseline/stacks/s8.snap"), last_good);
}

/// Runs Terraform in a stack, as the user's own job would.
fn own_command(folder: &Folder, stack: &str, arguments: &[&str]) -> Command {
    let mut command = Command::new(terraform("1.13.5"));
    command
        .args(arguments)
        .current_dir(folder.path(stack))
        .env("CHECKPOINT_DISABLE", "1");
    command
}

fn apply(folder: &Folder, stack: &str) {
    finish(&mut own_command(folder, stack, &["apply", "-auto-approve"])).is(0, &[]);
}

const PULL_REQUEST: (&str, &str) = ("FAIL_ON", "error,replace,delete");

#[test]
fn second_replacement_fails_with_a_baseline_from_before_or_after_the_first() {
    let folder = Folder::with(&[]);
    let choose = |version: &str| {
        let text = format!(
            "resource \"terraform_data\" \"db\" {{\n  triggers_replace = \"{version}\"\n}}\n"
        );
        folder.write("stacks/db/main.tf", text);
    };
    choose("v1");
    apply(&folder, "stacks/db");
    choose("v2");
    gate(&folder, &[("SAVE", "true")]).is(0, &[]);
    apply(&folder, "stacks/db");
    choose("v3");
    gate(&folder, &[PULL_REQUEST]).is(1, &["replace terraform_data.db"]);

    choose("v2");
    gate(&folder, &[("SAVE", "true")]).is(0, &[]);
    choose("v3");
    gate(&folder, &[PULL_REQUEST]).is(1, &["replace terraform_data.db"]);
}

#[test]
fn a_delete_in_a_dot_folder_fails_and_a_readme_beside_the_stacks_does_not() {
    let folder = applied(1);
    folder.write("stacks/README.md", "Our stacks");
    folder.write(".infra/net/main.tf", ITEMS);
    apply(&folder, ".infra/net");
    let stacks = ("STACKS", "stacks/* .infra/*");
    gate(&folder, &[stacks, ("SAVE", "true")]).is(0, &["2 the same"]);
    gate(&folder, &[stacks, PULL_REQUEST]).is(0, &["2 the same"]);
    folder.write(".infra/net/main.tf", ITEMS.replace("= 2", "= 1"));
    gate(&folder, &[stacks, PULL_REQUEST]).is(1, &["✗  .infra/net"]);
}

#[test]
fn the_gate_plans_while_an_apply_holds_the_state_lock() {
    let waiting = "resource \"terraform_data\" \"slow\" {\n  provisioner \"local-exec\" {\n    command = \"touch held; for i in $(seq 1200); do test -e release && break; sleep 0.1; done\"\n  }\n}\n";
    let folder = Folder::with(&[("stacks/a/main.tf", waiting)]);
    gate(&folder, &[("SAVE", "true")]).is(0, &[]);
    let mut applying = own_command(&folder, "stacks/a", &["apply", "-auto-approve"])
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    while !folder.path("stacks/a/held").exists() {
        assert_eq!(applying.try_wait().unwrap(), None);
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let locking = finish(&mut own_command(&folder, "stacks/a", &["plan"]));
    let gated = gate(&folder, &[("FAIL_ON", "error")]);
    folder.write("stacks/a/release", "");
    assert!(applying.wait().unwrap().success());
    locking.is(1, &["Error acquiring the state lock"]);
    gated.is(0, &["passes"]);
}

#[test]
fn terragrunt_units_pass_the_gate_until_one_of_them_deletes() {
    let folder = Folder::with(&[]);
    for unit in ["live/one", "live/two"] {
        folder.write(&format!("{unit}/terragrunt.hcl"), "");
        folder.write(&format!("{unit}/main.tf"), ITEMS);
    }
    let terragrunt = installed("terragrunt-1.0.6/bin/terragrunt");
    let run_all = format!("{terragrunt} run --all --non-interactive --");
    let (program, home) = (terraform("1.13.5"), folder.path("").display().to_string());
    let mut applying = Command::new("sh");
    applying.args(["-c", &format!("{run_all} apply")]);
    applying
        .env("TG_TF_PATH", &program)
        .env("CHECKPOINT_DISABLE", "1");
    finish(applying.current_dir(folder.path("live"))).is(0, &[]);

    let plan = format!("{run_all} plan");
    folder.write("live/plan.sh", &plan);
    let with = |command: &str, setting| {
        let environment = [
            ("STACKS", "live"),
            ("STACK_COMMAND", command),
            ("TG_TF_PATH", &program),
            ("HOME", &home),
            setting,
        ];
        gate(&folder, &environment)
    };
    with(&plan, ("SAVE", "true")).is(0, &["1 the same"]);
    with(&plan, PULL_REQUEST).is(0, &["1 the same"]);
    with("sh plan.sh", PULL_REQUEST).is(0, &["1 the same"]);
    folder.write("live/two/main.tf", ITEMS.replace("= 2", "= 1"));
    with(&plan, PULL_REQUEST).is(1, &["delete terraform_data.item[1]"]);
}
