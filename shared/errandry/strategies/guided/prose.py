"""Facts that take a sentence or a paragraph. The draft is written from the user's own text, so it is enough to see
that they are there: having a model copy them out would cost as much as the draft."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from errandry.strategies.guided import cues
from errandry.strategies.guided.findings import Findings, Span
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.slots import MEASURED, Kind, Slot
from errandry.strategies.guided.words import spelled_out, stems

_SUBSTANCE: dict[Kind, int] = {"passage": 5, "topic": 5}
"""How many telling words, other than names and dates, make a message more than a request."""

_SIGNS: dict[Kind, str] = {
    "topic": r"\b(?:about|regarding|re:|discuss\w*|went (?:over|through)|announc\w+|parle\w*|discute\w*|au sujet"
    r"|a propos|concernant|sobre|habl\w+ del?)(?!\w)",
    "decision": r"\b(?:decid\w+|decisions?|agreed?|approved|chose|settled|voted|picked|opted|go(?:ing)? with|signed off"
    r"|convenu|valide|acord\w+|aprob\w+)\b",
    "plan": r"\b(?:will|shall|\w+'ll|going to|(?:needs?|ha(?:s|ve)|promised|agreed|plans?|wants? (?:me|us)) to"
    r"|asked (?:me |us )?(?:to|for)|ask (?:him|her|them)|next(?: steps?|:)|action|to-? ?do|must|should|owes?"
    r"|to (?:send|share|book|call|review|prepare|draft|update|check|confirm|fix)|(?:meet|talk|call) again"
    r"|\w+(?:erai|erons|era|eront|rrai)|vais|allons|vont|va \w+(?:er|ir|re)|dois|doit|devons|prochaines? etapes?"
    r"|voy a|vamos a|van? a|\w{3,}(?:are|aremos|ara)|tengo que|(?:proximos?|siguientes?) pasos?)(?!\w)",
}
_LOOK_AHEAD = 8
_NATIVE_ENDINGS = re.compile(r"(?:era|are|ara)$")
_DUE = re.compile(r"\b(?:by|before|for|due|avant|d ici|antes del?|para)(?: the| le| el)?$")
_AHEAD = re.compile(r"next|tomorrow|coming|prochain|demain|proxim|manana|viene|\bin |dans|dentro")
_ORDER = re.compile(
    r"\W*(?:then |i |we )?(?:send|share|schedule|book|set up|invite|prepare|propose|follow up) "
    r"(?!e?mail|an? (?:follow|e-?mail))"
)
_SENTENCE = re.compile(r"(?:[^.!?\n]|[.!?](?=\S))+")


def spot_prose(findings: Findings) -> None:
    for remark in findings.remarks:
        for slot in findings.slots:
            if (
                slot.kind not in MEASURED
                and slot.kind not in ("choice", "switch")
                and (span := _labelled(slot, remark))
            ):
                findings.take(slot, span)
            elif not findings.has(slot) and (span := _stated(findings, slot, remark)):
                findings.values[slot.name] = span.text.strip()


def _labelled(slot: Slot, remark: Remark) -> Span | None:
    """A line such as "Next steps: send the quote"."""
    label = stems(spelled_out(slot.name))
    for found in re.finditer(
        r"(?m)(?:^|(?<=\. ))[-*# ]{0,4}(\w[\w ]{1,30}):\s+(\S.*?)(?=\. \w[\w ]{1,30}:|$)", remark.text
    ):
        if label and stems(found[1]) == label:
            return Span(remark, *found.span(2))
    return None


def _stated(findings: Findings, slot: Slot, remark: Remark) -> Span | None:
    if slot.kind not in _SIGNS and slot.kind not in _SUBSTANCE:
        return None
    marked = {at for each in (*remark.measures, *remark.names) for at in range(each.start, each.end)}
    telling = [word for word in remark.words if findings.says_something(word)]
    for start, end in _sentences(remark) if slot.kind in _SIGNS else ():
        for sign in re.finditer(_SIGNS[slot.kind], remark.folded[start:end]):
            if remark.language == "en" and _NATIVE_ENDINGS.search(sign[0]) and " " not in sign[0]:
                continue  # "Camera" and "software" end like verbs in the future.
            first = bisect_left(telling, start + sign.end(), key=lambda word: word.start)
            following = [word for word in telling[first : first + _LOOK_AHEAD] if word.start < end]
            if any(not _is_date(remark, word.start) for word in following) or (following and slot.kind == "plan"):
                return Span(remark, following[0].start if slot.kind == "topic" else start, end)
        dates = {each for at in range(start, end) if (each := remark.measure_at.get(at)) and each.sort == "date"}
        ahead = (
            _DUE.search(remark.before(each.start)) or _AHEAD.search(remark.folded, each.start, each.end)
            for each in dates
        )
        if slot.kind == "plan" and (any(ahead) or _ORDER.match(remark.folded[start:end])):
            return Span(remark, start, end)
    plain = sum(word.start not in marked for word in telling)
    answers_another = remark.asked and slot.name not in remark.asked and remark.is_brief
    is_first = slot is next(other for other in findings.slots if other.kind == slot.kind)
    if is_first and plain >= _SUBSTANCE.get(slot.kind, plain + 1) and not answers_another:
        return None if cues.inquires(remark.text) else Span(remark, 0, len(remark.text))
    return None


def _is_date(remark: Remark, position: int) -> bool:
    return position in remark.measure_at and remark.measure_at[position].sort in ("date", "time")


def _sentences(remark: Remark) -> Iterator[tuple[int, int]]:
    return (found.span() for found in _SENTENCE.finditer(remark.text))
