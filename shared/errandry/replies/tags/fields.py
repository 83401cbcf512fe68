"""Text that is trimmed at both ends while it is still arriving."""

from typing import Literal, NamedTuple

FieldName = Literal["message", "title", "text"]


class Delta(NamedTuple):
    """More of the assistant's `message`, or of a draft's `title` or `text`."""

    field: FieldName
    text: str


class Field:
    """Holds whitespace back until more text follows it, so that no delta ever has to be withdrawn."""

    __slots__ = ("_gap", "_given", "_seam", "name", "parts")

    def __init__(self, name: FieldName) -> None:
        self.name = name
        self.parts: list[str] = []
        self._given = 0
        self._gap: list[str] = []
        self._seam = False

    def add(self, text: str) -> bool:
        """Returns whether there is now something to `take`, where there was nothing before."""
        body = text.rstrip()
        if not body:
            self._gap.append(text)
            return False
        rest = text[len(body) :]
        if not self.parts:
            body = body.lstrip()
        elif self._seam:
            words = body.lstrip()
            gap = "".join(self._gap) + body[: len(body) - len(words)]
            body = (gap if gap and gap.count("\n") <= 2 else "\n\n") + words
        elif self._gap:
            body = "".join(self._gap) + body
        self._seam = False
        self._gap = [rest] if rest else []
        self.parts.append(body)
        return len(self.parts) == self._given + 1

    def seam(self) -> None:
        """Marks where markup was removed, so that the text on both sides is joined with at most one blank line."""
        self._seam = True

    def cut(self, parts: int) -> None:
        """Keeps only the first `parts`."""
        del self.parts[parts:]
        self._gap, self._seam = [], True

    def rewind(self) -> None:
        """The next `take` gives the whole text."""
        self._given = 0

    def take(self) -> Delta:
        text = "".join(self.parts[self._given :])
        self._given = len(self.parts)
        return Delta(self.name, text)

    @property
    def text(self) -> str:
        return "".join(self.parts)
