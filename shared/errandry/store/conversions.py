"""The files worker's reads and writes. A write under a claim that has been lost changes nothing."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.store.database import Database, Refused


@dataclass(frozen=True, slots=True)
class Conversion:
    """`columns` are for `end_conversion`. A document also has its `index`, and any `embeddings` by `model`."""

    columns: Json
    index: bytes | None = None
    model: str | None = None
    embeddings: Mapping[int, Sequence[float]] = field(default_factory=dict)


def failure(error: ErrandryError) -> Json:
    return {"code": error.code, "detail": error.detail}


async def claim(db: Database, file_id: str, lease_s: float) -> Json | None:
    claimed: Json | None = await db.change("claim_file", file=file_id, lease_s=lease_s)
    return claimed


async def finish(db: Database, file_id: str, claim: int, conversion: Conversion) -> None:
    with suppress(Refused):
        await db.change(
            "finish_conversion",
            file=file_id,
            claim=claim,
            result=conversion.columns,
            index=conversion.index and conversion.index.decode(),
            model=conversion.model,
            embeddings={str(number): values for number, values in conversion.embeddings.items()},
        )


async def retry(db: Database, file_id: str, claim: int, error: ErrandryError, retry_after_s: float) -> None:
    """After its last try, a conversion fails with `error`."""
    await db.change("retry_file", file=file_id, claim=claim, error=failure(error), retry_after_s=retry_after_s)


async def request_transcription(db: Database, file_id: str, claim: int) -> None:
    await db.change("request_transcription", file=file_id, claim=claim)


async def abandon(db: Database, file_id: str) -> None:
    await db.change("abandon_file", file=file_id)


async def request_embeddings(db: Database, model: str) -> bool:
    """Returns whether there may be more to ask for."""
    return bool(await db.call("request_embeddings", model=model))


async def finish_embedding(db: Database, file_id: str, claim: int, model: str | None) -> None:
    """`model` is None while passages are left."""
    await db.change("finish_embedding", file=file_id, claim=claim, model=model)
