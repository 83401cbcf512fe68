"""Conversations in which the scripted model proposes tool calls."""

import uuid
from collections.abc import Sequence
from typing import Any

from tests.support.api import Api, Json
from tests.support.scripts import draft, trigger
from tests.support.stack import Stack

DRAFT = draft("Done", "It is done.")


class ToolConversation:
    """A conversation on a new task that has these tools, or on an existing `task`."""

    def __init__(self, stack: Stack, tools: Sequence[str], *, task: str = "", api: Api | None = None, **fields: Any):
        self._model, self._api = stack.model, api or stack
        if not task:
            task = f"errand_{uuid.uuid4().hex}"
            named = [{"tool_name": tool, "usage_description": "Use it"} for tool in tools]
            document = {"name_for_system": task, "definition_for_system": "An errand", "final_instruction": "Do it"}
            self._api.post("/v1/tasks", document | {"tools": named})
        self.id = self._api.conversation(task, **fields)

    def say(self, *replies: str) -> Json:
        """Sends a message that the model answers with `replies` in turn, and gives the first turn."""
        text = trigger()
        self._rule = self._model.on(text, *replies)
        return self._api.say(self.id, text)

    def propose(self, *replies: str) -> Json:
        turn = self.say(*replies)
        assert turn["outcome"] == "approval", turn
        return turn["approval"]

    def after(self, approval: Json) -> Json:
        """The turn that follows a decided approval, once it has ended."""
        return self._api.wait_turn(approval["next_turn_id"])

    def run(self, call: str) -> Json:
        """Proposes and approves a call, waits for the draft that follows, and gives the approval."""
        approval = self._api.decide(self.propose(call, DRAFT)["id"])
        assert self.after(approval)["outcome"] == "draft"
        return self._api.get(f"/v1/approvals/{approval['id']}")

    @property
    def last_prompt(self) -> str:
        return self._rule.requests[-1].text
