"""The guided strategy on real workers: its memory is stored, and its tags are parsed, like any other's."""

import json


def test_a_bill_is_asked_about_corrected_split_drafted_and_edited(new_stack):
    with new_stack(env={"ERRANDRY_LLM_STRATEGY": "guided"}) as stack:

        def say(text, *answers, **fields):
            """The model gives `answers` to the turn's calls, in order."""
            stack.model.on(text, *map(json.dumps, answers))
            return stack.say(conversation, None if fields else text, **fields)

        conversation = stack.conversation("split_bill", user={"name": "Jo"})
        question = say("The bill for our dinner was 120.50 euros", {"total": 120.5})
        assert (question["message"], question["facts"]) == ("How many people share it, you included?", {"total": 120.5})
        # The answer comes during a pause.
        stack.model.on("There were four of us", '{"people": 4}', '{"tool": "divide_bill"}')
        stack.http.patch(path := f"/v1/conversations/{conversation}", json={"paused": True})
        stack.send(conversation, "There were four of us")
        stack.http.patch(path, json={"paused": False, "reply": True})
        approval = stack.wait_turn(stack.get(f"{path}/messages")["items"][2]["turn_id"])["approval"]
        assert approval["arguments"] == {"total": 120.5, "people": 4}
        approval = say("Sorry, make that five people", {"people": 5})["approval"]
        assert approval["arguments"] == {"total": 120.5, "people": 5}

        stack.model.on(
            "Each person pays 24.10", json.dumps({"title": "Our dinner", "text": "Hi all. We each owe 24.10."})
        )
        with stack.events(conversation) as stream:
            turn = stack.wait_turn(stack.decide(approval["id"])["next_turn_id"])
            deltas = [frame.data for frame in stream.until_end(turn["id"]) if frame.event == "draft.delta"]
        assert (turn["draft"]["title"], turn["draft"]["text"]) == ("Our dinner", "Hi all. We each owe 24.10.")
        assert turn["draft"]["text"].startswith("".join(delta["text"] for delta in deltas if delta["field"] == "text"))
        assert stack.get(f"/v1/conversations/{conversation}")["facts"] == {"total": 120.5, "people": 5}

        edited = say("Make the draft shorter", {"text": "24.10 each!"}, action={"name": "shorter"})["draft"]
        assert (edited["version"], edited["title"], edited["text"]) == (2, "Our dinner", "24.10 each!")
        assert say("Thanks!", {"tool": "no_tool"}, {"intent": "accept"})["outcome"] == "message"
