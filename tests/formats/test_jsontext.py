from decimal import Decimal

import pytest

from errandry.formats import jsontext
from errandry.formats.json_limits import json_diagnostic


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("89014103211118510720", 89014103211118510720),
        ("-9223372036854775809", -9223372036854775809),
        ("1.123456789012345678", Decimal("1.123456789012345678")),
        ("9007199254740993.5", Decimal("9007199254740993.5")),
        ("0.1", 0.1),
        ("86.4", 86.4),
    ],
)
def test_a_number_keeps_its_digits(text, value):
    (read,) = jsontext.loads(f"[{text}]")
    assert (read, type(read)) == (value, type(value))
    assert jsontext.dumps([read]) == f"[{text}]".encode()
    assert jsontext.spaced({"n": read, "é": None}) == f'{{"n": {text}, "é": null}}'
    assert json_diagnostic(read) is None


@pytest.mark.parametrize("text", ["1" * 401, "1e-500", "0." + "3" * 401, "1e999"])
def test_a_number_past_the_limit_cannot_be_stored(text):
    assert "a number" in json_diagnostic(jsontext.loads(text))


@pytest.mark.parametrize("text", ["{", "NaN", "1e-99999999999999999999"])
def test_what_is_not_json_is_a_value_error(text):
    with pytest.raises(ValueError):
        jsontext.loads(text)
