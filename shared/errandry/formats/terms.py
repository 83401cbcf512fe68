"""The terms by which a text is found, in any language and with no need to know which.

A word stands for itself, for its beginning, which its inflections share, and for its pieces, which compounds share.
Terms are stored with each passage, so a change to them needs a revision that indexes every file again.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from zlib import crc32

import regex

MAX_QUERY_CHARACTERS = 2000
MAX_QUERY_TERMS = 128

_LONGEST_WORD = 40
_SUREST_CODE = 8
_SYLLABIC = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\u30fc"
_UNSPACED = r"\p{Line_Break=Complex_Context}"  # Thai, Lao, Khmer and Burmese
_WORD_LENGTHS = {"syllabic": 2, "unspaced": 3}  # In these scripts, every piece of this length is taken for a word.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{N}}\p{{M}}]--[{_SYLLABIC}{_UNSPACED}]]+|[{_SYLLABIC}]+|{_UNSPACED}+")
_SCRIPT = regex.compile(
    rf"(?P<syllabic>[{_SYLLABIC}])|(?P<unspaced>{_UNSPACED})|(?P<code>.*\d)|(?P<latin>\p{{Latin}})"
    r"|(?P<alphabet>[\p{Cyrillic}\p{Greek}\p{Armenian}\p{Georgian}])"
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


@dataclass(frozen=True, slots=True)
class Query:
    """By the hash of each term: its weight, and the number of the word that it is from."""

    weights: dict[int, float]
    words: dict[int, int]


def parse_query(text: str) -> Query:
    """A query with too many terms keeps the first of each word, and the longer words if even those are too many."""
    words = sorted(_query_words(text[:MAX_QUERY_CHARACTERS]), key=len, reverse=True)
    turns = sorted((turn, number, term) for number, word in enumerate(words) for turn, term in enumerate(word))
    query = Query({}, {})
    for _, number, term in turns:
        if (key := _hash(term)) not in query.weights and len(query.weights) < MAX_QUERY_TERMS:
            query.weights[key], query.words[key] = words[number][term], number
    return query


def _query_words(text: str) -> Iterator[dict[str, float]]:
    """Each word's terms and their weights. They mostly match together, so each is worth less than a lone term."""
    for word in dict.fromkeys(_words(text)):
        length = _WORD_LENGTHS.get(_script(word))
        if length and len(word) >= length:
            yield from ({piece: 0.6, piece[:-1]: 0.3, piece[1:]: 0.3} for piece in _pieces(word, length))
        elif found := _terms_of(word):
            yield dict.fromkeys(found, _weight(word) / len(found) ** 0.5)


def _weight(word: str) -> int:
    """A long code is never there by chance, so it outweighs the words around it. A lone digit does not."""
    return 2 * min(len(word), _SUREST_CODE) - 1 if _script(word) == "code" else 1


def _words(text: str) -> list[str]:
    text = unicodedata.normalize("NFKC", text).casefold()
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0], 0)), _OPTIONAL.sub("", text))
    return _WORD.findall(text)


def _script(word: str) -> str:
    found = _SCRIPT.match(word)
    return (found and found.lastgroup) or "compact"


def _terms_of(word: str) -> list[str]:
    """`<` and `>` mark where the word begins and ends."""
    script = _script(word)
    if length := _WORD_LENGTHS.get(script):
        return [*_pieces(word, length), *_pieces(word, length - 1)] or [word]
    if not (plain := word if word.isascii() else _without_accents(word)):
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


def _without_accents(word: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", word))).translate(_PLAIN)


def _pieces(word: str, length: int) -> list[str]:
    return [word[start : start + length] for start in range(len(word) - length + 1)]


def _hash(term: str) -> int:
    return crc32(term.encode()) - 2**31
