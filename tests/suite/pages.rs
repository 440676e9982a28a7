//! Tests what the HTML pages hold, by reading their markup. What depends on styles or on the script
//! is tested in a browser, in `tests/real/browser.rs`.

use tflogdiff::Format;

use crate::common::Folder;
use crate::gate::{FAILED, QUIET, plan, plan_of};
use crate::logs::{self, DONE, apply, failing, planning};

fn page(good: &str, bad: &str) -> String {
    let report = tflogdiff::compare(&logs::read(good), &logs::read(bad)).unwrap();
    report.render(Format::Html)
}

fn page_of(case: &str) -> String {
    page(&logs::text(case, "good"), &logs::text(case, "bad"))
}

/// The markup from the first `start` to the `end` after it.
fn between<'a>(page: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = page.split_once(start).unwrap();
    rest.split_once(end).unwrap().0
}

#[test]
fn a_hung_vertexs_panel_shows_its_unanswered_call_and_the_walk_that_hung() {
    let page = page_of("cloud-hang-killed-aws4");
    let panel = between(&page, "<article", "</article>");
    let exchanges = between(panel, "HTTP exchanges, bad run", "</details></div>");
    assert!(exchanges.contains(">no response</b>"), "{panel}");
    assert!(panel.contains("<summary>apply</summary>"), "{panel}");
}

#[test]
fn lines_in_another_order_are_drawn_as_common_to_both_runs() {
    let printing = |words: [&str; 3]| {
        let lines = words.map(|word| format!("demo_thing.a (local-exec): {word}\n"));
        apply("demo_thing.a", "", &lines.concat(), DONE)
    };
    let page = page(
        &printing(["one", "two", "three"]),
        &printing(["three", "one", "two"]),
    );
    let panel = between(&page, "<article", "</article>");
    assert_eq!(panel.matches("three").count(), 2, "{panel}");
    assert!(
        !panel.contains(" del\"") && !panel.contains(" add\""),
        "{panel}"
    );
}

#[test]
fn more_counts_the_instances_of_a_collapsed_group() {
    let mut changes = Vec::new();
    for resource in 0..30 {
        for index in 0..3 {
            let heading = format!("r{resource}[{index}] will be updated in-place");
            changes.push((heading, format!("~ size{resource} = 1 -> 2")));
        }
    }
    let changes: Vec<_> = changes
        .iter()
        .map(|(heading, body)| (&**heading, &**body))
        .collect();
    let page = page(QUIET, &plan_of(&changes));
    let collapsed = between(&page, "</ul>\n<details><summary>", "</details>");
    let groups = collapsed.matches("<li ").count();
    assert!(
        groups > 0 && collapsed.starts_with(&format!("{} more<", 3 * groups)),
        "{collapsed}"
    );
}

#[test]
fn the_table_of_stacks_links_to_reports_and_lists_the_unchanged_in_natural_order() {
    let folder = Folder::with(&[]);
    let update = plan("c will be updated in-place");
    let two_failures = format!("{FAILED}\nError: disk full\n\n  with a_b.d,\n");
    let bad = [
        ("s1", two_failures.as_str()),
        ("s2", &update),
        ("s10", &update),
        ("s3", QUIET),
        ("s20", QUIET),
    ];
    for (name, log) in bad {
        folder.write(&format!("good/{name}.log"), QUIET);
        folder.write(&format!("bad/{name}.log"), log);
    }
    let page = folder.run("good bad --format html").is(1, &[]).stdout;
    let table = between(&page, "<table class=\"stacks\">", "</div>");
    let links = table.split("href=\"#").skip(1);
    let links: Vec<_> = links.map(|link| link.split('"').next().unwrap()).collect();
    assert_eq!(links, ["report-s1", "report-s2", "report-s10"]);
    assert!(
        links
            .iter()
            .all(|id| page.contains(&format!("id=\"{id}\"")))
    );
    assert!(table.contains("(and at a_b.d)"), "{table}");
    assert!(table.contains("✗</b> fails"), "{table}");
    assert!(between(&page, "2 unchanged stacks", "</pre>").ends_with(">s3\ns20"));
}

#[test]
fn a_profile_names_its_logs() {
    let folder = Folder::with(&[
        ("monday.log", &logs::text("core-rerun-slow-1.9", "good")),
        ("friday.log", &logs::text("core-rerun-slow-1.9", "bad")),
    ]);
    let page = folder
        .run("profile monday.log friday.log --format html")
        .stdout;
    let header = between(&page, "<header>", "</header>");
    assert!(header.contains("good</dt><dd><code>monday.log"), "{header}");
    assert!(header.contains("bad</dt><dd><code>friday.log"), "{header}");
}

#[test]
fn a_terragrunt_run_has_several_command_sections() {
    let page = page_of("terragrunt-rerun-0.67");
    assert!(page.matches("<details class=\"command\"").count() > 1);
    assert!(page.contains("<dt>same means</dt>") && page.contains("<dt>compared</dt>"));
}

#[test]
fn a_group_of_instances_counts_failures_and_links_to_each_instance() {
    let page = page_of("cloud-403-one-subnet-aws5");
    let group = page
        .split("<article id=\"group-")
        .find(|panel| panel.contains("1 of 3 failed</span>"))
        .unwrap();
    assert_eq!(
        group
            .split("</article>")
            .next()
            .unwrap()
            .matches("href=\"#v-aws_subnet.private")
            .count(),
        3
    );
}

#[test]
fn a_page_keeps_every_finding_and_the_end_of_a_long_error() {
    let fields = |value: &str| {
        (0..50)
            .map(|n| format!("+ field{n} = \"{value}\"\n"))
            .collect::<String>()
    };
    let page = tflogdiff::compare(
        &logs::read(planning(&fields("a"))),
        &logs::read(planning(&fields("b"))),
    )
    .unwrap()
    .render(Format::Html);
    assert!(
        page.contains("38 more findings")
            && page.contains("<code>field49</code> changed")
            && !page.contains("`field")
    );
    let failed = apply(
        "demo_thing.a",
        "",
        "",
        &failing(&format!("{}the end", "word ".repeat(200))),
    );
    let page = tflogdiff::compare(&logs::read(planning("")), &logs::read(failed))
        .unwrap()
        .render(Format::Html);
    assert!(page.contains("the end</details>"));
}

#[test]
fn the_resources_that_a_finding_names_and_those_that_it_counts_add_up() {
    let names = ["a", "b", "c", "d", "e", "f[0]", "f[1]", "f[2]"];
    let headings = names.map(|name| format!("{name} will be updated in-place"));
    let sized = |body| plan_of(&headings.each_ref().map(|heading| (heading.as_str(), body)));
    let page = page(&sized("~ size = 1 -> 2"), &sized("~ size = 1 -> 3"));
    assert!(
        page.contains("7 others: a_b.b, a_b.c, a_b.d, a_b.e and 3 more"),
        "{page}"
    );
}

#[test]
fn elements_of_a_planned_list_in_another_order_are_drawn_as_a_difference() {
    let files =
        |first, second| planning(&format!("+ files = [\n+ \"{first}\",\n+ \"{second}\",\n]"));
    let page = page(&files("a.yaml", "b.yaml"), &files("b.yaml", "a.yaml"));
    let panel = between(&page, "<article", "</article>");
    assert!(
        panel.contains(" del\"") && panel.contains(" add\""),
        "{panel}"
    );
}
