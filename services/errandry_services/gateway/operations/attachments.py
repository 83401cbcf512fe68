"""A message's attachments, as the store takes them."""

import base64
import mimetypes
import uuid
from collections.abc import Sequence
from urllib.parse import unquote_to_bytes

from errandry.formats.jsontext import Json
from errandry.settings.limits import Limits
from errandry.store import conversions, files
from errandry.store.pages import is_id
from errandry_services.gateway.bodies import NewAttachment
from errandry_services.gateway.callers import Caller
from errandry_services.gateway.uploads import file_name, media_type_of

_MISSING = {"code": "file_missing", "detail": "The imported conversation did not hold this file. Send it again."}


def is_data_url(text: str) -> bool:
    return text[:5].lower() == "data:" and "," in text


def sent_file(kind: str, data: str, media_type: str | None = None, name: str | None = None) -> Json:
    """The fields of a `NewAttachment`, for a content part of another protocol. `data` is base64 or a data URL."""
    if is_data_url(data):
        header, _, data = data[5:].partition(",")
        media_type = media_type or header.partition(";")[0]
        if not header.lower().endswith(";base64"):
            data = base64.b64encode(unquote_to_bytes(data)).decode()
    extension = mimetypes.guess_extension((media_type or "").partition(";")[0]) or ""
    return {"name": name or kind + extension, "media_type": media_type, "data": data}


def attachment_fields(caller: Caller, attachments: Sequence[NewAttachment]) -> Json:
    """What `take_files` reads of a message."""
    limits = caller.gateway.settings.limits
    rows = [
        {"file_id": each.file_id} if each.data is None else _inline(each.name, each.media_type, each.data, limits)
        for each in attachments
    ]
    return {"attachments": rows, "by_token": caller.principal.is_token, "file_limits": files.quotas(limits)}


def with_imported_files(history: Json, limits: Limits) -> Json:
    """`history` is what `transcripts.history_rows` gives."""
    new_ids: dict[str, str] = {}

    def row(file: Json) -> Json:
        """A file that several messages have stays one file."""
        if file["id"] in new_ids:
            return {"file_id": new_ids[file["id"]]}
        return _imported(file, limits) | {
            "id": new_ids.setdefault(file["id"], str(uuid.uuid4())) if file["id"] else None
        }

    for message in history["messages"]:
        message["attachments"] = list(map(row, message["attachments"]))
    return history | {"file_limits": files.quotas(limits)}


def _imported(file: Json, limits: Limits) -> Json:
    row = _inline(file["name"], file["media_type"], file["data"] or "", limits) | {"transcript": file["transcript"]}
    if file["data"] is not None:
        return row
    return row | {"data": None, "file_id": file["id"] if is_id(file["id"] or "") else None, "error": _MISSING}


def _inline(name: str | None, media_type: str | None, data: str, limits: Limits) -> Json:
    """A file that is too large is listed as failed, so that the rest of its message is still answered."""
    name = file_name(name or "")
    is_too_large = len(data.rstrip("=")) * 3 // 4 > limits.file_bytes
    content = {"error": conversions.failure(files.too_large(limits))} if is_too_large else {"data": data}
    return {"name": name, "media_type": media_type_of(media_type, name)} | content
