//! Tests map keys and instance keys that look alike once they are masked or redacted.

use crate::gate::{failing_kinds, plan_of};
use crate::logs::{answer, in_format_2, planning, read, report, requesting};

/// Names from one `name_prefix`, whose suffixes are masked.
const GENERATED: [&str; 2] = [
    "app-20240101120000123400000001",
    "app-20240101120000123400000002",
];

const TOKENS: [&str; 3] = [
    "ghp_S3CR3TS3CR3TS3CR3TS3CR3T1",
    "ghp_S3CR3TS3CR3TS3CR3TS3CR3T2",
    "ghp_S3CR3TS3CR3TS3CR3TS3CR3T3",
];

/// A plan that creates an instance of `a_b.c` for each key, with the size that is given.
fn with_instances(instances: &[(&str, u8)]) -> String {
    let changes: Vec<_> = instances
        .iter()
        .map(|(key, size)| {
            [
                format!("c[\"{key}\"] will be created"),
                format!("+ size = {size}"),
            ]
        })
        .collect();
    plan_of(&Vec::from_iter(
        changes
            .iter()
            .map(|[heading, body]| (heading.as_str(), body.as_str())),
    ))
}

fn with_map(keys: [&str; 2], values: [&str; 2]) -> String {
    let ([first_key, second_key], [first, second]) = (keys, values);
    planning(&format!(
        "+ m = {{\n+ \"{first_key}\" = {first}\n+ \"{second_key}\" = {second}\n}}"
    ))
}

fn with_request([first, second]: [u8; 2]) -> String {
    let [first_key, second_key] = GENERATED;
    requesting(&format!(
        r#"{{"m":{{"{first_key}":{first},"{second_key}":{second}}}}}"#
    ))
}

#[test]
fn each_value_under_keys_that_are_masked_alike_is_compared() {
    for [one, two, three] in [["1", "2", "3"], ["[\n+ 1,\n]", "[\n+ 2,\n]", "[\n+ 3,\n]"]] {
        let good = with_map(GENERATED, [one, two]);
        for good in [good.clone(), read(&good).snapshot()] {
            assert_eq!(answer(&good, with_map(GENERATED, [two, one])), "same");
            for values in [[one, three], [three, two], [one, one]] {
                let found = answer(&good, with_map(GENERATED, values));
                assert!(found.starts_with("changed at demo_thing.a: `m."), "{found}");
            }
        }
    }
}

#[test]
fn the_fields_of_an_object_under_such_a_key_stay_together() {
    let rule =
        |port: u16, is_public: bool| format!("{{\n+ port = {port}\n+ public = {is_public}\n}}");
    let good = with_map(GENERATED, [&rule(80, true), &rule(22, false)]);
    assert_eq!(
        answer(
            &good,
            with_map(GENERATED, [&rule(22, false), &rule(80, true)])
        ),
        "same"
    );
    let found = answer(
        &good,
        with_map(GENERATED, [&rule(80, false), &rule(22, true)]),
    );
    assert!(
        found.ends_with("#2.public` changed: true → false"),
        "{found}"
    );
}

#[test]
fn each_parameter_under_keys_that_are_masked_alike_is_compared() {
    let good = with_request([1, 2]);
    assert_eq!(answer(&good, with_request([2, 1])), "same");
    for values in [[1, 3], [3, 2]] {
        let found = answer(&good, with_request(values));
        assert!(found.contains("POST /v1/things: `m."), "{found}");
    }
}

#[test]
fn a_format_2_snapshot_matches_whichever_of_those_values_it_kept() {
    let stored = in_format_2(&with_map(GENERATED, ["2", "3"]), " #2");
    assert_eq!(answer(&stored, with_map(GENERATED, ["2", "1"])), "same");
    assert_eq!(answer(&stored, with_map(GENERATED, ["2", "3"])), "same");
    assert!(answer(&stored, with_map(GENERATED, ["1", "3"])).starts_with("changed"));

    let stored = in_format_2(&with_request([2, 3]), " #2");
    assert_eq!(answer(&stored, with_request([1, 2])), "same");
}

#[test]
fn instances_whose_keys_are_redacted_alike_are_matched_in_any_order() {
    let [one, two, _] = TOKENS;
    let good = with_instances(&[("plain", 0), (one, 1), (two, 2)]);
    assert_eq!(
        answer(&good, with_instances(&[(two, 2), (one, 1), ("plain", 0)])),
        "same"
    );
    assert_eq!(
        answer(&good, with_instances(&[(two, 3), (one, 1), ("plain", 0)])),
        r#"changed at a_b.c["‹secret›"]: `size` changed: 2 → 3"#
    );
}

#[test]
fn format_2_numbered_those_instances_among_all_others() {
    let [one, two, three] = TOKENS;
    let log = |size| with_instances(&[("a", 0), ("b", 0), (one, 1), (two, 2), (three, size)]);
    let stored = read(log(3)).snapshot().replace("format = 3", "format = 2");
    assert!(stored.contains(" #2") && stored.contains(" #3"), "{stored}");
    let stored = stored.replace(" #3", " #10").replace(" #2", " #9");
    assert_eq!(answer(&stored, log(3)), "same");
    assert!(answer(&stored, log(4)).ends_with("3 → 4"));
}

#[test]
fn another_secret_in_a_key_is_a_change_and_is_never_shown() {
    let [one, two, _] = TOKENS;
    let as_instance: fn(&str) -> String = |key| with_instances(&[(key, 1)]);
    let in_map: fn(&str) -> String = |key| with_map([key, "plain"], ["1", "2"]);
    for (log, expected) in [
        (
            as_instance,
            r#"changed at a_b.c["‹secret›"]: its key holds another secret"#,
        ),
        (
            in_map,
            "changed at demo_thing.a: the key of `m.‹secret›` holds another secret",
        ),
    ] {
        assert_eq!(answer(log(one), log(one)), "same");
        assert_eq!(answer(log(one), log(two)), expected);
        assert_eq!(failing_kinds(&log(one), &log(two)), ["create"]);
        assert!(!report(log(one), log(two)).to_string().contains("S3CR3T"));

        let stored = read(log(one)).snapshot();
        assert!(!stored.contains("S3CR3T"));
        let against_stored = report(stored, log(two));
        assert_eq!(against_stored["verdict"], "same");
        assert!(
            against_stored["not_compared"]
                .to_string()
                .contains("1 secret")
        );
    }
}

#[test]
fn values_that_swap_between_two_secret_keys_are_a_change() {
    let log = |values| with_map([TOKENS[0], TOKENS[1]], values);
    assert!(answer(log(["1", "2"]), log(["2", "1"])).starts_with("changed"));
}
