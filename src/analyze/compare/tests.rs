//! Tests of `compare` on commands from `model::built`, so that no log has to be parsed.
//!
//! `plan()` builds a successful plan. `having` adds an instance, `setting` an attribute, and
//! `referring` a chain of references, each from one block to the next. Addresses are short: `a.b`
//! is the resource `b` of type `a`.
//!
//! `planning` adds a planned action, `failing` an error with its summary, and `calling` an API call
//! with its parameters and HTTP status. `run` wraps commands as the contents of one log file.
//! `‹id›` is the mask that replaces a generated id.

use super::*;
use crate::model::built::{number, plan, run, safe, string};
use crate::model::{
    Action, Address, Caveat, Content, FactKind, NotCompared, NotComparedReason, Reason, ReasonKind,
    Side, Subject, Value,
};

fn comparison(good: Command, bad: Command) -> Comparison {
    compare(
        Pair {
            good: &run([good]),
            bad: &run([bad]),
        },
        &[],
        &Criteria::default(),
    )
    .unwrap()
}

/// Each finding (a reported difference) as `ROLE KIND ADDRESS`. The role is `cause`, `consequence`,
/// `change` (an independent one) or `note` (which does not affect the verdict).
fn finding_lines(comparison: &Comparison) -> Vec<String> {
    let vertex = |finding: &Finding| finding.vertex().map(Address::to_string).unwrap_or_default();
    comparison
        .findings
        .iter()
        .map(|finding| {
            format!(
                "{} {} {}",
                finding.role,
                finding.change.kind(),
                vertex(finding)
            )
        })
        .collect()
}

fn findings(good: Command, bad: Command) -> Vec<String> {
    finding_lines(&comparison(good, bad))
}

fn on_release(version: &str, mut command: Command) -> Command {
    command.versions.core = Some(safe(version));
    command
}

/// No findings.
const NONE: [&str; 0] = [];

#[test]
fn the_verdict_follows_the_outcomes_and_then_the_findings() {
    let fine = || plan().having("a.a");
    let failed = |summary| fine().failing("a.a", summary);
    let verdicts = [
        (fine(), fine()),
        (fine(), failed("no")),
        (failed("no"), fine()),
        (failed("no"), failed("no")),
        (failed("no"), failed("no way")),
    ];
    let verdicts = verdicts.map(|(good, bad)| comparison(good, bad).verdict);
    assert_eq!(
        verdicts,
        [
            Verdict::Same,
            Verdict::Regressed,
            Verdict::Fixed,
            Verdict::Same,
            Verdict::Changed
        ]
    );
}

#[test]
fn a_failure_that_both_runs_have_is_a_note_beside_a_new_one() {
    let old = || plan().failing("a.a", "no");
    assert_eq!(
        findings(old(), old().failing("a.b", "no")),
        ["cause error a.b", "note error a.a"]
    );
    assert_eq!(
        findings(old().failing("a.b", "no"), old()),
        ["cause error a.a", "change error a.b"]
    );
}

#[test]
fn absence_counts_only_where_both_logs_could_show_it() {
    let with = plan().setting("a.a", "size", number(1));
    let mut without = plan().having("a.a");
    assert_eq!(
        findings(with.clone(), without.clone()),
        ["cause attribute a.a"]
    );
    // Now the second log is one that would not show attributes at all.
    std::sync::Arc::make_mut(&mut without.facts.coverage).remove(&FactKind::Attribute);
    let comparison = comparison(with, without);
    assert_eq!(
        (
            comparison.verdict,
            comparison.compared.contains(&FactKind::Attribute)
        ),
        (Verdict::Same, false)
    );
    assert!(comparison.not_compared.contains(&NotCompared::Facts(
        FactKind::Attribute,
        NotComparedReason::Capture(Side::Bad)
    )));
}

#[test]
fn logs_with_nothing_in_common_are_not_the_same() {
    let bare = |name| Command {
        name: safe(name),
        facts: Default::default(),
        ..plan()
    };
    let result = compare(
        Pair {
            good: &run([bare("plan")]),
            bad: &run([bare("apply")]),
        },
        &[],
        &Criteria::default(),
    );
    assert!(matches!(result, Err(Incomparable::NoCommonGround(..))));
}

#[test]
fn an_unknown_map_equals_generated_entries_but_not_literal_ones() {
    let unknown = || plan().setting("a.a", "tags", Value::Unknown);
    assert_eq!(
        findings(unknown(), plan().setting("a.a", "tags.x", string("‹id›"))),
        NONE
    );
    assert_eq!(
        findings(
            plan().setting("a.a", "tags[0].x", string("‹id›")),
            unknown()
        ),
        NONE
    );
    assert_eq!(
        findings(plan().setting("a.a", "tags[0].x", string("1")), unknown()),
        ["cause attribute a.a"]
    );
    assert_eq!(
        findings(unknown(), plan().setting("a.a", "tags_all", string("1"))),
        // `tags_all` is no part of `tags`, so each is a finding of its own.
        ["cause attribute a.a", "note attribute a.a"]
    );
}

#[test]
fn an_empty_value_is_excused_only_across_releases() {
    let empty = || plan().setting("a.a", "note", string(""));
    let absent = || plan().having("a.a");
    assert_eq!(
        findings(on_release("1.5.7", empty()), on_release("1.5.7", absent())),
        ["cause attribute a.a"]
    );
    assert_eq!(
        findings(on_release("1.5.7", empty()), on_release("1.9.8", absent())),
        NONE
    );
    assert_eq!(
        findings(
            on_release("1.5.7", empty()),
            on_release("1.9.8", plan().setting("a.a", "note", Value::Null))
        ),
        NONE
    );
    assert_eq!(
        findings(
            on_release("1.5.7", empty()),
            on_release("1.9.8", plan().setting("a.a", "note", string("x")))
        ),
        ["cause attribute a.a"]
    );
}

#[test]
fn another_address_is_a_rename_unless_only_a_release_adds_the_index() {
    // `z.z` gives every two plans a resource in common.
    let with = |names: &[&str]| {
        names.iter().fold(plan().having("z.z"), |command, name| {
            command.planning(name, Action::Create)
        })
    };
    assert_eq!(
        findings(
            on_release("0.11.14", with(&["a.a"])),
            on_release("0.12.31", with(&["a.a[0]"]))
        ),
        NONE
    );
    assert_eq!(
        findings(with(&["a.a"]), with(&["a.a[0]"])),
        ["cause renamed a.a[0]"]
    );
    assert_eq!(
        findings(with(&["a.a"]), with(&["a.b"])),
        ["cause renamed a.b"]
    );
    assert_eq!(
        findings(with(&["a.a"]), with(&["b.a"])),
        ["cause added b.a", "change removed a.a"]
    );
    assert_eq!(
        findings(with(&["a.a"]), with(&["a.a[0]", "a.a[1]"])),
        [
            "cause added a.a[0]",
            "change added a.a[1]",
            "change removed a.a"
        ]
    );
}

#[test]
fn the_order_of_a_replacement_counts_where_both_logs_show_it() {
    let planning = |action| plan().planning("a.a", action);
    assert_eq!(
        findings(
            planning(Action::Replace),
            planning(Action::ReplaceCreateFirst)
        ),
        ["cause action a.a"]
    );
    assert_eq!(
        findings(
            planning(Action::ReplaceInEitherOrder),
            planning(Action::ReplaceCreateFirst)
        ),
        NONE
    );
    assert_eq!(
        findings(
            planning(Action::ReplaceInEitherOrder),
            planning(Action::Update)
        ),
        ["cause action a.a"]
    );
}

#[test]
fn an_edge_is_seen_through_locals_and_belongs_to_the_dependent() {
    let blocks = || plan().having("a.a").having("a.b").having("a.c");
    let direct = || blocks().referring(&["a.c", "a.a"]);
    assert_eq!(
        findings(
            direct(),
            blocks().referring(&["a.c", "local.x", "module.m.var.y", "a.a"])
        ),
        NONE
    );
    let through = || blocks().referring(&["a.c", "local.x", "a.a"]);
    assert_eq!(
        findings(through(), through().referring(&["local.x", "a.b"])),
        ["cause edge a.c"]
    );
    assert_eq!(
        findings(
            direct(),
            direct().having("b.new").referring(&["a.c", "b.new"])
        ),
        ["cause added b.new"]
    );
}

#[test]
fn a_change_is_a_consequence_only_where_a_whole_value_flows_along_an_edge() {
    let with = |count, name: &str, chain: &[&str]| {
        plan()
            .setting("a.z", "count", number(count))
            .setting("a.b", "name", string(name))
            .referring(chain)
    };
    let chain = ["a.b", "local.x", "a.z"];
    let flowing = comparison(with(2, "web-2", &chain), with(1, "web-1", &chain));
    assert_eq!(
        finding_lines(&flowing),
        ["cause attribute a.z", "consequence attribute a.b"]
    );
    assert_eq!(
        flowing.findings[1].because.reasons,
        [Reason::new(ReasonKind::Upstream, &safe("a.z"))]
    );
    assert_eq!(
        findings(with(2, "web-23", &chain), with(1, "web-14", &chain)),
        ["cause attribute a.z", "change attribute a.b"]
    );
    assert_eq!(
        findings(with(2, "web-2", &[]), with(1, "web-1", &[])),
        ["cause attribute a.b", "change attribute a.z"]
    );
}

#[test]
fn a_replacement_upstream_explains_an_update_downstream() {
    let with = |first, second| {
        plan()
            .planning("a.z", first)
            .planning("a.b", second)
            .referring(&["a.b", "a.z"])
    };
    assert_eq!(
        findings(
            with(Action::Update, Action::Read),
            with(Action::Replace, Action::Update)
        ),
        ["cause action a.z", "consequence action a.b"]
    );
}

#[test]
fn calls_compare_as_a_set_of_parameters_and_statuses() {
    let calling = |port, status| {
        plan()
            .having("a.a")
            .calling("a.a", "Get", &[], 200)
            .calling("a.a", "Make", &[("port", port)], status)
    };
    let reordered = plan()
        .having("a.a")
        .calling("a.a", "Make", &[("port", "1")], 200)
        .calling("a.a", "Get", &[], 200);
    assert_eq!(findings(calling("1", 200), reordered), NONE);
    assert_eq!(
        findings(calling("1", 200), calling("2", 200)),
        ["cause call a.a"]
    );
    assert_eq!(
        findings(calling("1", 200), calling("1", 201)),
        ["cause call a.a"]
    );
    assert_eq!(
        findings(
            calling("1", 200),
            calling("1", 200).calling("a.a", "Drop", &[], 200)
        ),
        ["cause call a.a"]
    );
}

#[test]
fn what_varies_among_good_runs_is_not_compared() {
    let with = |build, size, chain: &[&str]| {
        let command = plan()
            .setting("a.a", "build", number(build))
            .setting("a.b", "size", number(size))
            .referring(chain);
        run([command.calling("a.a", "Make", &[("build", &build.to_string())], 200)])
    };
    let good = with(1, 1, &[]);
    let also = with(2, 1, &["a.a", "a.b"]);
    let against = |bad| {
        finding_lines(
            &compare(
                Pair {
                    good: &good,
                    bad: &bad,
                },
                &[&also],
                &Criteria::default(),
            )
            .unwrap(),
        )
    };
    assert_eq!(against(with(3, 1, &["a.a", "a.b"])), NONE);
    assert_eq!(against(with(3, 2, &[])), ["cause attribute a.b"]);
}

#[test]
fn ignoring_hides_a_change_but_never_a_failure() {
    let criteria = Criteria {
        ignore: vec!["module.m".to_owned()],
        ..Criteria::default()
    };
    let with = |size| plan().setting("module.m[0].a.a", "size", number(size));
    let against = |bad| {
        compare(
            Pair {
                good: &run([with(1)]),
                bad: &run([bad]),
            },
            &[],
            &criteria,
        )
        .unwrap()
    };
    assert_eq!(
        (against(with(2)).verdict, against(with(2)).hidden),
        (Verdict::Same, 1)
    );
    assert_eq!(
        finding_lines(&against(with(1).failing("module.m[0].a.a", "no"))),
        ["cause error module.m[0].a.a"]
    );
}

#[test]
fn a_clean_up_does_not_hide_an_earlier_failure() {
    let named = |name, command: Command| Command {
        name: safe(name),
        ..command.having("a.a")
    };
    let good = run([named("apply", plan()), named("destroy", plan())]);
    let bad = run([
        named("apply", plan().failing("a.a", "no")),
        named("destroy", plan()),
    ]);
    let comparison = compare(
        Pair {
            good: &good,
            bad: &bad,
        },
        &[],
        &Criteria::default(),
    )
    .unwrap();
    assert_eq!(
        (comparison.verdict, comparison.deciding),
        // Commands are numbered from 1, so the two applies decide.
        (Verdict::Regressed, Pair { good: 1, bad: 1 })
    );
}

#[test]
fn unrelated_configurations_are_pointed_out() {
    // Both plans declare `var.x`, but only resources show that configurations are related.
    let declaring = |name| {
        plan().having(name).with(
            "var.x",
            FactKind::Declared,
            Subject::Itself,
            Content::Present,
        )
    };
    assert_eq!(
        comparison(declaring("a.a"), declaring("b.b")).caveats,
        [Caveat::UnrelatedConfigurations]
    );
    assert_eq!(comparison(declaring("a.a"), declaring("a.a")).caveats, []);
}

/// The finding about the attribute `path` of `a.b`: its role, then each address in the chain of
/// changes that explains it, from `a.b` upstream.
fn role_and_chain(comparison: &Comparison, path: &str) -> Vec<String> {
    let finding = comparison.findings.iter().find(|finding| {
        let values = finding.change.values();
        values.is_some_and(|change| change.path.as_str() == path)
    });
    let finding = finding.unwrap();
    let chain = finding.because.chain.iter();
    let mut words = vec![finding.role.to_string()];
    words.extend(chain.map(|link| link.vertex.to_string()));
    words
}

#[test]
fn an_independent_edit_beside_a_consequence_has_no_upstream_in_its_chain() {
    let with = |count, name: &str, size| {
        plan()
            .setting("a.z", "count", number(count))
            .planning("a.b", Action::Update)
            .setting("a.b", "name", string(name))
            .setting("a.b", "size", number(size))
            .referring(&["a.b", "a.z"])
    };
    let comparison = comparison(with(2, "web-2", 50), with(1, "web-1", 60));
    assert_eq!(
        role_and_chain(&comparison, "name"),
        ["consequence", "a.b", "a.z"]
    );
    assert_eq!(role_and_chain(&comparison, "size"), ["change", "a.b"]);
}

#[test]
fn a_consequence_is_traced_to_the_difference_and_not_to_a_change_that_both_runs_make() {
    let trigger = Reason::new(ReasonKind::Requested, &safe("a.same"));
    let with = |count, name: &str| {
        plan()
            .setting("a.z", "count", number(count))
            .planning("a.same", Action::Replace)
            .planning("a.b", Action::Replace)
            .with(
                "a.b",
                FactKind::Reason,
                Subject::Reason(trigger.clone()),
                Content::Present,
            )
            .setting("a.b", "name", string(name))
            .referring(&["a.b", "a.z"])
            .referring(&["a.b", "a.same"])
    };
    let comparison = comparison(with(2, "web-2"), with(1, "web-1"));
    assert_eq!(
        role_and_chain(&comparison, "name"),
        ["consequence", "a.b", "a.z"]
    );
}

#[test]
fn an_updated_snapshot_keeps_a_call_optional_whether_or_not_the_new_run_makes_it() {
    // The required call has a parameter that varies, and the same operation as the optional one.
    let without = |size| plan().calling("a.b", "SetThing", &[("size", size)], 200);
    let with = |size| without(size).calling("a.b", "SetThing", &[("tag", "x")], 200);
    let old = learn_noise(&run([with("1")]), &[&run([without("2")])]).unwrap();
    for new in [with("3"), without("3")] {
        let updated = keep_varying(&old, &run([new]));
        let calls = updated.commands[0].facts.calls.iter();
        let optional: Vec<_> = calls.map(|call| call.is_optional).collect();
        assert_eq!(optional, [false, true]);
    }
}
