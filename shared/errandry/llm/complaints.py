"""A server's errors, in whatever shape they come, and what each means for the turn."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from errandry.calls import ModelError
from errandry.errors import seconds_to_wait
from errandry.settings.models import ModelProfile
from errandry.text import storable

MAX_BODY_BYTES = 65_536
MAX_RETRY_AFTER_S = 3600

URL_SETTING = "ERRANDRY_LLM_BASE_URL (or the model's base_url in errandry.toml)"

_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length|(prompt|input) is too long"
    r"|(exceeds?|longer than|larger than) [\w' ]{0,30}context (size|length|window)|context size has been exceeded"
    r"|exceeds the maximum number of tokens",
    re.IGNORECASE,
)
_WINDOW = re.compile(r"(?:context (?:length|size|window)|model length)(?: is| of)?(?: only)? \(?(\d{3,8})\b")
_BUSY = re.compile(r"rate.?limit|overloaded|unavailable", re.IGNORECASE)
_STATUS_OF_CODE = {
    "invalid_api_key": 401,
    "authentication_error": 401,
    "model_not_found": 404,
    "invalid_request_error": 400,
}


@dataclass(frozen=True, slots=True)
class Complaint:
    """`codes` are the error's code and type. Under HTTP 200, `status` is the one that the body names, if any."""

    status: int
    message: str
    codes: str = ""
    retry_after: float | None = None
    window: int | None = None

    @classmethod
    def read(cls, status: int, body: bytes, headers: Mapping[str, str] | None = None) -> Self:
        text = body[:MAX_BODY_BYTES].decode(errors="replace")
        error = _error_object(text)
        message = str(error.get("message") or error.get("detail") or text)
        code, kind = error.get("code"), error.get("type")
        if status == 200:
            named = code if isinstance(code, int) else _STATUS_OF_CODE.get(str(code), _STATUS_OF_CODE.get(str(kind)))
            status = named if named and 400 <= named < 600 else 200
        stated = _WINDOW.search(message)
        window = error.get("n_ctx") or (int(stated[1]) if stated else None)
        window = window if isinstance(window, int) and window > 0 else None
        return cls(status, message, f"{code or ''} {kind or ''}", _retry_after(headers or {}), window)

    @property
    def overflow(self) -> bool:
        return self.status != 429 and bool(_OVERFLOW.search(f"{self.codes} {self.message}"))

    def error(self, profile: ModelProfile, begun: bool) -> ModelError:
        """`begun` says that the model had already written something, so that calling again is a new attempt."""
        where = f"The model at {profile.address}"
        said = f"{f'HTTP {self.status}: ' if self.status != 200 else ''}{quoted(self.message, profile)}"
        if "insufficient_quota" in self.codes or self.status == 402:
            return ModelError("fatal", "model_quota_exhausted", f"{where} has no quota left ({said}). Add credit.")
        if self.status in (401, 403):
            cure = "Check ERRANDRY_LLM_API_KEY (or the model's api_key in errandry.toml)."
            return ModelError("fatal", "model_unauthorized", f"{where} refused the key ({said}). {cure}")
        if self.status in (404, 405):
            cure = f"Check ERRANDRY_LLM_MODEL, and {URL_SETTING}, which usually ends in /v1."
            return ModelError("fatal", "model_not_found", f"{where} does not serve {profile.model!r} ({said}). {cure}")
        if not begun and (self.overflow or self.status == 413):
            cure = "Shorten the message, or set the model's context_tokens to its real window."
            return ModelError("overflow", "context_overflow", f"{where} cannot fit the prompt ({said}). {cure}")
        if self.status in (429, 503, 529) or _BUSY.search(self.codes):
            detail = f"{where} is busy ({said}). If this is frequent, set max_concurrent_calls or fallbacks."
            return ModelError("interrupted" if begun else "unavailable", "model_busy", detail, self.retry_after)
        if 400 <= self.status < 500 and self.status not in (408, 409):
            return ModelError("fatal", "model_refused", f"{where} refused the request ({said}). Run `errandry doctor`.")
        detail = f"{where} failed ({said}). See that server's log."
        if begun or self.status == 200:
            return ModelError("interrupted", "model_error", detail)
        return ModelError("unavailable", "model_error", detail, self.retry_after)


class Refused(Exception):
    def __init__(self, complaint: Complaint) -> None:
        self.complaint = complaint


def quoted(text: str, profile: ModelProfile) -> str:
    """A server's words, fit for a log or an event: one short line, with no secret in it, whole or in part."""
    key = (profile.authorization or "").partition(" ")[2]
    text = text[:2000]
    for secret in filter(None, (key, unquote(urlsplit(profile.base_url).password or ""))):
        # Any eight characters of it give a word away. A shorter secret must stand alone, or `x` would hide too much.
        pieces = "|".join(re.escape(secret[start : start + 8]) for start in range(len(secret) - 7))
        pieces = pieces or rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = " ".join("[secret]" if re.search(pieces, word) else word for word in text.split())
    text = "".join(filter(str.isprintable, " ".join(storable(text).split())))
    return text[:400].rstrip(".") or "no reason given"


def _error_object(text: str) -> Mapping[str, Any]:
    try:
        body = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return {}
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            return error
        case {"error": str(message)}:
            return {"message": message, **body}
    return body if isinstance(body, dict) else {}


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds = seconds_to_wait(headers.get("retry-after-ms", ""))
    seconds = seconds_to_wait(headers.get("retry-after", "")) if milliseconds is None else milliseconds / 1000
    return None if seconds is None else min(seconds, MAX_RETRY_AFTER_S)
