"""A suite is a task with its tools and its cases."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from errandry.conversation.calls import Strategy
from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.evaluation.case_checks import expects_unread_facts
from errandry.evaluation.cases import SUFFIXES
from errandry.evaluation.model import Case, Member
from errandry.formats import jsontext
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry.settings import Settings
from errandry.tasks.model import Task

# These may be changed to get a stopped run going again. The strategy is compared by itself.
_DELIVERY = {
    "base_url",
    "api_key",
    "max_concurrent_calls",
    "fallbacks",
    "prices",
    "first_token_timeout_s",
    "idle_timeout_s",
    "strategy",
}


@dataclass(frozen=True, slots=True)
class Suite:
    task: Task
    tools: Sequence[ToolSpec]
    cases: Sequence[Case]
    cases_path: Path
    folder: Path
    """The task's, which holds its knowledge."""
    members: Mapping[str, Member] = field(default_factory=dict)
    """An assistant's tasks."""

    @property
    def name(self) -> str:
        return self.task.name_for_system

    def check_strategy(self, strategy: Strategy) -> None:
        for case in self.cases:
            task = self.members[case.expect.task].task if case.expect.task else self.task
            if not expects_unread_facts(case, task, strategy):
                continue
            raise ErrandryError(
                "invalid_cases",
                f"{self.cases_path}: {quoted(case.id)} expects facts, but `single` reads them only if the task has a "
                "typed fact. Give one a `type`, or pass --strategy guided.",
            )

    def fingerprint(self, case: Case, settings: Settings, model: str | None) -> str:
        """A hash of the case, and of what else shapes its reply beside the task."""
        specs = [*self.tools, *(spec for member in self.members.values() for spec in member.tools)]
        tools = [(spec.name, spec.description, spec.parameters) for spec in specs]
        profile, call_limit = settings.profile(model or self.task.model), settings.limits.tool_calls_per_message
        ranking = [
            [member.task.version for member in self.members.values()],
            settings.embeddings and settings.embeddings.model,
        ]
        content = [
            case.model_dump(exclude_defaults=True),
            tools,
            settings.persona,
            profile.model_dump(exclude=_DELIVERY, exclude_defaults=True),
            *([call_limit] if self.task.tree or self.members else []),
            *(ranking if self.members else []),
        ]
        return hashlib.sha256(jsontext.dumps(content, sort_keys=True)).hexdigest()[:16]


def cases_beside(path: Path, task_name: str) -> Path | None:
    """The file in the `cases` folder that is named after the task's file, or else after the task."""
    names = (f"{name}{suffix}" for name in (path.stem, task_name) for suffix in SUFFIXES)
    return next(filter(Path.is_file, (path.parent / "cases" / name for name in names)), None)


def chosen(suites: Sequence[Suite], ids: Sequence[str]) -> list[Suite]:
    """Keeps the cases that `ids` name, or all if there are none. A bare id counts in every task; TASK/ID in one."""
    if not ids:
        return list(suites)
    known = {name for suite in suites for case in suite.cases for name in (case.id, f"{suite.name}/{case.id}")}
    for wanted in ids:
        if wanted not in known:
            fix = did_you_mean(wanted, sorted(known)) or " Check the file."
            raise ErrandryError("invalid_cases", f"No case has the id {quoted(wanted)}.{fix}")
    narrowed = (
        replace(suite, cases=[case for case in suite.cases if case.id in ids or f"{suite.name}/{case.id}" in ids])
        for suite in suites
    )
    return [suite for suite in narrowed if suite.cases]
