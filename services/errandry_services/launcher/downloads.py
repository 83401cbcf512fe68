"""The process that downloads for the launcher, with progress on standard error."""

import asyncio
from pathlib import Path

import click


@click.group()
def main() -> None:
    pass


@main.command()
@click.argument("spec")
@click.argument("prefix", type=Path)
@click.argument("cache", type=Path)
def package(spec: str, prefix: Path, cache: Path) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    async def solve_and_install() -> None:
        gateway = Gateway(cache_dir=cache / "index")
        records = await solve(["conda-forge"], [spec], gateway, virtual_packages=VirtualPackage.detect())
        click.echo(f"  {len(records)} packages, {sum(record.size or 0 for record in records) / 1e6:.0f} MB", err=True)
        await install(records, prefix, cache_dir=cache / "packages", execute_link_scripts=False)

    click.echo(f"Installing {spec} from conda-forge into {prefix} (once)", err=True)
    try:
        asyncio.run(solve_and_install())
    except Exception as error:  # rattler's errors share no base class.
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
