"""Text as people and models really write it, made safe to store and to show."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_LINK = re.compile(r"(https?://|/(?![/\\]))\S{1,2000}", re.IGNORECASE)


def storable(text: str) -> str:
    """Replaces what Postgres or UTF-8 cannot hold: NUL and lone surrogates."""
    return _UNSTORABLE.sub("\ufffd", text)


def with_surrogates_joined(text: str) -> str:
    """Makes one character of each pair of UTF-16 surrogates, as escapes write an emoji. A lone one stays."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def is_link(url: str) -> bool:
    """Whether a client can show it as a link without running a script."""
    return _LINK.fullmatch(url) is not None
