"""Every example that is marked `run` is run, against real processes and a scripted model."""

import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from errandry.testing import Reply, ScriptedModel
from tests.docs.pages import PAGES
from tests.support.needs import need_program
from tests.support.recorder import Answer, Recorder
from tests.support.scripts import draft, proposal, question
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until

TEXT = "Dear Ana, thank you for your time."
CALLS = {"divide_bill": {"total": 86.4, "people": 4}, "reserve": {"day": "2030-05-17", "seats": 4}}
SMS_LINE = {
    "A job is open for flat 4B": "A plumber will come.",
    "Monday at 9": "They come on Monday at 9.",
    "whether the leak is mended": "Is the leak mended?",
    "All dry now": "Good to hear.",
}

PRINTS = {
    "approvals.md": ["Each person pays 21.60"],
    "assistants.md": ["2/2"],
    "batch.md": [TEXT],
    "conversations.md": ["[(1, 'user'), (2, 'assistant')]", "We start on Monday.", '{"deleted":'],
    "files.md": ['"turn_id"', "The launch is on 3 May.", "cellar nine"],
    "integration.md": [
        '"outcome": "draft"',
        "event: turn.completed",
        "Received turn.completed draft",
        '"tenant":"acme"',
        '"task":"follow_up_email"',
        f"Final: {TEXT}",
        "quote for 40 seats",
    ],
    "protocols.md": [f"Our meeting\n\n{TEXT}", f"draft {TEXT}", "RUN_FINISHED", f'"text":"{TEXT}"'],
    "running.md": [TEXT],
    "tasks.md": ["Thank Ana for the review"],
    "threads.md": [
        "To manager: Shall I? http",
        *(f"To resident: {text}" for text in (*SMS_LINE.values(), "I have rung them")),
        "['cancelled', 'fired']",
    ],
    "trees.md": ["flowchart", "when due #62; 500", "['init', 'again']"],
    "tutorial.md": [
        "Booked 6 seats on Saturday 18 May.",
        "book_table question For which day?",
        "draft Booked 4 seats on Friday 17 May.",
        "Now on thank_you",
        f"Final: {TEXT}",
    ],
}
"""What each page must print, since an example can exit with 0 without doing what its page says."""


def reply(call):
    """Proposes the task's tool, and then drafts its result."""
    if "send_plumber" in call.text:
        answers = (answer for words, answer in SMS_LINE.items() if words in call.messages[-1]["content"])
        return next(answers, proposal("send_plumber", flat="4B", problem="A leak") + "I have asked the manager.")
    if call.last_user == "I would like to book a table":
        return question("For which day?")
    if call.messages[-1]["role"] == "tool":
        return draft("Done", call.messages[-1]["content"].splitlines()[-1])
    for tool, arguments in CALLS.items():
        if re.search(rf"\b{tool}\b", call.text):
            return proposal(tool, **arguments)
    return Reply(draft("Our meeting", TEXT), token_s=0.01)


@pytest.fixture(scope="module")
def site():
    """The origin of the reader's web page."""
    with Recorder() as server:
        yield server


@pytest.fixture(scope="module")
def system(new_stack, site):
    config = f'webhook_networks = ["127.0.0.1/32"]\ncors_origins = ["{site.url}"]'
    with ScriptedModel(reply) as model, new_stack(model=model, config=config) as stack:
        yield stack


def is_runnable(page):
    return page.path.name in PRINTS or any(block.info.endswith(" run") for block in page.blocks)


@pytest.mark.parametrize("doc", list(filter(is_runnable, PAGES)), ids=str)
def test_the_examples_of_a_page_run(doc, system, site, tmp_path, request):
    assert {block.info for block in doc.blocks if block.info.endswith(" run")} <= {"sh run", "python run", "js run"}
    printed = ""
    if script := doc.program("sh"):
        for program in ("curl", "jq"):
            if f"{program} " in script:
                need_program(program)
        printed += run(system, tmp_path, [need_program("bash"), "-euo", "pipefail"], script)
        serve_written_tasks(system, tmp_path / "my-tasks")
    if script := doc.program("python"):
        printed += run(system, tmp_path, [sys.executable], script)
    assert [text for text in PRINTS.get(doc.path.name, ()) if text not in printed] == [], printed
    if script := doc.program("js"):
        [backend] = [block.content for block in doc.blocks if "def chat_session" in block.content]
        backend += "import json; print(json.dumps(chat_session('visitor')))"
        site.on("/chat-session", lambda _: Answer(run(system, tmp_path, [sys.executable], backend)))
        show(request.getfixturevalue("page"), site, script)


def run(system, folder, interpreter, script):
    (folder / "example").write_text(script, encoding="utf-8")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = system.env | {"PATH": path, "no_proxy": "127.0.0.1"}
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*interpreter, "example"], cwd=folder, env=env, start_new_session=True, **streams) as process:
        try:
            printed = process.communicate(timeout=2 * WAIT_TIMEOUT_S)[0].decode()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == 0, printed
    assert "Traceback" not in printed, printed
    return printed


def serve_written_tasks(system, folder):
    """Where a page has written a tasks folder, its reader starts the system on it."""
    if folder.exists():
        shutil.copytree(folder, system.tasks_dir, dirs_exist_ok=True)
        paths = [f"/v1/tasks/{task.stem}" for task in folder.iterdir() if task.is_file()]
        wait_until(lambda: all(system.http.get(path).is_success for path in paths))
        wait_until(lambda: not any(system.get(path)["warnings"] for path in paths))


def show(page, site, script):
    """Serves the script from another origin than the gateway's."""
    site.on("/example.js", Answer(script, headers={"Content-Type": "text/javascript"}))
    html = '<!doctype html><body><script type="module" src="example.js"></script>'
    page.goto(site.on("/", Answer(html, headers={"Content-Type": "text/html"})))
    page.get_by_text(TEXT, exact=True).wait_for()
