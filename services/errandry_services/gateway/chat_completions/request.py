"""A request's body, and which of its parameters a task can honour."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StrictBool, field_validator

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import did_you_mean, quoted
from errandry_services.gateway.bodies import Identifier, Metadata

MAX_MESSAGES = 5000

_TUNING = (
    "temperature top_p top_k min_p typical_p seed frequency_penalty presence_penalty repeat_penalty repetition_penalty "
    "max_tokens max_completion_tokens reasoning_effort verbosity prediction"
)
_HOSTING = "store service_tier prompt_cache_key prompt_cache_options prompt_cache_retention"
_OFFERS = "tools functions parallel_tool_calls"
IGNORED = frozenset(f"{_TUNING} {_HOSTING} {_OFFERS}".split())
"""The operator tunes the model, a draft that is cut short is of no use, and any model may leave its tools unused."""

_OWN_TOOLS = "A task calls only its own tools, so send `auto` or `none`."
_ONLY_TEXT = "A task answers in text."
_LIMITED: dict[str, tuple[tuple[Any, ...], str]] = {
    "n": ((1,), "A turn has one reply. Send the request again for another."),
    "stop": (("", []), "A reply is checked as a whole, and cannot be cut."),
    "logprobs": ((False,), "A reply may come from several model calls."),
    "top_logprobs": ((0,), "A reply may come from several model calls."),
    "logit_bias": (({},), "The operator chooses the model, and so its tokens."),
    "tool_choice": (("auto", "none"), _OWN_TOOLS),
    "function_call": (("auto", "none"), _OWN_TOOLS),
    "modalities": ((["text"], []), _ONLY_TEXT),
    "audio": ((), _ONLY_TEXT),
    "web_search_options": ((), "A task searches only with its own tools."),
    "moderation": ((), "Errandry runs no moderation model."),
}
"""The values that ask for nothing, and why any other is refused."""


class BadParameter(ErrandryError):
    def __init__(self, code: str, parameter: str, detail: str) -> None:
        super().__init__(code, detail)
        self.parameter = parameter


class TextPart(BaseModel):
    type: Literal["text"]
    text: str


class RefusalPart(BaseModel):
    type: Literal["refusal"]
    refusal: str


class ImageUrl(BaseModel):
    url: str = Field(description="A `data:` URL.")


class ImagePart(BaseModel):
    type: Literal["image_url"]
    image_url: ImageUrl | str


class InputAudio(BaseModel):
    data: str
    format: str = Field(max_length=20)


class AudioPart(BaseModel):
    type: Literal["input_audio"]
    input_audio: InputAudio


class InputFile(BaseModel):
    file_data: str | None = Field(None, description="In base64, or a `data:` URL.")
    file_id: str | None = Field(None, description="The id from POST /v1/files.")
    filename: str | None = None


class FilePart(BaseModel):
    type: Literal["file"]
    file: InputFile


Part = Annotated[TextPart | RefusalPart | ImagePart | AudioPart | FilePart, Field(discriminator="type")]


class ChatMessage(BaseModel):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: list[Part] | None = Field(None, description="A text, or a list of parts.")
    refusal: str | None = None

    @field_validator("content", mode="before", json_schema_input_type=str | list[Part] | None)
    @classmethod
    def _as_parts(cls, content: Any) -> Any:
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def text(self) -> str:
        texts = [part.text for part in self.content or () if isinstance(part, TextPart)]
        refusals = [part.refusal for part in self.content or () if isinstance(part, RefusalPart)]
        return "\n".join(filter(None, [*texts, *refusals, self.refusal]))


class NamedSchema(BaseModel):
    definition: dict[str, Any] = Field({}, alias="schema")


class ResponseFormat(BaseModel):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: NamedSchema | None = None


class StreamOptions(BaseModel):
    include_usage: StrictBool | None = None


class CompletionRequest(BaseModel):
    """OpenAI's other parameters are ignored where that is harmless, and otherwise refused."""

    model_config = ConfigDict(extra="allow")

    model: Identifier = Field(description="A task's name.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=MAX_MESSAGES)
    stream: StrictBool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = Field(None, max_length=255, description="Your id for the end user.")
    safety_identifier: str | None = Field(None, max_length=255, description="The same.")
    metadata: Metadata | None = Field(
        None, description="`conversation_id` names the conversation. The rest is the message's `metadata`."
    )
    response_format: ResponseFormat | None = Field(None, description="In JSON, the reply is the draft's `data`.")

    @property
    def data_schema(self) -> dict[str, Any] | None:
        """The schema that the reply must meet. None if it is to be text."""
        if not (wanted := self.response_format) or wanted.type == "text":
            return None
        return wanted.json_schema.definition if wanted.json_schema else {}

    @property
    def message_metadata(self) -> dict[str, Any]:
        return {name: value for name, value in (self.metadata or {}).items() if name != "conversation_id"}

    def check_parameters(self) -> None:
        for name, value in (self.model_extra or {}).items():
            if value is None or name in IGNORED:
                continue
            if name not in _LIMITED:
                known = [*type(self).model_fields, *IGNORED, *_LIMITED]
                detail = f"There is no parameter {quoted(name)}.{did_you_mean(name, known) or ' Leave it out.'}"
                raise BadParameter("unsupported_parameter", name[:255], detail)
            harmless, why = _LIMITED[name]
            if value not in harmless:
                raise BadParameter("unsupported_parameter", name, f"`{name}` cannot be honoured. {why} Leave it out.")
