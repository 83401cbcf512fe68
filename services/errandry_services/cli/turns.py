"""`errandry turns`."""

from itertools import islice
from pathlib import Path

import click

from errandry.client import ApiError, Client, Conflict, NotFound
from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.resources import Turn
from errandry_services.cli.connection import deployed_settings, gateway_address
from errandry_services.cli.tables import print_table
from errandry_services.terminal import json_line, show

STATUSES = ("queued", "running", "completed", "failed", "cancelled")


@click.group("turns")
def command() -> None:
    """List, retry and cancel turns, and make eval cases of them."""


@command.command("list")
@click.option("--status", type=click.Choice(STATUSES), help="Only turns in this state.")
@click.option("--conversation", metavar="ID", help="Only this conversation's turns.")
@click.option("--rating", type=click.Choice(("up", "down")), help="Only turns with this feedback.")
@click.option("--limit", type=click.IntRange(min=1), default=50, show_default=True, help="How many to list.")
@click.option("--json", "as_json", is_flag=True, help="Print each turn as a line of JSON.")
def list_turns(status: str | None, conversation: str | None, rating: str | None, limit: int, as_json: bool) -> None:
    """List turns, newest first."""
    with Client(*gateway_address()) as client:
        turns = list(islice(client.turns(status=status, conversation_id=conversation, rating=rating), limit + 1))
    if as_json:
        for turn in turns[:limit]:
            click.echo(json_line(turn.model_dump()))
    elif turns:
        print_table(["turn", "created", "status", "result"], [_row(turn) for turn in turns[:limit]])
    if not turns:
        click.echo("No turns.", err=True)
    elif len(turns) > limit:
        click.echo("There are more: raise --limit.", err=True)


@command.command("retry")
@click.argument("ids", nargs=-1, metavar="[ID]...")
@click.option("--failed", is_flag=True, help="Every failed turn that has not been retried, oldest first.")
def retry(ids: tuple[str, ...], failed: bool) -> None:
    """Answer failed turns again. Exits with 1 if any is refused."""
    if bool(ids) == failed:
        raise click.UsageError("Give either the ids of turns, or --failed.")
    with Client(*gateway_address()) as client:
        if failed:
            # Oldest first: a turn cannot be retried once a later message of its conversation has been answered.
            turns = sorted(client.turns(status="failed"), key=lambda turn: (turn.created_at, turn.id))
            ids = tuple(turn.id for turn in turns if not turn.retried_by)
        refused = 0
        for turn_id in ids:
            try:
                click.echo(f"{turn_id} retried as {client.retry(turn_id).turn_id}")
            except (Conflict, NotFound) as error:
                refused += 1
                _refused(turn_id, error)
    click.echo(f"{len(ids) - refused} retried, {refused} refused.", err=True)
    if refused:
        raise SystemExit(1)


@command.command("cancel")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
def cancel(ids: tuple[str, ...]) -> None:
    """Stop queued or running turns. Exits with 1 if any is not found."""
    missing = False
    with Client(*gateway_address()) as client:
        for turn_id in ids:
            try:
                status = client.cancel(turn_id).status
            except NotFound as error:
                missing = True
                _refused(turn_id, error)
            else:
                click.echo(f"{turn_id} {status if status == 'cancelled' else f'had already {status}'}")
    if missing:
        raise SystemExit(1)


@command.command("case")
@click.argument("turn_id", metavar="ID")
@click.option("--append", is_flag=True, help="Add it to the task's cases, if `errandry eval` can then load them.")
@click.option("--task", metavar="TASK", help="With --append: the task's name or file. Default: the conversation's.")
@click.option(
    "--cases",
    "cases_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With --append: the file. Default: the task's own, in the `cases` folder beside it.",
)
def case(turn_id: str, append: bool, task: str | None, cases_path: Path | None) -> None:
    """Print a turn as a case for `errandry eval`, in YAML. Its `expect` says what happened: correct it."""
    from errandry.evaluation.case_yaml import as_yaml

    if (task or cases_path) and not append:
        raise click.UsageError("--task and --cases go with --append.")
    with Client(*gateway_address()) as client:
        made = client.turn_case(turn_id)
    if append:
        show(f"Added {made['id']} to {_append(made, task, cases_path)}. Now correct its `expect`.", err=True)
    else:
        click.echo(as_yaml(made), nl=False)


def _append(made: Json, wanted: str | None, cases_path: Path | None) -> Path:
    from errandry.evaluation.case_files import append_case
    from errandry.evaluation.suites import cases_beside
    from errandry.settings.root import bundled_tasks
    from errandry.tasks.loading import find_task
    from errandry_services.cli.evaluate_files import task_suites

    settings = deployed_settings()
    path, task = find_task(wanted or made["x-turn"].get("assistant") or made["x-turn"]["task"], settings.tasks_dir)
    if not cases_path and path.parent == bundled_tasks():
        raise ErrandryError("invalid_cases", "This task's cases are part of Errandry. Name a file of yours in --cases.")
    cases_path = cases_path or cases_beside(path, task.name_for_system) or path.parent / "cases" / f"{path.stem}.yaml"
    append_case(cases_path, made, lambda copy: task_suites(str(path), copy, settings))
    return cases_path


def _refused(turn_id: str, error: ApiError) -> None:
    show(f"{turn_id} refused ({error.code}): {error.detail}", err=True)


def _row(turn: Turn) -> list[str]:
    result = f"{turn.error.code}: {turn.error.detail}" if turn.error else turn.outcome or ""
    result += " (retried)" if turn.retried_by else ""
    return [turn.id, f"{turn.created_at.astimezone():%Y-%m-%d %H:%M:%S}", turn.status, result]
