"""Adds a case to a file of cases whose text stays as it is."""

import fcntl
import os
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.evaluation.case_yaml import as_yaml
from errandry.evaluation.cases import MAX_CASES_BYTES, SUFFIXES
from errandry.evaluation.output_files import check_writable, replace_file
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.formats.text_files import read_bytes

_FIRST_ITEM = re.compile(r"^\ufeff?( *)-(?=\s)", re.MULTILINE)


def append_case(path: Path, case: Json, load: Callable[[Path], object]) -> None:
    """Creates the file if need be. `load` is tried on a copy first; if it raises, the file stays as it is."""
    if path.suffix.lower() not in SUFFIXES:
        raise ErrandryError("invalid_cases", f"{path} is no file of cases. End its name in {', '.join(SUFFIXES)}.")
    with _locked_folder(path), tempfile.TemporaryDirectory() as scratch:
        check_writable(path)
        try:
            old = read_bytes(path, MAX_CASES_BYTES).decode() if path.exists() else ""
        except UnicodeDecodeError:
            raise ErrandryError("invalid_cases", f"{path} is not in UTF-8. Save it so, and try again.") from None
        new, copy = _extended(old, path.suffix.lower(), case), Path(scratch, path.name)
        copy.write_bytes(new.encode())
        try:
            load(copy)
        except ErrandryError as error:
            detail = error.detail.replace(str(copy), str(path))
            fix = "Mend the file, or print the case and add it by hand."
            raise ErrandryError(
                error.code, f"Nothing was added, since the file would not load:\n{detail}\n{fix}"
            ) from None
        replace_file(path, new)


def _extended(old: str, suffix: str, case: Json) -> str:
    line_end, gap = "\r\n" if "\r\n" in old else "\n", "" if old[-1:] in ("", "\n") else "\n"
    if suffix == ".json":
        old = (old.rstrip() or "[]").removesuffix("]").rstrip()
        added = ("" if old.endswith("[") else ",") + jsontext.spaced([case], indent=2).removeprefix("[") + "\n"
    elif suffix == ".jsonl":
        added = gap + jsontext.spaced(case) + "\n"
    else:
        added = gap + textwrap.indent(as_yaml(case), first[1] if (first := _FIRST_ITEM.search(old)) else "")
    return old + added.replace("\n", line_end)


@contextmanager
def _locked_folder(path: Path) -> Iterator[None]:
    """Commands that add to one file take turns. The file itself is replaced, so it cannot hold the lock."""
    try:
        path.parent.mkdir(exist_ok=True)
        descriptor = os.open(path.resolve().parent, os.O_RDONLY)
    except OSError as error:
        raise ErrandryError("unwritable_file", f"{path.parent}: {error.strerror}. Choose another file.") from None
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
