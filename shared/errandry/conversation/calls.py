"""What a strategy may ask of a model. `errandry.llm` carries it out."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from errandry.errors import ErrandryError

Finish = Literal["stop", "length", "content_filter"]
Strategy = Literal["single", "guided"]
CallStatus = Literal["succeeded", "failed", "unknown", "denied", "expired", "superseded"]
"""How a proposed tool call can end."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A call that the assistant proposed. `id` is the id of its approval."""

    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class PromptMessage:
    """One message of a prompt. A `tool` message names the `call` that it answers; `images` are URLs."""

    role: Literal["system", "user", "assistant", "tool"]
    content: str
    call: ToolCall | None = None
    images: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class NativeTool:
    """A tool as the provider's own `tools` field offers it."""

    name: str
    description: str
    parameters: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class NativeCall:
    """A call from the provider's own `tool_calls` field. `arguments` is what the model wrote, which should be JSON."""

    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Request:
    """One model call. `schema` and `grammar` are sent only to a server that can enforce them.

    `tools` are those that the reply may call. They are sent only to a model that has `native_tools`, but any model
    may answer with native calls. If `tools` is None, such an answer is an `UnusableReply`.
    """

    messages: Sequence[PromptMessage]
    max_tokens: int | None = None
    temperature: float | None = None
    stop: Sequence[str] = ()
    schema: Mapping[str, Any] | None = None
    grammar: str | None = None
    tools: Sequence[NativeTool] | None = None


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    finish: Finish
    calls: Sequence[NativeCall] = ()


class UnusableReply(ErrandryError):
    """A reply that was found unusable before the parser saw it. It gets the same one repair as any other."""

    def __init__(self, code: str, detail: str, reply: str) -> None:
        super().__init__(code, detail)
        self.reply = reply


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

    @property
    def native_tools(self) -> bool:
        """Whether `Request.tools` are sent, so that the prompt need not describe them."""

    async def __call__(self, request: Request, on_text: Callable[[str], None] | None = None) -> Completion:
        """Makes one call, handing each piece of text to `on_text` as it comes. Raises `ModelError`."""


Embed = Callable[[Sequence[str]], Awaitable[Sequence[Sequence[float]]]]
"""Gives each text's embedding. Raises `ModelError`."""


def require_complete_text(completion: Completion, subject: str) -> str:
    """The answer, or an error that names `subject` if it was cut short or is empty."""
    if completion.finish == "length":
        raise ErrandryError(
            "reply_truncated", f"The model reached its output limit in {subject}. Ask for less, or raise that limit."
        )
    if completion.finish == "content_filter":
        raise ErrandryError("content_filtered", f"The provider's content filter stopped {subject}. Reword the request.")
    if not completion.text.strip():
        raise ErrandryError("empty_reply", f"The model wrote nothing for {subject}. Retry, or reword the prompt.")
    return completion.text.strip()
