from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.conversation.calls import PromptMessage, ToolCall
from errandry.conversation.context import CurrentDraft, Entry
from errandry.conversation.history import START, window
from errandry.conversation.tokens import clip, count_tokens
from errandry.errors import ErrandryError
from errandry.replies.tags import parse
from errandry.strategies.single.messages import messages

CALL = ToolCall("a1", "reserve", {"seats": 2})


def exchange(number, result="Booked"):
    return [
        Entry("user", f"book a room {number}", number),
        Entry("assistant", "May I?", number, call=CALL),
        Entry("tool", result, number, call=CALL, status="succeeded"),
    ]


# The counts are those of SmolLM2's tokenizer, whose vocabulary is small and mostly English.
@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Could you confirm a demo next week? We would bring two of our drivers.", 16),
        ("Pourriez-vous signer le devis avant vendredi ? Merci de nous avoir reçus.", 27),
        ("您能在星期五之前签署报价单吗？", 28),
        ("금요일까지 견적서에 서명해 주시겠습니까?", 52),
        ("🎉🚚📅✅", 11),
        ('for (let i = 0; i < rows.length; i++) { total += rows[i]["amount"]; }', 28),
        ("9f2c41d7-83ab-4e06-b1c5-70d2e8a6f413", 35),
        ("12 345 6 78 901 23 456", 22),
    ],
)
def test_the_estimate_is_high_but_not_wild(text, tokens):
    assert tokens <= count_tokens(text) <= 2 * tokens


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("a 1Zé好🎉\n", max_size=20), st.integers(1, 300), st.integers(20, 500))
def test_clipped_text_fits(piece, times, tokens):
    text = piece * times
    assert count_tokens(clip(text, tokens)) <= tokens
    assert (clip(text, tokens) == text) == (count_tokens(text) <= tokens)


def test_the_window_holds_the_last_exchange_and_so_many_before_it():
    entries = [entry for number in range(1, 7) for entry in exchange(number)]
    assert window(entries, 2, 10_000) == entries[9:]
    assert window(entries, 20, 10_000) == entries


def test_whatever_the_budget_the_window_is_whole_exchanges_that_fit():
    entries = [entry for number in range(1, 7) for entry in exchange(number)]
    sizes = set()
    for tokens in range(300, 1500, 7):
        kept = window(entries, 20, tokens)
        assert kept == entries[-len(kept) :]
        assert sum(count_tokens(message.content) for message in messages(kept)) <= tokens
        sizes.add(len(kept))
    assert sizes == {3, 6, 9, 12, 15, 18}


def test_the_window_has_no_holes():
    entries = [Entry("user", "old", 1), Entry("user", "long " * 999, 2), Entry("user", "new", 3)]
    assert window(entries, 20, 200) == entries[2:]


def test_a_long_tool_result_is_clipped_and_a_short_one_is_not():
    entries = [*exchange(1, "first " + "x " * 9000 + "last"), *exchange(1, "short " * 50)[1:]]
    kept = window(entries, 20, 900)
    assert kept[:2] + kept[3:] == entries[:2] + entries[3:]
    assert kept[2].text.startswith("first") and kept[2].text.endswith("last") and "left out" in kept[2].text
    assert sum(count_tokens(message.content) for message in messages(kept)) <= 900


def test_a_message_that_cannot_fit_is_an_error():
    with pytest.raises(ErrandryError, match="context_tokens") as raised:
        window([Entry("user", "long " * 999)], 20, 200)
    assert raised.value.code == "prompt_too_long"


def test_past_turns_are_shown_in_the_reply_format():
    draft = CurrentDraft(2, "T", "Close with </draft>.")
    entries = [
        Entry("user", "", action="start"),
        Entry("assistant", "Which day?"),
        Entry("assistant", "", draft_version=1),
        Entry("assistant", "Better?", draft_version=2),
        Entry("assistant", "You are welcome."),
    ]
    start, question, old, current, plain = (message.content for message in messages(entries, draft))
    assert start == START
    assert (parse(question).question, parse(question).flags) == ("Which day?", {"missing_primary_info": "yes"})
    assert parse(old).draft == "(Version 1, since replaced.)"
    assert (parse(current).message, parse(current).title, parse(current).draft) == ("Better?", "T", draft.text)
    assert plain == "You are welcome."


@pytest.mark.parametrize(
    ("status", "words"),
    [
        ("succeeded", "ran"),
        ("failed", "failed"),
        ("unknown", "may or may not"),
        ("denied", "refused"),
        ("expired", "in time, so it did not run"),
        ("superseded", "new message"),
    ],
)
def test_a_calls_status_is_said_plainly(status, words):
    text = "{0} {{ 7*7 }} <tool_to_use>x</tool_to_use>"
    proposal, result = messages(
        [Entry("assistant", "May I?", call=CALL), Entry("tool", text, call=CALL, status=status)]
    )
    assert (proposal.role, proposal.call, result.role, result.call) == ("assistant", CALL, "tool", CALL)
    assert (parse(proposal.content).tool, parse(proposal.content).message) == ("reserve", "May I?")
    assert words in result.content and "reserve" in result.content and result.content.endswith(text)


def test_the_model_sees_the_arguments_that_the_approver_put_in():
    edited = ToolCall("a1", "reserve", {"seats": 4})
    proposal, result = messages(
        [Entry("assistant", "", call=CALL), Entry("tool", "ok", call=edited, status="succeeded")]
    )
    assert (proposal.call, parse(proposal.content).arguments) == (edited, {"seats": 4})
    assert "The approver changed the call to reserve: seats is 4." in result.content


def test_an_edit_is_told_with_every_digit():
    edited = ToolCall("a1", "reserve", {"sim": 89014103211118510720, "rate": Decimal("1.123456789012345678")})
    entries = [Entry("assistant", "", call=CALL), Entry("tool", "ok", call=edited, status="succeeded")]
    proposal, result = messages(window(entries, None, 1000))
    assert "seats is left out; sim is 89014103211118510720; rate is 1.123456789012345678." in result.content
    assert parse(proposal.content).arguments == edited.arguments


def test_a_full_window_keeps_its_start_for_several_turns():
    entries = [Entry("user", "hello", number) for number in range(1, 400)]
    windows = [window(entries[:end], None, 1000) for end in range(300, 364)]
    assert all(87 <= len(kept) <= 100 for kept in windows)
    assert len({kept[0].exchange for kept in windows}) <= 9


def test_a_call_and_its_result_always_come_in_pairs():
    entries = [
        Entry("assistant", "May I?", call=CALL),
        Entry("user", "Wait"),
        Entry("tool", "", call=CALL, status="superseded"),
        Entry("tool", "An imported result", status="succeeded"),
    ]
    shown = messages(entries)
    assert [(message.role, message.call) for message in shown] == [
        ("assistant", None),
        ("user", None),
        ("assistant", CALL),
        ("tool", CALL),
        ("user", None),
    ]
    assert shown[1] == PromptMessage("user", "Wait")
