"""`read_page`: a public web page as clean text."""

import json
import re

import aiohttp
from yarl import URL

from errandry.runtime.children import Children
from errandry.settings.tools import ToolRules
from errandry.tools import web
from errandry.tools.builtin import one_text
from errandry.tools.call import Invocation, Outcome, Tool, ToolSource
from errandry.tools.definition import Definition

MAX_PAGE_BYTES = 2_000_000
MAX_REDIRECTS = 5
MAX_PARSE_SECONDS = 10

_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml)")
_DEFINITION = Definition(
    name="read_page",
    description="Reads a public web page, and gives its text.",
    parameters=one_text("url", "The page's http or https address", 2000),
    idempotent=True,
)


def page_tool(guarded: aiohttp.ClientSession, children: Children, rules: ToolRules) -> Tool:
    async def run(call: Invocation) -> Outcome:
        if not (url := _address(call.arguments["url"])):
            return Outcome("failed", "Not run. url must be an http or https address, with no user name or password.")
        try:
            async with guarded.get(url, max_redirects=MAX_REDIRECTS + 1, trace_request_ctx=call) as response:
                if not 200 <= response.status < 300:
                    return web.outcome_for_status(call, response.status)
                kind = response.content_type if "Content-Type" in response.headers else _HTML[0]
                if not _TEXT.fullmatch(kind):
                    return Outcome("failed", f"Not read. The page is {kind[:100]}, and only HTML and text can be read.")
                body = await web.read_body(response, MAX_PAGE_BYTES + 1)
        except aiohttp.ClientError as error:
            refused = aiohttp.ClientConnectorError | aiohttp.InvalidURL | aiohttp.RedirectClientError
            if isinstance(error, refused | aiohttp.TooManyRedirects):
                return Outcome("failed", f"Not read. {web.cause(error)}.")
            return call.broken(web.cause(error))

        title, text = "", await web.decoded(body[:MAX_PAGE_BYTES], response, sniff=not kind.endswith("json"))
        if kind in _HTML:
            if not (read := await _readable(text, children)):
                return Outcome("failed", "Not read. The page's markup takes too much time or memory to read.")
            title, text = read
        if len(body) > MAX_PAGE_BYTES:
            text += "\n[The rest of the page was not read.]"
        source = ToolSource(title=title or str(response.url), url=str(response.url))
        return Outcome("succeeded", f"{title}\n\n{text}".strip() or "The page has no text.", [source])

    return _DEFINITION.with_rules(rules).tool("builtin", "built in", run)


def _address(text: str) -> URL | None:
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and not (url.user or url.password) else None
    except ValueError:
        return None


async def _readable(markup: str, children: Children) -> tuple[str, str] | None:
    """The title and the text, or None if the process ran into one of its limits."""
    process = await children.start("errandry.tools.builtin.page_process", MAX_PARSE_SECONDS)
    try:
        output, _ = await process.communicate(markup.encode(errors="replace"))
    finally:
        children.end(process)
    if process.returncode:
        return None
    title, text = json.loads(output)
    return title, text
