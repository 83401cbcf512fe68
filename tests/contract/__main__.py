"""`scripts/regenerate`"""

import tempfile
from pathlib import Path

import click

from tests.contract import dumps, facts, revisions, sample
from tests.docs.reference import GENERATED


@click.command()
@click.option("--unreleased", is_flag=True, help="Accept removals too, and redo the last revision's pin and sample.")
def regenerate(unreleased):
    """Write the generated docs, pin what was added to the public surface, and make a new revision's sample."""
    for name, text in GENERATED.items():
        (facts.ROOT / "docs" / name).write_text(text(), encoding="utf-8")

    breaks = [f"No longer true: {fact}" for surface in facts.SURFACES for fact in facts.differences(surface)[0]]
    released = {name: pin for name, pin in revisions.pinned().items() if not (unreleased and name == revisions.HEAD)}
    if diagnostics := [*(() if unreleased else breaks), *revisions.diagnostics(released)]:
        raise click.ClickException("\n".join([*diagnostics, "Nothing was pinned. See docs/contributing.md."]))
    for line in breaks:
        click.echo(line)
    for surface in facts.SURFACES:
        facts.pin(surface)

    if revisions.HEAD not in released:
        with tempfile.TemporaryDirectory() as folder:
            sample.make(revisions.HEAD, Path(folder))
        revisions.pin()
        click.echo(f"Wrote the sample of revision {revisions.HEAD} to {dumps.STORED.relative_to(facts.ROOT)}.")


regenerate(prog_name="scripts/regenerate")
