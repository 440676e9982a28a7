//! Tests logs that lack information: a lower log level, only the provider's records, a missing
//! start, middle or end, or a very old release. Most tests remove lines from a corpus log, and
//! check that the failure is still found and that no difference is invented.

use crate::logs::{self, answer, report};

fn keeping(case: &str, side: &str, keep: impl Fn(&str) -> bool) -> String {
    logs::text(case, side)
        .split_inclusive('\n')
        .filter(|line| keep(line))
        .collect()
}

fn tail(case: &str, side: &str, lines: usize) -> String {
    let log = logs::text(case, side);
    log.split_inclusive('\n')
        .skip(log.lines().count() - lines)
        .collect()
}

fn is_record(line: &str) -> bool {
    line.starts_with("2026")
}

#[test]
fn names_the_same_failed_resource_at_each_log_level() {
    let case = "core-postcondition-tofu-1.9";
    // This run starts no provider, so at INFO no record shows that it ended. The verdict is
    // therefore `changed`, not `regressed`.
    let info =
        |line: &str| is_record(line) && !line.contains("[TRACE]") && !line.contains("[DEBUG]");
    assert!(
        answer(keeping(case, "good", info), keeping(case, "bad", info))
            .starts_with("changed at terraform_data.database")
    );

    type Filter = fn(&str) -> bool;
    let filters: [(&str, Filter); 3] = [
        ("terminal output alone", |line| !is_record(line)),
        ("DEBUG", |line| !line.contains("[TRACE]")),
        (
            "no error line and no terminal output, as from 0.14 to 1.0",
            |line| is_record(line) && !line.contains("[ERROR] vertex"),
        ),
    ];
    for (name, keep) in filters {
        let answer = answer(
            keeping(case, "good", keep),
            keeping(case, "bad", keep).replace(", with errors", ""),
        );
        assert!(
            answer.starts_with("regressed at terraform_data.database"),
            "{name}: {answer}"
        );
        assert_eq!(
            logs::answer(logs::text(case, "good"), keeping(case, "good", keep)),
            "same",
            "{name}"
        );
    }
}

#[test]
fn provider_records_alone_show_the_api_call_that_got_403() {
    let (case, keep) = ("cloud-403-one-subnet-aws5", |line: &str| {
        line.contains("provider.terraform-provider-aws")
            || line.starts_with("  http")
            || line.starts_with("  | ")
            || line.starts_with("   ") && line.contains("timestamp=")
    });
    let answer = answer(keeping(case, "good", keep), keeping(case, "bad", keep));
    assert_eq!(
        answer,
        "regressed at -: EC2 CreateSubnet 200 → 403 UnauthorizedOperation"
    );
}

#[test]
fn log_cut_off_at_any_point_is_incomplete() {
    let whole = keeping("core-attribute-changed-1.13", "good", is_record);
    for twentieth in 1..20 {
        let head: String = whole
            .split_inclusive('\n')
            .take(whole.lines().count() * twentieth / 20)
            .collect();
        assert_eq!(
            report(&whole, head)["bad"]["outcome"],
            "incomplete",
            "{twentieth}/20"
        );
    }
}

#[test]
fn last_60_lines_show_a_hang_or_a_crash_and_no_false_change() {
    let case = "cloud-hang-killed-aws4";
    assert!(
        answer(logs::text(case, "good"), tail(case, "bad", 60))
            .starts_with("regressed at aws_subnet.private[2]")
    );
    let case = "core-upgrade-0.11-to-0.12";
    assert_eq!(
        answer(logs::text(case, "good"), tail(case, "bad", 60)),
        "same"
    );
    let case = "cloud-panic-create-policy-aws3";
    let vertex =
        report(logs::text(case, "good"), tail(case, "bad", 60))["divergence"]["vertex"].clone();
    assert!(
        vertex == "provider.aws" || vertex == "aws_iam_policy.publish",
        "{vertex}"
    );
}

#[test]
fn reports_the_error_in_apply_json_output() {
    let message =
        |rest: &str| format!("{{\"@level\":\"info\",\"@module\":\"terraform.ui\",{rest}}}\n");
    let start = message(r#""@message":"Terraform 1.9.8","type":"version","terraform":"1.9.8""#)
        + &message(r#""@message":"a_b.c: Creating...","type":"apply_start""#);
    let done = message(
        r#""@message":"Apply complete!","type":"change_summary","changes":{"operation":"apply"}"#,
    );
    let error = message(
        r#""@message":"Error: full","type":"diagnostic","diagnostic":{"severity":"error","summary":"full","address":"a_b.c"}"#,
    );
    assert_eq!(
        answer(start.clone() + &done, start + &error),
        "regressed at a_b.c: full"
    );
}

#[test]
fn terraform_0_6_reports_the_apply_error_and_ignores_empty_validation_errors() {
    let log = |ending: &str| {
        "@T [INFO] Terraform version: 0.6.16\n@T [ERROR] root: eval: *terraform.EvalValidateResource, err: Warnings: []. Errors: []\n\
         @T [DEBUG] vertex root.a_b.c: walking\na_b.c: Creating...\n  size: \"\" => \"1\"\n"
            .replace("@T", "2016/05/01 10:00:00")
            + ending
    };
    let (good, bad) = (
        log("a_b.c: Creation complete\n\nApply complete! Resources: 1 added\n"),
        log("Error applying plan:\n\n1 error(s) occurred:\n\n* a_b.c: full\n"),
    );
    assert_eq!(answer(good, bad), "regressed at a_b.c: full");
}

#[test]
fn a_failure_is_never_hidden_by_the_commands_around_it() {
    let (ok, failed) = (
        logs::planning(""),
        logs::apply("demo_thing.a", "", "", &logs::failing("full")),
    );
    let destroy = ok
        .replace("\"apply\"", "\"destroy\"")
        .replace("Apply complete", "Destroy complete");
    for bad in [
        format!("{failed}{destroy}"),
        format!("{ok}{failed}"),
        format!("{failed}{ok}"),
    ] {
        assert_eq!(
            answer(format!("{ok}{destroy}"), bad),
            "regressed at demo_thing.a: full"
        );
    }
}

#[test]
fn log_with_lines_missing_from_the_middle_is_same_unless_the_totals_differ() {
    let whole = crate::logs::text("core-attribute-changed-1.13", "good");
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    for start in (1..20).map(|step| step * lines.len() / 21) {
        let holed = [&lines[..start], &lines[start + lines.len() / 25..]]
            .concat()
            .concat();
        assert_eq!(answer(&whole, holed), "same", "from line {start}");
    }
    let created = |names: &[&str]| {
        names
            .iter()
            .map(|name| format!("a_b.{name}: Creating...\n"))
            .collect::<String>()
    };
    let done = "Apply complete! Resources: 2 added, 0 changed, 0 destroyed.\n";
    assert_eq!(
        answer(created(&["x", "y"]) + done, created(&["x"]) + done),
        "same"
    );
    assert_ne!(
        answer(
            created(&["x", "y"]) + done,
            created(&["x"]) + &done.replace('2', "1")
        ),
        "same"
    );
}

#[test]
fn init_log_against_a_plan_log_is_refused_as_not_comparable() {
    let init = "Initializing the backend...\nTerraform has been successfully initialized!\n";
    let (short, whole) = (
        crate::logs::read(init),
        crate::logs::read(format!("{init}No changes. Your infrastructure matches.\n")),
    );
    assert!(
        tflogdiff::compare(&whole, &short)
            .is_err_and(|error| error.to_string().contains("no comparable fact"))
    );
}
