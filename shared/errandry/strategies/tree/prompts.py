"""What the model is sent for each kind of node, within its prompt budget."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import orjson

from errandry.calls import Message, ToolCall
from errandry.errors import ErrandryError
from errandry.history import clip, count_tokens, fate
from errandry.languages import detect, name_of
from errandry.situation import Entry, Situation, ToolSpec
from errandry.strategies.tree.walk import Walk
from errandry.tasks.forms import split_inputs
from errandry.tasks.parts import translated
from errandry.trees import choices
from errandry.trees.model import ChoiceNode, MessageNode, QuestionNode, ReviewNode, ToolNode, Tree
from errandry.trees.templates import fill, literal

Values = Mapping[str, str]

_MESSAGE_TOKENS = 6
_SHORTEST_VALUE_TOKENS = 48
# The space keeps this key out of every template's reach.
_KNOWLEDGE = "company knowledge"
_EDITOR = (
    "You edit texts. Make the change that is asked for and keep the rest as it is, in the same language unless the "
    "change says otherwise. Reply with the whole new text and nothing else."
)


class Prompts:
    """The prompts of one turn. A node continues a chat that holds the walk so far, unless it stands alone."""

    def __init__(self, situation: Situation, tree: Tree, walk: Walk, tokens: int) -> None:
        self._situation, self._tree, self._walk, self._tokens = situation, tree, walk, tokens
        self.language = situation.language or situation.user.language or detect(walk.message)
        texts, self._images = split_inputs(situation.task, situation.inputs)
        self._inputs = {name: _text(value) for name, value in texts.items()}

    @cached_property
    def _given(self) -> dict[str, str]:
        user, now = self._situation.user, self._situation.local_now
        return {
            "user_name": user.name or "",
            "today": now.date().isoformat(),
            _KNOWLEDGE: user.company_knowledge or "",
            **self._inputs,
        }

    def values(self) -> dict[str, str]:
        """What each `{name}` stands for now."""
        message = {"message": self._walk.message} if self._walk.message else {}
        return self._given | message | self._walk.answers()

    def answer(self, template: str, alone: bool = False, **extra: str) -> list[Message]:
        def pinned(values: Values) -> list[Message]:
            opening = [Message("user", values["message"])] if self._walk.message and not alone else []
            return [Message("system", self._system(values, alone)), *opening, Message("user", fill(template, values))]

        *head, prompt = self._fitted(pinned, self.values() | extra)
        if alone:
            return [*head, prompt]
        earlier = self._earlier(self._tokens - _size([*head, prompt]))
        return [*head, *earlier, replace(prompt, images=self._images)]

    def choice(self, node: ChoiceNode, **extra: str) -> list[Message]:
        template = f"{node.prompt}\n\n{literal(choices.instruction(node.choices))}"
        if (about := node.about) is None:
            return self.answer(template)
        examples = [
            message
            for example in node.examples
            for message in (Message("user", example.text), Message("assistant", choices.stated(example.answer)))
        ]
        return self._fitted(
            lambda values: [
                Message("system", fill(template, values)),
                *examples,
                Message("user", fill(about, values).strip() or "(nothing)"),
            ],
            self.values() | extra,
        )

    def arguments(self, spec: ToolSpec, schema: Mapping[str, Any], given: Mapping[str, Any]) -> list[Message]:
        prompt = (
            f"Write the arguments for the tool {spec.name} ({spec.description}), from what the user has said. "
            f"Reply with one JSON object only, which fits this schema:\n{_text(schema)}"
        )
        return self.answer(literal(prompt) + "\nWhat is known so far: {_known}", _known=_text(given))

    def revision(self, text: str, remark: str) -> list[Message]:
        # The text is never cut to fit, since what was cut would be missing from the next version.
        def messages(values: Values) -> list[Message]:
            return [
                Message("system", f"{self._situation.persona}\n{_EDITOR}"),
                Message("user", f"Text:\n{text}\n\nRewrite the text with this change: {values['remark']}"),
            ]

        return self._fitted(messages, {"remark": remark})

    def explanation(self, text: str, remark: str) -> list[Message]:
        template = "You wrote this text.\n\n{_written}\n\nAnswer this question about it briefly: {_remark}"
        return self.answer(template, _written=text, _remark=remark)

    def _system(self, values: Values, alone: bool) -> str:
        situation = self._situation
        labels = {field.input_name: field.description_for_system for field in situation.task.form(self.language)}
        lines = [situation.persona]
        if not alone:
            lines += [
                f"The task: {situation.task.definition_for_system}",
                f"Today is {self._given['today']}.",
                values["user_name"] and f"The user's name: {values['user_name']}",
                values[_KNOWLEDGE] and f"About the user's company: {values[_KNOWLEDGE]}",
                *(f"{labels.get(name) or name}: {values[name]}" for name in self._inputs),
                "The work is done in steps. Do only the step that is asked of you.",
            ]
        if self.language:
            lines.append(f"Write in {name_of(self.language)}.")
        return "\n".join(filter(None, lines))

    def _fitted(self, build: Callable[[Values], list[Message]], values: Values) -> list[Message]:
        """Cuts the middle out of the longest values until the messages fit."""
        messages, share = build(values), self._tokens * 4 // 3
        while _size(messages) > self._tokens:
            if (share := share * 3 // 4) < _SHORTEST_VALUE_TOKENS:
                raise ErrandryError(
                    "prompt_too_long",
                    f"This step's prompt does not fit the model's {self._tokens:,} prompt tokens. "
                    "Shorten the text, or raise the model's context_tokens if it can take more.",
                )
            messages = build({name: clip(value, share) for name, value in values.items()})
        return messages

    def _earlier(self, tokens: int) -> list[Message]:
        """The latest steps that fit. The very latest is cut to fit, because a prompt mostly speaks of it."""
        kept: list[Message] = []
        for place in reversed(range(len(self._walk.path))):
            exchange = self._exchange(place)
            if exchange and not kept and _size(exchange) > tokens:
                share = max(tokens // len(exchange) - _MESSAGE_TOKENS, _SHORTEST_VALUE_TOKENS)
                exchange = [replace(message, content=clip(message.content, share)) for message in exchange]
            if (tokens := tokens - _size(exchange)) < 0:
                break
            kept[:0] = exchange
        return kept

    def _exchange(self, place: int) -> list[Message]:
        """A step of the path as chat. Its prompt is filled again, as it was then, so that it need not be stored."""
        *before, step = self._walk.path[: place + 1]
        values = self._given | {"message": self._walk.message} | {earlier.node: earlier.answer for earlier in before}
        match node := self._tree.nodes[step.node]:
            case QuestionNode():
                return [
                    Message("assistant", fill(translated(node.text, self.language), values)),
                    Message("user", step.answer),
                ]
            case ToolNode():
                call = ToolCall("", node.tool, {})
                return [Message("user", fate(Entry("tool", step.answer, call=call, status=step.status)))]
            case MessageNode() | ReviewNode():
                return []
            case _:
                prompt = [Message("user", fill(node.prompt, values))] if node.prompt else []
                return [*prompt, Message("assistant", step.answer)]


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, default=dict).decode()


def _size(messages: Sequence[Message]) -> int:
    return sum(count_tokens(message.content) + _MESSAGE_TOKENS for message in messages)
