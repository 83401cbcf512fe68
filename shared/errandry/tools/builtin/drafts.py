"""`search_drafts`: searches the drafts of this user's earlier conversations."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from errandry.formats.unspaced import UNSPACED, pieces
from errandry.settings.tools import ToolRules
from errandry.tools.builtin import one_text
from errandry.tools.call import Invocation, Outcome, Tool, ToolContext, ToolSource
from errandry.tools.definition import Definition

SearchDrafts = Callable[[ToolContext, str, int], Awaitable[Sequence[Mapping[str, Any]]]]
"""Takes the context, a query and a limit. Gives rows of `conversation_id`, `title`, `text` and `created_at`."""

_RESULTS = 5
_DEFINITION = Definition(
    name="search_drafts",
    description="Finds drafts that were written for this user in earlier conversations.",
    parameters=one_text("query", "A few words from the draft", 400),
    idempotent=True,
    tenants=["*"],  # It reads only the tenant's own drafts.
)


def drafts_tool(search: SearchDrafts, max_chars: int, rules: ToolRules) -> Tool:
    async def run(call: Invocation) -> Outcome:
        if not call.context.user.id:
            return Outcome("failed", "Not run. This conversation has no user id, so no earlier drafts belong to it.")
        query = call.arguments["query"]
        rows = await search(call.context, query, _RESULTS)
        if not rows:
            return Outcome("succeeded", "No earlier draft matches.")
        share = max(max_chars // len(rows) - 200, 100)
        sources = [
            ToolSource(title=row["title"] or "Untitled draft", url=f"/v1/conversations/{row['conversation_id']}")
            for row in rows
        ]
        entries = [
            f"{number}. {source['title']} ({str(row['created_at'])[:10]})\n{_excerpt(row['text'], query, share)}"
            for number, (source, row) in enumerate(zip(sources, rows, strict=True), 1)
        ]
        return Outcome("succeeded", "\n\n".join(entries), sources)

    return _DEFINITION.with_rules(rules).tool("builtin", "built in", run)


def _excerpt(text: str, query: str, chars: int) -> str:
    """The part around the query's longest word that is found, so that one long draft does not crowd out the rest."""
    words = sorted([*re.findall(r"\w+", re.sub(UNSPACED, " ", query)), *pieces(query)], key=len, reverse=True)
    found = next(filter(None, (re.search(word, text, re.IGNORECASE) for word in words)), None)
    start = max(min((found.start() if found else 0) - chars // 4, len(text) - chars), 0)
    return ("…" if start else "") + text[start : start + chars] + ("…" if start + chars < len(text) else "")
