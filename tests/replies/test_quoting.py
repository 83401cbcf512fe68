import pytest

from errandry.replies.tags import Delta, TagParser
from tests.support.chunkings import streamed

WORK = "<execution><title>T</title><draft>B</draft></execution>"
CALL = '<tool_to_use>pay</tool_to_use>\n<tool_arguments>{"sum": 5}</tool_arguments>'
LETTER = "Dear Ana, do come to dinner on Friday."
ASK = "<ask_user_primary_info>Which day?</ask_user_primary_info>"
FLAG = "<missing_primary_info>no</missing_primary_info>"


def read(raw):
    reply = streamed([raw])
    assert reply == streamed(raw) and reply.complete
    return reply.message, reply.draft, reply.tool


@pytest.mark.parametrize("run", ["```", "````", "``````", "~~~", "~~~~"])
@pytest.mark.parametrize("label", ["", "xml", "XML", " html5 \r"])
@pytest.mark.parametrize(
    "echo", ["", "{if <missing_primary_info> == no}\n", "{if nothing is missing}\n", "<think>Hm.</think>\n"]
)
def test_a_fence_around_the_reply_is_no_message(run, label, echo):
    assert read(f"{run}{label}\n{echo}{FLAG}\n{WORK}\n{{endif}}\n{run}\n") == ("", "B", None)


@pytest.mark.parametrize(
    ("raw", "message", "draft", "tool"),
    [
        ("````\n<draft>Run:\n```sh\nls\n```\n</draft>\n````", "", "Run:\n```sh\nls\n```", None),
        ("Here:\n```\n<draft>Run:\n```sh\nls\n```\nNow.</draft>\n```", "Here:", "Run:\n```sh\nls\n```\nNow.", None),
        ("~~~\n<execution><title>T</title><draft>B</execution>\n~~~", "", "B", None),
        (f"```xml\n{WORK}", "", "B", None),
        (f"```\nHere it is.\n{WORK}\n```", "Here it is.", "B", None),
        (f"```\n{FLAG}\n```\n```\n{WORK}\n```", "", "B", None),
        (f"`{WORK}`", "", "B", None),
        (f"Here is your draft:\n```xml\n{WORK}\n```", "Here is your draft:", "B", None),
        (f"Here it is:\n```xml\n{WORK}\n```\nAnything else?", "Here it is:\n\nAnything else?", "B", None),
        (f"I will pay it.\n```xml\n{CALL}\n```\n", "I will pay it.", None, "pay"),
        (f"```xml\n{CALL}\n```\nShall I?", "Shall I?", None, "pay"),
        (f"<need_tool>yes</need_tool>So:\n```\n{CALL}\n```\nShall I?", "So:\n\nShall I?", None, "pay"),
        (f"So:\n```\n{CALL}\n```\n```xml\n<tool_usage>Shall I?</tool_usage>\n```", "So:\n\nShall I?", None, "pay"),
        (f"Sure!\n```xml\n{ASK}\n```\nTell me.", "Sure!\n\nWhich day?\n\nTell me.", None, None),
        (f"Sure!\n```xml\n<draft>{LETTER}</draft>\n```\nGood?", "Sure!\n\nGood?", LETTER, None),
        (f"Sure!\n```xml\n<execution>\n{LETTER}\n</execution>\n```\nGood?", "Sure!\n\nGood?", LETTER, None),
        (f"{WORK}\n```\n{{endif}}\n```", "", "B", None),
        (f"好的~~~\n{ASK}", "好的~~~\nWhich day?", None, None),
        ("`<draft>Run `./x` now</draft>", "`", "Run `./x` now", None),
        (f"It`s ready. {WORK}", "It`s ready.", "B", None),
        ("Here ` <draft>Run `ls` now</draft>", "Here `", "Run `ls` now", None),
        ("`<draft>`ls` lists (`./x`) files</draft>", "`", "`ls` lists (`./x`) files", None),
        (f"A ` too many.\n{CALL}\nAnd ` again.", "A ` too many.\n\nAnd ` again.", None, "pay"),
        (f"Run `ls`{WORK}", "Run `ls`", "B", None),
        (f"I use `<draft>` tags.\n{WORK}", "I use `<draft>` tags.", "B", None),
        (f"Like so:\n```\n{CALL}\n```\nNow:{WORK}", f"Like so:\n```\n{CALL}\n```\nNow:", "B", None),
        ("<draft>End it with `</draft>`, always.</draft>", "", "End it with `</draft>`, always.", None),
    ],
)
def test_a_real_reply_is_acted_on(raw, message, draft, tool):
    assert read(raw) == (message, draft, tool)


@pytest.mark.parametrize(
    "raw",
    [
        "I put the text between `<draft>` and `</draft>` once I know the name",
        "I put the text between ``<draft>`` and ```</draft>```.",
        'I put the text between "<draft>" and “</draft>”.',
        "`<draft>` comes first, and last comes `</draft>`",
        "本文は`<draft>`と`</draft>`の間です",
        "`<draft>your text</draft>` is the form.",
        "I would write `<tool_to_use>pay</tool_to_use>` for that.",
        f"A call looks like this:\n```xml\n{CALL}\n```\nShall I make one?",
        f"Like this:\n~~~\n{FLAG}\n<need_tool>yes</need_tool>\n{CALL}\n~~~\n\nBut I need the sum.",
        f"Like this:\n```\n{'A long comment. ' * 20}\n{CALL}\n```\nBut I need the sum.",
        "The form is:\n```\n<execution><title>…</title>\n<draft>…</draft></execution>\n```\nWhat is the name?",
        "The form is:\n```\n<draft>your text</draft>\n```\nWhat is the name?",
        "A page:\n```html\n<title>Home</title>\n```\nIs that it?",
        "A page:\n```html\n<html><head><title>Home</title></head></html>\n```",
        "```smarty\n{if $a}x{else}y{/if}\n```",
        f"Like this:\n```xml\n{CALL}\n```\n`pay` is the tool.",
        f"Like this:\n```xml\n{CALL}\n```\n<b>Not yet</b>, though.",
        f"Either of these:\n```xml\n{ASK}\n{CALL}\n```\nNot yet, though.",
        f"I would write `{CALL}` for that.",
        "I would write `<tool_to_use>pay</tool_to_use> and so on`, or `a <draft> tag`.",
        'I would write "<tool_to_use>pay</tool_to_use>" or “<draft>your text</draft>”.',
        "Der Text steht zwischen „<draft>“ und „</draft>“.",
        "It takes ~5 days, ~~not~~ `x < 3`.\n~~~\nls\n~~~",
    ],
)
def test_quoted_tags_are_the_message(raw):
    assert read(raw) == (raw, None, None)


def test_a_fenced_draft_streams_after_its_introduction():
    deltas = TagParser().feed("Here:\n```xml\n<execution><title>T</title><draft>Dear")
    assert deltas == [Delta("message", "Here:"), Delta("title", "T"), Delta("text", "Dear")]


def test_a_double_quote_in_a_python_string_does_not_hide_the_closing_tag():
    assert streamed("<tool_arguments>{'size': '5\" nail'}</tool_arguments>").arguments == {"size": '5" nail'}
