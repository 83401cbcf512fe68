"""`errandry doctor` and `errandry status`."""

import json
import re

import pytest

from errandry.effects import ROLES
from errandry.testing import Gate, Refusal, Reply, ScriptedModel
from errandry_services.launcher.ports import free_port
from tests.support.scripts import question, trigger
from tests.support.waiting import wait_until


def findings(done):
    """Each subject's lines, with their marks."""
    assert "Traceback" not in done.stderr
    found = {}
    for mark, subject, text in re.findall(r"^(ok|FAULT) +([\w ]+): (.*)$", done.stdout, re.MULTILINE):
        found[subject] = f"{found.get(subject, '')}{mark} {text}\n"
    return found


@pytest.fixture(scope="module")
def ailing(new_stack):
    """No tools worker, an llm worker whose one slot is taken while a turn waits, and one failed turn."""
    with new_stack(roles={"tools": 0}, config="workers.llm_slots = 1") as stack:
        task, refused, held, gate = stack.add_task(), trigger(), trigger(), Gate()
        stack.model.on(refused, Refusal.no_quota())
        stack.model.on(held, Reply(gate, question("Well?")))
        stack.failure = stack.say(stack.conversation(task), refused)["error"]["code"]
        stack.send(stack.conversation(task), held)
        gate.wait()
        stack.send(stack.conversation(task), held)
        wait_until(lambda: stack.sql("SELECT id FROM workers WHERE role = 'llm' AND busy = 1"))
        yield stack


def test_a_sound_deployment_has_no_faults(stack, tmp_path):
    with ScriptedModel("Hello.", '{"fruit": "quince"}') as model:
        done = stack.cli("doctor", env={"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_TASKS_DIR": str(tmp_path)})
    found = findings(done)
    assert (done.returncode, "FAULT" in done.stdout) == (0, False), done.stdout
    for role in ROLES:
        assert f"{role}-{stack[role].pid}-" in found[f"{role} worker"]
    assert "takes the key" in found["gateway"]
    assert "enforces a JSON schema" in found["model default"]
    status = stack.cli("status")
    assert (status.returncode, status.stdout.splitlines()[-1]) == (0, "Ready.")


def test_each_fault_is_named_with_its_cure(ailing, tmp_path):
    task = {"definition_for_system": "A note", "final_instruction": "Write it"}
    tools = [{"tool_name": "read_pages", "usage_description": "Read"}]
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "torn.json").write_text("{")
    (tmp_path / "cut.json").write_text("{")
    (tmp_path / "note.json").write_text(json.dumps(task | {"name_for_system": "note", "tools": tools, "model": "big"}))
    with ScriptedModel("Hello.") as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_STRATEGY": "guided", "ERRANDRY_API_KEY": "x" * 40}
        done = ailing.cli("doctor", "--wait", "2", env=env | {"ERRANDRY_TASKS_DIR": str(tmp_path)})
    found = findings(done)
    assert done.returncode == 1
    assert re.search(r"FAULT .*cut.json.*FAULT .*read_page\b.*FAULT .*no model is named", found["tasks"], re.DOTALL)
    assert re.match(r"FAULT .*torn.json", found["tools"])
    assert found["gateway"].startswith("FAULT")
    assert found["tools worker"] == "FAULT None is alive. Start one with `errandry worker tools`.\n"
    assert re.match(r"FAULT .*every slot is busy", found["llm worker"])
    assert "FAULT It does not enforce a JSON schema" in found["model default"]


def test_workers_of_another_database_or_redis_are_noticed(stack, ailing):
    env = {"ERRANDRY_REDIS_URL": ailing.redis_url, "ERRANDRY_LLM_MODEL": ""}
    found = findings(stack.cli("doctor", "--wait", "3", env=env))
    assert re.match(r"FAULT .*no heartbeat in this database", found["parser worker"])
    assert re.match(r"FAULT 1 alive, but none answered.*ERRANDRY_REDIS_URL", found["tools worker"])
    assert re.match(r"FAULT .*ERRANDRY_LLM_MODEL", found["models"])


def test_servers_that_are_down_are_faults_and_their_passwords_stay_hidden(stack):
    nowhere = f"127.0.0.1:{free_port()}"
    env = {
        "ERRANDRY_DATABASE_URL": f"postgresql://errandry:hunter2@{nowhere}/errandry",
        "ERRANDRY_REDIS_URL": f"redis://:hunter2@{nowhere}/0",
        "ERRANDRY_LLM_BASE_URL": f"http://user:hunter2@{nowhere}/v1",
        "ERRANDRY_URL": f"http://{nowhere}",
    }
    done = stack.cli("doctor", env=env)
    found = findings(done)
    assert all(found[subject].startswith("FAULT") for subject in ("postgres", "redis", "gateway", "model default"))
    assert done.returncode == 1
    assert "hunter2" not in done.stdout + done.stderr


def test_bad_settings_are_a_fault(stack):
    done = stack.cli("doctor", env={"ERRANDRY_WORKERS__LEASE_S": "soon"})
    assert (done.returncode, findings(done)["settings"][:5]) == (1, "FAULT")
    assert "workers.lease_s" in done.stdout


def test_status_shows_what_is_held_up(ailing):
    done = ailing.cli("status")
    assert done.returncode == 1
    assert re.search(r"^llm +1 +1/1 +1 +[\d.]+ s +0$", done.stdout, re.MULTILINE)
    assert f"Turns: 1 queued, 0 completed, 1 failed, 0 cancelled\nFailures: 1 {ailing.failure}\n" in done.stdout
    picture = json.loads(ailing.cli("status", "--json").stdout)
    assert picture["faults"] == ["No tools worker is alive."]
    assert picture["roles"]["llm"]["backlog"] == 1
