"""`errandry turns` against a real deployment, in a tenant of its own so that `--failed` finds only its turns."""

import json

import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.support.api import Api
from tests.support.scripts import question, trigger


@pytest.fixture
def tenant(stack):
    api = Api(stack.url, stack.cli("keys", "create", "--tenant", trigger().replace(" ", "-")).stdout.strip())
    yield api
    api.http.close()


def test_failed_turns_are_listed_and_retried_oldest_first(stack, errand, tenant):
    def turns(*arguments):
        return stack.cli("turns", *arguments, env={"ERRANDRY_API_KEY": tenant.key})

    stack.model.on(word := trigger(), *[Refusal.no_quota()] * 3, question("Better?"))
    both, moved_on = tenant.conversation(errand.task), tenant.conversation(errand.task)
    failed = [tenant.say(conversation, word)["id"] for conversation in (both, both, moved_on)]
    tenant.say(moved_on, word)

    listed = turns("list", "--status", "failed", "--json").stdout.splitlines()
    assert [json.loads(line)["id"] for line in listed] == failed[::-1]
    assert [json.loads(line)["can_retry"] for line in listed] == [False, True, True]

    run = turns("retry", "--failed")
    assert run.returncode == 1
    assert f"{failed[2]} refused (conversation_moved_on)" in run.stderr
    retried = [line.split(" retried as ") for line in run.stdout.splitlines()]
    assert [(old, tenant.wait_turn(new)["message"]) for old, new in retried] == [(id, "Better?") for id in failed[:2]]
    assert turns("list").stdout.count("(retried)") == 2
    assert not any(turn["can_retry"] for turn in tenant.get("/v1/turns")["items"])


def test_cancelling_reports_the_status_of_each_turn(stack, errand):
    stack.model.on(word := trigger(), question("Done?"), Reply(Gate(), "never"))
    conversation = stack.conversation(errand.task)
    ended, running = stack.say(conversation, word)["id"], stack.send(conversation, word)["turn_id"]
    run = stack.cli("turns", "cancel", ended, "nonsense", running)
    assert run.stdout.splitlines() == [f"{ended} had already completed", f"{running} cancelled"]
    assert (run.returncode, run.stderr.split()[:2]) == (1, ["nonsense", "refused"])
