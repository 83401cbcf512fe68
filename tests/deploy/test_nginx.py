"""The nginx example of docs/operations.md, in front of a gateway."""

import pytest

from errandry import Client
from errandry.client import InvalidRequest
from errandry.settings.limits import Limits
from tests.docs.pages import page_at
from tests.support.nginx import nginx
from tests.support.paths import ROOT


def test_the_largest_file_passes_and_a_larger_one_is_refused_with_its_cause(stack, tmp_path):
    [example] = [block.content for block in page_at(ROOT / "docs/operations.md").blocks if block.info == "nginx"]
    directives, most = example.replace("http://127.0.0.1:8400", stack.url), Limits().file_bytes
    with nginx(tmp_path, directives) as url, Client(url, stack.key) as client:
        client.delete_file(client.upload_file(bytes(most)).id)
        for size, cause in ((most + 1_000_000, "limits.file_bytes"), (2 * most, "A proxy")):
            with pytest.raises(InvalidRequest, match=cause):
                client.upload_file(bytes(size))
        assert client.put_document("proxied", "hr/a b.txt", b"Plums").name == "hr/a b.txt"
        client.delete_document("proxied", "hr/a b.txt")
