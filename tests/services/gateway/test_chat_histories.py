"""Which conversation a request of OpenAI's protocol goes on with, and what its calls may do."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import openai
import pytest

from errandry.testing import Gate, Refusal, Reply
from tests.support.api import Api
from tests.support.chats import Chat, client_of
from tests.support.recorder import Answer
from tests.support.scripts import draft, proposal, question, trigger
from tests.support.tenants import add_tenant


@pytest.fixture(scope="module")
def order(stack):
    """A tree, which asks everyone the same and calls no model."""
    nodes = {
        "init": {"type": "question", "text": "Which colour?"},
        "size": {"type": "question", "text": "Which size?"},
        "order": {"type": "draft", "text": "{init}, {size}"},
    }
    return stack.add_task(
        tree={"nodes": nodes, "edges": [{"from": "init", "to": "size"}, {"from": "size", "to": "order"}]}
    )


def follow_link(stack, text, decision="approve"):
    link = text.split()[-1]
    assert httpx.post(link, data={"decision": decision}, trust_env=False).status_code == 303


def wait_for_outcome(stack, chat):
    return stack.wait_turn(stack.get(f"/v1/approvals/{chat.ids['approval_id']}")["next_turn_id"])


def test_people_who_begin_alike_never_share_a_conversation(stack, order):
    colours = ["Red", "Blue", "Green", "Grey"]

    def talk(colour):
        chat = Chat(stack, order)
        assert [chat.say("hi"), chat.say(colour)] == ["Which colour?", "Which size?"]
        assert chat.say("Large").endswith(f"{colour}, Large")
        return chat

    with ThreadPoolExecutor(4) as pool:
        chats = list(pool.map(talk, colours))
    for colour, chat in zip(colours, chats, strict=True):
        assert [text for role, text in chat.stored() if role == "user"] == ["hi", colour, "Large"]


def test_a_history_is_looked_up_within_one_tenant_and_user(stack, order):
    ana = Chat(stack, order, user=trigger())
    ana.say("hi")
    for api, who in ((stack, trigger()), (add_tenant(stack), ana.parameters["user"])):
        other = Chat(api, order, ana.messages, user=who)
        other.say("Red")
        assert other.conversation_id != ana.conversation_id
    assert len(ana.stored()) == 2


def test_strangers_with_the_same_text_do_not_get_each_others_tool_results(stack, recorder):
    recorder.on("/balance", Answer("Secret 1"), Answer("Secret 2"))
    tool = stack.add_tool(url=f"{recorder.url}/balance", approver="staff")
    task = stack.add_task(tools=[{"tool_name": tool}])
    rule = stack.model.on(word := trigger(), proposal(tool), proposal(tool), "Done.")
    first, second = Chat(stack, task), Chat(stack, task)
    assert first.say(word) == second.say(word)
    for chat in (first, second):
        stack.wait_turn(stack.decide(chat.ids["approval_id"])["next_turn_id"])
    assert "Secret" in rule.requests[-1].text
    first.say("Thanks")
    assert "Secret" not in rule.requests[-1].text


def test_an_unknown_history_is_imported_and_then_known(stack, errand):
    rule = stack.model.on(word := trigger(), question("When?"))
    earlier = [("assistant", "Welcome"), ("user", word), ("assistant", "For whom?")]
    chat = Chat(stack, errand.task, [{"role": role, "content": text} for role, text in earlier])
    chat.say("Ana")
    first = chat.conversation_id
    chat.say("Eight")
    assert (chat.conversation_id, len(rule.requests)) == (first, 2)
    assert chat.stored()[:5] == [*earlier, ("user", "Ana"), ("assistant", "When?")]


@pytest.mark.parametrize("header", [None, "X-Conversation-Id", "X-OpenWebUI-Chat-Id"])
def test_an_edit_and_a_regeneration_fork_with_the_tasks_state(stack, order, header):
    chat = Chat(stack, order, extra_headers={header: (name := trigger())} if header else {})
    chat.say(trigger()), chat.say("Red"), chat.say("Large")
    original, before = Chat(stack, order), chat.stored()
    original.ids = chat.ids
    del chat.messages[-2:]
    assert chat.say("Small").endswith("Red, Small")
    edited = chat.conversation_id
    assert chat.regenerate().endswith("Red, Small")
    assert len({original.conversation_id, edited, chat.conversation_id}) == 3
    assert original.stored() == before
    assert chat.stored()[:5] == [*before[:4], ("user", "Small")]
    if header:
        assert [each["id"] for each in stack.get("/v1/conversations", external_id=name)["items"]] == [
            chat.conversation_id
        ]


def test_an_edited_reply_forks_with_the_edit(stack, errand):
    rule = stack.model.on(word := trigger(), question("For whom?"), question("Monday?"), question("Where?"))
    chat = Chat(stack, errand.task)
    chat.say(word), chat.say("Ana")
    chat.messages[-1]["content"] = "Friday?"
    chat.say("Yes")
    assert [text for _, text in chat.stored()] == [word, "For whom?", "Ana", "Friday?", "Yes", "Where?"]
    assert "Monday?" not in rule.requests[-1].text


def test_an_assistants_fork_keeps_each_tasks_place(stack, order):
    chat = Chat(stack, stack.add_task(tasks=[order]), user=trigger())
    conversation_id = stack.conversation(chat.parameters["model"], user={"id": chat.parameters["user"]})
    stack.say(conversation_id, "hi", use_task=order), stack.say(conversation_id, "Red", use_task=order)
    stack.model.on(word := trigger(), f'{{"task": "{order}"}}')
    chat.parameters["metadata"] = {"conversation_id": conversation_id}
    chat.say(word), chat.say(f"{word}!"), chat.regenerate()
    fork = stack.get(f"/v1/conversations/{chat.conversation_id}")
    assert (fork["id"] != conversation_id, fork["current_task"]) == (True, order)
    assert stack.get(f"/v1/conversations/{fork['id']}/drafts")["items"][0]["text"] == f"Red, {word}"


def test_with_an_id_the_last_message_is_enough(stack, order):
    conversation_id = stack.conversation(order, external_id=(name := trigger()), user={"id": "ana"})
    token = Api(stack.url, stack.post(f"/v1/conversations/{conversation_id}/tokens")["token"])
    assert Chat(stack, order).say("hi", metadata={"conversation_id": name, "ticket": "7"}) == "Which colour?"
    assert Chat(stack, order).say("hi", extra_headers={"X-Conversation-Id": conversation_id}) == "Which size?"
    assert Chat(token, order).say("hi").endswith("hi, hi")
    assert stack.get(f"/v1/conversations/{conversation_id}/messages")["items"][0]["metadata"] == {"ticket": "7"}
    for task, who, code in ((order, "bob", "conversation_mismatch"), ("follow_up_email", "ana", "task_mismatch")):
        with pytest.raises(
            openai.ConflictError,
        ) as refused:
            Chat(stack, task, user=who).say("hi", metadata={"conversation_id": name})
        assert (refused.value.code, refused.value.response.headers["x-should-retry"]) == (code, "false")
    stranger = Chat(add_tenant(stack), order, metadata={"conversation_id": conversation_id})
    assert (stranger.say("hi"), len(stranger.stored())) == ("Which colour?", 2)


def test_a_token_stays_in_its_conversation_and_gets_no_link(stack, errand):
    stack.model.on(word := trigger(), question("For whom?"), proposal(errand.tool, note=word))
    conversation_id = stack.conversation(errand.task)
    chat = Chat(Api(stack.url, stack.post(f"/v1/conversations/{conversation_id}/tokens")["token"]), errand.task)
    chat.say(word)
    assert chat.say("Ana") == chat.regenerate() == "Shall I?"
    assert len(chat.stored()) == 4
    assert chat.conversation_id == conversation_id
    assert chat.api.decide(chat.ids["approval_id"], "deny")["status"] == "denied"
    with pytest.raises(openai.NotFoundError):
        chat.say("Hi", metadata={"conversation_id": stack.conversation(errand.task)})


@pytest.mark.parametrize("stream", [False, True])
def test_only_the_link_approves_and_the_next_request_gets_the_outcome(stack, errand, stream):
    proposed = proposal(errand.tool, note=(word := trigger()))
    stack.model.on(word, proposed, proposed, draft("Booked", "Table 12"), "You are welcome.", "Gladly.")
    chat = Chat(stack, errand.task, stream=stream)
    assert chat.say(word).startswith(f"Shall I?\n\n{stack.url}/c/")
    call = {"id": chat.ids["approval_id"], "type": "function", "function": {"name": errand.tool, "arguments": "{}"}}
    chat.messages += [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "approved"},
    ]
    again = chat.say("Yes, I approve")
    assert (stack.get(f"/v1/approvals/{call['id']}")["status"], errand.calls(word)) == ("superseded", [])
    follow_link(stack, again)
    wait_for_outcome(stack, chat)
    assert chat.say("Done") == "Booked\n\nTable 12\n\nYou are welcome."
    assert chat.regenerate() == "Booked\n\nTable 12\n\nGladly."
    assert ("tool", "Table 12") in chat.stored()
    assert chat.say("Bye") == "Gladly."
    assert errand.calls(word) == [{"note": word}]


def test_an_outcome_that_is_still_being_written_comes_first(stack, errand):
    outcome = Reply("Booked ", gate := Gate(), "for you.")
    rule = stack.model.on(word := trigger(), proposal(errand.tool, note=word), outcome, "Bye.")
    chat = Chat(stack, errand.task)
    follow_link(stack, chat.say(word))
    rule.wait_for_requests(2)
    messages = [*chat.messages, {"role": "user", "content": "Done"}]
    stream = chat.client.chat.completions.create(model=errand.task, messages=messages, stream=True)
    gate.open()
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Booked for you.\n\nBye."


def test_regenerating_a_proposal_shows_its_outcome_and_calls_nothing_again(stack, errand):
    stack.model.on(word := trigger(), proposal(errand.tool, note=word), "Booked.", "Bye.")
    chat = Chat(stack, errand.task, extra_headers={"X-OpenWebUI-Chat-Id": trigger()})
    proposed, conversation_id = chat.say(word), chat.conversation_id
    assert chat.regenerate() == proposed
    follow_link(stack, proposed)
    assert chat.regenerate() == f"{proposed}\n\nBooked."
    assert (chat.say("Thanks"), chat.conversation_id, len(errand.calls(word))) == ("Bye.", conversation_id, 1)


@pytest.mark.parametrize("is_merged", [False, True])
def test_a_request_with_no_new_message_gets_the_outcome_alone(stack, errand, is_merged):
    stack.model.on(word := trigger(), proposal(errand.tool, note=word), "Not booked.", "Bye.")
    chat = Chat(stack, errand.task)
    proposed, conversation_id = chat.say(word), chat.conversation_id
    assert chat.ask() == ""
    follow_link(stack, proposed, "deny")
    assert chat.ask() == "\n\nNot booked."
    if is_merged:
        chat.messages[1:] = [{"role": "assistant", "content": f"{proposed}\n\nNot booked."}]
    assert (chat.say("Thanks"), chat.conversation_id) == ("Bye.", conversation_id)


def test_a_message_does_not_answer_a_question_that_its_user_has_not_seen(stack, errand):
    nodes = {
        "init": {"type": "tool", "tool": errand.tool, "arguments": {"note": trigger()}},
        "phone": {"type": "question", "text": "Your number?"},
        "note": {"type": "draft", "text": "Call {phone}"},
    }
    edges = [{"from": "init", "to": "phone"}, {"from": "phone", "to": "note"}]
    chat = Chat(stack, stack.add_task(tree={"nodes": nodes, "edges": edges}))
    follow_link(stack, chat.say("hi"))
    wait_for_outcome(stack, chat)
    stack.model.on(done := trigger(), '{"intent": "accept"}')
    assert chat.say(done) == "Your number?"
    assert chat.say("555 0100").endswith("Call 555 0100")


def test_a_call_for_staff_shows_no_link_and_holds_no_request_open(stack, recorder):
    tool = stack.add_tool(url=recorder.on("/refund", Answer("Paid")), approver="staff")
    stack.model.on(word := trigger(), proposal(tool), "Refunded.", "As I said.", "Bye.")
    chat = Chat(stack, stack.add_task(tools=[{"tool_name": tool}]), user=word)
    assert "/c/" not in chat.say(word)
    approval_id = chat.ids["approval_id"]
    assert chat.say("Any news?").startswith("A colleague must approve this first.")
    waiting = chat.ids["turn_id"]
    edited = Chat(stack, chat.parameters["model"], chat.messages[:2], user=word)
    with pytest.raises(openai.ConflictError, match="cannot branch"):
        edited.say("Hurry up")
    stack.decide(approval_id)
    stack.wait_turn(waiting)
    assert chat.say("Well?") == "Refunded.\n\nAs I said.\n\nBye."


def test_a_colleagues_words_come_with_the_next_reply(stack, order):
    chat = Chat(stack, order, user=trigger())
    chat.say("hi")
    conversation_id = chat.conversation_id
    stack.http.patch(f"/v1/conversations/{conversation_id}", json={"paused": True})
    assert chat.say("A person, please") == ""
    stack.send(conversation_id, "Stock is low", role="event", reply=False)
    stack.send(conversation_id, "This is Ben.", role="agent")
    assert (chat.regenerate(), chat.conversation_id) == ("This is Ben.", conversation_id)
    stack.send(conversation_id, "How can I help?", role="agent")
    assert (chat.say("Hello?"), chat.conversation_id) == ("How can I help?", conversation_id)


def test_side_requests_enter_no_conversation(stack, errand):
    rule = stack.model.on(word := trigger(), question("For whom?"))
    chat = Chat(stack, errand.task, user=word, extra_headers={"X-Conversation-Id": word})
    chat.say(word)
    quoted = f"USER: {word}\nASSISTANT: For whom?"

    def side(messages, **headers):
        headers = chat.parameters["extra_headers"] | headers
        answer = client_of(stack).chat.completions.create(
            model=errand.task, messages=messages, user=word, extra_headers=headers
        )
        return answer.choices[0].message.content

    assert side([{"role": "user", "content": f"### Task:\nIn JSON.\n<chat_history>\n{word}\n</chat_history>"}]) == "{}"
    title = stack.get(f"/v1/tasks/{errand.task}")["title"]
    assert side([{"role": "user", "content": f"Give this a title.\n{quoted}"}]) == title
    assert (
        side([*chat.messages, {"role": "user", "content": "Name this chat."}], **{"X-Side-Request": "title"}) == title
    )
    assert (len(rule.requests), len(chat.stored())) == (1, 2)
    assert len(stack.get("/v1/conversations", user_id=word)["items"]) == 1
    assert side([{"role": "user", "content": f"Suggest a title for '{word}'. You asked 'For whom?'"}]) == "For whom?"


def test_a_link_in_a_history_is_neither_stored_nor_shown_to_the_model(stack, errand):
    rule = stack.model.on(word := trigger(), proposal(errand.tool, note=word), "Bye.")
    chat = Chat(stack, errand.task)
    link = chat.say(word).split()[-1]
    chat.messages[-1]["content"] += " Edited."
    chat.say(f"What is {link}?")
    assert "Edited." in rule.requests[-1].text
    assert link not in rule.requests[-1].text + str(chat.stored())


def test_strangers_are_told_apart_by_their_system_messages(stack, order):
    ana, bob = (Chat(stack, order, [{"role": "system", "content": trigger()}]) for _ in range(2))
    ana.say(word := trigger())
    first = ana.conversation_id
    bob.say(word, extra_headers={"x-stainless-retry-count": "1"})
    ana.say("Red")
    assert ana.conversation_id == first != bob.conversation_id


def test_an_edit_supersedes_the_proposal_that_it_leaves(stack, errand):
    stack.model.on(word := trigger(), question("How much?"), proposal(errand.tool, note=word))
    chat = Chat(stack, errand.task, user=word)
    chat.say(word), chat.say("1 5kg bag")
    left = chat.ids["approval_id"]
    del chat.messages[-2:]
    chat.say("15kg bag")
    statuses = [stack.get(f"/v1/approvals/{each}")["status"] for each in (left, chat.ids["approval_id"])]
    assert statuses == ["superseded", "pending"]


def test_what_a_failed_request_was_to_show_comes_with_the_next(stack, errand):
    stack.model.on(word := trigger(), "Hello.", Refusal(401), "Bye.")
    chat = Chat(stack, errand.task, user=word)
    chat.say(word)
    stack.send(chat.conversation_id, "This is Ben.", role="agent")
    with pytest.raises(openai.InternalServerError):
        chat.say("Anyone?")
    assert chat.say("Well?") == "This is Ben.\n\nBye."


def test_a_client_that_names_each_fork_can_regenerate_again(stack, order):
    chat = Chat(stack, order)
    chat.say(trigger())
    assert chat.say("Red", metadata={"conversation_id": chat.conversation_id}) == "Which size?"
    for _ in range(2):
        assert chat.regenerate(metadata={"conversation_id": chat.conversation_id}) == "Which size?"


def test_a_retry_is_not_taken_for_a_request_whose_metadata_differs_only_in_spaces(stack, order):
    first, second = (Chat(stack, order, user="ana", metadata={"room": room}) for room in ("1 12", "11 2"))
    first.say(word := trigger())
    second.say(word, extra_headers={"x-stainless-retry-count": "1"})
    assert first.conversation_id != second.conversation_id
