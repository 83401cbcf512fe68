import pytest

from errandry.conversation.calls import Completion, Request
from errandry.replies.answers import answer_of, stream_answer
from errandry.replies.reasoning import ReasoningFilter
from errandry.replies.tags import Delta, TagParser, parse
from errandry.replies.tags.parser import MAX_WITHDRAWALS
from errandry.replies.tags.writing import CLEAR, TagWriter
from tests.support.chunkings import streamed

WORK = "<execution><title>T</title><draft>B</draft></execution>"
CALL = '<tool_to_use>pay</tool_to_use><tool_arguments>{"sum": 5}</tool_arguments>'
# What comes before the reasoning, between it and the answer, and after the answer.
FAMILIES = [
    *((f"<{name}>", f"</{name}>", "") for name in ("think", "Thinking", "thought", "seed:think", "mm:think")),
    ("[THINK]", "[/THINK]", ""),
    ("<|channel>thought\n", "<channel|>", ""),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>", "<|return|>"),
    ("◁think▷", "◁/think▷", ""),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>", ""),
    ("<|begin_of_thought|>", "<|end_of_thought|>\n<|begin_of_solution|>", "<|end_of_solution|>"),
]


def filtered(text, opened=False):
    results = set()
    for chunks in ([text], text):
        reasoning = ReasoningFilter(opened)
        shown = "".join(chunk if reasoning.passing else reasoning.feed(chunk) for chunk in chunks)
        results.add(shown + reasoning.close())
    (result,) = results
    return result


def read(raw):
    reply = streamed([raw])
    assert reply == streamed(raw) and reply.complete
    return reply.message, reply.draft, reply.tool


@pytest.mark.parametrize(("opening", "closing", "end"), FAMILIES)
def test_every_familys_reasoning_is_left_out(opening, closing, end):
    rest = f"Perhaps {CALL}, or <draft>A</draft>.{closing}\n{WORK}{end}"
    assert filtered(f"\n{opening}{rest}") == filtered(rest, opened=True) == answer_of(rest) == WORK
    assert filtered(f"{opening}Cut off in mid-thought") == ""
    assert read(opening + rest) == read(rest) == ("", "B", None)
    assert read(f"Hello.\n{opening}{rest}") == ("Hello.", "B", None)


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("<think>a</think> <think>b</think>Hello", "Hello"),
        ("<think>I end with `</think>` or [/THINK].</think>Hello", "Hello"),
        ("</think>\n\nHello", "Hello"),
        ("<|channel|>final<|message|>a <| b<|end|>", "a <| b"),
        *((text, text) for text in (" analysis of costs", "[Think big]", "a", "<thoughts>", "Say [THINK] twice")),
    ],
)
def test_what_the_filter_lets_through(text, answer):
    assert filtered(text) == answer


def test_harmony_without_its_special_tokens():
    tokens = ["analysis", "We", " greet", ".", "assistant", "final", "Hello"]
    assert "".join(map(ReasoningFilter(opened=False).feed, tokens)) == "Hello"


@pytest.mark.parametrize(
    "reasoning",
    [
        "I should use <draft> tags.\n",
        "I should use <draft> tags ",
        "I should wrap it in <execution> tags.",
        "I set <missing_day> to no, and ask in <ask_user_primary_info> if need be.\n",
        'The <tool_arguments> need a 5" nail.\n',
        "A first try:\n<execution><title>A</title><draft>Dear... no.\n",
        "<draft>Dear... no.\n",
        f"Perhaps:\n```xml\n{CALL}\n```\nNo.\n",
        f"Perhaps:\n```xml\n{CALL}\n",
        "A stray ` and a mention of </think> as well.\n",
    ],
)
def test_all_before_a_bare_closing_marker_is_reasoning(reasoning):
    assert read(f"{reasoning}</think>\n{WORK}") == ("", "B", None)
    if not reasoning.endswith(" "):
        assert read(f"{reasoning}</think>\nHere:\n```xml\n{WORK}\n```") == ("Here:", "B", None)
        assert read(f"{reasoning}</think>\nWhich day?") == ("Which day?", None, None)


def test_a_marker_that_ends_its_paragraph_after_a_word_ends_reasoning():
    assert read(f"Perhaps {CALL} but I ask first </think>\n\nWhich day?") == ("Which day?", None, None)


MENTIONS = [
    "- Qwen writes </think>\n- Magistral writes [/THINK]",
    "It ends with </think> and starts with [THINK].",
    "Strip `</think>`, **[/THINK]** and (<channel|>) from it.",
    "The tag is: </think>",
    "It writes <think>...</think> first.",
    "Like this:\n```\n<think>\nHm.\n</think>\n```",
]


@pytest.mark.parametrize("text", [*MENTIONS, "</think>", "[THINK]", "a\n</think>\n<title>b</title>", "a[/THINK]b"])
def test_a_draft_that_mentions_a_marker_keeps_all_its_text(text):
    raw = f"Here it is.\n<execution><title>T</title><draft>{text}</draft></execution>"
    assert read(raw) == ("Here it is.", text, None)
    assert answer_of(raw) == raw


@pytest.mark.parametrize("text", MENTIONS)
def test_so_does_plain_text(text):
    assert read(text) == (text, None, None)
    assert answer_of(text) == text


def test_reasoning_that_was_given_out_is_withdrawn_as_soon_as_it_ends():
    parser = TagParser()
    assert parser.feed("I should use <draft> tags.\n") == [Delta("message", "I should use"), Delta("text", "tags.")]
    assert (parser.feed("</think>"), parser.withdrawals) == ([], 1)
    assert parser.feed("\nWhich day") == [Delta("message", "Which day")]


def test_reasoning_that_was_not_given_out_needs_no_withdrawal():
    parser = TagParser()
    assert (parser.feed("Hm.</think><draft>Dear"), parser.withdrawals) == ([Delta("text", "Dear")], 0)


def test_withdrawals_have_a_limit():
    parser, chunks = TagParser(), ["<title>T</title><draft>", *["a", CLEAR] * 20, "B</draft>"]
    for chunk in chunks:
        parser.feed(chunk)
    assert parser.withdrawals == MAX_WITHDRAWALS
    assert streamed(chunks).draft == "B"


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("I should use <draft> tags.\n</think>\n\nDear Ana", "Dear Ana"),
        ("Hm.\n<draft>no\n[/THINK]Dear Ana", "Dear Ana"),
        ("Hm.\n[BEGIN FINAL RESPONSE]\nDear Ana\n[END FINAL RESPONSE]", "Dear Ana"),
        *((text, text) for text in (*MENTIONS, str(CLEAR))),
    ],
)
async def test_a_streamed_field_ends_with_only_the_answer(text, answer):
    async def model(request, on_text):
        for character in text:
            on_text(character)
        return Completion(answer_of(text), "stop")

    parts = []
    writer = TagWriter(parts.append)
    with writer.message() as write:
        write("Before.")
    for field in (writer.message, writer.draft):
        with field() as write:
            await stream_answer(model, Request([]), write)
    reply = streamed(parts)
    assert reply == parse("".join(parts))
    assert (reply.message.split(None, 1), reply.draft) == (["Before.", answer], answer)
