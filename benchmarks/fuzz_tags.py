"""Fuzzes the tag parser, the tag writer and reply validation, guided by coverage. Needs `pip install atheris`.

python -m benchmarks.fuzz_tags -max_total_time=120
"""

import sys

import atheris

with atheris.instrument_imports(include=["errandry.replies.tags", "errandry.replies.validation"]):
    from errandry.replies.tags import parse
    from errandry.replies.tags.writing import TagWriter
    from errandry.replies.validation import ValidReply, validate_reply

from errandry.conversation.context import ToolSpec
from errandry.formats.json_limits import json_diagnostic
from tests.support.chunkings import PIECES, cut, streamed

TOOLS = [ToolSpec("search", "Searches", {"type": "object", "properties": {"q": {"type": "string"}}})]


def check(data: bytes) -> None:
    """The first four bytes say where to cut. Of the others, an ASCII byte is itself and any other a piece of markup."""
    raw = "".join(chr(byte) if byte < 128 else PIECES[byte % len(PIECES)] for byte in data[4:])
    chunks = cut(raw, (byte * len(raw) // 255 for byte in data[:4]))
    assert streamed(chunks) == streamed(raw) == parse(raw)

    validation = validate_reply(raw, "stop", TOOLS, has_draft=len(data) % 2 == 0)
    if isinstance(validation, ValidReply):
        assert validation.message or validation.draft or validation.tool
        assert validation.tool in (None, "search")
        assert json_diagnostic([validation.message, validation.title, validation.draft, validation.arguments]) is None

    parts: list[str] = []
    writer = TagWriter(parts.append)
    for field in (writer.question, writer.title, writer.draft):
        with field() as write:
            for chunk in chunks:
                write(chunk)
    reply = parse("".join(parts))
    assert reply.complete
    assert reply.message == reply.title == reply.draft == raw.strip()


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-max_len=96", *sys.argv[1:]], check)
    atheris.Fuzz()
