"""The file of a saved run: one task's run as an object, or a folder's as `{"tasks": [...]}`."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from pydantic import TypeAdapter

from errandry.errors import ErrandryError
from errandry.evaluation.output_files import replace_file
from errandry.evaluation.runs import CaseResult, EvalRun
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.text_files import read_text

_MAX_RUN_BYTES = 200_000_000


def load_runs(path: Path) -> list[EvalRun]:
    """Returns the runs that have results."""
    try:
        saved = jsontext.loads(read_text(path, _MAX_RUN_BYTES))
        listed = saved.get("tasks", [saved]) if isinstance(saved, dict) else None
        return [run for run in TypeAdapter(list[EvalRun]).validate_python(listed) if run.results]
    except (ValueError, RecursionError):
        raise ErrandryError("invalid_run", f"{path} is not a saved run. Make one with --save.") from None


def save_runs(path: Path, runs: Collection[EvalRun], is_folder: bool) -> None:
    dumped = [run.model_dump() for run in runs if run.results]
    replace_file(path, jsontext.spaced({"tasks": dumped} if is_folder else dumped[0], indent=1))


def check_resumable(path: Path, saved: Sequence[EvalRun], runs: Mapping[str, EvalRun]) -> None:
    """Refuses the file of another run, whose results would be lost or mixed with this one's."""
    for old in saved:
        new = runs.get(old.task)
        if new is None:
            cause = f"holds the task {quoted(old.task)}, which is not in this run"
        elif (old.model, old.strategy) != (new.model, new.strategy):
            cause = f"was run on {old.model} with {old.strategy}, not on {new.model} with {new.strategy}"
        else:
            continue
        raise ErrandryError("invalid_run", f"{path} {cause}. Resume as you began, or --save to another file.")


def still_valid(old: EvalRun, new: EvalRun, fingerprints: Mapping[str, str]) -> list[CaseResult]:
    """The results whose task and case have not changed. `fingerprints` are those of today's cases, by id."""
    if old.task_version != new.task_version:
        return []
    return [result for result in old.results if fingerprints.get(result.case) == result.fingerprint]
