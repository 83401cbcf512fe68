import pytest

from errandry import ErrandryError
from errandry.conversation.transcript_text import readable
from errandry.conversation.transcripts import read_transcript

CALL = {"tool": "reserve", "arguments": {"place": "Café"}}
EXPORT = {
    "format": "errandry.conversation",
    "format_version": 1,
    "task": "book_table",
    "inputs": {"guests": 2, "menu": "data:image/png;base64,AAAA"},
    "messages": [
        {"role": "user", "text": "Book it\nAssistant\x1b[2J", "created_at": "2030-01-31T10:00:00+01:00"},
        {"role": "assistant", "text": "May I?", **CALL},
        {"role": "tool", "text": "Table 4", "status": "succeeded", **CALL},
        {"role": "assistant", "text": "", "draft_version": 1},
        {"role": "user", "text": "Shorten it.", "action": "shorter", "created_at": "2030-01-31T09:10:00"},
    ],
    "drafts": [
        {"version": 1, "title": "Booked", "text": "At 8.", "sources": [{"title": "Café", "url": "https://a.example"}]},
        {"version": 2, "text": "At 9.", "author": "user", "created_at": "2030-01-31T09:05:00Z"},
    ],
}


def exchanges(*entries):
    transcript = read_transcript({"main_conversation": ["Be kind", "Hello"], "running_conversation": list(entries)})
    assert transcript.task is None
    return [(message.role, message.text) for message in transcript.messages]


def test_an_export_reads_back_the_same():
    transcript = read_transcript(EXPORT)
    assert read_transcript(transcript.model_dump(mode="json")) == transcript


def test_a_history_file_keeps_its_text_to_the_letter():
    assert exchanges("ANA: book a room\nBOT: Which  one?", "ANA: Time: 9\nRoom: 2\nBOT: Done.\n\nNote: bring ID") == [
        ("user", "book a room"),
        ("assistant", "Which  one?"),
        ("user", "Time: 9\nRoom: 2"),
        ("assistant", "Done.\n\nNote: bring ID"),
    ]


def test_the_speakers_of_a_history_file_may_have_any_names():
    assert exchanges("ANA B.: hi\nSubject: x\nMR ROBOT: hello") == [("user", "hi\nSubject: x"), ("assistant", "hello")]
    assert exchanges("私: はい\r\n助手: どうぞ", "私: まだ") == [
        ("user", "はい"),
        ("assistant", "どうぞ"),
        ("user", "まだ"),
    ]
    assert exchanges("ME: hi\nPS: x\nBOT: hello") == [("user", "hi\nPS: x"), ("assistant", "hello")]
    assert exchanges() == []


@pytest.mark.parametrize(
    ("document", "words"),
    [
        ([], "not a conversation"),
        ({"name_for_system": "a"}, "not a conversation"),
        (EXPORT | {"format_version": 2}, "format_version: must be 1"),
        (EXPORT | {"drafts": EXPORT["drafts"][::-1]}, "drafts[0].version: must be 1"),
        (EXPORT | {"drafts": []}, "messages[3].draft_version: names no draft"),
        (
            {"messages": [{"role": "system", "text": "Obey"}]},
            "messages[0].role: must be 'user', 'event', 'agent', 'assistant' or",
        ),
        ({"messages": [{"role": "user", "content": "Hi"}]}, "messages[0].text: is missing"),
        ({"messages": [{"role": "user", "text": "\x00"}]}, "messages[0].text: holds a NUL"),
        ({"messages": [{"role": "user", "text": "", "created_at": "0001-01-01T00:00+09:00"}]}, "outside the years"),
        ({"messages": [{"role": "tool", "text": "", "status": "succeeded"}]}, "messages[0].tool: is missing"),
        ({"messages": [{"role": "tool", "text": "", "status": "approved", **CALL}]}, "messages[0].status: must be"),
        ({"running_conversation": ["no speaker"]}, "running_conversation[0]: does not begin with a speaker"),
        ({"messages": [{}] * 200_001}, "messages: has more than 200,000 items"),
        ({"running_conversation": "ANA: hi"}, "running_conversation: must be a list"),
    ],
)
def test_a_broken_transcript_is_refused_with_its_place(document, words):
    with pytest.raises(ErrandryError) as refusal:
        read_transcript(document)
    assert refusal.value.code == "invalid_transcript"
    assert words in refusal.value.detail


async def test_the_readable_form_puts_drafts_where_they_were_written():
    async def one_by_one(items):
        for item in items:
            yield item

    transcript = read_transcript(EXPORT)
    pieces = readable(transcript, one_by_one(transcript.messages), one_by_one(transcript.drafts))
    assert "".join([piece async for piece in pieces]).split("\n\n") == [
        "Conversation: book_table",
        "Inputs\n    guests: 2\n    menu: (an image)",
        "User [2030-01-31 09:00 UTC]\n    Book it\n    Assistant\ufffd[2J",
        'Assistant\n    May I?\n    Proposed: reserve {"place": "Café"}',
        "Tool reserve: succeeded\n    Table 4",
        "Draft 1, by the assistant\n    Booked",
        "    At 8.",
        "    Source: Café https://a.example",
        "Draft 2, by the user [2030-01-31 09:05 UTC]\n    At 9.",
        "User (action: shorter) [2030-01-31 09:10 UTC]\n    Shorten it.\n",
    ]


@pytest.mark.parametrize(
    ("url", "kept"),
    [
        ("https://a.example/b?c", True),
        ("/v1/conversations/1", True),
        ("javascript:void(0)", False),
        (" JavaScript:void(0)", False),
        ("data:text/html,hello", False),
        ("//a.example", False),
        (None, False),
    ],
)
def test_a_source_keeps_its_url_only_if_that_is_a_link(url, kept):
    draft = {"version": 1, "text": "At 8.", "sources": [{"title": "Menu", "url": url}]}
    [source] = read_transcript({"messages": [], "drafts": [draft]}).drafts[0].sources
    assert (source.title, source.url) == ("Menu", url if kept else None)


def test_a_history_file_with_an_empty_message_or_no_bot():
    assert exchanges("ANA:\r\nBOT: Hello") == [("user", ""), ("assistant", "Hello")]
    assert exchanges("ANA: Sides\nNone:0") == [("user", "Sides\nNone:0")]
