"""Write the files that point to a release's archives: the install script, the formula and the checksums."""

import hashlib
from pathlib import Path
from string import Template

from project import DIST, PACKAGE, ROOT, TAG, ReleaseError, archive_path

# For each of Homebrew's blocks for an operating system, its blocks for a processor and their Rust targets.
HOMEBREW_TARGETS = {
    "on_macos": {"on_arm": "aarch64-apple-darwin", "on_intel": "x86_64-apple-darwin"},
    "on_linux": {"on_arm": "aarch64-unknown-linux-gnu", "on_intel": "x86_64-unknown-linux-gnu"},
}


def check_tag(tag: str | None) -> None:
    if tag not in (None, TAG):
        raise ReleaseError(f"the tag is {tag}, but the version in Cargo.toml makes it {TAG}")


def write(repository: str | None) -> None:
    """Without a repository, the script and the formula install from target/dist/ itself."""
    if not any(DIST.glob(f"tflogdiff-{TAG}-*")):
        raise ReleaseError(f"{DIST} holds no archive of {TAG}")
    release = f"{repository.rstrip('/')}/releases/download/{TAG}" if repository else DIST.as_uri()

    script = (ROOT / "packaging" / "install.sh").read_text(encoding="utf-8")
    (DIST / "install.sh").write_bytes(script.replace("\nrelease=\n", f"\nrelease='{release}'\n").encode())
    (DIST / "install.sh").chmod(0o755)
    (DIST / "tflogdiff.rb").write_bytes(formula(repository or release, release).encode())
    files = sorted(path for path in DIST.iterdir() if path.name != "SHA256SUMS")
    (DIST / "SHA256SUMS").write_bytes("".join(f"{checksum(path)}  {path.name}\n" for path in files).encode())


def formula(homepage: str, release: str) -> str:
    """The Homebrew formula, with a download for each archive that is in target/dist/."""
    lines: list[str] = []
    for system, targets in HOMEBREW_TARGETS.items():
        downloads: list[str] = []
        for processor, target in targets.items():
            if (path := archive_path(target)).exists():
                downloads += block(processor, [f'url "{release}/{path.name}"', f'sha256 "{checksum(path)}"'])
        if downloads:
            lines += block(system, downloads)
    template = Template((ROOT / "packaging" / "tflogdiff.rb.in").read_text(encoding="utf-8"))
    return template.substitute(PACKAGE, homepage=homepage, downloads="\n  ".join(lines))


def block(name: str, lines: list[str]) -> list[str]:
    return [f"{name} do", *(f"  {line}" for line in lines), "end"]


def checksum(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
