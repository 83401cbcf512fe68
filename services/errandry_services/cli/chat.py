"""`errandry chat`."""

import sys
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfoNotFoundError

import click
import tzlocal

from errandry.client import Client
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean
from errandry.formats.zones import checked_zone, time_zone
from errandry_services.chat.dialogue import Dialogue
from errandry_services.chat.input import LineSource, Pipe, Terminal
from errandry_services.chat.screen import Screen
from errandry_services.cli.connection import ensure_running
from errandry_services.cli.zone_option import zone_option


@click.command("chat")
@click.argument("task", required=False)
@click.option("--user-name", "name", help="Your name, for the assistant to sign with.")
@click.option("--language", metavar="CODE", help="Your language, such as fr. By default, the one you write in.")
@zone_option
@click.option("--resume", metavar="ID", help="Resume this conversation.")
@click.option(
    "--attach",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Add this file to the first message. It may be repeated.",
)
@click.option(
    "--patience",
    type=click.FloatRange(min=0),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="From a pipe: give up on a model or a worker that is down for this long.",
)
def command(
    task: str | None,
    name: str | None,
    language: str | None,
    timezone: str | None,
    resume: str | None,
    attach: tuple[Path, ...],
    patience: float,
) -> None:
    """Talk to a task in the terminal, or through a pipe.

    With no TASK, it opens the assistant that has all the others, or else asks.

    Starts the system if none is running. From a pipe, each line is a message, and the line after a proposed tool
    call answers it: only "y" or "yes" runs the tool.
    """
    if resume and (task or name or language or timezone):
        raise click.UsageError("A resumed conversation keeps its task, name, language and time zone. Leave them out.")
    screen = Screen()
    with ensure_running() as address, Client(*address, retry_s=15) as client:
        lines = Terminal() if sys.stdin.isatty() else Pipe(screen)
        try:
            if resume:
                conversation = client.conversation(resume)
            else:
                user = {"name": name, "language": language, "timezone": timezone or _machine_zone()}
                task = task or _pick_task(client, screen, lines, language)
                conversation = client.create_conversation(task, user={k: v for k, v in user.items() if v})
            Dialogue(client, screen, lines, patience).run(conversation, attach)
        finally:
            screen.end_line()


def _pick_task(client: Client, screen: Screen, lines: LineSource, language: str | None) -> str:
    tasks = list(client.tasks(language=language))
    if not tasks:
        raise ErrandryError("no_tasks", "There is no task. Put one in the folder that ERRANDRY_TASKS_DIR names.")
    # An assistant over all the others does the picking itself.
    names = {task.name for task in tasks}
    if len(found := [task.name for task in tasks if names <= {task.name, *task.tasks}]) == 1:
        return found[0]
    width = max(len(task.name) for task in tasks)
    choices: dict[str, str] = {}
    for number, task in enumerate(tasks, 1):
        screen.line(f"{number:>2}. {task.name:<{width}}  {task.description}")
        choices |= dict.fromkeys((str(number), task.title.casefold(), task.name.casefold()), task.name)
    while (answer := lines.answer("Which task? ")) is not None:
        if answer.casefold() in choices:
            return choices[answer.casefold()]
        fix = did_you_mean(answer, [task.name for task in tasks]) or " Give a number or a name from the list."
        if not lines.interactive:
            raise ErrandryError("task_not_found", f"With no TASK, the first line must name one.{fix}")
        screen.notice(f"There is no such task.{fix}")
    raise ErrandryError("task_not_found", "No task was chosen. Name one: errandry chat TASK.")


def _machine_zone() -> str | None:
    """Its name, unless `TZ` sets the clock by a rule that has none, such as `CST-8`: then its offset."""
    now = datetime.now().astimezone()
    with suppress(ZoneInfoNotFoundError, ValueError):
        name = tzlocal.get_localzone_name()
        if name and now.astimezone(time_zone(name)).utcoffset() == now.utcoffset():
            return name
    with suppress(ValueError):
        return checked_zone(f"{now:%z}")
    return None
