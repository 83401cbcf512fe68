"""Checks a value that a model gives for a fact: that it was said, and that it fits."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Literal

from errandry.conversation.context import TurnContext
from errandry.conversation.scope import whole_thread
from errandry.formats import jsontext
from errandry.formats.jsontext import is_number
from errandry.replies.coercion import coerce
from errandry.replies.literals import Numeral, plain, read_literal
from errandry.strategies.reading.language import user_language
from errandry.strategies.reading.numbers import is_bare, knows_words, numbers_in
from errandry.strategies.reading.quotes import find_quote, is_named, shares_a_word, words
from errandry.tasks.facts import Fact, task_facts
from errandry.tasks.forms import split_inputs

_SHORT_WORDS = 4
_SCALES = {10**power for power in (3, 4, 5, 6, 7, 8, 9, 12)}
_NUMBER = Fact("number", "", {"type": "number"})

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


def check_values(
    facts: Sequence[Fact], claims: Mapping[str, Any], said: Sequence[str], language: str | None
) -> dict[str, Reading]:
    """Leaves out each claim that nothing in `said` supports."""
    claimed = [fact for fact in facts if claims.get(fact.name) not in (None, "", [], {})]
    if not claimed:
        return {}
    readings, stated = {}, {_exact(number) for text in said for number in numbers_in(text, language)}
    taken = {fact.name: set(map(_exact, numbers_in(written(claims[fact.name]), language))) for fact in claimed}
    for fact in claimed:
        spare = stated.difference(*(numbers for name, numbers in taken.items() if name != fact.name))
        if _is_borrowed(fact, claims[fact.name], [claims[other.name] for other in claimed], said):
            continue
        if reading := _check(fact, claims[fact.name], said, stated, spare, language):
            readings[fact.name] = reading
    return readings


def _is_borrowed(fact: Fact, claim: Any, claims: Sequence[Any], said: Sequence[str]) -> bool:
    """Whether a number was said only inside another short value, as the 5 is in "5:30"."""
    number = words(claim) if isinstance(claim, Numeral) and fact.type != "json" else []
    inside = [words(other) for other in claims if type(other) is str and 1 < len(words(other)) <= _SHORT_WORDS]
    if len(number) != 1:
        return False
    return 0 < sum(words(text).count(number[0]) for text in said) <= sum(other.count(number[0]) for other in inside)


def check_value(fact: Fact, claim: Any, said: Sequence[str], language: str | None) -> Reading | None:
    return check_values([fact], {fact.name: claim}, said, language).get(fact.name)


def _check(
    fact: Fact, claim: Any, said: Sequence[str], stated: set[Decimal], spare: set[Decimal], language: str | None
) -> Reading | None:
    """`spare` are the `stated` numbers that no other fact has taken."""

    def found(value: Any) -> Reading:
        return Reading(value, "sure" if fact.fits(value) else "unfit")

    value = _typed(fact, claim, language)
    if fact.type == "text" and not fact.choices and (quote := find_quote(value, said)):
        # Where only the case or the spacing differs, the model's spelling may be the one that fits.
        return found(value if not fact.fits(quote) and words(quote) == words(value) else quote)
    if not fact.required and not _is_said(value, said, stated) and _is_default(fact, value):
        return None
    if isinstance(value, bool) and fact.type == "boolean":
        return found(value)
    number = _typed(_NUMBER, claim, language) if isinstance(claim, Numeral) and fact.type == "text" else value
    if is_number(value) and language is None and value and _exact(value) * 1000 in stated:
        # "1.200" has two readings until the language is known, and a model that copies it writes the rarer one.
        larger = _typed(fact, Numeral(f"{(_exact(value) * 1000).normalize():f}"), language)
        if fact.fits(larger):
            return Reading(larger, "doubtful", is_disputed=True)
    if _is_said(number, said, stated):
        is_in_doubt = is_worded(fact, claim, language) and fact.fits(value)
        return Reading(value, "doubtful", is_disputed=True) if is_in_doubt else found(value)
    # A whole number may be a head count: the sum of those that were said, with or without the speaker.
    if type(number) is int and spare and number - sum(spare) in (0, 1) and not fact.choices:
        return Reading(value, "doubtful" if fact.fits(value) else "unfit")
    if isinstance(claim, Numeral) and find_quote(claim, said):
        copied = _typed(fact, str(claim), language)  # The model copied the digits, with the user's own separators.
        if _is_said(copied, said, stated):
            return found(copied)
    if is_number(number):
        return _doubted_number(fact, _exact(number), spare, language)
    # A parameter may take a truth value as text. Then the user's words name the parameter, not the value.
    text, ignored = (
        (fact.name, "") if written(value).casefold() in ("true", "false") else (written(value), fact.description)
    )
    if not (fact.choices or shares_a_word(text, said, ignored)) or not fact.fits(value):
        return None
    # Where there is a limit, the model may have altered the user's words to fit it.
    is_limited = bool(fact.schema.keys() & {"pattern", "minLength", "maxLength"})
    has_new_number = not fact.choices and any(
        each and _exact(each) not in stated for each in numbers_in(text, language)
    )
    return Reading(value, "doubtful", is_disputed=is_limited or has_new_number)


def _doubted_number(fact: Fact, number: Decimal, spare: set[Decimal], language: str | None) -> Reading | None:
    """For a number that the library does not find in the user's words."""
    scaled = [each for each in spare if number and each / number in _SCALES]
    if len(scaled) == 1:  # The model left out a word such as "million".
        number, is_disputed = scaled[0], False
    elif len(spare) == 1:
        # The library's number is the one to offer, unless the model's could be the same amount in a smaller unit.
        [read] = spare
        is_converted = 0 < read < number < read * 100_000 and number % read == 0
        number, is_disputed = number if is_converted else read, True
    elif spare or (language and not knows_words(language)):
        is_disputed = not spare
    else:
        return None
    value = _typed(fact, Numeral(f"{number:f}"), language)
    if fact.fits(value):
        return Reading(value, "doubtful", is_disputed)
    return Reading(value, "unfit") if number in spare else None


def _is_default(fact: Fact, value: Any) -> bool:
    """Models fill an optional field with zero, or with the default that its schema or its description names."""
    return value == fact.schema.get("default") or (is_number(value) and value in {0, *numbers_in(fact.description)})


def is_worded(fact: Fact, claim: Any, language: str | None) -> bool:
    """Whether a number is given as a text with more words, which only a model can weigh."""
    return fact.type in ("integer", "number") and type(claim) is str and not (fact.choices or is_bare(claim, language))


def exact_value(fact: Fact, given: Any, language: str | None) -> Reading | None:
    """The value of a form's field, if it can be told with no model."""
    if is_worded(fact, given, language):
        return None
    value = _typed(fact, given, language)
    is_exact = fact.fits(value) or (fact.type == "text" and not fact.choices) or is_number(value)
    return Reading(value, "sure" if fact.fits(value) else "unfit") if is_exact else None


def checked_facts(context: TurnContext, claimed: Mapping[str, Any]) -> dict[str, Any]:
    """The conversation's facts, updated with those of `claimed` that fit.

    A number or a free text must have been said. Other types are not written as they are said, so they only have to fit.
    """
    said = [written(value) for value in split_inputs(context.task, context.inputs)[0].values()]
    said += [entry.text for entry in whole_thread(context) if entry.role == "user"]
    said += [written(entry.call.arguments) for entry in context.history if entry.role == "tool" and entry.call]
    said, facts, language = [shortened(text) for text in said[-40:]], dict(context.facts), user_language(context)
    wanted = task_facts(context.task, context.tools)
    changed = [fact for fact in wanted if claimed.get(fact.name) not in (None, facts.get(fact.name))]
    readings = check_values(changed, claimed, said, language)
    for fact in changed:
        value, reading = claimed[fact.name], readings.get(fact.name)
        if fact.type in ("date", "time") and fact.fits(value):
            facts[fact.name] = value
        elif reading and (reading.status == "sure" or (reading.status == "doubtful" and fact.choices)):
            facts[fact.name] = reading.value
        elif reading or isinstance(value, Numeral):  # The old value is no longer meant.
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
    with suppress(ValueError, OverflowError):
        value = coerce(fact.as_parameters(), {"value": claimed})["value"] if fact.type == "json" else plain(claimed)
        return int(value) if fact.type == "integer" and is_number(value) and value == int(value) else value
    return str(claimed)


def _is_alike(choice: Any, claimed: Any) -> bool:
    return isinstance(choice, str) and isinstance(claimed, str) and words(choice) == words(claimed) != []


def _is_said(value: Any, said: Sequence[str], stated: set[Decimal]) -> bool:
    if isinstance(value, Mapping | list):
        return all(_is_said(each, said, stated) for each in (value.values() if isinstance(value, Mapping) else value))
    if is_number(value):
        return _exact(value) in stated
    return isinstance(value, str) and is_named(value, said)


def _exact(number: Any) -> Decimal:
    return Decimal(str(number))
