"""Puts one turn's messages together, within the model's budget."""

from collections.abc import Sequence
from dataclasses import replace

from errandry.conversation import history, labels
from errandry.conversation.calls import Model, NativeCall, NativeTool, PromptMessage
from errandry.conversation.clock import sent_times
from errandry.conversation.context import Entry, Excerpt, Repair, TurnContext
from errandry.conversation.inbox import Inbox, unanswered
from errandry.conversation.scope import whole_thread
from errandry.conversation.summaries import SUMMARY_SHARE
from errandry.conversation.tokens import IMAGE_TOKENS, clip, count_tokens, tool_tokens
from errandry.formats import jsontext
from errandry.prompts.blocks import system_prompt
from errandry.replies.tags.writing import TagWriter
from errandry.strategies.background import summary
from errandry.strategies.excerpt_messages import message_of, size_of, within
from errandry.strategies.reading.asking import size
from errandry.strategies.single.messages import messages, tagged_draft
from errandry.strategies.variables import variables
from errandry.tasks.forms import split_inputs

# The markers around the system prompt, the greeting and a repair, and the words that introduce a pinned draft.
_FRAME_TOKENS = 96
_BAD_REPLY_SHARE = 8
_FACT_TOKENS = 100
_KNOWLEDGE = (
    "Take what you say about the company only from the passages. If the user asks what they do not answer, say that "
    "the documents do not say. An answer to a question may be plain text with no tags."
)
_NO_KNOWLEDGE = (
    "No passage of the company's documents fits this message. If the user asks about the company, say in plain text "
    "that the documents do not say."
)
_FROM_PROGRAM = "(From the program, not the user.)"


def task_prompt(
    context: TurnContext, prompt_tokens: int, native_tools: Sequence[NativeTool] = (), unmade: Sequence[NativeCall] = ()
) -> list[PromptMessage]:
    """The system prompt, the greeting, a window of whole exchanges and, after a bad reply, the request to repair it.

    `native_tools` are sent beside the prompt. `unmade` are calls of an earlier reply that will not be proposed.
    Raises ErrandryError: `prompt_too_long` if the last exchange does not fit, `invalid_prompt` if a block fails.
    """
    task, draft, thread = context.task, context.draft, whole_thread(context)
    inputs, images = split_inputs(task, context.inputs)
    values = variables(context, inputs, native_tools=bool(native_tools))
    prompt_tokens -= tool_tokens(native_tools)
    system = system_prompt(task.prompt_blocks, values)
    greeting = [PromptMessage("assistant", task.greeting)] if task.greeting else []
    repair = _repair(context.repair, prompt_tokens // _BAD_REPLY_SHARE, bool(context.tools)) if context.repair else []
    current = tagged_draft(draft) if draft else ""
    reminder = _reminder(unmade, prompt_tokens // _BAD_REPLY_SHARE) if unmade else ""
    ending = labels.plain(_known_facts(context)) + _duties(context, prompt_tokens // _BAD_REPLY_SHARE)
    earlier, timed = summary(context, prompt_tokens // SUMMARY_SHARE), sent_times(context, thread)
    staff_tools = {tool.name for tool in context.tools if tool.awaits_staff}

    # All that the prompt may hold beside the history, with the legend that the whole history would need.
    head = [
        PromptMessage("system", system + current + reminder + ending + history.OMITTED),
        *greeting,
        *earlier,
        *repair,
    ]
    fixed = labels.with_labels([*head, *messages(thread, draft, times=timed)])[: len(head)]
    spare = prompt_tokens - sum(count_tokens(message.content) for message in fixed) - _FRAME_TOKENS
    spare -= IMAGE_TOKENS * len(images) + history.TIME_TOKENS * bool(timed)
    excerpts = _excerpts(context, spare)
    spare -= size_of(excerpts) + labels.LEGEND_TOKENS * bool(excerpts)
    entries = history.window(context.history, task.max_history_entries, spare, timed)
    entries = history.with_others(entries, context.others, task.max_history_entries, spare, timed)

    # Shown in the turn that wrote it, the draft keeps the system prompt stable and is an example of the format.
    if draft and not any(entry.draft_version == draft.version for entry in entries if entry.role == "assistant"):
        system = system_prompt(task.prompt_blocks, {**values, "pinned_draft": current})
    is_cut = bool(entries) and entries[0].exchange > 1
    system += f"\n\n{history.OMITTED}" if is_cut else ""
    files = _by_exchange(excerpts, entries)
    talk = _with_images(messages(entries, draft, staff_tools, sent_times(context, entries), files), images)
    opening = [PromptMessage("system", system + reminder), *greeting, *(earlier if is_cut else ()), *files.get(0, ())]
    prompt = labels.with_labels([*opening, *talk, *repair])
    # After the last message, they can change from turn to turn with no miss in the prefix cache.
    last = -1 - len(repair)
    prompt[last] = replace(prompt[last], content=prompt[last].content + ending)
    return prompt


def prompt_size(context: TurnContext, model: Model) -> int:
    tools = [NativeTool(tool.name, tool.description, tool.parameters) for tool in context.tools if model.native_tools]
    prompt = task_prompt(context, model.prompt_tokens, tools)
    images = sum(len(message.images) for message in prompt)
    return size(prompt) + tool_tokens(tools) + IMAGE_TOKENS * images + 2 * _FRAME_TOKENS


def _excerpts(context: TurnContext, tokens: int) -> list[Excerpt]:
    """They were chosen to fit, but a repair takes room too."""
    if not context.excerpts:
        return []
    due = sum(count_tokens(entry.text) + _FRAME_TOKENS for entry in unanswered(context.history))
    return within(context.excerpts, tokens - due - labels.LEGEND_TOKENS)


def _by_exchange(excerpts: Sequence[Excerpt], entries: Sequence[Entry]) -> dict[int, list[PromptMessage]]:
    """A whole file stays with its message, and so in the prefix cache. What changes goes with the latest message.

    Those whose message is not among `entries` are under 0.
    """
    begun = [0, *(entry.exchange for entry in entries if entry.role in ("user", "event", "agent"))]
    files: dict[int, list[PromptMessage]] = {}
    for each in reversed(excerpts):
        exchange = begun[-1] if each.exchange is None or each.remark == "parts" else each.exchange
        files.setdefault(exchange if exchange in begun else 0, []).append(message_of(each))
    return files


def _duties(context: TurnContext, tokens: int) -> str:
    """What the reply must do, where the last message does not show it."""
    inbox, lines = Inbox.of(context), []
    if context.task.knowledge and inbox.said:
        lines.append(_KNOWLEDGE if any(each.source for each in context.excerpts) else _NO_KNOWLEDGE)
    if inbox.news:
        lines.append("Tell the user the backend's news, or do what it says. Plain text with no tags is enough.")
    if untold := [entry.call.name for entry in inbox.outcomes if entry.call and entry is not context.history[-1]]:
        lines.append(f"The user has not been told the outcome of {', '.join(untold)}. Tell them in this reply.")
    if inbox.open_calls:
        lines.append("These calls are not done yet. Do not propose them again. You may answer in plain text.")
        lines += [f"- {call.name} {jsontext.spaced(call.arguments)}" for call in inbox.open_calls]
    return "\n\n" + labels.framed(labels.PROGRAM, clip("\n".join(lines), tokens)) if lines else ""


def _with_images(talk: list[PromptMessage], images: list[str]) -> list[PromptMessage]:
    """Attaches the form's images to the first user message, since endpoints accept images only in user messages."""
    first = next((index for index, message in enumerate(talk) if message.role == "user"), None)
    if first is None:
        return [PromptMessage("user", history.START, images=images), *talk]
    if images:
        talk[first] = replace(talk[first], images=[*images, *talk[first].images])
    return talk


def _known_facts(context: TurnContext) -> str:
    """A long text is left out: cut short, it would be copied back so."""
    facts = {name: value for name, value in context.facts.items() if count_tokens(str(value)) <= _FACT_TOKENS}
    if not (facts and context.task.is_typed):
        return ""
    parts = [f"\n\n{_FROM_PROGRAM} Known before this message: "]
    TagWriter(parts.append).facts(facts)
    return "".join(parts).rstrip()


def _reminder(unmade: Sequence[NativeCall], tokens: int) -> str:
    calls = clip("\n".join(f"- {call.name} {call.arguments}" for call in unmade), tokens)
    return (
        "\n\nThese calls of yours were never proposed, and did not run. If one is still wanted, propose it again "
        f"or tell the user that it is left undone.\n{calls}"
    )


def _repair(repair: Repair, tokens: int, has_tools: bool) -> list[PromptMessage]:
    values = "If a value that the user gave does not fit a tool, do not alter it: propose no call, and ask the user.\n"
    request = (
        f"{_FROM_PROGRAM} Your last reply could not be used. {repair.problem}\n"
        f"{values if has_tools else ''}"
        "Write the whole reply again, in the reply format and in the user's language. Do not mention this message."
    )
    return [
        PromptMessage("assistant", clip(repair.reply.strip(), tokens) or "…"),
        PromptMessage("user", request),
    ]
