"""Checks of typed facts that a stored task can do without, or that need more than one fact."""

import time
from collections.abc import Iterator
from operator import gt, lt

from errandry.formats.diagnostics import Diagnostic, Place, quoted
from errandry.formats.languages import NOT_A_CODE, language_code
from errandry.formats.patterns import MATCH_SECONDS, backtracks
from errandry.tasks.model import Task
from errandry.tasks.parts import Expected
from errandry.tasks.trees.model import QuestionNode


def fact_diagnostics(task: Task) -> Iterator[Diagnostic]:
    deadline = time.thread_time() + 2 * MATCH_SECONDS  # For all patterns together, since tasks come through the API.
    for place, info in _facts(task):
        for code in info.question if isinstance(info.question, dict) else ():
            if not language_code(code):
                yield Diagnostic((*place, "question", code), NOT_A_CODE)
        if info.pattern and time.thread_time() < deadline and backtracks(info.pattern):
            fix = "Rewrite it so that no repeated part can match the same text in two ways."
            yield Diagnostic((*place, "pattern"), f"takes too long on a text that nearly matches. {fix}")
        yield from _limit_diagnostics(place, info, bool(task.tool_names))


def _facts(task: Task) -> Iterator[tuple[Place, Expected]]:
    yield from ((("infos_to_extract", index), info) for index, info in enumerate(task.infos_to_extract))
    for name, node in task.tree.nodes.items() if task.tree else ():
        if isinstance(node, QuestionNode) and node.expects:
            yield ("tree", "nodes", name, "expects"), node.expects


def _limit_diagnostics(place: Place, info: Expected, has_tools: bool) -> Iterator[Diagnostic]:
    if info.pattern and info.choices:
        yield Diagnostic((*place, "pattern"), "adds nothing to `choices`. Keep one of the two.")
    for name, limit, is_beyond in (("minimum", info.minimum, lt), ("maximum", info.maximum, gt)):
        if limit is None:
            continue
        if info.choices and (outside := [each for each in info.choices if is_beyond(each, limit)]):
            yield Diagnostic((*place, name), f"rules out the choice {quoted(outside[0])}. Remove one of the two.")
        elif not (info.type or info.choices or has_tools):
            yield Diagnostic((*place, name), "applies to numbers, and this fact is text. Add `type: number`.")
