"""From a claimed turn's rows to what a strategy knows."""

from datetime import UTC, datetime

from errandry.calls import ToolCall
from errandry.effects import Json
from errandry.errors import ErrandryError
from errandry.situation import Draft, Entry, Repair, Situation, ToolSpec, User
from errandry.tasks.model import Task


def situation_of(task: Task, turn: Json, persona: str) -> Situation:
    repair = turn["notes"].get("repair")
    return Situation(
        task=task,
        history=[Entry(**row | {"call": row["call"] and ToolCall(**row["call"])}) for row in turn["history"]],
        now=datetime.now(UTC),
        persona=persona,
        turn_id=turn["turn_id"],
        tools=_tools(task, turn["tools"]),
        user=User(**turn["user"]),
        inputs=turn["inputs"],
        language=turn["language"],
        draft=turn["draft"] and Draft(**turn["draft"]),
        state=turn["state"],
        repair=repair and Repair(**repair),
    )


def _tools(task: Task, offered: list[Json] | None) -> list[ToolSpec]:
    """A model that was not told of a missing tool might say that the work was done, so the turn fails instead."""
    if offered is None:
        return []
    specs = [ToolSpec(**spec) for spec in offered]
    if missing := set(task.tool_names) - {spec.name for spec in specs}:
        detail = f"The task needs the tool {min(missing)!r}, which is not in service. Run `errandry tools check`."
        raise ErrandryError("tool_unavailable", detail)
    return specs
