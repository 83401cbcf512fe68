"""What the model is sent for each kind of node, within its prompt budget."""

from collections.abc import Callable, Container, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from errandry.conversation.call_results import describe_result, edit_note
from errandry.conversation.calls import PromptMessage, ToolCall
from errandry.conversation.clock import prompt_time, sent_day, with_zone_warning
from errandry.conversation.context import Entry, ToolSpec, TurnContext
from errandry.conversation.history import OMITTED
from errandry.conversation.labels import LEGEND_TOKENS, Labelled, with_labels, written
from errandry.conversation.tokens import clip
from errandry.errors import ErrandryError
from errandry.formats.languages import name_of
from errandry.strategies.background import background
from errandry.strategies.excerpt_messages import documents
from errandry.strategies.reading.asking import size
from errandry.strategies.reading.language import user_language
from errandry.strategies.tree import choices, results
from errandry.strategies.tree.edits import as_text
from errandry.strategies.tree.variables import Variables
from errandry.strategies.tree.walk import Walk, WalkStep
from errandry.strategies.variables import own_instructions
from errandry.tasks.forms import split_inputs
from errandry.tasks.parts import translated
from errandry.tasks.templates import fill, literal
from errandry.tasks.trees.model import ChoiceNode, DraftNode, PromptNode, QuestionNode, ToolNode, Tree

Values = Mapping[str, str]

_MESSAGE_TOKENS = 8
_SHORTEST_VALUE_TOKENS = 48
# These keys contain a space, so no template can refer to them.
_KNOWLEDGE, _OPENING, _EDITS = "company knowledge", "opening message", "approvers' edits"
_OMITTED = PromptMessage("user", OMITTED)
_EDITOR = (
    "You edit texts. Make the change that is asked for and keep the rest as it is, in the same language unless the "
    "change says otherwise. Reply with the whole new text and nothing else."
)


class Prompts:
    """The prompts of one turn. A node's prompt follows the walk so far as a chat, unless the node is `alone`."""

    def __init__(self, context: TurnContext, tree: Tree, walk: Walk, tokens: int, typed: Container[str]) -> None:
        self._context, self._tree, self._walk, self._tokens, self._typed = context, tree, walk, tokens, typed
        self.language = user_language(context)
        self._latest: Variables | None = None
        self._filled: dict[int, str] = {}
        """Each step's prompt, kept until an answer is revised, since filling it replays the path."""
        self._rules = own_instructions(context)
        texts, self._images = split_inputs(context.task, context.inputs)
        self._inputs = {name: as_text(value) for name, value in texts.items()}

    @cached_property
    def _given(self) -> dict[str, str]:
        user, now = self._context.user, prompt_time(self._context)
        return {
            "user_name": user.name or "",
            "today": now.date().isoformat(),
            _KNOWLEDGE: user.company_knowledge or "",
            **self._inputs,
        }

    def values(self) -> dict[str, str]:
        """The current value of each template variable."""
        return self.variables().texts()

    def variables(self, steps: int | None = None) -> Variables:
        """As they were after so many steps, or by default as they are now."""
        if steps is None and self._latest and self._latest.catch_up(self._walk.path):
            return self._latest
        given = self._given | {"message": self._walk.message or self._inputs.get("message", "")}
        variables = Variables(self._tree, given, self._typed, self._walk.path[:steps])
        if steps is None:
            self._latest, self._filled = variables, {}
        return variables

    def said(self) -> dict[str, str]:
        """The variables that hold the user's own words."""
        asked = (name for name, node in self._tree.nodes.items() if isinstance(node, QuestionNode))
        names = {"message", *self._inputs, *asked}
        return {name: value for name, value in self.values().items() if name in names}

    def derived_answers(self) -> str:
        """The answers of prompts and tools, from which the model may also take an argument."""
        steps = (step for step in self._walk.path if isinstance(self._tree.nodes[step.node], PromptNode | ToolNode))
        return "\n".join(step.answer for step in steps if not step.status)

    def answer(self, template: str, alone: bool = False, **extra: str) -> list[PromptMessage]:
        return self._chat(template, alone, "" if alone else self._rules, extra)

    def result(self, node: PromptNode, schema: Mapping[str, Any]) -> list[PromptMessage]:
        return self.answer(f"{node.prompt}\n\n{literal(results.instruction(schema))}", node.alone)

    def draft(self, template: str, alone: bool) -> list[PromptMessage]:
        task = self._context.task
        wanted = [self._rules, task.document.get("final_instruction"), task.output_format_instruction_draft]
        return self._chat(template, alone, "" if alone else "\n".join(filter(None, wanted)), {})

    def _chat(self, template: str, alone: bool, rules: str, extra: dict[str, str]) -> list[PromptMessage]:
        def pinned(values: Values) -> list[PromptMessage]:
            opening = [self._said("message", values[_OPENING])] if self._walk.message and not alone else []
            return [
                PromptMessage("system", self._system(values, alone, rules)),
                *opening,
                PromptMessage("user", fill(template, values)),
            ]

        values = self.values() | {_OPENING: self._walk.message, _EDITS: self._edits()} | extra
        if alone:
            return self._fitted(pinned, values)

        def whole(spare: int) -> list[PromptMessage]:
            system, *opening, prompt = self._fitted(pinned, values, spare + size([_OMITTED]) * bool(self._walk.path))
            room = self._tokens - spare - _size([system, *opening, prompt])
            told = documents(self._context.excerpts, room * 2 // 3)
            told = background(self._context, (room - _size(told)) // 2) + told
            earlier = self._earlier(room - _size(told))
            return with_labels([system, *told, *opening, *earlier, replace(prompt, images=self._images)])

        return messages if size(messages := whole(0)) <= self._tokens else whole(LEGEND_TOKENS)

    def _said(self, name: str, text: str) -> PromptMessage:
        day = sent_day(self._context, self._walk.sent_at.get(name))
        return Labelled("user", text, sent=day) if day else PromptMessage("user", text)

    def choice(self, node: ChoiceNode) -> list[PromptMessage]:
        template = f"{node.prompt}\n\n{literal(choices.instruction(node.choices))}"
        if (about := node.about) is None:
            return self.answer(template)
        examples = [
            message
            for example in node.examples
            for message in (
                PromptMessage("user", example.text),
                PromptMessage("assistant", choices.stated(example.answer)),
            )
        ]
        return self._fitted(
            lambda values: [
                PromptMessage("system", fill(template, values)),
                *examples,
                PromptMessage("user", fill(about, values).strip() or "(nothing)"),
            ],
            self.values(),
        )

    def arguments(self, spec: ToolSpec, schema: Mapping[str, Any], given: Mapping[str, Any]) -> list[PromptMessage]:
        prompt = (
            f"Write the arguments for the tool {spec.name} ({spec.description}), from what the user has said. "
            "Keep each value as they gave it, and write null for one that they did not give. "
            f"Reply with one JSON object only, which fits this schema:\n{as_text(schema)}"
        )
        return self.answer(literal(prompt) + "\nWhat is known so far: {_known}", _known=as_text(given))

    def revision(self, text: str, feedback: str, schema: Mapping[str, Any] | None) -> list[PromptMessage]:
        # The text is never cut to fit, since what was cut would be missing from the next version.
        def messages(values: Values) -> list[PromptMessage]:
            rules = [
                self._context.persona,
                self._rules,
                _EDITOR,
                values[_EDITS],
                schema and results.instruction(schema),
            ]
            return [
                PromptMessage("system", "\n".join(rule for rule in rules if rule)),
                PromptMessage("user", f"Text:\n{text}\n\nRewrite the text with this change: {values['feedback']}"),
            ]

        return self._fitted(messages, {"feedback": feedback, _EDITS: self._edits()})

    def explanation(self, text: str, feedback: str) -> list[PromptMessage]:
        """The user writes this question, so the prompt has no result, answer or knowledge that they were not shown."""
        template = (
            "What the user told you:\n{_said}\n\nYou wrote this text.\n\n{_written}\n\n"
            "Answer this question about it briefly: {_feedback}"
        )
        answers = (step.answer for step in self._walk.path if isinstance(self._tree.nodes[step.node], QuestionNode))
        said = "\n".join(dict.fromkeys([self._walk.message, *answers])).strip()
        return self._chat(template, True, self._rules, {"_said": said, "_written": text, "_feedback": feedback})

    def _edits(self) -> str:
        return "\n".join(filter(None, map(self._edit, self._walk.path)))

    def _edit(self, step: WalkStep) -> str:
        node = self._tree.nodes[step.node]
        return (
            edit_note(node.tool, step.edit.proposed, step.edit.ran) if step.edit and isinstance(node, ToolNode) else ""
        )

    def _system(self, values: Values, alone: bool, rules: str) -> str:
        context = self._context
        labels = {field.input_name: field.description_for_system for field in context.task.form(self.language)}
        lines = [context.persona, rules]
        if not alone:
            lines += [
                f"The task: {context.task.definition_for_system}",
                f"Today is {with_zone_warning(self._given['today'], context)}.",
                values["user_name"] and f"The user's name: {values['user_name']}",
                values[_KNOWLEDGE] and f"About the user's company: {values[_KNOWLEDGE]}",
                *(f"{labels.get(name) or name}: {values[name]}" for name in self._inputs),
                values[_EDITS],
                "The work is done in steps. Do only the step that is asked of you.",
            ]
        if self.language:
            lines.append(f"Write in {name_of(self.language)}.")
        return "\n".join(filter(None, lines))

    def _fitted(
        self, build: Callable[[Values], list[PromptMessage]], values: Values, spare: int = 0
    ) -> list[PromptMessage]:
        """Cuts the middle out of the longest values until the messages fit."""
        messages, share = build(values), self._tokens * 4 // 3
        while _size(messages) + spare > self._tokens:
            if (share := share * 3 // 4) < _SHORTEST_VALUE_TOKENS:
                raise ErrandryError(
                    "prompt_too_long",
                    f"This step's prompt does not fit the model's {self._tokens:,} prompt tokens. "
                    "Shorten the text, or raise the model's context_tokens if it can take more.",
                )
            messages = build({name: clip(value, share) for name, value in values.items()})
        return messages

    def _earlier(self, tokens: int) -> list[PromptMessage]:
        """The latest steps that fit in `tokens`. The last step is clipped to fit, since prompts usually refer to it."""
        kept: list[list[PromptMessage]] = []
        tokens -= size([_OMITTED])
        for place in reversed(range(len(self._walk.path))):
            if not (exchange := self._exchange(place)):
                continue
            if not kept and size(exchange) > tokens:
                share = max(tokens // len(exchange) - _MESSAGE_TOKENS, _SHORTEST_VALUE_TOKENS)
                exchange = [replace(message, content=clip(message.content, share)) for message in exchange]
            if (tokens := tokens - _size(exchange)) < 0:
                kept.append([_OMITTED])
                break
            kept.append(exchange)
        return [message for exchange in reversed(kept) for message in exchange]

    def _exchange(self, place: int) -> list[PromptMessage]:
        """A step of the path as chat. Its prompt is filled again, as it was then, so that it need not be stored."""
        step = self._walk.path[place]

        def filled(template: str) -> str:
            if place not in self._filled:
                self._filled[place] = fill(template, self.variables(place).texts())
            return self._filled[place]

        match node := self._tree.nodes[step.node]:
            case QuestionNode():
                question = filled(translated(node.text, self.language))
                is_latest = all(later.node != step.node for later in self._walk.path[place + 1 :])
                return [PromptMessage("assistant", question), self._said(step.node if is_latest else "", step.answer)]
            case ToolNode():
                call = ToolCall("", node.tool, {})
                told = describe_result(Entry("tool", step.answer, call=call, status=step.status))
                return [PromptMessage("user", f"{self._edit(step)}\n{told}".strip())]
            case PromptNode() | ChoiceNode() | DraftNode():
                prompt = [PromptMessage("user", filled(node.prompt))] if node.prompt else []
                return [*prompt, PromptMessage("assistant", step.answer)]
            case _:
                return []


def _size(messages: list[PromptMessage]) -> int:
    return size([written(message) for message in messages])
