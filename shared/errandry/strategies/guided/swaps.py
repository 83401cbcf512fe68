"""Edits that only put one value in another's place, or add a sentence. Code makes them, and changes nothing else."""

import re

from errandry.strategies.guided import cues
from errandry.strategies.guided.polish import SIGN_OFF
from errandry.strategies.guided.remarks import Remark
from errandry.strategies.guided.words import FILLER, fold, word_set

_WORDING = FILLER | word_set(
    "change move switch rather meant say correction date day time amount fait finalement pardon mets mettez change"
    " changez realidad perdon cambia cambialo sea"
)
_EXPLICIT = (
    r"(?:replace|change|swap|remplacez?|cambia) (?P<old>.+?) (?:with|to|by|for|par|por) (?P<new>.+)",
    r"(?:(?:it's|it is|make (?:it|that)|say|use|write) )(?P<new>.+?),? (?:instead of|rather than|not) (?P<old>.+)",
)
_TAGS = re.compile(r"(?:#\w+ *)+$")


def swap_in(text: str, instruction: Remark) -> tuple[str, str] | None:
    """What to replace and with what, if the instruction asks for that alone and `text` leaves no doubt."""
    said = instruction.text.strip().rstrip(".!")
    if not instruction.is_brief:
        return None
    for pattern in _EXPLICIT:
        if found := re.fullmatch(rf"(?i)(?:(?:please|sorry|actually|no),? )?{pattern}", said):
            old, new = (found[name].strip("\"'“”«» ") for name in ("old", "new"))
            is_literal = all(re.match(r"[\"'“«\d$€£A-Z]", found[name]) for name in ("old", "new"))
            if is_literal and old and len(new.split()) <= 4 and " and " not in new and _whole(old).search(text):
                return old, new
    if len(instruction.measures) != 1 or not cues.corrects(said):
        return None
    mention = instruction.measures[0]
    rest = (word for word in instruction.words if not mention.start <= word.start < mention.end)
    if mention.sort == "count" or any(word.text not in _WORDING for word in rest):
        return None
    draft = Remark(text, language=instruction.language)
    olds = {text[each.start : each.end] for each in draft.measures if each.sort == mention.sort}
    olds = {old for old in olds if not cues.is_past(old)}
    return (olds.pop(), instruction.text[mention.start : mention.end]) if len(olds) == 1 else None


def swapped(text: str, old: str, new: str) -> str:
    return _whole(old).sub(lambda _: new, text)


def occurrences(text: str, old: str) -> int:
    return len(_whole(old).findall(text))


def with_sentence(text: str, sentence: str) -> str:
    """As a last paragraph, but for a sign-off or a line of hashtags."""
    lines = text.rstrip().split("\n")
    closing = (
        at for at, line in enumerate(lines) if at and (SIGN_OFF.fullmatch(fold(line.strip())) or _TAGS.match(line))
    )
    at = next(closing, len(lines))
    return "\n\n".join(filter(None, ("\n".join(lines[:at]).rstrip(), sentence, "\n".join(lines[at:]))))


def _whole(old: str) -> re.Pattern[str]:
    return re.compile(rf"(?<!\w)(?<!\d[.,:]){re.escape(old)}(?!\w|[.,:]\d)")
