"""The versions of a conversation's draft, and the search over a user's drafts."""

from errandry.effects import Json
from errandry.store.conversations import OWN, ensure_exists
from errandry.store.database import Database, Once
from errandry.store.pages import Paging, page

SEARCHED_CONVERSATIONS = 2000
"""Drafts are analysed when searched rather than on every write, so a search covers a user's latest ones."""

# Any word may match, and those that match most come first. Stemming is English; other words match as written.
_SEARCH = """
WITH latest AS (
    SELECT id, d.* FROM (
        SELECT id FROM conversations WHERE tenant = %(tenant)s AND user_id = %(user_id)s AND id <> %(id)s
        ORDER BY id DESC LIMIT %(conversations)s) own, current_draft(id) d
), wanted AS (
    SELECT replace(plainto_tsquery('english', %(query)s)::text, ' & ', ' | ')::tsquery AS query
), ranked AS (
    SELECT id AS conversation_id, title, text, created_at, ts_rank(words, query) AS rank
    FROM latest, wanted, LATERAL (
        SELECT setweight(to_tsvector('english', coalesce(title, '')), 'A') || to_tsvector('english', left(text, 100000))
        AS words OFFSET 0) analysed
    WHERE words @@ query ORDER BY rank DESC, created_at DESC LIMIT %(limit)s
)
SELECT coalesce(json_agg(json_build_object(
    'conversation_id', conversation_id, 'title', title, 'text', text, 'created_at', created_at)), '[]') FROM ranked
"""


async def versions(db: Database, tenant: str, conversation_id: str, paging: Paging) -> Json:
    rows = f"""SELECT draft_view(d) AS item, version AS key FROM drafts d
        WHERE conversation_id = ({OWN}) AND version > %(version)s ORDER BY version"""
    found = await page(db, rows, paging, id=conversation_id, tenant=tenant, version=paging.numbers(1)[0])
    if not found["items"]:
        await ensure_exists(db, tenant, conversation_id)
    return found


async def edit(
    db: Database, tenant: str, conversation_id: str, base_version: int, title: str | None, text: str, once: Once | None
) -> Json:
    draft: Json = await db.change(
        "edit_draft",
        once,
        tenant=tenant,
        conversation=conversation_id,
        base_version=base_version,
        title=title,
        text=text,
    )
    return draft


async def search(db: Database, tenant: str, user_id: str, conversation_id: str, query: str, limit: int) -> list[Json]:
    """The current drafts of this user's other conversations."""
    found: list[Json] = await db.value(
        _SEARCH,
        tenant=tenant,
        user_id=user_id,
        id=conversation_id,
        query=query,
        limit=limit,
        conversations=SEARCHED_CONVERSATIONS,
    )
    return found
