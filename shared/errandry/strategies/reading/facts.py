"""Reads facts out of a conversation: one call gives each fact's value or null, and code checks every value."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime, time
from typing import Any

from errandry.conversation.calls import Model, PromptMessage
from errandry.conversation.clock import knows_zone, prompt_time
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.history import clip
from errandry.formats import jsontext
from errandry.replies.literals import plain
from errandry.strategies.reading.asking import ask_json, short_prompt
from errandry.strategies.reading.checks import Reading, check_values, shortened, written
from errandry.strategies.reading.dates import DATE_MEANING, read_date, read_time
from errandry.strategies.reading.quotes import find_quote, words
from errandry.strategies.templating import render
from errandry.strategies.values import unconstrained
from errandry.tasks.facts import Fact

_MOST_MESSAGES = 40
_DESCRIPTION_TOKENS = 100
_QUESTION_TOKENS = 200
# What the model says of the words for a value in each format.
_PARTS = {"date": ("day",), "time": ("time",), "time-local": ("time",), "date-time": ("day", "time")}
_MEANINGS = {"day": DATE_MEANING, "time": "^[0-2][0-9]:[0-5][0-9]$"}


async def read_facts(
    model: Model,
    context: TurnContext,
    facts: Sequence[Fact],
    talk: Sequence[Entry],
    language: str | None,
    known: Mapping[str, Any] = {},
) -> dict[str, Reading]:
    """What the user's messages in `talk` say of `facts`. A value that only repeats a `known` one is left out."""
    talk = [entry for entry in talk if entry.role != "tool" and entry.text.strip()][-_MOST_MESSAGES:]
    said = [shortened(entry.text) for entry in talk if entry.role == "user"]
    if not facts or not said:
        return {}

    def question(tokens: int) -> str:
        fields = [(fact.name, _described(fact, known, min(tokens, _DESCRIPTION_TOKENS))) for fact in facts]
        chat = [
            (entry.role, clip(shortened(entry.text), tokens if entry.role == "user" else min(tokens, _QUESTION_TOKENS)))
            for entry in talk[-max(tokens // 16, 2) :]
        ]
        job = clip(context.task.definition_for_system, min(tokens, _DESCRIPTION_TOKENS))
        return render("facts", "user", job, fields, chat, any(entry.transcribed for entry in talk))

    prompt = short_prompt(model, "facts", question)
    claims = await ask_json(model, prompt, {fact.name: _answer_schema(fact) for fact in facts}, 64 + 64 * len(facts))
    claims = {name: claim for name, claim in claims.items() if written(claim) != written(known.get(name))}
    readings = check_values([fact for fact in facts if fact.schema.get("format") not in _PARTS], claims, said, language)
    for fact in facts:
        if _is_amended(fact, claims.get(fact.name), known.get(fact.name), said):
            readings[fact.name] = Reading(claims[fact.name].strip())
        is_moment = fact.schema.get("format") in _PARTS and claims.get(fact.name)
        if is_moment and (reading := await _moment(model, context, fact, written(claims[fact.name]), said, language)):
            readings[fact.name] = reading
    return {name: reading for name, reading in readings.items() if name not in known or reading.value != known[name]}


def _is_amended(fact: Fact, claim: Any, old: Any, said: Sequence[str]) -> bool:
    """Whether a text is the old one with some of the user's new words put in, as after "make that Thursday"."""
    if fact.type != "text" or type(claim) is not str or type(old) is not str or not fact.fits(claim):
        return False
    added, kept = set(words(claim)) - set(words(old)), set(words(claim)) & set(words(old))
    return bool(added and kept) and added <= {word for text in said for word in words(text)}


async def _moment(
    model: Model, context: TurnContext, fact: Fact, claim: str, said: Sequence[str], language: str | None
) -> Reading | None:
    """A date or a time: the model says what the user's words mean, and code does the calendar."""
    if not (quote := find_quote(claim, said)):
        return None
    message, now, form = (
        next(text for text in reversed(said) if quote in text),
        prompt_time(context),
        fact.schema["format"],
    )
    parts, is_sure = {}, True
    for part in _PARTS[form]:
        prompt = _moment_prompt(model, part, message, quote)
        meaning = {"anyOf": [{"type": "string", "pattern": _MEANINGS[part]}, {"type": "null"}]}
        answer = await ask_json(model, prompt, {part: meaning}, 48)
        given = written(answer.get(part) or "")
        found = read_date(quote, given, now, language) if part == "day" else read_time(quote, given, language)
        if found is None:
            return Reading(quote, "unfit")
        if part == "day" and not found[1] and read_date(message, given, now, language) == (found[0], True):
            found = (found[0], True)  # The model quoted only a part of the expression.
        parts[part], is_sure = found[0], is_sure and found[1]
    value = parts.get("time") or parts["day"]
    if form in ("time", "date-time"):
        day = date.fromisoformat(parts["day"]) if "day" in parts else now.date()
        # With no offset, a tool takes the time as local, which is all that is known of it.
        moment = datetime.combine(day, time.fromisoformat(value), now.tzinfo if knows_zone(context) else None)
        value = moment.isoformat() if form == "date-time" else moment.isoformat().partition("T")[2]
    return (
        Reading(value, "sure" if is_sure else "doubtful", not is_sure) if fact.fits(value) else Reading(quote, "unfit")
    )


def _moment_prompt(model: Model, part: str, message: str, quote: str) -> list[PromptMessage]:
    start = message.find(quote)
    around = message[max(start - 100, 0) : start + len(quote) + 100]
    return short_prompt(model, part, lambda tokens: render(part, "user", clip(around, tokens), clip(quote, tokens)))


def _described(fact: Fact, known: Mapping[str, Any], tokens: int) -> str:
    """Limits are left out, since a model that is given one alters the user's value to fit it."""
    hints = []
    if fact.choices:
        hints.append(f"one of {clip(written(fact.choices), 2 * tokens)}")
    elif fact.type == "json":
        hints.append(f"JSON {clip(jsontext.spaced(_shape(fact)), 2 * tokens)}")
    elif fact.type in ("integer", "number", "boolean"):
        hints.append("true or false" if fact.type == "boolean" else "number")
    elif fact.schema.get("format") == "duration":
        hints.append("ISO 8601 duration")
    if fact.name in known:
        hints.append(f"so far: {clip(written(known[fact.name]), 30)}")
    return " ".join(clip(fact.description, tokens).split()) + "".join(f" ({hint})" for hint in hints)


def _answer_schema(fact: Fact) -> Mapping[str, Any]:
    """A model that wants to write a number where only text is allowed writes null, so both are."""
    if fact.choices:
        return {"enum": [*plain(fact.choices), None]}
    if fact.type == "json":
        shape = _shape(fact)
        return {} if "$ref" in jsontext.spaced(shape) else {"anyOf": [shape, {"type": "null"}]}
    return {"type": ["boolean", "null"] if fact.type == "boolean" else ["string", "number", "null"]}


def _shape(fact: Fact) -> dict[str, Any]:
    shape: dict[str, Any] = unconstrained(fact.schema)
    shape.pop("description", None)
    if "$ref" not in jsontext.spaced([value for key, value in shape.items() if key not in ("$defs", "definitions")]):
        shape = {key: value for key, value in shape.items() if key not in ("$defs", "definitions")}
    return shape
