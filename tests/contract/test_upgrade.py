"""A home that the first release made and used opens with this code, whole, and its unfinished work gets done."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest

from errandry.runtime.roles import ROLES
from errandry.store.migration import migrate
from errandry.testing import ScriptedModel
from tests.contract.expectations import finishes_the_work, goes_on_talking, honours_what_was_issued, says_the_same
from tests.contract.operator_files import deployment
from tests.support import releases
from tests.support.api import Api
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, proposal
from tests.support.stack import Stack
from tests.support.stores import clean_environment, private_postgres
from tests.support.up import Up
from tests.support.waiting import wait_until


def filled_home(folder):
    release, script = releases.first_release(folder / "release"), Path(__file__).with_name("first_release.py")
    env = clean_environment() | releases.variables(release)
    done = subprocess.run([sys.executable, "-P", script, folder], env=env, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder / "home", json.loads((folder / "record.json").read_text())


@contextmanager
def migrated(home):
    with private_postgres(home) as postgres:
        with psycopg.connect(postgres.url()) as connection:
            assert connection.execute("TABLE alembic_version").fetchall() == [("0001",)]
        migrate(postgres.url())
        yield postgres.url()


@pytest.mark.slow
@pytest.mark.ci
@pytest.mark.timeout(900)
def test_a_home_of_the_first_release_opens_whole_and_goes_on(tmp_path):
    home, record = filled_home(tmp_path)
    (scratch := tmp_path / "scratch").mkdir()
    with (
        ScriptedModel(draft("Later", "Written after the upgrade.")) as model,
        Recorder(urlsplit(record["receiver"]).port) as receiver,
    ):
        receiver.on("/send", Answer("Sent at last."))
        options = deployment(scratch, model, receiver)
        database = SimpleNamespace(fresh=lambda: migrated(home))
        # With no worker, the data cannot change while it is compared.
        with Stack(scratch, model, databases=database, forked=True, roles=dict.fromkeys(ROLES, 0), **options) as stack:
            says_the_same({"default": stack, "acme": Api(stack.url, record["keys"]["admin"])}, record["answers"])
            kept = str(stack.sql("SELECT answer FROM idempotency_keys"))
            assert record["lax"]["token"] not in kept and record["lax"]["webhook"][1]["secret"] not in kept

        (home / "errandry.toml").write_text(options["config"])
        env = options["env"] | {"ERRANDRY_CONFIG": "", "ERRANDRY_TASKS_DIR": str(home / "tasks")}
        with Up(tmp_path, env | {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"}) as up:
            assert up.api.key == record["key"]
            api = Api(up.api.url, record["keys"]["admin"])
            honours_what_was_issued(api, record)
            finishes_the_work(api, receiver, record["unfinished"])
            goes_on_talking(api, model, record["unfinished"])
            serves_what_is_now_refused(api, model, record["lax"])


def serves_what_is_now_refused(api, model, lax):
    """A tenant's task with a misspelt field and an operator's tool, and requests whose answers held a secret."""
    path = f"/v1/approvals/{lax['approval']}"
    next_turn = Api(api.url, lax["token"]).decide(lax["approval"])["next_turn_id"]
    wait_until(lambda: api.get(path)["status"] == "running")
    api.post(f"{path}/result", {"status": "succeeded", "result": "Done."})
    assert api.wait_turn(next_turn)["draft"]["text"] == "Written after the upgrade."
    model.on("And again", proposal("by_caller"))
    assert api.say(lax["conversation"], "And again")["approval"]["status"] == "pending"
    body, first = lax["webhook"]
    assert api.http.post("/v1/webhooks", json=body, headers={"Idempotency-Key": "secret"}).json() == first
