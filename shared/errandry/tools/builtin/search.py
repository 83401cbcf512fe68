"""`web_search`, through SearXNG or Brave."""

import html
import json
import re
from typing import Any

import aiohttp
from yarl import URL

from errandry.settings.tools import WebSearch
from errandry.text import is_link
from errandry.tools import web
from errandry.tools.builtin import one_text
from errandry.tools.call import Call, Outcome, Source, Tool
from errandry.tools.definition import Definition

_BRAVE = "https://api.search.brave.com"
_MAX_BYTES = 2_000_000
_DEFINITION = Definition(
    name="web_search",
    description="Searches the web. Gives the title, address and a short extract of each result.",
    parameters=one_text("query", "What to search for", 400),
    idempotent=True,
)


def search_tool(settings: WebSearch, session: aiohttp.ClientSession) -> Tool:
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    is_brave = settings.provider == "brave"

    async def run(call: Call) -> Outcome:
        base, headers = URL(settings.url or _BRAVE), {"Accept": "application/json"}
        if is_brave:
            url = (base / "res/v1/web/search").with_query(q=call.arguments["query"], count=settings.results)
            headers["X-Subscription-Token"] = key
        else:
            url = (base / "search").with_query(q=call.arguments["query"], format="json")
        try:
            async with session.get(url, headers=headers, allow_redirects=False, trace_request_ctx=call) as response:
                if response.status != 200:
                    return web.by_status(call, response.status, _advice(is_brave, response.status))
                body = await web.read_body(response, _MAX_BYTES)
        except aiohttp.ClientError as error:
            return call.broken(web.cause(error))
        try:
            answer = json.loads(body)
            # Brave leaves `web` out when it finds nothing.
            results = (answer.get("web") or {}).get("results", []) if is_brave else answer["results"]
            return _listed(results, "description" if is_brave else "content", settings.results)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return call.broken(f"The answer was not a list of results from {settings.provider}: check tools.search.url")

    spec = _DEFINITION.spec("builtin", [_DEFINITION.model_dump(), settings.provider])
    return Tool(spec, "built in", run, [key])


def _advice(is_brave: bool, status: int) -> str:
    if status == 429:
        return "The search provider's rate limit was reached."
    if is_brave and status in (401, 403, 422):
        return "Check tools.search.api_key."
    return "SearXNG must list json under search.formats in its settings.yml." if status == 403 else ""


def _listed(results: list[dict[str, Any]], extract: str, limit: int) -> Outcome:
    sources: list[Source] = []
    entries = []
    for result in results:
        url = result.get("url")
        if len(sources) < limit and isinstance(url, str) and is_link(url) and all(url != s["url"] for s in sources):
            sources.append(Source(title=_plain(result.get("title")) or url, url=url))
            entries.append(f"{len(sources)}. {sources[-1]['title']}\n{url}\n{_plain(result.get(extract))}".strip())
    return Outcome("succeeded", "\n\n".join(entries) or "The search found nothing.", sources)


def _plain(text: str | None) -> str:
    """Providers mark the words that matched, and escape the rest as HTML."""
    return " ".join(html.unescape(re.sub(r"</?(strong|b|em)>", "", (text or "")[:1000])).split())
