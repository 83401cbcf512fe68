"""The ways to get one tagged reply out of a model."""

from dataclasses import replace
from functools import partial

from errandry.conversation.calls import Model, Strategy
from errandry.conversation.context import Ending, Output, TurnContext
from errandry.conversation.scope import scoped
from errandry.replies.tags.writing import TagWriter
from errandry.tasks.footers import without_footer


async def answer(context: TurnContext, strategy: Strategy, model: Model, output: Output) -> Ending:
    """Writes this turn's reply to `output`. A task that has a tree walks it, whatever the model's strategy."""
    if context.other_draft and (context.task.tree or strategy == "guided"):
        from errandry.strategies.assistant.handover import with_handed_draft

        context = await with_handed_draft(context, model)
    if context.assistant:
        context = scoped(context)
    if (draft := context.draft) and context.task.footer:
        context = replace(context, draft=replace(draft, text=without_footer(context.task.footer, draft.text)))
    if isinstance(context.task.footer, dict) and (language := context.user.language or context.language):
        # The reply's language chooses the footer, and a strategy may write only one that has changed.
        TagWriter(output.write).language(language)
    if context.excerpts:
        from errandry.strategies.documents import turn

        return await turn.answer(context, model, output, partial(_write, context, strategy, model))
    return await _write(context, strategy, model, output)


async def _write(context: TurnContext, strategy: Strategy, model: Model, output: Output) -> Ending:
    # Imported on first use, so that a deployment loads only the strategies that it runs.
    if context.task == context.assistant:
        from errandry.strategies.assistant import reply

        return await reply.answer(context, model, output)
    if context.task.tree:
        from errandry.strategies import tree

        return await tree.answer(context, model, output)
    if strategy == "guided":
        from errandry.strategies import guided

        return await guided.answer(context, model, output)
    from errandry.strategies import single

    return await single.answer(context, model, output)
