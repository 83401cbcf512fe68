"""An inbox keeps one timer for many waits."""

import asyncio

from errandry.bus import Bus
from errandry_services.launcher.ports import free_port


async def test_each_wait_ends_at_its_own_time_whatever_the_last_one_was():
    loop, bus = asyncio.get_running_loop(), Bus(f"redis://127.0.0.1:{free_port()}")
    inbox = bus.inbox("channel")
    for earlier_s in (3600, 0.01):
        loop.call_soon(inbox.put, b"message")
        await inbox.wait(earlier_s)
        assert inbox.take() == [b"message"]
        started = loop.time()
        await inbox.wait(0.05)
        assert loop.time() - started >= 0.049
    await bus.close()
