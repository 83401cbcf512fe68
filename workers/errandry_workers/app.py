"""The Celery app. A message is only a wakeup with an id; Postgres decides whether there is work under that id."""

from typing import Any

from celery import Celery

from errandry.settings import Settings


def make_app(settings: Settings) -> Any:
    app = Celery("errandry", set_as_current=False)
    app.conf.update(
        broker_url=_broker_url(settings.required("redis_url")),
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
        },
    )
    return app


def _broker_url(url: str) -> str:
    """Adapts a redis-py URL for kombu, which, unlike redis-py, checks certificates only if told to."""
    if url.startswith("rediss://") and "ssl_cert_reqs=" not in url:
        return f"{url}{'&' if '?' in url else '?'}ssl_cert_reqs=required"
    return (
        url.replace("unix://", "redis+socket://", 1).replace("?db=", "?virtual_host=")
        if url.startswith("unix")
        else url
    )
