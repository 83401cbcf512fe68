"""A loopback proxy that puts a server at a distance. It has a process of its own, so that no load delays it more."""

import asyncio
import os
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import urlsplit

import uvloop


@contextmanager
def at_a_distance(url, round_trip_ms):
    """Gives the URL by which the loopback server of `url` answers that much later."""
    port = urlsplit(url).port
    command = [sys.executable, "-m", "benchmarks.costs.delays", str(port), str(round_trip_ms)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as proxy:
        yield url.replace(f":{port}", f":{proxy.stdout.readline().strip()}")


async def _relay(reader, writer, delay_s):
    """Timers of one length fire in order, so the bytes keep theirs."""
    later = asyncio.get_running_loop().call_later
    try:
        while data := await reader.read(1 << 20):
            later(delay_s, lambda data=data: writer.is_closing() or writer.write(data))
    finally:
        later(delay_s, writer.close)


async def _serve(port, delay_s):
    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        both = _relay(from_client, to_server, delay_s), _relay(from_server, to_client, delay_s)
        await asyncio.gather(*both, return_exceptions=True)

    server = await asyncio.start_server(connect, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.to_thread(sys.stdin.read)
    os._exit(0)  # Connections may still be open, and have nothing to finish.


if __name__ == "__main__":
    uvloop.run(_serve(int(sys.argv[1]), float(sys.argv[2]) / 2000))
