from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest

from errandry.conversation.context import CurrentDraft, Entry, Repair, User
from errandry.conversation.history import OMITTED, START
from errandry.conversation.tokens import count_tokens
from errandry.errors import ErrandryError
from errandry.strategies.single.prompt import task_prompt
from tests.support.contexts import RESERVE, context

DRAFT = CurrentDraft(1, "Chez Léa, Friday", "A table for two is booked.")
DRAFTED = [Entry("user", "Book it"), Entry("assistant", "", draft_version=1), Entry("user", "Shorter", 2)]


def system(*task, **fields):
    return task_prompt(context(*task, **fields), 8000)[0].content


def whole(prompt):
    return "\n".join(message.content for message in prompt)


def test_the_prompt_holds_everything_from_least_to_most_changeable():
    user = User(name="Sam Roe", company_knowledge="We lease trucks", timezone="Asia/Tokyo")
    text = system(tools=[RESERVE], user=user, inputs={"note": "By the window"})
    parts = [
        *("You are Maître.", "# Rules", "book_table", "wants a restaurant table", "Book it, then write"),
        *("Day of visit: When to go", "RESTAURANT AND DATE", "A SHORT CONFIRMATION"),
        *("Books a table", "Make the booking", '"required": ["seats"]', "Sam Roe", "We lease trucks", "By the window"),
        *("<missing_restaurant>", "<missing_day_of_visit>", "<missing_primary_info>"),
        *("<ask_user_primary_info>", "<tool_arguments>", "<execution>", "Tuesday 8 January 2030", "08:20 (Asia/Tokyo)"),
    ]
    assert sorted(parts, key=text.index) == parts


@pytest.mark.parametrize(
    ("words", "task", "fields"),
    [
        ("<tool_to_use>", {}, {"tools": [RESERVE]}),
        ("asterisks", {"tag_proper_nouns": True}, {}),
        ("transcription", {}, {"history": [Entry("user", "Shay Leia", transcribed=True)]}),
        ("# The user", {}, {"user": User(name="Sam")}),
        ("Write in French", {}, {"language": "fr"}),
        ("Write in Spanish", {}, {"user": User(language="es")}),
    ],
)
def test_a_part_appears_only_when_it_applies(words, task, fields):
    assert words in system(task, **fields)
    assert words not in system()


def test_a_known_language_is_not_detected_again():
    unclear = [Entry("user", "ok")]
    assert "<user_language>" in system(history=unclear)
    assert "<user_language>" not in system(history=unclear, language="fr") + system()


def test_edit_mode_drops_the_flags_and_keeps_the_tools():
    text = system(draft=DRAFT, tools=[RESERVE])
    assert "<missing_" not in text
    assert "<execution>" in text and "<tool_to_use>" in text


def test_an_unknown_time_zone_is_utc():
    for zone in (None, "../Mars"):
        assert "between 23:15 and 23:29 (UTC). The user's time zone is unknown" in system(user=User(timezone=zone))
    assert "time zone is unknown" not in system(user=User(timezone="UTC"))


def test_text_stays_text():
    text = "l'été <b> {{ 7*7 }} {% raw %} </s> [INST] <tool_to_use>"
    greeted = text.replace("{{ 7*7 }} ", "")  # The checks refuse such braces in a greeting.
    given = context(
        {"final_instruction": text, "greeting": greeted},
        history=[Entry("user", text)],
        user=User(name=text),
        inputs={"note": {"z": text, "a": 1}},
    )
    first, greeting, message = task_prompt(given, 8000)
    assert first.content.count(text) == 3
    assert f'{{"z": "{text}", "a": 1}}' in first.content
    assert (greeting.role, greeting.content, message.role, message.content) == ("assistant", greeted, "user", text)


def test_the_next_turn_begins_with_this_turns_whole_prompt():
    now = context(history=DRAFTED, draft=DRAFT, language="en")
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
    prompt = task_prompt(context(history=history, draft=draft), 3000)
    assert [message.role for message in prompt if DRAFT.text in message.content] == [place]
    assert DRAFT.title in whole(prompt)


@pytest.mark.parametrize("tokens", [2000, 3000, 6000])
def test_the_whole_prompt_keeps_to_the_budget(tokens):
    history = [Entry(role, "好的 " * 30, number) for number in range(1, 40) for role in ("user", "assistant")][:-1]
    given = context({"greeting": "Hello"}, history=history, draft=DRAFT, repair=Repair("x" * 50_000, "Too long."))
    assert tokens * 0.7 < count_tokens(whole(task_prompt(given, tokens))) <= tokens


def test_a_draft_that_cannot_fit_is_an_error_and_is_not_trimmed():
    with pytest.raises(ErrandryError, match="too long for the model"):
        task_prompt(context(draft=CurrentDraft(1, None, "long " * 9000)), 3000)


def test_start_works_from_the_form_and_images_go_as_parts():
    form = [{"input_name": "menu", "type": "image"}, {"input_name": "note", "description_for_system": "Wishes"}]
    image = "data:image/png;base64,AAAA"
    given = context(
        {"task_displayed_data": [{"json_input": form}]},
        history=[Entry("user", "", action="start")],
        inputs={"menu": image, "note": "Quiet"},
    )
    first, message = task_prompt(given, 8000)
    assert '- note (Wishes): "Quiet"' in first.content and image not in first.content
    assert (message.role, message.content, list(message.images)) == ("user", START, [image])


@pytest.mark.parametrize(("bad", "shown"), [("<draft>Dear", "<draft>Dear"), (" ", "…")])
def test_a_repair_adds_the_bad_reply_and_the_problem(bad, shown):
    *before, reply, request = task_prompt(context(repair=Repair(bad, "A tag is open.")), 8000)
    assert before == task_prompt(context(), 8000)
    assert (reply.role, reply.content, request.role) == ("assistant", shown, "user")
    assert "A tag is open." in request.content


ALLERGY = [Entry("user", "I am allergic to nuts"), *(Entry("user", "And more", number) for number in range(2, 60))]
ALLERGY.insert(-1, Entry("assistant", "Noted.", 58))


def test_history_fills_the_window():
    text = whole(task_prompt(context(history=ALLERGY), 8000))
    assert "allergic to nuts" in text and OMITTED not in text


@pytest.mark.parametrize(
    ("task", "history", "tokens"),
    [({"max_history_entries": 5}, ALLERGY, 8000), ({}, ALLERGY, 1300), ({}, ALLERGY[1:], 8000)],
)
def test_an_omission_is_marked(task, history, tokens):
    text = whole(task_prompt(context(task, history=history), tokens))
    assert "allergic to nuts" not in text and OMITTED in text and count_tokens(text) <= tokens


def test_the_prompt_says_who_approves():
    staff = system(tools=[replace(RESERVE, approver="staff")])
    assert "Approved by: staff" in staff and "a colleague must approve" in staff
    assert "Approved by: the user" in system(tools=[RESERVE, replace(RESERVE, name="pay", approver="staff")])
    assert "colleague" not in system(tools=[RESERVE])


def test_a_repair_does_not_ask_for_another_value():
    prompt = task_prompt(context(tools=[RESERVE], repair=Repair("…", "9000 is too many.")), 8000)
    assert "do not alter it: propose no call, and ask the user" in prompt[-1].content


def test_inputs_keep_their_digits():
    text = system(inputs={"sim": [89014103211118510720, Decimal("1.123456789012345678")]})
    assert "[89014103211118510720, 1.123456789012345678]" in text
