"""The strategy for small models: code takes the branches, and the model reads, chooses and writes."""

from errandry.strategies.guided.turn import answer

__all__ = ["answer"]
