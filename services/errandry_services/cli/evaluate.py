"""`errandry eval`: score a task on a model. It needs the model, and no other part of the system."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

import click

from errandry.conversation.calls import Strategy
from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.evaluation.cases import SUFFIXES, Case, context_of, load_cases
from errandry.evaluation.reports import comparison_lines, failure_lines, score_lines
from errandry.evaluation.runs import CaseResult, EvalRun, load_run, run_case
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.llm.session import ModelSession
from errandry.settings import Settings
from errandry.settings.models import ModelProfile
from errandry.tasks.loading import find_task
from errandry.tasks.model import Task
from errandry_services.cli.connection import deployed_settings
from errandry_services.cli.tasks_render import task_tools
from errandry_services.terminal import show

_FILE = click.Path(dir_okay=False, path_type=Path)
_BELOW_THRESHOLD = 3


@click.command("eval")
@click.argument("wanted", metavar="TASK")
@click.argument("cases_path", metavar="[CASES]", type=_FILE, required=False)
@click.option("--model", help="A model named in errandry.toml. Default: the task's.")
@click.option("--strategy", type=click.Choice(get_args(Strategy)), help="Default: the model's.")
@click.option("--case", "ids", multiple=True, help="Run only the case with this id. May be repeated.")
@click.option(
    "--concurrency", "jobs", type=click.IntRange(1, 64), default=1, show_default=True, help="Cases to run at once."
)
@click.option("--save", type=_FILE, help="Write the run, with every raw reply, to this JSON file.")
@click.option("--compare", type=_FILE, help="Compare with a run that was saved.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=1.0,
    show_default=True,
    help="Exit with 3 if a lower share of the cases passes.",
)
def command(
    wanted: str,
    cases_path: Path | None,
    model: str | None,
    strategy: Strategy | None,
    ids: tuple[str, ...],
    jobs: int,
    save: Path | None,
    compare: Path | None,
    threshold: float,
) -> None:
    """Score TASK, a name or a file, on CASES. No tool is run.

    CASES defaults to the file named after the task in the `cases` folder beside it.
    """
    settings = deployed_settings()
    path, task = find_task(wanted, settings.tasks_dir)
    tools = asyncio.run(task_tools(path, task, settings))
    cases = _chosen(load_cases(cases_path or _cases_beside(path, task), task, tools), ids)
    before = load_run(compare) if compare else None
    if save and not os.access(save if save.exists() else save.absolute().parent, os.W_OK):
        raise ErrandryError("unwritable_file", f"{save} cannot be written. Check that its folder exists.")
    if not settings.profiles:
        raise ErrandryError(
            "unknown_model",
            "No model is set. Start `errandry up` for the built-in one, or set ERRANDRY_LLM_BASE_URL and "
            "ERRANDRY_LLM_MODEL.",
        )
    profile = settings.profile(model or task.model)
    run = EvalRun(
        task=task.name_for_system,
        task_version=task.version,
        model=profile.model,
        strategy=strategy or profile.strategy,
        results=[],
    )
    run.results = asyncio.run(_results(settings, profile, run.strategy, task, tools, cases, jobs))
    lines = [*failure_lines(run.results), *score_lines(run)]
    if before:
        lines += ["", "Before:", *score_lines(before), "", *comparison_lines(before, run)]
    show("\n".join(lines))
    if save:
        try:
            save.write_text(run.model_dump_json(indent=1), encoding="utf-8")
        except OSError as error:
            raise ErrandryError("unwritable_file", f"{save}: {error.strerror}. Choose another file.") from None
    passed = sum(result.passed for result in run.results)
    if not passed / len(cases) >= threshold:  # Also fails for nan, which click lets through.
        click.echo(
            f"{passed} of {len(cases)} case(s) passed, which is below the threshold of {threshold:.1%}.", err=True
        )
        raise SystemExit(_BELOW_THRESHOLD)


def _cases_beside(path: Path, task: Task) -> Path:
    files = [
        path.parent / "cases" / f"{name}{suffix}" for name in (path.stem, task.name_for_system) for suffix in SUFFIXES
    ]
    if found := next(filter(Path.is_file, files), None):
        return found
    raise ErrandryError("invalid_cases", f"This task has no cases. Write them in {files[0]}, or name their file.")


def _chosen(cases: list[Case], ids: Sequence[str]) -> list[Case]:
    known = [case.id for case in cases]
    for wanted in ids:
        if wanted not in known:
            fix = did_you_mean(wanted, known) or " Check the file."
            raise ErrandryError("invalid_cases", f"No case has the id {quoted(wanted)}.{fix}")
    return [case for case in cases if not ids or case.id in ids]


async def _results(
    settings: Settings,
    profile: ModelProfile,
    strategy: Strategy,
    task: Task,
    tools: list[ToolSpec],
    cases: list[Case],
    jobs: int,
) -> list[CaseResult]:
    from errandry.llm.endpoint import Endpoint  # Loading it takes a second, which a mistyped file need not wait for.

    endpoint, waiting = Endpoint(profile), iter(cases)
    results: dict[str, CaseResult] = {}

    async def work() -> None:
        for case in waiting:
            context = context_of(case, task, tools, settings.persona)
            await endpoint.prepare()
            result = results[case.id] = await run_case(case, context, strategy, ModelSession(endpoint))
            mark = "ok    " if result.passed else "FAILED"
            show(f"[{len(results)}/{len(cases)}] {mark} {case.id} ({result.seconds:.1f} s)", err=True)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(jobs):
                group.create_task(work())
    except ExceptionGroup as errors:  # Before Python 3.11.4, `except*` wraps what it raises in a new group.
        raise errors.exceptions[0] from None
    finally:
        await endpoint.close()
    return [results[case.id] for case in cases]
