"""The bus and Celery reach the same Redis, whatever the URL's form and whatever else the environment holds."""

import os
import tempfile
from types import SimpleNamespace

import pytest
import redis

from errandry.bus import Bus
from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry_services.launcher.child import Child
from errandry_services.launcher.ports import free_port, listening
from errandry_workers.app import make_app
from tests.support.certificates import self_signed
from tests.support.stores import private_redis


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port, tls = tmp_path_factory.mktemp("redis"), free_port(), free_port()
    self_signed(folder, "server")
    with tempfile.TemporaryDirectory() as short:  # A socket's path may have about 100 characters.
        options = f"--bind 127.0.0.1 --port {port} --tls-port {tls} --unixsocket {short}/redis.sock --requirepass a/b;c"
        options += " --tls-cert-file server.crt --tls-key-file server.key --tls-auth-clients no"
        command = [private_redis(folder).binary, *options.split()]
        child = Child("redis", command, {"PATH": os.defpath}, folder / "redis.log", options={"cwd": folder})
        child.start()
        try:
            child.await_ready(lambda: listening(port) and listening(tls))
            with redis.Redis(port=port, host="127.0.0.1", password="a/b;c", db=3) as client:
                names = {"tcp": f"127.0.0.1:{port}", "tls": f"127.0.0.1:{tls}", "socket": f"{short}/redis.sock"}
                yield SimpleNamespace(client=client, names=names | {"login": ":a%2Fb;c", "folder": folder})
        finally:
            child.kill()


@pytest.mark.parametrize(
    "form",
    [
        "redis://{login}@{tcp}?db=3",
        "redis://{login}@{tcp}/0?db=3&socket_timeout=10&socket_connect_timeout=2.5&client_name=ours",
        "redis://{tcp}/3?password=a%2Fb%3Bc&protocol=3&decode_responses=True&max_connections=1&retry_on_timeout=yes",
        "rediss://{login}@{tls}/3?ssl_cert_reqs=CERT_NONE",
        "rediss://{login}@{tls}/3?ssl_cert_reqs=none",
        "rediss://{login}@{tls}/3?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={folder}/server.crt&ssl_min_version=772",
        "unix://{login}@{socket}?socket_timeout=10&db=3",
    ],
)
async def test_a_wakeup_reaches_celery(server, form, monkeypatch):
    for name in ("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"):
        monkeypatch.setenv(f"CELERY_{name}", f"redis://127.0.0.1:{free_port()}")
    for name in ("CELERY_CONFIG_MODULE", "CELERY_LOADER", "DJANGO_SETTINGS_MODULE"):
        monkeypatch.setenv(name, "another_program.settings")
    url = form.format(**server.names)
    bus, app = Bus(url), make_app(Settings(redis_url=url))
    for _ in range(3):
        bus.notify({"role": "llm", "id": form})
    await bus.close()
    assert server.client.llen("llm") == 3
    for connect in (app.connection, app.connection_for_read, app.connection_for_write):
        with connect() as connection:
            assert connection.channel().basic_get("llm", no_ack=True).decode()[0] == [form]
    assert type(app.backend).__name__ == "DisabledBackend"


async def test_the_script_declares_every_key_that_it_uses(server):
    bus = Bus("redis://{login}@{tcp}/4".format(**server.names))
    await bus.probe()
    with server.client.monitor() as monitor:
        bus.log("the-log", "channel").append(b"text")
        bus.notify({"role": "tools", "id": "1"})
        bus.delete("the-old-log")
        await bus.close()
        call = next(seen["command"].split() for seen in monitor.listen() if seen["command"].startswith("EVALSHA"))
    assert set(call[3 : 3 + int(call[2])]) == {"the-log", "tools", "the-old-log"}


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("amqp://:hunter2@host", "must read like redis://"),
        ("redis://:hunter2@host/zero", "must read like redis://"),
        ("redis://:hunter2@one,two/0", "must read like redis://"),
        ("redis://:hunter2@host?db=-1", "has a wrong db"),
        ("redis://:hunter2@host?socket_timeout=soon", "has a wrong socket_timeout. Give a number of seconds"),
        ("redis://host?hunter2=1", "has an unknown option. The options are: client_name, db"),
        ("redis://:hunter2@host?ssl_cert_reqs=none", "Begin it with rediss"),
        ("rediss://:hunter2@host?ssl_cert_reqs=maybe", "Give required, optional or none"),
        ("redis://host?sentinel_password=hunter2", "names no sentinel"),
        ("redis+sentinel://:hunter2@one,two", "HOST:PORT/NAME/0"),
        ("redis+sentinel://:hunter2/x@one,two/name", "Percent-encode"),
        ("redis+sentinel://:hunter2@one:port,two/name", "HOST:PORT/NAME/0"),
    ],
)
def test_a_wrong_url_is_refused_with_its_cure(url, cure):
    with pytest.raises(ErrandryError, match=cure) as refused:
        Settings(redis_url=url).required("redis_url")
    assert "hunter2" not in refused.value.detail
