"""Reads the GBNF with a small reader of its own. test_grammar_served.py runs it on a real server."""

import random
import re
from dataclasses import replace

import pytest
import regex

from errandry.conversation.calls import ToolCall
from errandry.conversation.context import CurrentDraft, Entry, ToolSpec
from errandry.replies.grammar import reply_grammar
from errandry.replies.validation import ValidReply, validate_reply
from tests.support.contexts import RESERVE, TYPED, context

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|\[(?:[^\]\\]|\\.)*\]|[a-z][a-z0-9-]*|\{[0-9,]+\}|[()|*+?]|\S')
ALPHABET = [*'<</drexDRaft> \n\u00a0\u3000=\\"é0189bn', *"ABCEF-+"]

NOTE = ToolSpec(
    'a "note"\\é',
    "Saves a note",
    {
        "type": "object",
        "properties": {
            "tags": {"type": "array", "items": {"type": "string"}},
            "when": {"type": "object", "properties": {"at": {"type": "number"}}, "required": ["at"]},
            "any": {},
            "kind": {"const": 'say "hi"\n'},
        },
    },
)
NOTHING = ToolSpec("ping", "Takes nothing", {"type": "object", "properties": {}, "additionalProperties": False})
DENIED = [Entry("user", "Book"), Entry("tool", "", call=ToolCall("a", "reserve", {}), status="denied")]
CONTEXTS = {
    "first": (context(tools=[RESERVE, NOTE, NOTHING]), {"question", "approval", "draft"}),
    "no tools": (context(language="fr"), {"question", "draft"}),
    "no facts": (context({"infos_to_extract": []}), {"question", "draft"}),
    "typed": (context(TYPED), {"question", "draft"}),
    "typed edit": (context(TYPED, draft=CurrentDraft(1, "T", "B")), {"question", "draft", "message"}),
    "denied": (context(tools=[RESERVE], history=DENIED), {"question", "approval", "draft", "message"}),
    "edit": (context(tools=[RESERVE], draft=CurrentDraft(1, "T", "B")), {"question", "approval", "draft", "message"}),
    "edit, no tools": (context(draft=CurrentDraft(1, "T", "B")), {"question", "draft", "message"}),
}


def rules(grammar):
    return {name: TOKEN.findall(body) for name, body in (line.split(" ::= ", 1) for line in grammar.splitlines())}


def literal(token):
    return re.sub(r"\\(.)", r"\1", token[1:-1])


def allows(grammar, text):
    def piece(token):
        if token[0] == '"':
            return f"(?:{regex.escape(literal(token))})"
        return f"(?&{token.replace('-', '_')})" if token[0].isalpha() else "(?:" if token == "(" else token

    groups = (f"(?P<{name.replace('-', '_')}>{''.join(map(piece, body))})" for name, body in rules(grammar).items())
    return bool(regex.fullmatch(f"(?(DEFINE){''.join(groups)})(?&root)", text))


def tree(tokens):
    """Alternatives, each a list of [item, fewest, most]."""
    branches = [[]]
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif token[0] in "*+?{":
            counts = {"*": "0,2", "+": "1,2", "?": "0,1"}.get(token, token[1:-1]).split(",")
            branches[-1][-1][1:] = int(counts[0]), int(counts[-1])
        else:
            branches[-1].append([tree(tokens) if token == "(" else token, 1, 1])
    return branches


def sample(item, trees, chance):
    if isinstance(item, list):
        branch = chance.choice(item)
        return "".join(sample(part, trees, chance) for part, *counts in branch for _ in range(chance.randint(*counts)))
    if item[0] == "[":
        return chance.choice([letter for letter in ALPHABET if re.match(item, letter)])
    return literal(item) if item[0] == '"' else sample(trees[item], trees, chance)


@pytest.mark.parametrize("name", CONTEXTS)
def test_whatever_the_grammar_allows_is_accepted_unless_a_value_is_refused(name):
    given, outcomes = CONTEXTS[name]
    trees = {rule: tree(iter(body)) for rule, body in rules(reply_grammar(given)).items()}
    chance, seen = random.Random(1), set()
    for _ in range(250):
        raw = sample("root", trees, chance)
        validation = validate_reply(raw, "stop", given.tools, given.draft is not None, given.task)
        if not isinstance(validation, ValidReply) and re.search(
            "is not (one of|of type 'integer')|not finite|400 digits|lone surrogate|twice|<draft> holds a placeholder",
            validation.detail,
        ):
            continue
        assert isinstance(validation, ValidReply), (raw, validation)
        assert bool(validation.language) == (given.language is None)
        seen.add(validation.outcome)
    assert seen == outcomes


def flags(*words):
    names = ("restaurant", "day_of_visit", "primary_info")
    return "".join(f"<missing_{name}>{word}</missing_{name}>\n" for name, word in zip(names, words, strict=True))


def work(text):
    return f"<need_tool>no</need_tool>\n<execution><title>T</title>\n<draft>{text}</draft></execution>"


def call(name, arguments):
    tool = f"<tool_to_use>{name}</tool_to_use>\n<tool_arguments>{arguments}</tool_arguments>"
    return f"<need_tool>yes</need_tool>\n{tool}\n<tool_usage>May I?</tool_usage>"


SETTLED = flags("no", "no", "no")
QUESTION = "<ask_user_primary_info>Is it < 5 km away?</ask_user_primary_info>"


@pytest.mark.parametrize(
    ("raw", "allowed"),
    [
        (flags("yes", "no", "yes") + QUESTION, True),
        (flags("no", "yes", "yes") + QUESTION, True),
        (SETTLED + work("\n<div>cout << x; 好</div> <em>a</em>\n"), True),
        (SETTLED + call("reserve", '{"seats": 2, "area": "terrasse d\'été"}'), True),
        (flags("no", "yes", "yes") + "<ask_user_primary_info>Nom ?</ask_user_primary_info>", True),
        (flags("no", "yes", "yes") + "<ask_user_primary_info>yes\n</ask_user_primary_info>", False),
        (SETTLED + call("reserve", '{"seats": 89014103211118510720, "area": "roof"}'), True),
        (SETTLED + call("reserve", '{"seats": 1.123456789012345678}'), True),
        (SETTLED + QUESTION, False),
        (SETTLED + work("a</body>"), False),
        (flags("no", "no", "yes") + QUESTION, False),
        (flags("yes", "no", "no") + work("B"), False),
        (flags("yes", "no", "yes") + work("B"), False),
        (SETTLED + work(" \n\u3000"), False),
        (SETTLED + work("…"), False),
        (SETTLED + work("<b>a</DRAFT>b"), False),
        (SETTLED + work("B") + "Anything else?", False),
        (SETTLED + call("pay", '{"seats": 2}'), False),
        (SETTLED + call("reserve", "{}"), False),
        (SETTLED + call("reserve", '{"seats": "2"}'), False),
        (SETTLED + "Hello", False),
    ],
)
def test_what_a_first_reply_may_be(raw, allowed):
    assert allows(reply_grammar(context(tools=[RESERVE], language="en")), raw) == allowed


def test_a_typed_task_has_facts_and_data_and_no_flag_for_an_optional_fact():
    grammar = reply_grammar(context(TYPED), "en")
    facts = '<facts>{"seats": 12.5, "Day of visit": "soon", "area": null}</facts>'
    settled = SETTLED.replace("restaurant", "seats")
    draft = "<execution><title>T</title><draft>B</draft>{}</execution>"
    with_data = draft.format('<data>{"deposit": 41.5}</data>')
    assert allows(grammar, facts + settled + with_data)
    assert not allows(grammar, settled + with_data)
    assert not allows(grammar, facts + settled + draft.format(""))
    assert not allows(grammar, facts + settled + draft.format("<data>{}</data>"))


def test_a_call_for_staff_comes_with_a_message_for_the_user():
    grammar = reply_grammar(context(tools=[replace(RESERVE, approver="staff")], language="en"))
    proposal = SETTLED + call("reserve", '{"seats": 2}')
    assert allows(grammar, f"{proposal}<assistant_message>A colleague must approve.</assistant_message>")
    assert not allows(grammar, proposal)
