"""Proposals, their arguments, and what follows a decision."""

from dataclasses import replace
from decimal import Decimal

import pytest

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import ToolSpec, User
from tests.support.talks import FakeModel, Talk, make_task, make_tool

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
FACTS = {"restaurant": "Name of the restaurant", "day": "The date of the meal"}
RESERVE = make_tool("reserve", {"restaurant": TEXT, "day": TEXT, "seats": WHOLE}, {"terrace": {"type": "boolean"}})
REQUEST = "A table for two at Chez Lou on Friday"
BOOKING = {"restaurant": "Chez Lou", "day": "Friday", "seats": 2}
SEND = make_tool("send_email", {"to": TEXT | {"format": "email"}, "subject": TEXT, "body": TEXT})


def booking(tool=RESERVE):
    return Talk(make_task(FACTS, [tool]), FakeModel(), [tool])


async def proposed(tool=RESERVE):
    talk = booking(tool)
    reply = await talk.say(REQUEST, BOOKING)
    assert (reply.tool, reply.arguments) == ("reserve", BOOKING)
    return talk


async def test_a_required_argument_that_is_no_fact_is_asked_for():
    talk = booking()
    question = await talk.say("Chez Lou on Friday, on the terrace", BOOKING | {"seats": None, "terrace": True})
    assert question.message == "Could you tell me the following?\n- seats"
    assert (await talk.say("four", {"seats": 4})).arguments == BOOKING | {"seats": 4, "terrace": True}
    assert talk.context.facts == {"restaurant": "Chez Lou", "day": "Friday"}


async def test_a_tool_is_never_proposed_without_a_required_argument():
    talk = booking()
    await talk.say("Chez Lou on Friday", BOOKING)
    stuck = await talk.say("I don't know", {"intent": "skip"})
    assert stuck.outcome == "message" and "I cannot use reserve without this" in stuck.message
    assert (await talk.say("3", {"seats": 3})).arguments == BOOKING | {"seats": 3}


async def test_the_user_may_give_up_a_tool_that_lacks_an_argument():
    talk = booking()
    await talk.say("Chez Lou on Friday", BOOKING)
    await talk.say("I don't know", {"intent": "skip"})
    assert (await talk.say("Go on without it", {"intent": "skip"})).outcome == "draft"


async def test_a_result_and_the_approver_s_edit_go_into_the_draft_and_the_facts():
    talk = await proposed()
    assert (await talk.settle("succeeded", "Booked, code K7", day="Monday")).outcome == "draft"
    assert "Booked, code K7" in talk.model.prompt and "day is Monday, not Friday" in talk.model.prompt
    assert talk.context.facts["day"] == "Monday"


async def test_an_edit_is_taken_even_if_the_turn_after_the_call_failed():
    tool = make_tool("pay", {"claimAmount": {"type": "number"}})
    talk = Talk(make_task({"claim_amount": {}}, [tool]), FakeModel(), [tool])
    assert (await talk.say("I claim 200 euros", {"claim_amount": 200})).arguments == {"claimAmount": 200}
    talk.add("tool", "paid", call=ToolCall("call", "pay", {"claimAmount": 150}), status="succeeded")
    assert (await talk.say("Well")).outcome == "draft"
    assert talk.context.facts == {"claim_amount": 150}


@pytest.mark.parametrize(
    ("status", "result", "words"),
    [("denied", "", "was not run"), ("failed", "No table", "reserve failed."), ("unknown", "", "may or may not")],
)
async def test_a_call_that_did_not_succeed_is_reported_and_confirms_nothing(status, result, words):
    talk = await proposed()
    reply = await talk.settle(status, result)
    assert reply.outcome == "message" and words in reply.message and "No table" not in reply.message
    assert (await talk.say("Try again", {"intent": "accept"})).arguments == BOOKING


async def test_the_user_may_go_on_without_the_tool():
    talk = await proposed()
    await talk.settle("denied")
    assert (await talk.say("Go on without it", {"intent": "skip"})).outcome == "draft"
    assert "did not run" in talk.model.prompt


async def test_a_denial_s_reason_can_correct_the_call():
    talk = await proposed()
    assert (await talk.settle("denied", "we are six people", {"seats": 6})).arguments == BOOKING | {"seats": 6}


async def test_a_message_instead_of_a_decision_gets_a_new_proposal():
    talk = await proposed()
    assert (await talk.say("make that Thursday", {"day": "Thursday"})).arguments == BOOKING | {"day": "Thursday"}
    again = await talk.say("yes", {"intent": "accept"})
    assert again.tool == "reserve" and again.message.startswith("A message does not count as approval.")


async def test_a_correction_after_the_draft_proposes_the_call_again():
    talk = await proposed()
    await talk.settle("succeeded", "Booked")
    assert (await talk.say("Make it shorter", {"intent": "change"})).outcome == "draft"
    reply = await talk.say("Sorry, make that Thursday", {"intent": "change", "day": "Thursday"})
    assert reply.arguments == BOOKING | {"day": "Thursday"}


async def test_a_tool_that_delivers_the_draft_gets_it_and_the_draft_follows_the_approver():
    talk = Talk(make_task({}, [SEND]), FakeModel(takes_draft={"text": "body", "title": "subject"}), [SEND])
    assert (await talk.say("Tell Ann that the boiler is mended", {"tool": "no_tool"})).outcome == "draft"
    reply = await talk.say("Send it to ann@example.org.", {"tool": "send_email", "to": "ann@example.org"})
    assert reply.arguments == {"to": "ann@example.org", "subject": "Boiler mended", "body": "The text."}
    done = await talk.settle("succeeded", "queued", body="We pay 150.")
    assert (done.message, done.draft) == ("Done: send_email has run.", "We pay 150.")
    assert (await talk.say("Make it warmer", {"intent": "change"})).outcome == "draft"


async def test_the_model_chooses_among_tools_and_their_arguments_are_looked_up():
    tools = [make_tool("forecast", {}), make_tool("tides", {"port": TEXT})]
    talk = Talk(make_task({}, tools), FakeModel(), tools)
    reply = await talk.say("Can I sail from Cobh", {"tool": "tides", "port": "Cobh"})
    assert (reply.tool, reply.arguments) == ("tides", {"port": "Cobh"})
    assert (await talk.settle("succeeded", "calm", {"tool": "no_tool"})).outcome == "draft"
    assert (await talk.say("And from Kinsale?", {"tool": "tides", "port": "Kinsale"})).arguments == {"port": "Kinsale"}


@pytest.mark.parametrize(
    ("schema", "text", "reads", "value"),
    [
        (WHOLE, "twenty-five guests", {"it": "twenty-five"}, 25),
        ({"type": ["integer", "null"]}, "a party for 8 people", {"it": 8.0}, 8),
        (TEXT, "there are 4 of us", {"it": 4}, "4"),
        (WHOLE, "89014103211118510720", {"it": 89014103211118510720}, 89014103211118510720),
        (
            {"type": "number"},
            "1.123456789012345678",
            {"it": Decimal("1.123456789012345678")},
            Decimal("1.123456789012345678"),
        ),
        ({"enum": [3, 4, 5]}, "four stars", {"it": 4}, 4),
        ({"enum": ["small", "extra_large"]}, "an extra large one", {"it": "extra_large"}, "extra_large"),
        ({"oneOf": [{"const": "S"}, {"const": "XL"}]}, "XL please", {"it": "XL"}, "XL"),
        ({"anyOf": [{"$ref": "#/$defs/size"}, {"type": "null"}]}, "not big, small", {"it": "small"}, "small"),
        ({"type": "boolean"}, "it should never be insured", {"it": False}, False),
        (TEXT | {"format": "date"}, "on Monday", {"it": "Monday", "day": "Monday"}, "2031-03-10"),
        (
            TEXT | {"format": "date-time"},
            "tomorrow at 3pm",
            {"it": "tomorrow at 3pm", "day": "today + 1 day", "time": "15:00"},
            "2031-03-06T15:00:00+01:00",
        ),
        (TEXT | {"format": "duration"}, "for 2 hours", {"it": "PT2H"}, "PT2H"),
        (
            TEXT | {"format": "uri"},
            "see https://example.org/a.",
            {"it": "https://example.org/a"},
            "https://example.org/a",
        ),
        ({"type": "array", "items": TEXT}, "ham, figs and basil", {"it": ["ham", "figs"]}, ["ham", "figs"]),
        ({"type": "object", "required": ["cm"]}, "it is 30 cm wide", {"it": {"cm": 30}}, {"cm": 30}),
        (WHOLE, "he is 5ft 10in", {"it": 70}, 70),
        ({"const": 2}, "go ahead", {}, 2),
    ],
)
async def test_arguments_take_the_schema_s_form(schema, text, reads, value):
    definitions = {"size": {"enum": ["small", "big"]}}
    tool = ToolSpec("act", "Act", {"properties": {"it": schema}, "required": ["it"], "$defs": definitions})
    user = User(language="en", timezone="Europe/Paris")
    reply = await Talk(make_task({}, [tool]), FakeModel(), [tool], user=user).say(text, reads)
    assert reply.arguments == {"it": value}
    assert type(reply.arguments["it"]) is type(value)


@pytest.mark.parametrize("fields", [{"needs_consent": False}, {"approver": "staff"}])
async def test_a_value_that_the_model_worked_out_is_confirmed_unless_the_user_will_approve_it(fields):
    tool = replace(make_tool("act", {"inches": WHOLE}), **fields)
    talk = Talk(make_task({"inches": {}}, [tool]), FakeModel(), [tool])
    assert (await talk.say("he is 5ft 10in", {"inches": 70})).message.endswith("Do you mean 70?")
    assert (await talk.say("OK")).arguments == {"inches": 70}


async def test_a_value_that_the_model_worked_out_is_a_fact_only_once_it_is_approved():
    tool = make_tool("act", {"inches": WHOLE})
    talk = Talk(make_task({"inches": {}}, [tool]), FakeModel(), [tool])
    assert (await talk.say("he is 5ft 10in", {"inches": 70})).tool == "act"
    assert talk.context.facts == {}
    await talk.settle("succeeded")
    assert talk.context.facts == {"inches": 70}


async def test_an_imported_history_that_ends_with_a_result_is_read_before_anything_is_asked():
    talk = booking()
    talk.add("user", REQUEST)
    talk.add("assistant", "May I?", call=ToolCall("call", "reserve", BOOKING))
    assert (await talk.settle("succeeded", "Booked")).outcome == "draft"


@pytest.mark.parametrize("is_required", [True, False])
@pytest.mark.parametrize(
    ("schema", "text", "read"),
    [
        ({"type": "number", "maximum": 5000}, "9,000 euros", 9000),
        ({"type": "number", "maximum": 5000}, "9,000 euros", 200),
        (TEXT, "a quarter to 9", "9:15"),
        (TEXT | {"pattern": "^P-"}, "Q-17", "Q-17"),
        (TEXT | {"pattern": "^P-"}, "Q-17", "P-17"),
        (TEXT | {"maxLength": 3}, "Q1717", "Q1717"),
        ({"type": "array", "items": {"enum": ["ham", "figs"]}}, "ham and kiwi", ["ham", "kiwi"]),
    ],
)
async def test_a_value_that_does_not_fit_is_neither_replaced_nor_dropped(schema, text, read, is_required):
    tool = make_tool("act", *([{"it": schema}] if is_required else [{}, {"it": schema}]))
    talk = Talk(make_task({}, [tool]), FakeModel(it=read), [tool], user=User(language="en"))
    assert (await talk.say(text)).outcome == "question"
    assert "5000" not in str(talk.model.requests[0])


async def test_a_queued_no_does_not_refuse_a_proposal():
    talk = booking()
    before = talk.now
    await talk.say(REQUEST, BOOKING)
    after = talk.now
    assert (await talk.say("no", {"intent": "refuse"}, created_at=before)).arguments == BOOKING
    assert "was not run" in (await talk.say("no", {"intent": "refuse"}, created_at=after)).message


async def test_a_queued_ok_does_not_repeat_a_call_that_may_have_run():
    talk = await proposed()
    before = talk.now
    await talk.settle("unknown")
    assert (await talk.say("ok", created_at=before)).tool is None


async def test_staff_decide_and_their_reason_stays_with_them():
    talk = await proposed(replace(RESERVE, approver="staff"))
    assert talk.context.history[-1].text.startswith("A colleague must approve this first.")
    assert (await talk.settle("denied", "six no-shows")).message.startswith("The request was not approved")
    await talk.say("Go on without it", {"intent": "skip"})
    assert "no-shows" not in str(talk.model.requests)


@pytest.mark.parametrize("status", ["denied", "failed", "unknown", "expired"])
async def test_the_user_is_not_told_the_name_of_a_tool_that_staff_approve(status):
    talk = await proposed(replace(RESERVE, approver="staff"))
    message = (await talk.settle(status)).message
    assert "Errand" in message and "reserve" not in message
