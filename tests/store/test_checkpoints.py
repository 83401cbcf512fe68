"""A long walk's checkpoints write only what has changed, and lose nothing."""

from types import SimpleNamespace

import pytest

from errandry.conversation.context import Ending
from errandry.conversation.retries import RetryDecision
from errandry.formats import jsontext
from errandry.store import attempts, conversations, jobs, turns
from errandry.store.checkpoints import Checkpoints
from tests.store.machine import NEW, WORK

STEPS = [{"node": "loop", "answer": f'Été "{number}" \\ 😀 ' * 9} for number in range(100)]


def state_after(count):
    last = {"at": "loop"} if count % 2 else {}
    return {"path": STEPS[:count], **last, "remaining": {"loop": STEPS[count:][::-1]}, "arguments": {"z": 1, "a": 2}}


@pytest.mark.parametrize("end", ["reply", "retry", "kill", "cancel"])
def test_a_large_state_is_sent_in_parts_and_is_whole_however_the_claim_ends(store, end):
    db, run, sizes = store.db, store.run, []
    pushed = run(turns.push(db, "default", NEW, {"text": "Hello"}, 10, None))
    conversation, turn = pushed["conversation_id"], pushed["turn_id"]
    claim = run(attempts.claim(db, turn, 0, 8, {}))["claim"]

    async def change(routine, **arguments):
        sizes.append(len(jsontext.dumps(arguments)))
        return await db.change(routine, **arguments)

    checkpoints = Checkpoints(SimpleNamespace(change=change), turn, claim, lease_s=0)
    for count in range(81):
        assert run(checkpoints.save(state_after(count), []))
    assert max(sizes[1:]) < 4000 < sizes[0] / 4
    assert run(conversations.read(db, "default", conversation))["path"] == STEPS[:80]

    if end == "cancel":
        run(turns.cancel(db, "default", turn, None, None))
    elif end == "kill":
        run(jobs.reclaim(db, turn, "llm", claim, None))
    else:
        run(attempts.end(db, turn, claim, WORK, Ending() if end == "reply" else RetryDecision("fail", "code", "Why.")))
    stored = run(conversations.read(db, "default", conversation, "json_build_array(state, state_in_blocks(id))"))
    assert stored == [state_after(80), None]
    assert list(stored[0]["arguments"]) == ["z", "a"]
