"""Reads a date or a time: the model says what the user's words mean, and code does the calendar."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time

from errandry.conversation.calls import Model, PromptMessage
from errandry.conversation.clock import knows_zone, prompt_time, when_said
from errandry.conversation.context import TurnContext
from errandry.conversation.tokens import clip
from errandry.strategies.reading.asking import ask_json, short_prompt
from errandry.strategies.reading.checks import Reading, written
from errandry.strategies.reading.dates import (
    DATE_MEANING,
    is_beside_period,
    read_date,
    read_time,
    stated_hour,
    stated_zone,
)
from errandry.strategies.templating import render
from errandry.tasks.facts import Fact

# What the model says of the words for a value in each format.
_PARTS = {"date": ("day",), "time": ("time",), "time-local": ("time",), "date-time": ("day", "time")}
_MEANINGS = {"day": DATE_MEANING, "time": "^[0-2][0-9]:[0-5][0-9]$"}
# Many tools declare a date as plain text, and give its layout in the description.
_LAYOUT = re.compile(
    r"(?<![\w/.-])(?>(?:YYYY|MM|DD)(?:[-/.](?:YYYY|MM|DD)){2}(?:[T ]HH:MM(?::SS)?)?)(?![\w+±:-]|.[HS]{2})", re.I
)
_CODES = {"YYYY": "%Y", "HH:MM": "%H:%M", "MM": "%m", "DD": "%d", "SS": "%S"}


def moment_form(fact: Fact) -> str | None:
    """The name of a date's or a time's format, or its layout for `strftime`. None for any other fact."""
    if form := fact.schema.get("format"):
        return form if form in _PARTS else None
    layouts = {layout.upper() for layout in _LAYOUT.findall(str(fact.schema.get("description")))}
    if fact.type != "text" or fact.choices or len(layouts) != 1:
        return None
    return re.sub("|".join(_CODES), lambda code: _CODES[code[0]], layouts.pop())


async def read_moment(
    model: Model, context: TurnContext, fact: Fact, quote: str, said: Sequence[str], language: str | None
) -> Reading:
    """`quote` is the user's words for it, as they stand in `said`."""
    message = next(text for text in reversed(said) if quote in text)
    now, form = prompt_time(when_said(context, quote, message)), moment_form(fact) or ""
    if form not in _PARTS:
        with suppress(ValueError):  # The user has followed the layout, whatever their own country's is.
            return Reading(datetime.strptime(quote, form).strftime(form))
    parts, is_sure = {}, True
    for part in _PARTS.get(form) or _PARTS["date-time" if "%H" in form else "date"]:
        meaning = {"anyOf": [{"type": "string", "pattern": _MEANINGS[part]}, {"type": "null"}]}
        answer = await ask_json(model, _prompt(model, part, message, quote), {part: meaning}, 48)
        given = written(answer.get(part) or "")
        found = read_date(quote, given, now, language) if part == "day" else read_time(quote, given, language)
        if found is None:
            return Reading(quote, "unfit")
        parts[part], is_said = found
        if part == "day":
            # The model may have quoted only a part of the expression.
            is_said = is_said and not is_beside_period(quote, message, language)
            is_said = is_said or read_date(message, given, now, language) == (parts[part], True)
        elif not is_said and parts[part].endswith(":00"):
            parts[part] = stated_hour(quote, language) or parts[part]
        is_sure = is_sure and is_said
    day = date.fromisoformat(parts["day"]) if "day" in parts else now.date()
    # With no offset, a tool takes the time as local, which is all that is known of it.
    zone = stated_zone(quote, language) or (now.tzinfo if knows_zone(context) else None)
    value = _formatted(datetime.combine(day, time.fromisoformat(parts.get("time", "00:00")), zone), form)
    if not fact.fits(value):
        return Reading(quote, "unfit")
    return Reading(value, "sure" if is_sure else "doubtful", not is_sure)


def _formatted(moment: datetime, form: str) -> str:
    day, _, clock = moment.isoformat().partition("T")
    named = {"date": day, "time": clock, "time-local": clock[:5], "date-time": moment.isoformat()}
    return named.get(form) or moment.strftime(form)


def _prompt(model: Model, part: str, message: str, quote: str) -> list[PromptMessage]:
    start = message.find(quote)
    around = message[max(start - 100, 0) : start + len(quote) + 100]
    return short_prompt(model, part, lambda tokens: render(part, "user", clip(around, tokens), clip(quote, tokens)))
