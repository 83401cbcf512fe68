"""Reads facts out of a conversation: one call gives each fact's value or null, and code checks every value."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from errandry.conversation.calls import Model, PromptMessage
from errandry.conversation.context import Entry, TurnContext
from errandry.conversation.tokens import clip
from errandry.formats import jsontext
from errandry.replies.literals import Numeral, plain
from errandry.strategies.reading.asking import ask_json, short_prompt
from errandry.strategies.reading.checks import (
    READ_CHARACTERS,
    Reading,
    check_values,
    exact_value,
    is_worded,
    shortened,
    written,
)
from errandry.strategies.reading.doubts import copied_whole, misplaced, overlooked_day, restored, source_of
from errandry.strategies.reading.moments import moment_form, read_moment
from errandry.strategies.reading.quotes import find_quote, words
from errandry.strategies.schema_types import unconstrained
from errandry.strategies.templating import render
from errandry.tasks.facts import Fact

_MOST_MESSAGES = 40
_DESCRIPTION_TOKENS = 100
_QUESTION_TOKENS = 200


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

    claims = await _claims(model, short_prompt(model, "facts", question), facts, language)
    claims = {name: claim for name, claim in claims.items() if written(claim) != written(known.get(name))}
    # An optional fact that has a value can be corrected to its default.
    others = [replace(fact, required=fact.required or fact.name in known) for fact in facts if not moment_form(fact)]
    readings, quotes = check_values(others, claims, said, language), {}
    for fact in facts:
        claim, reading = claims.get(fact.name), readings.get(fact.name)
        if moment_form(fact) and claim:
            if quote := find_quote(written(claim), said) or await source_of(model, written(claim), said):
                quotes[fact.name] = quote
                reading = await read_moment(model, context, fact, quote, said, language)
        elif _is_amended(fact, claim, known.get(fact.name), said):
            reading = Reading(written(claim))
        elif _is_rewritten(fact, claim, reading):
            reading = await restored(model, facts, fact, written(claim), said) or reading
        elif reading is None and fact.name in known and isinstance(claim, Numeral):
            # "It is just me now" has no number, yet the old one may no longer hold.
            reading = _disputed(exact_value(fact, claim, language))
        if reading:
            readings[fact.name] = _whole(reading, talk)
    wrong = await copied_whole(model, facts, readings, said[0]) if talk[0].role == "user" else set()
    readings = {name: reading for name, reading in readings.items() if name not in wrong}
    for name in await misplaced(model, facts, readings, said, language):
        if (correction := _disputed(readings.pop(name))) and name in known:
            readings[name] = correction
    values = {**known, **{name: reading.value for name, reading in readings.items()}, **quotes}
    readings |= await overlooked_day(model, context, facts, values, said, language)
    return {name: reading for name, reading in readings.items() if name not in known or reading.value != known[name]}


async def _claims(
    model: Model, prompt: Sequence[PromptMessage], facts: Sequence[Fact], language: str | None
) -> dict[str, Any]:
    """A number that the model copies with other words, as in "two dozen", is asked for again in digits."""
    shape, tokens = {fact.name: _answer_schema(fact) for fact in facts}, 64 + 64 * len(facts)
    claims = await ask_json(model, prompt, shape, tokens)
    if worded := [fact.name for fact in facts if is_worded(fact, claims.get(fact.name), language)]:
        again = await ask_json(model, prompt, shape | {name: {"type": ["number", "null"]} for name in worded}, tokens)
        claims |= {name: again[name] for name in worded if isinstance(again.get(name), Numeral)}
    return claims


def _disputed(reading: Reading | None) -> Reading | None:
    return Reading(reading.value, "doubtful", is_disputed=True) if reading and reading.status != "unfit" else None


def _whole(reading: Reading, talk: Sequence[Entry]) -> Reading:
    """A passage that was found in a shortened message gets its middle back."""
    if not (isinstance(reading.value, str) and len(reading.value) > READ_CHARACTERS // 2):
        return reading
    passage = find_quote(reading.value, [entry.text for entry in talk if entry.role == "user"])
    return replace(reading, value=passage or reading.value)


def _is_rewritten(fact: Fact, claim: Any, reading: Reading | None) -> bool:
    """Whether a required text has a value that the user would be asked about, since those are not their words."""
    is_free_text = fact.type == "text" and not fact.choices and "format" not in fact.schema
    return (
        is_free_text
        and fact.required
        and type(claim) is str
        and bool(words(claim))
        and (reading is None or reading.is_disputed)
    )


def _is_amended(fact: Fact, claim: Any, old: Any, said: Sequence[str]) -> bool:
    """Whether a text is the old one with some of the user's new words put in, as after "make that Thursday"."""
    if fact.type != "text" or type(claim) is not str or type(old) is not str or not fact.fits(claim):
        return False
    added, kept = set(words(claim)) - set(words(old)), set(words(claim)) & set(words(old))
    return bool(added and kept) and added <= {word for text in said for word in words(text)}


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
    """A model that wants to write a number or "true" where only text is allowed writes null, so all are."""
    if fact.choices:
        return {"enum": [*plain(fact.choices), None]}
    if fact.type == "json":
        shape = _shape(fact)
        return {} if "$ref" in jsontext.spaced(shape) else {"anyOf": [shape, {"type": "null"}]}
    return {"type": ["boolean", "null"] if fact.type == "boolean" else ["string", "number", "boolean", "null"]}


def _shape(fact: Fact) -> dict[str, Any]:
    shape: dict[str, Any] = unconstrained(fact.schema)
    shape.pop("description", None)
    if "$ref" not in jsontext.spaced([value for key, value in shape.items() if key not in ("$defs", "definitions")]):
        shape = {key: value for key, value in shape.items() if key not in ("$defs", "definitions")}
    return shape
