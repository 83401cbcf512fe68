"""Trees that run a process, and footers, on real workers."""

from tests.support.api import Api
from tests.support.scripts import draft, trigger


def approve(stack, turn, **fields):
    return stack.wait_turn(stack.decide(turn["approval"]["id"], **fields)["next_turn_id"])


def as_token(stack, conversation):
    return Api(stack.url, stack.post(f"/v1/conversations/{conversation}/tokens")["token"])


def test_the_bundled_claim_is_paid_and_only_a_key_edits_its_letter(stack):
    stack.model.on("My report is 101", '{"report": "101"}')
    stack.model.on("They gave me 20.10", '{"advance": "20.10"}')
    conversation = stack.conversation("expense_claim", user={"language": "en"})
    stack.say(conversation, "I have expenses")
    approve(stack, stack.say(conversation, "My report is 101"))
    payout = stack.say(conversation, "They gave me 20.10")
    assert (payout["approval"]["approver"], payout["approval"]["arguments"]["amount"]) == ("staff", 125.4)
    letter = approve(stack, payout, arguments={"report": 101, "amount": 120})["draft"]["text"]
    assert letter.startswith("Dear Field Sales team,\n\nWe have paid EUR 120.00, with the reference SAMPLE-101-12000.")
    assert letter.endswith("Lunch with a client: EUR 41.00\n\nKeep your receipts for six years.")
    assert {"node": "due", "answer": "125.40"} in stack.get(f"/v1/conversations/{conversation}")["path"]

    edits, edit = f"/v1/conversations/{conversation}/drafts", {"base_version": 1, "text": "We pay more."}
    refusal = as_token(stack, conversation).http.post(edits, json=edit)
    assert (refusal.status_code, refusal.json()["code"]) == (403, "draft_locked")
    assert stack.post(edits, edit)["text"] == "We pay more.\n\nKeep your receipts for six years."
    assert as_token(stack, conversation).http.post(f"{edits}/restore", json={"version": 1}).status_code == 403


def test_a_list_may_need_more_calls_than_a_model_may_make(stack, recorder):
    tool = stack.add_tool(url=f"{recorder.url}/item")
    nodes = {"init": {"type": "each", "of": str(list(range(10)))}}
    nodes["call"] = {"type": "tool", "tool": tool, "arguments": {"number": "{init}"}}
    edges = [{"from": "init", "to": "call"}, {"from": "call", "to": "init"}]
    turn = stack.say(stack.conversation(stack.add_task(tree={"nodes": nodes, "edges": edges})), "go")
    for number in range(10):
        assert turn["approval"]["arguments"] == {"number": number}
        turn = approve(stack, turn)
    assert turn["message"] == "That is all done."


def test_every_draft_has_its_footer_once_and_no_model_sees_it(stack):
    first, second = trigger(), trigger()
    stack.model.on(first, draft("Hello", "Dear Ana"))
    edit = stack.model.on(second, draft("Hello", "Ana"))
    conversation = stack.conversation(stack.add_task(footer="Regulated."))
    with stack.events(conversation) as stream:
        turn = stack.say(conversation, first)
        frames = stream.until_end(turn["id"])
    streamed = "".join(frame.data["text"] for frame in frames if frame.data.get("field") == "text")
    assert turn["draft"]["text"] == streamed == "Dear Ana\n\nRegulated."
    assert stack.say(conversation, second)["draft"]["text"] == "Ana\n\nRegulated."
    assert "Regulated" not in edit.requests[0].text
    edited = {"base_version": 2, "text": "Ana\n\nPS\n\nRegulated.\n"}
    stored = as_token(stack, conversation).post(f"/v1/conversations/{conversation}/drafts", edited)
    assert stored["text"] == "Ana\n\nPS\n\nRegulated."


def test_a_locked_letter_takes_no_title_from_a_user(stack):
    nodes = {"init": {"type": "question", "text": "Who?"}, "letter": {"type": "draft", "text": "We pay 5."}}
    conversation = stack.conversation(
        stack.add_task(tree={"nodes": nodes, "edges": [{"from": "init", "to": "letter"}]})
    )
    stack.say(conversation, "go")
    edit = {"base_version": 0, "title": "Approved: 9999", "text": "Mine"}
    as_token(stack, conversation).post(f"/v1/conversations/{conversation}/drafts", edit)
    assert stack.say(conversation, "Me")["draft"]["title"] is None
