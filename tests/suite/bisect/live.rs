//! Live bisects, with shell scripts standing in for Terraform and a loopback server for its publisher.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;
use sha2::Digest;

use super::{failed, flip};
use crate::common::{Folder, Output, finish};
use crate::logs::planning;

/// A binary that notes each call, litters its folder, and then does `action` for anything but init.
fn script(folder: &Folder, action: &str) -> String {
    let calls = folder.path("calls");
    format!(
        "#!/bin/sh\necho \"$(basename \"$0\") $*\" >> {}\ntouch litter ../modules/m/litter || exit 9\n[ \"$1\" = init ] && exit 0\n{action}\n",
        calls.display()
    )
}

fn project(actions: &[&str]) -> Folder {
    let folder = Folder::with(&[
        ("repo/infra/main.tf", "module \"m\" { source = \"../modules/m\" }"),
        ("repo/modules/m/main.tf", ""),
        ("repo/infra/terraform.tfstate", "mine"),
    ]);
    folder.write("repo/infra/good.txt", planning(""));
    folder.write("repo/infra/bad.txt", failed("quota exceeded"));
    for (minor, action) in actions.iter().enumerate() {
        let name = format!("bin/terraform_1.{minor}.0");
        folder.write(&name, script(&folder, action));
        std::fs::set_permissions(folder.path(&name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    folder
}

fn command(folder: &Folder, arguments: &str) -> std::process::Command {
    let mut command = folder.command(&format!("bisect --cache-dir ../../cache --format json --good 1.0.0 {arguments}"));
    command.current_dir(folder.path("repo/infra")).env("HOME", folder.path("home"));
    ["TFENV_ROOT", "TFENV_CONFIG_DIR", "TENV_ROOT", "ASDF_DATA_DIR", "MISE_DATA_DIR"]
        .iter()
        .for_each(|name| _ = command.env_remove(name));
    command
}

fn bisect(folder: &Folder, arguments: &str) -> Output {
    finish(&mut command(folder, arguments))
}

const GOOD: &str = "cat good.txt";
const BAD: &str = "cat bad.txt; exit 1";
const HANG: &str = "head -n 5 good.txt; trap '' INT; echo $$ > \"$TMPDIR/pid\"; sleep 600";

#[test]
fn the_users_folder_stays_byte_identical() {
    let folder = project(&[GOOD, GOOD, BAD, BAD]);
    let before = folder.contents("repo");
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.3.0 --binaries ../../bin").is(0, &[]).json()),
        json!(["1.1.0", "1.2.0", []])
    );
    assert_eq!(folder.contents("repo"), before);
    assert!(folder.read("calls").starts_with("terraform_1.0.0 init\nterraform_1.0.0 plan -lock=false\n"));
    assert_eq!(folder.contents(".tmp").len(), 1, "scratch copies are left behind");
    bisect(&folder, "--bad 1.1.0 --binaries ../../bin").is(1, &["\"first_bad\": null"]);
}

#[test]
fn a_good_end_that_fails_is_trouble_and_not_a_flip() {
    for actions in [[BAD, GOOD, GOOD], [BAD, BAD, BAD]] {
        let folder = project(&actions);
        for _ in 0..2 {
            bisect(&folder, "--bad 1.2.0 --binaries ../../bin")
                .is(2, &["keeping logs", "the good version, 1.0.0, does not get through"]);
        }
    }
    bisect(&project(&[GOOD]), "--bad 1.2.0 --binaries nowhere")
        .is(2, &["no version of terraform was found in nowhere"]);
}

#[test]
fn a_hung_version_is_killed_and_skipped() {
    let folder = project(&[GOOD, HANG, BAD]);
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin --timeout 2s").json()),
        json!(["1.0.0", "1.2.0", ["1.1.0"]])
    );
    let pid = rustix::process::Pid::from_raw(folder.read(".tmp/pid").trim().parse().unwrap()).unwrap();
    assert!(rustix::process::test_kill_process(pid).is_err());
}

#[test]
fn an_interrupted_bisect_resumes() {
    let folder = project(&[
        GOOD,
        "[ -e \"$TMPDIR/again\" ] || { touch \"$TMPDIR/again\"; kill -INT $PPID; sleep 600; }; cat good.txt",
        BAD,
    ]);
    finish(command(&folder, "--bad 1.2.0 --binaries ../../bin").stdin(Stdio::null())).is(2, &["interrupted"]);
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin").is(0, &["resuming"]).json()),
        json!(["1.1.0", "1.2.0", []])
    );
    assert_eq!(folder.read("calls").matches("1.0.0 plan").count(), 1);
}

#[test]
fn repeating_catches_a_flaky_fault() {
    let flaky = "if rm \"$TMPDIR/ran\"; then cat bad.txt; else touch \"$TMPDIR/ran\"; cat good.txt; fi";
    let folder = project(&[GOOD, flaky, flaky]);
    assert_eq!(
        flip(&bisect(&folder, "--bad 1.2.0 --binaries ../../bin --repeat 2").json()),
        json!(["1.0.0", "1.1.0", []])
    );
}

#[test]
fn what_could_change_the_users_world_is_refused() {
    for (configuration, arguments, message) in [
        ("", "-- apply", "add --allow-apply"),
        ("", "-- destroy", "not `destroy`"),
        ("", "-- plan -state=/x", "outside the scratch copy"),
        ("terraform {\n cloud {}\n}", "", "runs remotely"),
        ("terraform {\n backend \"remote\" {}\n}", "", "runs remotely"),
        ("terraform {\n backend \"s3\" {}\n}", "--allow-apply", "needs a local backend"),
        ("import {\n id = 1\n}", "--allow-apply", "import block"),
    ] {
        let folder = project(&[GOOD, BAD]);
        folder.write("repo/infra/more.tf", configuration);
        bisect(&folder, &format!("--bad 1.1.0 --binaries ../../bin {arguments}")).is(2, &[message]);
        assert!(!folder.path("calls").exists());
    }
}

#[test]
fn an_apply_starts_empty_is_destroyed_and_keeps_its_state_if_that_fails() {
    let applying = |destroy: u8| {
        format!(
            "[ \"$1\" = destroy ] && exit {destroy}\n[ -e terraform.tfstate ] && exit 9\necho '\"managed\"' > terraform.tfstate; cat good.txt"
        )
    };
    let folder = project(&[&applying(0), &applying(1)]);
    let output = bisect(&folder, "--bad 1.1.0 --binaries ../../bin --allow-apply -- apply -var a=1")
        .is(2, &["1.1.0 could not destroy"]);
    assert!(
        folder
            .read("calls")
            .contains("terraform_1.0.0 apply -auto-approve -var a=1\nterraform_1.0.0 destroy -auto-approve -var a=1\n")
    );
    let kept = output.stderr.split("kept in ").nth(1).unwrap().split(';').next().unwrap();
    assert_eq!(std::fs::read_to_string(kept).unwrap(), "\"managed\"\n");
}

#[test]
fn version_managers_are_searched() {
    let folder = project(&[GOOD, GOOD, BAD, BAD]);
    let places = [
        ".tfenv/versions/1.0.0",
        ".tenv/Terraform/1.1.0",
        ".asdf/installs/terraform/1.2.0/bin",
        ".local/share/mise/installs/terraform/1.3.0",
    ];
    for (minor, place) in places.iter().enumerate() {
        std::fs::create_dir_all(folder.path(&format!("home/{place}"))).unwrap();
        std::fs::rename(
            folder.path(&format!("bin/terraform_1.{minor}.0")),
            folder.path(&format!("home/{place}/terraform")),
        )
        .unwrap();
    }
    assert_eq!(flip(&bisect(&folder, "--bad 1.3.0 --offline").json()), json!(["1.1.0", "1.2.0", []]));
}

/// Serves files on loopback until the test ends. A file named in `cut` is announced whole and sent in part.
fn serve(files: HashMap<String, Vec<u8>>, cut: &'static str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> =
                BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
            let path = request[0].split(' ').nth(1).unwrap();
            let (status, body) = files.get(path).map_or((404, &[][..]), |body| (200, body));
            write!(stream, "HTTP/1.1 {status} X\r\nContent-Length: {}\r\nConnection: close\r\n\r\n", body.len())
                .unwrap();
            stream.write_all(if !cut.is_empty() && path.ends_with(cut) { &body[..20] } else { body }).unwrap();
        }
    });
    url
}

fn releases(folder: &Folder, program: &str, with_wrong_sums: bool) -> HashMap<String, Vec<u8>> {
    let platform = format!(
        "{}_{}",
        std::env::consts::OS.replace("macos", "darwin"),
        std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64")
    );
    let mut files = HashMap::from([
        (
            "/terraform/index.json".to_owned(),
            br#"{"versions":{"1.0.0":{},"1.1.0":{},"1.2.0-rc1":{},"1.2.0":{}}}"#.to_vec(),
        ),
        ("/tofu/api.json".to_owned(), br#"{"versions":[{"id":"1.2.0"},{"id":"1.1.0"},{"id":"1.0.0"}]}"#.to_vec()),
    ]);
    for (version, action) in [("1.0.0", GOOD), ("1.1.0", BAD), ("1.2.0", BAD)] {
        let (binary, place) =
            (script(folder, action), format!("/{program}/{}{version}", if program == "tofu" { "v" } else { "" }));
        let (name, archive) = match program {
            "tofu" => (format!("tofu_{version}_{platform}.tar.gz"), tarball(&binary)),
            _ => {
                (format!("terraform_{version}_{platform}.zip"), crate::forms::zip(&[("terraform", binary.as_bytes())]))
            }
        };
        let sum: String = sha2::Sha256::digest(if with_wrong_sums { b"other" } else { archive.as_slice() })
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        files.insert(format!("{place}/{program}_{version}_SHA256SUMS"), format!("{sum}  {name}\n").into());
        files.insert(format!("{place}/{name}"), archive);
    }
    files
}

fn tarball(binary: &str) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    let mut header = tar::Header::new_gnu();
    header.set_size(binary.len() as u64);
    archive.append_data(&mut header, "tofu", binary.as_bytes()).unwrap();
    archive.into_inner().unwrap().finish().unwrap()
}

#[test]
fn downloads_are_checked_and_cached() {
    for (tool, program) in [("terraform", "terraform"), ("opentofu", "tofu")] {
        let folder = project(&[]);
        let from = |mirror: String| bisect(&folder, &format!("--bad 1.2.0 --tool {tool} --mirror {mirror}"));
        from(serve(releases(&folder, program, true), "")).is(2, &["does not match its SHA256SUMS"]);
        from(serve(releases(&folder, program, false), if program == "tofu" { ".tar.gz" } else { ".zip" }))
            .is(2, &["cannot download"]);
        assert!(!folder.path("calls").exists() && !folder.path(&format!("cache/{tool}")).exists());

        assert_eq!(flip(&from(serve(releases(&folder, program, false), "")).json()), json!(["1.0.0", "1.1.0", []]));
        assert_eq!(
            flip(&bisect(&folder, &format!("--bad 1.2.0 --tool {tool} --offline")).json()),
            json!(["1.0.0", "1.1.0", []])
        );
    }
}

#[test]
fn a_providers_versions_come_from_the_registry() {
    let folder = project(&["grep -q '= 1.[01].0' zzz_*_override.tf && cat good.txt || cat bad.txt"]);
    let list = br#"{"versions":[{"version":"1.3.0"},{"version":"1.0.0"},{"version":"1.2.0"},{"version":"1.1.0"}]}"#;
    let mirror = serve(HashMap::from([("/v1/providers/acme/demo/versions".to_owned(), list.to_vec())]), "");
    let result = bisect(
        &folder,
        &format!("--bad 1.3.0 --provider acme/demo --core ../../bin/terraform_1.0.0 --mirror {mirror}"),
    )
    .json();
    assert_eq!(flip(&result), json!(["1.1.0", "1.2.0", []]));
}
