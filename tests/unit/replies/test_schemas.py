import pytest

from errandry.schemas import argument_fault, schema_fault
from tests.support.recorder import Answer

DRAFT_7 = "http://json-schema.org/draft-07/schema#"
SLOW, ALMOST = "^(a|aa)+$", "a" * 80 + "!"


def field(schema, **more):
    return {"type": "object", "properties": {"a": schema}, **more}


@pytest.mark.parametrize(
    ("schema", "good", "bad", "words"),
    [
        (field({"type": "integer"}), 2, "2", "a: '2' is not of type 'integer'"),
        (field({"items": {"enum": ["x"]}}), ["x"], ["x", "y"], "a.1:"),
        (field({"$ref": "#/$defs/n"}, **{"$defs": {"n": {"minimum": 1}}}), 1, 0, "minimum"),
        (field({"pattern": r"^\p{L}+$"}), "été", "42", "does not match"),
        (field({"patternProperties": {r"^\p{L}$": {"type": "null"}}}), {"é": None, "1": 1}, {"é": 1}, "a.é:"),
        (
            field({"properties": {"b": {}}, "patternProperties": {"^x": {}}, "additionalProperties": False}),
            {"b": 1, "x1": 1},
            {"x1": 1, "y": 1},
            "'y' was unexpected",
        ),
        (field({"additionalProperties": {"type": "null"}}), {"b": None}, {"b": 1}, "a.b:"),
        (field({"$schema": DRAFT_7, "dependencies": {"b": ["c"]}}), {"b": 1, "c": 1}, {"b": 1}, "dependency"),
        (field({"uniqueItems": True}), [1, True, {"b": 1}, [1]], [{"b": 1}, {"b": 1.0}], "twice"),
        (
            field({"minimum": 1, "exclusiveMinimum": True}, **{"$schema": "http://json-schema.org/draft-04/schema#"}),
            2,
            1,
            "minimum",
        ),
    ],
)
def test_arguments_are_checked(schema, good, bad, words):
    assert schema_fault(schema) is None
    assert argument_fault(schema, {"a": good}) is None
    assert words in argument_fault(schema, {"a": bad})


@pytest.mark.parametrize("arguments", [[], None, {"a": "\x00"}, {"\ud800": 1}, {"a": float("inf")}])
def test_arguments_must_be_a_storable_object(arguments):
    assert "arguments" in argument_fault({}, arguments)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ([], "JSON object"),
        (field({"type": "text"}), "properties.a.type"),
        (field({"pattern": "("}), "not a regular expression"),
        ({"patternProperties": {"(": {}}}, "not a regular expression"),
        ({"patternProperties": {"a{99999999999}": {}}}, "simplify it"),
        (field({"pattern": "(a{1000}){1000}"}), "simplify it"),
        (field({"pattern": "(" * 2000 + ")" * 2000}), "simplify it"),
        ({"allOf": [{"patternProperties": {"a": {}}}], "unevaluatedProperties": False}, "use additionalProperties"),
        (field({"$ref": "#/$defs/gone"}), "$defs"),
        (field({"$ref": "#/type"}), "not a schema"),
        ({"$schema": 7}, "$schema"),
        ({"$schema": "http://["}, "$schema"),
        (field({"const": float("nan")}), "not finite"),
    ],
)
def test_a_broken_schema_is_named(schema, words):
    assert words in schema_fault(schema)


def test_a_reference_is_never_fetched(recorder, tmp_path):
    (tmp_path / "a.json").write_text("{}")
    for url in (recorder.on("/a.json", Answer(body="{}")), (tmp_path / "a.json").as_uri()):
        assert "none is fetched" in schema_fault(field({"$ref": url}))
        assert "none is fetched" in argument_fault(field({"$ref": url}), {"a": 1})
    assert recorder.requests == []


def test_a_reference_to_a_broken_part_is_a_fault_and_not_a_crash():
    assert "cannot be applied" in argument_fault({"$ref": "#/other", "other": {"properties": "a"}}, {})


def doubling(levels):
    steps = {str(level): {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(levels)}
    return {"$ref": "#/$defs/0", "$defs": {**steps, str(levels): {}}}


@pytest.mark.parametrize(
    "schema",
    [
        field({"pattern": SLOW}),
        field({"$schema": DRAFT_7, "pattern": SLOW}),
        {"patternProperties": {SLOW: {}}},
        {"additionalProperties": False, "patternProperties": {SLOW: {}}},
        {"$ref": "#"},
        {"$schema": DRAFT_7, "$ref": "#"},
        doubling(40),
    ],
)
def test_a_check_that_would_not_end_is_given_up(schema):
    assert "takes too long" in argument_fault(schema, {"a": ALMOST, ALMOST: 1})
