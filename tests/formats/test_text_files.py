import os

import pytest

from errandry import ErrandryError
from errandry.formats.text_files import as_text, read_text

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["", "é", "notes\nZoé\n", "text\n你好 😀\n"])
def test_a_short_file_is_read_exactly(tmp_path, text, encoding):
    (tmp_path / "file").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(tmp_path / "file", 100) == text


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_another_encoding_is_refused_and_not_guessed(tmp_path, encoding, start):
    (tmp_path / "file").write_bytes(start + "who\nÉva\n".encode(encoding))
    with pytest.raises(ErrandryError, match="line 2: not UTF-8"):
        read_text(tmp_path / "file", 100)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_line_is_read_from_a_pipe_that_is_still_open(encoding):
    near, far = os.pipe()
    with os.fdopen(near, "rb") as source, os.fdopen(far, "wb", buffering=0) as sink:
        sink.write("Zoé\r\n".encode(encoding))
        assert as_text(source).readline() == "Zoé\n"
