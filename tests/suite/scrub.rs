//! `scrub` takes out what is private, and nothing else.

use std::io::{Read, Write};

use crate::common::{Folder, finish};
use crate::logs::{DONE, apply, failing};
use crate::secrets::{DURING, PLAN};

const PASSWORD: &str = "+ password = \"hunter2/+&S3CR3T\"";

fn scrubbed(log: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
    let folder = Folder::with(&[]);
    folder.write("a.log", log);
    folder
        .run(&format!("scrub a.log -o out {flags}"))
        .is(0, &["scrubbed: 1 log"]);
    std::fs::read(folder.path("out/a.log")).unwrap()
}

fn scrubbed_text(log: &str, flags: &str) -> String {
    String::from_utf8(scrubbed(log, flags)).unwrap()
}

#[test]
fn each_secret_that_a_report_hides_goes_and_the_log_reads_as_before() {
    let failed = apply(
        "demo_thing.a",
        PLAN,
        DURING,
        &failing("login with json-S3CR3T refused"),
    );
    let folder = Folder::with(&[
        ("good.log", &apply("demo_thing.a", PLAN, DURING, DONE)),
        ("bad.log", &failed),
        ("tflogdiff.toml", "secrets = ['own-[A-Z0-9]+']"),
    ]);
    folder
        .run("scrub bad.log --check")
        .is(1, &["not safe", "first at bad.log:"]);
    let said = folder
        .run("scrub good.log bad.log -o out")
        .is(0, &["Replaced"])
        .stdout;
    let copy = folder.read("out/bad.log");
    assert_eq!(
        copy.lines()
            .chain(said.lines())
            .find(|line| line.contains("S3CR3T")),
        None
    );
    assert_eq!(copy.lines().count(), failed.lines().count());
    assert_eq!(folder.read("bad.log"), failed);
    folder
        .run("out/good.log out/bad.log")
        .is(1, &["apply failed at demo_thing.a: login with"]);
    folder
        .run("scrub out/bad.log --check")
        .is(0, &["no secret found"]);
}

#[test]
fn a_known_secret_goes_in_every_encoding_and_over_a_line_break() {
    let forms = [
        "hunter2%2F%2B%26S3CR3T",
        r"hunter2/+\u0026S3CR3T",
        "aHVudGVyMi8rJlMzQ1IzVA==",
        "dXNlcjpodW50ZXIyLysmUzNDUjNU",
        "hunter2/\n  +&S3CR3T",
    ];
    for form in forms {
        let copy = scrubbed_text(
            &apply(
                "demo_thing.a",
                PASSWORD,
                &format!("@P got {form} back"),
                DONE,
            ),
            "",
        );
        assert!(
            form.lines().all(|part| !copy.contains(part.trim())) && copy.contains(" back\n"),
            "{copy}"
        );
    }
}

#[test]
fn pseudonyms_keep_their_shape_across_the_logs_of_one_call_only() {
    let line = "@P arn:aws:iam::210987654321:user/ann@acme.io from 52.1.2.3 in /home/ann/acme-shop";
    let log = apply("demo_thing.a", "", line, DONE);
    let folder = Folder::with(&[("a.log", &log), ("b.log", &log)]);
    folder
        .run("scrub a.log b.log -o one --name acme --map map.json")
        .is(0, &["account id", "e-mail address"]);
    folder.run("scrub a.log -o two --name acme").is(0, &[]);
    let copy = folder.read("one/a.log");
    assert!(copy == folder.read("one/b.log") && copy != folder.read("two/a.log"));
    let shape = r"iam::[0-9]{12}:user/([a-z]{3})@([a-z]{4})\.io from [0-9.]+ in /home/([a-z]{3})/([a-z]{4})-shop";
    let words = regex::Regex::new(shape).unwrap().captures(&copy).unwrap();
    assert_eq!((&words[1], &words[2]), (&words[3], &words[4]));
    for private in ["210987654321", "ann@acme", "52.1.2.3"] {
        assert!(
            !copy.contains(private) && folder.read("map.json").contains(private),
            "{private}"
        );
    }
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(
            folder
                .path("map.json")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777,
            0o600
        );
    }
}

#[test]
fn every_other_byte_stays() {
    let text = apply("demo_thing.a", "", "@P \x1b[1mgrüße\x1b[0m", DONE).replace('\n', "\r\n");
    let utf16: Vec<_> = format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for log in [
        format!("\u{feff}{text}").into_bytes(),
        [text.as_bytes(), b"\xff\xfe no end"].concat(),
        utf16,
    ] {
        assert_eq!(scrubbed(&log, ""), log);
    }
}

#[test]
fn a_secret_goes_from_utf16_and_from_archives() {
    let log = apply("demo_thing.a", PASSWORD, "", DONE);
    let is_clean =
        |copy: &str| copy.contains("password = \"$REDACTED_") && !copy.contains("S3CR3T");
    let utf16: Vec<_> = format!("\u{feff}{log}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert!(is_clean(
        &encoding_rs::UTF_16LE.decode(&scrubbed(utf16, "")).0
    ));

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(log.as_bytes()).unwrap();
    let text = |mut reader: Box<dyn Read + '_>| std::io::read_to_string(&mut reader).unwrap();
    let copy = scrubbed(gzip.finish().unwrap(), "");
    assert!(is_clean(&text(Box::new(flate2::read::GzDecoder::new(
        &copy[..]
    )))));

    let zstd = ruzstd::encoding::compress_to_vec(
        log.as_bytes(),
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    let copy = scrubbed(zstd, "");
    assert!(is_clean(&text(Box::new(
        ruzstd::decoding::StreamingDecoder::new(&copy[..]).unwrap()
    ))));

    let mut zip = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    zip.start_file("job/1.txt", zip::write::SimpleFileOptions::default())
        .unwrap();
    zip.write_all(log.as_bytes()).unwrap();
    let mut copy = zip::ZipArchive::new(std::io::Cursor::new(scrubbed(
        zip.finish().unwrap().into_inner(),
        "",
    )))
    .unwrap();
    assert!(is_clean(&text(Box::new(
        copy.by_name("job/1.txt").unwrap()
    ))));
}

#[test]
fn secrets_are_learned_from_a_state_variables_and_the_environment() {
    let state = r#"{"terraform_version":"1.9.8","outputs":{"o":{"value":"in-state","sensitive":true},"p":{"value":"public"}}}"#;
    let log = apply(
        "demo_thing.a",
        "",
        "@P in-state in-variables in-environment public",
        DONE,
    );
    let folder = Folder::with(&[
        ("a.log", &log),
        ("state", state),
        ("a.tfvars", "word = \"in-variables\"\r\n"),
    ]);
    let mut scrub = folder.command(
        "scrub a.log -o out --secrets-from state --secrets-from a.tfvars --secrets-from env",
    );
    finish(scrub.env("TF_VAR_word", "in-environment")).is(0, &[]);
    let copy = folder.read("out/a.log");
    assert!(
        copy.matches("$REDACTED_").count() == 3 && copy.contains(" public\n"),
        "{copy}"
    );
}

#[test]
fn a_random_string_that_no_rule_takes_is_pointed_out_but_not_quoted() {
    let folder = Folder::with(&[(
        "a.log",
        &apply(
            "demo_thing.a",
            "",
            "@P handle Zk3Qp9Xw7Lm2Vb8Nc4Rt6Yh1Js5D",
            DONE,
        ),
    )]);
    let said = folder
        .run("scrub a.log -o out")
        .is(0, &["28 random characters after `handle`", "a.log:19"]);
    assert!(!said.stdout.contains("Zk3Q"));
}

#[test]
fn no_input_is_overwritten_and_no_half_file_is_left() {
    let log = apply("demo_thing.a", PASSWORD, &"@P filler\n".repeat(2000), DONE);
    let folder = Folder::with(&[("a.log", &log), ("more/a.log", &log)]);
    folder.run("scrub a.log -o .").is(2, &["is also an input"]);
    folder
        .run("scrub a.log more/a.log -o out")
        .is(2, &["both be written"]);
    folder
        .run("scrub a.log -o out --map out/map.json")
        .is(2, &["out of the folder"]);
    folder
        .run("scrub a.log absent.log -o out")
        .is(2, &["absent.log"]);
    #[cfg(unix)]
    finish(&mut folder.command_on_a_full_disk("scrub a.log -o out")).is(2, &["a.log"]);
    assert_eq!(
        (folder.read("a.log"), folder.contents("out").len()),
        (log, 1)
    );
}

const PLAN_JSON: &str = r#"{"format_version":"1.2","terraform_version":"1.9.8","variables":{"region":{"value":"eu-west-1"}},"planned_values":{},"resource_changes":[{"address":"demo_thing.a","change":{"actions":["create"],"before":null,"after":{"greeting":"marmalade-S3CR3T","passwords":["listed-S3CR3T"],"type":"SecureString","size":3},"after_sensitive":{"greeting":true,"passwords":[false]}}}],"configuration":{"root_module":{"variables":{"region":{}}}}}"#;

#[test]
fn a_plan_on_one_line_stays_a_plan_without_its_secrets() {
    let copy = scrubbed_text(PLAN_JSON, "");
    let plan: serde_json::Value = serde_json::from_str(&copy).unwrap();
    assert!(!copy.contains("S3CR3T"), "{copy}");
    assert_eq!(plan["variables"]["region"]["value"], "eu-west-1");
    assert_eq!(plan["resource_changes"][0]["change"]["after"]["size"], 3);

    let harmless = r#"{"format_version":"1.2","terraform_version":"1.9.8","planned_values":{},"resource_changes":[]}"#;
    assert_eq!(scrubbed_text(harmless, ""), harmless);
}

#[test]
fn what_json_after_a_plans_text_marks_as_sensitive_goes() {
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
fn what_cannot_be_read_is_refused_by_name_and_no_copy_is_made() {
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

#[test]
fn addresses_and_test_names_stay_though_a_secret_or_a_state_repeats_them() {
    let state = r#"@P Sending HTTP Request: tf_http_req_method=PUT tf_http_req_uri=/s tf_http_req_body={"serial":1,"lineage":"x","outputs":{"o":{"value":{"password":"kept-S3CR3T"},"type":["object",{"password":"string"}]}},"resources":[{"mode":"managed","type":"demo_thing","name":"oven-house","instances":[{"attributes":{"prefix":"oven-house","motto":"state-S3CR3T"}}]}]} tf_http_trans_id=1 timestamp=@T"#;
    let during = format!("{state}\n--- PASS: TestAccOven_basic (4.20s)");
    let log = apply(
        "demo_thing.oven-house",
        "+ password = \"oven-house\"",
        &during,
        "",
    );
    let copy = scrubbed_text(&log, "");
    assert!(
        !copy.contains("S3CR3T") && !copy.contains("password = \"oven-house\""),
        "{copy}"
    );
    for kept in [
        "demo_thing.oven-house",
        "[]string{",
        "--- PASS: TestAccOven_basic",
    ] {
        assert_eq!(
            copy.matches(kept).count(),
            log.matches(kept).count(),
            "{copy}"
        );
    }
}

#[test]
fn a_copy_that_reads_as_another_run_is_trouble() {
    let folder = Folder::with(&[("a.log", &apply("demo_thing.a", "", "", DONE))]);
    folder.run("scrub a.log -o out --name complete").is(
        2,
        &["does not read as the same run: the outcome of command 1 differs"],
    );
    assert!(!folder.read("out/a.log").contains("complete"));
}

#[test]
fn private_addresses_keep_their_network_and_buckets_their_service() {
    let line = "@P 10.20.0.0/16 10.20.3.7 10.0.0.0/8 https://acme-logs.s3.amazonaws.com acme-logs ec2.eu-west-1.amazonaws.com";
    let copy = scrubbed_text(&apply("demo_thing.a", "", line, DONE), "");
    let shape = r" 10\.([0-9]+)\.0\.0/16 10\.([0-9]+)\.[0-9.]+ 10\.0\.0\.0/8 https://([-a-z]+)\.s3\.amazonaws\.com ([-a-z]+) ec2\.eu-west-1\.amazonaws\.com";
    let parts = regex::Regex::new(shape).unwrap().captures(&copy).unwrap();
    assert_eq!((&parts[1], &parts[3]), (&parts[2], &parts[4]));
    assert!(!copy.contains("10.20.") && !copy.contains("acme"), "{copy}");
}
