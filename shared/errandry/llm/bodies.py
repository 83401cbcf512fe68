"""A request, written out for one server."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from errandry.conversation.calls import Request
from errandry.formats import jsontext
from errandry.llm.constraints import constraint_fields
from errandry.llm.dialects import LENGTH_FIELDS, Dialect
from errandry.llm.markers import Markers
from errandry.llm.native_calls import tools_field
from errandry.llm.providers import provider_of
from errandry.llm.roles import alternate_roles, chat_messages
from errandry.replies.reasoning import CLOSE, OPEN
from errandry.settings.models import ModelProfile

if TYPE_CHECKING:
    from errandry.llm.prompter import Prompter

MAX_STOPS = 4

_MARKERS = Markers()


@dataclass(frozen=True, slots=True)
class RequestBody:
    """`optional` are the parts that a `Dialect` may change. `thinking` says that the reply begins inside reasoning."""

    path: str
    fields: dict[str, Any]
    max_tokens: int
    optional: set[str]
    thinking: bool

    def encoded(self) -> bytes:
        return jsontext.dumps(self.fields)

    def shown(self) -> dict[str, Any]:
        """The prompt, for the record of a call. An image can be megabytes long, and is left out."""
        if "prompt" in self.fields:
            return {"prompt": self.fields["prompt"]}
        return {"messages": [_without_images(message) for message in self.fields["messages"]]}


def compose(
    request: Request, max_tokens: int, profile: ModelProfile, dialect: Dialect, prompter: "Prompter | None"
) -> RequestBody:
    constraint = constraint_fields(profile, request) if dialect.constrained else {}
    if constraint.keys() & dialect.left_out:
        constraint = {}
    fields: dict[str, Any] = {"model": profile.model, "stream": True, "stream_options": {"include_usage": True}}
    max_tokens = min(max_tokens, dialect.most_tokens or max_tokens)
    # Some servers refuse a request that has both, so the operator's own takes the place of this one.
    if not profile.extra_body.keys() & LENGTH_FIELDS:
        fields |= dict.fromkeys([name for name in LENGTH_FIELDS if name not in dialect.left_out][:1], max_tokens)
    stop = list(request.stop)
    # A constraint applies from the first token, so under one the model could never close its reasoning.
    if prompter:
        prompt = prompter.prompt(request.messages)
        opened = prompt.rstrip().endswith(OPEN)
        fields["prompt"] = f"{prompt}\n{CLOSE}\n\n" if opened and constraint else prompt
        stop = [*stop[: MAX_STOPS - 1], *prompter.stop]
        if profile.server == "vllm":
            fields["add_special_tokens"] = False
    else:
        opened = profile.opens_think
        messages = request.messages if dialect.roles == "all" else alternate_roles(request.messages, dialect.roles)
        fields["messages"] = chat_messages(messages, _MARKERS.escape if provider_of(profile).owner else str)
        if request.tools and profile.native_tools:
            fields["tools"] = tools_field(request.tools)
            for message in fields["messages"]:
                message |= provider_of(profile).with_tools if message["role"] == "assistant" else {}
    if (temperature := profile.temperature if request.temperature is None else request.temperature) is not None:
        fields["temperature"] = temperature
    if stop:
        fields["stop"] = stop[:MAX_STOPS]
    for name in dialect.left_out:
        fields.pop(name, None)
    path = "/completions" if prompter else "/chat/completions"
    optional = fields.keys() - profile.extra_body.keys()
    optional |= {part for part, present in (("constraint", constraint), ("roles", not prompter)) if present}
    return RequestBody(path, fields | profile.extra_body | constraint, max_tokens, optional, opened and not constraint)


def _without_images(message: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(message["content"], list):
        return message
    elided = {"type": "image_url", "image_url": {"url": "(left out)"}}
    return message | {"content": [elided if "image_url" in part else part for part in message["content"]]}
