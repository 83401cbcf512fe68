"""The model's choices about tools: which one comes next, and which of its parameters take the draft."""

from collections.abc import Mapping, Sequence

from errandry.conversation.calls import Model
from errandry.conversation.context import CurrentDraft, ToolSpec, TurnContext
from errandry.conversation.tokens import clip
from errandry.strategies.guided.memory import Memory
from errandry.strategies.reading.asking import ask_json, ask_option, short_prompt
from errandry.strategies.templating import render
from errandry.tasks.facts import Fact

_NONE = "no_tool"
_TEXT_TOKENS = 300


async def next_tool(model: Model, context: TurnContext, memory: Memory) -> ToolSpec | None:
    """The tool to use before the draft is written."""
    unused = [tool for tool in context.tools if tool.name not in memory.calls]
    return await _choose(model, context, "tool_before", unused, memory.written_notes(), list(memory.calls))


async def requested_tool(model: Model, context: TurnContext, message: str) -> ToolSpec | None:
    """The tool that a message about the draft asks for."""
    return await _choose(model, context, "tool_after", context.tools, message, [])


async def _choose(
    model: Model, context: TurnContext, template: str, tools: Sequence[ToolSpec], said: str, done: Sequence[str]
) -> ToolSpec | None:
    if not tools:
        return None
    usages = {tool.tool_name: tool.usage_description for tool in context.task.tools}

    def question(tokens: int) -> str:
        tokens = min(tokens, _TEXT_TOKENS)
        options = [(tool.name, clip(usages.get(tool.name) or tool.description, tokens)) for tool in tools]
        return render(template, "user", options, clip(said, tokens), clip(context.task.final_instruction, tokens), done)

    prompt = short_prompt(model, template, question)
    name = await ask_option(model, prompt, "tool", [*(tool.name for tool in tools), _NONE])
    return next((tool for tool in tools if tool.name == name), None)


async def draft_arguments(
    model: Model, tool: ToolSpec, parameters: Mapping[str, Fact], draft: CurrentDraft
) -> dict[str, str]:
    """The draft's text and title, under the names of the `parameters` that take them."""
    open_ended = {key: fact for key, fact in parameters.items() if fact.type == "text" and not fact.choices}
    open_ended = {key: fact for key, fact in open_ended.items() if not fact.tag and "format" not in fact.schema}
    if not open_ended:
        return {}

    def question(tokens: int) -> str:
        listed = [(key, clip(fact.description, tokens)) for key, fact in open_ended.items()]
        return render("draft_parameters", "user", tool.name, clip(tool.description, tokens), listed)

    choice = {"enum": [*open_ended, None]}
    prompt = short_prompt(model, "draft_parameters", question)
    named = await ask_json(model, prompt, {"text": choice, "title": choice}, 64)
    text, title = (str(named.get(part)) for part in ("text", "title"))
    if text not in open_ended:
        return {}
    return ({title: draft.title} if title in open_ended and draft.title else {}) | {text: draft.text}
