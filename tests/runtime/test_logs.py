"""What is left out of a process's log, whichever code writes to it."""

import json
import subprocess
import sys

import pytest

from errandry.formats.passwords import without_passwords

PROGRAM = """
import asyncio, logging, sys, threading, warnings
from errandry.runtime import logs

logs.configure("llm", "INFO")
private = sys.argv[1]
ours, library = logging.getLogger("errandry.x"), logging.getLogger("library")

def fail(*_):
    raise ValueError(private)

async def forget():
    async def task():
        fail()
    await asyncio.wait([asyncio.create_task(task())])

ours.error("It broke: %s", ValueError(private))
ours.error("Cannot reach %s", f"redis://:{private}@host/0")
library.error("Status %d from %s: %s", 503, private, OSError(private))
library.error(f"Cannot parse {private} at all")
library.error(ValueError(private))
ours.error("%d", private)
warnings.warn(private)
asyncio.run(forget())
thread = threading.Thread(target=fail)
thread.start()
thread.join()
type("Doomed", (), {"__del__": fail})()
fail()
"""


def test_no_exception_warning_or_library_quotes_anything(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    done = subprocess.run([sys.executable, program, "4111111111111111"], capture_output=True, text=True)
    assert (done.returncode, "4111" in done.stderr) == (1, False), done.stderr
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert [line["message"] for line in lines[:5]] == [
        "It broke: ValueError",
        "Cannot reach redis://[secret]@host/0",
        "Status 503 from …: OSError",
        "Cannot parse …",
        "…",
    ]
    assert lines[2]["source"].startswith("program.py:") and lines[5]["message"].startswith("UserWarning at")
    assert [(line["exception"], "in fail" in line["stack"]) for line in lines[6:]] == [("ValueError", True)] * 4


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("via http://me:a@b/c@proxy:3128.", "via http://[secret]@proxy:3128."),
        ("https://token@host/x", "https://[secret]@host/x"),
        ("postgresql://db/x?password=abc&sslmode=require", "postgresql://db/x?password=[secret]&sslmode=require"),
        ("unknown command, with args 'AUTH' 'ses/ame'", "unknown command, with args 'AUTH' '[secret]'"),
        ("http://host:80/@me, or me@host", "http://host:80/@me, or me@host"),
        ("Write it like redis://:PASSWORD@HOST:PORT/0.", "Write it like redis://:PASSWORD@HOST:PORT/0."),
    ],
)
def test_passwords_are_hidden_and_the_rest_is_kept(text, shown):
    assert without_passwords(text, "redis://:ses%2Fame@host") == shown
