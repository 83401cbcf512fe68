import os
import signal
import subprocess
import sys

import psutil
import pytest

from errandry.errors import ErrandryError
from errandry_services.launcher.child import LOG_BYTES, Child
from errandry_services.launcher.supervisor import STEADY_S, Supervisor
from tests.support.up import survivors
from tests.support.waiting import wait_until

PARENT = """
import os, sys
from errandry_services.launcher.child import Child
child = Child("parent of a sleeper", ["sh", "-c", "sleep 600 & echo started; wait"], os.environ)
child.start()
sys.stdin.read()
"""


def shell(script, log):
    return Child("the script", ["sh", "-c", script], os.environ, log)


def test_children_and_grandchildren_end_when_the_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as parent:
        assert parent.stderr.readline() == b"started\n"
        family = psutil.Process(parent.pid).children(recursive=True)
        assert len(family) == 3
        parent.kill()
    wait_until(lambda: not survivors(family), "the orphans to end")


def test_a_child_that_ignores_the_request_to_stop_is_killed(tmp_path):
    child = shell("trap '' TERM; sleep 600 & echo started; wait", tmp_path / "log")
    child.start()
    child.await_ready(lambda: "started" in child.tail())
    grandchildren = psutil.Process(child.pid).children()
    child.stop(grace_s=0.1)
    assert child.exit_code == -signal.SIGKILL
    wait_until(lambda: not survivors(grandchildren), "the grandchild to end")


def test_a_failed_start_shows_the_end_of_the_log(tmp_path):
    child = shell("echo no such table; exit 3", tmp_path / "log")
    child.start()
    with pytest.raises(ErrandryError, match=r"(?s)the script ended with code 3.*no such table"):
        child.await_ready(lambda: False)
    child.kill()


def test_a_missing_program_is_named(tmp_path):
    with pytest.raises(ErrandryError, match=r"Cannot start the ghost: .*absent"):
        Child("the ghost", [tmp_path / "absent"], {}).start()


def test_a_full_log_is_set_aside_and_the_child_writes_on(tmp_path):
    log, cue = tmp_path / "log", tmp_path / "cue"
    os.mkfifo(cue)
    child = shell(f"head -c {LOG_BYTES + 1} /dev/zero; cat '{cue}'", log)
    child.start()
    child.await_ready(lambda: log.stat().st_size > LOG_BYTES)
    Supervisor([child], print).check(0)
    cue.write_text("later")
    child.wait()
    child.kill()
    assert log.read_text() == "later"
    assert (tmp_path / "log.1").stat().st_size == LOG_BYTES + 1


def test_a_child_that_keeps_ending_is_restarted_ever_more_slowly(tmp_path):
    child, said = shell("echo run; exit 1", tmp_path / "log"), []
    child.start()
    supervisor = Supervisor([child], said.append)

    def runs_after(*times):
        for now in times:
            child.wait()
            supervisor.check(1e9 + now)
        child.wait()
        return child.tail().count("run")

    assert runs_after(0) == 2
    assert runs_after(0.1, 0.5) == 2
    assert runs_after(0.7) == 3
    assert runs_after(0.8, 1.7) == 3
    assert runs_after(1.9) == 4
    assert runs_after(2 + STEADY_S) == 5
    assert said[2].startswith("the script ended with code 1; restarting it in 1 s")
    child.kill()
