"""Works out the day or time that a model says some words mean, and checks it against the words."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache

from babel import Locale
from babel.dates import get_period_id
from babel.units import format_unit
from dateutil.relativedelta import relativedelta

from errandry.strategies.reading.numbers import locales, numbers_in, with_digits

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_UNITS = ("day", "week", "month", "year")
DATE_MEANING = (
    "^(([0-9]{4}-)?[0-9]{2}-[0-9]{2}|[0-9]{1,2}"
    f"|(today|(last )?({'|'.join(_WEEKDAYS)}))( [+-] [0-9]{{1,3}} ({'|'.join(_UNITS)})s?)?)$"
)
_MEANING = re.compile(
    r"(?:(?:(?P<year>\d{4})-)?(?P<month>\d\d?)-)?(?P<day>\d\d?)"
    rf"|(?:today|(?P<last>last)?(?P<weekday>{'|'.join(_WEEKDAYS).lower()})s?)"
    rf"(?:(?P<count>[+-]\d{{1,3}})(?P<unit>{'|'.join(_UNITS)})s?)?"
)
_MOST_CHARACTERS = 100
_SHORT_TEXT = 200
_NEAR_WORDS = 3
_CLAUSE_END = re.compile(r"[.!?;\n]")
_DAY_AND_MONTH = re.compile(r"(?<![\d./-])(\d\d?)[./-](\d\d?)(?:[./-](\d{4}|\d\d))?(?!\d)")
_AM_OR_PM = r"(?<=\d) ?([ap])\.?m\b\.?"
_CLOCK = re.compile(rf"\d\d?(?::\d\d)?{_AM_OR_PM}|\d\d?:\d\d")
_HOUR_AND_MINUTE = re.compile(r"(\D*)(\d\d?)(?:\D{1,8}(\d\d))?(\D*)")
# Its second shows in whatever is counted from it.
_ODD_MOMENT = datetime(2001, 1, 1, second=1)


def read_date(words: str, meaning: str, now: datetime, language: str | None) -> tuple[str, bool] | None:
    """The ISO date of `meaning`, and whether `words` surely say it. None if `meaning` is no day."""
    parts = _MEANING.fullmatch("".join(meaning.lower().split()))
    day = parts and next(_days(parts, now.date()), None)
    if not parts or not day:
        return None
    return day.isoformat(), len(words) <= _MOST_CHARACTERS and _says_day(_folded(words), parts, day, now, language)


def read_time(words: str, meaning: str, language: str | None) -> tuple[str, bool] | None:
    """`meaning` as HH:MM, and whether `words` surely say it. None if `meaning` is no time."""
    if not (parts := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::00)?", "".join(meaning.split()))):
        return None
    clock = time(int(parts[1]), int(parts[2]))
    return f"{clock:%H:%M}", len(words) <= _MOST_CHARACTERS and _says_time(_folded(words), clock, language)


def stated_hour(words: str, language: str | None) -> str | None:
    """The one full hour that `words` can mean, as HH:MM."""
    numbers = numbers_in(words, language) if len(words) <= _MOST_CHARACTERS else set()
    hours = [hour for hour in range(24) if numbers in ({hour}, {hour % 12 or 12})]
    said = [hour for hour in hours if _says_time(_folded(words), time(hour), language)]
    return f"{said[0]:02}:00" if len(said) == 1 else None


def is_beside_period(words: str, message: str, language: str | None) -> bool:
    """Whether `message` may count from the day in `words`, as "two weeks from Friday" does from "Friday"."""
    before, _, after = message.partition(words)
    near = [*_CLAUSE_END.split(before)[-1].split()[-_NEAR_WORDS:], *_CLAUSE_END.split(after)[0].split()[:_NEAR_WORDS]]
    return bool(_take(_folded(" ".join(near)), "units", language)[0])


def day_words(text: str, language: str | None) -> list[str]:
    """The words of a short text that name a day on their own, as "tomorrow" does. Shorter words are often others."""
    found = re.findall(r"\b[^\W\d_]{4,}\b", text) if len(text) <= _SHORT_TEXT else []
    read = {word: _parse(word, language or "en", _ODD_MOMENT, "future") for word in found}
    return [word for word, (moment, period) in read.items() if moment and period in ("day", "part_of_day")]


def stated_zone(words: str, language: str | None) -> tzinfo | None:
    """The time zone that `words` name, as "3pm EST" does."""
    moment = _parse(words[:_MOST_CHARACTERS], language, _ODD_MOMENT, "future")[0]
    return moment.tzinfo if moment else None


def _days(parts: re.Match[str], today: date) -> Iterator[date]:
    if parts["day"]:
        # The next 29 February can be eight years away.
        for ahead in range(97):
            year, month = divmod(today.year * 12 + today.month - 1 + ahead, 12)
            with suppress(ValueError):
                day = date(int(parts["year"] or year), int(parts["month"] or month + 1), int(parts["day"]))
                if parts["year"] or day >= today:
                    yield day
        return
    if parts["weekday"]:
        ahead = (_WEEKDAYS.index(parts["weekday"].title()) - today.weekday()) % 7
        today += timedelta(ahead - 7 if parts["last"] else ahead or 7)
    yield today + relativedelta(**{f"{parts['unit'] or 'day'}s": int(parts["count"] or 0)})


def _says_day(words: str, parts: re.Match[str], day: date, now: datetime, language: str | None) -> bool:
    weekday = _WEEKDAYS.index(parts["weekday"].title()) if parts["weekday"] else day.weekday()
    weekdays, rest = _take(words, "days", language)
    months, rest = _take(rest, "months", language)
    if weekdays - {weekday} or months - {day.month}:
        return False
    units, rest = _take(_CLOCK.sub(" ", rest), "units", language)
    if day.isoformat() in words:
        return numbers_in(rest.replace(day.isoformat(), " "), language) == set()
    if pair := _DAY_AND_MONTH.search(rest):
        return _says_pair(pair, parts, day, now, language) and not numbers_in(rest.replace(pair[0], " "), language)
    numbers, count = numbers_in(rest, language), abs(int(parts["count"] or 0))
    last_word, _ = _parse(words.rpartition(" ")[2], language, now, "future")
    if count and units and not parts["weekday"] and last_word and last_word.date() == now.date():
        # dateparser reads "a week from today" as a week ago.
        return (numbers or {1}, units) == ({count}, {parts["unit"]})
    # A year, or a weekday's week, that is not stated may be past or future.
    read = [_parse(words, language, now, side) for side in ("future", "past")]
    days = {moment.date() for moment, period in read if moment and period not in ("week", "month", "year")}
    is_day_of_month = bool(parts["day"]) and not parts["month"] and not months
    if day in days or (days and not (is_day_of_month and {each.day for each in days} == {day.day})):
        return day in days
    if parts["day"]:
        has_year = day.year in numbers or abs(day - now.date()).days <= 366
        has_month = bool(months) or not parts["month"]
        return has_year and has_month and not units and numbers - {day.year} == {day.day}
    if not parts["weekday"]:
        is_read = any(moment and moment.date() == day for moment, _ in read)
        # With no number, as in "next week", it is any day of a period.
        return bool(numbers) and (is_read or (not read[0][0] and (numbers, units) == ({count}, {parts["unit"]})))
    if count == 1 and not numbers and weekday > now.weekday():
        numbers = {1}  # "A week from Friday". Once this week's Friday is past, "Friday next week" is another day.
    return bool(weekdays) and (numbers, units) == (({count}, {parts["unit"]}) if count else (set(), set()))


def _says_pair(pair: re.Match[str], parts: re.Match[str], day: date, now: datetime, language: str | None) -> bool:
    """Whether digits such as 3/4 are `day`, in an order that they or the locale settle."""
    first, second = int(pair[1]), int(pair[2])
    has_year = int(pair[3]) in (day.year, day.year % 100) if pair[3] else abs(day - now.date()).days <= 366
    if not has_year or sorted((first, second)) != sorted((day.day, day.month)):
        return False
    if first == second or day.day > 12:
        return True
    locale, *others = locales(language)
    is_day_first = re.findall("[dM]", locale.datetime_skeletons["Md"].pattern)[0] == "d"
    # Month, day, year is the custom of a country, which other speakers of its language do not share.
    is_settled = not others and bool(locale.territory or not locale.date_formats["short"].pattern.startswith("M"))
    return is_settled and first == (day.day if is_day_first else day.month)


def _says_time(words: str, clock: time, language: str | None) -> bool:
    (later, period), (earlier, _) = (_parse(words, language, _ODD_MOMENT, side) for side in ("future", "past"))
    if later and later.second and later == earlier:
        return False  # It depends on the time now, as "in 2 hours" does.
    if later and period == "time" and not later.second:
        if later.time() == clock:
            return True
        if (later.hour % 12, later.minute) != (clock.hour % 12, clock.minute):
            return False
    locale = locales(language)[0]
    periods, rest = _take(_take(words, "days", language)[1], "day_periods", language)
    rest = with_digits(rest, locale.language)
    halves = {f"{letter}m" for letter in re.findall(_AM_OR_PM, rest)}
    if not (match := _HOUR_AND_MINUTE.fullmatch(re.sub(_AM_OR_PM, " ", rest))):
        return False
    before, hour, minute, after = match.groups("")
    # Where the half of the day is not stated, the model's stands.
    hours = {int(hour), (int(hour) + 12) % 24} if int(hour) <= 12 and int(hour[0]) else {int(hour)}
    if clock.hour not in hours or clock.minute != int(minute or 0):
        return False
    if stated := periods | halves:
        return _distance(clock.hour, stated, locale) < _distance(clock.hour + 12, stated, locale) and (
            bool(halves) or _is_plain(before, after, language)
        )
    return _is_plain(before, after, language)


def _is_plain(before: str, after: str, language: str | None) -> bool:
    """Whether the words around an hour leave it as it is. No library reads "half past" or "halb"."""
    return len(after.split()) <= 1 and _parse(f"{before} 10:00", language, _ODD_MOMENT, "past")[1] == "time"


def _distance(hour: int, periods: set[int | str], locale: Locale) -> int:
    """The hours from `hour` to the nearest of some periods of the day, whose limits people take loosely."""
    for step in sorted(range(-12, 12), key=abs):
        near = (hour + step) % 24
        if periods & {get_period_id(time(near), locale=locale), "am" if near < 12 else "pm"}:
            return abs(step)
    return 12


def _parse(words: str, language: str | None, now: datetime, side: str) -> tuple[datetime | None, str]:
    """What dateparser reads, and how exact that is: "time", "day", "month" and so on."""
    from dateparser.data.languages_info import language_order
    from dateparser.date import DateDataParser

    known = [
        code for code in dict.fromkeys([*(each.language for each in locales(language)), "en"]) if code in language_order
    ]
    settings = {"RELATIVE_BASE": now.replace(tzinfo=None), "PREFER_DATES_FROM": side, "RETURN_TIME_AS_PERIOD": True}
    try:
        found = DateDataParser(known, use_given_order=True, settings=settings).get_date_data(words)
    except (ValueError, OverflowError):
        return None, ""
    return found.date_obj, found.period


def _take(words: str, kind: str, language: str | None) -> tuple[set[int | str], str]:
    """Which of a kind of CLDR's names are in `words`, and the words without them."""
    pattern, meanings = _names(kind, language)
    return {key for name in pattern.findall(words) for key in meanings[name]}, pattern.sub(" ", words)


@lru_cache(maxsize=256)
def _names(kind: str, language: str | None) -> tuple[re.Pattern[str], dict[str, set[int | str]]]:
    meanings: dict[str, set[int | str]] = {}
    for key, name in (item for locale in locales(language) for item in _named(kind, locale)):
        # CLDR gives most languages an "AM", which is also a word. It counts only after a number.
        if _folded(name) not in ("", "am", "pm"):
            meanings.setdefault(_folded(name), set()).add(key)
    names = [
        re.escape(name) if unicodedata.east_asian_width(name[-1]) == "W" else rf"(?<![^\W\d]){re.escape(name)}(?!\w)"
        for name in sorted(meanings, key=len, reverse=True)
    ]
    return re.compile("|".join(names) or "(?!)"), meanings


def _named(kind: str, locale: Locale) -> Iterable[tuple[int | str, str]]:
    if kind == "units":
        amounts = [(unit, format_unit(n, f"duration-{unit}", locale=locale)) for unit in _UNITS for n in (1, 2, 5)]
        return [(unit, re.sub(r"\d", "", amount)) for unit, amount in amounts]
    # Short names of days and months are often other words too. A period's full name may be listed as its short one.
    widths = ("wide", "abbreviated") if kind == "day_periods" else ("wide",)
    return [item for names in getattr(locale, kind).values() for width in widths for item in names[width].items()]


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).lower().split())
