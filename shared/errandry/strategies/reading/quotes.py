"""Finds what a model quotes in what the user wrote."""

import unicodedata
from collections.abc import Sequence
from difflib import SequenceMatcher

import regex

# Where a script has no spaces, each character counts as a word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Hangul}"
_WORD = regex.compile(rf"(?V1)\d+|[{_UNSPACED}]|[[\p{{L}}\p{{M}}]--[{_UNSPACED}]]+")
_GAP = regex.compile(r"\s(?:\.\.\.|…)\s")
_MOST_WORDS = 200
_END_WORDS = 20
_SHARE_FOUND = 0.6
_SPARE_WORDS = 4
_STEM_LETTERS = 5
_FEWEST_LETTERS = 4


def find_quote(quote: str, texts: Sequence[str]) -> str | None:
    """The user's own spelling of `quote`, from the latest text that holds it. None if they did not say it.

    Case, accents, endings and small words may differ. The middle of "first words ... last words" is filled in.
    """
    quote = quote.strip()
    for text in reversed(texts):
        if quote and quote in text and (found := _literal(quote, text)):
            return found
    is_long = len(parts := quote.split()) > _MOST_WORDS
    ends = [" ".join(parts[:_END_WORDS]), " ".join(parts[-_END_WORDS:])] if is_long else _GAP.split(quote, maxsplit=1)
    for text in reversed(texts):
        spans = [_span(part, text) for part in ends]
        if spans[0] and spans[-1] and spans[0][0] <= spans[-1][0]:
            return text[spans[0][0] : spans[-1][1]]
    return None


def is_named(value: str, texts: Sequence[str]) -> bool:
    """Whether every word of `value` was said: "Plan A" does not name "Plan B"."""
    quote = find_quote(value, texts)
    return quote is not None and set(map(_stem, words(value))) <= set(map(_stem, words(quote)))


def shares_a_word(value: str, texts: Sequence[str], ignored: str) -> bool:
    """Whether a number or a longer word of `value` is in `texts`, as when a model rewords what was said."""
    telling = {word for word in words(value) if word.isdigit() or len(word) >= _FEWEST_LETTERS} - set(words(ignored))
    return any(word in telling for text in texts for word in words(text))


def words(text: str) -> list[str]:
    return [_folded(word) for word in _WORD.findall(text)]


def _literal(quote: str, text: str) -> str | None:
    """Unlike a match by words, this keeps the signs at both ends, as in "+49" and "U.S."."""
    inside = {place for word in _WORD.finditer(text) for place in range(word.start() + 1, word.end())}
    start = -1
    while (start := text.find(quote, start + 1)) >= 0:
        if start not in inside and start + len(quote) not in inside:
            return quote
    return None


def _span(quote: str, text: str) -> tuple[int, int] | None:
    wanted, found = words(quote)[:_MOST_WORDS], list(_WORD.finditer(text))
    said = [_folded(word[0]) for word in found]
    if len(wanted) > 1:  # A word alone must be exact: with another ending, it is often another word.
        wanted, said = [_stem(word) for word in wanted], [_stem(word) for word in said]
    _, anchor, length = SequenceMatcher(None, wanted, said).find_longest_match()
    if not length:
        return None
    first = max(anchor - len(wanted) - _SPARE_WORDS, 0)
    near = [
        place
        for place in range(first, min(anchor + 2 * len(wanted) + _SPARE_WORDS, len(said)))
        if said[place] in wanted
    ]
    # Of a word that stands there several times, only the nearest ones belong to the quote.
    near.sort(key=lambda place: max(anchor - place, place - anchor - length + 1, 0))
    left, places = list(wanted), []
    for place in near:
        if said[place] in left:
            left.remove(said[place])
            places.append(place)
    if any(word.isdigit() for word in left) or len("".join(left)) > (1 - _SHARE_FOUND) * len("".join(wanted)):
        return None
    first, last = min(places), max(places)
    if wanted[0] in left and first and _is_misspelt(found[first - 1], wanted[0], found[first]):
        first -= 1
    if wanted[-1] in left and last + 1 < len(found) and _is_misspelt(found[last + 1], wanted[-1], found[last]):
        last += 1
    return found[first].start(), found[last].end()


def _is_misspelt(word: "regex.Match[str]", wanted: str, neighbour: "regex.Match[str]") -> bool:
    """Whether `word`, next to a quote, is the end that the model got wrong: a part of a name, or of an address."""
    gap = word.string[min(word.end(), neighbour.end()) : max(word.start(), neighbour.start())]
    return gap in (".", "@", "-") or (gap == " " and word[0][0].isupper() and _folded(word[0])[0] == wanted[0])


def _stem(word: str) -> str:
    """Models change the endings of words."""
    return word if word.isdigit() else word[:_STEM_LETTERS]


def _folded(word: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(each))
