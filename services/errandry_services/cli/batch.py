"""`errandry batch`."""

import asyncio
import io
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import click

from errandry.client import AsyncClient
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean
from errandry.tasks.model import Task
from errandry_services.batch.journal import open_journal
from errandry_services.batch.openings import known_columns, openings
from errandry_services.batch.report import Report
from errandry_services.batch.results import write_results
from errandry_services.batch.rows import is_json_lines, read_table
from errandry_services.batch.run import BatchRun
from errandry_services.cli.connection import gateway_address

RETRY_S = 120
"""Longer than the window of a rate limit, so that a rate limit slows a batch down and does not stop it."""


def _encoding(_context: click.Context, _option: click.Parameter, name: str | None) -> str | None:
    try:
        return name and io.TextIOWrapper(io.BytesIO(), name).encoding
    except LookupError:
        raise click.BadParameter("write a name such as cp1252, cp932 or mac-roman.") from None


@click.command("batch")
@click.argument("task")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The results, as .csv or .jsonl. By default NAME.results.csv or NAME.results.jsonl, beside FILE.",
)
@click.option(
    "--concurrency", type=click.IntRange(1, 500), default=8, show_default=True, help="Rows under way at once."
)
@click.option(
    "--encoding", metavar="NAME", callback=_encoding, help="FILE's encoding, such as cp1250. By default it is detected."
)
@click.option("--approve", metavar="TOOL", multiple=True, help="Consent to every call of this tool. May be repeated.")
@click.option("--restart", is_flag=True, help="Forget earlier runs, and do every row again.")
def command(
    task: str,
    file: Path,
    output: Path | None,
    concurrency: int,
    encoding: str | None,
    approve: tuple[str, ...],
    restart: bool,
) -> None:
    """Run a task on each row of a CSV or JSON Lines file.

    Run it again to resume. Exits with 1 unless every row has its draft.
    """
    output = output or file.with_name(f"{file.stem}.results.{'jsonl' if is_json_lines(file) else 'csv'}")
    if output.suffix.lower() not in (".csv", ".jsonl"):
        raise click.UsageError("--output must end in .csv or .jsonl.")
    if output.resolve() == file.resolve():
        raise click.UsageError("--output is the input file. Name another.")
    try:
        complete = asyncio.run(_run(task, file, encoding, output, concurrency, approve, restart))
    except OSError as error:
        raise ErrandryError("unwritable_file", f"Cannot write {output}: {error.strerror}. Change --output.") from None
    if not complete:
        raise SystemExit(1)


async def _run(
    name: str, file: Path, encoding: str | None, output: Path, concurrency: int, tools: Collection[str], restart: bool
) -> bool:
    report = Report()
    async with AsyncClient(*gateway_address(), retry_s=RETRY_S) as client:
        task = await client.task(name)
        for tool in set(tools) - set(task.tools):
            fix = did_you_mean(tool, task.tools) or " Leave it out of --approve."
            raise ErrandryError("unknown_tool", f"The task {name} has no tool {tool}.{fix}")
        table = read_table(file, known_columns(task), encoding)
        report.table(table)
        if not (await client.status()).ready:
            report.waiting("The system is not ready: see `errandry doctor`.")
        work = list(openings(task, table.rows))
        with open_journal(output, task.version, restart) as journal:
            left = [opening for opening in work if not journal.result(opening).final]
            if done := len(work) - len(left):
                report.say(f"{done} row(s) were done by an earlier run.")
            if outdated := sum(map(journal.is_outdated, left)):
                if tools:
                    detail = f"The task was edited, and redoing {outdated} row(s) would run their tools again."
                    raise ErrandryError("task_changed", f"{detail} Pass --restart to do so, or leave out --approve.")
                report.say(f"{outdated} row(s) are redone, since the task was edited.")
            try:
                with report.bar(done, len(work)):
                    await BatchRun(client, task.name, journal, tools, report).all(left, concurrency)
            finally:
                results = [(opening.row, journal.result(opening)) for opening in work]
                write_results(output, results, table.delimiter, Task.model_validate(task.document))
                counts = Counter(result.status for _, result in results).most_common()
                report.say(f"Wrote {output}: {', '.join(f'{count} {status}' for status, count in counts)}.")
    return all(result.final for _, result in results)
