"""Collections and their documents."""

from collections.abc import Sequence

from errandry.formats.jsontext import Json
from errandry.settings import Settings
from errandry.store.catalog import folder_origin
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.files import Upload
from errandry.store.pages import Paging, page

FOLDER = ""
"""The owner of the collections in the tasks folder."""

# A document's latest version, or with `searched` the one in service. The tenant's own comes before the folder's.
_DOCUMENTS = """
    SELECT DISTINCT ON (f.name) f.name AS key, document_view(f) AS item, f.id
    FROM collections_of(%(tenant)s, ARRAY[%(collection)s], true) c JOIN files f ON f.collection_id = c.id
    WHERE {} ORDER BY f.name, c.tenant DESC, (f.status = 'ready') = %(searched)s DESC"""


async def put(
    db: Database, owner: str, collection: str, upload: Upload, idempotency: IdempotencyKey | None = None
) -> Json:
    document: Json = await db.change(
        "put_document", idempotency, owner=owner, collection=collection, file=upload.id, hash=upload.hash
    )
    return document


async def delete(db: Database, owner: str, collection: str, name: str) -> None:
    await db.call("delete_document", owner=owner, collection=collection, name=name)


async def read(db: Database, tenant: str, collection: str, name: str, *, searched: bool = False) -> tuple[str, Json]:
    """The id of the document's file, and the document."""
    found = await db.value(
        f"SELECT to_json(d) FROM ({_DOCUMENTS.format('f.name = %(name)s')}) d",
        tenant=tenant,
        collection=collection,
        name=name,
        searched=searched,
    )
    if found is None:
        raise Refused("document_not_found")
    return found["id"], found["item"]


async def documents(db: Database, tenant: str, collection: str, paging: Paging) -> Json:
    rows = _DOCUMENTS.format("f.name > %(after)s")
    return await page(db, rows, paging, tenant=tenant, collection=collection, after=paging.after or "", searched=False)


async def collections(db: Database, tenant: str, paging: Paging) -> Json:
    rows = """SELECT c.name AS key, json_build_object('name', c.name, 'documents', count(DISTINCT f.name)) AS item
        FROM collections_of(%(tenant)s, NULL, true) c JOIN files f ON f.collection_id = c.id
        WHERE c.name > %(after)s GROUP BY c.name ORDER BY c.name"""
    return await page(db, rows, paging, tenant=tenant, after=paging.after or "")


async def collection_names(db: Database, tenant: str) -> list[str]:
    """Those with documents that the tenant's own tasks may read."""
    found: list[str] | None = await db.value(
        """SELECT json_agg(DISTINCT name) FROM collections_of(%(tenant)s, NULL, true) c
        WHERE EXISTS (SELECT FROM files WHERE collection_id = c.id)""",
        tenant=tenant,
    )
    return found or []


async def collection_ids(db: Database, tenant: str, names: Sequence[str], needs_grant: bool = True) -> list[str]:
    found: list[str] | None = await db.value(
        "SELECT json_agg(id) FROM collections_of(%(tenant)s, %(names)s::text[], %(needs_grant)s)",
        tenant=tenant,
        names=tuple(names),
        needs_grant=needs_grant,
    )
    return found or []


async def save_folder(db: Database, settings: Settings, names: Sequence[str]) -> dict[str, dict[str, str]] | None:
    """Makes these the folder's collections, and returns the hashes of their documents.

    Returns None, and changes nothing, if they are the bundled ones and the operator has a folder elsewhere.
    """
    named, bundled = folder_origin(settings)
    grants = {name: rules.tenants if (rules := settings.knowledge.get(name)) else [] for name in names}
    stored: dict[str, dict[str, str]] | None = await db.call(
        "save_folder_collections", grants=grants, named=named, bundled=bundled
    )
    return stored
