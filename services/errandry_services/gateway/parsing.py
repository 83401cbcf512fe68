"""Parses a JSON body. A child process may import this, so it loads nothing of the gateway."""

import hashlib
import json
import pickle
import re
from typing import Any, NamedTuple, get_type_hints

from errandry.errors import ErrandryError
from errandry.formats import jsontext
from errandry.formats.json_limits import MAX_JSON_DEPTH, json_diagnostic

MAX_VALUES = 50_000
"""In one body, unless its route says otherwise. Values, and not bytes, are what costs time and memory."""

_QUICK_BYTES = 500_000
_QUICK_VALUES = 5000
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


class Parsed(NamedTuple):
    value: Any
    digest: bytes | None


def is_quick(body: bytes) -> bool:
    """The commas of a pasted table are inside a string, and cost nothing."""
    if len(body) > _QUICK_BYTES:
        return False
    if sum(map(body.count, b",[{")) <= _QUICK_VALUES:
        return True
    text = body.decode(json.detect_encoding(body), "replace")
    return _values_in(_STRING.sub('"', text)) <= _QUICK_VALUES


def parse(body: bytes, most_values: int) -> tuple[Any, int]:
    """The value, and at least the number of values in it.

    Uses `json`, which reads a BOM and UTF-16, and leaves bad values unchanged so that they can be refused.
    """
    try:
        text = body.decode(json.detect_encoding(body), "surrogatepass")
        if (values := _values_in(text)) > min(most_values, _QUICK_VALUES):
            values = _values_in(_STRING.sub('"', text).replace("[]", "0").replace("{}", "0"))
        if values > most_values:
            raise ErrandryError("body_too_large", f"The body holds more than {most_values:,} JSON values. Send fewer.")
        value = json.loads(text, parse_float=jsontext.number)
        diagnostic = json_diagnostic(value)
    except RecursionError:
        diagnostic = f"is nested more than {MAX_JSON_DEPTH} levels deep"
    except ValueError as error:
        raise ErrandryError("malformed_json", f"The body is not JSON: {error}.") from None
    if diagnostic:
        raise ErrandryError("invalid_request", f"The body {diagnostic}. Remove that.")
    return value, values


def read(body: bytes, most_values: int, query: str | None, parameter: bytes | None = None) -> Parsed:
    """With a `query`, also hashes the request. `parameter` is the pickled endpoint and the name of its body.

    A body with many values is validated here as well, since each of them could be an error to describe.
    """
    value, values = parse(body, most_values) if body else (None, 0)
    if parameter and values > _QUICK_VALUES:
        _validate(value, *pickle.loads(parameter))
    return Parsed(value, None if query is None else digest_of(query, value))


def digest_of(query: str, value: Any) -> bytes:
    return hashlib.sha256(jsontext.dumps([query, value], sort_keys=True)).digest()


def _values_in(text: str) -> int:
    """Each value but the outermost follows a comma, or opens a list or an object."""
    return 1 + sum(map(text.count, ",[{"))


def _validate(value: Any, endpoint: Any, name: str) -> None:
    from pydantic import ValidationError, create_model

    from errandry.formats.diagnostics import listing, validation_diagnostics

    request = create_model("Request", body=(get_type_hints(endpoint, include_extras=True)[name], ...))
    try:
        request.model_validate({"body": value})
    except ValidationError as error:
        raise ErrandryError("invalid_request", listing(validation_diagnostics(error, {"body": value}))) from None
