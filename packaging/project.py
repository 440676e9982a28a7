"""What the steps of a release share: the project's paths, its version, and running a program."""

import functools
import os
import subprocess
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "target" / "dist"
# Cargo's folders for a release are kept apart, since it would name that of the profile `dist` target/dist/ too.
WORK = ROOT / "target" / "packaging"
PACKAGE: dict[str, str] = tomllib.loads((ROOT / "Cargo.toml").read_text(encoding="utf-8"))["package"]
TAG = f"v{PACKAGE['version']}"


class ReleaseError(Exception):
    """A problem that whoever runs the build can fix."""


def run(*command: str | Path, variables: dict[str, str] | None = None) -> str:
    """Run a program in the project's folder, and return its standard output."""
    environment = os.environ | (variables or {})
    return subprocess.run(
        command, cwd=ROOT, env=environment, check=True, stdout=subprocess.PIPE, encoding="utf-8"
    ).stdout


@functools.cache
def about_rustc() -> dict[str, str]:
    """The fields that `rustc -vV` prints, such as `host`."""
    return dict(line.split(": ", 1) for line in run("rustc", "-vV").splitlines() if ": " in line)


def host() -> str:
    """The Rust target of this machine."""
    return about_rustc()["host"]


def program_name(target: str) -> str:
    return "tflogdiff.exe" if "windows" in target else "tflogdiff"


def archive_path(target: str) -> Path:
    """The install script and the cargo-binstall metadata in Cargo.toml expect this name."""
    return DIST / f"tflogdiff-{TAG}-{target}.{'zip' if 'windows' in target else 'tar.gz'}"
