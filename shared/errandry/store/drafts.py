"""The versions of a conversation's draft, and the search over a user's drafts."""

from datetime import datetime

from errandry.conversation.context import CurrentDraft
from errandry.formats.jsontext import Json
from errandry.formats.rows import from_row
from errandry.formats.unspaced import UNSPACED, pieces
from errandry.store.conversations import OWN, ensure_exists
from errandry.store.database import Database, IdempotencyKey, Refused
from errandry.store.pages import Paging, page

SEARCHED_CONVERSATIONS = 2000
"""Drafts are analysed when searched rather than on every write, so a search covers only the latest conversations."""

# Any word may match, and the best matches come first. Stemming is English; other words match as written.
# Postgres takes a run of unspaced text for one word. So such runs are taken out, and searched for the query's pieces.
_SEARCH = """
WITH latest AS (
    SELECT id, d.* FROM (
        SELECT id FROM conversations WHERE tenant = %(tenant)s AND user_id = %(user_id)s AND id <> %(id)s AND NOT trial
        ORDER BY id DESC LIMIT %(conversations)s) own,
    LATERAL (SELECT DISTINCT ON (task) * FROM drafts WHERE conversation_id = id ORDER BY task, version DESC) d
), wanted AS (
    SELECT replace(
        plainto_tsquery('english', regexp_replace(%(query)s, %(unspaced)s, ' ', 'g'))::text, ' & ', ' | '
    )::tsquery AS query
), ranked AS (
    SELECT id AS conversation_id, title, text, created_at
    FROM latest, wanted, LATERAL (SELECT coalesce(title, '') AS head, left(text, 100000) AS body OFFSET 0) searched,
    LATERAL (
        SELECT setweight(to_tsvector('english', regexp_replace(head, %(unspaced)s, ' ', 'g')), 'A')
            || to_tsvector('english', regexp_replace(body, %(unspaced)s, ' ', 'g')) AS words,
        (SELECT count(*) FILTER (WHERE strpos(head, piece) > 0) + count(*) FILTER (WHERE strpos(body, piece) > 0)
            FROM unnest(%(pieces)s::text[]) piece) AS hits
        OFFSET 0) analysed
    WHERE words @@ query OR hits > 0
    ORDER BY hits + (words @@ query)::int DESC, ts_rank(words, query) DESC, created_at DESC LIMIT %(limit)s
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


async def read(db: Database, conversation_id: str, task: str, version: int) -> CurrentDraft:
    """Raises `Refused` unless that version is one of `task`'s."""
    found = await db.value(
        """SELECT json_build_object('version', version, 'title', title, 'text', text) FROM drafts
        WHERE conversation_id = %(id)s AND task = %(task)s AND version = %(version)s""",
        id=conversation_id,
        task=task,
        version=version,
    )
    if found is None:
        raise Refused("draft_not_found")
    return from_row(CurrentDraft, found)


async def as_of(db: Database, conversation_id: str, task: str, moment: datetime) -> Json | None:
    """The draft that `task` had at that moment."""
    found: Json | None = await db.value(
        """SELECT draft_view(d) FROM drafts d WHERE conversation_id = %(id)s AND task = %(task)s
        AND created_at <= %(moment)s ORDER BY version DESC LIMIT 1""",
        id=conversation_id,
        task=task,
        moment=moment,
    )
    return found


async def edit(
    db: Database,
    tenant: str,
    conversation_id: str,
    base_version: int,
    title: str | None,
    text: str,
    idempotency: IdempotencyKey | None,
    *,
    by_token: bool = False,
) -> Json:
    draft: Json = await db.change(
        "edit_draft",
        idempotency,
        tenant=tenant,
        conversation=conversation_id,
        base_version=base_version,
        title=title,
        text=text,
        by_token=by_token,
    )
    return draft


async def restore(
    db: Database,
    tenant: str,
    conversation_id: str,
    version: int,
    base_version: int | None,
    idempotency: IdempotencyKey | None,
    *,
    by_token: bool,
) -> Json:
    draft: Json = await db.change(
        "restore_draft",
        idempotency,
        tenant=tenant,
        conversation=conversation_id,
        version=version,
        base_version=base_version,
        by_token=by_token,
    )
    return draft


async def search(db: Database, tenant: str, user_id: str, conversation_id: str, query: str, limit: int) -> list[Json]:
    """The latest draft of each task in this user's other conversations, but for trials."""
    found: list[Json] = await db.value(
        _SEARCH,
        tenant=tenant,
        user_id=user_id,
        id=conversation_id,
        query=query,
        unspaced=UNSPACED,
        pieces=tuple(pieces(query)),
        limit=limit,
        conversations=SEARCHED_CONVERSATIONS,
    )
    return found
