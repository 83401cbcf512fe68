"""The root command. A subcommand's module is imported only when it is used, so each starts quickly."""

import atexit
import gc
from importlib import import_module

import click

from errandry import __version__
from errandry.errors import ErrandryError
from errandry.formats.passwords import without_passwords
from errandry_services.terminal import printable

COMMANDS = {
    "up": "up",
    "chat": "chat",
    "tasks": "tasks",
    "tools": "tools",
    "knowledge": "knowledge",
    "eval": "evaluate",
    "batch": "batch",
    "conversations": "conversations",
    "turns": "turns",
    "keys": "keys",
    "tenants": "tenants",
    "status": "status",
    "doctor": "doctor",
    "gateway": "gateway",
    "worker": "worker",
    "flower": "flower",
    "migrate": "migrate",
    "scripted-model": "scripted_model",
}
"""Each subcommand, and the module of this package that defines it as `command`."""


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__package__}.{COMMANDS[cmd_name]}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except ErrandryError as error:
            raise click.ClickException(printable(without_passwords(error.detail))) from None


@click.group(cls=Commands, name="errandry")
@click.version_option(__version__)
def main() -> None:
    """A self-hosted backend for task-centric assistants."""
    # The interpreter's last garbage collection would add a quarter to the time of a short command.
    atexit.register(gc.freeze)
