"""Typed facts and a draft's data in trees. Each test runs twice: undisturbed, and with a crash after every commit."""

from functools import partial

import pytest

from errandry import ErrandryError
from errandry.conversation.context import CurrentDraft, ToolSpec
from tests.support.walks import ACCEPT, CHANGE, REFUSE, SKIP, Conversation, Replies, tree_task

ASK = {"type": "question", "text": "How much?"}
ECHO = {"type": "message", "text": "Got {amount}"}
PAY = ToolSpec("pay", "Pays", {"properties": {"amount": {"type": "number"}}, "required": ["amount"]})
DATA = {"output_schema": {"type": "object", "properties": {"urgent": {"type": "boolean"}}, "required": ["urgent"]}}
LETTER = {"letter": {"type": "draft", "prompt": "Write"}}
URGENT, CALM, BAD = '{"urgent": true}', '{"urgent": false}', '{"urgent": 7}'


def fact(**fields):
    return {"infos_to_extract": [{"info_name": "amount", "description": "The amount", **fields}]}


def asking(**fields):
    return tree_task({"amount": ASK, "end": ECHO}, fields=fact(**fields))


def paying(arguments, **fields):
    nodes = {"amount": ASK, "pay": {"type": "tool", "tool": "pay", "arguments": arguments}, "end": ECHO}
    return tree_task(nodes, fields=fact(**fields))


@pytest.fixture(params=[False, True], ids=["calm", "crashing"])
def converse(request):
    return partial(Conversation, crashes=request.param, language="en")


async def answered(chat, text):
    await chat.say("", "start")
    return await chat.say(text)


async def test_an_untyped_fact_is_the_whole_answer_and_costs_no_call(converse):
    chat = converse(asking(), Replies())
    assert (await answered(chat, "about 200")).message == "Got about 200"
    assert chat.facts == {"amount": "about 200"}
    await chat.say("", "start")
    assert chat.facts == {}


@pytest.mark.parametrize(
    ("fields", "said", "replies", "value", "text"),
    [
        ({"type": "number"}, "It was 41.50 euros", ['{"amount": 41.5}'], 41.5, "41.5"),
        ({"type": "integer"}, "twelve", ['{"amount": 12}'], 12, "12"),
        ({"type": "boolean"}, "never", ['{"amount": false}'], False, "false"),
        ({"choices": ["all", "half"]}, "Half, please", ['{"amount": "half"}'], "half", "half"),
        ({"pattern": "^[0-9]+$"}, "It is 120", ['{"amount": "120"}'], "120", "120"),
    ],
)
async def test_a_typed_answer_is_the_checked_value(converse, fields, said, replies, value, text):
    chat = converse(asking(**fields), Replies(*replies))
    assert (await answered(chat, said)).message == f"Got {text}"
    assert repr(chat.facts) == repr({"amount": value})


async def test_what_does_not_fit_is_asked_for_again_with_what_is_needed(converse):
    model = Replies('{"amount": 9000}', '{"amount": null}', '{"amount": 90}')
    chat = converse(asking(type="number", maximum=5000), model)
    needs = "I need a number. It must be ≤ 5000.\nHow much?"
    assert (await answered(chat, "9000")).message == f'I cannot use "9000". {needs}'
    assert (await chat.say("lots")).message == f'I cannot use "lots". {needs}'
    assert (chat.facts, chat.path) == ({}, [])
    assert (await chat.say("90")).message == "Got 90"


async def test_a_doubtful_value_counts_only_once_a_later_message_confirms_it(converse):
    doubt = ['{"amount": 4}']
    chat = converse(asking(type="integer"), Replies(*doubt, REFUSE, '{"amount": null}', *doubt, ACCEPT, ACCEPT))
    assert (await answered(chat, "2 couples")).message == "How much?\nDo you mean 4?"
    assert (await chat.say("no")).message == "How much?"
    before = chat.tick()
    await chat.say("2 couples")
    assert (await chat.say("yes", sent_at=before)).message.endswith("Do you mean 4?") and chat.facts == {}
    assert (await chat.say("yes")).message == "Got 4" and chat.facts == {"amount": 4}


async def test_an_optional_fact_can_be_passed_over(converse):
    chat = converse(asking(type="number", required=False), Replies('{"amount": null}', SKIP))
    assert (await answered(chat, "no idea")).message == "Got" and chat.facts == {}


async def test_a_form_field_is_checked_too(converse):
    form = {"task_displayed_data": [{"json_input": [{"input_name": "amount"}]}]}
    task = tree_task({"amount": ASK, "end": ECHO}, fields=fact(type="number", maximum=50) | form)
    assert (await converse(task, Replies(), inputs={"amount": 7}).say("", "start")).message == "Got 7"
    chat = converse(task, Replies('{"amount": 70}', '{"amount": 8}'), inputs={"amount": "70 euros"})
    assert (await chat.say("", "start")).message.startswith('I cannot use "70".')
    assert (await chat.say("8")).message == "Got 8"


@pytest.mark.parametrize("arguments", [{"amount": "{amount}"}, {}])
async def test_a_fact_takes_its_parameters_type_and_follows_the_approvers_edit(converse, arguments):
    chat = converse(paying(arguments), Replies('{"amount": 1.125}'), [PAY], language="de")
    assert (await answered(chat, "1,125 Euro")).arguments == {"amount": 1.125} == chat.facts
    assert (await chat.decide("succeeded", amount=150)).message == "Got 150"
    assert chat.facts == {"amount": 150}


async def test_an_edit_that_the_fact_refuses_leaves_no_fact(converse):
    chat = converse(paying({"amount": "{amount}"}, type="number", maximum=500), Replies('{"amount": 200}'), [PAY])
    await answered(chat, "200")
    assert (await chat.decide("succeeded", amount=900)).message == "Got 900" and chat.facts == {}


async def test_an_imported_draft_keeps_its_facts(converse):
    chat = converse(asking(type="number"), Replies(CHANGE, "v2"))
    chat.draft, chat.facts = CurrentDraft(1, None, "v1"), {"amount": 5}
    assert (await chat.say("shorter")).draft == "v2" and chat.facts == {"amount": 5}


async def test_each_draft_has_its_data(converse):
    nodes = LETTER | {"note": {"type": "message", "text": "Here"}, "check": {"type": "review", "text": "Fine?"}}
    chat = converse(tree_task(nodes, fields=DATA), Replies("v1", URGENT, CHANGE, "So:\n<draft>v2</draft>", CALM))
    reply = await chat.say("go")
    assert (reply.draft, reply.data, reply.message) == ("v1", {"urgent": True}, "Here\n\nFine?")
    reply = await chat.say("calmer")
    assert (reply.draft, reply.data, reply.message) == ("v2", {"urgent": False}, "So:\n\nFine?")
    assert "v2" in chat.model.prompts[-1]


async def test_a_draft_that_an_edit_corrects_gets_new_data(converse):
    nodes = {"letter": {"type": "draft", "text": "We pay {message}."}}
    nodes["pay"] = {"type": "tool", "tool": "pay", "arguments": {"amount": "{message}"}}
    chat = converse(tree_task(nodes, fields=DATA), Replies(URGENT, CALM), [PAY])
    await chat.say("200")
    reply = await chat.decide("succeeded", amount=150)
    assert (reply.draft, reply.data) == ("We pay 150.", {"urgent": False})


@pytest.mark.parametrize("bad", [BAD, "no JSON"])
async def test_a_repair_asks_only_for_the_data(converse, bad):
    replies, translations = Replies("v1", bad, URGENT), Replies('{"translation": "Klopt dit?"}')

    async def model(request, on_text=None):
        is_translation = "translation" in (request.schema or {}).get("properties", ())
        return await (translations if is_translation else replies)(request, on_text)

    model.prompt_tokens = 4000
    task = tree_task(LETTER | {"check": {"type": "review"}}, fields=DATA)
    chat = converse(task, model, language="nl")
    reply = await chat.say("", "start")
    assert (reply.draft, reply.data, reply.message) == ("v1", {"urgent": True}, "Klopt dit?")
    assert [event["node"] for event in chat.events] == ["letter", "letter", "check"]


async def test_after_a_failed_repair_a_retry_asks_for_the_data_anew(converse):
    chat = converse(tree_task(LETTER, fields=DATA), Replies("v1", BAD, BAD, URGENT))
    with pytest.raises(ErrandryError, match="data is not valid"):
        await chat.say("go")
    reply = await chat.turn()
    assert (reply.draft, reply.data) == ("v1", {"urgent": True})
