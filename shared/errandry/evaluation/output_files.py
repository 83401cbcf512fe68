"""Writes a run, a report or a file of cases without ever leaving half of one."""

import os
import shutil
from pathlib import Path

from errandry.errors import ErrandryError


def is_stream(path: Path) -> bool:
    """Whether it is a pipe or a device, such as /dev/stdout, which can be neither replaced nor read back."""
    return path.exists() and not path.is_file()


def check_writable(path: Path) -> None:
    is_folder_writable = is_stream(path) or os.access(path.resolve().parent, os.W_OK | os.X_OK)
    if not is_folder_writable or (path.exists() and not os.access(path, os.W_OK)):
        raise ErrandryError("unwritable_file", f"{path} cannot be written. Check its folder, and their permissions.")


def replace_file(path: Path, text: str) -> None:
    """Replaces the file in one step, so that a kill leaves either the old one or the new one."""
    try:
        if is_stream(path):
            path.write_text(text, encoding="utf-8")
            return
        target = path.resolve()
        unfinished = target.with_name(f".{target.name}.new")
        with unfinished.open("w", encoding="utf-8") as file:
            if target.exists():
                shutil.copymode(target, unfinished)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(target)
    except OSError as error:
        raise ErrandryError("unwritable_file", f"{path}: {error.strerror}. Choose another file.") from None
