"""The ways to get one tagged reply out of a model."""

from importlib import import_module

from errandry.calls import Model, Strategy
from errandry.situation import Ending, Output, Situation


async def answer(situation: Situation, strategy: Strategy, model: Model, output: Output) -> Ending:
    """Writes this turn's reply to `output`. A task that has a tree walks it, whatever the model's strategy."""
    # Loaded on first use: a deployment pays only for the strategies that it runs.
    module = import_module(f"{__name__}.{'tree' if situation.task.tree else strategy}")
    ending: Ending = await module.answer(situation, model, output)
    return ending
