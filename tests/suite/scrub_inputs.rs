//! Tests the kinds of input that `scrub` takes: plan JSON, archives, standard input and `.env`
//! files. Each must either give a usable copy without the planted secrets, or be refused with the
//! reason.

use std::io::Write;

use crate::common::Folder;
use crate::logs::{DONE, apply};
use crate::scrub::{PASSWORD, scrubbed, scrubbed_text};

const PLAN_JSON: &str = r#"{"format_version":"1.2","terraform_version":"1.9.8","variables":{"region":{"value":"eu-west-1"}},"planned_values":{},"resource_changes":[{"address":"demo_thing.a","change":{"actions":["create"],"before":null,"after":{"greeting":"marmalade-S3CR3T","passwords":["listed-S3CR3T"],"type":"SecureString","size":3},"after_sensitive":{"greeting":true,"passwords":[false]}}}],"configuration":{"root_module":{"variables":{"region":{}}}}}"#;

#[test]
fn one_line_plan_json_stays_valid_and_loses_its_secrets() {
    let copy = scrubbed_text(PLAN_JSON, "");
    let plan: serde_json::Value = serde_json::from_str(&copy).unwrap();
    assert!(!copy.contains("S3CR3T"), "{copy}");
    assert_eq!(plan["variables"]["region"]["value"], "eu-west-1");
    assert_eq!(plan["resource_changes"][0]["change"]["after"]["size"], 3);

    let harmless = r#"{"format_version":"1.2","terraform_version":"1.9.8","planned_values":{},"resource_changes":[]}"#;
    assert_eq!(scrubbed_text(harmless, ""), harmless);
}

#[test]
fn value_marked_sensitive_in_plan_json_inside_a_job_log_is_removed() {
    let plan: serde_json::Value = serde_json::from_str(PLAN_JSON).unwrap();
    let text = apply("demo_thing.a", "+ greeting = (sensitive value)", "", DONE);
    let job = format!("{text}{plan:#}\n");
    let stamped: String = job
        .lines()
        .map(|line| format!("2024-05-01T10:00:01.0000000Z {line}\n"))
        .collect();
    for log in [job, stamped, format!("{text}{plan}\n"), format!("{plan:#}")] {
        let copy = scrubbed_text(&log, "");
        assert!(
            !copy.contains("marmalade") && copy.contains("eu-west-1"),
            "{copy}"
        );
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(bytes).unwrap();
    packed.finish().unwrap()
}

fn tar(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut header = tar::Header::new_gnu();
    header.set_size(bytes.len() as u64);
    archive.append_data(&mut header, name, bytes).unwrap();
    archive.into_inner().unwrap()
}

fn zip(name: &str, bytes: &[u8]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive
        .start_file(name, zip::write::SimpleFileOptions::default())
        .unwrap();
    archive.write_all(bytes).unwrap();
    archive.finish().unwrap().into_inner()
}

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn unsupported_or_damaged_input_is_refused_with_the_reason_and_not_copied() {
    let text = apply("demo_thing.a", PASSWORD, &"@P filler\n".repeat(200), DONE);
    let log = text.as_bytes();
    let packed = gzip(log);
    let inputs = [
        (
            b"BZh91AY&SY\x8a\x1e\x47\x03".to_vec(),
            "compressed with bzip2",
        ),
        (PLAN_JSON.as_bytes()[..200].to_vec(), "its JSON is cut off"),
        (tar("a.log", log), "a tar archive"),
        (tar("a.log.gz", &packed), "a tar archive"),
        (gzip(&tar("a.log", log)), "a tar archive"),
        (
            zip("logs.tar", &tar("a.log", log)),
            "at logs.tar: it is a tar",
        ),
        (gzip(&zip("a.log", log)), "a zip inside another archive"),
        (packed[..packed.len() / 2].to_vec(), "cut off or damaged"),
        ([log, &utf16(&text)].concat(), "a part of it is UTF-16"),
        (
            [&utf16(&format!("\u{feff}{text}")), log].concat(),
            "a part of it is UTF-16",
        ),
        (
            [log, &packed].concat(),
            "a part of it is compressed with gzip",
        ),
    ];
    for (input, reason) in inputs {
        let folder = Folder::with(&[]);
        folder.write("a.log", input);
        folder.run("scrub a.log -o out").is(2, &["a.log", reason]);
        folder.run("scrub a.log --check").is(2, &["a.log", reason]);
        assert!(!folder.path("out/a.log").exists(), "{reason}");
    }
}

#[test]
fn chinese_text_and_drawn_lines_are_not_taken_for_another_encoding() {
    let during = format!(
        "@P 无法创建资源因为账户的配额已经用完请联系管理员提高配额后重试 {}",
        "─".repeat(40)
    );
    let log = apply("demo_thing.a", "", &during, DONE);
    assert_eq!(scrubbed_text(&log, ""), log);
}

#[test]
fn a_gzip_inside_a_zip_is_still_a_gzip_in_the_copy() {
    let log = apply("demo_thing.a", PASSWORD, "", DONE);
    let copy = scrubbed(zip("a.log.gz", &gzip(log.as_bytes())), "");
    let mut copy = zip::ZipArchive::new(std::io::Cursor::new(copy)).unwrap();
    let member = flate2::read::GzDecoder::new(copy.by_name("a.log.gz").unwrap());
    let text = std::io::read_to_string(member).unwrap();
    assert!(text.contains("Apply complete!") && !text.contains("S3CR3T"));
}

#[test]
fn a_log_on_standard_input_is_scrubbed() {
    let folder = Folder::with(&[]);
    let mut scrub = folder.command("scrub - -o out");
    let piped = std::process::Stdio::piped;
    let mut child = scrub.stdin(piped()).stdout(piped()).spawn().unwrap();
    let log = apply("demo_thing.a", PASSWORD, "", DONE);
    child
        .stdin
        .take()
        .unwrap()
        .write_all(log.as_bytes())
        .unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
    let copy = folder.read("out/stdin.log");
    assert!(copy.contains("Apply complete!") && !copy.contains("S3CR3T"));
}

#[test]
fn secrets_are_learned_from_a_dotenv_file_and_any_other_file_is_refused() {
    let log = apply(
        "demo_thing.a",
        "",
        "@P marmalade pa$$word1 two words 48151623 public",
        DONE,
    );
    let many = "# keys\nexport A=marmalade # old\nB=pa$$word1\r\nC='two words'\nD=48151623\n";
    let folder = Folder::with(&[
        ("a.log", &log),
        (".env", many),
        ("keys", "LICENCE=marmalade\n"),
        ("empty", ""),
        ("notes", "the key is marmalade\n"),
    ]);
    folder
        .run("scrub a.log -o all --secrets-from .env")
        .is(0, &["4  secret"]);
    folder
        .run("scrub a.log -o one --secrets-from keys")
        .is(0, &["1  secret"]);
    assert!(!folder.read("one/a.log").contains("marmalade"));
    folder
        .run("scrub a.log -o none --secrets-from empty")
        .is(2, &["it is empty"]);
    let refused = folder
        .run("scrub a.log -o none --secrets-from notes")
        .is(2, &["line 1 is not as in a .tfvars or .env file"]);
    assert!(!refused.stderr.contains("marmalade"));
}
