from collections.abc import AsyncIterator, Callable, Iterator
from typing import Any

import pytest

from errandry.llm.endpoint import Endpoint
from errandry.settings.models import ModelProfile
from errandry.testing import ScriptedModel

Connect = Callable[..., Endpoint]


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    with ScriptedModel("Fine.") as server:
        yield server


@pytest.fixture
async def connect(model: ScriptedModel) -> AsyncIterator[Connect]:
    """`connect(**profile_fields)` gives an endpoint, by default at `model`."""
    endpoints: list[Endpoint] = []

    def build(**fields: Any) -> Endpoint:
        endpoints.append(Endpoint(ModelProfile(**{"base_url": model.url, "model": "scripted"} | fields)))
        return endpoints[-1]

    yield build
    for endpoint in endpoints:
        await endpoint.close()
