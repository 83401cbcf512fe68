"""The values found so far in a turn's remarks, and the stretches of text that they took."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import Slot
from errandry.strategies.guided.words import FILLER, Word, stem


@dataclass(frozen=True, slots=True)
class Span:
    remark: Remark
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.remark.text[self.start : self.end]

    def overlaps(self, other: "Span") -> bool:
        return self.remark is other.remark and self.start < other.end and other.start < self.end


@dataclass
class Findings:
    """`known` holds values from earlier turns, and `generic` the stems that only ask for the task."""

    slots: Sequence[Slot]
    remarks: Sequence[Remark]
    known: Mapping[str, str]
    generic: frozenset[str]
    values: dict[str, str] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    _taken: list[Span] = field(default_factory=list)

    def take(self, slot: Slot, span: Span, value: str | None = None) -> None:
        self._taken.append(span)
        if not (span.remark.from_form and slot.name in self.known):  # One field does not correct another.
            self.values[slot.name] = span.text if value is None else value
            self.spans[slot.name] = span

    def reserve(self, value: str) -> None:
        """Keeps another slot's value from being found again."""
        for remark in self.remarks if value else ():
            found = re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", remark.text)
            self._taken += [Span(remark, *each.span()) for each in found][: 1 if value.isdigit() else None]

    def has(self, slot: Slot) -> bool:
        return slot.name in self.values or slot.name in self.known

    def is_taken(self, span: Span) -> bool:
        return any(span.overlaps(other) for other in self._taken)

    def says_something(self, word: Word) -> bool:
        return word.text not in FILLER and stem(word.text) not in self.generic

    def loose_words(self, remark: Remark) -> Iterator[Word]:
        """Words that may yet state a fact."""
        for word in remark.words:
            if self.says_something(word) and not self.is_taken(Span(remark, word.start, word.end)):
                yield word
