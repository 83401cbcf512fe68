"""Values that code can place without a model: dates, times, numbers, places, listed choices, and yes or no.

Small models rewrite these or miss them, and each one settled here saves tokens. What is in doubt is left alone.
"""

import re
from itertools import takewhile

from errandry.strategies.guided import cues
from errandry.strategies.guided.findings import Findings, Span
from errandry.strategies.guided.remarks import Mention, Remark
from errandry.strategies.guided.slots import NUMBERS, Side, Slot
from errandry.strategies.guided.words import FILLER, GRAMMAR, fold, spelled_out, stem, stems

_PEOPLE = stems(
    "people person guests adults passengers travelers travellers tickets seats attendees diners friends party group"
    " personnes billets convives personas amigos entradas"
)
_DAYS = stems("days nights jours nuits dias noches")
_WITHDRAWN = re.compile(r"\b(?:not|instead of|rather than|pas|au lieu de|en vez de|en lugar de)(?: on| at| in| the)?$")
_DATE_SIDES: dict[Side, str] = {
    "end": r"\b(?:to(?: the)?$|(?:till?|until|up ?to|through|return\w*|back|drop\w*|check\w* ?out|end\w*|by|before|due"
    r"|jusqu|avant|retour|hasta|antes)\b|(?:au|al)$)",
    "start": r"\b(?:from|start\w*|begin\w*|pick\w*|leav\w+|depart\w*|check\w* ?in|partir|desde)\b",
}
_PLACE_SIDES: dict[Side, str] = {
    "start": r"\b(?:from|out of|leav\w+|depart\w*|depuis|de|desde)$",
    "end": r"\b(?:(?<!close )(?<!next )to|for|towards?|visit\w*|arriv\w+ (?:in|at)|vers|pour|a|hacia|hasta)$",
}
_WITHIN = re.compile(r"\b(?:(?<!interested )in|near|around|close to|en)(?: the)?$")
_COMPANY = re.compile(r"(?:\b(?:met|with|saw|called|to|for|vu|rencontre|avec|pour|con|para|a)|w/)(?: my| our| the)?$")
_COST = re.compile(r"\b(?:c[ao]mes? to|costs?|paid|spent|split|owes?|paye|coute|pague|costo)(?: me| us| about)?$")
_MET = re.compile(
    r"\b(?:met|saw|vu|rencontre|(?:met|meeting|call|spoke|talked|chat|coffee|lunch|visit) (?:with|w/)"
    r"|(?:reunion|rendez vous|reuni|hable) (?:avec|con))$"
)
_FIRST_NAMES = 8
_SURE = 2


def spot(findings: Findings) -> None:
    for remark in findings.remarks:
        for slot in findings.slots:
            if slot.kind == "choice":
                _spot_choice(findings, slot, remark)
            elif slot.kind == "switch":
                _spot_switch(findings, slot, remark)
        _spot_people(findings, remark)
        for mention in (*remark.measures, *remark.names) if remark.is_brief else ():
            span = Span(remark, mention.start, mention.end)
            if findings.is_taken(span) or _WITHDRAWN.search(remark.before(mention.start)):
                continue
            scores = [(_score(findings, slot, mention, span), slot) for slot in findings.slots if fits(slot, mention)]
            if sure := [pair for pair in scores if pair[0] >= _SURE]:
                _take(findings, max(sure, key=lambda pair: pair[0])[1], mention, span)


def fits(slot: Slot, mention: Mention) -> bool:
    if mention.sort == "count":
        return slot.kind in NUMBERS
    if mention.sort == "name":
        return slot.kind == "place"
    return slot.kind == mention.sort or (slot.kind == "moment" and mention.sort in ("date", "time"))


def place_side(span: Span) -> Side | None:
    before = span.remark.before(span.start)
    if side := next((side for side, cue in _PLACE_SIDES.items() if re.search(cue, before)), None):
        return side
    following = span.remark.text[span.end :]
    return "start" if re.match(r" to [A-Z]", following) else None


def is_within(span: Span) -> bool:
    return _WITHIN.search(span.remark.before(span.start)) is not None


def is_company(span: Span) -> bool:
    return _COMPANY.search(span.remark.before(span.start)) is not None


def counted(span: Span) -> frozenset[str]:
    """The stems of what a number counts: "large pizzas" in "3 large pizzas"."""
    following = re.split(r"[.,;!?\n]", span.remark.folded[span.end : span.end + 60])[0]
    if re.match(r" of us\b", following) or re.search(r"me$|myself", span.text):
        return frozenset({"people"})
    nouns = takewhile(lambda word: word not in GRAMMAR, re.findall(r"[^\W\d]+|\d", following.removeprefix(" of"))[:3])
    return frozenset(stem(word) for word in nouns if word not in FILLER)


def counts(slot: Slot, nouns: frozenset[str]) -> bool:
    """A "bed" is as good as "bedrooms", and "people" as good as "seats"."""
    alike = any(noun.startswith(own) or own.startswith(noun) for noun in nouns for own in slot.own if len(noun) > 2)
    return alike or any(nouns & group and slot.own & group for group in (_PEOPLE, _DAYS))


def _score(findings: Findings, slot: Slot, mention: Mention, span: Span) -> float:
    remark = span.remark
    earlier = findings.spans.get(slot.name)
    if earlier and earlier.remark is remark and slot.kind != "moment":
        between = remark.text[earlier.end : span.start]
        return 3.5 if cues.corrects(between) and mention.sort != "name" else 0
    if mention.sort == "name":
        evidence = _place_evidence(findings, slot, span)
    elif slot.kind in NUMBERS:
        evidence = _number_evidence(findings, slot, mention, span)
    else:
        evidence = _date_evidence(findings, slot, mention, remark)
    is_named = bool(_telling(findings, slot) & stems(remark.question))
    return evidence and evidence + (0.6 + 0.3 * is_named) * remark.asks_for(slot) + 0.3 * (not findings.has(slot))


def _date_side(remark: Remark, mention: Mention) -> Side | None:
    before = remark.before(mention.start)
    if cues.corrects(remark.text):
        before = before.removesuffix(" the").removesuffix(" to")  # "Move it to Friday" names no side.
    ends = {side: found.end() for side, cue in _DATE_SIDES.items() for found in re.finditer(cue, before)}
    return max(ends, key=ends.__getitem__, default=None)


def _date_evidence(findings: Findings, slot: Slot, mention: Mention, remark: Remark) -> float:
    if slot.side and (side := _date_side(remark, mention)):
        return 4 if side == slot.side else 0
    if slot.side and any(_date_side(remark, other) == slot.side for other in remark.measures if fits(slot, other)):
        return 0
    if _telling(findings, slot) & stems(remark.before(mention.start)):
        return 3
    paired = any(other.kind == slot.kind and other is not slot for other in findings.slots)
    return 1.5 if slot.side == "end" and not paired else _SURE


def _number_evidence(findings: Findings, slot: Slot, mention: Mention, span: Span) -> float:
    remark = span.remark
    if mention.sort != "count":
        return 4 if _telling(findings, slot) & stems(remark.before(span.start)) else 3
    if nouns := counted(span):
        if slot.kind == "count" and counts(slot, nouns):
            return 4 + len(nouns & _telling(findings, slot))
        return 0
    before = remark.before(span.start).split()
    if slot.kind == "count" and re.search(r"[.,]\d\d?$", span.text) and slot.schema.get("type") != "number":
        return 0
    if slot.kind == "money" and (re.search(r"\d[.,]\d\d$", span.text) or _COST.search(" ".join(before))):
        return 3
    is_one = fold(span.text) in ("one", "un", "une", "una", "single", "couple")
    if (
        before
        and slot.own & _PEOPLE
        and re.fullmatch("for|between|among|are|re|pour|sommes|para|somos|entre", before[-1])
    ):
        return 3.5
    if not is_one and _telling(findings, slot) & stems(" ".join(before[-4:])):
        return 3
    if before and before[-1] not in FILLER and (is_one or remark.text[: span.start].split()[-1][0].isupper()):
        return 0
    alone = sum(other.kind in NUMBERS for other in findings.slots) == 1
    return _SURE if remark.asks_for(slot) or (not is_one and (alone or cues.corrects(remark.text))) else 0


def _place_evidence(findings: Findings, slot: Slot, span: Span) -> float:
    if not stems(span.text, GRAMMAR - {"la"}) - findings.generic:
        return 0
    paired = any(other.kind == "place" and other is not slot for other in findings.slots)
    side = place_side(span)
    if side and side == slot.side:
        return 4
    if is_within(span):
        return _SURE if not paired or span.remark.asks_for(slot) else 0
    return 0


def _telling(findings: Findings, slot: Slot) -> frozenset[str]:
    """The stems that tell a slot from the others of its kind."""
    return slot.own.difference(
        *(other.own for other in findings.slots if other is not slot and other.kind == slot.kind)
    )


def _take(findings: Findings, slot: Slot, mention: Mention, span: Span) -> None:
    """A moment keeps its day when its time is given, and its time when its day is."""
    kept = []
    if slot.kind == "moment" and findings.has(slot):
        old = Remark(findings.values.get(slot.name) or findings.known[slot.name], language=span.remark.language)
        kept = [
            old.text[each.start : each.end] for each in old.measures if fits(slot, each) and each.sort != mention.sort
        ]
    findings.take(slot, span, ", ".join([*kept, span.text] if mention.sort == "time" else [span.text, *kept]))


def _spot_people(findings: Findings, remark: Remark) -> None:
    """Whoever the user met is the person whose name is wanted, unless several slots want a name."""
    named = [slot for slot in findings.slots if "name" in slot.own or slot.kind == "person"]
    if len(named) != 1 or named[0].kind != "person" or findings.has(named[0]) or cues.corrects(remark.text):
        return
    start = end = 0
    for name in remark.names[:_FIRST_NAMES]:
        if end and re.fullmatch(r",? (?:and |et |y )?", remark.text[end : name.start]):
            end = name.end
        elif not end and _MET.search(remark.before(name.start)):
            start, end = name.start, name.end
    if end:
        findings.take(named[0], Span(remark, start, end))


def _spot_choice(findings: Findings, slot: Slot, remark: Remark) -> None:
    named = []
    for choice in slot.choices:
        wording = r"[\W_]?".join(map(re.escape, fold(spelled_out(str(choice))).split()))
        if not wording or (wording in GRAMMAR and not remark.asks_for(slot)):
            continue
        for found in re.finditer(rf"\b{wording}(?:e?s)?\b", remark.folded):
            if not _WITHDRAWN.search(remark.before(found.start())):
                named.append((found.end(), -found.start(), str(choice)))
    if named:
        end, start, choice = max(named)
        findings.take(slot, Span(remark, -start, end), choice)


def _spot_switch(findings: Findings, slot: Slot, remark: Remark) -> None:
    telling = (stems(spelled_out(slot.name)) - stems("allowed enabled include included")).difference(
        findings.generic - slot.own, *(other.own for other in findings.slots if other is not slot)
    )
    for word in remark.words:
        if stem(word.text) in telling:
            denied = re.search(r"\b(?:no|not|non|t|without|sans|pas|sin)(?: \w+){0,2}$", remark.before(word.start))
            findings.take(slot, Span(remark, word.start, word.end), "no" if denied else "yes")
            return
    clauses = re.finditer(r"(?:^|[,.;] (?:and |but )?)([^,.;]+)", remark.text) if remark.asks_for(slot) else ()
    if clause := next((each for each in clauses if cues.agrees(each[1]) or cues.refuses(each[1])), None):
        span = Span(remark, clause.start(1), clause.start(1) + len(clause[1].split()[0]))
        findings.take(slot, span, "no" if cues.refuses(clause[1]) else "yes")
