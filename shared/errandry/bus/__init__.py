"""All use of Redis. It is never the source of truth: anything lost is restored from Postgres or by its writer."""

from errandry.bus.bus import Bus

__all__ = ["Bus"]
