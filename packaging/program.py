"""Compile the program for one target, into a wheel."""

import os
import shutil
import sys
import venv
import zipfile
from pathlib import Path

import training
from project import DIST, ROOT, WORK, host, program_name, run


def build_wheel(target: str, *, is_debug: bool) -> Path:
    """Build the wheel into target/dist/, and return its path."""
    rust_flags = []
    # A profile fits only the target that recorded it, and recording means running the program.
    if target == host() and not is_debug:
        merge_tool = training.find_llvm_profdata(target)
        rust_flags = [f"-Cprofile-use={training.record_profile(build_counting_program(target), merge_tool)}"]
    wheel = run_maturin(target, ["--profile", "dev" if is_debug else "dist"], rust_flags)
    return Path(shutil.move(wheel, DIST / wheel.name))


def build_counting_program(target: str) -> Path:
    """Build a program that counts its branches.

    A profile names each function by a hash of Cargo's settings, and the compiler silently ignores
    names that it does not know. So this program must be built by the same command as the real one.
    """
    rust_flags = ["-Cprofile-generate"]
    if uses_zig(target):
        # Zig cannot link the counters. Cargo does not hash a linker that is named in these flags.
        rust_flags.append("-Clinker=cc")
    wheel = run_maturin(target, ["--profile", "dist", "--auditwheel", "skip"], rust_flags)
    return unpack(wheel, target, WORK)


def uses_zig(target: str) -> bool:
    """Zig links against glibc 2.17, whichever version this machine has."""
    return "linux-gnu" in target


def run_maturin(target: str, options: list[str], rust_flags: list[str]) -> Path:
    """Build a wheel, and return its path."""
    tools = install_tools()
    variables = {
        "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(rust_flags),
    }
    options = [*options, "--locked", "--strip", "--target", target]
    if uses_zig(target):
        options += ["--zig", "--compatibility", "manylinux_2_17"]
    folder = WORK / "wheel"
    shutil.rmtree(folder, ignore_errors=True)
    run(tools / "maturin", "build", *options, "--target-dir", WORK / "cargo", "--out", folder, variables=variables)
    (wheel,) = folder.glob("*.whl")
    return wheel


def unpack(wheel: Path, target: str, folder: Path) -> Path:
    """Write the wheel's program into a folder, and return its path."""
    program = folder / program_name(target)
    with zipfile.ZipFile(wheel) as files:
        (member,) = (member for member in files.namelist() if member.endswith(f"/scripts/{program.name}"))
        program.write_bytes(files.read(member))
    program.chmod(0o755)
    return program


def install_tools() -> Path:
    """Install requirements.txt into a virtual environment, and return the folder of its programs."""
    environment = WORK / "tools"
    programs = environment / ("Scripts" if sys.platform == "win32" else "bin")
    if not programs.exists():
        venv.create(environment, with_pip=True)
    requirements = ROOT / "packaging" / "requirements.txt"
    run(programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", requirements)
    return programs
