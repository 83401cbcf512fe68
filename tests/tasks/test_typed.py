from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from errandry import ErrandryError
from errandry.conversation.context import ToolSpec
from errandry.formats import jsontext
from errandry.tasks.facts import task_facts
from errandry.tasks.loading import load_task, parse_task
from errandry.tasks.model import Task
from errandry.tasks.schema import task_schema

LEAST = {"name_for_system": "note", "definition_for_system": "The user wants a note", "final_instruction": "Write it"}
HEAD = "".join(f"{key}: {value}\n" for key, value in LEAST.items())
FIELDS = ("type", "choices", "pattern", "minimum", "maximum", "required", "question")


def document(**fields):
    return LEAST | {"infos_to_extract": [{"info_name": "size", "description": "How big", **fields}]}


def fact(tools=(), **fields):
    named = {"tools": [{"tool_name": tool.name} for tool in tools]}
    return task_facts(parse_task(document(**fields) | named), tools)[0]


def refusal(given):
    with pytest.raises(ErrandryError) as caught:
        parse_task(given)
    return caught.value.detail


@pytest.mark.parametrize(
    ("fields", "place", "words"),
    [
        ({"type": "numbr"}, "type", "Did you mean 'number'?"),
        ({"type": "numbr", "choices": [1], "minimum": 0}, "type", "Did you mean 'number'?"),
        ({"choices": []}, "choices", "is empty"),
        ({"choices": "a, b"}, "choices", "must be a list"),
        ({"choices": ["a", 2]}, "choices", "'2', which is not text. Put it in quotes"),
        ({"choices": ["a", None]}, "choices", "one plain value"),
        ({"choices": ["a", "a"]}, "choices", "'a' twice"),
        ({"type": "integer", "choices": [1, 2.5]}, "choices", "'2.5', which is not a whole number"),
        ({"type": "number", "choices": [True]}, "choices", "not a number"),
        ({"type": "date", "choices": ["2030-02-30"]}, "choices", "YYYY-MM-DD"),
        ({"type": "time", "choices": ["9am"]}, "choices", "HH:MM"),
        ({"pattern": "[a-"}, "pattern", "is not a regular expression"),
        ({"pattern": "(a{999}){999}"}, "pattern", "counts that multiply"),
        ({"pattern": "^(a|aa)+$"}, "pattern", "takes too long"),
        ({"pattern": "^1", "type": "integer"}, "pattern", "applies to text"),
        ({"pattern": "^a", "choices": ["a"]}, "pattern", "Keep one"),
        ({"type": "number", "minimum": 5, "maximum": 4.5}, "maximum", "below the `minimum` of 5"),
        ({"type": "number", "minimum": True}, "minimum", "must be a number"),
        ({"type": "number", "minimum": "1,5"}, "minimum", "decimal point"),
        ({"type": "number", "minimum": "1e999"}, "minimum", "must be a number"),
        ({"type": "date", "minimum": 1}, "minimum", "type is date"),
        ({"choices": ["a"], "maximum": 1}, "maximum", "type is text"),
        ({"minimum": 1}, "minimum", "Add `type: number`"),
        ({"choices": [1, 9], "maximum": 5}, "maximum", "rules out the choice '9'"),
        ({"required": "perhaps"}, "required", "true or false"),
        ({"question": {"en": "How big?", "deutsch!": "Wie groß?"}}, "question.deutsch!", "not a language code"),
    ],
)
def test_a_bad_fact_gets_one_message_at_its_place(fields, place, words):
    [line] = refusal(document(**fields)).splitlines()
    assert line.startswith(f"infos_to_extract[0].{place}: ") and words in line


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ("urgent", "must be an object"),
        ({"type": "array"}, "must describe an object"),
        ({"urgent": {"type": "boolean"}}, "under `properties`"),
        ({"properties": {"a": {"type": "bool"}}}, "Did you mean 'boolean'?"),
        ({"properties": {"a": {"minimum": "few"}}}, "properties.a.minimum: 'few' is not of type 'number'"),
        ({"properties": {"a": {"$ref": "https://example.com/a.json"}}}, "none is fetched"),
    ],
)
def test_a_bad_output_schema_is_refused_but_opens_if_it_was_stored(schema, words):
    given = LEAST | {"output_schema": schema}
    assert refusal(given).startswith("output_schema: ") and words in refusal(given)
    assert not Task.model_validate(given).is_typed


def test_a_file_gets_the_line_of_each_error(tmp_path):
    path = tmp_path / "note.yaml"
    facts = "infos_to_extract:\n- info_name: a\n  description: b\n  type: dat\n"
    path.write_text(f"{HEAD}{facts}output_schema: {{type: string}}\n")
    with pytest.raises(ErrandryError, match=r"note.yaml:7: infos_to_extract\[0\].type: .*\n.*:8: output_schema: "):
        load_task(path)


def test_numbers_keep_every_digit(tmp_path):
    path, long = tmp_path / "note.yaml", "0.1234567890123456789012"
    path.write_text(
        f"{HEAD}infos_to_extract:\n"
        f"- {{info_name: a, description: b, type: number, minimum: {long}, maximum: 12.50}}\n"
        "- {info_name: c, description: d, type: number, choices: [1, 2.50]}\n"
        f"output_schema: {{properties: {{a: {{type: number, maximum: {long}, enum: [0.10]}}}}}}\n"
    )
    task = load_task(path)
    for each in (task, Task.model_validate(jsontext.loads(jsontext.dumps(task.document)))):
        limited, chosen = task_facts(each, ())
        assert limited.fits(Decimal(long)) and limited.fits(12.5) and not limited.fits(Decimal(long[:-1]))
        assert chosen.choices == [1, 2.5]
        assert each.output_schema["properties"]["a"] == {"type": "number", "maximum": Decimal(long), "enum": [0.1]}
    assert fact(type="number", minimum=Decimal(long)).schema["minimum"] == Decimal(long)


def test_a_fact_with_no_type_takes_that_of_its_parameter_or_its_rules():
    tool = ToolSpec("order", "Orders", {"properties": {"size": {"type": "integer"}}})
    assert [fact(choices=choices).type for choices in (["a"], [1, 2], [1, 2.5])] == ["text", "integer", "number"]
    assert fact([tool], minimum=1).schema == {"type": "integer", "minimum": 1}
    assert fact([ToolSpec("order", "Orders", {})], minimum=1).type == "number"


@pytest.mark.parametrize(
    ("value", "fits"), [("14:30", True), ("09:05:59", True), ("9:30", False), ("25:00", False), ("14:30Z", False)]
)
def test_a_time_has_no_offset(value, fits):
    assert fact(type="time").fits(value) == fits


def test_the_published_schema_takes_a_typed_task():
    given = document(type="number", minimum=0, required=False, question={"en": "How big?"})
    Draft202012Validator(task_schema()).validate(given | {"output_schema": {"type": "object"}})


WORDS = st.sampled_from(["date", "number", "text", "object", "type", "properties", "[", "", "1.50", "en"])
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=5,
)


@settings(max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from(FIELDS), ANYTHING), ANYTHING)
def test_a_stored_task_opens_whatever_these_fields_hold(fields, schema):
    stored = document(**fields) | {"output_schema": schema}
    task = Task.model_validate(stored)
    [opened] = task_facts(task, ())
    assert (task.document, opened.name) == (stored, "size") and opened.type != "json"
    try:
        assert parse_task(stored).infos_to_extract == task.infos_to_extract
    except ErrandryError as error:
        assert error.code == "invalid_task"
