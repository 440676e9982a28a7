"""Record which code runs most, for the compiler's profile-guided optimization."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from project import ROOT, WORK, ReleaseError, about_rustc, run


def record_profile(program: Path, merge_tool: Path) -> Path:
    """Run a program that counts its branches on sample logs, and return the file of the merged counts."""
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        logs, counts, merged = Path(scratch, "logs"), Path(scratch, "counts"), Path(scratch, "merged")
        run("cargo", "test", "--locked", "--bench", "end_to_end", "--", "--write-to", logs)
        # With `%m`, each run adds its counts to one file.
        environment = os.environ | {"LLVM_PROFILE_FILE": str(counts / "%m.profraw")}
        for arguments in sample_commands(logs):
            done = subprocess.run([program, *arguments], env=environment, capture_output=True, check=False)
            if done.returncode not in (0, 1):
                raise ReleaseError(f"{done.args} failed: {done.stderr.decode(errors='replace')}")
        run(merge_tool, "merge", "--output", merged, counts)
        # Cargo notices a new path in the flags, but not new content behind the same path.
        return merged.replace(WORK / f"{hashlib.sha256(merged.read_bytes()).hexdigest()[:16]}.profdata")


def sample_commands(generated: Path) -> Iterator[list[str | Path]]:
    """The arguments of each training run: the recorded cases for variety, the generated logs for size."""
    for case in sorted([*(ROOT / "corpus" / "cases").iterdir(), *generated.iterdir()]):
        good, bad = min(case.glob("good.*")), min(case.glob("bad.*"))
        yield [good, bad]
        yield [good, bad, "--format", "json"]
        yield ["show", bad]


def find_llvm_profdata(target: str) -> Path:
    """The tool that merges counts. It reads only those of its own version of LLVM."""
    llvm = about_rustc()["LLVM version"].split(".")[0]
    rust_tools = Path(run("rustc", "--print", "sysroot").strip(), "lib", "rustlib", target, "bin")
    found = shutil.which("llvm-profdata", path=f"{rust_tools}{os.pathsep}{os.environ['PATH']}")
    if found is None or f"version {llvm}." not in run(found, "merge", "--version"):
        raise ReleaseError(
            f"llvm-profdata of LLVM {llvm} is missing: run `rustup component add llvm-tools`, or put it on PATH"
        )
    return Path(found)
