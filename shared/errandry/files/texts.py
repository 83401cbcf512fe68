"""A file that is text: its encoding, and whether it is HTML, a table, Markdown or plain."""

import io
import json
import re
import unicodedata

from errandry.files import refusals
from errandry.files.results import Converted
from errandry.files.separated import is_tabbed, separated_text
from errandry.formats.passages import Page

_HTML = re.compile(
    r"\s*(<\?xml[^>]*>\s*)?(<!--(?:(?!-->).)*-->\s*)*<(!doctype\s+html|html|head|body)[\s>]", re.I | re.S
)
_HTML_SUFFIXES = (".html", ".htm", ".xhtml")
# Many programs export CSV or HTML under Excel's suffix.
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".xls", ".xlsx")
_OTHER_ENCODINGS = ("koi8-r", "cp866", "iso8859-2", "iso8859-5", "euc_jis_2004")
_SAMPLE = 8192


def read_text(data: bytes, suffix: str) -> Converted:
    text = _decoded(data, suffix).lstrip("\ufeff").rstrip("\0\x1a")
    is_fragment = suffix in _TABLE_SUFFIXES and re.match(r"\s*<(table|meta|style|div)\b", text, re.IGNORECASE)
    if suffix in _HTML_SUFFIXES or _HTML.match(text[:_SAMPLE]) or is_fragment:
        from errandry.files.web_pages import page_text

        return _document("text/html", page_text(text))
    if suffix in _TABLE_SUFFIXES or (suffix == ".txt" and is_tabbed(text)):
        return _document("text/csv", separated_text(text))
    return _document("text/markdown" if suffix in (".md", ".markdown") else "text/plain", text)


def _document(media_type: str, text: str) -> Converted:
    return Converted("document", media_type, [Page(text)])


def _decoded(data: bytes, suffix: str) -> str:
    """A stray bad byte becomes U+FFFD, since the rest is still worth reading."""
    encoding: str = json.detect_encoding(data)
    head = data[:_SAMPLE].decode(encoding, "replace").rstrip("\0")
    if _is_binary(head, is_wide=not encoding.startswith("utf-8")):
        raise refusals.unknown_kind()
    if encoding == "utf-8":
        encoding = _narrow_encoding(data, is_markup=suffix in _HTML_SUFFIXES or head.lstrip().startswith("<"))
    return io.TextIOWrapper(io.BytesIO(data), encoding, "replace").read()


def _is_binary(head: str, *, is_wide: bool) -> bool:
    # Almost any two bytes are a character in UTF-16, so there the unassigned and private ones count too.
    odd = ("Cc", "Cn", "Co") if is_wide else ("Cc",)
    count = sum(unicodedata.category(each) in odd and each not in "\t\n\v\f\r\x1b" for each in head)
    return count > 2 + len(head) / 25


def _narrow_encoding(data: bytes, *, is_markup: bool) -> str:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return (_declared(data) if is_markup else None) or _guessed(data, error.start)
    # An editor that saves as UTF-8 leaves an old declaration in place. ISO-2022 looks like ASCII.
    return (_declared(data) if is_markup and data.isascii() else None) or "utf-8"


def _declared(data: bytes) -> str | None:
    from w3lib.encoding import html_body_declared_encoding

    declared = html_body_declared_encoding(data)
    return None if not declared or declared.startswith("utf") else declared


def _guessed(data: bytes, position: int) -> str:
    from errandry.formats import encodings

    if encodings.is_mostly_utf8([data.decode(errors="replace")]):
        return "utf-8"
    among = (*encodings.OF_SPREADSHEETS, *_OTHER_ENCODINGS)
    fitting, _ = encodings.guess_encoding(encodings.sample_at(data, position), among)
    return fitting[0] if fitting else encodings.USUAL
