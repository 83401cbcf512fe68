"""`first_release.py FOLDER` runs inside the first release's checkout, so every import here is that release's own.

It fills FOLDER/home with every kind of row, stops in the middle of all kinds of work, and writes a record as JSON.
"""

import json
import sys
from functools import partial
from pathlib import Path
from subprocess import CompletedProcess

from click.testing import CliRunner

from errandry.testing import ScriptedModel
from errandry_services.cli.main import main
from tests.contract import sample
from tests.contract.kinds import missing_kinds
from tests.contract.operator_files import deployment
from tests.support.recorder import Answer, Recorder
from tests.support.stack import Stack
from tests.support.up import Up


def since_refused(filler, receiver):
    """What that release took, and later ones refuse or do not keep."""
    api = filler.api
    task = {"name_for_system": "lax", "definition_for_system": "An errand", "final_instruction": "Do it"}
    api.post("/v1/tasks", task | {"modle": "capped", "tools": [{"tool_name": "by_caller"}]})
    conversation = api.conversation("lax")
    hook = {"url": receiver.on("/unused", Answer()), "types": ["tool.settled"]}
    once = {"Idempotency-Key": "secret"}
    return {
        "conversation": conversation,
        "approval": filler.propose(conversation, "by_caller"),
        "token": api.http.post(f"/v1/conversations/{conversation}/tokens", headers=once).json()["token"],
        "webhook": [hook, api.http.post("/v1/webhooks", json=hook, headers=once).json()],
    }


def run_here(stack, *arguments):
    """`Stack.cli` without a new process, whose imports take far longer than the command."""
    done = CliRunner().invoke(main, arguments, env=stack.env, catch_exceptions=False)
    return CompletedProcess(arguments, done.exit_code, done.stdout, done.stderr)


def fill(folder):
    with ScriptedModel() as model, Recorder() as receiver:
        up = Up(folder, {"ERRANDRY_LLM_BASE_URL": model.url, "ERRANDRY_LLM_MODEL": "scripted"})
        up.start()
        try:
            up.await_ready((up.home / "flower_password").exists)  # The last thing that `up` adds to a home.
        finally:
            up.stop(grace_s=60)
        key = (up.home / "api_key").read_text().strip()
        # The roles now run apart, since `up` would start again those that the sample kills.
        stack = Stack(up.home, model, **deployment(folder, model, receiver))
        stack.env["ERRANDRY_API_KEY"], stack.http.headers["Authorization"] = key, f"Bearer {key}"
        stack.cli = partial(run_here, stack)
        with stack:
            filler = sample.Sample(stack, receiver)
            record = filler.finished_work() | {"lax": since_refused(filler, receiver)}
            own = stack.conversation("note")
            record["tokens"][f"/v1/conversations/{own}"] = [
                stack.post(f"/v1/conversations/{own}/tokens", {"access": access})["token"] for access in ("read", "use")
            ]
            record["unfinished"] = filler.unfinished_work()
            stack.sql(sample._TIMELESS)  # noqa: SLF001
            assert not list(missing_kinds(stack))
            return record | {"answers": list(filler.answers()), "key": key, "receiver": receiver.url}


if __name__ == "__main__":
    # In a file, since an unbuffered `print` to a pipe may write only part of so long a text.
    Path(sys.argv[1], "record.json").write_text(json.dumps(fill(Path(sys.argv[1]))))
