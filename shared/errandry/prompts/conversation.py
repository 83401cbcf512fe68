"""Puts one turn's messages together, within the model's budget."""

from dataclasses import replace

from errandry import history
from errandry.calls import Message
from errandry.prompts.blocks import system_prompt
from errandry.prompts.variables import variables
from errandry.situation import Repair, Situation
from errandry.tasks.forms import split_inputs

# The markers around the system prompt, the greeting and a repair, and the words that introduce a pinned draft.
_FRAME_TOKENS = 96
_BAD_REPLY_SHARE = 8


def task_prompt(situation: Situation, prompt_tokens: int) -> list[Message]:
    """The system prompt, the greeting, a window of whole exchanges and, after a bad reply, the request to repair it.

    Raises ErrandryError: `prompt_too_long` if the last exchange does not fit, `invalid_prompt` if a block fails.
    """
    task, draft = situation.task, situation.draft
    inputs, images = split_inputs(task, situation.inputs)
    values = variables(situation, inputs)
    system = system_prompt(task.prompt_blocks, values)
    greeting = [Message("assistant", task.greeting)] if task.greeting else []
    repair = _repair(situation.repair, prompt_tokens // _BAD_REPLY_SHARE) if situation.repair else []
    current = history.tagged_draft(draft) if draft else ""

    fixed = [system, current, *(message.content for message in (*greeting, *repair))]
    spare = prompt_tokens - sum(map(history.count_tokens, fixed)) - history.IMAGE_TOKENS * len(images) - _FRAME_TOKENS
    entries = history.window(situation.history, task.max_history_entries, spare)

    # In the turn that wrote it, the draft leaves the system prompt unchanged, and shows the format by example.
    if draft and not any(entry.draft_version == draft.version for entry in entries if entry.role == "assistant"):
        system = system_prompt(task.prompt_blocks, {**values, "pinned_draft": current})
    talk = _with_images(history.messages(entries, draft), images)
    return [Message("system", system), *greeting, *talk, *repair]


def _with_images(talk: list[Message], images: list[str]) -> list[Message]:
    """Endpoints take images from the user alone. The form came before every message, so the first one has them."""
    first = next((index for index, message in enumerate(talk) if message.role == "user"), None)
    if first is None:
        return [Message("user", history.START, images=images), *talk]
    if images:
        talk[first] = replace(talk[first], images=images)
    return talk


def _repair(repair: Repair, tokens: int) -> list[Message]:
    request = (
        f"(From the program, not the user.) Your last reply could not be used. {repair.problem}\n"
        "Write the whole reply again, in the reply format and in the user's language. Do not mention this message."
    )
    return [Message("assistant", history.clip(repair.reply.strip(), tokens) or "…"), Message("user", request)]
