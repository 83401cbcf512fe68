"""Proposals, their arguments, and what follows a decision."""

from dataclasses import replace
from decimal import Decimal

import pytest

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import ToolSpec
from tests.support.talks import FakeModel, Talk, make_task, make_tool

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
FACTS = {"restaurant": "Name of the restaurant", "day": "The date of the meal"}
RESERVE = make_tool("reserve", {"restaurant": TEXT, "day": TEXT, "seats": WHOLE}, {"terrace": {"type": "boolean"}})
REQUEST = "A table for two at Chez Lou on Friday"
BOOKING = {"restaurant": "Chez Lou", "day": "Friday", "seats": 2}


def booking(model: FakeModel | None = None) -> Talk:
    return Talk(make_task(FACTS, [RESERVE]), model or FakeModel(restaurant="Chez Lou"), [RESERVE])


async def proposed(model: FakeModel | None = None) -> Talk:
    talk = booking(model)
    reply = await talk.say(REQUEST)
    assert (reply.tool, reply.arguments) == ("reserve", BOOKING)
    return talk


async def test_a_required_argument_that_is_no_fact_is_asked_for():
    talk = booking()
    assert (await talk.say("Chez Lou on Friday, on the terrace")).message == "Could you tell me the seats?"
    assert (await talk.say("four")).arguments == BOOKING | {"seats": 4, "terrace": True}


async def test_a_tool_is_never_proposed_without_a_required_argument():
    talk = booking()
    await talk.say("Chez Lou on Friday")
    stuck = await talk.say("I don't know")
    assert stuck.outcome == "message" and "until I know the seats" in stuck.message
    assert (await talk.say("3")).arguments == BOOKING | {"seats": 3}


async def test_a_result_goes_into_the_draft():
    model = FakeModel(restaurant="Chez Lou")
    talk = await proposed(model)
    assert (await talk.settle("succeeded", "Booked, code K7", seats=5)).outcome == "draft"
    assert "Booked, code K7" in model.prompt and "Corrected: seats 5" in model.prompt


@pytest.mark.parametrize(
    ("status", "result", "words"),
    [("denied", "", "was not run"), ("failed", "No table", "reserve failed."), ("unknown", "", "may or may not")],
)
async def test_a_call_that_did_not_succeed_is_reported_and_confirms_nothing(status, result, words):
    talk = await proposed()
    reply = await talk.settle(status, result)
    assert reply.outcome == "message" and words in reply.message and "No table" not in reply.message
    assert (await talk.say("Try again")).arguments == BOOKING


async def test_the_user_may_go_on_without_the_tool():
    model = FakeModel(restaurant="Chez Lou")
    talk = await proposed(model)
    await talk.settle("denied")
    assert (await talk.say("Go on without it")).outcome == "draft"
    assert "did not run" in model.prompt


async def test_a_denial_s_reason_can_correct_the_call():
    talk = await proposed()
    assert (await talk.settle("denied", "we are six people")).arguments == BOOKING | {"seats": 6}


@pytest.mark.parametrize(
    ("text", "change"),
    [
        ("make that Thursday", {"day": "Thursday"}),
        ("Saturday, not Friday", {"day": "Saturday"}),
        ("Actually 3 of us", {"seats": 3}),
        ("yes", {}),
    ],
)
async def test_a_message_instead_of_a_decision_gets_a_new_proposal(text, change):
    assert (await (await proposed()).say(text)).arguments == BOOKING | change


async def test_a_correction_after_the_draft_proposes_the_call_again():
    talk = await proposed()
    await talk.settle("succeeded", "Booked")
    assert (await talk.say("Make it shorter")).outcome == "draft"
    assert (await talk.say("Sorry, make that Thursday")).arguments == BOOKING | {"day": "Thursday"}


async def test_a_tool_that_delivers_the_draft_waits_for_it():
    send = make_tool("send_email", {"to": TEXT | {"format": "email"}, "subject": TEXT, "body": TEXT})
    talk = Talk(make_task({}, [send]), FakeModel(to="ann@example.org"), [send])
    assert (await talk.say("Tell Ann that the boiler is mended")).outcome == "draft"
    reply = await talk.say("Send it to ann@example.org.")
    assert reply.arguments == {"to": "ann@example.org", "subject": "Boiler mended", "body": "The text."}
    assert (await talk.settle("succeeded", "queued")).message == "Done: send_email has run."


@pytest.mark.parametrize(("choice", "tool"), [("forecast", "forecast"), ("tides", "tides"), ("nonsense", "forecast")])
async def test_the_model_chooses_among_tools(choice, tool):
    tools = [make_tool("forecast", {}), make_tool("tides", {})]
    talk = Talk(make_task({}, tools), FakeModel(option=choice), tools)
    assert (await talk.say("Can I sail this afternoon")).tool == tool
    assert (await talk.settle("succeeded", "calm")).outcome == "draft"


async def test_a_tool_asked_for_again_gets_the_new_value():
    tools, model = [make_tool("define", {"word": TEXT})], FakeModel(word="quay")
    talk = Talk(make_task({}, tools), model, tools)
    assert (await talk.say("Explain quay")).arguments == {"word": "quay"}
    await talk.settle("succeeded", "a landing place")
    model.fields["word"] = "jetty"
    assert (await talk.say("Now define jetty")).arguments == {"word": "jetty"}


async def test_an_answer_that_says_without_is_still_an_answer():
    tools = [make_tool("order", {"dish": TEXT})]
    talk = Talk(make_task({}, tools), FakeModel(), tools)
    await talk.say("Hungry")
    assert (await talk.say("soup without salt")).arguments == {"dish": "soup without salt"}


async def test_a_conditional_tool_may_be_passed_over():
    tools = [make_tool("tides", {}, usage="Only if the trip is by sea")]
    assert (await Talk(make_task({}, tools), FakeModel(option="no_tool"), tools).say("A hill walk")).outcome == "draft"


@pytest.mark.parametrize(
    ("name", "schema", "text", "copied", "value"),
    [
        ("guests", WHOLE, "twenty-five guests", None, 25),
        ("guests", {"type": ["integer", "null"]}, "a party for 8 people", None, 8),
        ("guests", TEXT | {"description": "Number of guests"}, "there are four of us", None, "4"),
        ("sim", WHOLE, "89014103211118510720", None, 89014103211118510720),
        ("rate", {"type": "number"}, "it is 1.123456789012345678", None, Decimal("1.123456789012345678")),
        ("rate", {"type": "number"}, "it is 0.125", None, 0.125),
        ("price", {"type": "number"}, "1.5 million euros", None, 1_500_000),
        (
            "box",
            {"type": "object"},
            "a wide one",
            {"m": Decimal("1.123456789012345678")},
            {"m": Decimal("1.123456789012345678")},
        ),
        ("stars", {"enum": [3, 4, 5]}, "four stars", None, 4),
        ("price", {"type": "number"}, "it cost $1,250.50", None, 1250.5),
        ("total", {"type": "number"}, "dinner came to 86.40 and there were 4 of us", None, 86.4),
        ("size", {"enum": ["small", "extra_large"]}, "an extra large one", None, "extra_large"),
        ("size", {"oneOf": [{"const": "S"}, {"const": "XL"}]}, "XL please", None, "XL"),
        ("size", {"anyOf": [{"$ref": "#/$defs/size"}, {"type": "null"}]}, "not big, small", None, "small"),
        ("insured", {"type": "boolean"}, "not insured", None, False),
        ("day", TEXT | {"format": "date"}, "next Monday", None, "2031-03-10"),
        ("day", TEXT | {"description": "The day, as YYYY-MM-DD"}, "on 2 January", None, "2032-01-02"),
        ("time", TEXT | {"pattern": r"^\d\d:\d\d$"}, "quarter to 8 in the evening", None, "19:45"),
        ("start", TEXT | {"format": "date-time"}, "tomorrow at 3pm", None, "2031-03-06T15:00:00+00:00"),
        (
            "toppings",
            {"type": "array", "items": TEXT},
            "ham, figs and basil",
            "ham, figs and basil",
            ["ham", "figs", "basil"],
        ),
        ("order_id", TEXT, "where is order AB-1042?", "AB-1042", "AB-1042"),
        ("query", TEXT, "what do otters eat", "otter diet", "otter diet"),
        ("box", {"type": "object", "required": ["cm"]}, "it is 30 cm wide", {"cm": 30}, {"cm": 30}),
        ("version", {"const": 2}, "go ahead", None, 2),
    ],
)
async def test_arguments_take_the_schema_s_form(name, schema, text, copied, value):
    definitions = {"size": {"enum": ["small", "big"]}}
    tool = ToolSpec("act", "Act", {"properties": {name: schema}, "required": [name], "$defs": definitions})
    reply = await Talk(make_task({}, [tool]), FakeModel(**{name: copied}), [tool]).say(text)
    assert reply.arguments == {name: value}
    assert type(reply.arguments[name]) is type(value)


async def test_a_value_that_the_schema_refuses_is_asked_for_again():
    tool = make_tool("reserve", {"seats": WHOLE | {"maximum": 8}})
    talk = Talk(make_task({"seats": "Number of seats"}, [tool]), FakeModel(), [tool])
    assert (await talk.say("40 seats")).message.startswith('reserve does not take "40".')
    assert (await talk.say("8")).arguments == {"seats": 8}


async def test_an_imported_history_that_ends_with_a_result_is_read_before_anything_is_asked():
    talk = booking()
    talk.add("user", REQUEST)
    talk.add("assistant", "May I?", call=ToolCall("call", "reserve", BOOKING))
    assert (await talk.settle("succeeded", "Booked")).outcome == "draft"


@pytest.mark.parametrize("text", ["Split 96.40 between 3 people", "Partage 96,40 entre trois personnes pour moi"])
async def test_a_sum_is_not_a_count_of_the_word_after_it(text):
    share = make_tool("share", {"total": {"type": "number"}, "people": WHOLE})
    talk = Talk(make_task({"total": "The amount", "people": "Number of people"}, [share]), FakeModel(), [share])
    assert (await talk.say(text)).arguments == {"total": 96.4, "people": 3}


@pytest.mark.parametrize("is_required", [True, False])
@pytest.mark.parametrize(
    ("name", "schema", "text", "written"),
    [
        ("amount", {"type": "number", "maximum": 5000}, "9,000 euros", 200),
        ("amount", {"type": "number", "maximum": 5000}, "nine thousand euros", 200),
        ("policy", TEXT | {"pattern": "^P-"}, "Q-17", "P-17"),
        ("policy", TEXT | {"maxLength": 3}, "Q1717", "Q17"),
        ("toppings", {"type": "array", "items": {"enum": ["ham", "figs"]}}, "ham and kiwi", ["ham"]),
    ],
)
async def test_a_value_that_does_not_fit_is_neither_replaced_nor_dropped(name, schema, text, written, is_required):
    tool = make_tool("act", *([{name: schema}] if is_required else [{}, {name: schema}]))
    talk = Talk(make_task({name: f"The {name}"}, [tool]), FakeModel(**{name: written}), [tool])
    await talk.say("Hello")
    reply = await talk.say(text)
    assert reply.outcome == "question" and reply.message.startswith(f'act does not take "{text}".')


async def test_the_model_is_shown_no_limit_and_may_not_write_to_one():
    claim = {"type": "object", "properties": {"sum": {"type": "number", "maximum": 5000}}}
    tool, model = make_tool("pay", {"claim": claim}), FakeModel(claim={"sum": 5000})
    assert (await Talk(make_task({}, [tool]), model, [tool]).say("I claim 9000")).outcome == "question"
    assert "5000" not in str(model.requests[-1])


async def test_a_choice_that_the_user_did_not_name_is_not_taken():
    tool = make_tool("send", {"trade": {"enum": ["plumber", "electrician"]}})
    talk = Talk(make_task({}, [tool]), FakeModel(trade="plumber"), [tool])
    await talk.say("It leaks")
    assert (await talk.say("a roofer")).outcome == "question"


@pytest.mark.parametrize("is_answered", [True, False])
async def test_the_draft_is_written_from_the_values_that_ran(is_answered):
    tool, model = make_tool("pay", {"claimAmount": {"type": "number"}}), FakeModel()
    talk = Talk(make_task({"claim_amount": "The amount"}, [tool]), model, [tool])
    await talk.say("I claim 200 euros")
    if is_answered:
        await talk.settle("succeeded", "paid", claimAmount=150)
    else:
        talk.add("tool", "paid", call=ToolCall("call", "pay", {"claimAmount": 150}), status="succeeded")
        await talk.say("Well")
    assert talk.context.state["guided"]["facts"] == {"claim_amount": "150"}
    assert "I claim 150 euros" in model.prompt and "200" not in model.prompt


async def test_a_queued_no_does_not_refuse_a_proposal():
    talk = booking()
    before = talk.now
    await talk.say(REQUEST)
    after = talk.now
    assert (await talk.say("no", created_at=before)).arguments == BOOKING
    assert "was not run" in (await talk.say("no", created_at=after)).message


async def test_a_queued_ok_does_not_repeat_a_call_that_may_have_run():
    talk = await proposed()
    before = talk.now
    await talk.settle("unknown")
    assert (await talk.say("ok", created_at=before)).tool is None


async def test_staff_decide_and_their_reason_stays_with_them():
    tool, model = replace(RESERVE, approver="staff"), FakeModel(restaurant="Chez Lou")
    talk = Talk(make_task(FACTS, [tool]), model, [tool])
    reply = await talk.say(REQUEST)
    assert reply.message.startswith("A colleague must approve this first.") and "agree" not in reply.message
    assert (await talk.settle("denied", "six no-shows")).message.startswith("The request was not approved")
    await talk.say("Go on without it")
    assert "no-shows" not in model.prompt


@pytest.mark.parametrize("status", ["denied", "failed", "unknown", "expired"])
async def test_the_user_is_not_told_the_name_of_a_tool_that_staff_approve(status):
    tool = replace(RESERVE, approver="staff")
    talk = Talk(make_task(FACTS, [tool]), FakeModel(restaurant="Chez Lou"), [tool])
    await talk.say(REQUEST)
    message = (await talk.settle(status)).message
    assert "Errand" in message and "reserve" not in message


async def test_the_draft_follows_an_approvers_edit_of_the_text_that_was_sent():
    tool = make_tool("send_email", {"body": TEXT}, usage="Send the email when the user asks")
    talk = Talk(make_task({}, [tool]), FakeModel("Title: Refund\nWe pay 200."), [tool])
    await talk.say("Tell Ana that we pay 200 euros")
    assert (await talk.say("send the email")).arguments == {"body": "We pay 200."}
    assert (await talk.settle("succeeded", body="We pay 150.")).draft == "We pay 150."
