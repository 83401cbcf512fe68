from collections.abc import Iterator
from dataclasses import dataclass

import pytest

from tests.support.recorder import Answer, Recorder
from tests.support.scripts import trigger


@dataclass(frozen=True)
class Errand:
    """A task on the shared stack, with a tool that a worker runs and one that the caller does."""

    task: str
    tool: str
    caller_tool: str
    recorder: Recorder

    def calls(self, note: str) -> list[dict]:
        return [request.json for request in self.recorder.requests if request.json.get("note") == note]


@pytest.fixture(scope="session")
def errand(stack) -> Iterator[Errand]:
    parameters = {"type": "object", "properties": {"note": {"type": "string"}, "seats": {"type": "integer"}}}
    with Recorder() as recorder:
        tool = stack.add_tool(url=recorder.on("/book", Answer("Table 12")), parameters=parameters)
        caller_tool = stack.add_tool(kind="caller", parameters=parameters)
        form = [{"input_name": "notes", "type": "text_area", "description_for_system": "Notes"}]
        task = stack.add_task(
            greeting="What shall I book?",
            tools=[{"tool_name": name, "usage_description": "Book it"} for name in (tool, caller_tool)],
            task_displayed_data=[{"language_code": "en", "name_for_user": trigger(), "json_input": form}],
            actions=[{"name": "recap", "task": "meeting_recap"}],
        )
        yield Errand(task, tool, caller_tool, recorder)
