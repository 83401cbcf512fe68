"""The process that downloads for the launcher, with progress on standard error."""

import asyncio
import json
import os
import sys
from pathlib import Path

import click

from errandry.errors import ErrandryError
from errandry.formats.passwords import without_passwords
from errandry_services.launcher.files import write_private
from errandry_services.launcher.local_embeddings import download_embeddings


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("prefix", type=Path)
@click.argument("cache", type=Path)
@click.argument("specs", nargs=-1)
def package(prefix: Path, cache: Path, specs: tuple[str, ...]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    async def solve_and_install() -> None:
        gateway = Gateway(cache_dir=cache / "index")
        records = await solve(["conda-forge"], specs, gateway, virtual_packages=VirtualPackage.detect())
        click.echo(f"  {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB", err=True)
        await install(records, prefix, cache_dir=cache / "packages", execute_link_scripts=False)

    click.echo(f"Installing {' and '.join(specs)} from conda-forge into {prefix} (once)", err=True)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        click.echo(without_passwords(f"Error: {error}"), err=True)
        os._exit(1)
    os._exit(0)  # rattler's threads sometimes crash an interpreter that is shutting down in the usual way.


@main.command()
@click.argument("source")
@click.argument("ollama_url")
@click.argument("name")
@click.argument("scratch", type=Path)
@click.argument("facts", type=Path)
def model(source: str, ollama_url: str, name: str, scratch: Path, facts: Path) -> None:
    from errandry_services.launcher.importing import import_model

    write_private(facts, json.dumps(import_model(source, ollama_url, name, scratch)))


@main.command()
@click.argument("source")
@click.argument("scratch", type=Path)
@click.argument("target", type=Path)
def embeddings(source: str, scratch: Path, target: Path) -> None:
    from errandry_services.launcher.importing import convert_embeddings

    convert_embeddings(source, scratch, target)


@main.command("embedding-server")
@click.argument("source")
@click.argument("cache", type=Path)
def embedding_server(source: str, cache: Path) -> None:
    download_embeddings(source, cache)


if __name__ == "__main__":
    try:
        main()
    except ErrandryError as error:
        sys.exit(f"Error: {without_passwords(error.detail)}")
