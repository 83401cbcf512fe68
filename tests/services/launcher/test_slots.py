from types import SimpleNamespace

import psutil
import pytest

from errandry.strategies.templating import FREQUENT, opening
from errandry_services.launcher.slots import slot_count


@pytest.mark.parametrize(("memory_gb", "slots"), [(1, 1), (4, 2), (64, len(FREQUENT) + 1)])
def test_a_small_machine_gets_fewer_slots(monkeypatch, memory_gb, slots):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=memory_gb * 10**9))
    assert slot_count(300_000_000) == slots


def test_frequent_prompts_differ_in_their_first_word_which_picks_their_slot():
    assert len({opening(template)[0].content.split()[0] for template in FREQUENT}) == len(FREQUENT)
