"""A tool's output, made fit to store and to show: no secrets, nothing unstorable, and not too long."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, quote_plus

from errandry.text import is_link, storable
from errandry.tools.call import Outcome, Source

# Striking out shorter values, such as a port's number, would garble honest results.
MIN_SECRET_CHARS = 6
# Whoever reads output takes this much more than the cap, so that a secret which lies across the cut is seen whole.
MARGIN_CHARS = 16_384
MAX_SOURCES = 20

_SECRET_NAME = re.compile("(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_|$)", re.IGNORECASE)

_CUT = "\n[The rest was cut.]"


def cleaned(outcome: Outcome, secrets: Sequence[str], max_chars: int) -> Outcome:
    pattern = _pattern(secrets)
    sources = [
        Source(title=_text(source["title"], pattern, 300, "…"), url=_text(source["url"], pattern, 4000, ""))
        for source in outcome.sources
        if is_link(source["url"])
    ]
    return Outcome(outcome.status, _text(outcome.result, pattern, max_chars, _CUT), sources[:MAX_SOURCES])


def redacted(text: str, secrets: Sequence[str], max_chars: int = 2000) -> str:
    return _text(text, _pattern(secrets), max_chars, "…")


def named_secrets(variables: Mapping[str, str]) -> list[str]:
    """The values of the variables that are named as secrets are. An error often quotes a request, key and all."""
    return [value for name, value in variables.items() if _SECRET_NAME.search(name)]


def _text(text: str, secrets: re.Pattern[str], max_chars: int, mark: str) -> str:
    end = max_chars
    for match in secrets.finditer(text, 0, max_chars + MARGIN_CHARS):
        if match.start() < max_chars < match.end():
            end = match.end()
    kept = storable(secrets.sub("[secret]", text[:end]))
    return kept if len(text) <= end and len(kept) <= max_chars else kept[: max_chars - len(mark)] + mark


def _pattern(secrets: Iterable[str]) -> re.Pattern[str]:
    """Matches each secret as it is, and as a server would echo it in JSON or in a URL."""
    forms = set()
    for secret in secrets:
        if len(secret) >= MIN_SECRET_CHARS:
            escaped = json.dumps(secret)[1:-1]
            raw = secret.encode(errors="replace")
            forms |= {secret, escaped, escaped.replace("/", "\\/"), quote(raw), quote(raw, safe=""), quote_plus(raw)}
    return re.compile("|".join(map(re.escape, sorted(forms, key=len, reverse=True))) or "(?!)")
