//! Tests what is compared of a provisioner besides its command: when it runs, and whether it fails.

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
