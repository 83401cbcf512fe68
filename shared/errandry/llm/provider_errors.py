"""A server's errors, in whatever shape they come, and what each means for the turn."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from errandry.conversation.calls import ModelError, UnusableReply
from errandry.errors import ErrandryError, seconds_to_wait
from errandry.formats.text import storable
from errandry.llm.error_bodies import read_error_body
from errandry.settings.models import ModelProfile, RemoteModel

MAX_BODY_BYTES = 65_536
MAX_RETRY_AFTER_S = 3600

URL_SETTING = "ERRANDRY_LLM_BASE_URL (or the model's base_url in errandry.toml)"

Cause = Literal["filter", "quota", "key", "missing", "bad_call", "busy", "overflow", "request", "server"]


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


_FILTER_CODE = _words(r"content.?(filter|policy)|policy.?violation|moderation|data_inspection|prohibited|guardrail")
# 1113 is Zhipu's code for a spent balance. Gemini's "quota" is a rate limit, so that word alone proves nothing.
_QUOTA_CODE = _words(
    r"insufficient.?(quota|credit|fund)|balance(?!r)|exceeded_current_quota|(spend|usage).?limit|billing|arrearage"
    r"|\b1113\b"
)
_QUOTA_TEXT = _words(
    r"\b(insufficient|not enough|out of|no) (\w+ ){0,2}(balance|credits?|funds)\b|余额不足"
    r"|\b(balance|credits?|funds) (\w+ ){0,3}(too low|insufficient|exhausted|depleted|spent|used up)\b"
)
_KEY_CODE = _words(r"invalid.?api.?key|api.?key.?invalid|authentication|unauthenticated")
_KEY_TEXT = _words(r"api.?key (is )?(not valid|invalid|expired)|(invalid|incorrect|pass a valid) api.?key")
_BAD_CALL_CODE = _words(r"tool_use_failed|output_parse_failed|(malformed|unexpected)_(function|tool)|too_many_tool")
_BUSY_CODE = _words(r"rate.?limit|overloaded|unavailable|throttl|resource_exhausted")
_BUSY_TEXT = _words(r"rate.?limit|too many requests")

# An overflow is worded in many ways. Each speaks of the prompt or the window, and of an excess.
# Go's "context deadline exceeded" is a timeout, and OpenAI's "In context=(…)" is a place in a schema.
_PROMPT_SIZE = _words(
    r"context(?!=\(| deadline| cancel)|model.?len|\bn_ctx"
    r"|(prompt|input|sequence|conversation|request)s?\W{0,2}(\w+ ){0,2}(too (long|large)"
    r"|length|size|tokens?\b)|tokens? (in|of) (the|your) (prompt|input|messages|request)|number of tokens|token.?limit"
    r"|too many (\w+ )?tokens|length of (the |your )?(prompt|input|messages)"
)
_EXCESS = _words(
    r"exceed|overflow|too (long|large|many)|(long|larg|great|bigg)er than|more than|max|only|limit|range|reduce|<=|>"
)
_WINDOW = _words(
    r"(?:context.?(?:length|size|window)|model.?len(?:gth)?|allowed length)(?:=max_total_tokens)?"
    r"(?: is| of)?(?: only)?[ =:(]{1,3}(\d{3,8})\b"
)
# Not a part of a date or of a model's name, and not an HTTP status.
_NUMBER = re.compile(r"(?<![\w.-])\d{3,8}(?![\w-]|\.\d)")
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)")
_LENGTH_FIELD = _words(r"\bmax.?(completion.?|output.?|new.?)?tokens")
_FEWEST_TOKENS = 512


@dataclass(frozen=True, slots=True)
class ProviderError:
    """`status` is HTTP's or, if the error came `in_stream`, the one that it names, if any.

    `codes` are its codes and types, `param` is the field that it blames, and `generation` what the model wrote.
    """

    status: int
    message: str
    codes: str = ""
    param: str = ""
    generation: str = ""
    retry_after: float | None = None
    in_stream: bool = True

    @classmethod
    def read(cls, status: int, body: bytes, headers: Mapping[str, str] | None = None) -> Self:
        error = read_error_body(body[:MAX_BODY_BYTES].decode(errors="replace"))
        in_stream, codes = status == 200, " ".join(error.codes)
        if in_stream:
            named = [int(code) for code in error.codes if re.fullmatch(r"[45][0-9][0-9]", code)]
            status = named[0] if named else 400 if "invalid_request" in codes else 200
        retry_after = _retry_after({"retry-after": error.retry_delay.removesuffix("s"), **(headers or {})})
        return cls(status, error.message, codes, error.param, error.generation, retry_after, in_stream)

    @property
    def cause(self) -> Cause:
        status, codes, message = self.status, self.codes, self.message
        if _FILTER_CODE.search(codes):
            return "filter"
        if status == 402 or _QUOTA_CODE.search(codes) or _QUOTA_TEXT.search(message):
            return "quota"
        if status in (401, 403) or _KEY_CODE.search(codes) or _KEY_TEXT.search(message):
            return "key"
        if status in (404, 405) or "model_not_found" in codes:
            return "missing"
        if _BAD_CALL_CODE.search(codes):
            return "bad_call"
        if status == 413:
            return "overflow"
        if status == 429 or _BUSY_TEXT.search(message):
            return "busy"
        said = f"{codes} {message}"
        if self.window or (_PROMPT_SIZE.search(said) and _EXCESS.search(said) and not self._is_about_the_reply):
            return "overflow"
        if status in (503, 529) or _BUSY_CODE.search(codes):
            return "busy"
        return "request" if 400 <= status < 500 and status not in (408, 409) else "server"

    @property
    def window(self) -> int | None:
        """The model's context window, if the error states it."""
        stated = _WINDOW.search(_THOUSANDS.sub("", self.message))
        return int(stated[1]) if stated and int(stated[1]) >= _FEWEST_TOKENS else None

    def limit_below(self, tokens: int) -> int | None:
        """The largest number of tokens that the error names under `tokens`."""
        numbers = map(int, _NUMBER.findall(_THOUSANDS.sub("", self.message)))
        return max((number for number in numbers if _FEWEST_TOKENS <= number < tokens), default=None)

    @property
    def _is_about_the_reply(self) -> bool:
        return bool(_LENGTH_FIELD.search(self.message)) and not re.search(
            "(?i)input|prompt|messages|model.?len", self.message
        )

    def said(self, profile: ModelProfile) -> str:
        """The provider's own words, safe to show to the operator."""
        return f"{f'HTTP {self.status}: ' if self.status != 200 else ''}{quoted(self.message or self.codes, profile)}"

    def error(self, profile: ModelProfile, begun: bool, fix: str = "") -> ErrandryError:
        """`begun` says that the model had already written something, so that calling again is a new attempt."""
        where, said, cause = f"The model at {profile.address}", self.said(profile), self.cause
        if cause == "filter":
            detail = f"The provider's content filter stopped the request ({said}). Reword the request."
            return ErrandryError("content_filtered", detail)
        if cause == "quota":
            return ModelError("fatal", "model_quota_exhausted", f"{where} has no quota left ({said}). Add credit.")
        if cause == "key":
            fix = "Check ERRANDRY_LLM_API_KEY (or the model's api_key in errandry.toml)."
            return ModelError("fatal", "model_unauthorized", f"{where} refused the key ({said}). {fix}")
        if cause == "missing":
            fix = f"Check ERRANDRY_LLM_MODEL, and {URL_SETTING}, which usually ends in /v1."
            return ModelError("fatal", "model_not_found", f"{where} does not serve {profile.model!r} ({said}). {fix}")
        if cause == "bad_call":
            detail = f"The provider could not use the reply's function call ({said}). Keep to the reply format."
            return UnusableReply("unusable_reply", detail, storable(self.generation))
        if cause == "overflow" and not begun:
            fix = "Shorten the message, or set the model's context_tokens to its real window."
            return ModelError("overflow", "context_overflow", f"{where} cannot fit the prompt ({said}). {fix}")
        if cause == "busy":
            detail = f"{where} is busy ({said}). If this is frequent, set max_concurrent_calls or fallbacks."
            return ModelError("interrupted" if begun else "unavailable", "model_busy", detail, self.retry_after)
        if cause == "request":
            fix = fix or "Run `errandry doctor`."
            return ModelError("fatal", "model_refused", f"{where} refused the request ({said}). {fix}")
        detail = f"{where} failed ({said}). {fix or 'See the log of that server.'}"
        if begun or self.in_stream:
            return ModelError("interrupted", "model_error", detail)
        return ModelError("unavailable", "model_error", detail, self.retry_after)


class ProviderRefusal(Exception):
    def __init__(self, provider_error: ProviderError) -> None:
        self.provider_error = provider_error


def quoted(text: str, profile: RemoteModel) -> str:
    """Makes a server's message safe for a log or an event: one short line, with no secret or part of one."""
    url = urlsplit(profile.base_url)
    key = (profile.authorization or "").partition(" ")[2]
    in_query = [value for name, value in parse_qsl(url.query) if name != "api-version"]
    text = text[:2000]
    for secret in filter(None, (key, unquote(url.password or ""), *in_query)):
        # Hide any word with eight characters of the secret. A shorter secret must be a whole word, or `x` would hide
        # too much.
        pieces = "|".join(re.escape(secret[start : start + 8]) for start in range(len(secret) - 7))
        pieces = pieces or rf"(?<!\w){re.escape(secret)}(?!\w)"
        text = " ".join("[secret]" if re.search(pieces, word) else word for word in text.split())
    text = "".join(filter(str.isprintable, " ".join(storable(text).split())))
    return text[:400].rstrip(".") or "no reason given"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    milliseconds = seconds_to_wait(headers.get("retry-after-ms", ""))
    seconds = seconds_to_wait(headers.get("retry-after", "")) if milliseconds is None else milliseconds / 1000
    return None if seconds is None else min(seconds, MAX_RETRY_AFTER_S)
