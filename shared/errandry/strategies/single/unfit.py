"""Finds the values in a reply that do not fit their fact or their tool, and that the user must be asked for."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from errandry.conversation.context import TurnContext
from errandry.conversation.given_facts import given_facts
from errandry.conversation.inbox import Inbox
from errandry.formats.jsontext import is_number
from errandry.replies.literals import plain, read_object
from errandry.replies.tags import ParsedReply
from errandry.replies.validation import InvalidReply, fit, validate_call
from errandry.strategies.argument_paths import leaves
from errandry.strategies.reading.checks import check_value, exact_value, shortened, written
from errandry.strategies.reading.numbers import numbers_in
from errandry.tasks.facts import Fact, name_key, parameter_facts, task_facts
from errandry.tasks.forms import split_inputs
from errandry.tasks.parts import Info

_SAID_MESSAGES = 40
_CONVERTED = ("date", "time", "boolean", "json")
"""Types that are not written as they are said. A value that does not fit one may be the model's mistake."""


@dataclass(frozen=True, slots=True)
class Unfit:
    """`is_users` says that the user gave the value as it stands, so that a repair could only alter it."""

    fact: Fact
    value: Any
    is_users: bool = True


def claimed_facts(context: TurnContext, reply: ParsedReply) -> dict[str, Any]:
    """What `<facts>` holds, by the task's own names. A model may spell a name as its flag does.

    A reply to news alone claims nothing, since news is not the user's answer. Nor can a reply change a value
    that has just been given exactly.
    """
    inbox = Inbox.of(context)
    if inbox.news and not inbox.said:
        return {}
    claimed, given = _by_name(context.task.infos_to_extract, reply.raw_facts), given_facts(inbox.said)
    return {name: value for name, value in claimed.items() if name not in given}


def _by_name(infos: Sequence[Info], raw: str) -> dict[str, Any]:
    names = {name_key(spelling): info.info_name for info in infos for spelling in (info.tag, info.info_name)}
    names |= {info.info_name: info.info_name for info in infos}
    given = _object(raw).items()
    return {name: value for key, value in given if (name := names.get(key) or names.get(name_key(key)))}


def unfit_facts(context: TurnContext, reply: ParsedReply, language: str | None) -> list[Unfit]:
    """Those that the user has just given, and the required ones with which the reply drafts or calls.

    So a user who is asked once about an optional fact can leave it at that.
    """
    claimed = claimed_facts(context, reply)
    # A fact may be stricter than the parameter with its name, and <facts> may leave out what the call holds.
    passed = _by_name([info for info in context.task.infos_to_extract if info.own_type], reply.raw_arguments)
    acts = bool(reply.title or reply.draft or reply.raw_arguments or reply.tool)
    found = []
    for fact in task_facts(context.task, context.tools) if claimed or passed else ():
        value = claimed.get(fact.name)
        if fact.name in passed and fact.type not in _CONVERTED:
            argument = check_value(fact, passed[fact.name], _said(context), language)
            value = argument.value if argument and argument.status == "unfit" else value
        exact = None if value in (None, "", [], {}) else exact_value(fact, value, language)
        if value in (None, "", [], {}) or (exact and exact.status == "sure"):  # It fits, whoever said it.
            continue
        reading = check_value(fact, value, _said(context), language)
        if reading and reading.status != "unfit":
            continue
        if (acts and fact.required) or check_value(fact, value, _just_said(context), language):
            shown = reading or exact
            found.append(Unfit(fact, shown.value if shown else value, bool(reading) and fact.type not in _CONVERTED))
    return found


def unfit_arguments(
    context: TurnContext, first: ParsedReply, repaired: ParsedReply, is_valid: bool, language: str | None
) -> list[Unfit]:
    """The user's values that a tool refuses, unless the repair has asked about them or has only respelt them.

    Told that a tool refuses a value, a model may repeat it, drop it, make up a number, or write the draft regardless.
    """
    if is_valid and not (repaired.tool or repaired.draft):
        return []
    said = _said(context)
    if still := list(_refused(context, repaired, said, language)):
        return still
    refused = list(_refused(context, first, said, language))
    if not is_valid or repaired.tool != first.tool:
        return refused
    numbers = {Decimal(str(number)) for text in said for number in numbers_in(text, language)}
    new = validate_call(repaired.tool, repaired.raw_arguments, context.tools) if repaired.tool else {}
    assert not isinstance(new, InvalidReply)
    altered = []
    for fact, old in _arguments(context, first):
        before, after = _numbers(old), _numbers(new.get(fact.name))
        is_dropped = fact.name not in new and any(each.fact.name == fact.name for each in refused)
        if is_dropped or ((before & numbers) - after and after - before - numbers):
            altered.append(Unfit(fact, old))
    return altered


def _refused(context: TurnContext, reply: ParsedReply, said: Sequence[str], language: str | None) -> Iterator[Unfit]:
    for fact, value in _arguments(context, reply):
        reading = None if fact.fits(value) else check_value(fact, value, said, language)
        if reading and reading.status == "unfit" and (reading.value == value or isinstance(value, str)):
            yield Unfit(fact, reading.value)


def _arguments(context: TurnContext, reply: ParsedReply) -> list[tuple[Fact, Any]]:
    tool = next((tool for tool in context.tools if tool.name == reply.tool), None)
    if tool is None or reply.arguments is None:
        return []
    arguments = fit(tool.parameters, _object(reply.raw_arguments))[0]
    return [(fact, arguments[fact.name]) for fact in parameter_facts(tool) if fact.name in arguments]


def _object(raw: str) -> dict[str, Any]:
    try:
        plain(found := read_object(raw))
    except ValueError:
        return {}
    return found


def _numbers(value: Any) -> set[Decimal]:
    return {Decimal(str(leaf)) for _, leaf in leaves(value) if is_number(leaf)}


def _said(context: TurnContext) -> list[str]:
    messages = [entry.text for entry in context.history if entry.role == "user"][-_SAID_MESSAGES:]
    return [shortened(text) for text in (*_form(context), *messages)]


def _just_said(context: TurnContext) -> list[str]:
    said = Inbox.of(context).said[-_SAID_MESSAGES:]
    form = _form(context) if said and said[0].exchange == 1 else ()
    return [shortened(text) for text in (*(entry.text for entry in said), *form)]


def _form(context: TurnContext) -> list[str]:
    return [written(value) for value in split_inputs(context.task, context.inputs)[0].values()]
