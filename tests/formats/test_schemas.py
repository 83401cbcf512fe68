import jsonschema
import pytest

from errandry.formats.schemas import argument_diagnostic, schema_diagnostic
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
        (field({"const": {"$schema": DRAFT_7}}), {"$schema": DRAFT_7}, {}, f"'{DRAFT_7}'}} was expected"),
        (field({"enum": [{"$schema": DRAFT_7}]}), {"$schema": DRAFT_7}, {}, "is not one of"),
        (field({"not": {"$schema": DRAFT_7, "type": "null"}}), 1, None, f"'{DRAFT_7}'"),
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
    assert schema_diagnostic(schema) is None
    assert argument_diagnostic(schema, {"a": good}) is None
    assert words in argument_diagnostic(schema, {"a": bad})


@pytest.mark.parametrize("declared", [{}, {"$schema": DRAFT_7}])
@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"minimum": 1, "exclusiveMinimum": True}, 2, 1),
        ({"maximum": 1, "exclusiveMaximum": False}, 1, 2),
        ({"items": [{"type": "string"}, {"type": "integer"}]}, ["x", 1, None], [1, "x"]),
        ({"items": [{}], "additionalItems": False}, [1], [1, 2]),
        ({"type": "string", "enum": ["x"], "nullable": True}, None, "y"),
        ({"allOf": [{"type": "string"}], "nullable": True}, None, 1),
        ({"properties": {"b": {"required": True}, "c": {"required": False}}}, {"b": 1}, {"c": 1}),
        (
            {"properties": {"nullable": {"const": {"nullable": True}}}},
            {"nullable": {"nullable": True}},
            {"nullable": {}},
        ),
        ({"maximum": 2**64 + 1}, 2**64 + 1, 2**64 + 2),
        ({"pattern": "^[^]*[a-z]$"}, "1\nb", "b1"),
        ({"pattern": "^a[]|b"}, "b", "a"),
        ({"pattern": r"^[^]][x[^]$"}, "a^", "]^"),
        ({"pattern": r"^[\u{1F600}-\u{1F64F}]$"}, "😁", "u"),
        ({"pattern": r"^\uD83D\uDE00+$"}, "😀😀", "😁"),
        ({"pattern": r"^(?<mark>['*])\w+\k<mark>$"}, "*a*", "*a'"),
        ({"pattern": r"^\cJ\\u{2}\:$"}, "\n\\uu:", "cJ"),
    ],
)
def test_older_drafts_openapi_and_ecmascript_are_understood(declared, schema, good, bad):
    assert argument_diagnostic(field(schema, **declared), {"a": good}) is None
    assert argument_diagnostic(field(schema, **declared), {"a": bad}).startswith("a")


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("date", ["2032-02-29"], ["2030-02-29", "17/05/2030", "20300517", "2030-05-17T09:00:00Z", "2030-05-17\n"]),
        ("time", ["09:30", "09:30:00", "09:30:00.5+02:00"], ["25:00", "9 am", "09"]),
        ("date-time", ["2030-05-17T09:30:00z", "2030-05-17 09:30"], ["2030-05-17", "2030-13-01T09:30:00Z"]),
        ("duration", ["P1W", "PT1.5S", "P1DT2H"], ["P", "PT", "2 hours"]),
        ("email", ["ana+1@example.org", "zoë@bücher.example"], ["ana", "Ana <ana@example.org>", "a@b.org,c@d.org"]),
        ("uri", ["https://example.org/é?a[]=1", "urn:isbn:1"], ["example.org", "see: this"]),
        ("hostname", ["db-1.example.org"], ["https://example.org"]),
        ("uuid", ["123E4567-e89b-12d3-a456-426614174000"], ["123e4567"]),
        ("ipv4", ["192.0.2.1"], ["192.0.2.256"]),
        ("ipv6", ["2001:db8::1"], ["192.0.2.1"]),
    ],
)
def test_common_formats_are_checked(name, good, bad):
    for value in [*good, None]:
        assert argument_diagnostic(field({"format": name}), {"a": value}) is None
    for value in [*bad, "next Friday", ""]:
        assert f"is not in the format {name!r}; write " in argument_diagnostic(field({"format": name}), {"a": value})


def test_an_unknown_format_is_only_a_hint():
    assert argument_diagnostic(field({"format": "colour"}), {"a": "next Friday"}) is None


@pytest.mark.parametrize("arguments", [[], None, {"a": "\x00"}, {"\ud800": 1}, {"a": float("inf")}])
def test_arguments_must_be_a_storable_object(arguments):
    assert "arguments" in argument_diagnostic({}, arguments)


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
    assert words in schema_diagnostic(schema)


def test_a_reference_is_never_fetched(recorder, tmp_path):
    (tmp_path / "a.json").write_text("{}")
    for url in (recorder.on("/a.json", Answer(body="{}")), (tmp_path / "a.json").as_uri()):
        assert "none is fetched" in schema_diagnostic(field({"$ref": url}))
        assert "none is fetched" in argument_diagnostic(field({"$ref": url}), {"a": 1})
    assert recorder.requests == []


def test_a_reference_to_a_broken_part_is_a_diagnostic_and_not_a_crash():
    assert "cannot be applied" in argument_diagnostic({"$ref": "#/other", "other": {"properties": "a"}}, {})


def test_other_users_of_jsonschema_keep_its_own_classes():
    assert schema_diagnostic({"$schema": DRAFT_7}) is None
    assert jsonschema.validators.validator_for({"$schema": DRAFT_7}) is jsonschema.Draft7Validator


def doubling(levels):
    steps = {str(level): {"allOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(levels)}
    return {"$ref": "#/$defs/0", "$defs": {**steps, str(levels): {}}}


@pytest.mark.parametrize(
    "schema",
    [
        field({"pattern": SLOW}),
        field({"$schema": DRAFT_7, "pattern": SLOW}),
        {"$ref": "#/enum/0", "enum": [field({"$schema": DRAFT_7, "pattern": SLOW})]},
        {"patternProperties": {SLOW: {}}},
        {"additionalProperties": False, "patternProperties": {SLOW: {}}},
        {"$ref": "#"},
        {"$schema": DRAFT_7, "$ref": "#"},
        doubling(40),
    ],
)
def test_a_check_that_would_not_end_is_given_up(schema):
    assert "takes too long" in argument_diagnostic(schema, {"a": ALMOST, ALMOST: 1})
