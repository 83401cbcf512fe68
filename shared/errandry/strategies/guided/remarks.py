"""What the user said, one message or form field at a time, with the dates, times, numbers and names in it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal, cast

from errandry.strategies.guided import dates
from errandry.strategies.guided.slots import NUMBERS, Side, Slot
from errandry.strategies.guided.words import FILLER, Word, fold, stems, word_set, words
from errandry.strategies.numbers import number_pattern

Sort = Literal["date", "time", "count", "money", "percent", "name"]

LANGUAGES = ("en", "fr", "es")
"""Those whose dates, numbers and little words are known here. In others, the model finds everything."""

_BRIEF_WORDS = 45
_OPENERS = FILLER | word_set(
    "met saw call called spoke talked visited visit meeting book leaving flying email ask dear"
)
_CURRENCY = r"[$€£¥]|(?:dollars?|bucks|euros?|pounds?|usd|eur|gbp|chf|dolares|pesos)\b"
_STREET = r" (?:\w+ ){1,3}(?:street|st|road|rd|avenue|ave|boulevard|blvd|lane|drive|square)\b"
_ALONE = r"(?:just|only) (?:for )?(?:me|myself)|myself"
_ASKS = {
    "date": r"when|date|day",
    "time": r"time|hour",
    "moment": r"when|date|day|time",
    "count": r"how many|number",
    "money": r"how much",
    "place": r"where|city|town|area|locations?",
    "person": r"who|whom",
}
_ASKED_SIDES: dict[Side, str] = {
    "start": r"from|leav\w+|depart\w*|start\w*|pick\w*|origin",
    "end": r"go|going|head\w+|destination|arriv\w+|till|until|return\w*|drop\w*|back|end|too?(?=\W*$)",
}


@dataclass(frozen=True, slots=True)
class Mention:
    sort: Sort
    start: int
    end: int


@dataclass(frozen=True)
class Remark:
    """`question` is what the user was answering. `asked` names its slots, if this strategy wrote it."""

    text: str
    question: str = ""
    language: str = "en"
    asked: frozenset[str] | None = None
    from_form: bool = False

    @cached_property
    def folded(self) -> str:
        return fold(self.text)

    @cached_property
    def words(self) -> list[Word]:
        return words(self.text)

    @property
    def is_brief(self) -> bool:
        """In a request, a date is the date that the task needs. In pasted notes, it may be any date."""
        return len(self.words) <= _BRIEF_WORDS

    @cached_property
    def measures(self) -> list[Mention]:
        found = _measure_pattern(self.language).finditer(self.folded)
        return [Mention(cast(Sort, each.lastgroup), *each.span()) for each in found]

    @cached_property
    def measure_at(self) -> dict[int, Mention]:
        return {position: each for each in self.measures for position in range(each.start, each.end)}

    @cached_property
    def names(self) -> list[Mention]:
        """Runs of capitalised words, with what joins them: "Portland, OR", "Crumb & Co", "Rio de Janeiro"."""
        runs: list[Mention] = []
        for word in self._capitalised() if self.language in LANGUAGES else ():
            gap = self.text[runs[-1].end : word.start] if runs else ""
            if re.fullmatch(r"[ .-]|'s |['’]| (?:&|de|del|da|upon) ", gap) or (
                gap == ", "
                and re.match(r"\w+ ?(?:$|[.,?!]|(?!and |et |y )[a-z])", self.text[word.start : word.end + 8])
            ):
                runs[-1] = Mention("name", runs[-1].start, word.end)
            else:
                house = re.search(r"\b\d+ $", self.text[max(word.start - 8, 0) : word.start])
                is_address = house and re.match(_STREET, self.folded[word.start - 1 : word.start + 80])
                runs.append(Mention("name", word.start - (len(house[0]) if house and is_address else 0), word.end))
        return runs

    def before(self, position: int) -> str:
        """The few words of the same clause that lead up to `position`."""
        clause = re.split(r"[.,;!?\n]", self.folded[max(position - 60, 0) : position])[-1]
        return " ".join(re.findall(r"[\w/]+", clause)[-5:])

    def opens_sentence(self, position: int) -> bool:
        return re.search(r"(?:^|[.!?:\n])\W*$", self.text[max(position - 8, 0) : position]) is not None

    def asks_for(self, slot: Slot) -> bool:
        if self.asked is not None:
            return slot.name in self.asked
        question = fold(self.question)
        sides = {side for side, cue in _ASKED_SIDES.items() if re.search(rf"\b(?:{cue})\b", question)}
        if slot.side and sides and slot.side not in sides:
            return False
        by_kind = slot.kind in _ASKS and re.search(rf"\b(?:{_ASKS[slot.kind]})\b", question) is not None
        if slot.kind in ("date", "time", "moment", "place"):
            return by_kind
        by_words = bool(slot.own & stems(question)) or fold(slot.description) in question
        return by_words or by_kind or (slot.kind not in NUMBERS and bool(re.search("(?:kind|sort|type) of", question)))

    def _capitalised(self) -> Iterator[Word]:
        for word in self.words:
            spelled = self.text[word.start : word.end]
            if not spelled[0].isupper() or word.start in self.measure_at:
                continue
            ordinary = word.text in _OPENERS and (len(spelled) == 1 or self.opens_sentence(word.start))
            if not ordinary or (spelled.isupper() and len(spelled) > 1 and word.text != "ok"):
                yield word


@cache
def _measure_pattern(language: str) -> re.Pattern[str]:
    number = number_pattern(language)
    return re.compile(
        rf"(?<![\w#@/-])(?<!\d[.,:])(?:(?P<date>{dates.DATE})|(?P<time>{dates.TIME})"
        rf"|(?P<money>[$€£¥] ?{number}k?|{number}k? ?(?:{_CURRENCY})|\d+k)"
        rf"|(?P<percent>{number} ?(?:%|percent|per cent|pour ?cent|por ciento))"
        rf"|(?P<count>{number}(?![-.]?\d|{_STREET})|{_ALONE}))(?![\w@])"
    )
