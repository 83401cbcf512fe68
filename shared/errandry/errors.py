"""Failures that are shown to a person."""


class ErrandryError(Exception):
    """A failure with a stable `code` and a `detail` that names the cause and the cure.

    The detail reaches terminals, events and logs, so it never holds a secret.
    """

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail

    def __reduce__(self) -> tuple[type["ErrandryError"], tuple[str, str]]:
        return ErrandryError, (self.code, self.detail)
