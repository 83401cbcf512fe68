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
from errandry.testing import Gate, Reply, ScriptedModel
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

TOOL_FILE = """
import datetime
from decimal import Decimal

import errandry


@errandry.tool(timeout_s=60)
def reserve(day: datetime.date, context: errandry.ToolContext, deposit: Decimal = Decimal(5), note: str | None = None):
    "Books a table."
    return f"Booked {day:%d %B} for {context.user.id}."
"""
CALLS = {
    "divide_bill": ({"total": 86.4, "people": 4}, "21.60"),
    "reserve": ({"day": "2030-05-17"}, "Booked 17 May for sam."),
    "desk_add": ({"a": 20, "b": 22}, "42"),
    "search_drafts": ({"query": "quinces"}, "Buy quinces."),
}
"""A call of each kind of tool that the sample lacks, and a part of its result."""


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


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_the_first_releases_up_is_interrupted_and_this_one_goes_on_with_every_kind_of_tool(tmp_path, recorder):
    release = releases.first_release(tmp_path / "release")
    (release / "tasks/tools/tables.py").write_text(TOOL_FILE)
    server = json.dumps([sys.executable, str(release / "tests/support/mcp_server.py")])
    (config := tmp_path / "errandry.toml").write_text(
        f'webhook_networks = ["127.0.0.1/32"]\ntools.mcp.desk.command = {server}'
    )
    with ScriptedModel(draft("Note", "Buy quinces.")) as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted", "ERRANDRY_CONFIG": str(config)}
        env |= {"ERRANDRY_TASKS_DIR": str(release / "tasks"), "ERRANDRY_LOCAL_EMBEDDINGS": "none"}
        with Up(tmp_path, env | releases.variables(release)) as old:
            api = old.api
            assert "files" not in api.status()["workers"], "This is not the first release."
            task = {"name_for_system": "errand", "definition_for_system": "An errand", "final_instruction": "Do it"}
            api.post("/v1/tasks", task | {"tools": [{"tool_name": tool} for tool in CALLS]})
            wait_until(lambda: not api.get("/v1/tasks/errand")["warnings"], "the tools")
            api.post("/v1/webhooks", {"url": recorder.on("/hook", Answer(status=500)), "types": ["draft.completed"]})
            api.say(api.conversation("follow_up_email", user={"id": "sam"}), "Note it")
            approvals = {}
            for tool, (arguments, _) in CALLS.items():
                model.on(f"Please use {tool}.", proposal(tool, **arguments), "It is done.")
                turn = api.say(api.conversation("errand", user={"id": "sam"}), f"Please use {tool}.")
                approvals[tool] = turn["approval"]["id"]
            model.on("Take your time", Reply("Half", gate := Gate()), "Whole.")
            streaming = api.send(api.conversation("meeting_recap"), "Take your time")["turn_id"]
            gate.wait()
        recorder.on("/hook", Answer())

        with Up(tmp_path, env) as up:
            api = up.api
            assert api.wait_turn(streaming)["message"] == "Whole."
            for tool, (_, result) in CALLS.items():
                api.wait_turn(api.decide(approvals[tool])["next_turn_id"])
                call = api.get(f"/v1/approvals/{approvals[tool]}")
                assert (call["status"], result in call["result"]) == ("succeeded", True), call
            [hook] = api.get("/v1/webhooks")["items"]
            path = f"/v1/webhooks/{hook['id']}/deliveries"
            wait_until(lambda: api.get(path)["items"][0]["status"] == "delivered", "the webhook", timeout_s=300)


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
