"""Two hosts, of which one is cut off under load and later comes back: `python -m benchmarks.two_hosts`.

It needs Linux, root and `ip`. Each host is a network namespace with a gateway and a worker of every role. A third
holds the stores, the scripted model, the users and the bridge between them all, so the machine's own network is
not touched. The cut takes a host's cable out of the bridge: packets vanish, and nobody is told.
"""

import argparse
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import httpx

from errandry.runtime.roles import ROLES
from errandry.settings.limits import WorkerSettings
from errandry.testing import ScriptedModel
from errandry_services.launcher.ports import GATEWAY_PORT
from errandry_services.launcher.roles import errandry
from tests.support.roles import Role
from tests.support.stack import Stack
from tests.support.stores import private_postgres, private_redis
from tests.support.traffic import Traffic, echo
from tests.support.waiting import wait_until

HUB = "10.77.0.1"
HOSTS = {"a": "10.77.0.2", "b": "10.77.0.3"}
URLS = {host: f"http://{address}:{GATEWAY_PORT}" for host, address in HOSTS.items()}
USERS, TURN_S = 24, 1
LEASE_S = WorkerSettings().lease_s


def ip(namespace, command):
    subprocess.run(["ip", "-n", namespace, *command.split()], check=True)


def inside(namespace, *command):
    return ["ip", "netns", "exec", namespace, *command]


def build_network(hub, exits):
    """The hosts' own loopback stays down and 127.0.0.1 is routed to the hub, whose servers listen on nothing else."""
    for namespace in (hub, *(f"{hub}-{host}" for host in HOSTS)):
        subprocess.run(["ip", "netns", "add", namespace], check=True)
        exits.callback(subprocess.run, ["ip", "netns", "delete", namespace])
        subprocess.run(inside(namespace, "sh", "-c", "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"), check=True)
    ip(hub, "link set lo up")
    ip(hub, "link add switch address 02:00:00:00:00:01 up type bridge")
    ip(hub, f"address add {HUB}/24 dev switch")
    for host, address in HOSTS.items():
        ip(hub, f"link add cable-{host} master switch up type veth peer name eth0 netns {hub}-{host}")
        for command in (f"address add {address}/24 dev eth0", "link set eth0 up", f"route add 127.0.0.1 via {HUB}"):
            ip(f"{hub}-{host}", command)


def start_hosts(hub, stack):
    with next(stack.folder.rglob("pg_hba.conf")).open("a") as rules:
        rules.write(f"host all all {HUB}/24 scram-sha-256\n")
    stack.sql("SELECT pg_reload_conf()")
    for host, address in HOSTS.items():
        for role in ("gateway", *ROLES):
            command = errandry("worker", role) if role in ROLES else errandry(role, "--host", address)
            name = f"{role}-{host}"
            process = Role(name, inside(f"{hub}-{host}", *command), stack.env, stack.folder / f"{name}.log")
            stack.processes[role].append(process)
            process.start()


def is_ready(host):
    try:
        return httpx.get(f"{URLS[host]}/readyz", timeout=1, trust_env=False).is_success
    except httpx.TransportError:
        return False


def workers_of(stack, host):
    pids = [str(stack.processes[role][list(HOSTS).index(host)].pid) for role in ROLES]
    return stack.sql(
        "SELECT role, busy FROM workers WHERE alive_until > now() AND split_part(id, '-', 2) = ANY (%s)", pids
    )


def is_at_work(stack, host):
    busy = {worker["role"]: worker["busy"] for worker in workers_of(stack, host)}
    return len(busy) == len(ROLES) and busy["llm"] and busy["parser"]


def pace(traffic):
    traffic.wait_for_more(4 * USERS)
    waits = [end - sent_at for _, sent_at, end in traffic.answered[-4 * USERS :]]
    return f"an answer takes {statistics.median(waits):.2f} s"


def run(hub, stack):
    start_hosts(hub, stack)
    wait_until(lambda: all(is_ready(host) and len(workers_of(stack, host)) == len(ROLES) for host in HOSTS), "", 150)
    with Traffic(list(URLS.values()), stack.key, "follow_up_email", USERS) as traffic:
        print(f"{USERS} users, and a model that takes {TURN_S} s. Both hosts: {pace(traffic)}")
        wait_until(lambda: is_at_work(stack, "a"), "host a to hold turns")

        ip(hub, "link set cable-a nomaster")
        cut_at = time.monotonic()
        wait_until(lambda: not is_ready("a"), "the load balancer's probe to fail")
        traffic.gateways = [URLS["b"]]
        pause_s = wait_until(lambda: longest_pause(traffic, cut_at), "the takeover")
        print(f"Host a is cut off. The longest that a user waited for an answer: {pause_s:.1f} s")
        wait_until(lambda: not workers_of(stack, "a"), "host a's heartbeats to expire")
        print(f"Host b alone: {pace(traffic)}")

        ip(hub, "link set cable-a master switch")
        back_at = time.monotonic()
        wait_until(lambda: is_ready("a") and is_at_work(stack, "a"), "host a to work again")
        print(f"Host a is back after {back_at - cut_at:.0f} s, and at work {time.monotonic() - back_at:.1f} s later")
        traffic.gateways = list(URLS.values())
        print(f"Both hosts again: {pace(traffic)}")
    traffic.check(stack.database_url)
    assert all(process.alive for processes in stack.processes.values() for process in processes), stack.logs()
    [taken] = stack.sql("SELECT count(*) FROM turns WHERE lost_attempts > 0")
    assert taken["count"], "The cut hit no turn."
    print(f"Each of {len(traffic.answered):,} messages was answered once; {taken['count']} turns were taken over")


def longest_pause(traffic, cut_at):
    """False until every user has been answered a message that was sent after the cut host's claims had expired."""
    late = {text.rpartition(".")[0] for text, sent_at, _ in list(traffic.answered) if sent_at > cut_at + LEASE_S}
    return len(late) == USERS and max(end - sent_at for _, sent_at, end in list(traffic.answered) if end > cut_at)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.two_hosts", description=__doc__)
    parser.add_argument("--hub", help=argparse.SUPPRESS)
    hub = parser.parse_args().hub
    os.environ["PATH"] += os.pathsep + "/usr/sbin"
    if os.geteuid() != 0 or not shutil.which("ip"):
        raise SystemExit("This needs root on Linux, and iproute2.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as exits:
        folder = Path(exits.enter_context(tempfile.TemporaryDirectory()))
        if hub:
            model = exits.enter_context(ScriptedModel(echo(TURN_S), record=False))
            run(hub, exits.enter_context(Stack(folder, model, roles=dict.fromkeys(("gateway", *ROLES), 0))))
            return
        private_postgres(folder), private_redis(folder)  # Installs them if need be, while there is a network.
        build_network(hub := f"errandry-{os.getpid()}", exits)
        inner = Role("the run", inside(hub, sys.executable, "-u", "-m", __spec__.name, "--hub", hub), os.environ)
        inner.options = {"stdout": sys.stdout}
        exits.callback(inner.stop)
        inner.start()
        raise SystemExit(inner.wait())


if __name__ == "__main__":
    main()
