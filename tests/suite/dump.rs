//! Tests the hidden `--dump` flag, which prints a log as records, events or facts. The test follows
//! one attribute of a made-up plan through these three stages.

use crate::common::Folder;
use crate::logs::planning;

#[test]
fn dump_shows_a_plan_attribute_at_each_stage_and_hides_secrets() {
    let log = planning("+ size = 1\n+ password = \"plum-Tree-9x\"\n+ copy = \"is plum-Tree-9x\"");
    let folder = Folder::with(&[("log", &log)]);
    for (stage, line) in [
        ("records", "    12  text + size = 1"),
        ("events", "    12  attribute Plan demo_thing.a size = 1"),
        ("facts", "'attribute size' = 1"),
    ] {
        for command in ["", "show "] {
            let dumped = folder
                .run(&format!("{command}log --dump {stage}"))
                .is(0, &[line, "is ‹secret›"]);
            assert!(!dumped.stdout.contains("plum"), "{}", dumped.stdout);
        }
    }
    assert!(!folder.run("--help").stdout.contains("--dump"));
}
