"""The consent page as HTML. It has no script, and loads nothing."""

import base64
import hashlib
import unicodedata
from datetime import datetime
from pathlib import Path
from typing import Any

from babel.dates import format_date, format_time
from fastapi.responses import HTMLResponse
from jinja2 import Environment

from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.formats.zones import time_zone
from errandry.tasks.parts import nearest_language
from errandry_services.gateway.consent.phrases import PHRASES

_STYLE = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
_POLICY = (
    "default-src 'none'",
    f"style-src 'sha256-{base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()}'",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex, nofollow, nosnippet",
}
# Line breaks, and the joiners that emoji and some scripts are written with.
_HARMLESS = "\t\n\r\u200c\u200d"


def as_text(value: Any) -> str:
    """Invisible characters are spelled out, since they could hide or reorder what the approver reads."""
    text = value if isinstance(value, str) and value.strip() else jsontext.spaced(value)
    return "".join(
        f"[U+{ord(char):04X}]" if unicodedata.category(char) in ("Cc", "Cf") and char not in _HARMLESS else char
        for char in text
    )


_ENVIRONMENT = Environment(autoescape=True, trim_blocks=True)
_ENVIRONMENT.filters["as_text"] = as_text
_TEMPLATE = _ENVIRONMENT.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))


def approval_page(approval: Json, status: int = 200, notice: str | None = None) -> HTMLResponse:
    """`approval` is as `approvals.read_for_link` returns it. `notice` names a phrase."""
    language = nearest_language(PHRASES, approval["language"])
    zone = time_zone(approval["timezone"] or "UTC")
    until = datetime.fromisoformat(approval["expires_at"]).astimezone(zone)
    return _page(
        language,
        status,
        heading="approved" if approval["status"] == "running" else approval["status"],
        notice=notice,
        call=approval["call"],
        until=f"{format_date(until, 'long', language)}, {format_time(until.time(), 'short', locale=language)} ({zone})",
    )


def refusal_page(phrase: str, status: int, accept_language: str) -> HTMLResponse:
    """With no conversation to go by, it is in the browser's language."""
    return _page(nearest_language(PHRASES, accept_language[:2]), status, heading=phrase)


def _page(language: str, status: int, **values: Any) -> HTMLResponse:
    html = _TEMPLATE.render(language=language, words=PHRASES[language], style=_STYLE, **values)
    return HTMLResponse(html, status, HEADERS)
