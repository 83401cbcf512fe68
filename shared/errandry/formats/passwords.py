"""Keeps the passwords of URLs out of logs and errors."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

_HIDDEN = "[secret]"
# Up to the last @, since people leave an @ or a / in a password unescaped. Our own example URL is kept.
_USER_INFO = re.compile(r"(?<=://)(?!(?:USER)?:PASSWORD@HOST)(?:[^\s/@:]*:(?!\d+/)\S*|[^\s/]+)(?=@)")
_PARAMETER = re.compile(r"(?<=password=)[^\s&]+", re.IGNORECASE)


def without_passwords(text: str, url: str = "") -> str:
    """Hides the credentials of every URL in `text`, and the password of `url` even where a server has echoed it."""
    text = _PARAMETER.sub(_HIDDEN, _USER_INFO.sub(_HIDDEN, text))
    parts = urlsplit(url)
    options = [value for name, value in parse_qsl(parts.query) if name.endswith("password")]
    for password in filter(None, (unquote(parts.password or ""), *options)):
        text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", _HIDDEN, text)
    return text


def is_misread(url: str) -> bool:
    """Whether a part of the password would be taken for the host, the port or the path, which errors quote."""
    scheme, _, rest = url.partition("://")
    if scheme.startswith("postgres"):  # libpq ends the password at the first @, unless a / comes before it.
        return "@" in re.sub("^[^@/]*@", "", rest).partition("?")[0]
    try:
        parts = urlsplit(url)
        _ = parts.port
    except ValueError:
        return True
    option_names = [option.partition("=")[0] for option in parts.query.split("&")]
    return ":" in parts.netloc and "@" in "".join([parts.path, parts.fragment, *option_names])
