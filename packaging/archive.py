"""Pack the program with its manual pages and shell completions."""

import shutil
import tarfile
import tempfile
from pathlib import Path

from program import unpack
from project import ROOT, archive_path, host, run

COMPLETION_FILES = {
    "bash": "tflogdiff.bash",
    "elvish": "tflogdiff.elv",
    "fish": "tflogdiff.fish",
    "powershell": "tflogdiff.ps1",
    "zsh": "_tflogdiff",
}


def write(target: str, wheel: Path) -> None:
    """Write the target's archive, which holds one folder. The program is the very one in the wheel."""
    path = archive_path(target)
    name = path.name.removesuffix(".zip").removesuffix(".tar.gz")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        (folder / "completions").mkdir(parents=True)
        program = unpack(wheel, target, folder)

        # The help is the same on every platform, so a build for this machine can write it for another.
        runnable: list[str | Path] = [program] if target == host() else ["cargo", "run", "--locked", "--quiet", "--"]
        run(*runnable, "man", "--directory", folder / "man")
        for shell, file in COMPLETION_FILES.items():
            (folder / "completions" / file).write_bytes(run(*runnable, "completions", shell).encode())
        for file in ("README.md", "CHANGELOG.md", "LICENSE"):
            shutil.copyfile(ROOT / file, folder / file)

        if path.suffix == ".zip":
            shutil.make_archive(str(path.with_suffix("")), "zip", scratch, name)
        else:
            with tarfile.open(path, "w:gz") as tar:
                tar.add(folder, name, filter=without_owner)


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    """Unpacked by root, the files would otherwise belong to whoever has the builder's user id."""
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry
