"""Compile the program for one target, into a wheel."""

import os
import shutil
import sys
import tempfile
import venv
from pathlib import Path

import training
from project import DIST, ROOT, WORK, host, run


def build_wheel(target: str, *, is_debug: bool) -> Path:
    """Build the wheel into target/dist/, and return its path."""
    tools = install_tools()
    variables = {"PATH": f"{tools}{os.pathsep}{os.environ['PATH']}"}
    options = ["--locked", "--strip", "--target", target, "--profile", "dev" if is_debug else "dist"]
    if "linux-gnu" in target:
        # Zig links against glibc 2.17, whichever version this machine has.
        options += ["--zig", "--compatibility", "manylinux_2_17"]
    # A profile fits only the target that recorded it, and recording means running the program.
    if target == host() and not is_debug:
        variables["CARGO_ENCODED_RUSTFLAGS"] = f"-Cprofile-use={training.record_profile(target)}"
    with tempfile.TemporaryDirectory() as folder:
        run(tools / "maturin", "build", *options, "--target-dir", WORK / "final", "--out", folder, variables=variables)
        (wheel,) = Path(folder).glob("*.whl")
        return Path(shutil.move(wheel, DIST / wheel.name))


def install_tools() -> Path:
    """Install requirements.txt into a virtual environment, and return the folder of its programs."""
    environment = WORK / "tools"
    programs = environment / ("Scripts" if sys.platform == "win32" else "bin")
    if not programs.exists():
        venv.create(environment, with_pip=True)
    requirements = ROOT / "packaging" / "requirements.txt"
    run(programs / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "-r", requirements)
    return programs
