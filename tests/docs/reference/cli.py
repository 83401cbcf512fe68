"""docs/cli.md"""

import inspect

import click

from errandry_services.cli.main import main
from tests.docs.reference.markdown import document, sentences, table

INTRODUCTION = """
    Every command takes `--help`, and `errandry --version` prints the version. Commands find the running `errandry up`
    of their `ERRANDRY_HOME` by themselves. To reach another system, set `ERRANDRY_URL` and `ERRANDRY_API_KEY`; `keys`,
    `tenants`, `migrate`, `status` and `doctor` go to its stores instead, at `ERRANDRY_DATABASE_URL` and
    `ERRANDRY_REDIS_URL`. A failure exits with 1, and a wrong command line with 2.
"""


def commands(command=main, name="errandry", parent=None):
    """The context of each command and group, depth first."""
    context = click.Context(command, parent, info_name=name)
    yield context
    if isinstance(command, click.Group):
        for child in command.list_commands(context):
            yield from commands(command.get_command(context, child), child, context)


def name_of(context):
    return f"{name_of(context.parent)} {context.info_name}" if context.parent else context.info_name


def page():
    leaves = [context for context in commands() if not isinstance(context.command, click.Group)]
    index = [
        [f"[`{name_of(context)}`](#{name_of(context).replace(' ', '-')})", context.command.get_short_help_str(200)]
        for context in leaves
    ]
    sections = [part for context in leaves for part in _section(context)]
    return document("Commands", INTRODUCTION, table(["Command", "Does"], index), *sections)


def _section(context):
    command = context.command
    options = [_option(option, context) for option in command.params if isinstance(option, click.Option)]
    usage = [piece for piece in command.collect_usage_pieces(context) if options or piece != "[OPTIONS]"]
    yield f"## `{name_of(context)}`"
    yield f"```\n{' '.join([name_of(context), *usage])}\n```"
    yield inspect.cleandoc(command.help)
    if options:
        yield table(["Option", "Meaning"], options)


def _option(option, context):
    flags = option.get_help_record(context)[0].replace("INTEGER RANGE", "N").replace("FLOAT RANGE", "NUMBER")
    default = option.get_help_extra(context).get("default")
    return [f"`{flags}`", sentences(option.help, default and f"Default: `{default}`.")]
