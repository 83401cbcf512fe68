"""A request, written out for one server."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import orjson

from errandry.calls import Request
from errandry.llm.dialects import SELF_HOSTED, Dialect, constraint_fields
from errandry.llm.markers import Markers
from errandry.llm.reasoning import CLOSE, OPEN
from errandry.llm.roles import by_turns, chat_messages
from errandry.settings.models import ModelProfile

if TYPE_CHECKING:
    from errandry.llm.prompter import Prompter

MAX_STOPS = 4

_MARKERS = Markers()


@dataclass(frozen=True, slots=True)
class Body:
    """`thinking` says that the reply will begin inside a block of reasoning."""

    path: str
    fields: dict[str, Any]
    constrained: bool
    thinking: bool

    def encoded(self) -> bytes:
        return orjson.dumps(self.fields, default=dict)

    def shown(self) -> dict[str, Any]:
        """The prompt, for the record of a call. An image can be megabytes long, and is left out."""
        if "prompt" in self.fields:
            return {"prompt": self.fields["prompt"]}
        return {"messages": [_without_images(message) for message in self.fields["messages"]]}


def compose(
    request: Request, max_tokens: int, profile: ModelProfile, dialect: Dialect, prompter: "Prompter | None"
) -> Body:
    constraint = constraint_fields(profile, request) if dialect.constrained else {}
    fields: dict[str, Any] = {"model": profile.model, "stream": True, "stream_options": {"include_usage": True}}
    fields[dialect.length_field] = max_tokens
    stop = list(request.stop)
    # A constraint binds from the first token, so under one the model could never close its reasoning.
    if prompter:
        prompt = prompter.prompt(request.messages)
        opened = prompt.rstrip().endswith(OPEN)
        fields["prompt"] = f"{prompt}\n{CLOSE}\n\n" if opened and constraint else prompt
        stop = [*stop[: MAX_STOPS - 1], *prompter.stop]
        if profile.server == "vllm":
            fields["add_special_tokens"] = False
    else:
        opened = profile.opens_think
        messages = request.messages if dialect.roles == "all" else by_turns(request.messages, dialect.roles)
        fields["messages"] = chat_messages(messages, _MARKERS.defused if profile.server in SELF_HOSTED else str)
    if (temperature := profile.temperature if request.temperature is None else request.temperature) is not None:
        fields["temperature"] = temperature
    if stop:
        fields["stop"] = stop[:MAX_STOPS]
    for name in dialect.left_out:
        fields.pop(name, None)
    path = "/completions" if prompter else "/chat/completions"
    return Body(path, fields | profile.extra_body | constraint, bool(constraint), opened and not constraint)


def _without_images(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(message["content"], list):
        return message
    elided = {"type": "image_url", "image_url": {"url": "(left out)"}}
    return message | {"content": [elided if "image_url" in part else part for part in message["content"]]}
