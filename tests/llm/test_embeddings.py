import threading
from contextlib import asynccontextmanager

import pytest

from errandry.conversation.calls import ModelError
from errandry.llm.embeddings import Embedder
from errandry.settings.models import EmbeddingModel
from tests.support.recorder import Answer


@asynccontextmanager
async def embedder(recorder, *answers, **fields):
    made = Embedder(EmbeddingModel(base_url=recorder.on("/v1/embeddings", *answers), model="small", **fields))
    yield made
    await made.close()


def numbered(request):
    return Answer(
        {"data": [{"index": n, "embedding": [int(text)]} for n, text in enumerate(request.json["input"])][::-1]}
    )


async def test_many_texts_go_in_batches_and_keep_their_order(recorder):
    async with embedder(recorder, Answer(hang_up=True), numbered) as embed:
        assert await embed([str(number) for number in range(70)]) == [[number] for number in range(70)]
    assert [len(request.json["input"]) for request in recorder.requests] == [32, 32, 32, 6]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer({"error": {"message": "No such model"}}, status=404), "404: No such model"),
        (Answer("<html>"), "something else than embeddings"),
        (Answer({"data": [{"embedding": [1]}]}), "one embedding of one size"),
        (Answer({"data": [{"embedding": [1]}, {"embedding": [1, 2], "index": 1}]}), "one embedding of one size"),
        (Answer(hang_up=True), "cannot be reached"),
    ],
)
async def test_a_failure_names_its_cause_and_the_setting(recorder, answer, cause):
    async with embedder(recorder, answer) as embed:
        with pytest.raises(ModelError) as raised:
            await embed(["a", "b"])
    assert cause in raised.value.detail and "[embeddings]" in raised.value.detail


async def test_a_silent_server_is_given_up(recorder):
    async with embedder(recorder, Answer(gate=threading.Event()), timeout_s=0.05) as embed:
        with pytest.raises(ModelError, match="did not answer"):
            await embed(["a"])


async def test_a_text_that_is_too_long_is_embedded_by_its_beginning_and_the_others_whole(recorder):
    def lengths(request):
        if max(map(len, texts := request.json["input"])) > 900:
            return Answer({"error": {"message": "input is too large to process"}}, status=500)
        return Answer({"data": [{"index": n, "embedding": [len(text)]} for n, text in enumerate(texts)]})

    async with embedder(recorder, lengths) as embed:
        assert await embed(["a" * 800, "b" * 1000, "c"]) == [[800], [250], [1]]
