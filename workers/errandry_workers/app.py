"""The Celery app. A message is only a wakeup with an id; Postgres decides whether there is work under that id."""

from typing import Any
from urllib.parse import quote

from celery import Celery
from celery.loaders.app import AppLoader
from kombu.connection import Connection
from kombu.transport import TRANSPORT_ALIASES

from errandry.settings import Settings
from errandry.settings.redis_url import RedisAddress, read_redis_url

TRANSPORT_ALIASES["sentinel"] = f"{__package__}.sentinel:Transport"


class _Loader(AppLoader):  # type: ignore[misc]
    def read_configuration(self, env: str = "") -> None:
        """Ignores CELERY_CONFIG_MODULE."""


class _Connection(Connection):
    def info(self) -> dict[str, Any]:
        """A worker reports this to Flower, and Celery removes only the first of the passwords in it."""
        return {**super().info(), "alternates": [], "transport_options": {}, "ssl": bool(self.ssl)}  # type: ignore[no-untyped-call]


class _App(Celery):  # type: ignore[misc]
    """Celery prefers its variables, such as CELERY_BROKER_URL, to any setting. Here they are another program's.

    They stay in the environment, where a tool may need them.
    """

    backend_cls = "disabled"

    def __init__(self, broker_url: str) -> None:
        super().__init__("errandry", set_as_current=False, loader=_Loader, fixups=[])
        self._own_url = broker_url

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_read(self._own_url, **options)

    def connection_for_write(self, url: str | None = None, **options: Any) -> Any:
        return super().connection_for_write(self._own_url, **options)


def make_app(settings: Settings) -> Any:
    address = read_redis_url(settings.required("redis_url"))
    sentinel = {"master_name": address.primary_name, "sentinel_kwargs": address.sentinel_options()}
    app = _App(_broker_url(address))
    app.conf.update(
        broker_use_ssl=address.tls,
        accept_content=["json"],
        task_ignore_result=True,
        # Without ack emulation nothing is ever delivered twice, so a late ack does one thing only: a worker whose
        # slots are full leaves the queue to the others.
        task_acks_late=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_rate_limits=True,
        worker_send_task_events=True,
        worker_redirect_stdouts=False,
        worker_consumer=f"{__package__}.consumer:Consumer",
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        broker_transport_options={
            "ack_emulation": False,
            "priority_steps": [0],
            "socket_timeout": 5,
            "socket_connect_timeout": 2,
            "socket_keepalive": True,
            "health_check_interval": 5,
            **address.options,
            **(sentinel if address.primary_name else {}),
        },
    )
    app.amqp.Connection = _Connection
    app.events.dispatcher_cls = f"{__package__}.consumer:Dispatcher"
    return app


def _broker_url(address: RedisAddress) -> str:
    login = ":".join(quote(address.login.get(part, ""), safe="") for part in ("username", "password"))
    if address.path:
        return f"redis+socket://{login}@{quote(address.path)}?virtual_host={address.db}"
    scheme = "sentinel" if address.primary_name else "redis"
    hosts = [f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host, port in address.hosts]
    return ";".join(f"{scheme}://{login}@{host}/{address.db}" for host in hosts)
