"""Numbers as people write them, in English, French and Spanish."""

import re

from errandry.strategies.guided.words import fold

_ONE_TO_TWENTY = (
    "one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
    " eighteen nineteen twenty",
    "un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize dix-sept dix-huit"
    " dix-neuf vingt",
    "uno dos tres cuatro cinco seis siete ocho nueve diez once doce trece catorce quince dieciseis diecisiete"
    " dieciocho diecinueve veinte",
)
_TENS = (
    "thirty forty fifty sixty seventy eighty ninety",
    "trente quarante cinquante soixante",
    "treinta cuarenta cincuenta sesenta setenta ochenta noventa",
)
_VALUES = {
    **{word: value for row in _ONE_TO_TWENTY for value, word in enumerate(row.split(), 1)},
    **{word: value * 10 for row in _TENS for value, word in enumerate(row.split(), 3)},
} | {"zero": 0, "une": 1, "una": 1, "single": 1, "couple": 2, "dozen": 12}
_SCALES = {"hundred": 100, "cent": 100, "cien": 100, "thousand": 1000, "mille": 1000, "mil": 1000}
_DIGITS = r"\d{1,3}(?:[, \u202f]\d{3}){1,4}(?!\d)(?:[.,]\d{1,2})?|\d{1,15}(?:[.,]\d{1,6})?"


def number_pattern(language: str) -> str:
    """One language at a time, since "once", "seize" and "très" are numbers only next door."""
    row = {"fr": 1, "es": 2}.get(language, 0)
    extra = ("zero single couple dozen hundred thousand", "zero une cent mille", "un una cien mil")[row]
    word = "|".join(sorted(f"{_ONE_TO_TWENTY[row]} {_TENS[row]} {extra}".split(), key=len, reverse=True))
    return rf"(?:{_DIGITS}|(?:{word})(?:(?:[- ]|[- ](?:and|et|y)[- ])(?:{word})\b){{0,5}})"


def number_in(text: str) -> int | float | None:
    """The first number in `text`."""
    text = fold(text)
    if found := re.search(rf"(?<![\w.])(-?)({_DIGITS})(k\b)?", re.sub(r"(?<=[a-z])(?=\d)", " ", text)):
        digits = re.sub(r"[, \u202f](?=\d{3}(?!\d))", "", found[2]).replace(",", ".")
        value = float(found[1] + digits) * (1000 if found[3] else 1)
        return int(value) if value.is_integer() else value
    total = None
    for word in re.findall("[a-z]+", text):
        if word in _VALUES:
            total = (total or 0) + _VALUES[word]
        elif word in _SCALES:
            above, below = divmod(total or 1, 1000)
            total = above * 1000 + below * _SCALES[word]
        elif total is not None and word not in ("and", "et", "y"):
            break
    return total
