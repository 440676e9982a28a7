//! Tests `profile` with real Terraform. Each test records a fast run and a run that is slowed in
//! one known way, and checks that the report gives that reason first.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::Value;

use crate::common::{Folder, finish};
use crate::{installed, server, terraform};

fn record(folder: &Folder, log: &str, arguments: &str) {
    let mut command = folder.command(&format!(
        "record -o {log} -- {} {arguments}",
        terraform("1.13.5")
    ));
    finish(&mut command).is(0, &[]);
}

fn first_reason(folder: &Folder) -> Value {
    folder
        .run("profile good.log bad.log --format json")
        .is(1, &[])
        .json()["reasons"][0]
        .take()
}

#[test]
fn blames_retries_when_an_api_answers_429() {
    let refusals = Arc::new(AtomicUsize::new(0));
    let left = refusals.clone();
    let url = server::serve(move |request, _| {
        let take_one = || {
            left.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| {
                left.checked_sub(1)
            })
            .is_ok()
        };
        (
            if request.contains("/quota") && take_one() {
                429
            } else {
                200
            },
            b"{}".to_vec(),
        )
    });
    let source = |name: &str, after: &str| {
        format!(
            "data \"http\" \"{name}\" {{\n url = \"{url}/{name}\"\n depends_on = [{after}]\n retry {{\n attempts = 9\n min_delay_ms = 1500\n max_delay_ms = 1500\n}}\n}}\n"
        )
    };
    let folder = Folder::with(&[(
        "main.tf",
        &(source("region", "") + &source("quota", "data.http.region")),
    )]);
    record(
        &folder,
        "init.log",
        &format!(
            "init -plugin-dir={}",
            installed("terraform-provider-http/plugins")
        ),
    );
    record(&folder, "good.log", "plan");
    refusals.store(6, Ordering::SeqCst);
    record(&folder, "bad.log", "plan");
    let reason = first_reason(&folder);
    assert!(
        reason["kind"] == "slower" && reason["vertex"] == "data.http.quota",
        "{reason}"
    );
    assert!(
        reason["summary"]
            .as_str()
            .unwrap()
            .contains("retries and throttling"),
        "{reason}"
    );
}

/// Terraform removes redundant edges from each graph (transitive reduction). The time that takes
/// grows with the square of the length of a dependency chain.
#[test]
fn blames_graph_building_for_a_long_chain_of_locals() {
    let folder = Folder::with(&[]);
    for (log, is_chain) in [("good.log", false), ("bad.log", true)] {
        let locals =
            (1..3000).map(|at| format!("a{at} = local.a{}\n", if is_chain { at - 1 } else { 0 }));
        folder.write(
            "main.tf",
            format!("locals {{\na0 = 1\n{}}}\n", locals.collect::<String>()),
        );
        let mut plan = std::process::Command::new(terraform("1.13.5"));
        plan.arg("plan")
            .current_dir(folder.path(""))
            .env("TF_LOG", "debug")
            .env("TF_LOG_PATH", log);
        finish(plan.env("CHECKPOINT_DISABLE", "1")).is(0, &[]);
    }
    let reason = first_reason(&folder);
    assert!(
        reason["vertex"].is_null()
            && reason["summary"]
                .as_str()
                .unwrap()
                .contains("building the graph"),
        "{reason}"
    );
}
