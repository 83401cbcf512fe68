"""Files with passages, written straight into a database."""

import uuid
from collections.abc import Sequence

from errandry.formats.passages import Passage, index_of
from errandry.store import Database

_COLLECTION = "INSERT INTO collections (tenant, name) VALUES ('default', %(name)s) RETURNING to_json(id)"
_FILE = """
    WITH file AS (
        INSERT INTO files (tenant, collection_id, name, media_type, status, kind)
        VALUES ('default', %(owner)s, %(name)s, 'text/plain', 'ready', 'document') RETURNING id)
    SELECT to_json(id), add_passages(id, %(owner)s, %(index)s) FROM file"""


async def add_collection(db: Database, name: str | None = None) -> str:
    return await db.value(_COLLECTION, name=name or uuid.uuid4().hex)


async def add_file(db: Database, owner: str, passages: Sequence[Passage | str], name: str | None = None) -> str:
    index = index_of([Passage(each, None) if isinstance(each, str) else each for each in passages])
    return await db.value(_FILE, owner=owner, name=name or uuid.uuid4().hex, index=index.decode())


async def delete_file(db: Database, file_id: str) -> None:
    await db.value("DELETE FROM files WHERE id = %(id)s RETURNING to_json(id)", id=file_id)
