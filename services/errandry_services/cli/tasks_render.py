"""`errandry tasks render`: a turn runs as in a worker, up to the point where the model would be called."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, get_args

import click

from errandry import strategies
from errandry.conversation.calls import Completion, Request, Strategy
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec, TurnContext, User
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.diagnostics import quoted
from errandry.formats.text import storable
from errandry.llm.session import ModelSession
from errandry.settings import Settings
from errandry.settings.models import ModelProfile
from errandry.tasks.forms import check_inputs
from errandry.tasks.loading import find_task, load_folder
from errandry.tasks.model import Task
from errandry_services.cli.connection import deployed_settings
from errandry_services.cli.zone_option import zone_option
from errandry_services.terminal import show
from errandry_services.toolbox import task_specs

_NO_MODEL = ModelProfile(base_url="http://127.0.0.1", model="none")


@click.command()
@click.argument("task_name", metavar="TASK")
@click.option("--message", "-m", default="", help="The user's message. Without one, the action `start`.")
@click.option("--input", "-i", "fields", multiple=True, metavar="NAME=VALUE", help="A field of the form.")
@click.option("--draft", metavar="TEXT", help="The current draft, to see the prompt for an edit.")
@click.option("--user-name", metavar="NAME", help="The user's name.")
@click.option("--language", metavar="CODE", help="The user's language.")
@zone_option
@click.option("--strategy", type=click.Choice(get_args(Strategy)), help="Default: that of the task's model.")
def render(
    task_name: str,
    message: str,
    fields: Sequence[str],
    draft: str | None,
    user_name: str | None,
    language: str | None,
    timezone: str | None,
    strategy: Strategy | None,
) -> None:
    """Print the exact prompt that the model would get first, without calling it.

    TASK is a file, or a name in the tasks folder. Python and MCP tools that it names are loaded, for their schemas.
    """
    settings = deployed_settings()
    path, task = find_task(task_name, settings.tasks_dir)
    if any("=" not in field for field in fields):
        raise click.BadParameter("write NAME=VALUE.", param_hint="--input")
    profile = settings.profile(task.model) if task.model or settings.profiles else _NO_MODEL
    context = TurnContext(
        task=task,
        history=[Entry("user", storable(message), action=None if message else "start")],
        now=datetime.now(UTC),
        persona=settings.persona,
        user=User(name=user_name and storable(user_name), timezone=timezone, language=language),
        inputs=check_inputs(task, _inputs(task, fields), language),
        language=language,
        draft=CurrentDraft(1, None, storable(draft)) if draft else None,
        tools=asyncio.run(task_tools(path, task, settings)),
    )
    if task.tasks:
        click.echo("This is the prompt for a turn that no task fits.", err=True)
        beside = {each.name_for_system: each for each in load_folder(path.parent, settings.tasks_dir)[0].values()}
        context = replace(context, assistant=task, tasks=[beside[name] for name in task.tasks if name in beside])
    show(asyncio.run(_first_prompt(context, strategy or profile.strategy, profile)))


def _inputs(task: Task, fields: Sequence[str]) -> dict[str, Any]:
    inputs: dict[str, Any] = {}
    for name, _, value in (field.partition("=") for field in fields):
        if name in inputs and task.input_types.get(name) != "multiple_images":
            raise click.BadParameter(f"{quoted(name)} is given twice. Keep one.", param_hint="--input")
        inputs[name] = [*inputs.get(name, []), value] if task.input_types.get(name) == "multiple_images" else value
    return inputs


class _Called(Exception):
    def __init__(self, request: Request) -> None:
        self.request = request


@dataclass
class _DryRun:
    """Stands in for the model, raising `_Called` at the first call, and for the output, which it discards."""

    prompt_tokens: int
    native_tools: bool
    takes_grammar: bool = False

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        raise _Called(request)

    def write(self, text: str) -> None:
        pass

    async def checkpoint(self, state: Mapping[str, Any], events: Sequence[Mapping[str, Any]]) -> None:
        pass


async def _first_prompt(context: TurnContext, strategy: Strategy, profile: ModelProfile) -> str:
    from errandry.llm.endpoint import Endpoint

    endpoint = Endpoint(profile)
    dry_run = _DryRun(ModelSession(endpoint).prompt_tokens, profile.native_tools)
    try:
        await strategies.answer(context, strategy, dry_run, dry_run)
    except _Called as call:
        if context.task.tree or strategy == "guided":
            click.echo("This is the turn's first call. Later ones depend on the model's answers.", err=True)
        body = await endpoint.body(call.request, profile.max_output_tokens, endpoint.dialect(call.request))
        tools = f"\n\n--- tools ---\n{jsontext.spaced(body.fields['tools'])}" if "tools" in body.fields else ""
        return str(body.fields.get("prompt") or "\n\n".join(map(_shown, body.fields["messages"]))) + tools
    finally:
        await endpoint.close()
    raise ErrandryError("no_prompt", "This turn is answered without the model. Give a --message or an --input.")


async def task_tools(path: Path, task: Task, settings: Settings) -> list[ToolSpec]:
    """Raises `unknown_tool` if one of the task's tools is missing, since the prompt would then be different."""
    specs = await task_specs(path, task, settings)
    if name := next((name for name in task.tool_names if name not in specs), None):
        raise ErrandryError("unknown_tool", f"The task's tool {quoted(name)} is unknown. Run `errandry tools check`.")
    return list(specs.values())


def _shown(message: Mapping[str, Any]) -> str:
    content = message["content"]
    text = content if isinstance(content, str) else "\n".join(part.get("text", "(an image)") for part in content)
    return f"--- {message['role']} ---\n{text}"
