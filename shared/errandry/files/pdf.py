"""A PDF's text, page by page, with what was filled into its forms."""

import ctypes
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import pypdfium2
from pypdfium2 import raw

from errandry.files import refusals
from errandry.files.results import Converted, FileLimits
from errandry.formats.passages import Page

_STAMP_CHARACTERS = 60
"""A scanner may add this much text of its own to a page, such as its name or a date."""
_LIGATURE = re.compile("[\ufb00-\ufb06]")
# PDFium joins a line that ends in a hyphen to the next, and puts this mark for the hyphen.
_BROKEN_WORD = re.compile(r"\b(\w+)[\x02\ufffe](?=(\w*))")
_COMPOUND = re.compile(r"\b(\w+)-(?=(\w+))")


def read_pdf(data: bytes, limits: FileLimits) -> Converted:
    document = _open(data)
    if len(document) > limits.pages:
        raise refusals.too_large(f"The file has {len(document):,} pages, and at most {limits.pages:,} can be read")
    document.init_forms()
    texts, scans, characters = {}, [], 0
    for number, page in enumerate(document, 1):
        text = "\n".join([page.get_textpage().get_text_range(), *_fields(document, page)]).strip()
        refusals.check_length(characters := characters + len(text), limits)
        if _is_scan(page, text):
            scans.append(number)
        if text:
            texts[number] = text
        page.close()
    if scans and texts.keys() <= set(scans):
        raise refusals.only_pictures()
    compounds = {pair for text in texts.values() for pair in _COMPOUND.findall(text.lower())}
    pages = [Page(_mended(text, compounds), number) for number, text in texts.items()]
    return Converted("document", "application/pdf", pages, len(document), scans)


def _open(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise (refusals.encrypted() if is_locked else refusals.damaged()) from None


def _is_scan(page: Any, text: str) -> bool:
    if len(text) > _STAMP_CHARACTERS:
        return False
    if not text:
        # Letters may also be drawn as shapes, but a few shapes are only a blank page's background or rules.
        shapes = list(page.get_objects())
        return len(shapes) > 10 or any(each.type == raw.FPDF_PAGEOBJ_IMAGE for each in shapes)
    # Text recognition puts invisible text over the picture.
    modes = (raw.FPDFTextObj_GetTextRenderMode(each) for each in page.get_objects([raw.FPDF_PAGEOBJ_TEXT]))
    if raw.FPDF_TEXTRENDERMODE_INVISIBLE in modes:
        return False
    bounds = (each.get_bounds() for each in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    covered = sum((right - left) * (top - bottom) for left, bottom, right, top in bounds)
    return bool(covered > 0.7 * page.get_width() * page.get_height())


def _mended(text: str, compounds: set[tuple[str, str]]) -> str:
    """Joins a word that a line broke. It keeps its hyphen if it has one elsewhere, or goes on in a capital or digit."""

    def joined(found: re.Match[str]) -> str:
        first, second = found.groups()
        is_new_word = second[:1].isdigit() or (second[:1].isupper() and not (first + second).isupper())
        return first + ("-" if is_new_word or (first.lower(), second.lower()) in compounds else "")

    text = _LIGATURE.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return re.sub("\xad(\r\n)?|\ufffe", "", _BROKEN_WORD.sub(joined, text))


def _fields(document: Any, page: Any) -> Iterator[str]:
    form, seen = document.formenv, set()
    for index in range(raw.FPDFPage_GetAnnotCount(page) if form else 0):
        field = raw.FPDFPage_GetAnnot(page, index)
        value = _string(raw.FPDFAnnot_GetFormFieldValue, form, field)
        label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, field)
        line = f"{label or _string(raw.FPDFAnnot_GetFormFieldName, form, field)}: {value}"
        is_hidden = raw.FPDFAnnot_GetFlags(field) & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW)
        raw.FPDFPage_CloseAnnot(field)
        # Each button of a group has the group's value.
        if value not in ("", "Off") and not is_hidden and line not in seen:
            seen.add(line)
            yield line


def _string(getter: Callable[..., int], form: Any, field: Any) -> str:
    size = getter(form, field, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(form, field, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace").strip()
