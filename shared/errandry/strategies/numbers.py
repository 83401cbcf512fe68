"""Numbers as people write them, in English, French and Spanish."""

import re
import unicodedata
from collections.abc import Iterator
from decimal import Decimal

from errandry.formats import jsontext
from errandry.formats.text import MAX_DIGITS

Number = int | float | Decimal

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
_HUNDREDS = "doscientos trescientos cuatrocientos quinientos seiscientos setecientos ochocientos novecientos"
_VALUES = {
    **{word: value * 100 for value, word in enumerate(_HUNDREDS.split(), 2)},
    **{word: value for row in _ONE_TO_TWENTY for value, word in enumerate(row.split(), 1)},
    **{word: value * 10 for row in _TENS for value, word in enumerate(row.split(), 3)},
} | {"zero": 0, "une": 1, "una": 1, "single": 1, "couple": 2, "dozen": 12}
_HUNDRED = ("hundred", "cent", "cien", "ciento")
_POWERS = {"k": 3, "thousand": 3, "mille": 3, "mil": 3, "billion": 9} | dict.fromkeys(
    ("million", "millions", "millon", "millones"), 6
)
_POWER = "|".join(word for word in _POWERS if word != "k")
_DIGITS = r"(?!0)\d{1,3}(?:[, \u202f]\d{3})+(?!\d)(?:[.,]\d+)?|\d+(?:[.,]\d+)?"
_IN_DIGITS = re.compile(rf"(?<![\w.])(-?)({_DIGITS})(?: ?({_POWER}|(?<! )k)\b)?")
# Digit groupings that only `numbers_in` tries, as extra readings: 9.000,50 and 9'000 and 1,00,000.
_GROUPED = re.compile(r"(?<![\d.,])(-?\d{1,3}(?:[.,'’]\d{2,3}){0,20}[.,'’]\d{3})(?:[.,](\d+))?(?!\d)")


def number_pattern(language: str) -> str:
    """A regex for numbers in one language, since "once", "seize" and "très" look like numbers of another."""
    row = {"fr": 1, "es": 2}.get(language, 0)
    extra = (
        "zero single couple dozen hundred thousand million",
        "zero une cent mille million millions",
        f"un una cien ciento mil millon millones {_HUNDREDS}",
    )[row]
    word = "|".join(sorted(f"{_ONE_TO_TWENTY[row]} {_TENS[row]} {extra}".split(), key=len, reverse=True))
    return rf"(?:(?:{_DIGITS})(?: (?:{_POWER})\b)?|(?:{word})(?:(?:[- ]|[- ](?:and|et|y)[- ])(?:{word})\b){{0,5}})"


def number_in(text: str) -> Number | None:
    """The first number in `text`."""
    return next(_numbers(_folded(text)), None)


def numbers_in(text: str) -> set[Number]:
    """Every number that `text` can be read to state."""
    text = _folded(text)
    grouped = (_exact(re.sub("[.,'’]", "", whole) + f".{part or 0}") for whole, part in _GROUPED.findall(text))
    return {number for number in (*_numbers(text), *grouped) if number is not None}


def _numbers(text: str) -> Iterator[Number | None]:
    """Yields the numbers written in digits, then those written in words."""
    for sign, digits, power in _IN_DIGITS.findall(text):
        whole = re.match(r"(?!0)\d{1,3}(?:[, ]\d{3}(?!\d))+|\d+", digits)
        assert whole
        fraction = digits[whole.end() + 1 :] or "0"
        yield _exact(f"{sign}{re.sub('[, ]', '', whole[0])}.{fraction}e{_POWERS.get(power, 0)}")
    total, group, previous = 0, None, ""
    for word in [*re.findall(r"[a-z]+|[,;\n]", _IN_DIGITS.sub(",", text)), ","]:
        if word in ("vingt", "vingts") and previous == "quatre":
            group = (group or 0) + 76
        elif word in _VALUES:
            group = (group or 0) + _VALUES[word]
        elif word in _HUNDRED or (word == "cents" and previous in _ONE_TO_TWENTY[1].split()):
            group = (group or 1) % 1000 * 100
        elif word in _POWERS and word != "k":
            total, group = total + (group or 1) * 10 ** _POWERS[word], 0
        elif group is not None and word not in ("and", "et", "y"):
            yield total + group
            total, group = 0, None
        previous = word


def _exact(text: str) -> Number | None:
    if len(text) > MAX_DIGITS:
        return None
    value = Decimal(text)
    return int(value) if value == int(value) else jsontext.number(f"{value:f}".rstrip("0"))


def _folded(text: str) -> str:
    plain = "".join(each for each in unicodedata.normalize("NFKD", text.lower()) if not unicodedata.combining(each))
    return re.sub(r"(?<=[a-z])(?=\d)", " ", plain)
