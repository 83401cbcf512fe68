"""`errandry doctor` and `errandry status`."""

import json
import os
import re

import pytest

from errandry.runtime.roles import ROLES
from errandry.testing import Gate, Refusal, Reply, ScriptedModel
from errandry_services.launcher.ports import free_port
from tests.services.doctor.able_model import able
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
def unhealthy(new_stack, shared_model):
    """No tools worker, an llm worker whose one slot is taken while a turn waits, and one failed turn."""
    config = f"""
        workers.llm_slots = 1
        models.default = {{ base_url = "{shared_model.url}", model = "scripted", first_token_timeout_s = 3600 }}
    """
    with new_stack(roles={"tools": 0}, config=config) as stack:
        task, refused, held, gate = stack.add_task(), trigger(), trigger(), Gate()
        stack.model.on(refused, Refusal.no_quota())
        stack.model.on(held, Reply(gate, question("Well?")))
        stack.failure = stack.say(stack.conversation(task), refused)["error"]["code"]
        stack.send(stack.conversation(task), held)
        gate.wait()
        stack.send(stack.conversation(task), held)
        wait_until(lambda: stack.sql("SELECT id FROM workers WHERE role = 'llm' AND busy = 1"))
        yield stack


@pytest.fixture
def healthy(new_stack, tmp_path):
    """Its folder has no task, so that no model but the default one and no tool of the operator's is needed."""
    with new_stack(tasks=tmp_path) as stack:
        yield stack


def test_a_healthy_deployment_has_no_faults(healthy):
    stack = healthy
    stack.add_task()
    with ScriptedModel(able) as model:
        done = stack.cli("doctor", env={"ERRANDRY_LLM_BASE_URL": model.url})
    found = findings(done)
    assert (done.returncode, "FAULT" in done.stdout) == (0, False), done.stdout
    for role in ROLES:
        assert f"{role}-{stack[role].pid}-" in found[f"{role} worker"]
    assert "takes the key" in found["gateway"]
    assert "enforces a JSON schema" in found["model default"]
    status = stack.cli("status")
    assert (status.returncode, status.stdout.splitlines()[-1]) == (0, "Ready.")


def test_what_a_restore_left_out_is_named(new_stack, tmp_path):
    with (
        ScriptedModel("Hello.") as model,
        new_stack(model=model, config=f'models.big = {{ base_url = "{model.url}", model = "big" }}') as stack,
    ):
        tool = stack.add_tool(kind="caller", tenants=["*"])
        task = stack.add_task(model="big", tools=[{"tool_name": tool, "usage_description": "Use it"}])
        stack.add_task(name_for_system="follow_up_email")
        own = {"name_for_system": "own", "definition_for_system": "A", "final_instruction": "B", "model": "big"}
        stack.post("/v1/tasks", own)
        whole = findings(stack.cli("doctor"))
        assert (whole["stored tasks"][:2], whole["stored tools"][:2]) == ("ok", "ok")
        bare = stack.cli("doctor", env={"ERRANDRY_TASKS_DIR": "", "ERRANDRY_CONFIG": os.devnull})
        gone = stack.cli("doctor", env={"ERRANDRY_TASKS_DIR": str(tmp_path / "gone")})
    assert (bare.returncode, gone.returncode) == (1, 1)
    for fault in (
        rf"stored tasks: The files .* ERRANDRY_TASKS_DIR.\s+{task} \({task}.json\)\n",
        r"stored tasks: .* another text .*\s+follow_up_email \(follow_up_email.json\)\n",
        rf"stored tasks: No model is named .big.*\s+{task}\s+own \(tenant default\)\n",
        rf"stored tools: .*\s+{tool}, used by {task}\n",
    ):
        assert re.search(f"FAULT {fault}", bare.stdout), bare.stdout
    assert f"{task} ({task}.json)" in gone.stdout


def test_each_fault_is_named_with_its_fix(unhealthy, tmp_path):
    task = {"definition_for_system": "A note", "final_instruction": "Write it"}
    tools = [{"tool_name": "read_pages", "usage_description": "Read"}]
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools" / "torn.json").write_text("{")
    (tmp_path / "cut.json").write_text("{")
    (tmp_path / "note.json").write_text(json.dumps(task | {"name_for_system": "note", "tools": tools, "model": "big"}))
    with ScriptedModel("Hello.") as model:
        env = {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_STRATEGY": "guided", "ERRANDRY_API_KEY": "x" * 40}
        done = unhealthy.cli("doctor", "--wait", "2", env=env | {"ERRANDRY_TASKS_DIR": str(tmp_path)})
    found = findings(done)
    assert done.returncode == 1
    assert re.search(r"FAULT .*cut.json.*FAULT .*read_page\b.*FAULT .*no model is named", found["tasks"], re.DOTALL)
    assert re.match(r"FAULT .*torn.json", found["tools"])
    assert found["gateway"].startswith("FAULT")
    assert found["tools worker"] == "FAULT None is alive. Start one with `errandry worker tools`.\n"
    assert re.match(r"FAULT .*every slot is busy", found["llm worker"])
    assert "FAULT It does not enforce a JSON schema" in found["model default"]


def test_workers_of_another_database_or_redis_are_noticed(stack, unhealthy):
    env = {"ERRANDRY_REDIS_URL": unhealthy.redis_url, "ERRANDRY_LLM_MODEL": ""}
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


@pytest.mark.parametrize("password", ["hunter@hunter", "hunter/hunter", "1/hunter"])
def test_a_password_that_is_not_escaped_stays_hidden(stack, password):
    nowhere = f"127.0.0.1:{free_port()}"
    env = {
        "ERRANDRY_DATABASE_URL": f"postgresql://errandry:{password}@{nowhere}/errandry",
        "ERRANDRY_REDIS_URL": f"redis://:{password}@{nowhere}/0",
        "ERRANDRY_LLM_BASE_URL": f"http://user:{password}@{nowhere}/v1",
    }
    for command in ("doctor", "status", "migrate"):
        done = stack.cli(command, env=env)
        said = done.stdout + done.stderr
        assert (done.returncode, "Percent-encode" in said, "hunter" in said) == (1, True, False), said


def test_bad_settings_are_a_fault(stack):
    done = stack.cli("doctor", env={"ERRANDRY_WORKERS__LEASE_S": "soon"})
    assert (done.returncode, findings(done)["settings"][:5]) == (1, "FAULT")
    assert "workers.lease_s" in done.stdout


def test_status_shows_what_is_held_up(unhealthy):
    done = unhealthy.cli("status")
    assert done.returncode == 1
    assert re.search(r"^llm +1 +1/1 +1 +[\d.]+ s +0$", done.stdout, re.MULTILINE)
    assert f"Turns: 1 queued, 0 completed, 1 failed, 0 cancelled\nFailures: 1 {unhealthy.failure}\n" in done.stdout
    picture = json.loads(unhealthy.cli("status", "--json").stdout)
    assert picture["faults"] == ["No tools worker is alive."]
    assert picture["roles"]["llm"]["backlog"] == 1
