"""Finds the values of slots in what the user said: by code where that is sure, and by one call for the rest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from errandry.strategies.guided import cues
from errandry.strategies.guided.answers import declined, take_answers, take_names
from errandry.strategies.guided.asking import Asker
from errandry.strategies.guided.findings import Findings, Span
from errandry.strategies.guided.grounding import ground
from errandry.strategies.guided.prose import spot_prose
from errandry.strategies.guided.remarks import LANGUAGES, Remark
from errandry.strategies.guided.slots import MEASURED, PROSE, Slot
from errandry.strategies.guided.spotting import fits, place_side, spot
from errandry.strategies.guided.words import fold, stems


@dataclass(frozen=True, slots=True)
class Reading:
    values: Mapping[str, str]
    declined: Sequence[str]


async def read(
    asker: Asker,
    job: str,
    slots: Sequence[Slot],
    remarks: Sequence[Remark],
    known: Mapping[str, str],
    generic: frozenset[str],
    settled: Sequence[Slot] = (),
) -> Reading:
    """`values` holds what the remarks add to `known`, or correct in it. `settled` slots were read from them before."""
    if any(remark.language not in LANGUAGES for remark in remarks):
        slots = [replace(slot, kind="text") if slot.kind in MEASURED else slot for slot in slots]
    findings = Findings(slots, remarks, known, generic.union(*(slot.own for slot in slots)))
    for slot in settled:
        findings.reserve(known.get(slot.name, "") if slot.kind not in PROSE else "")
    spot(findings)
    refused = declined(findings)
    findings.slots = [slot for slot in slots if slot not in refused]
    spot_prose(findings)
    if _is_plain_answer(findings):
        take_answers(findings)
    if doubtful := [slot for slot in findings.slots if _is_doubtful(findings, slot)]:
        answers = await asker.copy(job, doubtful, remarks)
        # What was asked for goes first, since a model often gives one value to several slots.
        for slot in sorted(doubtful, key=lambda slot: (findings.has(slot), not remarks[-1].asks_for(slot))):
            if answer := answers.get(slot.name):
                _take(findings, slot, answer)
    take_answers(findings)
    take_names(findings)
    return Reading(findings.values, [slot.name for slot in refused])


def _is_plain_answer(findings: Findings) -> bool:
    """One short reply to a question about one thing, or any reply about the last missing thing."""
    remark = findings.remarks[-1] if len(findings.remarks) == 1 else None
    if remark is None or len(remark.asked or ()) != 1 or cues.corrects(remark.text):
        return False
    missing = [slot for slot in findings.slots if not findings.has(slot)]
    return len(remark.words) <= 3 or (len(missing) == 1 and missing[0].kind in PROSE)


def _is_doubtful(findings: Findings, slot: Slot) -> bool:
    """Whether a call could add anything: a slot with no candidate in the text needs none."""
    remarks = findings.remarks
    # Asked for a next step or a decision that is not there, a small model makes one of the user's own words.
    if slot.kind == "switch" or (slot.kind in ("plan", "decision") and remarks[-1].language in LANGUAGES):
        return False
    if findings.has(slot):
        complete = all(other.name in findings.known for other in findings.slots)
        given_in = findings.spans[slot.name].remark if slot.name in findings.spans else None
        later = remarks[[id(each) for each in remarks].index(id(given_in)) + 1 :] if given_in else remarks
        remarks = [remark for remark in later if (complete and remark.question) or cues.corrects(remark.text)]
        if slot.kind in PROSE:
            return False
    if slot.kind in MEASURED:
        spans = (Span(r, each.start, each.end) for r in remarks for each in r.measures if fits(slot, each))
        return any(not findings.is_taken(span) for span in spans)
    return any(next(findings.loose_words(remark), None) for remark in remarks)


def _take(findings: Findings, slot: Slot, answer: str) -> None:
    span = ground(findings, slot, answer)
    if slot.kind == "choice":
        # A model that is held to the choices picks one even if the user named something else.
        choice = next((str(each) for each in slot.choices if fold(str(each)) == fold(answer)), None)
        if choice and span:
            findings.values[slot.name] = choice
        return
    if span is None:
        return
    if slot.kind == "place" and slot.side and place_side(span) not in (None, slot.side):
        slot = next(
            (other for other in findings.slots if other.kind == "place" and other.side == place_side(span)), slot
        )
        if findings.has(slot) or slot.side != place_side(span):
            return
    if stems(span.text) not in [stems(value) for name, value in findings.known.items() if name != slot.name]:
        findings.take(slot, span)
