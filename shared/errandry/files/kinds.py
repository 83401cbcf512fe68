"""Tells a file's kind by its content, and loads only the reader of that kind.

The libraries that sniff (filetype, puremagic) take a voice note in WebM or MP4 for a video, and a text that begins
with `BM` or `MZ` for a bitmap or a program.
"""

import re
from dataclasses import replace
from pathlib import PurePath

from errandry.files import audio, refusals
from errandry.files.results import Converted, FileLimits
from errandry.formats.passages import Page
from errandry.formats.text import storable

_IMAGES = {
    rb"\xff\xd8\xff": "JPEG",
    rb"\x89PNG": "PNG",
    rb"GIF8[79]a.{0,20}[\0-\x08]": "GIF",
    rb"RIFF....WEBP": "WEBP",
    rb"II[*+]\0|MM\0[*+]": "TIFF",
    rb"BM.{12}[\x0c-\x7c]\0\0\0": "BMP",
    rb"\0...ftyp(....){0,8}avi[fs]": "AVIF",
}
_UNSUPPORTED = {
    rb"\0...ftyp(hei[cxms]|hev[cx]|m[is]f1)": ("a HEIC photo", "Save it as JPEG or PNG."),
    rb"8BPS\0|\xff\x0a|\0\0\0\x0c(JXL |jP  )": ("an image in a rare format", "Save it as JPEG or PNG."),
    rb"\{\\rtf": ("in Rich Text Format", "Save it as Word (.docx) or PDF."),
    rb"%!PS": ("in PostScript", "Save it as PDF."),
    rb"\x7fELF|MZ.{0,62}\0\0|\xcf\xfa\xed\xfe": ("a program", "Send a document, an image or a recording instead."),
    rb"\x1f\x8b|7z\xbc\xaf|Rar!\x1a|BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar[\0 ][0 ]": refusals.ARCHIVE,
}
_CONTROLS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\0-\x08\x0e-\x1f\x7f\ufeff]")
"""With a terminal's colour codes, which logs hold."""
_LINE_ENDS = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")


def read(data: bytes, name: str, limits: FileLimits) -> Converted:
    converted = _read(data, PurePath(name).suffix.lower().strip(), limits)
    if converted.kind != "document":
        return converted
    refusals.check_length(sum(len(page.text) for page in converted.pages), limits)
    pages = [Page(text, page.number) for page in converted.pages if (text := _clean(page.text))]
    if not pages:
        raise refusals.empty()
    return replace(converted, pages=pages)


def _clean(text: str) -> str:
    return storable(_CONTROLS.sub("", _LINE_ENDS.sub("\n", text))).rstrip().lstrip("\n")


def _read(data: bytes, suffix: str, limits: FileLimits) -> Converted:
    if not data:
        raise refusals.empty()
    for signature, image_format in _IMAGES.items():
        if re.match(signature, data, re.DOTALL):
            from errandry.files.images import read_image

            return read_image(data, image_format)
    for signature, refusal in _UNSUPPORTED.items():
        if re.match(signature, data, re.DOTALL):
            raise refusals.unsupported(*refusal)
    if recording := audio.recognise(data):
        return recording
    if data.startswith((b"PK\x03\x04", b"PK\x05\x06", b"\xd0\xcf\x11\xe0")):
        from errandry.files.office import read_office

        return read_office(data, limits)
    # Some servers put other bytes before a PDF's header, and a text may merely mention one.
    if data.startswith(b"%PDF-") or (b"%PDF-" in data[:1024] and re.search(rb"startxref\s+\d+\s+%%EOF", data[-2048:])):
        from errandry.files.pdf import read_pdf

        return read_pdf(data, limits)
    from errandry.files.texts import read_text

    return read_text(data, suffix)
