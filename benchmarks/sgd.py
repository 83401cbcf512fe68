"""Ask-or-act decisions on dialogues derived from the Schema-Guided Dialogue data set.

    python benchmarks/sgd.py FOLDER [--first N] [--skip N] [--strategy single] [--save run.json]

FOLDER holds intents.json (`name`, `description`, and the `required` and `optional` facts of each intent) and
cases.jsonl (`id`, `intent`, `messages`, `expect`: ask or act, `missing`, `given`). Each intent becomes a task with one
tool whose arguments are all strings. The model is the one that the ERRANDRY_* settings name.
"""

import asyncio
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from errandry.conversation.calls import Strategy
from errandry.conversation.context import ToolSpec
from errandry.errors import ErrandryError
from errandry.evaluation.cases import Case, context_of
from errandry.evaluation.reports import cost_line, failure_lines
from errandry.evaluation.runs import CaseResult, EvalRun, run_case
from errandry.evaluation.scores import Share, scores
from errandry.formats.text import read_text
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.tasks.loading import parse_task
from errandry.tasks.model import Task
from errandry_services.cli.connection import deployed_settings

MAX_BYTES = 50_000_000


def task_of(intent: dict[str, Any]) -> tuple[Task, ToolSpec]:
    name, description, required = intent["name"], intent["description"], intent["required"]
    task = {
        "name_for_system": name,
        "definition_for_system": description,
        "final_instruction": "Use the tool, then tell the user the result",
        "infos_to_extract": [{"info_name": fact, "description": text} for fact, text in required.items()],
        "tools": [{"tool_name": name, "usage_description": description}],
    }
    facts = required | intent["optional"]
    properties = {fact: {"type": "string", "description": text} for fact, text in facts.items()}
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return parse_task(task), ToolSpec(name, description, schema)


def case_of(row: dict[str, Any], intent: dict[str, Any]) -> Case:
    expect: dict[str, Any] = {"outcome": "question", "missing": row["missing"]}
    if row["expect"] == "act":
        arguments = {fact: {"any_of": row["given"][fact]} for fact in intent["required"]}
        expect = {"outcome": "approval", "arguments": arguments}
    return Case.model_validate({"id": row["id"], "messages": row["messages"], "expect": expect})


def figures(results: Sequence[CaseResult]) -> list[str]:
    shares = scores(results)
    proposed = (result for result in results if result.expected == result.outcome == "approval")
    arguments = Share.of(check.passed for result in proposed for check in result.checks if check.measure == "arguments")
    return [
        f"right ask-or-act decision        {shares['outcome']}",
        f"acted while a fact was missing   {shares.get('acted too early', 'no case')}",
        f"required arguments as labelled   {arguments}",
        f"exactly the missing facts named  {shares.get('missing', 'no case')}",
        cost_line(results),
    ]


async def evaluate(folder: Path, chosen: slice, strategy: Strategy | None) -> EvalRun:
    intents = {intent["name"]: intent for intent in json.loads(read_text(folder / "intents.json", MAX_BYTES))}
    rows = [json.loads(line) for line in read_text(folder / "cases.jsonl", MAX_BYTES).split("\n") if line.strip()]
    if not rows[chosen]:
        raise ErrandryError("invalid_cases", f"No case is left of {len(rows)}. Lower --skip.")
    settings = deployed_settings()
    profile = settings.profile(None)
    run = EvalRun(task="sgd", task_version="", model=profile.model, strategy=strategy or profile.strategy, results=[])
    endpoint = Endpoint(profile)
    try:
        # One task's cases share a prefix, which the server then reads once.
        for row in sorted(rows[chosen], key=lambda row: row["intent"]):
            task, tool = task_of(intents[row["intent"]])
            case = case_of(row, intents[row["intent"]])
            context = context_of(case, task, [tool], settings.persona)
            run.results.append(await run_case(case, context, run.strategy, ModelSession(endpoint)))
            click.echo(f"\r{len(run.results)}/{len(rows[chosen])} ", nl=False, err=True)
    finally:
        await endpoint.close()
    return run


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--first", type=click.IntRange(1), help="Stop after this line of cases.jsonl.")
@click.option("--skip", type=click.IntRange(0), default=0, help="Begin after this line.")
@click.option("--strategy", type=click.Choice(["single", "guided"]))
@click.option("--failures", is_flag=True, help="List the failed cases.")
@click.option("--save", type=click.Path(dir_okay=False, path_type=Path))
def main(
    folder: Path, first: int | None, skip: int, strategy: Strategy | None, failures: bool, save: Path | None
) -> None:
    try:
        run = asyncio.run(evaluate(folder, slice(skip, first), strategy))
    except ErrandryError as error:
        raise click.ClickException(error.detail) from None
    if save:
        save.write_text(run.model_dump_json(indent=1), encoding="utf-8")
    click.echo("\n".join(["", *(failure_lines(run.results) if failures else ()), *figures(run.results)]))


if __name__ == "__main__":
    main()
