"""Files on their way in and out. None is ever held whole."""

import re
import unicodedata
from collections import deque
from collections.abc import AsyncIterator
from mimetypes import guess_type
from urllib.parse import quote

from fastapi import Request
from fastapi.responses import StreamingResponse
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import ClientDisconnect

from errandry.errors import ErrandryError
from errandry.formats.jsontext import Json
from errandry.settings.limits import Limits
from errandry.store import files

UNKNOWN_TYPE = "application/octet-stream"

_MAX_NAME_CHARS = 255
_FORM_BYTES = 65_536
"""What a form may hold beside its file."""
_MEDIA_TYPE = re.compile(r"[a-z0-9][\w.+-]{0,99}/[a-z0-9][\w.+-]{0,126}", re.ASCII)
_INERT = re.compile(r"image/(png|jpeg|gif|webp|avif)|audio/[a-z0-9-]+|application/pdf|text/(plain|csv|markdown)")
_SENT_BY_DEFAULT = (UNKNOWN_TYPE, "application/x-www-form-urlencoded")
_HOW = "Send multipart/form-data with one field named `file`, as with curl -F file=@report.pdf."


def file_name(given: str) -> str:
    """The last part of a path, without characters that would break a line or reverse it."""
    letters = (each for each in re.split(r"[/\\]", given)[-1] if is_plain(each))
    return "".join(letters).strip()[-_MAX_NAME_CHARS:] or "file"


def is_plain(character: str) -> bool:
    is_joiner = character in "\u200c\u200d"  # Persian and emoji need them.
    return is_joiner or unicodedata.category(character) not in ("Cc", "Cf", "Cs", "Zl", "Zp")


def media_type_of(declared: str | None, name: str) -> str:
    """Until the files worker has seen what the file really is."""
    declared = (declared or "").partition(";")[0].strip().lower()
    if _MEDIA_TYPE.fullmatch(declared) and declared not in _SENT_BY_DEFAULT:
        return declared
    return guess_type(f"./{name}")[0] or UNKNOWN_TYPE


async def body_of(request: Request, limits: Limits) -> AsyncIterator[bytes]:
    """Refuses a body that is too large for a file, and before it is sent if its length says so."""
    room = limits.file_bytes + _FORM_BYTES
    if int(request.headers.get("content-length", 0)) > room:
        raise files.too_large(limits)
    try:
        async for data in request.stream():
            if (room := room - len(data)) < 0:
                raise files.too_large(limits)
            yield data
    except ClientDisconnect:
        raise ErrandryError("invalid_request", "The body was cut off. Send it again.") from None


class FormFile:
    """The field `file` of a multipart body. `open` reads up to its content. Other fields are skipped."""

    def __init__(self, request: Request, limits: Limits) -> None:
        kind, options = parse_options_header(request.headers.get("content-type"))
        if kind.lower() != b"multipart/form-data" or not 0 < len(options.get(b"boundary", b"")) <= 200:
            raise ErrandryError("invalid_request", f"The body is not a form. {_HOW}")
        self.name = self.media_type = ""
        self._body = body_of(request, limits)
        self._pieces: deque[bytes] = deque()
        self._headers: list[list[bytes]] = []
        self._in_file = self._has_ended = False
        self._parts = 0
        self._parser = MultipartParser(
            options[b"boundary"],
            {
                "on_part_begin": self._headers.clear,
                "on_header_begin": lambda: self._headers.append([b"", b""]),
                "on_header_field": lambda data, start, end: self._add_to_header(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._add_to_header(1, data[start:end]),
                "on_headers_finished": self._begin_part,
                "on_part_data": self._take,
                "on_end": self._end,
            },
        )

    async def open(self) -> None:
        while not self.name:
            if not await self._feed():
                raise ErrandryError("invalid_request", f"The form has no field `file`. {_HOW}")

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while self._pieces or await self._feed():
            while self._pieces:
                yield self._pieces.popleft()
        if not self._has_ended:
            raise ErrandryError("invalid_request", "The form was cut off. Send it again.")

    async def _feed(self) -> bool:
        if (data := await anext(self._body, None)) is None:
            return False
        try:
            self._parser.write(data)
        except FormParserError:
            raise ErrandryError("invalid_request", f"The form is malformed. {_HOW}") from None
        return True

    def _add_to_header(self, place: int, data: bytes) -> None:
        self._headers[-1][place] += data

    def _begin_part(self) -> None:
        headers = {name.lower(): value for name, value in self._headers}
        options = parse_options_header(headers.get(b"content-disposition"))[1]
        self._in_file, self._parts = options.get(b"name") == b"file", self._parts + 1
        if (self._in_file and self.name) or self._parts > 10:
            raise ErrandryError("invalid_request", f"The form has several files, or too many fields. {_HOW}")
        if self._in_file:
            # Browsers and curl escape a quotation mark, but not a percent sign.
            self.name = file_name(options.get(b"filename", b"").decode(errors="replace").replace("%22", '"'))
            self.media_type = media_type_of(headers.get(b"content-type", b"").decode(errors="replace"), self.name)

    def _take(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._pieces.append(data[start:end])

    def _end(self) -> None:
        self._has_ended = True


def download(content: AsyncIterator[bytes], file: Json) -> StreamingResponse:
    """A browser saves it, and runs none of it: not as a page, a script or a style."""
    headers = {
        "Content-Type": file["media_type"] if _INERT.fullmatch(file["media_type"]) else UNKNOWN_TYPE,
        "Content-Length": str(file["size"]),
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(file_name(file['name']), safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
    }
    return StreamingResponse(content, headers=headers)


BYTES = {"schema": {"type": "string", "format": "binary"}}
CONTENT_RESPONSES: dict[int | str, Json] = {200: {"content": {"*/*": BYTES}}}
