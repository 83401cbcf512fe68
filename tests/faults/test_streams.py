"""A reader that resumes from its last id misses nothing and sees nothing twice."""

import socket
from contextlib import ExitStack, contextmanager

import httpx
import pytest
import redis

from errandry.bus.keys import LOG_TTL_S
from errandry.runtime.roles import ROLES
from errandry.testing import Gate, Refusal, Reply
from tests.faults.talks import Talk, api_of, check_stream, refusal, shown, until_shown
from tests.support.api import EventStream
from tests.support.nginx import nginx
from tests.support.waiting import WAIT_TIMEOUT_S, wait_until


def resume_from_every_cursor(pair, talk, frames):
    """Each later stored event comes once, and so does each later delta of the attempt that is still running."""
    running = frames[-1].data.get("stream")
    for number, frame in enumerate(frames[:-1]):
        expected = [later.data for later in frames[number + 1 :] if later.data.get("stream", running) == running]
        with pair.gateways[number % 2].events(talk.id, last_event_id=frame.id) as stream:
            assert [got.data for got in stream.until(lambda got: got.data == frames[-1].data)] == expected


def test_every_cursor_resumes_across_a_reset_an_emptied_redis_and_the_end(pair):
    gates = [Gate() for _ in range(6)]
    first, second = Reply("Dear", gates[0], " te", gates[1], cut=True), ["Hi", gates[2], " to", gates[3], " you"]
    talk = Talk(pair, first, Refusal(503), Reply(*second, gates[4], " all", gates[5]))
    with pair.events(talk.id) as stream:
        talk.send()
        for gate, text in zip(gates, ["Dear", "Dear te", "Hi", "Hi to", "Hi to you", "Hi to you all"], strict=True):
            until_shown(stream, text)
            resume_from_every_cursor(pair, talk, stream.frames)
            if text == "Hi to":
                pair.restart_redis()
            gate.open()
        stream.until_end()
    check_stream(stream.frames)
    resume_from_every_cursor(pair, talk, stream.frames)
    assert talk.rule.count == 3


def test_a_late_reader_gets_everything_from_its_cursor_and_the_header_counts_first(pair):
    talk = Talk(pair, "One", "Two")
    first = pair.send(talk.id, talk.text)
    pair.wait_turn(first["turn_id"])
    second = pair.send(talk.id, "More")
    pair.wait_turn(second["turn_id"])
    with pair.events(talk.id, first["cursor"]) as stream:
        assert [frame.data for frame in stream.until_end(second["turn_id"])] == talk.stored()
    with pair.events(talk.id, first["cursor"], last_event_id=second["cursor"]) as stream:
        assert [frame.data for frame in stream.until_end()] == talk.stored()[3:]
    for cursor in ("nonsense", second["cursor"] + "999", pair.get(Talk(pair, "").path)["cursor"]):
        assert refusal(pair.http.get(f"{talk.path}/events", params={"after": cursor})) == (400, "bad_cursor")


def test_the_turn_goes_on_when_one_tab_closes_and_another_opens(pair):
    gate = Gate()
    talk = Talk(pair, Reply("Dear", gate, " team")).send()
    with pair.events(talk.id) as closed:
        until_shown(closed, "Dear")
    with pair.gateways[1].events(talk.id) as opened:
        until_shown(opened, "Dear")
        gate.open()
        opened.until_end()
    check_stream(opened.frames)
    assert talk.end()["message"] == "Dear team"


def test_streams_hold_no_database_connection(pair):
    gate = Gate()
    talk = Talk(pair, Reply("Hello", gate))
    with ExitStack() as exits:
        streams = [exits.enter_context(pair.events(talk.id)) for _ in range(60)]
        talk.send()
        for stream in streams:
            until_shown(stream, "Hello")
        gate.open()
        assert talk.end()["message"] == "Hello"
        assert {stream.until_end()[-1].event for stream in streams} == {"turn.completed"}


def write_drafts(pair, talk, count):
    for version in range(count):
        pair.post(f"{talk.path}/drafts", {"base_version": version, "text": "x" * 100_000})


def test_a_reader_that_does_not_read_holds_up_nobody_and_later_misses_nothing(pair):
    talk = Talk(pair, "Hello")
    with pair.events(talk.id) as idle:
        write_drafts(pair, talk, 100)
        with pair.events(talk.id, pair.get(talk.path)["cursor"]) as lively:
            pair.post(f"{talk.path}/drafts", {"base_version": 100, "text": "Short"})
            talk.send()
            assert lively.until_end()[-1].event == "turn.completed"
        idle.until_end()
    check_stream(idle.frames)
    [page] = pair.sql("SELECT length(events_after('default', %s, 0, 200)::text) AS size", talk.id)
    assert page["size"] < 1_200_000


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="only Linux drops such a reader")
def test_a_reader_that_never_reads_is_dropped(pair):
    talk, gateway = Talk(pair, "Hello"), pair.start("gateway", env={"ERRANDRY_LIMITS__OPEN_STREAMS": "1"})

    def has_room():
        with api.http.stream("GET", f"{talk.path}/events") as response:
            return response.is_success

    with api_of(pair, gateway) as api, api.events(talk.id):
        write_drafts(pair, talk, 100)
        assert not has_room()
        wait_until(has_room, timeout_s=2 * WAIT_TIMEOUT_S)
    gateway.kill()


@contextmanager
def behind_nginx(pair, talk, folder):
    """As a browser's EventSource reads, through an nginx that has its default buffering and compresses all it may."""
    token = pair.post(f"{talk.path}/tokens", {"access": "read"})["token"]
    with nginx(folder, f"gzip on; location / {{ proxy_pass {pair.url}; }}") as proxy:
        url = f"{proxy}{talk.path}/events"
        assert httpx.get(url, params={"token": pair.key}, trust_env=False).status_code == 401
        with httpx.stream("GET", url, params={"token": token}, timeout=WAIT_TIMEOUT_S, trust_env=False) as response:
            yield response


def test_nginx_holds_no_delta_back(pair, tmp_path):
    gate = Gate()
    talk = Talk(pair, Reply("Dear", gate, " team"))
    with behind_nginx(pair, talk, tmp_path) as response:
        stream = EventStream(response)
        talk.send()
        until_shown(stream, "Dear")
        gate.open()
        stream.until_end()
    assert shown(stream.frames) == "Dear team"


@pytest.mark.slow
def test_a_quiet_stream_has_heartbeats(pair, tmp_path):
    with behind_nginx(pair, Talk(pair, "Hello"), tmp_path) as response:
        chunks = response.iter_bytes()
        assert [next(chunks) for _ in range(2)] == [b": ping\n\n"] * 2


def test_text_in_redis_expires_and_is_deleted_when_its_turn_ends(pair):
    gate = Gate()
    talks = [Talk(pair, Reply("Hello", gate, **ending)) for ending in ({}, {"finish": "length"}, {})]
    with redis.Redis.from_url(pair.redis_url, decode_responses=True) as client:

        def logs():
            return [key for talk in talks for key in client.keys(f"*{talk.id}*")]

        for talk in talks:
            talk.send()
        wait_until(lambda: len(logs()) == 6)
        assert all(0 < client.ttl(key) <= LOG_TTL_S for key in logs())
        pair.post(f"/v1/turns/{talks[2].turn_id}/cancel")
        gate.open()
        wait_until(lambda: not logs())
        lasting = [key for key in client.scan_iter() if client.ttl(key) == -1]
    assert [key for key in lasting if key not in ROLES and not key.startswith("_kombu.binding")] == []
