import pytest

from errandry.conversation.context import Ending
from errandry.llm.endpoint import Endpoint
from errandry.llm.session import ModelSession
from errandry.settings.models import ModelProfile
from errandry.strategies import answer
from errandry.testing import Reply, ScriptedModel
from tests.support.contexts import Pieces, context


@pytest.mark.parametrize(("server", "finish"), [("generic", "stop"), ("llama.cpp", "length")])
async def test_one_call_is_passed_on_as_it_streams(server, finish):
    output = Pieces()
    with ScriptedModel(Reply(["<draft>Dear", " Anna</draft>"], finish=finish)) as model:
        endpoint = Endpoint(ModelProfile(base_url=model.url, model="any", server=server))
        try:
            ending = await answer(context(language="en"), "single", ModelSession(endpoint), output)
        finally:
            await endpoint.close()
    [request] = model.requests
    assert (ending, "".join(output)) == (Ending(finish), "<draft>Dear Anna</draft>")
    assert request.last_user == "A table, please"
    assert ("<missing_restaurant>" in request.body.get("grammar", "")) == (server == "llama.cpp")
