"""The markers that models put around their reasoning, and a filter for reasoning that comes before the answer."""

import regex

OPEN, CLOSE = "<think>", "</think>"

_HARMONY = r"(?:<\|start\|>assistant)?<\|channel\|>"
_HARMONY_FINAL = rf"{_HARMONY}final(?: ?<\|constrain\|>\w{{1,16}})?<\|message\|>"
_APRIEL_FINAL = r"\[BEGIN FINAL RESPONSE\]"


def _element(name: str) -> tuple[str, str]:
    return rf"(?i:<{name}\s{{0,32}}>)", rf"(?i:</{name}\s{{0,32}}>)"


BLOCKS = (
    _element("think(?:ing)?"),  # DeepSeek, Qwen, GLM, Kimi K2 and most others
    _element("thought"),
    _element("reasoning"),
    _element("(?:seed|mm):think"),  # Seed-OSS, MiniMax M3
    (r"\[THINK\]", r"\[/THINK\]"),  # Magistral, Ministral
    (r"<\|channel>thought", r"<channel\|>"),  # Gemma 4
    (rf"{_HARMONY}(?:analysis|commentary)", _HARMONY_FINAL),  # gpt-oss
    (r"analysis(?=[A-Z])", "assistantfinal"),  # gpt-oss, on a server that leaves out special tokens
    ("◁think▷", "◁/think▷"),  # Kimi-VL
    (r"<\|open\|>think<\|sep\|>", r"<\|close\|>think<\|sep\|>"),  # Kimi K3
    (r"<\|START_THINKING\|>", r"<\|END_THINKING\|>"),  # Command
    (r"<\|inner_prefix\|>", r"<\|inner_suffix\|>"),  # Apertus
    (r"<\|begin_of_thought\|>", r"<\|end_of_thought\|>"),  # OpenThinker
)
"""Patterns for the two ends of a block of reasoning. No match is longer than `_MARKER_CHARS`."""

CLOSING = "|".join([*(closing for _, closing in BLOCKS), _APRIEL_FINAL])  # Apriel's block has no opening marker.

# Some of these families wrap the answer as well.
ANSWER_START = r"<\|START_(?:RESPONSE|TEXT)\|>|<\|open\|>response<\|sep\|>|<\|begin_of_solution\|>"
ANSWER_END = (
    r"<\|END_(?:RESPONSE|TEXT)\|>|<\|close\|>(?:response|message)<\|sep\|>|<\|end_of_solution\|>"
    r"|<\|(?:return|end)\|>|\[END FINAL RESPONSE\]"
)

_MARKER_CHARS = 96
_OPENINGS = "|".join(f"({opening})" for opening, _ in BLOCKS)
_LEADING = regex.compile(f"{_OPENINGS}|{CLOSING}|{ANSWER_START}")
_WRAPS = regex.compile(f"{ANSWER_START}|{_HARMONY_FINAL}|{_APRIEL_FINAL}")
_UNWRAPS = regex.compile(ANSWER_END)
_BLANK = regex.compile(r"\s*")
_UNQUOTED = r"""(?<!\s[`"'])"""
_ANY_END = regex.compile(f"{_UNQUOTED}(?:{CLOSING})")
_ENDS = [regex.compile(_UNQUOTED + closing) for _, closing in BLOCKS]
_LOOKBACK = ".."


class ReasoningFilter:
    """Drops the blocks of reasoning that a text begins with. `opened` says that the prompt has already opened one.

    Once `passing` is true, all further text would come back unchanged.
    """

    def __init__(self, opened: bool) -> None:
        self.passing = False
        self._end = _ANY_END if opened else None
        self._held = _LOOKBACK if opened else ""
        self._blank: list[str] | None = None if opened else []
        self._wrapped = self._answering = False

    def feed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if not self._answering:
            text = self._after_reasoning(text)
        return self._unwrapped(text) if self._wrapped and text else text

    def close(self) -> str:
        """Returns any text that was held back as a possible start of a marker."""
        return "" if self._end else "".join(self._blank or ()) + self._held

    def _after_reasoning(self, text: str) -> str:
        position = len(_LOOKBACK) if self._end else 0
        while True:
            if self._end:
                if not (marker := self._end.search(text, position)):
                    self._held = (_LOOKBACK + text)[max(position, len(text) - _MARKER_CHARS) :]
                    return ""
                self._end = None
            else:
                blank = _BLANK.match(text, position)
                assert blank
                if self._blank is not None:
                    self._blank.append(blank[0])
                marker = _LEADING.match(text, blank.end(), partial=True)
                # A marker's word is one token, so "a" or "an" need not wait to see whether it grows into one.
                if not marker or marker[0] in ("a", "an", "as"):
                    break
                if marker.partial:
                    self._held = text[blank.end() :]
                    return ""
                self._end = _ENDS[marker.lastindex - 1] if marker.lastindex else None
            self._blank, position = None, marker.end()
            self._wrapped = self._wrapped or bool(_WRAPS.match(marker[0]))
        text, self._blank = "".join(self._blank or ()) + text[blank.end() :], None
        self._answering, self.passing = True, not self._wrapped
        return text

    def _unwrapped(self, text: str) -> str:
        *pieces, last = _UNWRAPS.split(text)
        begun = _UNWRAPS.search(last, max(0, len(last) - _MARKER_CHARS), partial=True)
        end = begun.start() if begun else len(last)
        self._held = last[end:]
        return "".join(pieces) + last[:end]
