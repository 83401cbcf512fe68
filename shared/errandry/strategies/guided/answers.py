"""What was said in answer to a question is taken for its answer, so that the question is not asked again."""

import re

from errandry.strategies.guided import cues
from errandry.strategies.guided.findings import Findings, Span
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import MEASURED, PROSE, Slot
from errandry.strategies.guided.spotting import counted, is_company, is_within, place_side
from errandry.strategies.guided.words import stems

_SHORT_WORDS = 4


def take_answers(findings: Findings) -> None:
    for remark in findings.remarks:
        if cues.inquires(remark.text) or cues.declines(remark.text):
            continue
        open_slots = [slot for slot in findings.slots if remark.asks_for(slot) and not findings.has(slot)]
        for slot in open_slots:
            alone = sum(not findings.has(other) for other in open_slots) == 1
            if span := _answer(findings, slot, remark, alone):
                findings.take(slot, span)


def take_names(findings: Findings) -> None:
    """A name that the model passed over: "met Priya" is a person, and "a Lisbon flat" a place if nothing else is."""
    for remark in findings.remarks:
        for span in _free_names(findings, remark):
            missing = [slot for slot in findings.slots if not findings.has(slot) and slot.kind not in MEASURED | PROSE]
            people = [slot for slot in missing if slot.kind == "person"]
            places = [slot for slot in missing if slot.kind == "place" and slot.side in (None, place_side(span))]
            is_placed = is_within(span) or place_side(span) or _is_sole(findings)
            if people and is_company(span):
                findings.take(people[0], span)
            elif places and is_placed and remark.is_brief and not remark.opens_sentence(span.start):
                findings.take(places[0], span)


def declined(findings: Findings) -> list[Slot]:
    """The missing facts of which the user said that there is none."""
    refused = []
    for remark in findings.remarks:
        missing = [slot for slot in findings.slots if not findings.has(slot)]
        denials = re.findall(r"\b(?:no|without|aucune?|pas de|sans|sin|ningun\w?) ((?:\w+ ?){1,3})", remark.folded)
        named = [slot for slot in missing if any(stems(slot.name) <= stems(each) for each in denials)]
        refused += named
        if not named and remark.question and cues.declines(remark.text):
            asked = [slot for slot in missing if remark.asks_for(slot)]
            refused += asked or (missing if len(missing) == 1 and remark.asked is None else [])
    return refused


def _answer(findings: Findings, slot: Slot, remark: Remark, alone: bool) -> Span | None:
    loose = list(findings.loose_words(remark))
    if slot.kind in ("date", "time"):
        numbers = (Span(remark, each.start, each.end) for each in remark.measures if each.sort == "count")
        if bare := next((span for span in numbers if not findings.is_taken(span) and not counted(span)), None):
            return bare if alone else None
    if slot.kind in ("choice", "switch") or (slot.kind in MEASURED and (remark.asked is None or not alone)):
        return None
    is_name = slot.kind in ("place", "person") or (alone and {"name", "title"} & slot.own)
    if is_name and (names := _free_names(findings, remark)):
        named = [name for name in names if not remark.opens_sentence(name.start)]
        named.sort(
            key=lambda name: slot.kind == "place" and not re.search(r"\b(?:at|in|to)$", remark.before(name.start))
        )
        if named or len(loose) <= _SHORT_WORDS:
            span = (named or names)[0]
            return span if slot.side is None or place_side(span) in (None, slot.side) else None
    if not loose or not alone:
        return None
    whole: Span | None = Span(remark, 0, len(remark.text))
    if any(remark.asks_for(other) and other.name in findings.values for other in findings.slots):
        whole = None  # It answered another part of the question.
    if slot.kind in PROSE:
        return whole
    span = Span(remark, loose[0].start, loose[-1].end)
    if slot.kind != "text" and any(span.overlaps(Span(remark, each.start, each.end)) for each in remark.measures):
        return None
    is_bare = len(remark.words) <= _SHORT_WORDS + 1
    if slot.kind != "text":
        return span if is_bare or (slot.kind == "place" and is_within(span)) else None
    if len(span.text.split()) <= _SHORT_WORDS and not findings.is_taken(span):
        return span
    answered_another = any(other.remark is remark for other in findings.spans.values())
    return whole if remark.asked and not answered_another else None


def _free_names(findings: Findings, remark: Remark) -> list[Span]:
    spans = (Span(remark, name.start, name.end) for name in remark.names)
    return [span for span in spans if not findings.is_taken(span) and stems(span.text, frozenset()) - findings.generic]


def _is_sole(findings: Findings) -> bool:
    return sum(slot.kind not in MEASURED for slot in findings.slots) == 1
