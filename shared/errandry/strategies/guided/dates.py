"""Dates and times of day as people write them, in English, French and Spanish. Patterns match folded text."""

import re
from contextlib import suppress
from datetime import date, time, timedelta

from errandry.strategies.guided.words import fold
from errandry.strategies.numbers import number_in

_MONTHS = (
    "january|jan|janvier|enero",
    "february|feb|fevrier|febrero",
    "march|mar|mars|marzo",
    "april|apr|avril|abril",
    "may|mai|mayo",
    "june|jun|juin|junio",
    "july|jul|juillet|julio",
    "august|aug|aout|agosto",
    "september|sept|sep|septembre|septiembre",
    "october|oct|octobre|octubre",
    "november|nov|novembre|noviembre",
    "december|dec|decembre|diciembre",
)
_WEEKDAYS = (
    "monday|lundi|lunes",
    "tuesday|mardi|martes",
    "wednesday|mercredi|miercoles",
    "thursday|jeudi|jueves",
    "friday|vendredi|viernes",
    "saturday|samedi|sabado",
    "sunday|dimanche|domingo",
)
_ORDINALS = "first|second|third|fourth|fifth|sixth|seventh|eighth|ninth|tenth|eleventh|twelfth"
_DAYS_AWAY = {
    r"(?:the )?day after tomorrow|apres-demain|pasado manana": 2,
    r"tomorrow|demain|(?<!la )(?<!esta )manana": 1,
    r"(?:later )?today|tonight|this (?:morning|afternoon|evening)|aujourd'hui|ce soir|hoy|esta (?:noche|tarde)": 0,
    r"yesterday|hier|ayer": -1,
}
_MONTH = f"(?:{'|'.join(_MONTHS)})"
_WEEKDAY = f"(?:{'|'.join(_WEEKDAYS)})"
_DAY = rf"(?:\d{{1,2}}(?:st|nd|rd|th|er)?|{_ORDINALS})"
_YEAR = r"(?:,? (?:de )?(?:19|20)\d\d)?"
_NEXT_WEEK = "next week|(?:de )?la semaine prochaine|(?:de )?la (?:proxima semana|semana que viene)"
_SMALL = r"\d{1,2}|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_HOUR = rf"(?:\d{{1,2}}[:.][0-5]\d|{_SMALL})"
_HALF_DAY = (
    r"(?: ?[ap]\.m\.| ?[ap]m| in the (?:morning|afternoon|evening|night)| at night| du (?:matin|soir)"
    r"| de l'apres-midi| de la (?:manana|tarde|noche))"
)

DATE = "|".join(
    (
        r"\d{4}-\d\d-\d\d|\d{1,2}/\d{1,2}(?:/\d{2,4})?|\d{1,2}\.\d{1,2}\.\d{4}",
        rf"(?:{_WEEKDAY},? )?(?:the )?(?:{_DAY} (?:of |de )?{_MONTH}|{_MONTH}\.? (?:the )?{_DAY}(?!:\d)){_YEAR}",
        rf"(?:the )?{_DAY} (?:of )?(?:this|next|the) month",
        rf"(?:{_WEEKDAY},? )?(?:the )?\d{{1,2}}(?:st|nd|rd|th)(?! (?:floor|street|st|ave|avenue|birthday|anniv\w+)\b)",
        rf"(?<=\bon )the (?:{_ORDINALS})(?! (?!at|in|from|to|for|and)[a-z])",
        rf"(?:le|el) (?:\d{{1,2}}|1er)(?! (?:de )?{_MONTH}| \w{{5}}|[/.]\d)",
        rf"(?:(?:next|this) week,? (?:on )?|(?:next|this coming|this|coming|last|proximo) )?{_WEEKDAY}"
        rf"(?:,? (?:of )?(?:this week|{_NEXT_WEEK})| prochain| dernier| que viene| pasado)?",
        *_DAYS_AWAY,
        rf"(?:in|dans|dentro de) (?:{_SMALL}|a|une|deux|trois|una|dos|tres) (?:day|week|jour|semaine|dia|semana)s?",
        rf"{_NEXT_WEEK}|(?:this|next) (?:weekend|month)|end of (?:the |this |next )?(?:week|month|year|{_MONTH})",
    )
)
TIME = "|".join(
    (
        rf"(?:half|quarter|\d{{1,2}}|five|ten|twenty) past (?:{_SMALL}){_HALF_DAY}?",
        rf"quarter to (?:{_SMALL}){_HALF_DAY}?",
        rf"{_HOUR}(?: o['\" ]?clock{_HALF_DAY}?|{_HALF_DAY})|\d{{1,2}}:[0-5]\d",
        rf"(?:morning|afternoon|evening|night) (?:at )?{_HOUR}(?!\w| people)(?: ?[ap]m)?",
        rf"\d{{1,2}} ?(?:h|heures?)(?: ?[0-5]\d| et demie)?{_HALF_DAY}?",
        rf"(?<=\ba )las? (?:{_HOUR}|una|dos|tres|cuatro|cinco|seis|siete|ocho|nueve|diez|once|doce)"
        rf"(?: y media| y cuarto)?{_HALF_DAY}?",
        r"(?:12 )?noon|midday|midnight|(?<!-)midi|minuit|mediodia|medianoche",
        rf"(?<=\bat ){_HOUR}(?= ?(?:$|[.,!?;](?!\d)|(?:on|for|in|at|please|and|tomorrow|today|tonight|instead)\b))",
    )
)


def resolve_date(text: str, today: date, month_first: bool) -> date | None:
    """The day that `text` names. Without a year or a month, it is the next such day."""
    text = fold(text)
    with suppress(ValueError, OverflowError):  # The 31st of February names no day.
        if found := re.search(r"\d{4}-\d\d-\d\d", text):
            return date.fromisoformat(found[0])
        if found := re.search(r"(\d{1,2})[/.](\d{1,2})(?:[/.](\d{4}|\d\d))?", text):
            day, month = int(found[1]), int(found[2])
            if month > 12 or (month_first and day <= 12):
                day, month = month, day
            return _next(today, day, month, int(found[3]) % 2000 + 2000 if found[3] else None)
        if found := re.search(r"\b(?:in|dans|dentro de) (\w+) (?:(week|sema)|day|jour|dia)", text):
            return today + timedelta(float((number_in(found[1]) or 1) * (7 if found[2] else 1)))
        if found := re.search(rf"\b{_DAY}\b", text):
            day = int(number_in(found[0]) or _ORDINALS.split("|").index(found[0]) + 1)
            year = re.search(r"\b\d{4}\b", text)
            if (named := _position(_MONTHS, text)) is not None:
                return _next(today, day, named + 1, int(year[0]) if year else None)
            later = "next month" in text or (day < today.day and "this month" not in text)
            return (today.replace(day=1) + timedelta(32 if later else 0)).replace(day=day)
        if (weekday := _position(_WEEKDAYS, text)) is not None:
            ahead = weekday - today.weekday()
            if re.search(_NEXT_WEEK, text):
                return today + timedelta(ahead + 7)
            if re.search("last|dernier|pasado", text):
                return today - timedelta(-ahead % 7 or 7)
            return today + timedelta(ahead % 7 or (0 if "this" in text else 7))
        for pattern, days in _DAYS_AWAY.items():
            if re.search(pattern, text):
                return today + timedelta(days)
    return None


def resolve_time(text: str) -> time | None:
    text = fold(text)
    if re.search(r"\b(?:noon|midday|(?<!-)midi|mediodia)", text):
        return time(12)
    if re.search("midnight|minuit|medianoche", text):
        return time(0)
    minutes = 30 if re.search("half|demie|media", text) else 15 if re.search("quarter|cuarto", text) else 0
    if found := re.search(r"(\w+) (past|to) (.+)", text):
        minutes = (minutes or int(number_in(found[1]) or 0)) * (1 if found[2] == "past" else -1)
        hour = number_in(found[3])
    elif found := re.search(r"(\d{1,2}) ?(?:[:.h]|heures?) ?(\d\d)", text):
        hour, minutes = int(found[1]), int(found[2])
    else:
        hour = number_in(text)
    if hour is None or not 0 <= hour <= 23 or minutes > 59:
        return None
    if re.search(r"p\.?m\b|afternoon|evening|night|soir|apres-midi|tarde|noche", text):
        hour = hour % 12 + 12
    elif re.search(r"a\.?m\b", text):
        hour %= 12
    return time(*divmod((int(hour) * 60 + minutes) % 1440, 60))


def _position(names: tuple[str, ...], text: str) -> int | None:
    return next((index for index, name in enumerate(names) if re.search(rf"\b(?:{name})\b", text)), None)


def _next(today: date, day: int, month: int, year: int | None) -> date:
    return date(year or today.year + ((month, day) < (today.month, today.day)), month, day)
