"""The operator's documents, in `knowledge/COLLECTION/` in the tasks folder."""

import re
from pathlib import Path

from errandry.formats.text import storable
from errandry.tasks.parts import COLLECTION_NAME

# What editors, office programs and file managers leave beside the documents.
_LEFTOVER = re.compile(r"[.~].*|.*(~|\.tmp|\.swp|\.crdownload)|thumbs\.db|desktop\.ini|__macosx", re.IGNORECASE)


def folder_documents(tasks_dir: Path) -> dict[str, dict[str, Path]]:
    """By collection, the path of each document by its name."""
    folders = (path for path in sorted(tasks_dir.glob("knowledge/*")) if path.is_dir())
    return {folder.name: documents_in(folder) for folder in folders if re.fullmatch(COLLECTION_NAME, folder.name)}


def documents_in(folder: Path) -> dict[str, Path]:
    """The files in a folder and below it, by their paths from there."""
    names = {path.relative_to(folder): path for path in sorted(folder.rglob("*")) if path.is_file()}
    return {
        storable(name.as_posix()): path for name, path in names.items() if not any(map(_LEFTOVER.fullmatch, name.parts))
    }
