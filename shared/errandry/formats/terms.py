"""The terms by which a text is found, in any language and with no need to know which.

A word stands for itself, for its beginning, which its inflections share, and for its pieces, which compounds share.
Terms are stored with each passage, so a change to them needs a revision that indexes every file again.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from zlib import crc32

import regex

MAX_QUERY_CHARACTERS = 2000
MAX_QUERY_TERMS = 300

_LONGEST_WORD = 40
_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u30fc"
_UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer and Burmese
_WORD = regex.compile(
    rf"(?V1)[[\p{{L}}\p{{N}}\p{{M}}]--[{_SYLLABIC}{_UNSPACED}]]+|[{_SYLLABIC}]+|{_UNSPACED}+",
)
_SCRIPT = regex.compile(
    rf"(?P<syllabic>[{_SYLLABIC}])|(?P<unspaced>{_UNSPACED})|(?P<code>.*\d)|(?P<latin>\p{{Latin}})"
    r"|(?P<alphabet>[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Georgian}])|(?P<compact>)"
)
# What writers put in or leave out at will: invisible characters, Hebrew and Arabic vowels, and the Devanagari dot.
_OPTIONAL = regex.compile(r"[\p{Default_Ignorable_Code_Point}\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u065f\u0670\u093c]")
_ACCENTS = regex.compile(r"[\u0300-\u036f]")
_OTHER_DIGIT = regex.compile(r"[^\D0-9]")
# Letters that Unicode does not take apart, and letters that are written for each other.
_PLAIN = str.maketrans(
    dict(zip("ıđðłøħ", "iddloh", strict=True))
    | {"æ": "ae", "œ": "oe"}
    | dict(zip("أإآٱةىیک\u0901", "ااااهييك\u0902", strict=True))
)


def terms(text: str) -> list[str]:
    """With repeats. Two texts share a term if they share a word, the beginning of one, or a part of one."""
    return [term for word in _words(text) for term in _terms_of(word)]


class Tally:
    """Counts the terms of texts, by their 32-bit hashes. It takes each word apart only once."""

    def __init__(self) -> None:
        self._known: dict[str, list[int]] = {}

    def __call__(self, text: str) -> Counter[int]:
        return Counter(chain.from_iterable(map(self._hashes, _words(text))))

    def _hashes(self, word: str) -> list[int]:
        if (known := self._known.get(word)) is None:
            if len(self._known) > 50_000:
                self._known.clear()
            known = self._known[word] = [_hash(term) for term in _terms_of(word)]
        return known


def query_weights(query: str) -> dict[int, float]:
    """The hashes of a query's terms, with their weights. A long query keeps its weightiest terms."""
    weights: dict[int, float] = {}
    for word in dict.fromkeys(_words(query[:MAX_QUERY_CHARACTERS])):
        for term, weight in _weighed(word):
            key = _hash(term)
            weights[key] = max(weight, weights.get(key, 0))
    return dict(sorted(weights.items(), key=lambda item: (-item[1], item[0]))[:MAX_QUERY_TERMS])


def _weighed(word: str) -> Iterator[tuple[str, float]]:
    found = _terms_of(word)
    if (script := _script(word)) in ("syllabic", "unspaced"):
        word_long = 2 if script == "syllabic" else 3
        return ((term, 0.6 if len(term) == word_long else 0.3) for term in found)
    # A word's terms mostly match together, so each is worth less than a term that stands alone.
    return ((term, len(found) ** -0.5) for term in found)


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), _OPTIONAL.sub("", text))
    return _WORD.findall(text)


def _script(word: str) -> str | None:
    found = _SCRIPT.match(word)
    return found.lastgroup if found else None


def _terms_of(word: str) -> list[str]:
    """`<` and `>` mark where the word begins and ends."""
    script = _script(word)
    if script == "syllabic":
        return [*word, *_pieces(word, 2)]
    if script == "unspaced":
        return [*_pieces(word, 2), *_pieces(word, 3)] or [word]
    plain = word if word.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    plain = unicodedata.normalize("NFC", plain).translate(_PLAIN)
    if not plain:
        return []
    # Accents tell words apart, as in Vietnamese, so the word that has the same ones matches better.
    found = [f"<{plain}>"] if plain == word else [f"<{plain}>", f"<{word}>"]
    if script == "code" or len(plain) > _LONGEST_WORD:
        return found
    if script == "compact":  # Few letters to a word, and in Arabic and Hebrew the article is joined to it.
        return found + _pieces(f"<{plain}", 3)
    if len(plain) >= 3 and (script == "alphabet" or len(plain) <= 4):
        found.append(f"<{plain[:3]}")
    if len(plain) >= 4:
        found.append(f"<{plain[:4]}")
    return found + _pieces(plain, 5)


def _pieces(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(len(word) - length + 1)]


def _hash(term: str) -> int:
    return crc32(term.encode()) - 2**31
