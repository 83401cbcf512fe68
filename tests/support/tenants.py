"""Further tenants on a running stack."""

import asyncio
import uuid

from errandry.store import Database, keys, tenants
from tests.support.api import Api


def add_tenant(stack, scopes=("admin",), name=None, **limits):
    """An `Api` with a new key, its `tenant` and its `key_id`. Quicker than `errandry keys create`."""
    name = name or f"tenant-{uuid.uuid4().hex[:8]}"

    async def create():
        db = Database(stack.database_url)
        try:
            await tenants.save(db, name, limits)
            return await keys.create(db, name, "tests", scopes)
        finally:
            await db.close()

    key_id, key = asyncio.run(create())
    api = Api(stack.url, key)
    api.tenant, api.key_id = name, key_id
    return api
