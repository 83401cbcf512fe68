"""Ties a model's answer to the user's own words. What cannot be found there was made up, and does not count."""

import re
from difflib import SequenceMatcher

from errandry.strategies.guided.findings import Findings, Span
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import MEASURED, NUMBERS, PROSE, Slot
from errandry.strategies.guided.spotting import counted, counts, fits, is_company, is_within, place_side
from errandry.strategies.guided.words import FILLER, GRAMMAR, Word, stem, stems, word_set, words
from errandry.strategies.numbers import number_in

_ANSWER_WORDS = 48
_EVASIONS = word_set("unknown none null na unspecified specified mentioned provided given user")


def ground(findings: Findings, slot: Slot, answer: str) -> Span | None:
    """Where the user last said `answer`, if it can be a value of `slot`."""
    if not stems(answer, _EVASIONS):
        return None
    for remark in reversed(findings.remarks):
        span = (_measure if slot.kind in MEASURED else _phrase)(findings, slot, remark, answer)
        if span and (slot.kind in PROSE or not findings.is_taken(span)):
            return span
    return None


def _measure(findings: Findings, slot: Slot, remark: Remark, answer: str) -> Span | None:
    spans = [Span(remark, each.start, each.end) for each in remark.measures if fits(slot, each)]
    if slot.kind not in NUMBERS:
        shared = {span: len(stems(span.text, GRAMMAR) & stems(answer, GRAMMAR)) for span in reversed(spans)}
        best = max(shared, key=shared.__getitem__, default=None)
        return best if best and shared[best] else None
    number = number_in(answer)
    for span in (each for each in reversed(spans) if number_in(each.text) == number):
        nouns = counted(span)
        # A count of something else does not do. Across languages the nouns cannot be compared.
        is_foreign = nouns and remark.language == "en" and not counts(slot, nouns) and slot.kind == "count"
        names_nothing = not slot.own - stems("number many count quantity order buy total amount")
        if not is_foreign or names_nothing or remark.asks_for(slot):
            return span
    return None


def _phrase(findings: Findings, slot: Slot, remark: Remark, answer: str) -> Span | None:
    wanted = words(answer)[:_ANSWER_WORDS]
    run = _longest_run(remark, wanted) or _initials(remark, wanted)
    if not run:
        return None
    span = _whole_name(Span(remark, run[0].start, run[-1].end), slot)
    run = _trimmed(findings, remark, [word for word in remark.words if span.start <= word.start < span.end], slot)
    telling = [word for word in run if findings.says_something(word) or _is_acronym(remark, word)]
    if not telling and len(run) > 1 and all(remark.text[word.start].isupper() and word.text in FILLER for word in run):
        telling = run  # A title may be made of little words alone.
    measured = [word for word in telling if word.start in remark.measure_at]
    if len(measured) == len(telling) and (not telling or _is_plain_measure(remark, telling, slot)):
        return None
    span = Span(remark, run[0].start, run[-1].end)
    if slot.kind not in ("place", "person") or remark.asks_for(slot) or not span.text[0].islower():
        return span
    is_introduced = is_within(span) or place_side(span) if slot.kind == "place" else is_company(span)
    return span if is_introduced else None


def _is_plain_measure(remark: Remark, telling: list[Word], slot: Slot) -> bool:
    """A date is not a city. A bare number may be an order's, and a date may be a "period"."""
    is_code = remark.measure_at[telling[0].start].sort == "count" and len(telling[0].text) > 3
    return slot.kind != "text" or not (remark.asks_for(slot) or is_code)


def _longest_run(remark: Remark, wanted: list[Word]) -> list[Word]:
    """The longest stretch that the answer shares with the remark, if that is at least half of what it says."""
    matcher = SequenceMatcher(
        None, [stem(w.text) for w in remark.words], [stem(w.text) for w in wanted], autojunk=False
    )
    block = matcher.find_longest_match()
    run = remark.words[block.a : block.a + block.size]
    said = {stem(word.text) for word in wanted if word.text not in GRAMMAR} or {stem(word.text) for word in wanted}
    shared = said & {stem(word.text) for word in remark.words}
    return run if len(shared) * 2 >= len(said) else []


def _initials(remark: Remark, wanted: list[Word]) -> list[Word]:
    """Models like to spell out "NYC"."""
    initials = "".join(word.text[0] for word in wanted)
    return [word for word in remark.words if len(word.text) > 1 and initials.startswith(word.text)][:1]


def _whole_name(span: Span, slot: Slot) -> Span:
    if slot.kind not in ("place", "person"):
        sequel = re.match(r" \d{1,2}(?=[.!?]?$)", span.remark.text[span.end : span.end + 8])
        is_sequel = sequel and span.text[0].isupper()  # As in "Pier 39".
        return Span(span.remark, span.start, span.end + len(sequel[0])) if sequel and is_sequel else span
    for name in span.remark.names:
        if name.start <= span.start < name.end:
            return Span(
                span.remark,
                name.start if span.remark.text[name.start].isdigit() else span.start,
                max(span.end, name.end),
            )
    return span


def _trimmed(findings: Findings, remark: Remark, run: list[Word], slot: Slot) -> list[Word]:
    """Drops "a" and "lessons" from "a piano lessons", but nothing from "The Grand Hotel"."""

    def is_padding(word: Word) -> bool:
        leads_name = slot.kind == "text" and len(run) > 1 and remark.text[run[1].start].isupper()
        is_opening = remark.opens_sentence(word.start) and not leads_name
        is_named = remark.text[word.start].isupper() and not is_opening and word.text != "i"
        is_generic = stem(word.text) in findings.generic and slot.kind not in PROSE
        return (word.text in FILLER or is_generic) and not is_named and not _is_acronym(remark, word)

    kept = [index for index, word in enumerate(run) if not is_padding(word)]
    return run[kept[0] : kept[-1] + 1] if kept else []


def _is_acronym(remark: Remark, word: Word) -> bool:
    return len(word.text) > 1 and remark.text[word.start : word.end].isupper() and not remark.text.isupper()
