"""Upkeep sends a wakeup again only if Redis has lost it."""

import redis

from errandry.bus import Bus, wakeups


async def test_a_lost_wakeup_is_sent_again_however_long_the_queue_is(redis_url):
    queued, lost = [{"role": "llm", "id": str(number)} for number in range(4500)], {"role": "llm", "id": "lost"}
    with redis.Redis.from_url(redis_url) as client:
        client.lpush("llm", *map(wakeups.envelope, queued))
        bus = Bus(redis_url)
        await bus.notify_unless_queued([lost, *queued[::500]])
        await bus.close()
        assert (client.llen("llm"), wakeups.subject(client.lindex("llm", 0))) == (4501, "lost")
