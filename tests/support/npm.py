"""Node programs that tests run."""

import shutil
import subprocess
from pathlib import Path

from tests.support.needs import need_program


def installed(package: Path, scratch: Path) -> Path:
    """A copy of the folder `package`, with the dependencies of its lock file."""
    folder = shutil.copytree(package, scratch / package.name)
    install = [need_program("npm"), "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
    subprocess.run(install, cwd=folder, check=True)
    return folder
