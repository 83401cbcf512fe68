"""What a client carries from one request to the next, signed so that no gateway has to remember it."""

import base64
import hmac
import re
from dataclasses import dataclass
from typing import NamedTuple
from uuid import UUID

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.jsontext import Json
from errandry.store import conversations
from errandry_services.gateway.callers import Caller

_ID_BYTES, _NUMBER_BYTES, _SIGNATURE_BYTES = 16, 4, 15
_CODE = re.compile("[a-z2-7]{56}")


class Handle(NamedTuple):
    conversation_id: str
    exchange: int
    """That of the message which was answered. It tells a call's repeat from a later call with the same words."""


@dataclass(frozen=True, slots=True)
class Client:
    """What is signed for one tenant, user and purpose is valid for no other, and is never a consent link."""

    caller: Caller
    user_id: str | None

    def handle(self, tool: str, handle: Handle) -> str:
        return self.sign(["handle", tool], *handle)

    def read_handle(self, tool: str, code: object) -> Handle:
        if found := self.verify(["handle", tool], code):
            return Handle(*found)
        raise unknown_handle()

    async def origin(self, conversation_id: str) -> Json:
        """What `conversations.origin` gives. Refuses if the backend has given the conversation to another user."""
        found = await conversations.origin(self.caller.gateway.db, self.caller.tenant, conversation_id)
        if found["user_id"] != self.user_id:
            raise unknown_handle()
        return found

    def sign(self, purpose: object, subject: str, number: int) -> str:
        content = UUID(subject).bytes + number.to_bytes(_NUMBER_BYTES)
        signed = jsontext.dumps(["mcp", purpose, self.caller.tenant, self.user_id, subject, number], sort_keys=True)
        signature = hmac.digest(self.caller.gateway.links.secret, signed, "sha256")[:_SIGNATURE_BYTES]
        return base64.b32encode(content + signature).decode().lower()

    def verify(self, purpose: object, code: object) -> tuple[str, int] | None:
        """The id and the number that were signed, or None."""
        if not (isinstance(code, str) and _CODE.fullmatch(code)):
            return None
        content = base64.b32decode(code, casefold=True)[:-_SIGNATURE_BYTES]
        found = str(UUID(bytes=content[:_ID_BYTES])), int.from_bytes(content[_ID_BYTES:])
        return found if hmac.compare_digest(code, self.sign(purpose, *found)) else None


def unknown_handle() -> ErrandryError:
    fix = "Copy it exactly from this tool's last result, or leave it out to start a new conversation."
    return ErrandryError("unknown_handle", f"This tool did not give this `handle` to this user. {fix}")
