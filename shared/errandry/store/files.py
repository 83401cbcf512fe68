"""Files: their uploads, their bytes, and what prompts are given of them."""

import asyncio
import hashlib
from collections.abc import AsyncIterable, AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.settings.limits import Limits
from errandry.store.database import Database, IdempotencyKey, Refused, Unavailable

CHUNK_BYTES = 512 * 1024

_CONNECTIONS = 2


@dataclass(frozen=True, slots=True)
class Upload:
    id: str
    hash: bytes


def quotas(limits: Limits) -> Json:
    """As `limit_files` takes them."""
    return {"tenant_bytes": limits.tenant_file_bytes, "conversation_bytes": limits.conversation_file_bytes}


def too_large(limits: Limits) -> ErrandryError:
    detail = f"The file is larger than {limits.file_bytes:,} bytes (limits.file_bytes). Send a smaller one."
    return ErrandryError("file_too_large", detail)


class Transfers:
    """Moves files' bytes a chunk at a time, on so few of the process's connections that nothing else waits for one."""

    def __init__(self, db: Database, limits: Limits) -> None:
        self._db, self._limits = db, limits
        self._free = asyncio.Semaphore(_CONNECTIONS)

    @asynccontextmanager
    async def upload(
        self,
        content: AsyncIterable[bytes],
        tenant: str,
        name: str,
        media_type: str,
        conversation_id: str | None = None,
        is_metered: bool = False,
    ) -> AsyncIterator[Upload]:
        """Stores `content`. Unless the block gives the file its place, it is deleted again."""
        async with self._uploading(
            tenant, conversation_id, name, media_type, quotas(self._limits), is_metered
        ) as file_id:
            yield Upload(file_id, await self._write(file_id, content))

    @asynccontextmanager
    async def stage(self, parts: Iterable[bytes], tenant: str) -> AsyncIterator[str]:
        """Keeps `parts` as a file's chunks during the block, for input that is too large for one statement."""
        async with self._uploading(tenant, None, "import", "application/json", {}, is_metered=False) as file_id:
            for number, part in enumerate(parts):
                await self._add(file_id, number, part, {})
            yield file_id

    @asynccontextmanager
    async def _uploading(
        self, tenant: str, conversation_id: str | None, name: str, media_type: str, limits: Json, is_metered: bool
    ) -> AsyncIterator[str]:
        file_id = await self._db.call(
            "begin_upload",
            tenant=tenant,
            conversation=conversation_id,
            name=name,
            media_type=media_type,
            limits=limits,
            is_metered=is_metered,
        )
        try:
            yield file_id
        finally:
            with suppress(Unavailable):  # It then expires.
                await self._db.value(
                    "DELETE FROM files WHERE id = %(id)s AND status = 'uploading' RETURNING 'true'::json", id=file_id
                )

    async def download(self, file_id: str, size: int) -> AsyncIterator[bytes]:
        """Raises `Refused` if the file is deleted meanwhile."""
        number = 0
        while size > 0:
            async with self._free:
                chunk = await self._db.value(
                    "SELECT data FROM file_chunks WHERE file_id = %(id)s AND number = %(number)s",
                    id=file_id,
                    number=number,
                )
            if chunk is None:
                raise Refused("file_not_found")
            yield chunk
            number, size = number + 1, size - len(chunk)

    async def _write(self, file_id: str, content: AsyncIterable[bytes]) -> bytes:
        digest, held, number = hashlib.sha256(), bytearray(), 0
        async for data in content:
            held += data
            if number * CHUNK_BYTES + len(held) > self._limits.file_bytes:
                raise too_large(self._limits)
            digest.update(data)
            while len(held) >= CHUNK_BYTES:
                await self._add(file_id, number, bytes(held[:CHUNK_BYTES]), quotas(self._limits))
                del held[:CHUNK_BYTES]
                number += 1
        if held:
            await self._add(file_id, number, bytes(held), quotas(self._limits))
        return digest.digest()

    async def _add(self, file_id: str, number: int, data: bytes, limits: Json) -> None:
        async with self._free:
            await self._db.call("add_chunk", file=file_id, number=number, data=data, limits=limits)


async def finish_upload(db: Database, upload: Upload, idempotency: IdempotencyKey | None) -> str:
    """Returns the file's id, which after a repeated request is that of the first."""
    return str(await db.change("finish_upload", idempotency, file=upload.id, hash=upload.hash))


async def read(db: Database, tenant: str, file_id: str, token_conversation_id: str | None) -> Json:
    found: Json | None = await db.value(
        """SELECT file_view(f) FROM files f
        WHERE id = %(id)s AND tenant = %(tenant)s AND collection_id IS NULL AND status <> 'uploading'
          AND (%(conversation)s::uuid IS NULL OR (conversation_id = %(conversation)s AND is_shown(f)))""",
        id=file_id,
        conversation=token_conversation_id,
        tenant=tenant,
    )
    if found is None:
        raise Refused("file_not_found")
    return found


async def delete(db: Database, tenant: str, file_id: str, token_conversation_id: str | None) -> None:
    await db.change("delete_file", tenant=tenant, file=file_id, conversation=token_conversation_id)


async def contents(db: Database, file_ids: Sequence[str]) -> dict[str, str]:
    """Each file's whole text, or its image as a data URL."""
    found: dict[str, str] | None = await db.value(
        "SELECT json_object_agg(id, coalesce(image, text)) FROM files WHERE id = ANY (%(ids)s::uuid[])",
        ids=tuple(file_ids),
    )
    return found or {}
