"""The cases beside a task of the operator's folder. They are read when asked for, and again once their file changes."""

import asyncio
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from errandry.errors import ErrandryError
from errandry.evaluation.cases import read_cases_file
from errandry.evaluation.saved import MAX_CASE_BYTES, MAX_MESSAGES
from errandry.evaluation.suites import cases_beside
from errandry.formats import jsontext
from errandry.formats.diagnostics import listing
from errandry.formats.jsontext import Json
from errandry.store import cases
from errandry.store.pages import PAGE_BYTES
from errandry.store.tenants import DEFAULT_TENANT
from errandry_services.gateway.callers import Caller

MAX_CASES = 200


class FolderCases(NamedTuple):
    contents: list[Json]
    error: str | None = None


async def folder_cases(caller: Caller, task: str) -> FolderCases:
    """Only the operator's tenant has them, since they may quote any tenant's users."""
    if caller.tenant != DEFAULT_TENANT or not (file := await cases.folder_file(caller.gateway.db, task)):
        return FolderCases([])
    return await asyncio.to_thread(_beside, caller.gateway.settings.tasks_dir / file, task)


def _beside(task_path: Path, task: str) -> FolderCases:
    if not (path := cases_beside(task_path, task)):
        return FolderCases([])
    stat = path.stat()
    found = _read(path, (stat.st_mtime_ns, stat.st_size))
    return found._replace(error=found.error and found.error.replace(f"{task_path.parent}/", ""))


@lru_cache(32)
def _read(path: Path, stamp: object) -> FolderCases:
    try:
        document, read = read_cases_file(path)
    except ErrandryError as error:
        return FolderCases([], error.detail)
    if read.diagnostics:
        return FolderCases([], listing(document.report(read.diagnostics)))
    contents = [value | {"id": case.id} for case, value in zip(read.cases, read.values, strict=True)]
    sizes, longest = [len(jsontext.dumps(each)) for each in contents], max(len(case.messages) for case in read.cases)
    if len(sizes) > MAX_CASES or sum(sizes) > PAGE_BYTES or max(sizes) > MAX_CASE_BYTES or longest > MAX_MESSAGES:
        return FolderCases([], f"{path} is past the limits of saved cases. Run it with `errandry eval`.")
    return FolderCases(contents)
