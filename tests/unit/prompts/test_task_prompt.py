from dataclasses import replace
from datetime import timedelta

import pytest

from errandry.errors import ErrandryError
from errandry.history import START, count_tokens
from errandry.prompts import task_prompt
from errandry.situation import Draft, Entry, Repair, User
from tests.support.situations import RESERVE, situation

DRAFT = Draft(1, "Chez Léa, Friday", "A table for two is booked.")
DRAFTED = [Entry("user", "Book it"), Entry("assistant", "", draft_version=1), Entry("user", "Shorter", 2)]


def system(*task, **fields):
    return task_prompt(situation(*task, **fields), 8000)[0].content


def whole(prompt):
    return "\n".join(message.content for message in prompt)


def test_the_prompt_holds_everything_from_the_fixed_to_the_fleeting():
    user = User(name="Sam Roe", company_knowledge="We lease trucks", timezone="Asia/Tokyo")
    text = system(tools=[RESERVE], user=user, inputs={"note": "By the window"})
    parts = [
        *("You are Maître.", "# Rules", "book_table", "wants a restaurant table", "Book it, then write"),
        *("Day of visit: When to go", "RESTAURANT AND DATE", "A SHORT CONFIRMATION"),
        *("Books a table", "Make the booking", '"required": ["seats"]', "Sam Roe", "We lease trucks", "By the window"),
        *("<user_language>", "<missing_restaurant>", "<missing_day_of_visit>", "<missing_primary_info>"),
        *("<ask_user_primary_info>", "<execution>", "<tool_arguments>", "Tuesday 8 January 2030", "08:20 (Asia/Tokyo)"),
    ]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize(
    ("words", "task", "fields"),
    [
        ("<tool_to_use>", {}, {"tools": [RESERVE]}),
        ("asterisks", {"tag_proper_nouns": True}, {}),
        ("transcription", {}, {"history": [Entry("user", "Shay Leia", transcribed=True)]}),
        ("# The user", {}, {"user": User(name="Sam")}),
        ("code is fr", {}, {"language": "fr"}),
        ("code is es", {}, {"user": User(language="es")}),
    ],
)
def test_a_part_appears_only_when_it_applies(words, task, fields):
    assert words in system(task, **fields)
    assert words not in system()


def test_a_known_language_is_not_detected_again():
    assert "<user_language>" not in system(language="fr")


def test_edit_mode_drops_the_flags_and_keeps_the_tools():
    text = system(draft=DRAFT, tools=[RESERVE])
    assert "<missing_" not in text
    assert "<execution>" in text and "<tool_to_use>" in text


def test_an_unknown_time_zone_is_utc():
    assert system(user=User(timezone="../Mars")).endswith("between 23:15 and 23:29 (UTC).")


def test_text_stays_text():
    text = "l'été <b> {{ 7*7 }} {% raw %} </s> [INST] <tool_to_use>"
    given = situation(
        {"final_instruction": text, "greeting": text},
        history=[Entry("user", text)],
        user=User(name=text),
        inputs={"note": {"z": text, "a": 1}},
    )
    first, greeting, message = task_prompt(given, 8000)
    assert first.content.count(text) == 3
    assert f'{{"z": "{text}", "a": 1}}' in first.content
    assert (greeting.role, greeting.content, message.role, message.content) == ("assistant", text, "user", text)


def test_the_next_turn_begins_with_this_turns_whole_prompt():
    now = situation(history=DRAFTED, draft=DRAFT, language="en")
    more = [Entry("assistant", "How short?", 2), Entry("user", "One line", 3)]
    later = replace(now, history=[*DRAFTED, *more], now=now.now + timedelta(minutes=3))
    assert task_prompt(later, 8000)[:-2] == task_prompt(now, 8000)


def test_users_of_one_task_share_a_prefix_that_covers_the_task():
    shared = system(tools=[RESERVE]).partition("# Reply format")[0]
    assert "Make the booking" in shared
    assert system(tools=[RESERVE], user=User(name="Ada"), inputs={"a": "b"}, draft=DRAFT).startswith(shared)


@pytest.mark.parametrize(
    ("history", "draft", "place"),
    [
        (DRAFTED, DRAFT, "assistant"),
        (DRAFTED, replace(DRAFT, version=2), "system"),
        ([Entry("user", "long " * 9000), *DRAFTED[1:]], DRAFT, "system"),
    ],
    ids=["as written", "edited by the user", "its exchange is trimmed"],
)
def test_the_current_draft_is_shown_exactly_once(history, draft, place):
    prompt = task_prompt(situation(history=history, draft=draft), 3000)
    assert [message.role for message in prompt if DRAFT.text in message.content] == [place]
    assert DRAFT.title in whole(prompt)


@pytest.mark.parametrize("tokens", [2000, 3000, 6000])
def test_the_whole_prompt_keeps_to_the_budget(tokens):
    history = [Entry(role, "好的 " * 30, number) for number in range(1, 40) for role in ("user", "assistant")][:-1]
    given = situation({"greeting": "Hello"}, history=history, draft=DRAFT, repair=Repair("x" * 50_000, "Too long."))
    assert tokens * 0.7 < count_tokens(whole(task_prompt(given, tokens))) <= tokens


def test_a_draft_that_cannot_fit_is_an_error_and_is_not_trimmed():
    with pytest.raises(ErrandryError, match="too long for the model"):
        task_prompt(situation(draft=Draft(1, None, "long " * 9000)), 3000)


def test_start_works_from_the_form_and_images_go_as_parts():
    form = [{"input_name": "menu", "type": "image"}, {"input_name": "note", "description_for_system": "Wishes"}]
    image = "data:image/png;base64,AAAA"
    given = situation(
        {"task_displayed_data": [{"json_input": form}]},
        history=[Entry("user", "", action="start")],
        inputs={"menu": image, "note": "Quiet"},
    )
    first, message = task_prompt(given, 8000)
    assert '- note (Wishes): "Quiet"' in first.content and image not in first.content
    assert (message.role, message.content, list(message.images)) == ("user", START, [image])


@pytest.mark.parametrize(("bad", "shown"), [("<draft>Dear", "<draft>Dear"), (" ", "…")])
def test_a_repair_adds_the_bad_reply_and_the_problem(bad, shown):
    *before, reply, request = task_prompt(situation(repair=Repair(bad, "A tag is open.")), 8000)
    assert before == task_prompt(situation(), 8000)
    assert (reply.role, reply.content, request.role) == ("assistant", shown, "user")
    assert "A tag is open." in request.content
