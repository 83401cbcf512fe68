"""A container's health check: `python -m errandry_services.launcher.health ROLE`.

It succeeds if a worker of that role on this host answers through the broker.
"""

import glob
import socket

import click
from kombu.exceptions import OperationalError
from redis import RedisError

from errandry.errors import ErrandryError
from errandry.runtime.roles import ROLES
from errandry.settings import load_settings
from errandry_workers.app import make_app


@click.command()
@click.argument("role", type=click.Choice(ROLES))
def main(role: str) -> None:
    ours = f"{role}-*@{glob.escape(socket.gethostname())}"
    try:
        answers = make_app(load_settings()).control.inspect(pattern=ours, matcher="glob", timeout=3, limit=1).ping()
    except ErrandryError as error:
        raise click.ClickException(error.detail) from None
    except (OperationalError, RedisError):  # Their messages may quote the password.
        raise click.ClickException("Redis does not answer. Run `errandry doctor`.") from None
    if not answers:
        raise click.ClickException(f"No {role} worker on this host answered.")


if __name__ == "__main__":
    main()
