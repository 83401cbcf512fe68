"""The checkpoints of one claim. Once the state is large, each sends only the blocks of it that have changed."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any

from errandry.formats import jsontext
from errandry.store.database import Database

_BLOCK_CHARS = 1000
_MOST_WHOLE_BYTES = 4000

Retry = Callable[[Callable[[], Awaitable[Any]]], Awaitable[Any]]


class Checkpoints:
    def __init__(
        self, db: Database, turn_id: str, claim: int, lease_s: float, retry: Retry = lambda step: step()
    ) -> None:
        """`retry` runs a statement, and may repeat it."""
        self._change = partial(db.change, "checkpoint_turn", turn=turn_id, claim=claim, lease_s=lease_s)
        self._retry = retry
        self._count = 0
        self._stored: dict[tuple[str, int], str] = {}
        self._one_at_a_time = asyncio.Lock()

    async def save(self, state: Mapping[str, Any] | None, events: Sequence[Mapping[str, Any]]) -> bool:
        """Returns False if the claim is lost. With no `state`, the stored one stays."""
        async with self._one_at_a_time:
            self._count += 1
            save = partial(self._change, number=self._count, events=[dict(event) for event in events])
            if state is None or not (self._stored or len(jsontext.dumps(state)) > _MOST_WHOLE_BYTES):
                return bool(await self._retry(partial(save, state=None if state is None else dict(state))))
            blocks = _split(state)
            changed = [key for key in self._stored | blocks if self._stored.get(key) != blocks.get(key)]
            sent = [
                {"field": field, "number": number, "text": blocks.get((field, number))} for field, number in changed
            ]
            self._stored |= dict.fromkeys(changed, "")  # If this is cancelled, the next checkpoint sends them again.
            is_saved = await self._retry(partial(save, state=None, blocks=sent))
            self._stored = blocks
            return bool(is_saved)


def _split(state: Mapping[str, Any]) -> dict[tuple[str, int], str]:
    """A field that grows or shrinks at its end keeps all its other blocks."""
    texts = {field: jsontext.dumps(value).decode() for field, value in state.items()}
    return {
        (field, number): text[start : start + _BLOCK_CHARS]
        for field, text in texts.items()
        for number, start in enumerate(range(0, len(text), _BLOCK_CHARS))
    }
