"""Cleans a tool's output: redacts secrets, replaces characters that cannot be stored, and limits the length."""

import json
import re
import traceback
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, quote_plus, unquote

from errandry.formats.text import is_link, storable
from errandry.tools.call import Outcome, ToolSource

# Redacting shorter values, such as a port number, would garble ordinary results.
MIN_SECRET_CHARS = 6
# Output is read this far past the limit, so that a secret that spans the cut is still found and redacted.
MARGIN_CHARS = 16_384
MAX_SOURCES = 20

_MAX_FRAMES = 100
_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD|CREDENTIALS?)(_|$)", re.IGNORECASE)
_PASSWORDS = (
    # ://user:PASSWORD@, also with JSON's escaped slashes. People leave @ / # ? unescaped in it; but :80/ is a port.
    re.compile(r""":(?:\\?/){2}[^\s/\\:?#"\[]{0,256}:(?!\d+[/\\?#])([^\s"@]{1,2000}(?:@[^\s"@/?#,;']{0,256}){0,8})@"""),
    # The same inside another URL's query.
    re.compile(r"""%3A%2F%2F(?:(?!%3A|%2F)[^\s&"]){0,256}%3A(?!\d+%2F)([^\s&"]{1,2000}?)%40""", re.IGNORECASE),
    # A parameter of a URL or of a connection string.
    re.compile(r"""(?:[?&;\s](?:ssl)?passw(?:or)?d|;pwd)=('[^'\n]{1,256}'|[^\s&;"']+)""", re.IGNORECASE),
)

_CUT = "\n[The rest was cut.]"


def cleaned(outcome: Outcome, secrets: Sequence[str], max_chars: int) -> Outcome:
    pattern = _pattern(secrets)
    sources = [
        ToolSource(title=_text(source["title"], pattern, 300, "…"), url=_text(source["url"], pattern, 4000, ""))
        for source in outcome.sources
        if is_link(source["url"])
    ]
    return Outcome(outcome.status, _text(outcome.result, pattern, max_chars, _CUT), sources[:MAX_SOURCES])


def redacted(text: str, secrets: Sequence[str], max_chars: int = 2000) -> str:
    return _text(text, _pattern(secrets), max_chars, "…")


def stack_of(error: BaseException) -> str:
    """The traceback's frames only: the message, notes, causes and source lines may all quote a secret."""
    frames = traceback.extract_tb(error.__traceback__)[-_MAX_FRAMES:]
    return "\n".join(f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}' for frame in frames)


def secrets_of(variables: Mapping[str, str]) -> list[str]:
    """The values of the variables whose names suggest a secret, and the URL passwords in any variable.

    An error often quotes a request, including its key.
    """
    named = [value for name, value in variables.items() if _SECRET_NAME.search(name)]
    return named + url_passwords(variables.values())


def url_passwords(texts: Iterable[str]) -> list[str]:
    """The passwords of the URLs in `texts`, as written and as a server gets them."""
    written = [text[start:end] for text in texts for start, end in _password_spans(text)]
    return [*written, *map(unquote, written)]


def _password_spans(text: str) -> list[tuple[int, int]]:
    return [match.span(1) for pattern in _PASSWORDS for match in pattern.finditer(text)]


def _text(text: str, secrets: re.Pattern[str], max_chars: int, mark: str) -> str:
    seen = text[: max_chars + MARGIN_CHARS]
    pieces, done = [], 0
    for start, end in sorted([*_password_spans(seen), *(match.span() for match in secrets.finditer(seen))]):
        if start >= max(done, max_chars):
            break
        if start >= done:
            pieces += [text[done:start], "[secret]"]
        done = max(done, end)
    kept = storable("".join(pieces) + text[done:max_chars])
    is_whole = len(text) <= max(done, max_chars) and len(kept) <= max_chars
    return kept if is_whole else kept[: max_chars - len(mark)] + mark


def _pattern(secrets: Iterable[str]) -> re.Pattern[str]:
    """Matches each secret as it is, and as a server would echo it in JSON or in a URL."""
    forms = set()
    for secret in secrets:
        if len(secret) >= MIN_SECRET_CHARS:
            escaped = json.dumps(secret)[1:-1]
            raw = secret.encode(errors="replace")
            forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)")
