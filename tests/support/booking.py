"""The task that the tests of clients talk to."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from tests.support.recorder import Answer, Recorder
from tests.support.scripts import trigger


@dataclass(frozen=True)
class Booking:
    """A task on the shared stack, with a tool that a worker runs and one that the caller does."""

    task: str
    tool: str
    caller_tool: str
    recorder: Recorder

    def calls(self, note: str) -> list[dict]:
        return [request.json for request in self.recorder.requests if request.json.get("note") == note]


@contextmanager
def booking_task(stack) -> Iterator[Booking]:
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
        yield Booking(task, tool, caller_tool, recorder)
