"""The hint that tells a transcription model how a user's names and terms are spelt."""

from collections import Counter
from collections.abc import Iterator, Sequence

import regex

from errandry.formats.text import storable

MAX_TOKENS = 215
"""Whisper reads the last 223 tokens of a longer prompt, which would lose the most important terms."""

MAX_KNOWLEDGE_CHARACTERS = 20_000

_CASED = r"[\p{Cased}\p{M}\d]"
_CASED_WORD = rf"{_CASED}+(?:[-&.'’]{_CASED}+)*"
_NAME_WORD = rf"(?<!{_CASED}[-&.'’]?)(?=[\p{{Ll}}\d]{{0,3}}['’]?\p{{Lu}}){_CASED_WORD}"
# In a script with no capitals, only quotation marks or katakana set a name apart.
_NAME = regex.compile(
    rf"(?P<capitals>{_NAME_WORD}(?: (?:& )?{_NAME_WORD}){{0,3}})|\p{{Katakana}}[\p{{Katakana}}ー・]+"
    r"|(?<=[\"“«「『《])\p{Lo}[\p{Lo}\p{M}ー ]{1,24}(?=[\"”»」』》])"
)
_SENTENCE_START = regex.compile(r"(?<=(?:^|[\p{Sentence_Terminal}:\n])\P{L}{0,8})")
_SHARE_TOKENS = regex.compile("[a-z]")
_ONE_TOKEN = regex.compile(r"[\u03b1-\u03c9\u0430-\u044f\u05d0-\u05ea\u0621-\u064a]")  # Greek, Cyrillic, Hebrew, Arabic
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")


def hint_of(name: str | None, vocabulary: Sequence[str], company_knowledge: str | None) -> str:
    """The name, the vocabulary, then the proper names in `company_knowledge`: each once, and as many as fit."""
    terms: list[str] = []
    taken: set[str] = set()
    room: float = MAX_TOKENS
    for written in (name or "", *vocabulary, *_names((company_knowledge or "")[:MAX_KNOWLEDGE_CHARACTERS])):
        term = " ".join(storable(written).split())
        cost = _tokens(term) + 1
        if cost <= room and not taken.issuperset(words := _words(term)):
            terms.append(term)
            taken.update(words)
            room -= cost
    return f"{', '.join(terms)}." if terms else ""


def is_echo(transcript: str, hint: str) -> bool:
    """Whether it only repeats the hint, or three or more of its terms in a row, as Whisper may do for silence."""
    said, terms = _words(transcript), [words for term in hint.split(", ") if (words := _words(term))]
    listed = [word for words in terms for word in words]
    if not said or not set(said) <= set(listed):
        return False
    run, text = min(3, len(terms)), f" {' '.join(said)} "
    runs = (" ".join(map(" ".join, terms[start : start + run])) for start in range(len(terms) - run + 1))
    return any(f" {each} " in text for each in runs)


def _names(text: str) -> list[str]:
    """Likeliest first, since a capital also begins a sentence, and in German a noun."""
    scores: Counter[str] = Counter()
    for name, score in _candidates(text):
        scores[name] += score
    return [name for name, _ in scores.most_common()]


def _candidates(text: str) -> Iterator[tuple[str, int]]:
    in_lower_case = {word for word in _WORD.findall(text) if word.islower()}
    for match in _NAME.finditer(text):
        words, is_opener = match[0].split(), match["capitals"] and _SENTENCE_START.match(text, match.start())
        if is_opener and words[0].istitle() and words[0].lower() in in_lower_case:
            words, is_opener = words[1:], False
        name = " ".join(words)
        if len(words) > 1 or (len(name) > 1 and not name.istitle()):
            yield name, 2
        elif len(name) > (3 if is_opener else 1):
            yield name, 0 if is_opener else 1


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _tokens(term: str) -> float:
    """A high estimate, since the tokenizer is the server's: no byte takes more than one token."""
    return 0.5 + len(term.encode()) - 0.4 * len(_SHARE_TOKENS.findall(term)) - len(_ONE_TOKEN.findall(term))
