//! The install scripts in `packaging/`, against a release that a server on loopback offers. The
//! release's program is a stand-in that only prints its version. `.ci/package` installs the real one.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::common::{Folder, Output, finish, root};
use crate::server::serve;

const TAG: &str = concat!("v", env!("CARGO_PKG_VERSION"));
const PROGRAM: &str = "#!/bin/sh\necho 'tflogdiff 9.9.9 (abc123def)'\n";
const INSTALLED: &str = "home/.local/bin/tflogdiff";

/// A release's files by name, with `program` in an archive for each of `targets`.
fn release(program: &str, targets: &[&str]) -> BTreeMap<String, Vec<u8>> {
    let folder = Folder::with(&[]);
    let mut files = BTreeMap::new();
    let mut checksums = String::new();
    for target in targets {
        let name = format!("tflogdiff-{TAG}-{target}");
        folder.write(
            &format!("{name}/tflogdiff"),
            format!("{program}# {target}\n"),
        );
        for file in [
            "man/tflogdiff.1",
            "completions/tflogdiff.bash",
            "completions/tflogdiff.fish",
            "completions/_tflogdiff",
        ] {
            folder.write(&format!("{name}/{file}"), file);
        }
        let pack = format!("tar czf {name}.tar.gz {name} && sha256sum {name}.tar.gz");
        checksums += &finish(
            Command::new("sh")
                .args(["-c", &pack])
                .current_dir(folder.path("")),
        )
        .is(0, &[])
        .stdout;
        let archive = format!("{name}.tar.gz");
        files.insert(
            archive.clone(),
            std::fs::read(folder.path(&archive)).unwrap(),
        );
    }
    files.insert("SHA256SUMS".to_owned(), checksums.into_bytes());
    files
}

fn linux_release(program: &str) -> BTreeMap<String, Vec<u8>> {
    release(program, &["x86_64-unknown-linux-gnu"])
}

/// Serves the files as GitHub does, and returns the repository's URL.
fn publish(files: BTreeMap<String, Vec<u8>>) -> String {
    serve(move |request, _| {
        let path = request.split(' ').nth(1).unwrap();
        let name = path.strip_prefix(&format!("/releases/download/{TAG}/"));
        match name.and_then(|name| files.get(name)) {
            Some(content) => (200, content.clone()),
            None => (404, b"Not Found".to_vec()),
        }
    })
}

/// A home folder on a machine whose `uname` gives these answers, and whose `cargo` only says that it ran.
fn machine(system: &str, processor: &str) -> Folder {
    let uname = format!("#!/bin/sh\n[ $1 = -s ] && echo {system} || echo {processor}\n");
    let folder = Folder::with(&[
        ("bin/uname", &uname),
        ("bin/cargo", "#!/bin/sh\necho cargo ran \"$1\"\n"),
        ("tmp/keep", ""),
    ]);
    for program in ["bin/uname", "bin/cargo"] {
        std::fs::set_permissions(folder.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    folder
}

fn run_script(machine: &Folder, script: &str, arguments: &[&str]) -> Output {
    let output = finish(
        Command::new("sh")
            .arg(root().join("packaging").join(script))
            .args(arguments)
            .env_clear()
            .env("HOME", machine.path("home"))
            .env("TMPDIR", machine.path("tmp"))
            .env(
                "PATH",
                format!("{}:/usr/bin:/bin", machine.path("bin").display()),
            ),
    );
    assert_eq!(std::fs::read_dir(machine.path("tmp")).unwrap().count(), 1);
    output
}

fn install(machine: &Folder, repository: &str) -> Output {
    let from = format!("{repository}/releases/download/{TAG}");
    run_script(machine, "install.sh", &["--from", &from])
}

#[test]
fn the_script_installs_this_platforms_archive_into_the_home_folder() {
    let platforms = [
        ("Linux", "x86_64", "x86_64-unknown-linux-gnu"),
        ("Linux", "aarch64", "aarch64-unknown-linux-gnu"),
        ("Darwin", "arm64", "aarch64-apple-darwin"),
    ];
    let repository = publish(release(PROGRAM, &platforms.map(|(_, _, target)| target)));
    for (system, processor, target) in platforms {
        let machine = machine(system, processor);
        install(&machine, &repository).is(0, &["Installed tflogdiff 9.9.9", "not on your PATH"]);
        assert!(machine.read(INSTALLED).contains(target));
        assert_eq!(
            machine.read("home/.local/share/man/man1/tflogdiff.1"),
            "man/tflogdiff.1"
        );
    }
    install(&machine("Darwin", "x86_64"), &repository).is(3, &["no build for x86_64-apple-darwin"]);
    install(&machine("Linux", "riscv64"), &repository)
        .is(3, &["no build for the processor riscv64"]);
}

#[test]
fn a_bad_download_leaves_the_installed_program_alone() {
    let archive = format!("tflogdiff-{TAG}-x86_64-unknown-linux-gnu.tar.gz");
    let edited = |edit: &dyn Fn(&mut BTreeMap<String, Vec<u8>>)| {
        let mut files = linux_release(PROGRAM);
        edit(&mut files);
        publish(files)
    };
    for (repository, code, message) in [
        (
            edited(&|files| files.get_mut(&archive).unwrap().truncate(99)),
            1,
            "does not match its checksum",
        ),
        (edited(&|files| drop(files.remove(&archive))), 1, "HTTP 404"),
        (
            edited(&|files| drop(files.insert("SHA256SUMS".into(), b"<html>Sign in".into()))),
            1,
            "not a list of checksums",
        ),
        (edited(&BTreeMap::clear), 3, "there is no release"),
        (serve(|_, _| (503, Vec::new())), 1, "HTTP 503"),
        (
            publish(linux_release("#!/bin/sh\nexit 1\n")),
            1,
            "does not run on this machine",
        ),
    ] {
        let machine = machine("Linux", "x86_64");
        machine.write(INSTALLED, "the earlier program");
        let before = machine.contents("home");
        install(&machine, &repository).is(code, &[message]);
        assert_eq!(machine.contents("home"), before);
    }
}

#[test]
fn ci_builds_from_source_only_what_has_no_release() {
    let released = publish(linux_release(PROGRAM));
    let unreleased = publish(BTreeMap::new());
    let broken = serve(|_, _| (503, Vec::new()));
    for (repository, pinned, code, is_downloaded, is_built) in [
        (&released, TAG, 0, true, false),
        (&format!("{released}.git"), "abc123def4567", 0, true, false),
        (&released, "fedcba9876543", 0, false, true),
        (&released, "main", 0, false, true),
        (&unreleased, TAG, 0, false, true),
        (&broken, TAG, 1, false, false),
    ] {
        let machine = machine("Linux", "x86_64");
        let prefix = machine.path("home/.local").display().to_string();
        let output = run_script(
            &machine,
            "install-pinned.sh",
            &[repository, pinned, &prefix],
        )
        .is(code, &[]);
        assert_eq!(machine.path(INSTALLED).exists(), is_downloaded, "{pinned}");
        assert_eq!(
            output.stdout.contains("cargo ran install"),
            is_built,
            "{pinned}"
        );
    }
}
