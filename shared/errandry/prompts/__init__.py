"""The task prompt: one template, whose named blocks a task may replace, followed by the conversation."""

from errandry.prompts.blocks import block_faults
from errandry.prompts.conversation import task_prompt

__all__ = ["block_faults", "task_prompt"]
