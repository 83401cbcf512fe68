"""Brings .venv in step with pyproject.toml and constraints.txt. Does nothing, quickly, if it already is."""

import fcntl
import hashlib
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
STAMP = VENV / "errandry-stamp"
UNUSED_SOURCE = r"/site-packages/(.*/tests/|transformers/models/(?!auto/).*/)"
"""A third of the installed source, which is not worth compiling."""


def succeeds(*command: str | Path, quiet: bool = False) -> bool:
    return subprocess.run(command, cwd=ROOT, capture_output=quiet).returncode == 0


def prepare(extras: set[str]) -> None:
    pins = hashlib.sha256(b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", "constraints.txt")))
    place, digest, *installed = STAMP.read_text().splitlines() if STAMP.exists() else (str(ROOT), "")
    # A venv holds absolute paths, so one that was moved, or whose Python is gone, is made anew.
    usable = PYTHON.exists() and place == str(ROOT)
    if usable and digest == pins.hexdigest() and extras <= set(installed):
        return
    extras = extras | set(installed)
    print(f"Installing Errandry's Python packages into {VENV} (about a minute, once)", flush=True)
    base_python = Path(sys.executable).resolve()
    if not usable and not succeeds(base_python, "-m", "venv", "--clear", "--without-pip", VENV):
        sys.exit(f"Could not create {VENV}. Check that the folder can be written to.")
    target = f".[{','.join(sorted(extras))}]" if extras else "."
    options = ("--quiet", "--no-compile", "--constraint", "constraints.txt")
    # The pip that comes with Python 3.11 takes twice as long. It still serves if this fails.
    succeeds(*pip(base_python), "install", "pip>=26", quiet=True)
    if not succeeds(*pip(base_python), "install", *options, "--editable", target):
        sys.exit("pip could not install the packages, for the reason given above. Check the network, and run it again.")
    # Some machines forbid compiling on import. pip would compile on one core only, and skip an editable project.
    folders = (VENV / "lib", "shared", "services", "workers")
    succeeds(PYTHON, "-m", "compileall", "-qq", "-j0", "-x", UNUSED_SOURCE, *folders, quiet=True)
    STAMP.write_text("\n".join([str(ROOT), pins.hexdigest(), *sorted(extras)]))


def pip(base_python: Path) -> list[str | Path]:
    """Debian's Python comes without `ensurepip`, but its own pip can install into the venv."""
    if succeeds(PYTHON, "-c", "import pip", quiet=True) or succeeds(PYTHON, "-m", "ensurepip", quiet=True):
        return [PYTHON, "-m", "pip", "--disable-pip-version-check"]
    if succeeds(base_python, "-c", "import pip", quiet=True):
        return [base_python, "-m", "pip", "--disable-pip-version-check", "--python", PYTHON]
    sys.exit(f"{base_python} has no pip. On Debian or Ubuntu: sudo apt install python3-venv")


if __name__ == "__main__":
    fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)  # Two terminals may start at once.
    try:
        prepare(set(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
