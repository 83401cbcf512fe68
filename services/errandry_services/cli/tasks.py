"""`errandry tasks`: write, check and publish task files."""

import json
import shlex
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

import click

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import listing
from errandry.settings import load_settings
from errandry.tasks.checks import find_warnings
from errandry.tasks.documents.reading import YAML_SUFFIXES
from errandry.tasks.loading import SUFFIXES, TaskFiles, base_notice, find_task
from errandry.tasks.schema import task_schema
from errandry.tasks.trees.mermaid import mermaid
from errandry.tools.files import declared_specs, read_folder
from errandry_services.cli.connection import deployed_settings, gateway_address
from errandry_services.cli.tables import print_table
from errandry_services.cli.task_paths import PATHS, exit_on_problems, files_in
from errandry_services.cli.task_references import KnownNames
from errandry_services.cli.tasks_push import push
from errandry_services.cli.tasks_render import render
from errandry_services.terminal import show


@click.group()
def command() -> None:
    """Write, check and publish task files."""


command.add_command(push)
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
    click.echo(f"Wrote {path}. Edit it, then check it with `errandry tasks check {shlex.quote(str(path))}`.")


@command.command()
@click.argument("paths", nargs=-1, type=PATHS)
def check(paths: Sequence[Path]) -> None:
    """Check task files or folders, by default the tasks folder.

    It needs no server and runs no tool's code. It exits with 1 on any error.
    """
    from errandry.tools.toolbox import ENTRY_POINTS

    settings, given = deployed_settings(), load_settings()
    found, problems = files_in(paths or [settings.tasks_dir])
    files, errors = TaskFiles(found, settings.tasks_dir).load()
    problems += [error.detail for error in errors.values()]
    # The tools, models and tasks of a gateway elsewhere are not known here. It checks them when a task is pushed.
    is_remote = bool(paths and given.url) and "tasks_dir" not in given.model_fields_set
    tasks = [each.task for each in files.values() if not each.task.is_base]
    has_packages = bool(metadata.entry_points(group=ENTRY_POINTS))
    known = {}
    for folder in sorted({path.parent for path in files}):
        tools, broken = read_folder(folder / "tools")
        problems += broken
        declared = [*(tool.name for tool in tools.values()), *(spec.name for spec in declared_specs(settings))]
        known[folder] = KnownNames({folder, settings.tasks_dir}, settings, declared, tasks, has_packages)
    for path, resolved in files.items():
        task = resolved.task
        if warnings := [*find_warnings(task), *known[path.parent].warnings(task)]:
            show(listing(resolved.report(warnings, "warning: ")))
        if missing := [] if is_remote else list(known[path.parent].missing(task)):
            problems.append(listing(resolved.report(missing)))
        elif task.is_base:
            show(f"{path}: ok ({base_notice(task)})")
        else:
            show(f"{path}: ok ({task.name_for_system}, version {task.version})")
    exit_on_problems(problems)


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
