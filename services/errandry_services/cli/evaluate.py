"""`errandry eval`: score tasks on a model. It needs the model, and no other part of the system."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import get_args

import click

from errandry.conversation.calls import Strategy
from errandry.errors import ErrandryError
from errandry.evaluation.coverage import coverage_lines
from errandry.evaluation.junit import junit_xml
from errandry.evaluation.model import Case
from errandry.evaluation.output_files import check_writable, is_stream, replace_file
from errandry.evaluation.reports import case_name, report_lines
from errandry.evaluation.runs import CaseResult, EvalRun
from errandry.evaluation.saved_runs import check_resumable, load_runs, save_runs, still_valid
from errandry.evaluation.suites import Suite, chosen
from errandry.runtime.concurrency import for_each
from errandry.settings import Settings
from errandry_services.cli.connection import await_embeddings, deployed_settings
from errandry_services.cli.evaluate_files import folder_suites, task_suites, wanted_folder
from errandry_services.terminal import show

_FILE = click.Path(dir_okay=False, path_type=Path)
_BELOW_THRESHOLD = 3


@click.command("eval")
@click.argument("wanted", metavar="[TASK|FOLDER]", required=False)
@click.argument("cases_path", metavar="[CASES]", type=_FILE, required=False)
@click.option("--model", help="A model named in errandry.toml. Default: the task's.")
@click.option("--strategy", type=click.Choice(get_args(Strategy)), help="Default: the model's.")
@click.option("--case", "ids", multiple=True, help="Run only the cases with this ID, or TASK/ID. May be repeated.")
@click.option(
    "--concurrency", "jobs", type=click.IntRange(1, 64), default=1, show_default=True, help="Cases to run at once."
)
@click.option("--save", type=_FILE, help="Write the run, with every raw reply, to this JSON file after each case.")
@click.option("--resume", is_flag=True, help="Keep the results in the file of --save, and run the other cases.")
@click.option("--compare", type=_FILE, help="Compare with a run that was saved.")
@click.option("--junit", type=_FILE, help="Write the results to this file as JUnit XML, also if the run stops early.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    default=1.0,
    show_default=True,
    help="Exit with 3 if a lower share of the cases passes.",
)
def command(
    wanted: str | None,
    cases_path: Path | None,
    model: str | None,
    strategy: Strategy | None,
    ids: tuple[str, ...],
    jobs: int,
    save: Path | None,
    resume: bool,
    compare: Path | None,
    junit: Path | None,
    threshold: float,
) -> None:
    """Score TASK, a name or a file, on CASES; or every task in FOLDER that has cases. No tool is run.

    FOLDER defaults to the tasks folder, and CASES to the file named after the task in the `cases` folder beside it.
    """
    if resume and (not save or is_stream(save)):
        raise click.UsageError("--resume needs --save FILE, the run to go on with.")
    if (
        junit
        and not is_stream(junit)
        and junit.resolve() in [path.resolve() for path in (save, compare, cases_path) if path]
    ):
        raise click.UsageError("--junit would overwrite another file of this run. Give it a file of its own.")
    settings = deployed_settings()
    folder = wanted_folder(wanted, settings)
    is_folder = folder is not None
    if folder and cases_path:
        raise click.UsageError("CASES belongs to one task. Name that task, or leave CASES out.")
    suites = folder_suites(folder, settings) if folder else task_suites(wanted or "", cases_path, settings)
    selection = chosen(suites, ids)
    if any(suite.members or suite.task.knowledge for suite in selection):
        await_embeddings()
        settings = deployed_settings()
    before = load_runs(compare) if compare else None
    runs = {suite.name: _new_run(suite, settings, model, strategy) for suite in suites}
    for suite in selection:
        suite.check_strategy(runs[suite.name].strategy)
    if junit:
        check_writable(junit)
    if save:
        check_writable(save)
        if resume and save.exists():
            _resume(save, suites, runs, settings, model)
    done = {(run.task, result.case): result for run in runs.values() for result in run.results}
    waiting = [(suite, case) for suite in selection for case in suite.cases if (suite.name, case.id) not in done]
    total = sum(len(suite.cases) for suite in selection)
    others = len(done) + len(waiting) - total
    whole = {suite.name: suite for suite in suites}

    def record(suite: Suite, result: CaseResult) -> None:
        done[suite.name, result.case] = result
        runs[suite.name].results = _results(whole[suite.name], done)
        if save and not is_stream(save):
            save_runs(save, runs.values(), is_folder)
        mark, name = "ok    " if result.passed else "FAILED", case_name(suite.name, result.case, is_folder)
        show(f"[{len(done) - others}/{total}] {mark} {name} ({result.seconds:.1f} s)", err=True)

    stop = ErrandryError("interrupted", "The run was stopped.")
    try:
        asyncio.run(_run(waiting, settings, model, strategy, jobs, record))
    except ErrandryError as error:
        stop = error
        raise
    finally:
        if junit:
            replace_file(junit, junit_xml(selection, runs, stop))
    scored = [runs[suite.name].model_copy(update={"results": _results(suite, done)}) for suite in selection]
    show("\n".join(report_lines(scored, before, is_folder)))
    for suite, run in zip(selection, scored, strict=True):
        if suite.task.tree and suite.task.tree.edges:
            show("\n".join(["", *coverage_lines(suite.name, suite.task.tree, run.results)]))
    if save and (is_stream(save) or not waiting):
        save_runs(save, runs.values(), is_folder)
    passed = sum(result.passed for run in scored for result in run.results)
    if not passed / total >= threshold:  # Also fails for nan, which click lets through.
        click.echo(f"{passed} of {total} case(s) passed, which is below the threshold of {threshold:.1%}.", err=True)
        raise SystemExit(_BELOW_THRESHOLD)


def _new_run(suite: Suite, settings: Settings, model: str | None, strategy: Strategy | None) -> EvalRun:
    if not settings.profiles:
        raise ErrandryError(
            "unknown_model",
            "No model is set. Start `errandry up` for the built-in one, or set ERRANDRY_LLM_BASE_URL and "
            "ERRANDRY_LLM_MODEL.",
        )
    profile = settings.profile(model or suite.task.model)
    return EvalRun(
        task=suite.name,
        task_version=suite.task.version,
        model=profile.model,
        strategy=strategy or profile.strategy,
        results=[],
    )


def _resume(
    path: Path, suites: Sequence[Suite], runs: Mapping[str, EvalRun], settings: Settings, model: str | None
) -> None:
    """Puts the saved results that still count into `runs`."""
    saved = load_runs(path)
    check_resumable(path, saved, runs)
    earlier = {old.task: old for old in saved}
    for suite in (suite for suite in suites if suite.name in earlier):
        fingerprints = {case.id: suite.fingerprint(case, settings, model) for case in suite.cases}
        runs[suite.name].results = still_valid(earlier[suite.name], runs[suite.name], fingerprints)
    kept = sum(len(run.results) for run in runs.values())
    dropped = sum(len(old.results) for old in saved) - kept
    changes = f", and dropped {dropped} whose task, case, tools or settings changed" if dropped else ""
    show(f"Kept {kept} result(s) from {path}{changes}.", err=True)


def _results(suite: Suite, done: Mapping[tuple[str, str], CaseResult]) -> list[CaseResult]:
    """In the order of the cases, whichever finished first."""
    return [done[suite.name, case.id] for case in suite.cases if (suite.name, case.id) in done]


async def _run(
    cases: Sequence[tuple[Suite, Case]],
    settings: Settings,
    model: str | None,
    strategy: Strategy | None,
    jobs: int,
    record: Callable[[Suite, CaseResult], None],
) -> None:
    """Takes the cases in order: one task's share the start of their prompt, which the server then reads once."""
    from errandry.evaluation.runner import Runner  # It takes a second to load, which a mistyped file need not wait for.

    async def run_case(pair: tuple[Suite, Case]) -> None:
        record(pair[0], await runner.run(*pair))

    async with aclosing(Runner(settings, model, strategy)) as runner:
        await for_each(cases, run_case, jobs)
