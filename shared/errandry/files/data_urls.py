"""The images of a form, which are data URLs and not stored files."""

import asyncio
import base64
import binascii
import hashlib
from collections import OrderedDict

from errandry.errors import ErrandryError
from errandry.files.conversion import FileLimits, convert
from errandry.runtime.scratch import scratch_folder

_KEPT_CHARACTERS = 32_000_000
_LIMITS = FileLimits(seconds=30)


class PreparedImages:
    """Keeps the latest ones, since every turn of a conversation sends its form's images again."""

    def __init__(self) -> None:
        self._kept: OrderedDict[bytes, str] = OrderedDict()

    async def prepare(self, url: str, converting: asyncio.Lock) -> str:
        """The image scaled down and without its metadata. Raises as `convert` does."""
        key = hashlib.sha256(url.encode()).digest()
        if key not in self._kept:
            async with converting:
                self._kept[key] = self._kept.get(key) or await _converted(url)
        self._kept.move_to_end(key)
        while len(self._kept) > 1 and sum(map(len, self._kept.values())) > _KEPT_CHARACTERS:
            self._kept.popitem(last=False)
        return self._kept[key]


async def _converted(url: str) -> str:
    damaged = ErrandryError("file_damaged", "The data URL holds no image.")
    with scratch_folder() as folder:
        try:
            (folder / "image").write_bytes(base64.b64decode(url.partition(",")[2] + "=="))
        except binascii.Error:
            raise damaged from None
        if not (image := (await convert(folder / "image", "image", _LIMITS)).image):
            raise damaged
    return image
