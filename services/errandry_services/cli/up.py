"""`errandry up`."""

import os
import signal
from functools import partial

import click

from errandry.settings import Settings, load_settings
from errandry.tasks.loading import load_folder
from errandry_services.launcher.home import Home, RunRecord
from errandry_services.launcher.ports import GATEWAY_PORT
from errandry_services.launcher.roles import FLOWER_USER
from errandry_services.launcher.supervisor import Supervisor
from errandry_services.launcher.system import running_system
from errandry_services.terminal import show

say = partial(show, err=True)


@click.command("up")
@click.option(
    "--port",
    type=click.IntRange(1, 65535),
    help=f"The gateway's port. Default: {GATEWAY_PORT} if it is free, else another.",
)
def command(port: int | None) -> None:
    """Run the whole system, until Ctrl-C.

    Postgres, Redis and a small model are started too, unless the settings name others.
    """
    settings = load_settings()
    home = Home(settings.home)
    for error in load_folder(settings.tasks_dir)[1].values():
        say(f"This task is left out until it is fixed: {error.detail}")
    _stop_on_signals()
    try:
        say(f"Starting Errandry in {home.path}")
        with running_system(settings, home, port) as system:
            click.echo(_banner(settings, home, system.run))
            Supervisor(system.children, say).run_forever(system.later)
    except KeyboardInterrupt:
        pass


def _stop_on_signals() -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Ignored under nohup.
        numbers.append(signal.SIGHUP)

    def stop(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_IGN)
        # A second Ctrl-C leaves at once, and the watchdogs end the children.
        signal.signal(signal.SIGINT, lambda *_: os._exit(130))
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, stop)


def _banner(settings: Settings, home: Home, run: RunRecord) -> str:
    """Generated secrets are shown. Those that the user set are not, as this output often ends up in a log."""
    key = "$ERRANDRY_API_KEY" if settings.api_key else run.api_key
    password = "$ERRANDRY_FLOWER_PASSWORD" if settings.flower_password else run.flower_password
    if run.local_profile:
        model = (
            f"{settings.local_model}, on this machine.\n"
            "            The built-in model is small, and it makes mistakes. For a strong one, set\n"
            "            ERRANDRY_LLM_BASE_URL, ERRANDRY_LLM_MODEL and ERRANDRY_LLM_API_KEY."
        )
    else:
        model = settings.profile(None).model
    if home.awaits_embeddings:
        model += "\n            The first search or assistant downloads an embedding model and its server (0.4 GB)."
    return f"""
Errandry is ready.

  Gateway   {run.url}
  Console   {run.url}/console
  API docs  {run.url}/docs
  API key   {key}
  Flower    {run.flower_url}  (user {FLOWER_USER}, password {password})
  Model     {model}
  Tasks     {settings.tasks_dir.absolute()}
  Logs      {home.logs}

Run `errandry chat` in another terminal, or:

  curl -H "Authorization: Bearer {key}" {run.url}/v1/tasks

Ctrl-C stops everything."""
