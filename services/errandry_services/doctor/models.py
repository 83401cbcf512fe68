"""Checks each model with real calls."""

import asyncio
import wave
from collections.abc import AsyncIterator
from pathlib import Path
from tempfile import TemporaryDirectory

from errandry.errors import ErrandryError
from errandry.llm.embeddings import Embedder
from errandry.llm.transcription import Transcriber
from errandry.settings import Settings
from errandry.settings.models import EmbeddingModel, TranscriptionModel
from errandry_services.doctor.finding import Finding
from errandry_services.doctor.probe import probe


async def check(settings: Settings) -> AsyncIterator[tuple[str, Finding]]:
    try:
        profiles = settings.profiles
    except ErrandryError as error:
        yield "models", Finding(False, error.detail)
        return
    if not profiles:
        fix = "Set ERRANDRY_LLM_BASE_URL and ERRANDRY_LLM_MODEL, or let `errandry up` run a local one."
        yield "models", Finding(False, f"None is set. {fix}")
    probes = {name: asyncio.create_task(probe(profile, settings.persona)) for name, profile in profiles.items()}
    for name, findings in probes.items():
        for finding in await findings:
            yield f"model {name}", finding
    if settings.embeddings:
        yield "embeddings", await _embeddings(settings.embeddings)
    if settings.transcription:
        yield "transcription", await _transcription(settings.transcription)


async def _embeddings(profile: EmbeddingModel) -> Finding:
    embedder = Embedder(profile)
    try:
        (embedding,) = await embedder(["Hello"])
    except ErrandryError as error:
        return Finding(False, error.detail)
    finally:
        await embedder.close()
    return Finding(True, f"{profile.model} at {profile.address} gives {len(embedding):,} dimensions.")


async def _transcription(profile: TranscriptionModel) -> Finding:
    transcriber = Transcriber(profile)
    try:
        with TemporaryDirectory() as folder:
            await transcriber(_silence(Path(folder)), "wav", "", None)
    except ErrandryError as error:
        return Finding(False, error.detail)
    finally:
        await transcriber.close()
    return Finding(True, f"{profile.model} at {profile.address} takes a recording.")


def _silence(folder: Path) -> Path:
    """Writes one second of it."""
    path = folder / "silence.wav"
    with wave.open(str(path), "wb") as audio:
        audio.setparams((1, 2, 16_000, 0, "NONE", ""))
        audio.writeframes(bytes(32_000))
    return path
