"""Redis behind Sentinel, with passwords and TLS. The chaos run also kills the primary."""

import asyncio

from errandry.store.health import check_redis_at
from errandry.testing import Gate, Reply
from errandry_services.launcher.ports import free_port
from tests.support.certificates import self_signed
from tests.support.flower import flower_client
from tests.support.scripts import trigger
from tests.support.sentinel import Sentinels
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until


def test_every_role_leaves_an_old_primary_that_stays_up(new_stack, tmp_path):
    with Sentinels(tmp_path, count=1, down_after_s=5, certificate=self_signed(tmp_path, "server")) as redis:
        for wrong, code, cause in (
            (redis.url.replace("sentinel_password=", "sentinel_password=x"), "redis_refused", "sentinel_password"),
            (
                redis.url.replace("/errandry/", "/other/"),
                "redis_unreachable",
                "No sentinel names a live primary 'other'",
            ),
            (redis.url.partition("&")[0], "redis_unreachable", "certificate"),
        ):
            fault = asyncio.run(check_redis_at(wrong))
            assert (fault.code, cause in fault.evidence, len(fault.evidence) < 400) == (code, True, True), fault

        url = redis.url.replace("@", f"@127.0.0.1:{free_port()},")  # The first sentinel is down.
        with new_stack(env={"ERRANDRY_REDIS_URL": url}, roles={"flower": 1}) as stack, flower_client(stack) as flower:
            with redis.client(redis.primary) as old:  # So it is never demoted, and drops no client.
                old.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof", "-client|kill")
            task, gate, text = stack.add_task(), Gate(), trigger()
            stack.model.on(text, Reply("<ask_user_primary_info>Before ", gate, "after</ask_user_primary_info>"))
            traffic = Traffic([stack.url], stack.key, task, users=4)
            stack.model.on(traffic.word, echo(0.05))
            with traffic:
                traffic.wait_for_more(4)
                redis.fail_over()
                with redis.client(redis.replica) as old:
                    wait_until(lambda: old.pubsub_numpat() == 0, "the workers and Flower to leave")
                    assert old.role()[0] == "master"
                traffic.wait_for_more(8)
            traffic.check(stack.database_url)

            conversation = stack.conversation(task)
            with stack.events(conversation) as events:
                turn_id = stack.send(conversation, text)["turn_id"]
                assert events.until("message.delta")[-1].data["text"].startswith("Before")
                gate.open()
            assert stack.wait_turn(turn_id)["status"] == "completed"
            wait_until(lambda: stack.say(conversation, traffic.word)["id"] in flower.get("/api/tasks").text)
            assert len(flower.get("/api/queues/length").raise_for_status().json()["active_queues"]) == 5
            shown = "".join(flower.get(page).text for page in ("/", "/broker", "/api/workers")) + stack.logs(10_000)
            assert not [password for password in redis.passwords if password in shown]
