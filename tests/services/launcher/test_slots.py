import os
import threading
from types import SimpleNamespace

import httpx
import psutil
import pytest

from errandry.strategies.templating import FREQUENT, opening
from errandry_services.launcher.slots import slot_count, slot_filler
from tests.support.recorder import Answer
from tests.support.waiting import wait_until


@pytest.mark.parametrize(("memory_gb", "slots"), [(1, 1), (4, 2), (64, len(FREQUENT) + 1)])
def test_a_small_machine_gets_fewer_slots(monkeypatch, memory_gb, slots):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory_gb * 10**9))
    assert slot_count(300_000_000) == slots


def test_frequent_prompts_differ_in_their_first_word_which_picks_their_slot():
    assert len({opening(template)[0].content.split()[0] for template in FREQUENT}) == len(FREQUENT)


def test_prompts_are_read_ahead_only_while_the_server_has_no_other_caller(recorder):
    turn_ends = threading.Event()
    url = recorder.on("/turn", Answer(gate=turn_ends))
    turn = threading.Thread(target=lambda: httpx.post(url, trust_env=False, timeout=None))

    def read_ahead():
        return [call.json["messages"][0]["content"] for call in recorder.at("/api/chat") if "options" in call.json]

    def begin_a_turn_during_the_first_prompt(call):
        if len(read_ahead()) == 1:
            turn.start()
            recorder.wait("/turn")
        return Answer()

    recorder.on("/api/chat", begin_a_turn_during_the_first_prompt)
    prompts = [opening(template)[0].content for template in FREQUENT[:3]]
    steps = slot_filler(recorder.url, "model", slots=4)(os.getpid())
    for _ in range(3):
        next(steps)
    assert read_ahead() == prompts[:1]

    turn_ends.set()
    turn.join()
    wait_until(lambda: next(steps, "ended"), "the other prompts to be read")
    assert read_ahead() == prompts
