"""The checks of `errandry doctor`. A fault ends only the checks that depend on it."""

from collections.abc import AsyncIterator

from errandry.llm.probe import Finding
from errandry.settings import Settings
from errandry.settings.root import config_path
from errandry_services.checkup import files, models, services


async def checkup(settings: Settings, wait_s: float) -> AsyncIterator[tuple[str, Finding]]:
    """Each finding with its subject, the slowest checks last."""
    yield "settings", Finding(True, f"Read from {config_path() or 'the environment'}.")
    for findings in (files.check(settings), services.check(settings, wait_s), models.check(settings)):
        async for found in findings:
            yield found
