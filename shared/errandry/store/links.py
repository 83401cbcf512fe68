"""Consent links. A link is an approval's id and a signature of it, so it is made on reading and never stored."""

import base64
import hmac
import re
from dataclasses import dataclass, field
from uuid import UUID

from errandry.errors import ErrandryError
from errandry.settings import Settings
from errandry.store.database import Database

PATH = "/c/"

_ID_BYTES = 16
_SIGNATURE_BYTES = 14
# Base32 has no punctuation, at which a phone or a chat client might end the link.
_CODE = re.compile("[a-z2-7]{48}")
_LINK_END = re.compile(f"{PATH}{_CODE.pattern}\\b")


def without_links(text: str) -> str:
    """For a text that may quote a link, which must be neither stored nor shown to a model."""
    return _LINK_END.sub(PATH, text)


@dataclass(frozen=True, slots=True)
class Links:
    base: str | None
    secret: bytes = field(repr=False)

    def url(self, approval_id: str) -> str | None:
        """None if the gateway's address is not known."""
        return self.base and f"{self.base}{PATH}{self._code(UUID(approval_id))}"

    def approval_id(self, code: str) -> str | None:
        """The approval that a link's last part names, or None if this deployment did not sign it."""
        if not _CODE.fullmatch(code):
            return None
        named = UUID(bytes=base64.b32decode(code, casefold=True)[:_ID_BYTES])
        return str(named) if hmac.compare_digest(code, self._code(named)) else None

    def _code(self, approval_id: UUID) -> str:
        signature = hmac.digest(self.secret, approval_id.bytes, "sha256")[:_SIGNATURE_BYTES]
        return base64.b32encode(approval_id.bytes + signature).decode().lower()


async def load_links(db: Database, settings: Settings) -> Links:
    secret = await db.value("SELECT to_json(encode(secret, 'hex')) FROM link_key")
    if secret is None:
        raise ErrandryError("schema_outdated", "The table link_key is empty. Run: INSERT INTO link_key DEFAULT VALUES")
    base = settings.public_url or settings.url
    return Links(base.rstrip("/") if base else None, bytes.fromhex(secret))
