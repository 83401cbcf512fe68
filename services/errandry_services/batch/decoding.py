"""A batch file's text. Spreadsheets still save CSV in the machine's legacy encoding, and do not say which."""

import codecs
import re
from pathlib import Path

from errandry.errors import ErrandryError
from errandry.formats.encodings import (
    ASIAN,
    OF_SPREADSHEETS,
    USUAL,
    guess_encoding,
    is_mostly_utf8,
    sample_at,
    utf8_letters,
)
from errandry.formats.text_files import decoded

MAX_FILE_BYTES = 200_000_000

_BY_CHANCE = 6
"""In an Asian encoding, a line with up to this many letters may happen to be valid UTF-8."""


def batch_text(path: Path, data: bytes, encoding: str | None) -> tuple[str, str | None]:
    """The text, and a notice for the user if its encoding had to be guessed."""
    try:
        return decoded(data, encoding), None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"{path}, line {line}: not {encoding or 'UTF-8'}"
        if encoding:
            raise ErrandryError("bad_encoding", f"{problem}. Check --encoding.") from None
        fix = "Retype that line, or pass --encoding if the whole file has another."
        mixed = ErrandryError("bad_encoding", f"{path}, line {line}: not Unicode, as the rest is. {fix}")
        if error.encoding != "utf-8" or data.startswith(codecs.BOM_UTF8):
            raise mixed from None
        sample = sample_at(data, error.start)
    except UnicodeError as error:  # Such as UTF-16 with no BOM.
        raise ErrandryError("bad_encoding", f"{path}: {error}. Check --encoding, or leave it out.") from None
    lines = [line.decode(errors="replace") for line in data.splitlines() if not line.isascii()]
    if is_mostly_utf8(lines):
        raise mixed
    guess = _guess(sample, problem)
    if any("\ufffd" not in line and utf8_letters(line) > (_BY_CHANCE if guess in ASIAN else 0) for line in lines):
        raise mixed
    try:
        text = decoded(data, guess)
    except UnicodeDecodeError:
        raise ErrandryError("bad_encoding", f"{problem}, nor all {guess}. Save it as UTF-8.") from None
    return text, f"{problem}. It is read as {_shown(sample, guess)}. If that is wrong, pass --encoding."


def _guess(sample: bytes, problem: str) -> str:
    fitting, is_clear = guess_encoding(sample, OF_SPREADSHEETS)
    if is_clear:
        return fitting[0]
    choices = " or ".join(_shown(sample, name) for name in [*fitting[:3], USUAL])
    fix = f"Save it as UTF-8, or pass --encoding, such as {choices}."
    raise ErrandryError("bad_encoding", f"{problem}, and its encoding is unclear. {fix}")


def _shown(sample: bytes, encoding: str) -> str:
    """The encoding's name, with the first few words that depend on it."""
    words = [word for word in re.split(r'[ \t\r\n,;|"]', sample.decode(encoding, "replace")) if not word.isascii()]
    return f"{encoding} ({', '.join(repr(word[:20]) for word in list(dict.fromkeys(words))[:4])})"
