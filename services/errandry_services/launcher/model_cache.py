"""Where a built-in model is kept, in the cache that all homes share."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from errandry.errors import ErrandryError
from errandry_services.launcher.files import make_folder
from errandry_services.launcher.programs import cache_folder


class CachedModel(NamedTuple):
    source: str
    """A hub name or an absolute path."""
    name: str
    folder: Path
    """It changes with the files of a source that is a folder."""


def cached_model(source: str, cache: Path, setting: str) -> CachedModel:
    folder = Path(source).expanduser()
    if folder.is_dir():
        if not (folder / "config.json").is_file() or not any(folder.glob("*.safetensors")):
            raise ErrandryError("bad_model", f"{setting}: {folder} must hold config.json and *.safetensors.")
        source = str(folder.resolve())
        files = [
            (path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in folder.iterdir() if path.is_file()
        ]
    elif re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        files = []
    else:
        raise ErrandryError(
            "bad_model", f"{setting} is {source!r}: neither a folder nor a hub name such as owner/model."
        )
    fingerprint = hashlib.sha256(repr((source, sorted(files))).encode()).hexdigest()[:12]
    name = re.sub(r"[^a-z0-9.]+", "-", Path(source).name.lower())[:60].strip("-.") or "local"
    return CachedModel(source, name, make_folder(cache_folder(cache, "models") / f"{name}-{fingerprint}"))
