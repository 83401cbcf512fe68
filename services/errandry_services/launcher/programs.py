"""Programs from conda-forge, installed once into a cache that all homes share."""

import os
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from errandry.errors import ErrandryError
from errandry_services.launcher.child import Child
from errandry_services.launcher.files import locked, make_folder

_WORLD_READABLE = 0o755  # Under root, Postgres runs as another user.
_COMPLETE = ".complete"


def cache_folder(cache: Path, name: str, mode: int = 0o700) -> Path:
    return make_folder(make_folder(cache.expanduser().absolute(), _WORLD_READABLE) / name, mode)


def prefix_of(spec: str, cache: Path, extras: Sequence[str] = ()) -> Path:
    return cache_folder(cache, "programs", _WORLD_READABLE) / re.sub(r"\W+", "-", " ".join((spec, *extras))).strip("-")


def is_installed(spec: str, cache: Path, extras: Sequence[str] = ()) -> bool:
    return (prefix_of(spec, cache, extras) / _COMPLETE).exists()


def installed(spec: str, cache: Path, otherwise: str, *, extras: Sequence[str] = ()) -> Path:
    """The `bin` folder of a conda package and its `extras`. `otherwise` tells the user how to do without it."""
    prefix = prefix_of(spec, cache, extras)
    if is_installed(spec, cache, extras):
        return prefix / "bin"
    with locked(prefix.with_suffix(".lock")):
        if not is_installed(spec, cache, extras):
            shutil.rmtree(prefix, ignore_errors=True)
            if not fetch("package", prefix, prefix.with_name("downloads"), spec, *extras):
                raise ErrandryError(
                    "install_failed", f"Could not install {spec} from conda-forge. Check the network, or {otherwise}."
                )
            (prefix / _COMPLETE).touch()
    return prefix / "bin"


def fetch(*arguments: str | Path) -> bool:
    return download_process("the download", arguments).run()


def download_process(name: str, arguments: Sequence[str | Path], log: Path | None = None) -> Child:
    """A download has a process of its own, which Ctrl-C ends at once and whose memory is given back."""
    command = [sys.executable, "-P", "-m", "errandry_services.launcher.downloads", *arguments]
    return Child(name, command, os.environ, log, options={"umask": 0o022})
