"""A tasks folder that was written for a release still loads, and still passes its own cases.

Nothing in `folders/` may be edited once it is released, unless the changelog gives that edit as an upgrade step.
"""

import json
import shutil
from pathlib import Path

import pytest

from errandry.testing import ScriptedModel
from tests.support.roles import run_forked
from tests.support.scripts import draft, facts, proposal
from tests.support.stores import clean_environment

FOLDERS = Path(__file__).with_name("folders")
ORDER = "A plumber will come to your flat on Friday, and will bring all that is needed to mend the tap."


@pytest.fixture
def errandry(tmp_path):
    """Runs a command on a copy of the second release's folder, and returns its output."""
    folder = shutil.copytree(FOLDERS / "second_release", tmp_path / "tasks")
    known = facts(flat="4B", trade="plumber", visit="2031-03-07")
    with ScriptedModel() as model:
        model.on("needs a plumber", known + proposal("send_worker", flat="4B", visit="2031-03-07"))
        model.on("Booked as job 81", known + draft("Work order", ORDER, urgent=False))
        model.on("It is lease 12", '{"lease": 12}')
        model.on("quiet hours", "The quiet hours last from ten at night until seven in the morning.")
        env = clean_environment() | {
            "ERRANDRY_HOME": str(tmp_path),
            "ERRANDRY_CONFIG": str(folder / "errandry.toml"),
            "ERRANDRY_TASKS_DIR": str(folder),
            "ERRANDRY_LLM_BASE_URL": model.url,
            "ERRANDRY_LLM_MODEL": "scripted",
        }

        def run(*arguments):
            done = run_forked(arguments, input="", env=env, cwd=tmp_path, timeout=150)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        yield run


def test_the_second_releases_folder_loads_and_passes_its_cases(errandry):
    errandry("tasks", "check")
    errandry("tools", "check")
    assert json.loads(errandry("tools", "call", "find_lease", '{"lease": 12}')) == {"deposit": 900, "damages": []}
    assert " 7/7 " in errandry("eval", "./tasks")
