"""Which legacy encoding a text is in. Many programs still save in the machine's own, and do not say which."""

import re
from collections.abc import Sequence

import chardet

USUAL = "cp1252"
ASIAN = ("cp874", "cp932", "gb18030", "big5hkscs", "cp949")
OF_SPREADSHEETS = (*(f"cp{page}" for page in range(1250, 1258)), *ASIAN, "mac-roman", "cp850")

_SAMPLE_BYTES = 200_000
_CLOSE = 0.9
"""An encoding with this share of the best one's confidence fits as well as it does."""
_EVIDENT = 0.1
"""Below this confidence the file has too few letters to tell an unusual encoding by."""
_FAINT = 0.015
"""Below this confidence it has too few even to rule out the usual one."""


def sample_at(data: bytes, position: int) -> bytes:
    """The part to guess from, given the position of the first byte that is not UTF-8."""
    return data[max(0, position - 200) :][:_SAMPLE_BYTES]


def is_mostly_utf8(lines: Sequence[str]) -> bool:
    """Whether lines that were read as UTF-8 have more valid characters beyond ASCII than replaced ones."""
    return sum(map(utf8_letters, lines)) > sum(line.count("\ufffd") for line in lines)


def utf8_letters(line: str) -> int:
    """How many characters beyond ASCII were valid UTF-8. A legacy encoding would garble those."""
    return len(line) - len(line.encode("ascii", "ignore")) - line.count("\ufffd")


def guess_encoding(sample: bytes, among: Sequence[str]) -> tuple[list[str], bool]:
    """The encodings that fit, best first, and whether the first is clearly right. The usual one wins a tie."""
    best, shares = _fit(sample, among)
    close = [name for name, share in shares.items() if share >= (_CLOSE if best >= _EVIDENT else 2 / 3)]
    if sample.decode(USUAL, "replace") in {sample.decode(name, "replace") for name in close}:
        # Plain English fits the usual one too, and drowns out a few foreign names. So those are judged alone.
        words = dict.fromkeys(word for word in re.split(rb'[\s,;"]', sample) if len(word) > 3 and not word.isascii())
        best, shares = _fit(b" ".join(words), among) if words else (0, {})
        if best < _FAINT or shares.get(USUAL, 0) > 1 / 3:
            return [USUAL], True
    fitting = [name for name, share in shares.items() if share >= _CLOSE]
    return fitting, len({sample.decode(name, "replace") for name in fitting}) == 1 and best >= _EVIDENT


def _fit(sample: bytes, among: Sequence[str]) -> tuple[float, dict[str, float]]:
    """The best encoding's confidence, and each encoding's share of that, best first."""
    found = chardet.detect_all(sample, ignore_threshold=True, include_encodings=among, compat_names=False)
    best = found[0]["confidence"]
    return best, {each["encoding"]: each["confidence"] / best if best else 1 for each in found if each["encoding"]}
