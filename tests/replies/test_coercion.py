from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.replies.validation import InvalidReply, validate_call

INTEGER, NUMBER, STRING, BOOLEAN, NULL = ({"type": name} for name in ("integer", "number", "string", "boolean", "null"))
INTEGERS = {"type": "array", "items": INTEGER}


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


DEFINITIONS = {
    "card": record(["kind"], kind={"const": "card"}, id=STRING),
    "bank": record(["kind"], kind={"const": "bank"}, id=INTEGER),
    "node": record(n=INTEGER, next={"anyOf": [{"$ref": "#/$defs/node"}, NULL]}),
}
PAYMENT = {"oneOf": [{"$ref": "#/$defs/card"}, {"$ref": "#/$defs/bank"}]}


def checked(raw, schema=None):
    return validate_call("t", raw, [ToolSpec("t", "A tool", schema or {"type": "object"})])


def with_value(schema, written):
    return checked(f'{{"x": {written}}}', record(x=schema) | {"$defs": DEFINITIONS})


@pytest.mark.parametrize(
    ("schema", "written", "value"),
    [
        (INTEGER, '"3"', 3),
        (INTEGER, '" -3 "', -3),
        (INTEGER, '"3.0"', 3),
        (INTEGER, '"89014103211118510720"', 89014103211118510720),
        (NUMBER, '"19.99"', 19.99),
        (NUMBER, '"0.125"', 0.125),
        (NUMBER, '"1.123456789012345678"', Decimal("1.123456789012345678")),
        (BOOLEAN, '"true"', True),
        (BOOLEAN, '"FALSE"', False),
        (STRING, "75001", "75001"),
        (STRING, "1.10", "1.10"),
        (STRING, "89014103211118510720", "89014103211118510720"),
        ({"enum": [1, 2]}, '"2"', 2),
        ({"enum": ["1", "2"]}, "2", "2"),
        ({"type": ["integer", "null"]}, '"null"', None),
        ({"anyOf": [INTEGER, {"const": "all"}]}, '"3"', 3),
        ({"allOf": [{"minimum": 1}, INTEGER]}, '"3"', 3),
        (INTEGERS, '"[1, 2]"', [1, 2]),
        (INTEGERS, "\"['1', 2,]\"", [1, 2]),
        ({"type": "array", "items": STRING}, '"[1.50]"', ["1.50"]),
        ({"type": "array", "prefixItems": [STRING], "items": INTEGER}, '[1, "2"]', ["1", 2]),
        ({"type": "object", "additionalProperties": INTEGER}, '{"a": "1"}', {"a": 1}),
        (record(a=INTEGER, b=STRING), r'"{\"a\": \"1\", \"b\": null}"', {"a": 1}),
        ({"$ref": "#/$defs/node"}, '{"next": {"n": "2", "next": null}}', {"next": {"n": 2, "next": None}}),
        (PAYMENT, '{"kind": "card", "id": 7}', {"kind": "card", "id": "7"}),
        (PAYMENT, '{"kind": "bank", "id": "7"}', {"kind": "bank", "id": 7}),
    ],
)
def test_a_value_with_one_meaning_takes_the_schemas_type(schema, written, value):
    assert repr(with_value(schema, written)) == repr({"x": value})


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        *((INTEGER, f'"{text}"') for text in ("1,200", "1.000", "007", "007.0", "3.5", "+33", "1_0", "٣", "3 kg", "")),
        *((NUMBER, f'"{text}"') for text in ("1.200", "1,5", "NaN", "Infinity", "1e999", "0x10", "$5", "true")),
        *((BOOLEAN, written) for written in ('"yes"', "1", '"0"')),
        *((STRING, written) for written in ("true", "NaN", "007", '["a"]')),
        *((INTEGERS, written) for written in ('"[1, 2"', '"1, 2"', "1", "[1, null]", '"[1] [2]"')),
        (record(a=INTEGER), r'"{\"a\": 1, \"a\": 2}"'),
        (record(["a"], a=INTEGER), '{"a": null}'),
        (INTEGER | {"maximum": 5}, '"9"'),
    ],
)
def test_a_value_in_doubt_is_refused(schema, written):
    assert with_value(schema, written).code == "invalid_arguments"


def test_a_value_that_fits_is_kept_beside_one_that_does_not():
    either = {"anyOf": [INTEGER, STRING]}
    schema = record(a=INTEGER, b=either, c=STRING, d={"type": ["string", "null"]}, e=STRING, f={})
    raw = '{"a": "1", "b": "2", "c": "[3]", "d": null, "e": null, "f": "true", "g": null}'
    assert checked(raw, schema) == {"a": 1, "b": "2", "c": "[3]", "d": None, "f": "true", "g": None}


@pytest.mark.parametrize(
    "raw",
    [
        "{'a': 'it\\'s \"None\",]', 'b': [True, None]}",
        '{"a": "it\'s \\"None\\",]", "b": [true, null,],\n}',
        '{a: "it\\\'s \\"None\\",]", b : [true, null]}',
        *(
            fenced.replace("@", '{"a": "it\'s \\"None\\",]", "b": [true, null]}')
            for fenced in ("```JSON\n@\n```", "\n```` json5\n@\n````\n", "~~~python\n@\n~~~", "`@`", "```json@```")
        ),
        jsontext.spaced('{"a": "it\'s \\"None\\",]", "b": [true, null]}'),
    ],
)
def test_other_spellings_of_an_object_are_read(raw):
    assert checked(raw) == {"a": 'it\'s "None",]', "b": [True, None]}


@pytest.mark.parametrize(
    "raw",
    [
        *('{"a": 1}{"a": 2}', '{"a": 1}, {"b": 2}', '{"a": 1, "a": 2}', '{"a": 1,200}', '{"a": 007}', '{"a": 1} or 2'),
        *("{'a': 'it's'}", '{"a": [,]}', '{"a": 1,,}', "{,}", '{"a": two}', '{"a": -Infinity}', '{"a": 10:30}', "null"),
        *('```json\n{"a": 1}\n```\n```json\n{"a": 2}\n```', 'not {"a": 1}', '{"a": [1, ...]}'),
    ],
)
def test_text_that_is_not_one_object_is_refused(raw):
    assert "not a JSON object" in checked(raw).detail


@pytest.mark.parametrize("whole", ['{"a": [1, {"b": "x}"}], "c": 25}', "{'a': [1, {'b': 'x}'},], 'c': True,}"])
def test_cut_off_arguments_are_never_completed(whole):
    assert isinstance(checked(whole), dict)
    assert all(isinstance(checked(whole[:end]), InvalidReply) for end in range(1, len(whole)))


TEXTS = st.text("'\"\\,]}: aTrue1\n`", max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(TEXTS, VALUES, max_size=3))
def test_json_and_pythons_spelling_read_back_exactly(arguments):
    assert repr(checked(jsontext.spaced(arguments))) == repr(checked(repr(arguments))) == repr(arguments)


def test_a_schema_that_branches_without_end_is_given_up():
    levels = {f"d{n}": {"anyOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)} | {"d40": INTEGER}
    schema = record(x={"$ref": "#/$defs/d0"}) | {"$defs": levels}
    assert checked('{"x": "a"}', schema).code == "invalid_arguments"
