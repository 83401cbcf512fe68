"""`errandry chat`."""

import sys
from zoneinfo import ZoneInfoNotFoundError

import click
import tzlocal

from errandry.client import Client
from errandry.errors import ErrandryError
from errandry.faults import did_you_mean
from errandry_services.chat.dialogue import Dialogue
from errandry_services.chat.keyboards import Keyboard, Pipe, Terminal
from errandry_services.chat.screen import Screen
from errandry_services.cli.connection import ensure_running


@click.command("chat")
@click.argument("task", required=False)
@click.option("--user-name", "name", help="Your name, for the assistant to sign with.")
@click.option("--language", metavar="CODE", help="Your language, such as fr. By default, the one you write in.")
@click.option("--resume", metavar="ID", help="Go on with this conversation.")
@click.option(
    "--patience",
    type=click.FloatRange(min=0),
    default=15,
    show_default=True,
    metavar="SECONDS",
    help="From a pipe: give up on a model or a worker that is down for this long.",
)
def command(task: str | None, name: str | None, language: str | None, resume: str | None, patience: float) -> None:
    """Talk to a task in the terminal, or through a pipe.

    Starts the system if none is running. From a pipe, each line is a message, and the line after a proposed tool
    call answers it: only "y" or "yes" runs the tool.
    """
    if resume and (task or name or language):
        raise click.UsageError("A resumed conversation keeps its task, name and language. Leave them out.")
    screen = Screen()
    with ensure_running() as address, Client(*address, retry_s=15) as client:
        keyboard = Terminal() if sys.stdin.isatty() else Pipe(screen)
        try:
            if resume:
                conversation = client.conversation(resume)
            else:
                user = {"name": name, "language": language, "timezone": _timezone()}
                task = task or _pick_task(client, screen, keyboard, language)
                conversation = client.create_conversation(task, user={k: v for k, v in user.items() if v})
            Dialogue(client, screen, keyboard, patience).hold(conversation)
        finally:
            screen.end_line()


def _pick_task(client: Client, screen: Screen, keyboard: Keyboard, language: str | None) -> str:
    tasks = list(client.tasks(language=language))
    if not tasks:
        raise ErrandryError("no_tasks", "There is no task. Put one in the folder that ERRANDRY_TASKS_DIR names.")
    if len(tasks) == 1:
        return tasks[0].name
    width = max(len(task.name) for task in tasks)
    choices: dict[str, str] = {}
    for number, task in enumerate(tasks, 1):
        screen.line(f"{number:>2}. {task.name:<{width}}  {task.description}")
        choices |= dict.fromkeys((str(number), task.title.casefold(), task.name.casefold()), task.name)
    while (answer := keyboard.answer("Which task? ")) is not None:
        if answer.casefold() in choices:
            return choices[answer.casefold()]
        cure = did_you_mean(answer, [task.name for task in tasks]) or " Give a number or a name from the list."
        if not keyboard.attended:
            raise ErrandryError("task_not_found", f"With no TASK, the first line must name one.{cure}")
        screen.remark(f"There is no such task.{cure}")
    raise ErrandryError("task_not_found", "No task was chosen. Name one: errandry chat TASK.")


def _timezone() -> str | None:
    try:
        return tzlocal.get_localzone_name()
    except (ZoneInfoNotFoundError, ValueError):
        return None
