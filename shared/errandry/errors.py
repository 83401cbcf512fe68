"""Failures that are shown to a person."""


class ErrandryError(Exception):
    """A failure with a stable `code` and a `detail` that names the cause and the cure.

    The detail reaches terminals, events and logs, so it never holds a secret.
    """

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[object, ...]:
        # Subclasses take other arguments, so a copy, such as one from another process, is made without `__init__`.
        return _bare, (type(self), self.detail), self.__dict__


def _bare(kind: type[ErrandryError], detail: str) -> ErrandryError:
    return kind.__new__(kind, detail)
