"""The command lines that start the roles."""

import sys
import sysconfig
from pathlib import Path

FLOWER_USER = "errandry"


def errandry(*arguments: str) -> list[str]:
    """The `errandry` command of this installation, whatever PATH says."""
    script = Path(sysconfig.get_path("scripts")) / "errandry"
    return [sys.executable, *([str(script)] if script.exists() else ["-P", "-m", "errandry_services"]), *arguments]
