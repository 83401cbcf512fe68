"""`errandry tasks`: write, check and publish task files."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import click

from errandry.documents import YAML_SUFFIXES, Document
from errandry.errors import ErrandryError
from errandry.faults import listing
from errandry.settings import load_settings
from errandry.tasks.checks import find_warnings
from errandry.tasks.loading import SUFFIXES, find_task, name_clashes, read_task, task_files
from errandry.tasks.model import Task
from errandry.tasks.references import Neighbours
from errandry.tasks.schema import task_schema
from errandry.tools.files import read_folder
from errandry.trees.mermaid import mermaid
from errandry_services.cli.connection import deployed_settings, gateway_address
from errandry_services.cli.tables import print_table
from errandry_services.cli.tasks_render import render
from errandry_services.terminal import show

PATHS = click.Path(path_type=Path, readable=False)


@click.group()
def command() -> None:
    """Write, check and publish task files."""


command.add_command(render)


@command.command()
@click.argument("name")
def new(name: str) -> None:
    """Start a task file.

    NAME is a task's name, or the path of a .json or .yaml file. A name goes to the tasks folder if one is set,
    else to the current folder.
    """
    from errandry.tasks.starter import starter_file

    path = Path(name)
    if path.suffix.lower() not in SUFFIXES:
        path = Path(f"{name}.json")
        if len(path.parts) == 1 and "tasks_dir" in (settings := load_settings()).model_fields_set:
            path = settings.tasks_dir / path
    if path.name.startswith((".", "~")):
        raise click.UsageError("A file whose name begins with . or ~ is never loaded. Choose another name.")
    text = starter_file(path.stem, as_yaml=path.suffix.lower() in YAML_SUFFIXES)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise ErrandryError("unwritable_file", f"{path}: {error.strerror}. Choose another name or folder.") from None
    click.echo(f"Wrote {path}. Edit it, then check it with `errandry tasks check`.")


@command.command()
@click.argument("paths", nargs=-1, type=PATHS)
def check(paths: Sequence[Path]) -> None:
    """Check task files or folders, by default the tasks folder.

    It needs no server and runs no tool's code. It exits with 1 on a fault, but not on a warning.
    """
    files, errors = _read(paths or [deployed_settings().tasks_dir])
    folders = {folder: _neighbours(folder) for folder in sorted({path.parent for path in files})}
    for path, (task, document) in files.items():
        if warnings := [*document.warnings, *find_warnings(task), *folders[path.parent].warnings(task)]:
            show(listing(document.report(warnings, "warning: ")))
        show(f"{path}: ok ({task.name_for_system}, version {task.version})")
    _refuse(errors)


@command.command()
@click.argument("paths", nargs=-1, required=True, type=PATHS)
def push(paths: Sequence[Path]) -> None:
    """Create or update tasks on the gateway, from files or folders. If one has a fault, none is sent."""
    from errandry.client import Client
    from errandry.client.link import route

    files, errors = _read(paths)
    _refuse(errors)
    with Client(*gateway_address()) as client:
        for path, (task, _) in files.items():
            stored = client.request("PUT", route("/v1/tasks/{}", task.name_for_system), task.document)
            for warning in stored["warnings"]:
                show(f"{path}: warning: {warning}")
            show(f"{path}: pushed ({stored['name']}, version {stored['version']})")


@command.command("list")
@click.option("--language", metavar="CODE", help="The language of the titles.")
def list_tasks(language: str | None) -> None:
    """List the tasks that the gateway serves: name, version and title."""
    from errandry.client import Client

    with Client(*gateway_address()) as client:
        tasks = list(client.tasks(language=language))
    rows = [(task.name, task.version, task.title) for task in tasks]
    print_table(("name", "version", "title"), rows)


@command.command()
@click.argument("task")
def graph(task: str) -> None:
    """Draw a task's tree as a Mermaid flowchart. TASK is a file, or a name in the tasks folder."""
    path, found = find_task(task, deployed_settings().tasks_dir)
    if found.tree is None:
        raise ErrandryError("no_tree", f"{path} has no `tree` to draw. Try `errandry tasks render`.")
    show(mermaid(found.tree))


@command.command()
def schema() -> None:
    """Print the JSON Schema of a task file, for editors."""
    click.echo(json.dumps(task_schema(), indent=2))


def _read(paths: Sequence[Path]) -> tuple[dict[Path, tuple[Task, Document]], dict[Path, ErrandryError]]:
    files: dict[Path, tuple[Task, Document]] = {}
    errors: dict[Path, ErrandryError] = {}
    for given in paths:
        found = task_files(given) if os.path.isdir(given) else [given]  # noqa: PTH112 (it never raises)
        if not found:
            errors[given] = ErrandryError("no_tasks", f"{given} holds no .json or .yaml file. Check the path.")
        for path in found:
            try:
                files[path] = read_task(path)
            except ErrandryError as error:
                errors[path] = error
    errors |= name_clashes({path: task for path, (task, _) in files.items()})
    return {path: file for path, file in files.items() if path not in errors}, errors


def _neighbours(folder: Path) -> Neighbours:
    tools, problems = read_folder(folder / "tools")
    for problem in problems:
        show(f"warning: {problem}")
    return Neighbours(folder, [tool.name for tool in tools.values()])


def _refuse(errors: dict[Path, ErrandryError]) -> None:
    for error in errors.values():
        show(error.detail, err=True)
    if errors:
        raise SystemExit(1)
