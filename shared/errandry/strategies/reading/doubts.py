"""Second calls about a value that is in doubt. Most turns need none."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from errandry.conversation.calls import Model
from errandry.conversation.context import TurnContext
from errandry.conversation.tokens import clip
from errandry.strategies.reading.asking import ask_json, short_prompt
from errandry.strategies.reading.checks import Reading, written
from errandry.strategies.reading.dates import day_words
from errandry.strategies.reading.moments import moment_form, read_moment
from errandry.strategies.reading.numbers import with_digits
from errandry.strategies.reading.quotes import find_quote, words
from errandry.strategies.templating import render
from errandry.tasks.facts import Fact

_TEXT_TOKENS = 200
_DESCRIPTION_TOKENS = 40
_PHRASE_WORDS = 12
"""A longer value is a passage, which may well hold other facts."""
_REQUEST_WORDS = range(3, 20)
_MOST_PAIRS = 3
_SOURCE_WORDS = range(1, 8)
_MOST_WORDS = 35
"""Providers limit the size of an enum."""
_WORD = re.compile(r'\w(?:[^\s"\\]*\w)?')


async def source_of(model: Model, claim: str, said: Sequence[str]) -> str | None:
    """The user's own words for a value that the model translated or rewrote."""

    def question(tokens: int) -> str:
        return render("source", "user", _message(said, tokens), clip(claim, min(tokens, _TEXT_TOKENS)))

    # Held to the user's phrases, a model cannot translate them again.
    parts = _WORD.findall(_message(said, _TEXT_TOKENS))
    phrases = [" ".join(parts[start : start + size]) for start in range(len(parts)) for size in _SOURCE_WORDS]
    shape = {"enum": [*dict.fromkeys(phrases), None]} if 1 < len(parts) <= _MOST_WORDS else {"type": ["string", "null"]}
    answer = await ask_json(model, short_prompt(model, "source", question), {"words": shape}, 64)
    return find_quote(written(answer.get("words") or ""), said)


async def restored(model: Model, facts: Sequence[Fact], fact: Fact, claim: str, said: Sequence[str]) -> Reading | None:
    """The user's words in place of `claim`, unless it is a code for them, such as a currency's."""
    quote = await source_of(model, claim, said)
    if not quote or await _owner(model, facts, quote, said) != fact.name:  # The claim may have been made up.
        return None
    if claim.isalpha() and claim.isupper() and fact.fits(claim):
        return Reading(claim, "doubtful")
    return Reading(quote) if fact.fits(quote) else None


async def misplaced(
    model: Model, facts: Sequence[Fact], readings: Mapping[str, Reading], said: Sequence[str], language: str | None
) -> set[str]:
    """The facts whose values are another fact's words. A model that lacks a value often reuses one."""

    def spelt(text: str) -> list[str]:
        return words(with_digits(text, (language or "en").partition("-")[0]))

    facts = [fact for fact in facts if fact.type in ("text", "integer", "number")]
    texts = {fact.name: written(readings[fact.name].value) for fact in facts if fact.name in readings}
    values = {name: each for name, text in texts.items() if 0 < len(each := spelt(text)) <= _PHRASE_WORDS}
    pairs = [
        (inner, outer)
        for inner, outer in combinations(sorted(values, key=lambda name: len(values[name])), 2)
        if _count(values[inner], values[outer]) and len(values[outer]) - len(values[inner]) <= 1
        if sum(_count(values[inner], spelt(text)) for text in said) == 1
    ]
    wrong: set[str] = set()
    for inner, outer in pairs[:_MOST_PAIRS]:
        rest = " ".join(word for word in texts[outer].split() if not set(spelt(word)) <= set(values[inner]))
        if (name := await _owner(model, facts, texts[inner], said)) is None:
            continue
        if name != inner:
            wrong.add(inner)
        if name != outer and not (rest and await _owner(model, facts, rest, said) == outer):
            wrong.add(outer)
    return wrong


async def copied_whole(model: Model, facts: Sequence[Fact], readings: Mapping[str, Reading], message: str) -> set[str]:
    """The facts that a model has filled with the whole of a short opening `message`, which does not give them."""
    whole = words(message)
    copies = {name for name, reading in readings.items() if words(written(reading.value)) == whole}
    is_in_doubt = bool(copies) and len(facts) > 1 and len(whole) in _REQUEST_WORDS
    return copies if is_in_doubt and await _owner(model, facts, message, [message]) == "" else set()


async def overlooked_day(
    model: Model,
    context: TurnContext,
    facts: Sequence[Fact],
    values: Mapping[str, Any],
    said: Sequence[str],
    language: str | None,
) -> dict[str, Reading]:
    """A day for a fact that has no value. Small models miss one that is said in passing."""
    facts = [fact for fact in facts if fact.type in ("text", "date") and not fact.choices]
    missing = {fact.name: fact for fact in facts if fact.required and fact.name not in values}
    days = day_words(said[-1], language) if missing else []
    if not days or any(find_quote(day, [written(value) for value in values.values()]) for day in days):
        return {}
    if not (fact := missing.get(await _owner(model, facts, days[0], said) or "")):
        return {}
    # A text keeps the user's word, but it is read too: the message may rule that day out.
    dated = fact if moment_form(fact) else replace(fact, schema={"type": "string", "format": "date"})
    reading = await read_moment(model, context, dated, days[0], said, language)
    if reading.status == "unfit" or not (dated is fact or fact.fits(days[0])):
        return {}
    # The model's two answers differ, so the user confirms it.
    return {fact.name: replace(reading, status="doubtful") if dated is fact else Reading(days[0], "doubtful")}


async def _owner(model: Model, facts: Sequence[Fact], phrase: str, said: Sequence[str]) -> str | None:
    """The name of the fact that `phrase` gives, "" if it gives none, or None if the model's answer is of no use."""
    names = [fact.name for fact in facts]
    other = "anything else" if "other" in names else "other"

    def question(tokens: int) -> str:
        fields = [(fact.name, clip(fact.description, min(tokens, _DESCRIPTION_TOKENS))) for fact in facts]
        return render("owner", "user", _message(said, tokens), fields, other, phrase)

    shape = {"kind": {"type": "string"}, "field": {"type": "string", "enum": [*names, other]}}
    answer = await ask_json(model, short_prompt(model, "owner", question), shape, 64)
    return {**{name: name for name in names}, other: ""}.get(str(answer.get("field")))


def _message(said: Sequence[str], tokens: int) -> str:
    return clip(" ".join(said[-3:]), min(tokens, _TEXT_TOKENS))


def _count(phrase: Sequence[str], text: Sequence[str]) -> int:
    return sum(text[start : start + len(phrase)] == phrase for start in range(len(text)))
