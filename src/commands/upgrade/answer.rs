//! Reads one stack's two plans, has `analyze::upgrade` judge them, and gives the stack's part of
//! the report.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use indicatif::ProgressBar;

use super::UpgradeRequest;
use super::plans::{RecordedPlan, RecordedPlans};
use super::stacks::StackFolder;
use crate::analyze::upgrade::{PlannedSide, judge};
use crate::commands::bisect::describe;
use crate::commands::bisect::judge::first_cause;
use crate::commands::load;
use crate::commands::releases::binaries::Tool;
use crate::model::text::on_one_line;
use crate::model::upgrade::Answer;
use crate::model::{Command, GateResult, Pair, Run, Side, Warning};
use crate::report::json::{ComparisonJson, UpgradeStack, VersionChange};

/// The plan that a new stack is judged against.
const EMPTY_PLAN: &str = r#"{"format_version":"1.0","planned_values":{}}"#;

/// A version that differs between the sides.
struct Upgraded {
    change: VersionChange,
    /// The arguments with which `bisect` searches between the two versions, if it can.
    bisect_arguments: Option<Vec<String>>,
}

pub(super) fn of_stack(
    stack: &StackFolder,
    plans: RecordedPlans,
    request: &UpgradeRequest<'_>,
) -> Result<UpgradeStack> {
    let is_new = plans.before.is_none();
    let mut unknown_reason = None;
    let before = match plans.before {
        Some(Err(error)) => {
            let error = request.user_rules.quote(&format!("{error:#}"));
            unknown_reason = Some(format!(
                "the stack cannot be set up before the upgrade: {error}"
            ));
            None
        }
        Some(Ok(before)) => Some(before),
        None => None,
    };
    let upgraded = before
        .as_ref()
        .map(|it| upgraded(it, &plans.after))
        .unwrap_or_default();
    let lacks_old_lock_file = stack.sides.as_ref().is_ok_and(|it| it.lacks_old_lock_file);
    let mut untested = None;
    if lacks_old_lock_file && let Some(before) = &before {
        untested = untested_constraint(before, &plans.after);
    }
    let mut notes = plans.after.notes.clone();
    if is_new {
        notes.push("New, and so judged against an empty plan".to_owned());
    }
    let sides = read(
        stack,
        Pair {
            good: before,
            bad: Some(plans.after),
        },
        request,
    )?;
    if let Some(cause) = first_cause(&sides.good.run) {
        unknown_reason = Some(format!(
            "the plan fails before the upgrade: {}",
            on_one_line(&describe(cause))
        ));
    }
    let judged = judge(sides.as_ref(), request.criteria)?;
    let mut answer = match unknown_reason {
        Some(reason) => UpgradeStack::with_answer(&stack.name, Answer::Unknown, reason),
        None => UpgradeStack::with_changes(&stack.name, &judged.changes),
    };
    let mut gate = judged.comparison.gate.as_ref().map(|gate| gate.result);
    if let Some(untested) = untested {
        if answer.answer == Answer::Safe {
            answer = UpgradeStack::with_answer(&stack.name, Answer::Unknown, untested);
        } else {
            notes.push(untested);
        }
        if gate == Some(GateResult::Passes) {
            gate = Some(GateResult::Undecided);
        }
    }
    if matches!(answer.answer, Answer::Unsafe | Answer::Review) {
        let searches = upgraded
            .iter()
            .filter_map(|it| it.bisect_arguments.as_ref());
        answer.bisect = searches
            .filter_map(|it| bisect_command(stack, it, &answer, request))
            .collect();
    }
    answer.gate = gate;
    answer.report = Some(ComparisonJson::new(
        &judged.comparison,
        judged.runs.as_ref(),
    ));
    answer.version_changes = upgraded.into_iter().map(|it| it.change).collect();
    answer.notes = notes;
    Ok(answer)
}

/// Says so if a provider's version constraint is edited, and both sides ran the same version.
fn untested_constraint(before: &RecordedPlan, after: &RecordedPlan) -> Option<String> {
    let untested = after.providers.iter().find(|new| {
        let [old, edited] = [before, after].map(|it| it.shape.constraints.get(&new.source.name));
        let mut olds = before.providers.iter();
        old != edited && olds.any(|old| old.is_for(new) && old.version == new.version)
    })?;
    Some(format!(
        "the constraint of {} is edited, but both sides ran {}, since no lock file says which version the commit had; commit the lock file",
        untested.source.name, untested.version
    ))
}

/// Reads all of the logs together, so that a secret which one of them reveals is redacted in all. A
/// side with no plan gets an empty one.
fn read(
    stack: &StackFolder,
    plans: Pair<Option<RecordedPlan>>,
    request: &UpgradeRequest<'_>,
) -> Result<Pair<PlannedSide>> {
    let recordings = plans.as_ref().both().into_iter().flatten();
    let recordings = recordings.flat_map(|plan| [&plan.log].into_iter().chain(&plan.warnings));
    let paths: Vec<PathBuf> = recordings.map(|it| it.path().to_owned()).collect();
    let runs = load::read_together(
        &load::sources(&paths),
        request.user_rules,
        &ProgressBar::hidden(),
    );
    let mut runs = runs
        .map_err(|_| anyhow!("Terraform wrote no log that can be read"))?
        .into_iter();
    let mut side = |plan: Option<RecordedPlan>, side: Side| -> Result<PlannedSide> {
        let Some(plan) = plan else {
            let run = load::read(
                "(an empty plan)",
                &mut EMPTY_PLAN.as_bytes(),
                request.user_rules,
            )?;
            return Ok(PlannedSide {
                run: Run {
                    can_be_reread: false,
                    ..run
                },
                shape: Default::default(),
                warnings: Vec::new(),
            });
        };
        let mut run = runs.next().unwrap_or_default();
        let listing = plan.warnings.and_then(|_| runs.next());
        let has_json = run.commands.iter().any(Command::is_plan_json);
        if !has_json && first_cause(&run).is_none() {
            bail!("Terraform saved no plan, and its log does not say why");
        }
        let when = if side == Side::Good {
            "before"
        } else {
            "after"
        };
        run.name = format!("({when})");
        run.can_be_reread = false;
        if let Some(folder) = request.kept_logs {
            let path = folder
                .join(when)
                .join(format!("{}.log.gz", stack.name.replace("..", "__")));
            plan.log.save(&path)?;
            run.name = path.display().to_string();
            run.can_be_reread = true;
        }
        Ok(PlannedSide {
            warnings: every_warning(&run, listing.as_ref()),
            shape: plan.shape,
            run,
        })
    };
    Ok(Pair {
        good: side(plans.good, Side::Good)?,
        bad: side(plans.bad, Side::Bad)?,
    })
}

/// The warnings of `listing`, which lists them one by one, and those that only the plan has.
fn every_warning(plan: &Run, listing: Option<&Run>) -> Vec<Warning> {
    let of = |run: &Run| -> Vec<Warning> {
        run.commands
            .iter()
            .flat_map(|it| it.evidence.warnings())
            .collect()
    };
    let mut warnings = listing.map(of).unwrap_or_default();
    let mut others = of(plan);
    others.retain(|other| !warnings.iter().any(|it| it.title == other.title));
    warnings.extend(others);
    warnings
}

/// The versions that differ: of each provider, and then of Terraform or OpenTofu itself.
fn upgraded(before: &RecordedPlan, after: &RecordedPlan) -> Vec<Upgraded> {
    let mut found = Vec::new();
    let words = |words: [&str; 6]| words.map(str::to_owned).to_vec();
    for new in &after.providers {
        if let Some(old) = before
            .providers
            .iter()
            .find(|old| old.is_for(new) && old.version != new.version)
        {
            let [good, bad] = [old, new].map(|pin| pin.version.to_string());
            let source = new.source.without_public_host().to_string();
            found.push(Upgraded {
                bisect_arguments: Some(words([
                    "--provider",
                    &source,
                    "--good",
                    &good,
                    "--bad",
                    &bad,
                ])),
                change: VersionChange {
                    name: new.source.name.clone(),
                    good,
                    bad,
                },
            });
        }
    }
    if let Some((old, new)) = before.version.as_ref().zip(after.version.as_ref())
        && (before.tool, old) != (after.tool, new)
    {
        let [good, bad] = [old, new].map(ToString::to_string);
        found.push(Upgraded {
            // No release lies between Terraform and OpenTofu.
            bisect_arguments: (before.tool == after.tool)
                .then(|| words(["--tool", after.tool.name(), "--good", &good, "--bad", &bad])),
            change: VersionChange {
                name: VersionChange::CORE.to_owned(),
                good: format!("{} {good}", before.tool.title()),
                bad: format!("{} {bad}", after.tool.title()),
            },
        });
    }
    found
}

/// The shell command that finds the release which brought the stack's worst change.
fn bisect_command(
    stack: &StackFolder,
    search: &[String],
    answer: &UpgradeStack,
    request: &UpgradeRequest<'_>,
) -> Option<String> {
    let mut words = vec!["tflogdiff".to_owned(), "bisect".to_owned()];
    words.extend_from_slice(search);
    let is_provider = search.first()? == "--provider";
    let core = request
        .new_core
        .as_ref()
        .map_or(request.core, |core| &core.binary);
    if is_provider && core != Path::new(Tool::Terraform.program()) {
        words.extend(["--core".to_owned(), core.display().to_string()]);
    }
    if !is_provider && let Some(folder) = request.binaries {
        words.extend(["--binaries".to_owned(), folder.display().to_string()]);
    }
    // Without this, the search would stop at the first release with any harmless difference.
    if let Some(vertex) = answer.worst_vertex().filter(|it| it.kind().has_provider()) {
        words.extend(["--only".to_owned(), vertex.to_string()]);
    }
    words.extend_from_slice(request.bisect_flags);
    let command = shlex::try_join(words.iter().map(String::as_str)).ok()?;
    if Path::new(".")
        .canonicalize()
        .is_ok_and(|here| here == stack.folder)
    {
        return Some(command);
    }
    Some(format!(
        "cd {} && {command}",
        shlex::try_quote(&stack.name).ok()?
    ))
}
