"""`errandry tools`: try tools alone, with no model, no server and no approval."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import click

from errandry.conversation.context import User
from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.json_limits import json_diagnostic
from errandry.settings import Settings
from errandry.tasks.loading import load_folder
from errandry.tools import Outcome, Toolbox, ToolContext
from errandry_services.cli.connection import deployed_settings
from errandry_services.cli.database import with_database
from errandry_services.cli.tables import print_table
from errandry_services.terminal import json_document, show
from errandry_services.toolbox import loaded_toolbox, unknown_tool

_EXIT_STATUS = {"succeeded": 0, "failed": 1, "unknown": 3}


@click.group("tools")
def command() -> None:
    """List, check and try tools."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print whole definitions, schemas included.")
def list_tools(as_json: bool) -> None:
    """List the tools that tasks can use."""
    toolbox = asyncio.run(loaded_toolbox(deployed_settings()))
    for problem in toolbox.problems:
        show(problem, err=True)
    specs = sorted(toolbox.specs.values(), key=lambda spec: spec.name)
    if as_json:
        click.echo(json_document([asdict(spec) for spec in specs]))
        return
    rows = [
        [
            spec.name,
            spec.kind,
            spec.approver if spec.needs_consent else "waived",
            ",".join(spec.tenants) or "-",
            spec.description.split("\n")[0],
        ]
        for spec in specs
    ]
    print_table(["name", "kind", "consent", "tenants", "description"], rows)


@command.command()
def check() -> None:
    """Load every tool and reach every MCP server, without calling a tool. Exits with 1 on an error."""
    settings = deployed_settings()
    toolbox = asyncio.run(loaded_toolbox(settings, show_output=True))
    named = {"tools.no_consent": settings.tools.no_consent}
    named |= {str(path): list(task.tool_names) for path, task in load_folder(settings.tasks_dir)[0].items()}
    diagnostics = toolbox.problems + [
        f"{place}: {unknown_tool(name, toolbox)}"
        for place, names in named.items()
        for name in names
        if name not in toolbox.specs
    ]
    for name, spec in toolbox.specs.items():
        if spec.approver == "staff" and name in settings.tools.no_consent:
            diagnostics.append(
                f"tools.no_consent: {name} is for staff to approve, so it is not waived. Remove one of the two."
            )
        if not spec.description.strip():
            show(f"{toolbox.origins[name]}: warning: {name} has no description to tell a model what it does.")
    for diagnostic in diagnostics:
        show(diagnostic)
    click.echo(f"Tools: {len(toolbox.specs)}. Errors: {len(diagnostics)}.")
    if diagnostics:
        raise SystemExit(1)


@command.command()
@click.argument("name")
@click.argument("arguments", default="{}")
@click.option("--user-id", help="The user's id, for the tool's context.")
@click.option("--tenant", default="default", show_default=True, help="The tenant, for the tool's context.")
def call(name: str, arguments: str, user_id: str | None, tenant: str) -> None:
    """Really run a tool, with ARGUMENTS as a JSON object, bound ones included.

    Exits with 0 if it succeeded, 1 if it failed, and 3 if that is unknown.
    """
    context = ToolContext(tenant, str(uuid.uuid4()), User(id=user_id), str(uuid.uuid4()))
    outcome = asyncio.run(_call(deployed_settings(), name, _parsed(arguments), context))
    show(outcome.result)
    for source in outcome.sources:
        show(f"Source: {source['title']} <{source['url']}>", err=True)
    if outcome.status != "succeeded":
        click.echo(f"Status: {outcome.status}", err=True)
    raise SystemExit(_EXIT_STATUS[outcome.status])


async def _call(settings: Settings, name: str, arguments: dict[str, Any], context: ToolContext) -> Outcome:
    async with Toolbox(settings, _search_drafts, show_output=True) as toolbox:
        await toolbox.refresh()
        if name not in toolbox.specs:
            await toolbox.refresh(wait=True)
        if name not in toolbox.specs:
            raise ErrandryError("unknown_tool", "\n".join([unknown_tool(name, toolbox), *toolbox.problems]))
        return await toolbox.run(name, toolbox.specs[name].fingerprint, arguments, context)


async def _search_drafts(context: ToolContext, query: str, limit: int) -> Sequence[Mapping[str, Any]]:
    # Imported here, since no other tool needs the database.
    from errandry.store import drafts

    own = context.tenant, context.user.id or "", context.conversation_id
    return await asyncio.to_thread(with_database, lambda db: drafts.search(db, *own, query, limit))


def _parsed(text: str) -> dict[str, Any]:
    try:
        arguments = jsontext.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict) or json_diagnostic(arguments):
        raise click.BadParameter("""write one JSON object, such as '{"seats": 2}'.""", param_hint="ARGUMENTS")
    return arguments
