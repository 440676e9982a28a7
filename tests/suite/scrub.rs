//! Tests `scrub`, which copies a log without its secrets and private names. The tests plant such
//! values in made-up logs, and check that the copy lacks them and keeps everything else.

use std::io::{Read, Write};

use crate::common::{Folder, finish};
use crate::logs::{DONE, apply, failing};
use crate::secrets::{DURING, PLAN};

pub const PASSWORD: &str = "+ password = \"hunter2/+&S3CR3T\"";

pub fn scrubbed(log: impl AsRef<[u8]>, flags: &str) -> Vec<u8> {
    let folder = Folder::with(&[]);
    folder.write("a.log", log);
    folder
        .run(&format!("scrub a.log -o out {flags}"))
        .is(0, &["scrubbed: 1 log"]);
    std::fs::read(folder.path("out/a.log")).unwrap()
}

pub fn scrubbed_text(log: &str, flags: &str) -> String {
    String::from_utf8(scrubbed(log, flags)).unwrap()
}

#[test]
fn scrub_removes_secrets_and_keeps_the_line_count_and_the_failure() {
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
fn known_secret_is_removed_when_encoded_or_split_over_two_lines() {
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
fn pseudonyms_keep_their_format_and_are_stable_only_within_one_invocation() {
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
fn log_without_secrets_is_copied_byte_for_byte() {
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
fn secret_is_removed_from_utf16_gzip_zstd_and_zip() {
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
fn secrets_from_flag_reads_a_state_a_tfvars_file_and_the_environment() {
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
fn unrecognised_random_string_is_pointed_out_but_not_quoted() {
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
fn scrub_refuses_unsafe_output_paths_and_leaves_no_partial_file() {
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

#[test]
fn resource_addresses_and_test_names_are_kept_even_if_a_secret_repeats_them() {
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
fn scrub_that_changes_the_runs_outcome_exits_2() {
    let folder = Folder::with(&[("a.log", &apply("demo_thing.a", "", "", DONE))]);
    folder.run("scrub a.log -o out --name complete").is(
        2,
        &["does not read as the same run: the outcome of command 1 differs"],
    );
    assert!(!folder.read("out/a.log").contains("complete"));
}

#[test]
fn pseudonyms_keep_ips_in_their_subnet_and_buckets_on_their_service_host() {
    let line = "@P 10.20.0.0/16 10.20.3.7 10.0.0.0/8 https://acme-logs.s3.amazonaws.com acme-logs ec2.eu-west-1.amazonaws.com";
    let copy = scrubbed_text(&apply("demo_thing.a", "", line, DONE), "");
    let shape = r" 10\.([0-9]+)\.0\.0/16 10\.([0-9]+)\.[0-9.]+ 10\.0\.0\.0/8 https://([-a-z]+)\.s3\.amazonaws\.com ([-a-z]+) ec2\.eu-west-1\.amazonaws\.com";
    let parts = regex::Regex::new(shape).unwrap().captures(&copy).unwrap();
    assert_eq!((&parts[1], &parts[3]), (&parts[2], &parts[4]));
    assert!(!copy.contains("10.20.") && !copy.contains("acme"), "{copy}");
}

#[test]
fn a_name_that_the_log_lacks_gets_a_warning() {
    let log = failing("no route from ACME to db.falcon.internal");
    let folder = Folder::with(&[("a.log", &apply("demo_thing.a", "", "", &log))]);
    let said = folder
        .run("scrub a.log -o out --name acme --name falcon --name acne")
        .is(0, &["the name \"acne\" was not found"]);
    assert_eq!(
        said.stdout.matches("was not found").count(),
        1,
        "{}",
        said.stdout
    );
}
