"""Which bodies are parsed on the event loop."""

import json

import pytest

from errandry_services.gateway.parsing import is_quick


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_commas_count_only_outside_strings(encoding):
    assert is_quick(json.dumps({"text": '1,"2",3\n' * 3000}).encode(encoding))
    assert not is_quick(json.dumps({"text": [1, 2, 3] * 3000}).encode(encoding))
