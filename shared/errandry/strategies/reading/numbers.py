"""Reads the numbers in a text: digits by the rules of CLDR, and words with text2num."""

import re
import unicodedata
from contextlib import suppress
from decimal import MAX_PREC, Context, Decimal
from functools import lru_cache

from babel import Locale, UnknownLocaleError
from babel.numbers import get_decimal_symbol, get_group_symbol
from text_to_num import alpha2digit

from errandry.formats import jsontext
from errandry.formats.json_limits import MAX_DIGITS

Number = int | float | Decimal

# Tried when the language is not known: those of text2num, and those that count in ten thousands.
_USUAL = ("en", "da", "de", "es", "fr", "it", "nl", "pt", "ja", "ko", "zh")
_EXACT = Context(prec=MAX_PREC)
# The power of a unit, as in m², and the digits in a hash or a key.
_NO_NUMBER = re.compile(r"(?<=[a-z])[²³]|\b(?=\d*+[A-Za-z])[0-9A-Za-z]{32,}")
# Normalizing would join a fraction or a power to the digits before it.
_BEFORE_FRACTION = re.compile(r"(?<=\d)(?=[¼-¾⅐-⅞])")
_BEFORE_POWER = re.compile(r"(?<=\d)(?=[⁻⁰¹²³⁴-⁹])")
_MARKS = {"−": "-", "–": "-", "⁄": "/", "’": "'", "٬": "'", "٫": ".", "٪": "%"}
_MARK = re.compile(f"[{''.join(_MARKS)}]")
# text2num takes quadratic time, so it gets long text in pieces, which end at punctuation if there is any.
_PIECE = re.compile(r"(?s).{1,2000}(?:[,.;!?]|\Z)|.{1,2000}\s|.{1,2000}")
_NUMBER = r"""(?=[-\d.(\[])(?P<bracket>[(\[])?(?P<sign>(?<![\da-zà-ӿ%°)-])-[$€£¥]?)?
    (?: (?<![\d/])(?:(?P<whole>\d{1,9})[ ])?(?P<over>\d{1,9})/(?P<under>\d{1,9})(?![\d/]|[.,]\d)
      | 10[ ]?(?:\^|\*\*)[ ]?[({]?(?P<power>[-+]?\d{1,3})(?!\d)
      | (?P<digits>[1-9]\d{0,2}(?:[ ]\d{3}(?!\d)){1,9}+(?:[.,]\d++)?|(?:(?<![\w.])\.)?\d++(?:[.,']\d++)*+)
        (?:(?:e|[ ]?[x×*·][ ]?10[ ]?(?:\^|\*\*)[ ]?[({]?)(?P<exponent>[-+]?\d{1,3})(?!\d))?
    )(?P<gap>[ ]?)(?:(?P<percent>%)|(?P<scale>SCALES))?"""
_WITH_DECIMAL_MARK = {
    mark: re.compile(rf"-?(\d*|(?!0)\d{{1,3}}(?:(?:{group}\d{{3}})+|(?:,\d\d)+,\d{{3}}))(?:[{mark}](\d+))?")
    for mark, group in ((".", "[,' ]"), (",", "[.' ]"))
}


def numbers_in(text: str, language: str | None = None) -> set[Number]:
    """Every number that `text` states. What can be read in two ways gives both, as "5%" gives 5 and 0.05."""
    text = unicodedata.normalize("NFKC", _BEFORE_POWER.sub("^", _BEFORE_FRACTION.sub(" ", _NO_NUMBER.sub(" ", text))))
    text = _MARK.sub(lambda mark: _MARKS[mark[0]], text)
    pattern = _notation(language)[0]
    matches = {match[0]: match for match in pattern.finditer(text)}
    values = {value for match in matches.values() for value in _values(match, language)}
    rest = ", ".join(dict.fromkeys(pattern.sub("\n", text).splitlines()))
    for spelled in {with_digits(rest, locale.language) for locale in locales(language)}:
        # text2num gives "two point five million" as "2.5 1000000".
        for digits, zeros in set(re.findall(r"(\d+(?:[.,]\d+(?: 1(0{3,})(?!\d))?)?)", spelled)):
            values.add(Decimal(f"{digits.split()[0].replace(',', '.')}e{len(zeros)}"))
    return {_number(each) for each in values if abs(each.adjusted()) + len(each.as_tuple().digits) <= MAX_DIGITS}


def is_bare(text: str, language: str | None) -> bool:
    """Whether `text` has no word but its number's. Another may change the amount, as "dozen" and "minus" do."""
    rest = _notation(language)[0].sub(" ", text)
    return any(not re.search(r"[^\W\d]|-\d", with_digits(rest, locale.language)) for locale in locales(language))


def knows_words(language: str | None) -> bool:
    """Whether numbers that are written as words can be read in `language`."""
    try:
        alpha2digit("", (language or "").partition("-")[0])
    except ValueError:
        return False
    return True


def with_digits(text: str, language: str) -> str:
    """`text` with its number words as digits, if they can be read."""
    if not knows_words(language):
        return text
    pieces = _PIECE.findall(text.encode(errors="replace").decode())
    return "".join(alpha2digit(piece, language, 0) for piece in pieces)


@lru_cache(maxsize=64)
def locales(language: str | None) -> tuple[Locale, ...]:
    """The locale of `language`, or several usual ones if it is not known."""
    for code in (language, language.partition("-")[0]) if language else ():
        with suppress(ValueError, UnknownLocaleError):
            return (Locale.parse(code, sep="-"),)
    return tuple(map(Locale, _USUAL))


@lru_cache(maxsize=64)
def _notation(language: str | None) -> tuple[re.Pattern[str], dict[str, set[int]], set[str], bool]:
    """A number's pattern, the powers of ten of words such as "million", the decimal marks, and if spaces group."""
    scales: dict[str, set[int]] = {}
    for locale in locales(language):
        for word, power in (_scales(Locale("en")) | _scales(locale)).items():
            scales.setdefault(word, set()).add(power)
    words = sorted(scales, key=len, reverse=True)
    # A wide character, such as 万, is followed by the next word with no space.
    words = [re.escape(word) + ("" if unicodedata.east_asian_width(word[-1]) == "W" else r"(?!\w)") for word in words]
    pattern = re.compile(_NUMBER.replace("SCALES", "|".join(words)), re.VERBOSE | re.IGNORECASE)
    marks = {get_decimal_symbol(locale) for locale in locales(language)}
    return pattern, scales, marks, all(get_group_symbol(locale).isspace() for locale in locales(language))


def _scales(locale: Locale) -> dict[str, int]:
    scales: dict[str, int] = {}
    for by_plural in locale.compact_decimal_formats.values():
        for size, form in (item for sizes in by_plural.values() for item in sizes.items()):
            if match := re.fullmatch(r"(0+)\s?([^0;]+)", form.pattern):
                word = unicodedata.normalize("NFKC", match[2]).replace("'", "").rstrip(".").lower()
                scales[word] = len(size) - len(match[1])
    return scales


def _values(match: re.Match[str], language: str | None) -> set[Decimal]:
    sign = "-" if match["sign"] else ""
    if match["under"]:
        whole, over, under = (int(match[part] or 0) for part in ("whole", "over", "under"))
        # It may also be a score or a date.
        values = [Decimal(part) for part in match.group("whole", "over", "under") if part]
        values += [Decimal(f"{sign}{whole + over / under}")] if under else []
    else:
        values = _readings(sign + (match["digits"] or "1"), language, bool(match["bracket"]))
    powers = {0, -2} if match["percent"] else {0}
    if word := match["scale"]:
        powers = _notation(language)[1].get(word.lower(), {0})
        if len(word) == 1 and word.isascii() and word != "k" and (word.islower() or match["gap"]):
            # The letter may be a unit in "5m" and "300 K", and is one in "5 m".
            powers = {0} if word.islower() and match["gap"] else powers | {0}
    exponent = int(match["power"] or match["exponent"] or 0)
    return {value.scaleb(exponent + power, _EXACT) for value in values for power in powers}


def _readings(digits: str, language: str | None, in_brackets: bool = False) -> list[Decimal]:
    """The language's own reading if there is one, or else the other, or else the items of a list."""
    _, _, marks, groups_with_spaces = _notation(language)
    fits = {mark: match for mark, form in _WITH_DECIMAL_MARK.items() if (match := form.fullmatch(digits))}
    chosen = [fits[mark] for mark in marks if mark in fits] or fits.values()
    values = [Decimal(re.sub("[.,' ]", "", digits[: match.end(1)]) + "." + (match[2] or "")) for match in chosen]
    separator = next((mark for mark in " ,'." if mark in digits), None)
    may_be_list = (separator == " " and not groups_with_spaces) or (separator == "," and in_brackets)
    if not fits or (may_be_list and not re.search(r"[ ,]0\d", digits)):
        values += [value for item in set(digits.split(separator)) - {"", "-"} for value in _readings(item, language)]
    return values


def _number(value: Decimal) -> Number:
    return int(value) if value == int(value) else jsontext.number(f"{value:f}".rstrip("0"))
