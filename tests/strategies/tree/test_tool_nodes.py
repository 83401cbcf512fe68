"""A tool node's arguments, its approver, and what an edit does to the rest of the walk."""

from dataclasses import replace
from decimal import Decimal
from functools import partial

import pytest

from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from tests.support.walks import CHANGE, REFUSE, Conversation, Replies, tree_task

CAPPED = {"type": "number", "maximum": 5000}
TEXT = {"type": "string"}
LINES = {"type": "array", "items": {"$ref": "#/$defs/line"}}
CLAIM = {"type": "question", "text": "How much?"}


def pay(required=(), **properties):
    line = {"type": "object", "properties": {"sum": CAPPED}}
    return ToolSpec("pay", "Pays", {"properties": properties, "required": list(required), "$defs": {"line": line}})


def call(**arguments):
    return {"type": "tool", "tool": "pay", "arguments": arguments}


def says(text):
    return {"type": "message", "text": text}


def guarded(**arguments):
    nodes = {"pay": call(**arguments), "sorry": says("Sorry")}
    return tree_task(nodes, ("pay", "sorry", {"status": "failed"}))


@pytest.fixture(params=[False, True], ids=["calm", "crashing"])
def converse(request):
    return partial(Conversation, crashes=request.param)


@pytest.mark.parametrize(
    ("schema", "text"),
    [
        (CAPPED, "9000"),
        ({"anyOf": [CAPPED, {"type": "null"}]}, "9000"),
        ({"type": "integer"}, "2.5"),
        ({"enum": [1, 2]}, "3"),
        ({"enum": ["plumber", "electrician"]}, "roofer"),
        (TEXT | {"pattern": "^P-"}, "Q-17"),
        (TEXT | {"maxLength": 3}, "12345"),
    ],
)
async def test_a_value_that_breaks_a_constraint_fails_with_no_model_call(converse, schema, text):
    assert (await converse(guarded(value="{message}"), Replies(), [pay(value=schema)]).say(text)).message == "Sorry"


@pytest.mark.parametrize("written", [200, 9, 9000, None])
@pytest.mark.parametrize("text", ["9,000", "9000 euros", "nine thousand", "9k", "neuf mille", "€9 000"])
@pytest.mark.parametrize("arguments", [{"amount": "{message}"}, {"lines": [{"sum": "{message}"}]}])
async def test_the_model_never_swaps_a_value_for_one_that_fits(arguments, text, written):
    model = Replies(jsontext.spaced({"amount": written, "lines.0.sum": written}))
    chat = Conversation(guarded(**arguments), model, [pay(amount=CAPPED, lines=LINES)], language="en")
    assert (await chat.say(text)).message == "Sorry"
    assert "5000" not in str(model.requests[0])


async def test_a_missing_argument_is_not_written_to_fit(converse):
    tools = [pay(["amount"], amount=CAPPED)]
    assert (await converse(guarded(), Replies('{"amount": 5000}'), tools).say("I claim 9000")).message == "Sorry"
    reply = await converse(guarded(), Replies('{"amount": 900}'), tools).say("I claim 900 on policy 88123")
    assert reply.arguments == {"amount": 900}


@pytest.mark.parametrize("top", [{}, {"required": True}])
async def test_a_property_that_marks_itself_as_required_is_filled(converse, top):
    tool = ToolSpec("pay", "Pays", {"properties": {"amount": CAPPED | {"required": True}}} | top)
    reply = await converse(guarded(), Replies('{"amount": 900}'), [tool]).say("I claim 900")
    assert reply.arguments == {"amount": 900}


@pytest.mark.parametrize(
    ("schema", "text", "written", "value"),
    [
        (CAPPED, "1.250,50 Euro", "1250.5", 1250.5),
        (CAPPED, "quatre-vingt-dix", "90", 90),
        (CAPPED, "zweihundert", "200", 200),
        ({"enum": ["plumber"]}, "Plumber.", None, "plumber"),
        ({"type": "boolean"}, "yes please", "true", True),
        ({"type": "array", "items": TEXT}, "ham and figs", '["ham", "figs"]', ["ham", "figs"]),
        ({"type": "integer"}, "89014103211118510720", None, 89014103211118510720),
        ({"type": "integer"}, "SIM 89014103211118510720", "89014103211118510720", 89014103211118510720),
        (CAPPED, "1.123456789012345678", None, Decimal("1.123456789012345678")),
        (CAPPED, "1.123456789012345678 ETH", "1.123456789012345678", Decimal("1.123456789012345678")),
    ],
)
async def test_a_value_takes_the_schemas_form_with_every_digit(converse, schema, text, written, value):
    model = Replies(*[f'{{"value": {written}}}'] * bool(written))
    assert (await converse(guarded(value="{message}"), model, [pay(value=schema)]).say(text)).arguments == {
        "value": value
    }


@pytest.mark.parametrize(("language", "said"), [("es", "1.200 euros"), ("de", "1.200")])
async def test_a_number_is_read_in_the_users_language(converse, language, said):
    tree = tree_task({"claim": CLAIM, "pay": call(amount="{claim}") | {"text": "Pay?"}})
    model = Replies('{"amount": 1200}')
    chat = converse(tree, model, [pay(amount=CAPPED)], language=language)
    await chat.say("", "start")
    assert (await chat.say(said)).arguments == {"amount": 1200}


async def test_where_the_model_and_the_library_disagree_the_question_is_asked_again(converse):
    model = Replies('{"amount": 7}')
    chat = converse(tree_task({"claim": CLAIM, "pay": call(amount="{claim}")}), model, [pay(amount={"type": "number"})])
    await chat.say("I would like to make a claim")
    assert (await chat.say("$2 million")).message.endswith("Please give another.\n\nHow much?")


async def test_with_no_failed_edge_the_question_is_asked_again(converse):
    chat = converse(tree_task({"claim": CLAIM, "pay": call(amount="{claim}")}), Replies(), [pay(amount=CAPPED)])
    await chat.say("go")
    assert (await chat.say("9000")).message == "I cannot use that answer. Please give another.\n\nHow much?"
    assert (await chat.say("4000")).arguments == {"amount": 4000}


@pytest.mark.parametrize(
    ("arguments", "edit", "letter"),
    [
        ({"amount": "{claim}"}, {"amount": 150}, "150 N-1 hello"),
        ({"amount": "{claim}", "text": "{claim}"}, {"amount": 150}, "150 N-1 hello"),
        ({"lines": [{"sum": "{claim}"}]}, {"lines": [{"sum": 150}]}, "150 N-1 hello"),
        ({"text": "EUR {claim}"}, {"text": "EUR 150"}, "150 N-1 hello"),
        ({"text": "{branch}-{claim}"}, {"text": "N-1-150"}, "150 N-1 hello"),
        ({"text": "{branch}/{claim}"}, {"text": "S/150"}, "150 S hello"),
        ({"text": "{message}"}, {"text": "bye"}, "200 N-1 bye"),
        ({"text": "EUR {claim}"}, {"text": "USD 150"}, "[text → USD 150] N-1 hello"),
        ({"lines": [{"sum": "{claim}"}]}, {"lines": []}, "[lines → []] N-1 hello"),
        ({"amount": 200}, {"amount": 150}, "150 N-1 hello"),
    ],
)
async def test_a_variable_takes_the_value_that_ran(converse, arguments, edit, letter):
    form = {"task_displayed_data": [{"json_input": [{"input_name": "branch"}]}]}
    task = tree_task({"claim": CLAIM, "pay": call(**arguments), "end": says("{claim} {branch} {message}")}, fields=form)
    chat = converse(task, Replies(), [pay(amount=CAPPED, text=TEXT, lines=LINES)], {"branch": "N-1"})
    await chat.say("hello")
    proposed = (await chat.say("200")).arguments
    assert (await chat.decide("succeeded", "paid", **edit)).message == letter
    assert chat.path[0] == ("claim", "200")
    assert (chat.state["path"][1]["edit"]["proposed"], chat.state["path"][1]["edit"]["ran"]) == (
        proposed,
        proposed | edit,
    )


@pytest.mark.parametrize(
    ("said", "letter"),
    [
        ("I claim 200 euros", "I claim 150 euros"),
        ("two hundred", "150"),
        ("200 for flat 200", "200 [amount → 150] for flat 200 [amount → 150]"),
    ],
)
@pytest.mark.parametrize("arguments", [{}, {"amount": "{sum}"}])
async def test_an_edit_reaches_the_words_that_the_model_took_a_value_from(converse, arguments, said, letter):
    nodes = {"sum": {"prompt": "How much?"}, "pay": call(**arguments), "end": says("{message}")}
    chat = converse(tree_task(nodes), Replies("200", '{"amount": 200}'), [pay(["amount"], amount=CAPPED)])
    await chat.say(said)
    assert (await chat.decide("succeeded", amount=150)).message == letter


@pytest.mark.parametrize("source", [{"text": "We pay {message}."}, {"prompt": "Write"}])
async def test_a_draft_from_before_the_edit_gets_a_new_version(converse, source):
    nodes = {"letter": {"type": "draft", "title": "Claim of {message}", **source}, "pay": call(amount="{message}")}
    chat = converse(tree_task(nodes), Replies("We pay 200."), [pay(amount=CAPPED)])
    assert (await chat.say("200")).draft == "We pay 200."
    reply = await chat.decide("succeeded", amount=150)
    assert (reply.title, reply.draft) == ("Claim of 150", "We pay 150.")


async def test_later_prompts_and_revisions_are_told_what_ran(converse):
    nodes = {"claim": CLAIM, "pay": call(amount="{claim}"), "letter": {"type": "draft", "prompt": "Confirm {claim}"}}
    chat = converse(tree_task(nodes), Replies("v1", CHANGE, "v2"), [pay(amount=CAPPED)])
    await chat.say("go")
    await chat.say("200")
    await chat.decide("succeeded", amount=150)
    await chat.say("shorter")
    assert chat.model.prompts[0] == "Confirm 150"
    assert ["amount is 150" in request.messages[0].content for request in chat.model.requests[::2]] == [True, True]


@pytest.mark.parametrize(("edit", "arguments"), [("EUR 150", {"text": "150"}), ("USD 150", None)])
async def test_a_later_call_gets_the_value_that_ran_or_is_not_made(converse, edit, arguments):
    nodes = {"pay": call(text="EUR {message}"), "log": call(text="{message}"), "sorry": says("Sorry")}
    task = tree_task(nodes, ("pay", "log"), ("log", "sorry", {"status": "failed"}))
    chat = converse(task, Replies(), [pay(text=TEXT)])
    await chat.say("200")
    assert (await chat.decide("succeeded", text=edit)).arguments == arguments


async def test_a_bound_argument_is_dropped(converse):
    tool = replace(pay(amount=CAPPED), bind={"customer": "user.id"})
    assert (await converse(guarded(amount=1, customer="{message}"), Replies(), [tool]).say("7")).arguments == {
        "amount": 1
    }


async def test_the_user_is_told_that_staff_decide_and_cannot_deny_for_them(converse):
    chat = converse(guarded(amount=1), Replies(REFUSE), [replace(pay(amount=CAPPED), approver="staff")])
    assert (await chat.say("go")).message.startswith("A colleague must approve this first.")
    chat.settle("expired")
    assert (await chat.say("no")).tool == "pay"
    assert (await chat.decide("denied", "fraud")).message == "The request was not approved, so I have stopped there."
