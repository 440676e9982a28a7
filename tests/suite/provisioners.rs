//! Tests what is compared of a provisioner besides its command: when it runs, and whether it fails.

use serde_json::json;

use crate::logs::{answer, in_format_2};

const RUNS: &str = "a_b.c: Provisioning with 'local-exec'...\na_b.c (local-exec): Executing: [\"/bin/sh\" \"-c\" \"backup\"]\n";

fn replacement(at_destroy: &str, at_create: &str) -> String {
    format!(
        "a_b.c: Destroying... [id=c]\n{at_destroy}a_b.c: Destruction complete after 0s\n\
         a_b.c: Creating...\n{at_create}a_b.c: Creation complete after 0s [id=d]\n\n\
         Apply complete! Resources: 1 added, 0 changed, 1 destroyed.\n"
    )
}

#[test]
fn a_provisioner_that_moves_from_the_create_to_the_destroy_differs() {
    let (at_destroy, at_create) = (replacement(RUNS, ""), replacement("", RUNS));
    let moved = answer(&at_create, &at_destroy);
    assert!(
        moved.starts_with("changed at a_b.c") && moved.contains("(when)"),
        "{moved}"
    );
    assert_eq!(
        answer(in_format_2(&at_destroy, "(when)"), &at_destroy),
        "same"
    );
}

/// What `apply -json` prints for a create whose provisioners end in these ways.
fn messages(endings: &[&str]) -> String {
    let hook = json!({"resource": {"addr": "a_b.c"}, "provisioner": "local-exec"});
    let message = |kind: &str, text: &str| {
        let message = json!({"@level": "info", "@message": text, "@module": "terraform.ui", "type": kind, "hook": hook,
            "terraform": "1.9.8", "changes": {"add": 1, "change": 0, "remove": 0, "operation": "apply"}});
        format!("{message}\n")
    };
    let mut log =
        message("version", "Terraform 1.9.8") + &message("apply_start", "a_b.c: Creating...");
    for ending in endings {
        log += &message(
            "provision_start",
            "a_b.c: Provisioning with 'local-exec'...",
        );
        log += &message(
            &format!("provision_{ending}"),
            &format!("a_b.c: (local-exec) Provisioning {ending}"),
        );
    }
    log + &message("apply_complete", "a_b.c: Creation complete after 0s [id=c]")
        + &message("change_summary", "Apply complete!")
}

#[test]
fn each_ignored_failure_in_messages_differs() {
    let one_fails = messages(&["errored", "complete"]);
    assert_eq!(answer(&one_fails, &one_fails), "same");
    assert_eq!(
        answer(messages(&["complete", "complete"]), &one_fails),
        "changed at a_b.c: provisioner `local-exec` failed in the bad run, which carried on"
    );
    assert!(
        answer(&one_fails, messages(&["errored", "errored"])).contains("`local-exec #2` failed")
    );
}
