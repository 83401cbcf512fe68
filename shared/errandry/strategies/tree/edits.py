"""Maps an approver's edit of a tool call back to the variables that its arguments came from."""

import re
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

from errandry.formats import jsontext
from errandry.formats.jsontext import is_number
from errandry.strategies.argument_paths import ArgumentPath, at, leaves
from errandry.strategies.reading.numbers import numbers_in
from errandry.strategies.tree.walk import Correction, Edit
from errandry.tasks.templates import fill, variables_in

_SLOT = "\x00"
_LONGEST_SPLIT = 2000
_MONEY = re.compile(r"-?\d+\.\d\d")


def traced(template: Mapping[str, Any], edit: Edit, values: Mapping[str, str]) -> dict[str, Correction]:
    """The new value of each variable that an edited argument was filled from."""
    found: dict[str, Correction] = {}
    for place, text in leaves(template):
        old, new = at(edit.proposed, place), at(edit.ran, place)
        if not isinstance(text, str) or old == new:
            continue
        moved = _reshaped(edit, place)
        readings = None if moved else _readings(text, old, new, values)
        for name in variables_in(text):
            before = values.get(name, "")
            after = readings[name] if readings else before
            if not readings or (after != before and name in found and found[name].new != after):
                found[name] = Correction(old=before, new=mark_of(moved or place, edit), is_exact=False)
            elif after != before:
                found[name] = Correction(old=before, new=after)
    return found


def untraced(template: Mapping[str, Any], edit: Edit, said: Set[str]) -> list[ArgumentPath]:
    """The edited values that did not come straight from the variables in `said`, as when the model wrote them."""
    uses = ((place, set(variables_in(text))) for place, text in leaves(template) if isinstance(text, str))
    filled = [place for place, names in uses if names and names <= said]
    return [place for place in edited(edit) if not any(place[: len(other)] == other for other in filled)]


def edited(edit: Edit) -> Iterator[ArgumentPath]:
    return (place for place, old in leaves(edit.proposed) if as_text(old) and at(edit.ran, place) != old)


def mentions(text: str, value: Any, language: str | None) -> int:
    """How often `text` states `value`. Another spelling of a number counts once."""
    pattern = _whole(value)
    return len(pattern.findall(text)) + (is_number(value) and value in numbers_in(pattern.sub(" ", text), language))


def restated(text: str, place: ArgumentPath, edit: Edit, is_sure: bool, language: str | None) -> Correction:
    """Replaces the old value in `text` with the edited one. If that is ambiguous, appends a mark to it instead."""
    old, new, mark = at(edit.proposed, place), at(edit.ran, place), mark_of(place, edit)
    is_exact = is_sure and new is not None and not _reshaped(edit, place)
    changed, count = _whole(old).subn(lambda found: as_text(new) if is_exact else f"{found[0]} {mark}", text)
    if count < mentions(text, old, language):
        # A text that is little more than the number, such as "two hundred euros", is replaced entirely.
        if is_exact and len(text.split()) <= 4 and numbers_in(text, language) == {old}:
            return Correction(old=text, new=as_text(new))
        return Correction(old=text, new=f"{changed} {mark}", is_exact=False)
    return Correction(old=text, new=changed, is_exact=is_exact)


def as_text(value: Any) -> str:
    return "" if value is None else value if isinstance(value, str) else jsontext.spaced(value)


def _readings(template: str, old: Any, new: Any, values: Mapping[str, str]) -> dict[str, str] | None:
    """The variable values that make `template` produce `new`, or None unless exactly one set of values does."""
    names, text = variables_in(template), as_text(new)
    literals = fill(template, dict.fromkeys(names, _SLOT)).split(_SLOT)
    if literals == ["", ""]:
        if is_number(new) and _MONEY.fullmatch(values.get(names[0], "")) and not re.search(r"\.\d{3}", text):
            return {names[0]: f"{Decimal(text):.2f}"}
        # The argument may be a part of the variable, as 200 is of "200 euros".
        around = _whole(old).split(values.get(names[0], "")) if as_text(old) and text else []
        return {names[0]: text.join(around) if len(around) == 2 else text}
    if not text.startswith(literals[0]) or (len(names) > 1 and len(text) > _LONGEST_SPLIT):
        return None
    rest, olds = text[len(literals[0]) :], [values.get(name, "") for name in names]
    # An edit of one variable leaves the others as they were, whatever separators they hold.
    splits = [split for changed in range(len(names)) if (split := _split_one(rest, literals[1:], olds, changed))]
    splits = splits or _split_all(rest, literals[1:])
    if len(splits) != 1 or len(set(zip(names, splits[0], strict=True))) != len(set(names)):
        return None
    return dict(zip(names, splits[0], strict=True))


def _split_one(text: str, literals: list[str], olds: list[str], changed: int) -> list[str] | None:
    parts = [old + literal for old, literal in zip(olds, literals, strict=True)]
    head, tail = "".join(parts[:changed]), literals[changed] + "".join(parts[changed + 1 :])
    if not (text.startswith(head) and text[len(head) :].endswith(tail)):
        return None
    return [*olds[:changed], text[len(head) : len(text) - len(tail)], *olds[changed + 1 :]]


def _split_all(text: str, literals: list[str]) -> list[list[str]]:
    """Splits at the literals, unless one of them is also in a value."""
    if not literals or not all(literals[:-1]) or not text.endswith(literals[-1]):
        return []
    text, parts = text.removesuffix(literals[-1]), []
    for literal in literals[:-1]:
        part, found, text = text.partition(literal)
        if not found:
            return []
        parts.append(part)
    parts.append(text)
    return [] if any(literal in part for literal in literals[:-1] for part in parts) else [parts]


def _reshaped(edit: Edit, place: ArgumentPath) -> ArgumentPath:
    """The path of a list above `place` whose length was edited, if any. Its old and new items cannot be matched."""
    for end in range(1, len(place)):
        old, new = at(edit.proposed, place[:end]), at(edit.ran, place[:end])
        if isinstance(old, list) and not (isinstance(new, list) and len(new) == len(old)):
            return place[:end]
    return ()


def mark_of(place: ArgumentPath, edit: Edit) -> str:
    """A note such as `[amount → 150]`. It has no words, so it works in any language."""
    place = _reshaped(edit, place) or place
    return f"[{'.'.join(map(str, place))} → {as_text(at(edit.ran, place)) or '–'}]"


def _whole(value: Any) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!\d[.,:/-]){re.escape(as_text(value))}(?!\w|[.,:/-]\d)")
