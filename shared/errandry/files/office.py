"""Tells the files of Office apart: ZIP archives of XML, or the older container that also holds encrypted ones."""

import io
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from errandry.files import refusals
from errandry.files.results import Converted, FileLimits
from errandry.formats.passages import Page

_TYPES = "application/vnd.openxmlformats-officedocument."
_SAVE = "Save it as Word (.docx), Excel (.xlsx) or PDF."
_OLD_STREAMS = {
    "WordDocument": ("in Word's old format (.doc)", "Save it as .docx or PDF."),
    "PowerPoint Document": ("a presentation", "Save it as PDF."),
    "Workbook": ("in Excel's old format (.xls)", "Save it as .xlsx."),
}


def read_office(data: bytes, limits: FileLimits) -> Converted:
    if not data.startswith(b"PK"):
        if _has_stream(data, "EncryptedPackage"):
            raise refusals.encrypted()
        known = (refusal for stream, refusal in _OLD_STREAMS.items() if _has_stream(data, stream))
        raise refusals.unsupported(*next(known, ("in an old Office or Outlook format", _SAVE)))
    archive = ZipFile(io.BytesIO(data))
    # zipfile reads no more of a part than its stated size.
    if sum(part.file_size for part in archive.infolist()) > (most := limits.memory_bytes // 4):
        raise refusals.too_large(f"The file unpacks to more than {most // 10**6:,} MB")
    main = _main_part(archive)
    if main.startswith("word/"):
        from errandry.files.word import word_text

        return Converted("document", f"{_TYPES}wordprocessingml.document", [Page(word_text(archive, main))])
    if main.startswith("xl/") and main.endswith(".xml"):
        from errandry.files.sheets import workbook_text

        return Converted("document", f"{_TYPES}spreadsheetml.sheet", [Page(workbook_text(data, limits))])
    if main.startswith("ppt/"):
        raise refusals.unsupported("a presentation", "Save it as PDF.")
    if main or any(name == "mimetype" or name.endswith(".iwa") for name in archive.namelist()):
        raise refusals.unsupported("in another program's own format", _SAVE)
    raise refusals.unsupported(*refusals.ARCHIVE)


def _has_stream(data: bytes, name: str) -> bool:
    return f"{name}\0".encode("utf-16-le") in data


def _main_part(archive: ZipFile) -> str:
    links = fromstring(archive.read("_rels/.rels")) if "_rels/.rels" in archive.namelist() else ()
    targets = (link.get("Target", "") for link in links if link.get("Type", "").endswith("/officeDocument"))
    return next(targets, "").lstrip("/")
