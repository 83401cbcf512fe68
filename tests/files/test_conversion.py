"""The child process: its answers, its limits and its end."""

import asyncio
import os
import resource
import subprocess
import sys
import zlib
from contextlib import suppress

import psutil
import pytest

from errandry.errors import ErrandryError
from errandry.files.conversion import Converted, FileLimits, convert
from errandry.formats.passages import Page
from tests.support import documents
from tests.support.waiting import eventually

OFFICE = "application/vnd.openxmlformats-officedocument."


@pytest.fixture
def run(tmp_path):
    def start(data, name="file", **limits):
        (tmp_path / "upload").write_bytes(data)
        return convert(tmp_path / "upload", name, FileLimits(**limits))

    return start


@pytest.fixture
def endless(tmp_path):
    """A file whose reader waits for ever."""
    os.mkfifo(tmp_path / "pipe")
    return tmp_path / "pipe"


def converter_under(pid):
    """The child, once it has set its limits."""
    for process in psutil.Process(pid).children(recursive=True):
        with suppress(psutil.Error):
            if "errandry.files.process" in process.cmdline() and process.rlimit(resource.RLIMIT_DATA)[0] > 0:
                return process
    return None


async def test_pages_come_back_with_their_numbers(run):
    data = documents.pdf_of(documents.printed("Café"), documents.SCAN, b"", documents.printed("Four"))
    assert await run(data) == Converted("document", "application/pdf", (Page("Café", 1), Page("Four", 4)), 4, (2,))


@pytest.mark.parametrize(
    ("data", "kind", "media_type"),
    [
        (documents.pdf("Text"), "document", "application/pdf"),
        (documents.docx("Text"), "document", f"{OFFICE}wordprocessingml.document"),
        (documents.xlsx([["Text"]]), "document", f"{OFFICE}spreadsheetml.sheet"),
        (documents.photo(), "image", "image/jpeg"),
        (documents.wav(), "audio", "audio/wav"),
    ],
    ids=["pdf", "docx", "xlsx", "photo", "wav"],
)
async def test_the_content_decides_and_a_cut_file_is_damaged(run, data, kind, media_type):
    converted = await run(data, "wrong\0\ud800.csv")
    assert (converted.kind, converted.media_type) == (kind, media_type)
    with pytest.raises(ErrandryError) as caught:
        await run(data[: 30 if kind == "audio" else len(data) // 2])
    assert caught.value.code == "file_damaged"


@pytest.mark.parametrize(
    "build",
    [
        lambda: documents.pdf_of(zlib.compress(b" " * 300_000_000, 1), stream="/Filter/FlateDecode"),
        lambda: documents.docx_of("<w:p/>" * 4_000_000),
        lambda: documents.docx_of(" " * 50_000_000),
        lambda: b"<html>" + b"".join(b"<p><b id=%d>x</p>" % number for number in range(5000)),
    ],
    ids=["pdf", "elements", "zip", "html"],
)
async def test_a_small_file_that_fills_the_memory_is_too_large(run, build):
    with pytest.raises(ErrandryError) as caught:
        await run(build(), memory_bytes=150_000_000)
    assert caught.value.code == "file_too_large"


async def test_the_time_limit_kills_the_child(endless):
    with pytest.raises(ErrandryError) as caught:
        await convert(endless, "a.txt", FileLimits(seconds=1))
    assert caught.value.code == "file_too_slow"
    assert converter_under(os.getpid()) is None


@pytest.mark.parametrize(("low_priority", "niceness"), [(False, 10), (True, 19)])
async def test_the_child_is_limited_knows_no_secret_and_ends_on_cancel(endless, monkeypatch, low_priority, niceness):
    for name in ("ERRANDRY_DATABASE_URL", "OPENAI_API_KEY", "CRM_TOKEN"):
        monkeypatch.setenv(name, "hush")
    task = asyncio.create_task(convert(endless, "a.txt", FileLimits(), low_priority=low_priority))
    child = await eventually(lambda: converter_under(os.getpid()))
    assert child.nice() == max(niceness, os.nice(0))
    assert child.rlimit(resource.RLIMIT_CPU)[0] == 120
    assert "hush" not in child.environ().values()
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert not child.is_running()


async def test_the_child_does_not_outlive_a_killed_parent(endless):
    code = (
        "import sys, asyncio, errandry.files.conversion as c; asyncio.run(c.convert(sys.argv[1], '', c.FileLimits()))"
    )
    with subprocess.Popen([sys.executable, "-c", code, endless]) as parent:
        try:
            child = await eventually(lambda: converter_under(parent.pid))
        finally:
            parent.kill()
    await eventually(lambda: not child.is_running())


async def test_a_failure_that_is_not_the_files_is_not_blamed_on_it(tmp_path):
    with pytest.raises(RuntimeError):
        await convert(tmp_path / "missing", "a.txt", FileLimits())


def test_neither_the_worker_nor_a_plain_text_loads_a_heavy_library():
    code = "import sys, errandry.files.conversion as c, errandry.files.process as p; p.read(b'a', '', c.FileLimits())"
    loaded = subprocess.check_output([sys.executable, "-c", f"{code}; print(*sys.modules)"], text=True).split()
    assert {"PIL", "pypdfium2", "openpyxl", "selectolax", "chardet", "numpy", "pydantic"}.isdisjoint(loaded)
