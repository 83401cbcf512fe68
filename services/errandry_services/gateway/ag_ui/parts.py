"""A message's content parts, as text and attachments. Nothing is decoded or fetched here."""

from typing import Any

from ag_ui import core as ag

from errandry.errors import ErrandryError
from errandry.formats.diagnostics import quoted
from errandry.formats.jsontext import Json
from errandry_services.gateway.operations.attachments import is_data_url, sent_file

PROVIDER = "errandry"

_CURE = (
    'Send its bytes as a source of type "data", or upload it with POST /v1/files and give its id as one of type "file".'
)


def text_of(message: ag.UserMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    return "\n".join(part.text for part in message.content if isinstance(part, ag.TextPart))


def files_of(message: ag.UserMessage) -> list[Json]:
    """Each has the fields of a `NewAttachment`, and is still to be validated."""
    parts = () if isinstance(message.content, str) else message.content
    return [_file(part) for part in parts if not isinstance(part, ag.TextPart)]


def with_current_parts(run: Any) -> Any:
    """Rewrites the `binary` parts of front ends from before AG-UI 1.0, which `RunAgentInput` would refuse."""
    messages = run.get("messages") if isinstance(run, dict) else None
    for message in messages if isinstance(messages, list) else ():
        if isinstance(message, dict) and isinstance(parts := message.get("content"), list):
            message["content"] = [
                _from_binary(part) if isinstance(part, dict) and part.get("type") == "binary" else part
                for part in parts
            ]
    return run


def _file(part: ag.ImagePart | ag.AudioPart | ag.VideoPart | ag.DocumentPart) -> Json:
    source, media_type = part.source, part.source.mime_type
    if isinstance(source, ag.FileSource):
        if source.provider not in (None, PROVIDER):
            detail = f"A message has a file that is kept by {quoted(source.provider)}, and cannot be read here. {_CURE}"
            raise ErrandryError("invalid_request", detail)
        return {"file_id": source.value}
    if isinstance(source, ag.UrlSource) and not is_data_url(source.value):
        raise ErrandryError("invalid_request", f"A message gives a file by a URL, and Errandry fetches none. {_CURE}")
    return sent_file(part.type, source.value, media_type, _name(part.metadata))


def _name(metadata: Any) -> str | None:
    """The protocol has no field for it. Its own client puts it in `metadata.filename`."""
    name = (metadata.get("filename") or metadata.get("name")) if isinstance(metadata, dict) else None
    return name if isinstance(name, str) else None


def _from_binary(part: Json) -> Json:
    media_type = part.get("mimeType", part.get("mime_type"))
    kind = str(media_type).partition("/")[0]
    field = next((name for name in ("data", "url", "id") if part.get(name)), "data")
    return {
        "type": kind if kind in ("image", "audio", "video") else "document",
        "source": {"type": "file" if field == "id" else field, "value": part.get(field), "mimeType": media_type},
        "metadata": {"filename": part.get("filename")},
    }
