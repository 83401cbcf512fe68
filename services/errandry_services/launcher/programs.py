"""Programs from conda-forge, installed once into a cache that all homes share."""

import os
import re
import shutil
import sys
from pathlib import Path

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked, make_folder

_WORLD_READABLE = 0o755  # Under root, Postgres runs as another user.


def cache_folder(cache: Path, name: str, mode: int = 0o700) -> Path:
    return make_folder(make_folder(cache.expanduser().absolute(), _WORLD_READABLE) / name, mode)


def installed(spec: str, cache: Path, otherwise: str, *, extras: tuple[str, ...] = ()) -> Path:
    """The `bin` folder of a conda package and its `extras`. `otherwise` tells the user how to do without it."""
    programs = cache_folder(cache, "programs", _WORLD_READABLE)
    name = re.sub(r"\W+", "-", " ".join((spec, *extras))).strip("-")
    prefix = programs / name
    complete = prefix / ".complete"
    if complete.exists():
        return prefix / "bin"
    with locked(programs / f"{name}.lock"):
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            if not fetch("package", prefix, programs / "downloads", spec, *extras):
                raise ErrandryError(
                    "install_failed", f"Could not install {spec} from conda-forge. Check the network, or {otherwise}."
                )
            complete.touch()
    return prefix / "bin"


def fetch(*arguments: str | Path) -> bool:
    """Downloads in a process of its own, which Ctrl-C ends at once and whose memory is given back."""
    command = [sys.executable, "-P", "-m", "errandry_services.launcher.downloads", *arguments]
    return Child("the download", command, os.environ, options={"umask": 0o022}).run()
