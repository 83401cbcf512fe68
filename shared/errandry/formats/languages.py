"""Languages: their codes as a model may report them, their names, and which one a text is in."""

import re
from collections import Counter
from functools import cache, lru_cache
from typing import Any

import regex
from babel import Locale
from babel.core import get_global

_NAMES: dict[str, str] = dict(Locale("en").languages)
# The languages that CLDR names, without its codes for "unknown" and the like. Small models invent others.
CODES = frozenset(code for code in _NAMES if len(code) <= 3) - {"mis", "mul", "und", "zxx"}

NOT_A_CODE = "is not a language code. Write one such as en, fr or pt-BR."
_TAG = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|[0-9]{3}))?")
_SAMPLE_CHARACTERS = 1000
# Addresses and ids are in no language.
_ADDRESS_OR_ID = re.compile(r"(?<![!-~])(?=[!-~]*(?:[0-9@_]|://))[!-~]+")
# In a script that has no spaces, two characters count as a word.
_UNSPACED = r"\p{Line_Break=Ideographic}\p{Line_Break=Complex_Context}"
_WORD = regex.compile(rf"(?V1)(?=\p{{L}})(?:[{_UNSPACED}]{{1,2}}|[\p{{L}}\p{{M}}'’\---[{_UNSPACED}]]+)")


def language_code(text: str | None) -> str | None:
    """The usual spelling of a code such as `fr`, `pt-BR` or `zh-Hant`, or None if `text` is not one."""
    match = _TAG.fullmatch((text or "").strip().lower())
    if not match or match[1] not in CODES:
        return None
    language, script, region = match.groups("")
    return "-".join(filter(None, (language, script.title(), region.upper())))


def checked_code(text: str) -> str:
    """`language_code` as a validator of a field."""
    if not (code := language_code(text)):
        raise ValueError(NOT_A_CODE)
    return code


def name_of(code: str) -> str:
    return _NAMES.get(code.partition("-")[0], f'the language whose code is "{code}"')


def detect(text: str, current: str | None = None) -> str | None:
    """The language of `text`, or None if it is unclear, as for a name. Leaving a `current` language takes more."""
    words = _telling_words(text[:_SAMPLE_CHARACTERS])
    if words < 3 or not (ranking := _ranked(text[:_SAMPLE_CHARACTERS])):
        return None
    (code, chance), (_, runner_up) = ranking[:2]
    if current and current.partition("-")[0] == code:
        return current
    is_clear = chance >= 0.8 and words >= 4 if current else chance >= max(0.4, 2 * runner_up)
    return code if is_clear else None


def is_detectable(code: str) -> bool:
    """Whether `detect` can ever give this language."""
    return code.partition("-")[0] in dict(_identifier().rank("a"))


def candidates(text: str) -> list[str]:
    """The few likeliest languages of `text`, best first. Empty unless it has two words that are not names."""
    return [code for code, _ in _ranked(text[:_SAMPLE_CHARACTERS])]


def _plain_words(text: str) -> tuple[str, set[str]]:
    """The text without addresses, and its words that are not names."""
    text = _ADDRESS_OR_ID.sub("", text.lower() if text.isupper() else text)
    words = _WORD.findall(text)
    return text, {*words[:1], *(word for word in words[1:] if not word[0].isupper())}


def _telling_words(text: str) -> int:
    """A name may have short words without a capital, such as "de la", so those alone count for nothing."""
    plain = _plain_words(text)[1]
    return len(plain) if sum(len(word.encode()) for word in plain if word == word.lower()) >= 5 else 0


@lru_cache(maxsize=256)
def _ranked(text: str) -> list[tuple[str, float]]:
    """The likeliest languages, with their chances."""
    text, plain = _plain_words(text)
    if len(plain) < 2:
        return []
    # A capital marks a name, but also a German noun, so such words count for half.
    without_names = _WORD.sub(lambda word: word[0] if word[0] in plain else "", text)
    whole, rest = (dict(_identifier().rank(each.lower())) for each in (text, without_names))
    if max(whole, key=whole.__getitem__) == "zxx":  # Not language at all.
        return []
    # A few words fit many languages, so the widely spoken ones start ahead.
    scores = {code: (whole[code] * rest[code] * (_weights()[code] + 1)) ** 0.5 for code in whole if code in CODES}
    total = sum(scores.values()) or 1
    return [(code, score / total) for code, score in Counter(scores).most_common(4)]


@cache
def _weights() -> Counter[str]:
    """For each language, the percentage of people who speak it, summed over all countries."""
    weights: Counter[str] = Counter()
    national: Counter[str] = Counter()
    for languages in get_global("territory_languages").values():
        for tag, use in languages.items():
            weights[code := tag.partition("_")[0]] += use["population_percent"]
            if use["official_status"] == "official" and use["population_percent"] >= 50:
                national[code] = 200  # Or Bulgarian would be taken for Russian.
    return weights | national


def _identifier() -> Any:
    from errandry.formats.language_identifier import IDENTIFIER

    return IDENTIFIER
