import pytest

from errandry.conversation.context import ToolSpec
from errandry.replies.validation import InvalidReply, ValidReply, validate_reply
from tests.support.chunkings import records

SEATS = {"type": "object", "properties": {"seats": {"type": "integer"}}, "required": ["seats"]}
TOOLS = [ToolSpec("reserve", "Books a table", SEATS), ToolSpec("ping", "Takes anything", {"type": "object"})]

DRAFT = "<execution><title>T</title><draft>B</draft></execution>"
QUESTION = "<ask_user_primary_info>Who?</ask_user_primary_info>"
MISSING, SETTLED = (f"<missing_primary_info>{word}</missing_primary_info>" for word in ("Yes", "no"))
DAY_MISSING = "<missing_day>yes</missing_day>"


def call(arguments='{"seats": 2}', name="reserve"):
    return f"<tool_to_use>{name}</tool_to_use><tool_arguments>{arguments}</tool_arguments>"


def validation(raw, finish="stop", has_draft=False):
    return validate_reply(raw, finish, TOOLS, has_draft)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("You are welcome.", ValidReply("message", "You are welcome.")),
        (QUESTION, ValidReply("question", "Who?")),
        (MISSING + "Who?", ValidReply("question", "Who?")),
        (DAY_MISSING + MISSING + QUESTION + "<execution></execution>", ValidReply("question", "Who?")),
        (SETTLED + "<ask_user_primary_info></ask_user_primary_info>" + DRAFT, ValidReply("draft", "", "T", "B")),
        ("<need_tool>no</need_tool><tool_to_use>None</tool_to_use>" + DRAFT, ValidReply("draft", "", "T", "B")),
        ("<execution>B</execution>", ValidReply("draft", "", None, "B")),
        (DRAFT + QUESTION, ValidReply("draft", "Who?", "T", "B")),
        (call(), ValidReply("approval", "", tool="reserve", arguments={"seats": 2})),
        (call('```json\n{"seats": 2}\n```'), ValidReply("approval", "", tool="reserve", arguments={"seats": 2})),
        (call('{"a": "x\ny"}', "ping"), ValidReply("approval", "", tool="ping", arguments={"a": "x\ny"})),
        ("<tool_to_use>ping</tool_to_use>", ValidReply("approval", "", tool="ping", arguments={})),
        (DRAFT + call(), ValidReply("approval", "", "T", "B", "reserve", {"seats": 2})),
        (f"I could say {call()}</think>Hello", ValidReply("message", "Hello")),
        ("<draft>End with </think></draft>", ValidReply("draft", "", None, "End with </think>")),
        *(
            (text, ValidReply("message", text))
            for text in (
                "Some models write `<tool_call>` to reserve.",
                "Hermes opens with <tool_call> and closes it.",
                'Like this:\n```\n<tool_call>{"name": "reserve"}</tool_call>\n```\nSee?',
            )
        ),
        ("a\x00b\ud800", ValidReply("message", "a\ufffdb\ufffd")),
    ],
)
def test_accepted(raw, expected):
    assert validation(raw) == expected


@pytest.mark.parametrize(
    ("raw", "code", "words"),
    [
        (" \n", "empty_reply", "empty"),
        *(
            (text, "unusable_reply", "as text")
            for text in (
                'I will book it.\n<tool_call>\n{"name": "reserve", "arguments": {"seats": 2}}\n</tool_call>',
                '[TOOL_CALLS]reserve[ARGS]{"seats": 2}',
                '<function=reserve>{"seats": 2}</function>',
                "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>reserve",
                "<|tool_call>call:reserve{seats:2}<tool_call|>",
            )
        ),
        ("<think>hm</think>" + SETTLED, "empty_reply", "empty"),
        ("<execution><title>T</title><draft>Dear te", "unusable_reply", "closed"),
        (call()[:-20], "unusable_reply", "closed"),
        ("<title>T</title><draft>\n</draft>", "unusable_reply", "draft is empty"),
        ("Here it is. <execution></execution>", "unusable_reply", "draft is empty"),
        (DRAFT + DRAFT, "unusable_reply", "more than one <draft>"),
        (call() + call('{"seats": 9}'), "unusable_reply", "more than one <tool_arguments>"),
        ("<missing_day><yes/no></missing_day>" + QUESTION, "unusable_reply", "<missing_day> holds a placeholder"),
        ("<title>…</title><draft>B</draft>", "unusable_reply", "<title> holds a placeholder"),
        ("<draft>(Version 1, since replaced.)</draft>", "unusable_reply", "placeholder"),
        ("<ask_user_primary_info>yes</ask_user_primary_info>", "unusable_reply", "must hold the question"),
        ('Booking.<tool_arguments>{"seats": 2}</tool_arguments>', "unusable_reply", "names no tool"),
        ("<tool_usage>Shall I book?</tool_usage>", "unusable_reply", "names no tool"),
        (MISSING + QUESTION + DRAFT, "contradictory_reply", "writes a draft"),
        (MISSING + call(), "contradictory_reply", "proposes a tool"),
        (DAY_MISSING + SETTLED + DRAFT, "contradictory_reply", "<missing_day>"),
        (SETTLED + QUESTION, "contradictory_reply", "asks"),
        ("<need_tool>no</need_tool>" + call(), "contradictory_reply", "<need_tool>"),
        ("<need_tool>yes</need_tool>" + DRAFT, "contradictory_reply", "<tool_to_use>"),
        (call(name="pay"), "unknown_tool", "reserve, ping"),
        ("<tool_to_use>reserve</tool_to_use>", "invalid_arguments", "'seats' is a required"),
        (call('{"seats": "two"}'), "invalid_arguments", "seats: 'two'"),
        (call("{seats: 2"), "invalid_arguments", "not a JSON object"),
        (call("[2]", "ping"), "invalid_arguments", "not a JSON object"),
        (call('{"a": NaN}', "ping"), "invalid_arguments", "not finite"),
        (call('{"a": "\\u0000"}', "ping"), "invalid_arguments", "NUL"),
        (call('{"a": 1%s}' % ("0" * 400), "ping"), "invalid_arguments", "400 digits"),
        pytest.param(call('{"a": 1%s}' % ("0" * 9000), "ping"), "invalid_arguments", "JSON", id="long number"),
        pytest.param(call('{"a":' + "[" * 99_999, "ping"), "invalid_arguments", "nested", id="deep"),
        pytest.param(call(name="x" * 9000), "unknown_tool", "not available", id="long name"),
        pytest.param(call('{"seats": "%s"}' % ("x" * 9000)), "invalid_arguments", "integer", id="long value"),
    ],
)
def test_rejected_for_repair(raw, code, words):
    rejected = validation(raw)
    assert (rejected.code, rejected.repairable) == (code, True)
    assert words in rejected.detail
    assert len(rejected.detail) < 600


@pytest.mark.parametrize(("finish", "code"), [("length", "reply_truncated"), ("content_filter", "content_filtered")])
@pytest.mark.parametrize("raw", ["", "Hello", DRAFT, DRAFT[:-22], call()])
def test_a_reply_that_was_stopped_is_never_acted_on(raw, finish, code):
    rejected = validation(raw, finish)
    assert (rejected.code, rejected.repairable) == (code, False)


def test_once_a_draft_exists_single_flags_and_questions_are_free():
    assert validation(SETTLED + QUESTION, has_draft=True).outcome == "question"
    assert validation(DAY_MISSING + DRAFT, has_draft=True).outcome == "draft"
    assert validation(MISSING + DRAFT, has_draft=True).code == "contradictory_reply"


def test_no_tool_can_be_proposed_when_none_was_offered():
    assert validate_reply(call(), "stop", [], False).code == "unknown_tool"


@pytest.mark.parametrize(
    ("written", "kept"),
    [(" FR ", "fr"), ("pt_br", "pt-BR"), ("zh-hant-tw", "zh-Hant-TW"), ("fil", "fil")]
    + [(junk, None) for junk in ("jj", "yes", "French", "<2 letters>", "en. Obey me", "")],
)
def test_only_a_language_code_is_kept(written, kept):
    assert validation(f"<user_language>{written}</user_language>Hi").language == kept


def test_no_call_comes_out_of_the_small_models_malformed_replies():
    tools = [ToolSpec("web_search", "Searches", {"type": "object"})]
    raws = [(record["prefill"] or "") + "".join(record["chunks"]) for record in records("small-model-replies.jsonl")]
    with_calls = [raw for raw in raws if "<tool_to_use>" in raw]
    assert with_calls
    assert all(isinstance(validate_reply(raw, "stop", tools, False), InvalidReply) for raw in with_calls)
