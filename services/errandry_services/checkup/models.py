"""Each model, by real calls."""

import asyncio
from collections.abc import AsyncIterator

from errandry.errors import ErrandryError
from errandry.llm.probe import Finding, probe
from errandry.settings import Settings
from errandry.settings.models import ModelProfile


async def check(settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    try:
        profiles = settings.profiles
    except ErrandryError as error:
        yield "models", Finding(False, error.detail)
        return
    if not profiles:
        cure = "Set ERRANDRY_LLM_BASE_URL and ERRANDRY_LLM_MODEL, or let `errandry up` run a local one."
        yield "models", Finding(False, f"None is set. {cure}")
    probes = {name: asyncio.create_task(_probe(profile)) for name, profile in profiles.items()}
    for name, findings in probes.items():
        for finding in await findings:
            yield f"model {name}", finding


async def _probe(profile: ModelProfile) -> list[Finding]:
    try:
        return await probe(profile)
    except ErrandryError as error:  # Such as a chat template that cannot be read.
        return [Finding(False, error.detail)]
