"""Record which code runs most, for the compiler's profile-guided optimization."""

import hashlib
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from project import ROOT, WORK, ReleaseError, about_rustc, run

# The recorded logs are real but small. This weight makes them count about as much as the generated ones.
RECORDED_WEIGHT = 10


def record_profile(program: Path, merge_tool: Path) -> Path:
    """Run a program that counts its branches on sample logs, and return the file of the merged counts."""
    with tempfile.TemporaryDirectory(dir=WORK) as scratch:
        logs, merged = Path(scratch, "logs"), Path(scratch, "merged")
        run("cargo", "test", "--locked", "--bench", "end_to_end", "--", "--write-to", logs)
        generated = count_branches(program, logs, Path(scratch, "generated"))
        recorded = count_branches(program, ROOT / "corpus" / "cases", Path(scratch, "recorded"))
        run(merge_tool, "merge", "--output", merged, generated, f"--weighted-input={RECORDED_WEIGHT},{recorded}")
        # Cargo notices a new path in the flags, but not new content behind the same path.
        return merged.replace(WORK / f"{hashlib.sha256(merged.read_bytes()).hexdigest()[:16]}.profdata")


def count_branches(program: Path, cases: Path, counts: Path) -> Path:
    """Run the program on each pair of logs in `cases`, and return the file that it wrote in `counts`."""
    # With `%m`, each run adds its counts to one file.
    environment = os.environ | {"LLVM_PROFILE_FILE": str(counts / "%m.profraw")}
    for arguments in sample_commands(cases):
        done = subprocess.run([program, *arguments], env=environment, capture_output=True, check=False)
        if done.returncode not in (0, 1):
            raise ReleaseError(f"{done.args} failed: {done.stderr.decode(errors='replace')}")
    (written,) = counts.iterdir()
    return written


def sample_commands(cases: Path) -> Iterator[list[str | Path]]:
    """The arguments of each training run."""
    for case in sorted(cases.iterdir()):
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
