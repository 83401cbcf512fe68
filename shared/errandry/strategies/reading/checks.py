"""Checks a value that a model gives for a fact: that it was said, and that it fits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from errandry.conversation.context import TurnContext
from errandry.formats import jsontext
from errandry.replies.coercion import coerce
from errandry.replies.literals import Numeral, plain, read_literal
from errandry.strategies.reading.language import user_language
from errandry.strategies.reading.numbers import numbers_in
from errandry.strategies.reading.quotes import find_quote, words
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.forms import split_inputs

READ_CHARACTERS = 12_000
"""Values are looked for in the start and the end of a longer message."""


@dataclass(frozen=True, slots=True)
class Reading:
    """A `doubtful` value fits, but only the model vouches for it. An `unfit` one is what the user said.

    `is_disputed` says that a library reads the user's words differently.
    """

    value: Any
    status: Literal["sure", "doubtful", "unfit"] = "sure"
    is_disputed: bool = False


def check_value(fact: Fact, claimed: Any, said: Sequence[str], language: str | None) -> Reading | None:
    """None if `claimed` is not a value at all. It is `doubtful` if it is not in `said`."""
    if claimed is None or claimed in ("", [], {}):
        return None
    value = _typed(fact, claimed, language)
    if isinstance(claimed, Numeral) and not _is_said(value, said, language) and find_quote(claimed, said):
        value = _typed(fact, str(claimed), language)  # The model copied the digits, with the user's own separators.
    if fact.type == "text" and not fact.choices and (quote := find_quote(value, said)):
        # Where only the case or the spacing differs, the model's spelling may be the one that fits.
        value = value if not fact.fits(quote) and words(quote) == words(value) else quote
    elif not _is_said(value, said, language):
        return Reading(value, "doubtful") if fact.fits(value) else None
    return Reading(value, "sure" if fact.fits(value) else "unfit")


def exact_value(fact: Fact, given: Any, language: str | None) -> Reading | None:
    """The value of a form's field, if it can be told with no model."""
    value = _typed(fact, given, language)
    is_exact = fact.fits(value) or (fact.type == "text" and not fact.choices) or _is_number(value)
    return Reading(value, "sure" if fact.fits(value) else "unfit") if is_exact else None


def checked_facts(context: TurnContext, claimed: Mapping[str, Any]) -> dict[str, Any]:
    """The conversation's facts, updated with those of `claimed` that fit.

    A number or a free text must have been said. Other types are not written as they are said, so they only have to fit.
    """
    said = [written(value) for value in split_inputs(context.task, context.inputs)[0].values()]
    said += [entry.text for entry in context.history if entry.role == "user"]
    said += [written(entry.call.arguments) for entry in context.history if entry.role == "tool" and entry.call]
    said, facts, language = [shortened(text) for text in said[-40:]], dict(context.facts), user_language(context)
    for fact in task_facts(context.task, context.tools):
        if claimed.get(fact.name) == facts.get(fact.name):
            continue
        if reading := check_value(fact, claimed.get(fact.name), said, language):
            is_converted = bool(fact.choices) or fact.type in ("date", "time", "boolean")
            if reading.status == "sure" or (reading.status == "doubtful" and is_converted):
                facts[fact.name] = reading.value
            else:
                facts.pop(fact.name, None)
    return facts


def written(value: Any) -> str:
    """A value as a person would write it."""
    if isinstance(value, Mapping):
        return ", ".join(f"{name}: {written(each)}" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(written, value))
    return value.strip() if isinstance(value, str) else jsontext.spaced(value)


def shortened(text: str, characters: int = READ_CHARACTERS) -> str:
    half = characters // 2
    return text if len(text) <= characters else f"{text[:half]} … {text[-half:]}"


def _typed(fact: Fact, claimed: Any, language: str | None) -> Any:
    """`claimed` in the fact's type, where it has one meaning there."""
    if fact.choices and (same := [each for each in fact.choices if written(each) == written(claimed)]):
        return same[0]
    if fact.choices and len(same := [each for each in fact.choices if _is_alike(each, claimed)]) == 1:
        return same[0]
    if fact.type in ("text", "date", "time"):
        return str(written(claimed))
    if fact.type in ("integer", "number") and type(claimed) is str:
        numbers = numbers_in(claimed, language)
        claimed = numbers.pop() if len(numbers) == 1 else claimed
    elif type(claimed) is str:
        with suppress(ValueError):
            claimed = read_literal(claimed)
    with suppress(ValueError):
        value = coerce(fact.as_parameters(), {"value": claimed})["value"] if fact.type == "json" else plain(claimed)
        return int(value) if fact.type == "integer" and _is_number(value) and value == int(value) else value
    return str(claimed)


def _is_alike(choice: Any, claimed: Any) -> bool:
    return isinstance(choice, str) and isinstance(claimed, str) and words(choice) == words(claimed) != []


def _is_said(value: Any, said: Sequence[str], language: str | None) -> bool:
    if isinstance(value, Mapping | list):
        return all(_is_said(each, said, language) for each in (value.values() if isinstance(value, Mapping) else value))
    if _is_number(value):
        exact = Decimal(str(value))
        return any(Decimal(str(number)) == exact for text in said for number in numbers_in(text, language))
    return isinstance(value, str) and find_quote(value, said) is not None


def _is_number(value: Any) -> bool:
    return type(value) in (int, float, Decimal)
