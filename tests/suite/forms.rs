//! Tests that a log gives the same result however it was captured: with CI prefixes, pasted into a
//! web page, re-encoded, compressed or interleaved with other logs. Most tests transform a log from
//! the corpus and compare the result with that of the original.

use std::io::Write;

use tflogdiff::Log;

use crate::logs::{self, answer, report};

const CASE: &str = "core-postcondition-tofu-1.9";

/// Templates for wrapping each line of a log. `{}` stands for the line and `{n}` for its number.
const LINE_FORMS: &[(&str, &str)] = &[
    ("GitHub Actions", "2025-05-01T10:00:00.{n}Z {}"),
    (
        "gh run view",
        "plan (prod)\tUNKNOWN STEP\t2025-05-01T10:00:00.{n}Z {}",
    ),
    ("GitLab", "2025-05-01T10:00:00.123456Z 01E {}"),
    ("Jenkins", "10:00:00  \x1b[8mha:////AAAA\x1b[0m{}"),
    ("TeamCity", "[10:00:00]\t[Step 4/5] {}"),
    ("old Terragrunt option", "[/src/live/vpc] {}"),
    (
        "Terragrunt in gh run view",
        "job\tstep\t2025-05-01T10:00:00.{n}Z 10:00:00.123 STDERR [vpc] tofu: {}",
    ),
    (
        "Terragrunt behind a Go logger",
        "2025/05/01 10:00:00 [INFO] 10:00:00.123 STDERR [vpc] tofu: {}",
    ),
    (
        "Terratest",
        "TestVpc/a_b 2025-05-01T10:00:00Z logger.go:66: {}",
    ),
    ("docker compose", "terraform-1  | {}"),
    ("Vagrant", "    node01: {}"),
    ("kubectl", "[pod/tf-0/runner] {}"),
    ("indented Markdown", "    {}"),
    ("blank line after each", "{}\n"),
    ("table", "| {} | |"),
    ("Pastebin", "  {n}. {}"),
    ("grep -n", "{n}:{}"),
    ("grep -H", "apply-part-aa:{}"),
    (
        "syslog, never seen before",
        "May  1 10:00:00 build7 deploy[{n}]: {}",
    ),
    ("made up", "<job a1b2c{n}> {}"),
    ("CRLF", "{}\r"),
    ("trailing spaces", "{}  "),
];

fn each_line(log: &str, wrap: impl Fn(&str, usize) -> String) -> String {
    log.lines()
        .zip(1_000_000..)
        .map(|(line, number)| wrap(line, number) + "\n")
        .collect()
}

#[track_caller]
fn check(name: &str, case: &str, form: impl Fn(&str) -> Vec<u8>) {
    let (good, bad) = (logs::text(case, "good"), logs::text(case, "bad"));
    assert_eq!(answer(&good, form(&bad)), answer(&good, &bad), "{name}");
    assert_eq!(answer(&good, form(&good)), "same", "{name}");
}

#[test]
fn line_prefixes_and_padding_from_ci_and_other_tools_do_not_change_the_result() {
    for (name, template) in LINE_FORMS {
        for case in ["core-attribute-changed-1.13", "cloud-403-one-subnet-aws5"] {
            check(name, case, |log| {
                each_line(log, |line, number| {
                    template
                        .replace("{n}", &number.to_string())
                        .replace("{}", line)
                })
                .into()
            });
        }
    }
}

#[test]
fn no_break_spaces_are_read_as_spaces() {
    check("page copy", "core-attribute-changed-1.13", |log| {
        log.replace(' ', "\u{a0}").into()
    });
}

#[test]
fn a_plan_indented_with_wide_spaces_keeps_its_values() {
    check("en spaces", "core-attribute-changed-1.13", |log| {
        log.replace(
            "\n      ",
            "\n\u{2002}\u{2002}\u{2002}\u{2002}\u{2002}\u{2002}",
        )
        .into()
    });
}

#[test]
fn reads_log_lines_wrapped_in_logrus_or_terragrunt_json() {
    let quoted = |line: &str| serde_json::Value::from(line).to_string();
    check("logrus", CASE, |log| {
        each_line(log, |line, _| {
            format!(
                "time=\"2025-05-01T10:00:00Z\" level=debug msg={} std=err",
                quoted(line)
            )
        })
        .into()
    });
    check("Terragrunt JSON", CASE, |log| {
        each_line(log, |line, _| {
            format!(
                r#"{{"time":"t","level":"stderr","prefix":"vpc","msg":{}}}"#,
                quoted(line)
            )
        })
        .into()
    });
}

#[test]
fn text_around_the_log_is_ignored() {
    for (name, head, tail) in [
        (
            "Markdown",
            "It fails:\n```text\n$ tofu apply\n",
            "```\nThanks!\n",
        ),
        (
            "Atlantis",
            "<details><summary>Show Output</summary>\n\n```diff\n",
            "```\n</details>\n",
        ),
        (
            "Azure DevOps",
            "##[section]Starting: apply\n",
            "##[section]Finishing: apply\n",
        ),
        (
            "setup-terraform",
            "[command]/opt/terraform-bin apply\n",
            "::debug::stdout: Apply complete!\n::set-output name=stdout::Apply complete!\n",
        ),
        (
            "HCP Terraform",
            "\x02Terraform v1.9.8\non linux_amd64\n",
            "\x03",
        ),
        (
            "gist",
            "Instantly share code, notes, and snippets.\n",
            "Sign up for free to join this conversation\n",
        ),
    ] {
        check(name, CASE, |log| format!("{head}{log}{tail}").into());
    }
}

#[test]
fn log_altered_by_copying_or_re_encoding_gives_the_same_result() {
    check("lost indentation", "core-attribute-changed-1.13", |log| {
        log.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
            .into()
    });
    check("colour without its escape byte", CASE, |log| {
        log.replace('\x1b', "").into()
    });
    check("first character lost", CASE, |log| log[1..].into());
    check("Actions page copy", CASE, |log| {
        each_line(log, |line, _| {
            if line.contains("[ERROR]") {
                format!("Error: {}", &line[7..])
            } else {
                line.to_owned()
            }
        })
        .into()
    });
    check("Windows", "cloud-403-one-subnet-aws5", |log| {
        log.replace("_v5.100.0", "_v5.100.0_x5.exe")
            .replace(r#"{"terraform","#, r#"{"C:\\tools\\terraform.exe","#)
            .into()
    });
    check("UTF-16", CASE, |log| {
        [0xfeff]
            .into_iter()
            .chain(log.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect()
    });
    check("UTF-8 with a mark", CASE, |log| {
        format!("\u{feff}{log}").into()
    });
    check("pasted twice", "legacy-openstack-crash-0.8.4", |log| {
        log.repeat(2).into()
    });
    check("GitLab continuations", CASE, |log| {
        let split = |line: &str, _| {
            let (start, rest) = line.split_at_checked(40).unwrap_or((line, ""));
            format!(
                "2025-05-01T10:00:00.123456Z 01E {start}\n2025-05-01T10:00:00.123457Z 01E+{rest}"
            )
        };
        each_line(log, split).into()
    });
}

#[test]
fn hard_wrapped_log_gives_the_same_result_with_a_warning() {
    let (good, bad) = (
        logs::text("core-sigint-1.13", "good"),
        logs::text("core-sigint-1.13", "bad"),
    );
    let wrapped = |log: &str| {
        each_line(&format!("terraform.exe : {log}"), |line, _| {
            line.chars()
                .collect::<Vec<_>>()
                .chunks(120)
                .map(String::from_iter)
                .collect::<Vec<_>>()
                .join("\n")
        })
    };
    let same = report(&good, wrapped(&good));
    assert_eq!(same["verdict"], "same");
    assert!(
        same["warnings"][0]
            .as_str()
            .unwrap()
            .contains("hard-wrapped")
    );
    assert_eq!(answer(&good, wrapped(&bad)), answer(&good, &bad));
}

fn gzip(log: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(log.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn zstd(log: &str) -> Vec<u8> {
    ruzstd::encoding::compress_to_vec(log.as_bytes(), ruzstd::encoding::CompressionLevel::Fastest)
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive
            .start_file(*name, zip::write::SimpleFileOptions::default())
            .unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

#[test]
fn gzip_zstd_and_zip_are_read_and_truncated_ones_are_incomplete() {
    let actions_zip = |log: &str| {
        zip(&[
            ("0_deploy.txt", log.as_bytes()),
            ("deploy/3_apply.txt", log.as_bytes()),
        ])
    };
    let good = logs::text(CASE, "good");
    for (name, pack) in [
        ("gzip", gzip as fn(&str) -> Vec<u8>),
        ("zstd", zstd),
        ("zip", actions_zip),
    ] {
        check(name, CASE, pack);
        let packed = pack(&good);
        let cut = report(&good, &packed[..packed.len() * 2 / 5]);
        assert_eq!(cut["bad"]["outcome"], "incomplete", "{name}");
        assert!(cut["warnings"].to_string().contains("cut off"), "{name}");
    }
}

#[test]
fn oversized_input_and_lost_line_breaks_are_refused_with_the_reason() {
    let refusal =
        |source: &mut dyn std::io::Read| Log::read("huge.log", source).unwrap_err().to_string();
    assert!(
        refusal(&mut std::io::repeat(b'x'))
            .contains("huge.log: line 1 is longer than the limit of 32 MiB")
    );
    let endless = format!(
        "{} [DEBUG] provider.terraform-provider-x: Sent: a=\"\n{}",
        logs::TIME,
        format!("{}\n", "x".repeat(1 << 20)).repeat(65)
    );
    assert!(refusal(&mut endless.as_bytes()).contains("limit of 64 MiB"));
    assert!(
        refusal(&mut logs::planning(&"+ a = {\n".repeat(101)).as_bytes())
            .contains("limit of 100 levels")
    );
    assert!(
        refusal(&mut logs::planning("").replace('\n', " ").as_bytes())
            .contains("line breaks are lost")
    );
    let json_record = r#"{"@level":"info","@message":"Terraform version: 1.5.7","@timestamp":"2025-05-01T10:00:00Z"}"#;
    assert!(refusal(&mut [json_record; 3].join("\r").as_bytes()).contains("line breaks are lost"));
}

#[test]
fn interleaved_terratest_logs_are_compared_test_by_test() {
    let interleaved = |first: &str, second: &str| {
        let (mut first, mut second) = (first.lines(), second.lines());
        let next = || {
            let lines = [("TestA", first.next()), ("TestB", second.next())];
            Some(
                lines
                    .iter()
                    .filter_map(|(test, line)| {
                        Some(format!(
                            "{test} 2025-05-01T10:00:00Z logger.go:66: {}\n",
                            (*line)?
                        ))
                    })
                    .collect::<String>(),
            )
            .filter(|lines| !lines.is_empty())
        };
        std::iter::from_fn(next).collect::<String>()
    };
    let [one, two, three] = ["+ size = 1", "+ size = 2", "+ size = 3"].map(logs::planning);
    let report = report(interleaved(&one, &two), interleaved(&one, &three));
    assert_eq!(
        (
            &report["divergence"]["command"],
            &report["divergence"]["summary"]
        ),
        (&"apply in TestB".into(), &"`size` changed: 2 → 3".into())
    );
}

#[test]
fn interleaved_acceptance_tests_are_separated_by_test_name() {
    let line = |level: &str, text: &str, test: &str| {
        format!(
            "{} [{level}] sdk.helper_resource: {text} test_name={test} test_step_number=1\n",
            logs::TIME
        )
    };
    let run = |last: String| {
        line("DEBUG", "Starting TestCase:", "TestAccA")
            + &line("DEBUG", "Starting TestCase:", "TestAccB")
            + &line("DEBUG", "Finished TestCase:", "TestAccA")
            + &last
    };
    let report = report(
        run(line("DEBUG", "Finished TestCase:", "TestAccB")),
        run(line(
            "ERROR",
            "Unexpected error: error=\"Check failed\"",
            "TestAccB",
        )),
    );
    assert_eq!(
        (
            &report["divergence"]["command"],
            &report["divergence"]["summary"]
        ),
        (&"TestAccB".into(), &"Check failed".into())
    );
}

#[test]
fn atlantis_projects_pair_by_name() {
    let project = |name: &str, size: u8| {
        format!(
            "### 1. dir: `{name}` workspace: `default`\n```diff\n  # a_b.c will be created\n+ resource \"a_b\" \"c\" {{\n+ size = {size}\n}}\nPlan: 1 to add\n```\n"
        )
    };
    let good = project("dev", 1) + &project("prod", 2);
    assert_eq!(
        answer(&good, project("prod", 2) + &project("dev", 1)),
        "same"
    );
    assert_eq!(
        report(&good, project("dev", 1) + &project("prod", 3))["divergence"]["command"],
        "plan in prod"
    );
}

#[test]
fn terragrunt_error_summary_adds_no_command_and_bare_format_gets_a_warning() {
    let unit = "10:00:00.000 STDOUT [one] terraform: a_b.c: Creating...\n10:00:00.100 STDERR [one] terraform: Error: refused\n";
    let summary = "10:00:00.200 ERROR  error occurred:\n\n* Failed to execute\n  a_b.c: Creating...\n  Error: refused\n";
    assert_eq!(
        crate::logs::shown(format!("{unit}{summary}"))["commands"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    let bare = crate::logs::shown(
        "INFO[0000] - Unit one\n- Unit two\nNo changes. Your infrastructure matches.\n",
    );
    assert!(
        bare["warnings"][0]
            .as_str()
            .unwrap()
            .contains("bare format")
    );
}

#[test]
fn output_that_terragrunt_relays_before_the_version_record_stays_in_its_command() {
    let record = |at: &str, message: &str| {
        let json = format!(
            r#"{{"@level":"info","@message":"{message}","@timestamp":"2025-05-01T10:00:{at}000Z"}}"#
        );
        format!("10:00:{at} \x1b[0;31mERROR \x1b[0m [one] terraform: \x1b[0m{json}\n")
    };
    let output = |at: &str, text: &str| format!("10:00:{at} INFO   [one] terraform: {text}\n");
    let log = [
        output("00.012", "Initializing the backend..."),
        record("00.010", "Terraform version: 1.13.5"),
        record("00.011", r#"CLI command args: []string{\"init\"}"#),
        output("00.020", "Terraform has been successfully initialized!"),
        output(
            "00.090",
            "No changes. Your infrastructure matches the configuration.",
        ),
        record("00.070", "Terraform version: 1.13.5"),
        record("00.071", r#"CLI command args: []string{\"plan\"}"#),
    ];
    let shown = crate::logs::shown(log.concat());
    let commands = shown["commands"].as_array().unwrap();
    let outcomes: Vec<_> = commands.iter().map(|it| &it["outcome"]).collect();
    assert_eq!(outcomes, ["succeeded", "succeeded"], "{shown}");
}
