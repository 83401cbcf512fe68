"""`web_search`, through SearXNG or Brave."""

import html
import json
import re
from typing import Any

import aiohttp
from yarl import URL

from errandry.formats.text import is_link
from errandry.settings.tools import ToolRules, WebSearch
from errandry.tools import web
from errandry.tools.builtin import one_text
from errandry.tools.call import Invocation, Outcome, Tool, ToolSource
from errandry.tools.definition import Definition
from errandry.tools.results import url_passwords

_BRAVE = "https://api.search.brave.com"
_MAX_BYTES = 2_000_000
_DEFINITION = Definition(
    name="web_search",
    description="Searches the web. Gives the title, address and a short extract of each result.",
    parameters=one_text("query", "What to search for", 400),
    idempotent=True,
)


def search_tool(settings: WebSearch, session: aiohttp.ClientSession, rules: ToolRules) -> Tool:
    key = settings.api_key.get_secret_value().strip() if settings.api_key else ""
    is_brave = settings.provider == "brave"

    async def run(call: Invocation) -> Outcome:
        base, headers = URL(settings.url or _BRAVE), {"Accept": "application/json"}
        if is_brave:
            url = (base / "res/v1/web/search").with_query(q=call.arguments["query"], count=settings.results)
            headers["X-Subscription-Token"] = key
        else:
            url = (base / "search").with_query(q=call.arguments["query"], format="json")
        try:
            async with session.get(url, headers=headers, allow_redirects=False, trace_request_ctx=call) as response:
                if response.status != 200:
                    return web.outcome_for_status(call, response.status, _advice(is_brave, response.status))
                body = await web.read_body(response, _MAX_BYTES)
        except aiohttp.ClientError as error:
            return call.broken(web.cause(error))
        try:
            answer = json.loads(body)
            return _from_brave(answer, settings.results) if is_brave else _from_searxng(answer, settings.results)
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return call.broken(f"The answer was not a list of results from {settings.provider}: check tools.search.url")

    identity = [_DEFINITION.without_rules(), settings.provider]
    return _DEFINITION.with_rules(rules).tool(
        "builtin", "built in", run, [key, *url_passwords([settings.url or ""])], identity
    )


def _advice(is_brave: bool, status: int) -> str:
    if status == 429:
        return "The search provider's rate limit was reached."
    if is_brave and status in (401, 403, 422):
        return "Check tools.search.api_key."
    return "SearXNG must list json under search.formats in its settings.yml." if status == 403 else ""


def _from_brave(answer: dict[str, Any], limit: int) -> Outcome:
    # Brave leaves `web` out when it finds nothing. Any other answer without it is an error, or not Brave's.
    is_empty = answer.get("type") == "search" and not answer.get("web")
    return _listed([] if is_empty else answer["web"]["results"], "description", limit)


def _from_searxng(answer: dict[str, Any], limit: int) -> Outcome:
    # Some engines, such as Wikipedia, give a box and no result.
    boxes = [box | {"title": box.get("infobox"), "url": box.get("id")} for box in answer.get("infoboxes") or ()]
    outcome = _listed(answer["results"] + boxes, "content", limit)
    if not outcome.sources and (down := answer.get("unresponsive_engines")):
        engines = ", ".join(f"{_plain(name)} ({_plain(reason)})" for name, reason, *_ in down)
        return Outcome("failed", f"The search failed, since these engines did not answer: {engines}. Try again later.")
    return outcome


def _listed(results: list[dict[str, Any]], extract: str, limit: int) -> Outcome:
    sources: list[ToolSource] = []
    entries = []
    for result in results:
        url = result.get("url")
        if len(sources) < limit and isinstance(url, str) and is_link(url) and all(url != s["url"] for s in sources):
            sources.append(ToolSource(title=_plain(result.get("title")) or url, url=url))
            entries.append(f"{len(sources)}. {sources[-1]['title']}\n{url}\n{_plain(result.get(extract))}".strip())
    return Outcome("succeeded", "\n\n".join(entries) or "The search found nothing.", sources)


def _plain(text: str | None) -> str:
    """Providers mark the words that matched, and escape the rest as HTML."""
    return " ".join(html.unescape(re.sub(r"</?(strong|b|em)>", "", (text or "")[:1000])).split())
