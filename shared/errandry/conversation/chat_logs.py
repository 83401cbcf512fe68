"""Reads exchanges that are written as "USER: text\\nBOT: text", under any two names."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

_SPEAKER = re.compile(r"^([^\n:]{1,40}):(?:[ \xa0]|$)", re.MULTILINE)
_USUAL_BOT_NAMES = ("ASSISTANT", "BOT", "CHATBOT", "AI")


def checked_exchange(entry: str) -> str:
    """A validator of a field."""
    entry = entry.replace("\r\n", "\n")
    if not _SPEAKER.match(entry):
        raise ValueError(r'does not begin with a speaker. Write each exchange as "USER: text\nBOT: text".')
    return entry


def messages_in(exchanges: Sequence[str]) -> Iterator[tuple[Literal["user", "assistant"], str]]:
    """The role and the text of each message."""
    bot = _bot_name(exchanges)
    for exchange in exchanges:
        said = exchange.partition(":")[2]
        asked, found, answer = said.partition(f"\n{bot}:") if bot else (said, "", "")
        yield "user", asked.removeprefix(" ")
        if found:
            yield "assistant", answer.removeprefix(" ")


def _bot_name(exchanges: Sequence[str]) -> str | None:
    """The label that most exchanges have, preferring capitals. Lines like "Note: ..." have labels too."""
    counts: Counter[str] = Counter()
    for exchange in exchanges:
        user, *labels = _SPEAKER.findall(exchange)
        counts.update(label for label in dict.fromkeys(labels) if label != user)
    return max(
        counts, key=lambda label: (counts[label], label.upper() in _USUAL_BOT_NAMES, label.isupper()), default=None
    )
