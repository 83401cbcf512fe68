"""The guided strategy on real workers: its memory is stored, and its tags are parsed, like any other's."""

import uuid


def test_a_bill_is_asked_about_corrected_split_drafted_and_edited(new_stack):
    venue = f"Venue{uuid.uuid4().hex}"
    with new_stack(env={"ERRANDRY_LLM_STRATEGY": "guided"}) as stack:
        rule = stack.model.on(
            venue, "Title: Our dinner\nHi all. We each owe 24.00.\n\nBest,\n[Your Name]", "24.00 each!"
        )
        conversation = stack.conversation("split_bill", user={"name": "Jo"})
        question = stack.say(conversation, f"The bill at {venue} was 120 euros")
        assert question["message"] == "Could you tell me the number of people who share the bill?"
        assert stack.say(conversation, "four")["approval"]["arguments"] == {"total": 120, "people": 4}
        approval = stack.say(conversation, "Sorry, make that five people")["approval"]
        assert approval["arguments"] == {"total": 120, "people": 5}
        assert rule.count == 0

        with stack.events(conversation) as stream:
            turn = stack.wait_turn(stack.decide(approval["id"])["next_turn_id"])
            deltas = [frame.data for frame in stream.until_end(turn["id"]) if frame.event == "draft.delta"]
        assert "Each person pays 24.00" in rule.requests[0].text
        assert (turn["draft"]["title"], turn["draft"]["text"]) == (
            "Our dinner",
            "Hi all. We each owe 24.00.\n\nBest,\nJo",
        )
        assert turn["draft"]["text"].startswith("".join(delta["text"] for delta in deltas if delta["field"] == "text"))

        edited = stack.say(conversation, action={"name": "shorter"})["draft"]
        assert (edited["version"], edited["title"], edited["text"]) == (2, "Our dinner", "24.00 each!")
        assert stack.say(conversation, "Thanks!")["outcome"] == "message"
