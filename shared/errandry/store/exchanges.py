"""A conversation's messages together with their turns, from its end backwards."""

from errandry.formats.jsontext import Json
from errandry.store.conversations import OWN, ensure_exists
from errandry.store.database import Database
from errandry.store.pages import Paging, page

_ROWS = f"""
    SELECT number AS key, json_build_object(
        'number', number,
        'messages', ARRAY(SELECT message_view(m) FROM messages m
                          WHERE conversation_id = %(id)s AND exchange = number ORDER BY place),
        'turns', ARRAY(SELECT turn_view(t) FROM turns t
                       WHERE conversation_id = %(id)s AND exchange = number ORDER BY step),
        'stream', (SELECT min(stream) FROM turns
                   WHERE conversation_id = %(id)s AND exchange = number AND status = 'running')) AS item
    FROM (SELECT DISTINCT exchange AS number FROM messages
          WHERE conversation_id = ({OWN}) AND exchange >= %(first)s AND exchange < %(before)s
          ORDER BY exchange DESC LIMIT %(limit)s) latest
    ORDER BY number DESC"""


async def newest_first(db: Database, tenant: str, conversation_id: str, first: int, paging: Paging) -> Json:
    """Those numbered `first` or higher. Each has the `stream` of its running turn in place of a cursor."""
    before = paging.numbers(1)[0] if paging.after else 2**31 - 1
    found = await page(db, _ROWS, paging, id=conversation_id, tenant=tenant, first=first, before=before)
    if not found["items"]:
        await ensure_exists(db, tenant, conversation_id)
    return found
