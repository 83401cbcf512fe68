"""The base class for sources of tools."""

import asyncio
from collections.abc import Coroutine, Sequence
from typing import Any

from errandry.tools.call import Tool


class Supplier:
    """Loads its tools in the background, so that a slow file or server delays no other."""

    def __init__(self) -> None:
        self.tools: Sequence[Tool] = ()
        self.problems: Sequence[str] = ()
        self.loading: asyncio.Task[object] | None = None

    def begin(self, loading: Coroutine[Any, Any, object]) -> None:
        self.loading = asyncio.create_task(loading)

    @property
    def busy(self) -> bool:
        return self.loading is not None and not self.loading.done()

    async def loaded(self, seconds: float | None = None) -> None:
        if self.loading is not None and self.busy:
            await asyncio.wait([self.loading], timeout=seconds)

    async def close(self) -> None:
        if self.loading is not None:
            self.loading.cancel()
            await self.loaded()
