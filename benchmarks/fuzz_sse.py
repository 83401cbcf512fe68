"""Fuzzes the reading of a model's stream. Needs `pip install atheris`.

Run: python benchmarks/fuzz_sse.py -max_total_time=120

Whatever the bytes: nothing raises, the text can be stored, a provider error is printable and lacks the key,
and the result is the same whether they come whole or in pieces.
"""

import sys

import atheris

with atheris.instrument_imports(include=["errandry"]):
    from errandry.llm.chunks import ChunkReader
    from errandry.llm.provider_errors import ProviderError

from errandry.formats.json_limits import json_diagnostic
from errandry.settings.models import ModelProfile

KEY = "sk-0123456789abcdef"
PROFILE = ModelProfile(base_url="http://127.0.0.1:1/v1", model="m", api_key=KEY)

# Each byte from 0x80 up stands for a piece of the protocol, so that small mutations reach whole frames.
PIECES = [
    *(b"data: ", b"error: ", b"event: error\n", b"\n\n", b"\r\n", b"[DONE]", b"\xef\xbb\xbf", b"\xc3", b"\xa9"),
    *(b'data: {"choices":[{"delta":{"content":"', b'"}}]}\n\n', b'"},"finish_reason":"stop"}]}\n\n'),
    *(b'data: {"choices":[{"delta":{"content":', b"}}]}\n\n", b'data: {"choices":[{', b"}]}\n\n", b"}}\n\n"),
    *(b'data: {"error":{', b'data: {"usage":{"prompt_tokens":1,"completion_tokens":', b'"message":', b'"code":'),
    *(b'"type":', b'"n_ctx":', b'"text":', b'"delta":', b'"finish_reason":', b'"refusal":', b'"reasoning":'),
    *(b"null", b"true", b"[]", b"{}", b"429", b"1e999", b"NaN", b'"error"', b'[{"type":"text","text":', KEY.encode()),
    *(rb"\ud83d", rb"\ude00", rb"\u0000", b"<think>", b"</think>", b"maximum context length is "),
]


def read(pieces: list[bytes], thinking: bool) -> tuple[object, ...]:
    reader = ChunkReader(thinking)
    text = "".join(map(reader.feed, pieces)) + reader.close()
    assert json_diagnostic([text, reader.usage]) is None
    if reader.provider_error:
        check(reader.provider_error)
    return text, reader.finish, reader.usage, reader.provider_error


def check(provider_error: ProviderError) -> None:
    detail = provider_error.error(PROFILE, begun=False).detail
    assert detail.isprintable() and KEY not in detail


def test_one(data: bytes) -> None:
    if len(data) < 2:
        return
    size, thinking = data[0] % 16 + 1, data[0] > 200
    stream = b"".join(bytes([byte]) if byte < 0x80 else PIECES[byte % len(PIECES)] for byte in data[1:])
    pieces = [stream[start : start + size] for start in range(0, len(stream), size)]
    assert read([stream], thinking) == read(pieces, thinking)
    check(ProviderError.read(400, stream.removeprefix(b"data: "), {"retry-after": data.decode("latin-1")}))


if __name__ == "__main__":
    atheris.Setup([sys.argv[0], "-max_len=200", *sys.argv[1:]], test_one)
    atheris.Fuzz()
