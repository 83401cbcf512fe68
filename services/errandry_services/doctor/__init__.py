"""The checks of `errandry doctor`. A failed check skips only the checks that depend on it."""

from collections.abc import AsyncIterator

from errandry.settings import Settings
from errandry.settings.file import config_path
from errandry_services.doctor import files, models, services
from errandry_services.doctor.finding import Finding


async def run_checks(settings: Settings, wait_s: float) -> AsyncIterator[tuple[str, Finding]]:
    """Each finding with its subject, the slowest checks last."""
    yield "settings", Finding(True, f"Read from {config_path() or 'the environment'}.")
    folder = await files.load(settings)
    for found in files.check(settings, folder):
        yield found
    for findings in (services.check(settings, folder, wait_s), models.check(settings)):
        async for found in findings:
            yield found
