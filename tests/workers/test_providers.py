"""A whole conversation with each provider, under that provider's rules in the scripted server."""

from contextlib import ExitStack
from typing import get_args

import pytest

from errandry.settings.models import Server
from errandry.testing import FunctionCall, Reasoning, Reply, ScriptedModel
from tests.support.scripts import draft, proposal, question
from tests.support.waiting import wait_until

PROVIDERS = [name for name in get_args(Server) if name != "generic"]
SELF_HOSTED = ("vllm", "sglang", "llama.cpp", "ollama")
# On loopback, `server` stands for a hosted provider's host name. Without it, as behind a proxy, only refusals tell.
CASES = [(name, way) for name in PROVIDERS for way in ("tags", "native")]
CASES += [(name, "unknown") for name in PROVIDERS if name not in SELF_HOSTED]


def profile(model, provider, way):
    fields = [f'base_url = "{model.url}"', 'model = "scripted"', 'api_key = "the-key"']
    if provider not in SELF_HOSTED and way != "unknown":
        fields.append(f'server = "{provider}"')
    if way == "native":
        fields.append("native_tools = true")
        if provider in ("openai", "azure"):
            fields.append('extra_body = { reasoning_effort = "none" }')
    return f'models."{provider}-{way}" = {{ {", ".join(fields)} }}'


@pytest.fixture(scope="module")
def deployed(new_stack):
    with ExitStack() as held:
        models = {
            # A self-hosted window is often smaller than the default reply.
            (name, way): held.enter_context(
                ScriptedModel(provider=name, api_key="the-key", context_tokens=4000 if name in SELF_HOSTED else None)
            )
            for name, way in CASES
        }
        config = "\n".join(profile(model, *case) for case, model in models.items())
        stack = held.enter_context(new_stack(config=config))
        seats = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
        stack.add_tool(name="book", kind="caller", parameters=seats, tenants=["*"])
        yield stack, models


@pytest.mark.parametrize(("provider", "way"), CASES)
def test_question_proposal_result_draft_and_edit(deployed, provider, way):
    stack, model = deployed[0], deployed[1][provider, way]
    call = Reply("Shall I?", FunctionCall("book", {"seats": 2})) if way == "native" else proposal("book", seats=2)
    model.on("A table, please", Reply(Reasoning("<draft>No</draft>"), question("For how many?")))
    model.on("For two", call)
    model.on("Table 12", draft("Booked", "You have table twelve."))
    model.on("Shorter", draft("Booked", "Table twelve."))
    task = {
        "name_for_system": f"table_{CASES.index((provider, way))}",
        "definition_for_system": "A booking",
        "final_instruction": "Confirm it",
        "greeting": "Welcome!",
        "model": f"{provider}-{way}",
        "tools": [{"tool_name": "book", "usage_description": "To book"}],
    }
    stack.post("/v1/tasks", task)
    conversation = stack.conversation(task["name_for_system"])

    asked = stack.say(conversation, "A table, please")
    assert (asked["error"], asked["outcome"], asked["message"]) == (None, "question", "For how many?")
    approval = stack.say(conversation, "For two")["approval"]
    assert (approval["tool"], approval["arguments"], approval["explanation"]) == ("book", {"seats": 2}, "Shall I?")
    follow_up = stack.decide(approval["id"])["next_turn_id"]
    wait_until(lambda: stack.get(f"/v1/approvals/{approval['id']}")["status"] == "running")
    stack.post(f"/v1/approvals/{approval['id']}/result", {"status": "succeeded", "result": "Table 12"})
    assert stack.wait_turn(follow_up)["draft"]["text"] == "You have table twelve."
    edited = stack.say(conversation, "Shorter")
    assert (edited["draft"]["version"], edited["draft"]["text"]) == (2, "Table twelve.")

    assert model.count == 4
    assert len(model.refused) <= (2 if way == "unknown" else 0), [each.message for each in model.refused]
    last = model.requests[-1]
    assert all(said in last.text for said in ("Welcome!", "For two", "Table 12", "You have table twelve."))
    assert last.messages[0]["role"] == "system" and ("tools" in last.body) == (way == "native")
    assert edited["usage"]["input_tokens"] == len(last.text) // 4 + 1, "as the provider reported it"
