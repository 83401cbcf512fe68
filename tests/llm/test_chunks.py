"""The pure readers give the same result however their input is cut."""

import json
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.llm.chunks import ChunkReader
from errandry.llm.sse import EventTooLarge, SseParser

CUTS = st.lists(st.integers(0, 2000), max_size=30)


def cut(data: bytes, places: list[int]) -> list[bytes]:
    edges = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in pairwise(edges)]


def events(pieces: list[bytes]) -> tuple[list[tuple[bool, bytes]], bytes]:
    parser = SseParser()
    return [event for piece in pieces for event in parser.feed(piece)] + parser.close(), bytes(parser.stray)


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_fields_and_line_endings(ending: bytes) -> None:
    lines = b"\xef\xbb\xbfdata: a|data:b|id: 1||: ping||event: error|data:  c||error: d||stray|data: last"
    data = lines.replace(b"|", ending)
    expected = [(False, b"a\nb"), (True, b" c"), (True, b"d"), (False, b"last")], b"stray\n"
    assert events([data]) == events([bytes([byte]) for byte in data]) == expected


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([b"data: ", b"error:", b"event: error", b":", b"\r", b"\n", b"x"]), max_size=40), CUTS)
def test_events_do_not_depend_on_the_chunking(parts: list[bytes], places: list[int]) -> None:
    data = b"".join(parts)
    assert events(cut(data, places)) == events([data])


@pytest.mark.parametrize("piece", [b"x", b"data: x\n", b"data\n", b"stray\n\n", b"stray\ndata: x\n\n"])
def test_memory_is_bounded(piece: bytes) -> None:
    parser = SseParser(limit=100)
    with pytest.raises(EventTooLarge):
        for _ in range(200):
            parser.feed(piece)


@settings(derandomize=True, deadline=None)
@given(st.text(st.sampled_from('a <é😀\u2028\n\r"\\'), max_size=30), st.booleans(), CUTS, CUTS)
def test_text_survives_any_deltas_and_any_reads(text: str, thinks: bool, deltas: list[int], reads: list[int]) -> None:
    units = (f"<think>no</think>{text}" if thinks else text).encode("utf-16-le")
    pieces = cut(units, [2 * (place % (len(units) // 2 + 1)) for place in deltas])
    chunks = [{"choices": [{"delta": {"content": piece.decode("utf-16-le", "surrogatepass")}}]} for piece in pieces]
    frames = "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks)
    reader = ChunkReader()
    shown = "".join(map(reader.feed, cut(frames.encode(errors="backslashreplace"), reads))) + reader.close()
    assert shown == (text.lstrip() if thinks else text)
