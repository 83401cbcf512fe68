"""What workers rely on in Celery and kombu beyond their documented hooks. Run these before raising either's bound."""

import json
from threading import Thread
from types import SimpleNamespace

import redis
from celery import Celery
from celery.worker.heartbeat import Heart
from kombu.asynchronous.timer import Timer

from errandry.settings import Settings
from errandry.testing import Gate, Reply
from errandry_workers.app import make_app
from errandry_workers.consumer import BatchedReports
from tests.support.scripts import trigger
from tests.support.stores import private_redis
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until


def test_a_busy_worker_that_loses_redis_warns_once_and_dumps_nothing(new_stack, tmp_path):
    with new_stack(roles={"tools": 0}, env={"TMPDIR": str(tmp_path)}) as stack:
        gate, text = Gate(), trigger()
        rule = stack.model.on(text, Reply(gate, "Hello"))
        turn_id = stack.send(stack.conversation(stack.add_task()), text)["turn_id"]
        rule.wait_for_requests()
        stack.kill_redis()
        wait_until(lambda: "no work is taken until it does" in stack["llm"].output)
        stack.redis.start()
        gate.open()
        assert stack.wait_turn(turn_id)["status"] == "completed"
        stack["llm"].stop()
        assert stack["llm"].output.count("no work is taken until it does") == 1
        assert "UNABLE TO RESTORE" not in stack["llm"].output
        assert list(tmp_path.iterdir()) == []


def test_a_heartbeat_does_not_wait_for_redis_to_return(tmp_path):
    with private_redis(tmp_path) as server:
        app = make_app(Settings(redis_url=server.url))
        with app.connection() as connection:
            heart = Heart(Timer(), app.events.Dispatcher(connection))
            heart.start()
            server.child.kill()
            beat = Thread(target=heart.tref, daemon=True)
            beat.start()
            beat.join(WAIT_TIMEOUT_S)
            assert not beat.is_alive()


def test_task_events_leave_in_one_batch(redis_url):
    app = Celery(broker=redis_url, set_as_current=False)
    with redis.Redis.from_url(redis_url) as client, client.pubsub() as events, app.connection() as connection:
        events.psubscribe("*celeryev*")
        assert events.get_message(timeout=WAIT_TIMEOUT_S)["type"] == "psubscribe"
        dispatcher = app.events.Dispatcher(
            connection, buffer_group=["task"], on_send_buffered=lambda: dispatcher.flush()
        )
        consumer = SimpleNamespace(event_dispatcher=dispatcher, timer=Timer())
        step = BatchedReports(consumer)
        step.start(consumer)
        for number in range(100):
            dispatcher.send("task-received", uuid=str(number))
        step.stop(consumer)
        message = json.loads(events.get_message(timeout=WAIT_TIMEOUT_S)["data"])
        assert len(json.loads(connection.default_channel.decode_body(message["body"], "base64"))) == 100
