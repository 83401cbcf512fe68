"""What one turn asks of the stores. A change that adds to it should be a decision, not an accident."""

import json
import re
from collections import Counter

import redis

from tests.support.scripts import draft, trigger
from tests.support.waiting import wait_until

NEXT_TRANSACTION = "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint AS id"
BACKGROUND = re.compile("PING|BRPOP|HELLO|AUTH|CLIENT|PUBSUB|ECHO")


def measure_turn(stack, client, conversation, text):
    """The routines that were called, the commits, and the wakeups and Redis commands other than Celery's own."""
    log = stack.folder / "postgres.log"
    with client.pubsub(ignore_subscribe_messages=True) as channel:
        channel.subscribe(f"errandry:events:{conversation}")
        wait_until(lambda: client.pubsub_numsub(f"errandry:events:{conversation}")[0][1])
        with client.monitor() as monitor:
            [before], start = stack.sql(NEXT_TRANSACTION), log.stat().st_size
            stack.send(conversation, text)
            next(message for message in channel.listen() if json.loads(message["data"])["type"] == "turn.completed")
            statements = re.findall(r"(?:statement|execute [^:]*): (.*)", log.read_bytes()[start:].decode())
            client.echo("the end")
            commands = []
            while (seen := monitor.next_command())["command"] != "ECHO the end":
                name, is_celerys = seen["command"].split()[0], re.search("celery|kombu", seen["command"])
                if (seen["client_type"] != "lua" or name == "LPUSH") and not is_celerys:
                    commands.append(name)
    [after] = stack.sql(NEXT_TRANSACTION)
    routines = [statement.removeprefix("SELECT ").partition("(")[0] for statement in statements]
    return routines, after["id"] - before["id"], Counter(name for name in commands if not BACKGROUND.match(name))


def test_a_turn_takes_four_statements_four_commits_two_wakeups_and_ten_redis_round_trips_at_most(new_stack):
    quiet = {"roles": {"tools": 0, "upkeep": 0}, "env": {"ERRANDRY_WORKERS__LEASE_S": "3600"}, "databases": None}
    with new_stack(**quiet) as stack, redis.Redis.from_url(stack.redis_url, socket_timeout=60) as client:
        for statement in ("SET log_statement = 'all'", "SET autovacuum = off"):
            stack.sql(f"ALTER SYSTEM {statement}")
        stack.sql("SELECT pg_reload_conf()")
        text, conversation = trigger(), stack.conversation("follow_up_email")
        stack.model.on(text, draft("Thanks", "word " * 200))
        # The first turns also open connections and fill caches, and a slow one is checked on. So take the minimum.
        routines, commits, commands = zip(
            *(measure_turn(stack, client, conversation, text) for _ in range(6)), strict=True
        )

    assert min(routines, key=len) == ["accept_message", "claim_turn", "end_attempt", "complete_turn"]
    assert min(commits) == 4
    fewest = min(commands, key=Counter.total)
    assert fewest.pop("LPUSH") == 2
    assert set(fewest) == {"EVALSHA", "SUBSCRIBE", "XRANGE", "UNSUBSCRIBE"}
    assert fewest.total() <= 10, commands
