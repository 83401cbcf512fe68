"""`read_page`: a public web page as clean text."""

import json
import re

import aiohttp
from yarl import URL

from errandry.tools import web
from errandry.tools.builtin import one_text
from errandry.tools.call import Call, Outcome, Source, Tool
from errandry.tools.children import Children
from errandry.tools.definition import Definition

MAX_PAGE_BYTES = 2_000_000
MAX_REDIRECTS = 5

_HTML = ("text/html", "application/xhtml+xml")
_TEXT = re.compile(r"text/.*|application/(.*\+)?(json|xml)")
_META_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_DEFINITION = Definition(
    name="read_page",
    description="Reads a public web page, and gives its text.",
    parameters=one_text("url", "The page's http or https address", 2000),
    idempotent=True,
)


def page_tool(guarded: aiohttp.ClientSession, children: Children) -> Tool:
    async def run(call: Call) -> Outcome:
        if not (url := _address(call.arguments["url"])):
            return Outcome("failed", "Not run. url must be an http or https address, with no user name or password.")
        try:
            async with guarded.get(url, max_redirects=MAX_REDIRECTS + 1, trace_request_ctx=call) as response:
                if not 200 <= response.status < 300:
                    return web.by_status(call, response.status)
                kind = response.content_type if "Content-Type" in response.headers else _HTML[0]
                if not _TEXT.fullmatch(kind):
                    return Outcome("failed", f"Not read. The page is {kind[:100]}, and only HTML and text can be read.")
                body = await web.read_body(response, MAX_PAGE_BYTES)
        except aiohttp.ClientError as error:
            refused = aiohttp.ClientConnectorError | aiohttp.InvalidURL | aiohttp.RedirectClientError
            if isinstance(error, refused | aiohttp.TooManyRedirects):
                return Outcome("failed", f"Not read. {web.cause(error)}.")
            return call.broken(web.cause(error))

        declared = _META_CHARSET.search(body[:4096]) if kind in _HTML else None
        title, text = "", web.decoded(body, response.charset or (declared[1].decode() if declared else None))
        if kind in _HTML:
            title, text = await _readable(text, children)
        source = Source(title=title or str(response.url), url=str(response.url))
        return Outcome("succeeded", f"{title}\n\n{text}".strip() or "The page has no text.", [source])

    return Tool(_DEFINITION.spec("builtin"), "built in", run)


def _address(text: str) -> URL | None:
    try:
        url = URL(text.strip())
        return url if url.scheme in ("http", "https") and url.host and not (url.user or url.password) else None
    except ValueError:
        return None


async def _readable(markup: str, children: Children) -> tuple[str, str]:
    process = await children.start("errandry.tools.builtin.markup")
    try:
        output, _ = await process.communicate(markup.encode(errors="replace"))
    finally:
        children.end(process)
    title, text = json.loads(output)
    return title, text
