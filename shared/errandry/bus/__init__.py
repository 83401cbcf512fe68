"""All use of Redis. Nothing here is the truth: whatever is lost, Postgres or the writer can give again."""

from errandry.bus.bus import Bus

__all__ = ["Bus"]
