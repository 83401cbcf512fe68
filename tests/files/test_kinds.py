"""Recordings, and files that are refused."""

import gzip
import random

import pytest

from tests.support import documents

OLE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)
FRAME = b"\xff\xfb\x90\x64" + bytes(413)
ID3 = b"ID3\x04\0\0\0\0\x01\x02" + bytes(130)


def box(name, content):
    return (len(content) + 8).to_bytes(4) + name + content


def mp4(*handlers, brand=b"isom"):
    tracks = b"".join(box(b"trak", box(b"mdia", box(b"hdlr", bytes(8) + each))) for each in handlers)
    return box(b"ftyp", brand + bytes(4)) + box(b"mdat", b"hdlr" + bytes(8) + b"vide") + box(b"moov", tracks)


def webm(*codecs):
    return b"\x1a\x45\xdf\xa3\x87\x42\x82\x84webm" + b"".join(bytes([0x86, 0x80 + len(each)]) + each for each in codecs)


@pytest.mark.parametrize(
    ("data", "suffix", "media_type"),
    [
        (FRAME, "mp3", "audio/mpeg"),
        (ID3 + FRAME, "mp3", "audio/mpeg"),
        (ID3 + b"fLaC\0\0\0\x22", "flac", "audio/flac"),
        (b"OggS\0\x02" + bytes(22) + b"OpusHead", "ogg", "audio/ogg"),
        (mp4(b"soun"), "m4a", "audio/mp4"),
        (mp4(b"soun", b"vide", brand=b"M4A "), "m4a", "audio/mp4"),
        (webm(b"A_OPUS"), "webm", "audio/webm"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_recording_is_recognised(converted, data, suffix, media_type):
    found = converted(data, "note.mp4")
    assert (found.kind, found.suffix, found.media_type) == ("audio", suffix, media_type)


@pytest.mark.parametrize(
    ("data", "code", "words"),
    [
        (b"", "file_empty", "empty"),
        (b"\xef\xbb\xbf \r\n", "file_empty", "empty"),
        (documents.docx(), "file_empty", "empty"),
        (documents.xlsx([]), "file_empty", "empty"),
        (documents.pdf(""), "file_empty", "empty"),
        (documents.wav(0), "file_empty", "empty"),
        (mp4(), "file_damaged", "again"),
        (documents.encrypted_pdf(), "file_encrypted", "password"),
        (OLE + "EncryptedPackage\0".encode("utf-16-le"), "file_encrypted", "password"),
        (documents.scanned_pdf(), "file_has_no_text", "OCR"),
        (documents.docx_of("<w:p><w:r><w:blip/></w:r></w:p>"), "file_has_no_text", "OCR"),
        (OLE + "WordDocument\0".encode("utf-16-le"), "file_unsupported", "as .docx"),
        (OLE + "Workbook\0".encode("utf-16-le"), "file_unsupported", "as .xlsx"),
        (documents.office("ppt/presentation.xml", {}), "file_unsupported", "as PDF"),
        (documents.zipped({"a.txt": "a"}), "file_unsupported", "Unpack"),
        (gzip.compress(b"a"), "file_unsupported", "Unpack"),
        (b"MZ\x90\0\x03\0\0\0", "file_unsupported", "program"),
        (mp4(b"soun", b"vide"), "file_unsupported", "video"),
        (webm(b"A_OPUS", b"V_VP8"), "file_unsupported", "video"),
        (mp4(brand=b"heic"), "file_unsupported", "as JPEG"),
        (random.Random(1).randbytes(4000), "file_unsupported", "unknown"),
        (b"\0\1" + random.Random(2).randbytes(4000), "file_unsupported", "unknown"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_the_cause_or_the_cure(refusal, data, code, words):
    error = refusal(data, "notes.txt")
    assert error.code == code
    assert words in error.detail


@pytest.mark.parametrize("text", ["BMW sales", "MZ bikes", "ID3 tags", "GIF89a is old", "A PDF begins with %PDF-1.4"])
def test_a_text_that_begins_like_another_kind_is_text(text_of, text):
    assert text_of(text.encode() * 9, "notes.pdf") == text * 9


def test_the_limits_on_pages_and_characters(converted, refusal):
    data = documents.pdf("one", "two")
    assert converted(data, pages=2, characters=6).page_count == 2
    assert refusal(data, pages=1).code == "file_too_large"
    for each in (data, b"one two", documents.docx("one two"), documents.xlsx([["one two"]])):
        assert refusal(each, characters=5).code == "file_too_large"
