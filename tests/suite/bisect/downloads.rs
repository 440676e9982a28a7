//! Tests how `bisect` lists and downloads releases: checksums, caching, mirrors, retries and
//! credentials. A server on loopback stands in for the release sites and the provider registry.

use std::collections::HashMap;

use serde_json::json;
use sha2::Digest;

use super::flip;
use super::live::{BAD, GOOD, bisect, command, project, script};
use super::server::Server;
use crate::common::{Folder, finish};

fn releases(folder: &Folder, program: &str, with_wrong_sums: bool) -> HashMap<String, Vec<u8>> {
    let platform = format!(
        "{}_{}",
        std::env::consts::OS.replace("macos", "darwin"),
        std::env::consts::ARCH
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64")
    );
    let mut files = HashMap::from([
        (
            "/terraform/index.json".to_owned(),
            br#"{"versions":{"1.0.0":{},"1.1.0":{},"1.2.0-rc1":{},"1.2.0":{}}}"#.to_vec(),
        ),
        (
            "/tofu/api.json".to_owned(),
            br#"{"versions":[{"id":"1.2.0"},{"id":"1.1.0"},{"id":"1.0.0"}]}"#.to_vec(),
        ),
    ]);
    for (version, action) in [("1.0.0", GOOD), ("1.1.0", BAD), ("1.2.0", BAD)] {
        let (binary, place) = (
            script(folder, action),
            format!(
                "/{program}/{}{version}",
                if program == "tofu" { "v" } else { "" }
            ),
        );
        let (name, archive) = match program {
            "tofu" => (
                format!("tofu_{version}_{platform}.tar.gz"),
                tarball(&binary),
            ),
            _ => (
                format!("terraform_{version}_{platform}.zip"),
                crate::forms::zip(&[("terraform", binary.as_bytes())]),
            ),
        };
        let sum: String = sha2::Sha256::digest(if with_wrong_sums {
            b"other"
        } else {
            archive.as_slice()
        })
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
        let absent = if program == "tofu" {
            format!("{sum}  tofu_{version}_{platform}.zip\n")
        } else {
            String::new()
        };
        files.insert(
            format!("{place}/{program}_{version}_SHA256SUMS"),
            format!("{absent}{sum}  {name}\n").into(),
        );
        files.insert(format!("{place}/{name}"), archive);
    }
    files
}

fn tarball(binary: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    let mut header = tar::Header::new_gnu();
    header.set_size(binary.len() as u64);
    archive
        .append_data(&mut header, "tofu", binary.as_bytes())
        .unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn corrupt_download_is_refused_and_a_valid_one_is_cached_for_offline_use() {
    for (tool, program) in [("terraform", "terraform"), ("opentofu", "tofu")] {
        let folder = project(&[]);
        let from = |mirror: String| {
            bisect(
                &folder,
                &format!("--bad 1.2.0 --tool {tool} --mirror {mirror}"),
            )
        };
        from(Server::of(releases(&folder, program, true)).start())
            .is(2, &["does not match its SHA256SUMS"]);
        from(
            Server {
                cut: Some(if program == "tofu" { ".tar.gz" } else { ".zip" }),
                ..Server::of(releases(&folder, program, false))
            }
            .start(),
        )
        .is(2, &["cannot download"]);
        assert!(!folder.path("calls").exists() && !folder.path(&format!("cache/{tool}")).exists());

        assert_eq!(
            flip(&from(Server::of(releases(&folder, program, false)).start()).json()),
            json!(["1.0.0", "1.1.0", []])
        );
        assert_eq!(
            flip(&bisect(&folder, &format!("--bad 1.2.0 --tool {tool} --offline")).json()),
            json!(["1.0.0", "1.1.0", []])
        );
    }
}

#[test]
fn a_providers_versions_come_from_the_registry() {
    let folder =
        project(&["grep -q '= 1.[01].0' zzz_*_override.tf && cat good.txt || cat bad.txt"]);
    let list = br#"{"versions":[{"version":"1.3.0"},{"version":"1.0.0"},{"version":"1.2.0"},{"version":"1.1.0"}]}"#;
    let mirror = Server::of(HashMap::from([(
        "/v1/providers/acme/demo/versions".to_owned(),
        list.to_vec(),
    )]))
    .start();
    let result = bisect(
        &folder,
        &format!(
            "--bad 1.3.0 --provider acme/demo --core ../../bin/terraform_1.0.0 --mirror {mirror}"
        ),
    )
    .json();
    assert_eq!(flip(&result), json!(["1.1.0", "1.2.0", []]));
}

#[test]
fn result_from_a_mirror_is_not_marked_exact() {
    let folder = project(&[]);
    let mirror = Server::of(releases(&folder, "terraform", false)).start();
    assert_eq!(
        bisect(&folder, &format!("--bad 1.2 --mirror {mirror}")).json()["exact"],
        false
    );
}

#[test]
fn opentofu_mirror_works_with_a_flat_layout_or_a_download_url_template() {
    for (prefix, flags) in [
        ("/v", ""),
        ("/files/", "--download-url URL/files/{version}/{file}"),
    ] {
        let folder = project(&[]);
        let files = releases(&folder, "tofu", false).into_iter();
        let files = files.map(|(path, body)| {
            (
                path.replace("/tofu/v", prefix).replace("/tofu/api", "/api"),
                body,
            )
        });
        let arguments = format!("--bad 1.2.0 --tool opentofu --mirror URL {flags}");
        bisect(
            &folder,
            &arguments.replace("URL", &Server::of(files.collect()).start()),
        )
        .is(0, &[]);
    }
}

#[test]
fn download_waits_for_retry_after_and_then_succeeds() {
    let folder = project(&[]);
    let server = Server {
        asks_to_wait: Some(3),
        ..Server::of(releases(&folder, "terraform", false))
    };
    bisect(&folder, &format!("--bad 1.2.0 --mirror {}", server.start())).is(0, &[]);
}

#[test]
fn mirror_that_answers_403_for_one_index_url_is_asked_for_the_other() {
    let folder = project(&[]);
    let files = releases(&folder, "tofu", false).into_iter();
    let files = files.map(|(path, body)| {
        (
            path.replace("/tofu/v", "/v").replace("/tofu/api", "/api"),
            body,
        )
    });
    let server = Server {
        forbids_missing: true,
        ..Server::of(files.collect())
    };
    bisect(
        &folder,
        &format!("--bad 1.2.0 --tool opentofu --mirror {}", server.start()),
    )
    .is(0, &[]);
}

#[test]
fn retries_503_a_few_times_and_keeps_the_mirror_password_out_of_messages() {
    let folder = project(&[]);
    for (busy_answers, code) in [(9, 2), (2, 0)] {
        let demands = Some("Basic bWU6aHVudGVyMg==");
        let mirror = Server {
            busy_answers,
            demands,
            ..Server::of(releases(&folder, "terraform", false))
        }
        .start();
        let output = bisect(
            &folder,
            &format!(
                "--bad 1.2.0 --mirror {}",
                mirror.replace("//", "//me:hunter2@")
            ),
        );
        assert!(!output.is(code, &[]).stderr.contains("hunter2"));
    }
}

/// Linux only, because other systems do not take their trusted certificates from `SSL_CERT_FILE`.
#[cfg(target_os = "linux")]
#[test]
fn private_registry_needs_a_trusted_certificate_and_a_token_from_the_cli_config() {
    let folder =
        project(&["grep -q '= 1.[01].0' zzz_*_override.tf && cat good.txt || cat bad.txt"]);
    let files = HashMap::from([
        (
            "/.well-known/terraform.json".to_owned(),
            br#"{"providers.v1":"/api/registry/v1/providers/"}"#.to_vec(),
        ),
        (
            "/api/registry/v1/providers/acme/demo/versions".to_owned(),
            br#"{"versions":[{"version":"1.0.0"},{"version":"1.1.0"},{"version":"1.2.0"}]}"#
                .to_vec(),
        ),
    ]);
    let host = Server {
        demands: Some("Bearer t0ken"),
        ..Server::of(files)
    }
    .start_tls(&folder.path("ca.pem"));
    let attempt = |is_trusted: bool| {
        let mut command = command(
            &folder,
            &format!("--bad 1.2.0 --provider {host}/Acme/demo --core ../../bin/terraform_1.0.0"),
        );
        if is_trusted {
            command.env("SSL_CERT_FILE", folder.path("ca.pem"));
        }
        finish(&mut command)
    };
    attempt(false).is(2, &["certificate"]);
    attempt(true).is(2, &["401", "token"]);
    for (file, text) in [
        (
            "home/.terraformrc",
            format!("credentials \"{host}\" {{\n  token = \"t0ken\"\n}}\n"),
        ),
        (
            "home/.terraform.d/credentials.tfrc.json",
            json!({"credentials": {&host: {"token": "t0ken"}}}).to_string(),
        ),
    ] {
        folder.write(file, text);
        let result = attempt(true).json();
        assert_eq!(
            (flip(&result), &result["exact"]),
            (json!(["1.1.0", "1.2.0", []]), &json!(true))
        );
        std::fs::remove_file(folder.path(file)).unwrap();
    }

    folder.write(
        "xdg/opentofu/tofurc",
        format!("credentials \"{host}\" {{\n  token = \"t0ken\"\n}}\n"),
    );
    let arguments = format!(
        "--bad 1.2.0 --tool opentofu --provider {host}/Acme/demo --core ../../bin/terraform_1.0.0"
    );
    let mut of_opentofu = command(&folder, &arguments);
    of_opentofu
        .env("SSL_CERT_FILE", folder.path("ca.pem"))
        .env("XDG_CONFIG_HOME", folder.path("xdg"));
    assert_eq!(
        flip(&finish(&mut of_opentofu).json()),
        json!(["1.1.0", "1.2.0", []])
    );
}
