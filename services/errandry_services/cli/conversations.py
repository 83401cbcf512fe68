"""`errandry conversations`: a conversation to a file, and back."""

from pathlib import Path

import click

from errandry.client import Client
from errandry.client.session import route
from errandry.conversation.transcripts import examine_transcript
from errandry.errors import ErrandryError
from errandry.formats.diagnostics import listing
from errandry.tasks.documents.reading import read_document
from errandry_services.cli.connection import gateway_address
from errandry_services.terminal import json_document, printable

MAX_FILE_BYTES = 1_000_000_000
"""Above the gateway's default limit, since a file's indentation is not sent."""


@click.group()
def command() -> None:
    """Export and import conversations."""


@command.command()
@click.argument("conversation_id")
@click.option(
    "--format", "form", type=click.Choice(["json", "text"]), default="json", help="Only json can be imported."
)
def export(conversation_id: str, form: str) -> None:
    """Print a conversation, with every version of its draft."""
    with Client(*gateway_address()) as client:
        exported = client.request("GET", route("/v1/conversations/{}/export", conversation_id), query={"format": form})
    text = printable(exported) if form == "text" else json_document(exported) + "\n"
    click.echo(text.encode(), nl=False)  # As bytes, so that the file is UTF-8 whatever the locale.


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path, readable=False))
@click.option("--task", metavar="NAME", help="The new conversation's task. Default: the one that the file names.")
def import_(file: Path, task: str | None) -> None:
    """Make a new conversation from FILE, and print its id.

    FILE is an export, or a history file with `running_conversation`.
    """
    document = read_document(file, MAX_FILE_BYTES)
    transcript, diagnostics = examine_transcript(document.value)
    if transcript is None or document.diagnostics:
        raise ErrandryError("invalid_transcript", listing(document.report(document.diagnostics + diagnostics)))
    if not (task or transcript.task):
        raise ErrandryError("invalid_transcript", f"{file} names no task. Give one with --task.")
    with Client(*gateway_address()) as client:
        click.echo(client.request("POST", "/v1/conversations/import", document.value, query={"task": task})["id"])
