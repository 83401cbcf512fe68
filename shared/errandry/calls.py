"""What a strategy may ask of a model. `errandry.llm` carries it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from errandry.errors import ErrandryError

Finish = Literal["stop", "length", "content_filter"]
Strategy = Literal["single", "guided"]
Fate = Literal["succeeded", "failed", "unknown", "denied", "expired", "superseded"]
"""How a proposed tool call can end."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the assistant proposed. `id` is its approval's."""

    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a prompt. A `tool` message names the `call` that it answers; `images` are URLs."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    call: ToolCall | None = None
    images: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Request:
    """One model call. `schema` and `grammar` are wishes: a server that cannot enforce one is not sent it."""

    messages: Sequence[Message]
    max_tokens: int | None = None
    temperature: float | None = None
    stop: Sequence[str] = ()
    schema: Mapping[str, Any] | None = None
    grammar: str | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    finish: Finish


class ModelError(ErrandryError):
    """A failed model call. Its `kind` says what the turn does next.

    - `unavailable`: busy or unreachable before any output; wait (`retry_after` seconds, if given) and call again.
    - `interrupted`: the stream was cut or stalled; the attempt is lost.
    - `overflow`: the prompt does not fit; trim it and call again.
    - `fatal`: calling again cannot help.
    """

    def __init__(
        self,
        kind: Literal["unavailable", "interrupted", "overflow", "fatal"],
        code: str,
        detail: str,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(code, detail)
        self.kind = kind
        self.retry_after = retry_after


class Model(Protocol):
    """A model, as one turn sees it."""

    @property
    def prompt_tokens(self) -> int:
        """How many tokens a prompt may take."""

    @property
    def takes_grammar(self) -> bool:
        """Whether `Request.grammar` is enforced, and so worth compiling."""

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        """Makes one call, handing each piece of text to `on_text` as it comes. Raises `ModelError`."""
