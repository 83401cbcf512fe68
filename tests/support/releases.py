"""Other releases of Errandry, whose source is put ahead of this one's on the path: the first, and a made-up next."""

import compileall
import io
import os
import re
import shutil
import subprocess
import tarfile

from errandry.store.schema import REVISIONS
from tests.support.needs import need_program
from tests.support.paths import ROOT

FIRST_RELEASE = "11e77e8"
NEXT_REVISION = f"{int(REVISIONS[-1]) + 1:04}"

_PACKAGES = ("shared", "services", "workers")
_REVISION = f"""
from pathlib import Path

from alembic import op

revision, down_revision = "{NEXT_REVISION}", "{REVISIONS[-1]}"
indexes = {{"turns_by_mood": "ON turns (tenant, mood)"}}


def upgrade():
    op.get_bind().exec_driver_sql(Path(__file__).with_suffix(".sql").read_text())
"""
_TABLES = ("conversations", "turns", "jobs", "messages", "approvals")
_ADDITIONS = "".join(f"ALTER TABLE {table} ADD mood text;" for table in _TABLES)


def variables(release):
    """What makes a process run this release."""
    return {"PYTHONPATH": os.pathsep.join(str(release / package) for package in (*_PACKAGES, "."))}


def first_release(folder):
    """Its files, from git. It runs on this environment's libraries, whose pins include all of its own."""
    archive = subprocess.run([need_program("git"), "archive", FIRST_RELEASE], cwd=ROOT, check=True, capture_output=True)
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return _compiled(folder)


def next_release(folder, sql=""):
    """A copy of the source with one more revision, which also runs `sql`.

    It adds a column to five tables, an index, and a parameter to the routine `accept_message`, which its gateway
    passes. It adds the field `later` to every event, wakeup and tool, and to each object that a routine builds.
    """
    for package in (*_PACKAGES, "tasks"):
        shutil.copytree(ROOT / package, folder / package)
    store = folder / "shared/errandry/store"
    (store / f"migrations/versions/{NEXT_REVISION}_mood.py").write_text(_REVISION)
    drop = "DROP FUNCTION IF EXISTS accept_message;"
    (store / f"migrations/versions/{NEXT_REVISION}_mood.sql").write_text(_ADDITIONS + drop + sql)
    edit(store / "routines/65_messages.sql", r"(FUNCTION accept_message\([^)]*)", r"\1, _mood text DEFAULT NULL")
    for path in store.glob("routines/*.sql"):
        path.write_text(re.sub(r"jsonb?_build_object\((?=\s*')", r"\g<0>'later', 1, ", path.read_text()))
    (caller,) = (path for path in store.glob("*.py") if '"accept_message",' in path.read_text())
    edit(caller, r'"accept_message",\s*\w+,', r'\g<0> mood="calm",')
    edit(
        folder / "shared/errandry/conversation/context.py",
        r"    background: bool = False\n",
        r"\g<0>    later: int = 1\n",
    )
    edit(folder / "shared/errandry/bus/wakeups.py", r'wakeup.get\("options", {}\)', r'\g<0> | {"later": 1}')
    return _compiled(folder)


def _compiled(release):
    """As pip would. With PYTHONDONTWRITEBYTECODE, each process would compile its modules again."""
    for package in _PACKAGES:
        compileall.compile_dir(release / package, quiet=1)
    return release


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text())
    if count != 1:
        raise LookupError(f"{path.name} has changed. Write this edit of it anew: {pattern}")
    path.write_text(text)
