"""Estimates of a text's size in tokens, and cuts to a size."""

import string
from collections.abc import Sequence

from errandry.conversation.calls import NativeTool
from errandry.formats import jsontext

IMAGE_TOKENS = 1000
_NATIVE_TOOLS_TOKENS = 200

# Twelfths of a token for a character, by its first byte in UTF-8. Lower-case words merge into few tokens, while ids,
# code and base64 merge little, and small vocabularies spell CJK and emoji byte by byte.
_WEIGHTS = {
    **dict.fromkeys(range(0x80), 12),
    **dict.fromkeys((string.ascii_lowercase + " ").encode(), 4),
    **dict.fromkeys((string.ascii_uppercase + string.digits).encode(), 18),
    **dict.fromkeys(range(0xC0, 0xE0), 18),
    **dict.fromkeys(range(0xE0, 0xF0), 36),
    **dict.fromkeys(range(0xF0, 0x100), 48),
}
_WEIGHT_OF_BYTE = bytes(_WEIGHTS.get(byte, 0) for byte in range(256))
_DISTINCT_WEIGHTS = set(_WEIGHTS.values())


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer and errs on the high side."""
    weights = text.encode(errors="replace").translate(_WEIGHT_OF_BYTE)
    return (sum(weight * weights.count(weight) for weight in _DISTINCT_WEIGHTS) + 11) // 12


def tool_tokens(tools: Sequence[NativeTool]) -> int:
    """What offering these tools natively adds to a prompt, with the provider's own words on how to call them."""
    return _NATIVE_TOOLS_TOKENS + count_tokens(jsontext.spaced(tools)) if tools else 0


def clip(text: str, tokens: int) -> str:
    """Cuts the middle out of a text that is longer than `tokens`, and says so in its place."""
    kept, clipped = len(text), text
    while kept and (count := count_tokens(clipped)) > tokens:
        kept = max(0, kept * tokens // count - 2)
        half = kept // 2
        clipped = f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[len(text) - half :]}"
    return clipped
