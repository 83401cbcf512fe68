"""Embeddings from an OpenAI-compatible `/embeddings` route."""

from collections.abc import Sequence

import msgspec

from errandry.conversation.calls import ModelError
from errandry.llm.sdk import CallFailed, Sdk
from errandry.settings.models import EmbeddingModel

TEXTS_PER_CALL = 32
"""Text Embeddings Inference takes no more by default. A small batch also lets other turns' calls in between."""
_SAFE_CHARACTERS = 250
_MAY_BE_TOO_LONG = (400, 413, 422, 500)
"""llama.cpp answers 500 to a text with more tokens than its batch."""


class _Item(msgspec.Struct):
    embedding: list[float]
    index: int = 0  # Gemini leaves it out of the first item.


class _Answer(msgspec.Struct):
    data: list[_Item]


class Embedder:
    def __init__(self, profile: EmbeddingModel) -> None:
        self._profile, self._sdk = profile, Sdk(profile)

    async def close(self) -> None:
        await self._sdk.close()

    async def __call__(self, texts: Sequence[str]) -> list[list[float]]:
        """Raises `ModelError`."""
        found: list[list[float]] = []
        for start in range(0, len(texts), TEXTS_PER_CALL):
            found += await self._call(texts[start : start + TEXTS_PER_CALL])
        if len(found) != len(texts) or len({len(each) for each in found}) > 1 or not all(found):
            raise self._failure("did not give one embedding of one size for each text")
        return found

    async def _call(self, texts: Sequence[str]) -> list[list[float]]:
        fields = {"model": self._profile.model, "input": texts}
        try:
            body = await self._sdk.call("/embeddings", fields, self._profile.timeout_s)
            items = msgspec.json.decode(body, type=_Answer).data
        except CallFailed as failed:
            is_long = max(map(len, texts)) > _SAFE_CHARACTERS
            if not (is_long and failed.refusal and failed.refusal.status in _MAY_BE_TOO_LONG):
                raise self._failure(failed.cause) from None
            # Each is sent alone, and then the beginning of one that is too long stands for it.
            shorter = texts if len(texts) > 1 else [texts[0][:_SAFE_CHARACTERS]]
            return [embedding for text in shorter for embedding in await self._call([text])]
        except msgspec.MsgspecError:
            raise self._failure("answered with something else than embeddings") from None
        return [item.embedding for item in sorted(items, key=lambda item: item.index)]

    def _failure(self, cause: str) -> ModelError:
        detail = f"The embedding model at {self._profile.address} {cause}. Check [embeddings] in errandry.toml."
        return ModelError("unavailable", "embeddings_failed", detail)
