//! Tests `triage` on flaky applies with real Terraform and OpenTofu. Each configuration has one
//! race between provisioners, and a sleep makes every third run lose it. Four unrelated resources
//! sleep for random times, and must not be blamed.

use crate::common::{Folder, finish};
use crate::{installed, terraform};

const RUNS: usize = 21;

/// Applies the steps `RUNS` times and returns the first explanation from `triage`, as
/// "KIND: REMEDY". Each step is a name, the step that it depends on, and a script. `$RACE` is
/// `unlucky` in every third run, and `lucky` in the others.
fn explanation(program: &str, steps: &[(&str, &str, &str)], [lucky, unlucky]: [&str; 2]) -> String {
    let bystanders = ["a", "b", "c", "d"].map(|name| (name, "", format!("sleep 0.$SLEEP_{name}")));
    let steps = steps
        .iter()
        .map(|(name, after, script)| (*name, *after, (*script).to_owned()))
        .chain(bystanders);
    let block = |(name, after, script): (&str, &str, String)| {
        let after = if after.is_empty() {
            String::new()
        } else {
            format!("terraform_data.{after}")
        };
        format!(
            "resource \"terraform_data\" \"{name}\" {{\n depends_on = [{after}]\n provisioner \"local-exec\" {{\n command = {script:?}\n}}\n}}\n"
        )
    };
    let (configuration, logs) = (steps.map(block).collect::<String>(), Folder::with(&[]));
    let mut random = fastrand::Rng::with_seed(1);
    for run in 0..RUNS {
        let (folder, is_unlucky) = (Folder::with(&[("main.tf", &configuration)]), run % 3 == 0);
        let log = logs.path(&format!("runs/{run}.log"));
        std::fs::create_dir_all(logs.path("runs")).unwrap();
        let mut record = folder.command(&format!(
            "record -o {} -- {program} apply -auto-approve",
            log.display()
        ));
        record.envs(
            ["a", "b", "c", "d"]
                .map(|name| (format!("SLEEP_{name}"), random.u8(0..10).to_string())),
        );
        finish(record.env("RACE", if is_unlucky { unlucky } else { lucky }))
            .is(i32::from(is_unlucky), &[]);
    }
    let result = logs.run("triage runs --format json").is(1, &[]).json();
    let text = |pointer: &str| {
        result
            .pointer(pointer)
            .and_then(|it| it.as_str())
            .unwrap_or_else(|| panic!("{result}"))
    };
    assert_eq!(result["failures"].as_array().unwrap().len(), 1, "{result}");
    format!(
        "{}: {}",
        text("/failures/0/explanations/0/kind"),
        text("/failures/0/explanations/0/remedy")
    )
}

#[test]
fn suggests_depends_on_when_a_resource_races_the_one_it_needs() {
    let steps = [
        ("folder", "", "sleep $RACE; mkdir made"),
        ("render", "", "sleep 1"),
        ("file", "render", "touch made/file"),
    ];
    let found = explanation(&terraform("1.13.5"), &steps, ["0", "2"]);
    assert_eq!(
        found,
        "order: add `depends_on = [terraform_data.folder]` to terraform_data.file"
    );
}

#[test]
fn reports_overlap_when_two_resources_compete_for_a_lock() {
    let steps = [
        ("wait", "", "sleep $RACE"),
        ("backup", "wait", "mkdir lock; sleep 1.6; rmdir lock"),
        ("build", "", "sleep 0.8"),
        ("migrate", "build", "test ! -e lock"),
    ];
    let found = explanation(&installed("opentofu-1.11.5/bin/tofu"), &steps, ["1.6", "0"]);
    assert!(
        found.starts_with("overlap: ") && found.contains("terraform_data.backup"),
        "{found}"
    );
}
