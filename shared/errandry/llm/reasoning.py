"""Reasoning that a model writes into its text, between `<think>` and `</think>`, before it answers."""

OPEN, CLOSE = "<think>", "</think>"


class ReasoningFilter:
    """Drops a leading block of reasoning. `opened` says that the prompt has already opened one."""

    def __init__(self, opened: bool) -> None:
        self.passing = False
        self._inside = opened
        self._thought = opened
        self._blank: list[str] = []
        self._held = ""

    def feed(self, text: str) -> str:
        text, self._held = self._held + text, ""
        if not self._thought:
            start = text.lstrip()
            self._blank.append(text[: len(text) - len(start)])
            if start.startswith(OPEN):
                self._inside = self._thought = True
            elif OPEN.startswith(start):
                self._held = start
                return ""
            else:
                self.passing = True
                return "".join(self._blank) + start
        if self._inside:
            thought, closed, text = text.partition(CLOSE)
            if not closed:
                self._held = thought[-len(CLOSE) :]
                return ""
            self._inside = False
        text = text.lstrip()
        self.passing = bool(text)
        return text

    def close(self) -> str:
        """What was held back in case it began a block, and did not."""
        return "" if self._thought or self.passing else "".join(self._blank) + self._held
