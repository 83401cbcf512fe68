"""The llm worker: claims a turn, has a strategy write the reply, and stores that reply whole."""

from errandry_workers.llm.turns import serve

__all__ = ["serve"]
