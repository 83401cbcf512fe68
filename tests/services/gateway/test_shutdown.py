"""What the gateway relies on in uvicorn beyond its documented hooks. Run this before raising uvicorn's bound."""

import httpx

from errandry.runtime.roles import ROLES
from tests.support.waiting import WAIT_TIMEOUT_S


def test_sigterm_ends_an_open_stream_cleanly_and_the_gateway_exits_with_0(new_stack):
    with new_stack(roles=dict.fromkeys(ROLES, 0)) as stack:
        url = f"{stack.url}/v1/conversations/{stack.conversation(stack.add_task())}/events"
        headers = {"Authorization": f"Bearer {stack.key}"}
        with httpx.stream("GET", url, headers=headers, timeout=WAIT_TIMEOUT_S, trust_env=False) as stream:
            assert stream.status_code == 200
            stack["gateway"].terminate()
            stream.read()  # Raises if uvicorn cuts the stream off instead.
        assert stack["gateway"].wait() == 0
        assert "graceful shutdown exceeded" not in stack["gateway"].output
