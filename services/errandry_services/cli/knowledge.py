"""`errandry knowledge`: the documents that tasks answer from."""

import os
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import click

from errandry.client import Client, Conflict, InvalidRequest, NotFound
from errandry.errors import ErrandryError
from errandry.formats.text import storable
from errandry.resources import Document
from errandry.tasks.knowledge import documents_in
from errandry.tasks.parts import COLLECTION_NAME
from errandry_services.cli.connection import gateway_address
from errandry_services.cli.tables import print_table
from errandry_services.cli.task_paths import PATHS, exit_on_problems
from errandry_services.terminal import one_line, show

CHECK_S = 5
"""After waiting this long for a document, the gateway is asked whether any files worker is running."""


@click.group()
def command() -> None:
    """Push, list and search the documents that tasks answer from."""


@command.command()
@click.argument("collection")
@click.argument("paths", nargs=-1, required=True, type=PATHS)
@click.option("--prune", is_flag=True, help="Also delete the tenant's own documents that are not among these.")
def push(collection: str, paths: Sequence[Path], prune: bool) -> None:
    """Add or replace a collection's documents, from files or folders, and wait until they are read.

    A document is named by its path within the folder, or else by its file's name. It exits with 1 if any failed.
    """
    if not re.fullmatch(COLLECTION_NAME, collection):
        raise click.UsageError("COLLECTION comes first, and is a name of letters, digits, _, - and dots.")
    files = _files(paths)
    counts = Counter[str]()
    with Client(*gateway_address()) as client:
        sent = [name for name, path in files.items() if _put(client, collection, name, path)]
        counts["ready"] = sum(_report(files[name], _when_read(client, collection, name)) for name in sent)
        counts["failed"] = len(files) - counts["ready"]
        counts["deleted"] = _prune(client, collection, files) if prune else 0
    show(f"Pushed: {', '.join(f'{count} {what}' for what, count in counts.items() if count)}.")
    if counts["failed"]:
        raise SystemExit(1)


@command.command("list")
@click.argument("collection", required=False)
def list_(collection: str | None) -> None:
    """List the collections, or the documents of one."""
    with Client(*gateway_address()) as client:
        if collection is None:
            print_table(("collection", "documents"), [(each.name, each.documents) for each in client.collections()])
            return
        rows = [
            (each.name, each.status, each.pages or "", each.size, "folder" if each.in_folder else "API", _note(each))
            for each in client.documents(collection)
        ]
    print_table(("document", "status", "pages", "bytes", "from", "note"), rows)


@command.command()
@click.argument("collection")
@click.argument("query")
@click.option("--limit", type=click.IntRange(1, 50), default=5, show_default=True, help="The most passages to show.")
def search(collection: str, query: str, limit: int) -> None:
    """Show the passages that a turn would be given for QUERY, best first."""
    with Client(*gateway_address()) as client:
        passages = client.search_knowledge(collection, query, limit=limit)
    for passage in passages:
        page = f", page {passage.page}" if passage.page else ""
        show(f"{one_line(passage.document)}{page} (score {passage.score:.2f})")
        show(textwrap.indent("\n".join(passage.text.splitlines()), "    ") + "\n")
    if not passages:
        show("No passage matches.", err=True)


@command.command()
@click.argument("collection")
@click.argument("name")
def delete(collection: str, name: str) -> None:
    """Delete a document."""
    with Client(*gateway_address()) as client:
        client.delete_document(collection, name)
    show(f"Deleted {one_line(name)}.")


def _files(paths: Sequence[Path]) -> dict[str, Path]:
    """By the name of its document, each file. A mistaken path ends the command, before anything is pruned for it."""
    files: dict[str, Path] = {}
    problems = []
    for given in paths:
        found = documents_in(given) if os.path.isdir(given) else {storable(given.name): given}  # noqa: PTH112
        if not os.path.exists(given):  # noqa: PTH110 (it never raises)
            problems.append(f"{given} does not exist. Check the path.")
        elif not found:
            problems.append(f"{given} holds no document. Check the path.")
        for name, path in found.items():
            if os.path.realpath(first := files.setdefault(name, path)) != os.path.realpath(path):
                problems.append(f"{first} and {path} would both be named {name}. Push the folder that holds both.")
    exit_on_problems([*map(one_line, problems), "Nothing was pushed."] if problems else [])
    return files


def _put(client: Client, collection: str, name: str, path: Path) -> bool:
    if "\n" in name:  # No route would match it.
        show(one_line(f"{path}: failed: Its name holds a control character. Rename it."), err=True)
        return False
    try:
        client.put_document(collection, name, path)
    except ErrandryError as error:
        if not (isinstance(error, InvalidRequest | Conflict) or error.code == "unreadable_file"):
            raise
        show(one_line(f"{path}: failed: {error.detail.removeprefix(f'{path}: ')}"), err=True)
        return False
    return True


def _when_read(client: Client, collection: str, name: str) -> Document:
    while (document := client.wait_document(collection, name, timeout_s=CHECK_S)).status == "processing":
        if not client.status().workers.get("files"):
            detail = "No files worker is running. The documents are stored: start `errandry worker files` to read them."
            raise ErrandryError("no_worker", detail)
    return document


def _report(path: Path, document: Document) -> bool:
    note = _note(document)
    show(one_line(f"{path}: {document.status}{note and ': '}{note}"), err=document.status != "ready")
    return document.status == "ready"


def _note(document: Document) -> str:
    if document.error:
        return document.error.detail + (" Its earlier version is still searched." if document.is_searched else "")
    pages = ", ".join(map(str, document.unread_pages))
    return pages and f"These pages are only a scan, and are not searched: {pages}."


def _prune(client: Client, collection: str, kept: dict[str, Path]) -> int:
    others = []
    with suppress(NotFound):  # Every file was refused, so there is no such collection yet.
        others = [each.name for each in client.documents(collection) if not each.in_folder and each.name not in kept]
    for name in others:
        client.delete_document(collection, name)
        show(f"{one_line(name)}: deleted")
    return len(others)
