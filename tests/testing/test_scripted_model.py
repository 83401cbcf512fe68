"""The scripted server, tested through the stock `openai` client and as a command."""

import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx
import openai
import pytest
from click.testing import CliRunner

from errandry import ErrandryError
from errandry.testing import FunctionCall, Gate, Reply, ScriptedModel
from errandry_services.cli.main import main
from errandry_services.launcher.roles import errandry

USER = {"role": "user", "content": "Hi"}
CALL = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
PROPOSAL = {"role": "assistant", "content": None, "tool_calls": [CALL]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "42"}


@pytest.fixture
def model() -> Iterator[ScriptedModel]:
    with ScriptedModel("Fine.") as server:
        yield server


@pytest.fixture(scope="module")
def http() -> Iterator[httpx.Client]:
    with httpx.Client(trust_env=False, timeout=60) as client:
        yield client


def post(http: httpx.Client, url: str, *messages: Any, **fields: Any) -> httpx.Response:
    written = [{"role": "user", "content": item} if isinstance(item, str) else item for item in messages]
    return http.post(f"{url}/chat/completions", json={"model": "m", "messages": written, **fields})


def said(response: httpx.Response) -> str:
    return response.raise_for_status().json()["choices"][0]["message"]["content"]


@pytest.mark.filterwarnings("ignore:deprecated")
def test_the_stock_client_takes_every_route() -> None:
    with ScriptedModel("Two words", api_key="k") as model, openai.OpenAI(base_url=model.url, api_key="k") as client:
        chat: dict[str, Any] = {"model": "m", "messages": [USER]}
        chunks = list(client.chat.completions.create(**chat, stream=True, stream_options={"include_usage": True}))
        assert [chunk.choices[0].delta.content for chunk in chunks[1:3]] == ["Two", " words"]
        assert chunks[-1].usage.completion_tokens == 2
        assert client.chat.completions.create(**chat).choices[0].message.content == "Two words"
        assert client.completions.create(model="m", prompt="Hi").choices[0].text == "Two words"
        stream = client.completions.create(model="m", prompt="Hi", stream=True)
        assert "".join(chunk.choices[0].text for chunk in stream) == "Two words"
        assert [listed.id for listed in client.models.list()] == ["scripted"]
        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").chat.completions.create(**chat)


def test_the_stock_client_assembles_function_calls() -> None:
    reply = Reply("On it.", FunctionCall("book", {"city": "Zürich", "seats": 2}), FunctionCall("pay", '{"sum": '))
    with ScriptedModel(reply) as model, openai.OpenAI(base_url=model.url, api_key="k") as client:
        with client.chat.completions.stream(model="m", messages=[USER]) as stream:
            streamed = stream.get_final_completion()
        for answer in (streamed, client.chat.completions.create(model="m", messages=[USER])):
            choice = answer.choices[0]
            calls = choice.message.tool_calls
            assert (choice.message.content, choice.finish_reason) == ("On it.", "tool_calls")
            assert [(call.function.name, call.function.arguments) for call in calls] == [
                ("book", '{"city": "Zürich", "seats": 2}'),
                ("pay", '{"sum": '),
            ]
            assert calls[0].id != calls[1].id


def test_a_long_reply_arrives_whole(model: ScriptedModel, http: httpx.Client) -> None:
    """Copying the unwritten frames for each word would take many minutes here."""
    model.on("long", " word" * 200_000)
    assert post(http, model.url, "long", stream=True).content.count(b'" word"') == 200_000


def test_the_latest_trigger_wins_and_its_replies_come_in_order(model: ScriptedModel, http: httpx.Client) -> None:
    table = model.on("a table", "First", "Second")
    model.on("a taxi", "Taxi")
    model.on("book a taxi", "Longer")
    assert said(post(http, model.url, "a taxi", "a table")) == "First"
    assert said(post(http, model.url, "a table", PROPOSAL, RESULT)) == "Second"
    assert said(post(http, model.url, "a table", "and more")) == "Second"
    assert said(post(http, model.url, "a table, then book a taxi")) == "Longer"
    assert said(post(http, model.url, "other")) == "Fine."
    assert [call.last_user for call in table.requests] == ["a table", "a table", "and more"]


def test_a_gap_in_the_script_is_an_error_not_an_answer(http: httpx.Client) -> None:
    with ScriptedModel() as model:
        model.on("raise", lambda call: call.body["absent"])
        model.on("nothing", lambda call: None)
        codes = [post(http, model.url, text).json()["error"]["code"] for text in ("other", "raise", "nothing")]
    assert codes == ["no_script", "script_failed", "script_failed"]


@pytest.mark.parametrize(
    ("messages", "fields"),
    [
        ([], {}),
        ([USER, RESULT], {}),
        ([USER, PROPOSAL], {}),
        ([USER, PROPOSAL, USER, RESULT], {}),
        ([USER, PROPOSAL, RESULT, RESULT], {}),
        ([USER, PROPOSAL | {"tool_calls": [CALL | {"function": {"name": "f", "arguments": {}}}]}, RESULT], {}),
        ([{"role": "assistant", "content": None}], {}),
        ([{"role": "robot", "content": "Hi"}], {}),
        ([{"role": "system", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}], {}),
        ([USER], {"stop": list("abcde")}),
        ([USER], {"stream_options": {"include_usage": True}}),
        ([USER], {"response_format": {"type": "json_schema", "schema": {}}}),
    ],
)
def test_openais_rules_are_enforced(model: ScriptedModel, http: httpx.Client, messages: Any, fields: Any) -> None:
    assert post(http, model.url, *messages, **fields).status_code == 400


def test_a_gate_holds_streams_and_one_hanging_up_leaves_the_other(model: ScriptedModel, http: httpx.Client) -> None:
    gate = Gate()
    rule = model.on("Hi", Reply("before", gate, "after"))
    request = {"method": "POST", "url": f"{model.url}/chat/completions"}
    body = {"model": "m", "messages": [USER], "stream": True}
    with http.stream(**request, json=body) as leaving, http.stream(**request, json=body) as staying:
        gate.wait()
        rule.wait_for_requests(2)
        leaving.close()
        with pytest.raises(TimeoutError, match="2 came"):
            rule.wait_until_idle(timeout_s=0.05)
        gate.open()
        assert b"after" in staying.read()
    rule.wait_until_idle()
    assert (rule.peak, [call.hung_up for call in rule.requests]) == (2, [True, False])


def test_leaving_the_block_ends_held_streams(http: httpx.Client) -> None:
    with ScriptedModel(Reply(Gate())) as model:
        body = {"model": "m", "prompt": "Hi", "stream": True}
        held = http.send(http.build_request("POST", f"{model.url}/completions", json=body), stream=True)
    with pytest.raises(httpx.TransportError):
        held.read()


def test_a_busy_port_is_named(model: ScriptedModel) -> None:
    with pytest.raises(ErrandryError, match=str(model.port)), ScriptedModel(port=model.port):
        pass


def test_the_command_serves_a_file_and_says_that_it_is_no_model(tmp_path: Path, http: httpx.Client) -> None:
    script = tmp_path / "script.json"
    rules = [{"when": "table", "replies": [{"status": 429, "retry_after": 3}, "For how many?"]}]
    script.write_text(json.dumps(rules), encoding="utf-16")
    command = [
        *errandry("scripted-model"),
        str(script),
        "--reply",
        "Pardon?",
        "--provider",
        "llama.cpp",
        "--context-tokens",
        "9",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip().removeprefix("ERRANDRY_LLM_BASE_URL=")
            assert post(http, url, "a table " * 9).json()["error"]["n_ctx"] == 9
            assert post(http, url, "a table").headers["Retry-After"] == "3.0"
            assert [said(post(http, url, text)) for text in ("a table", "other")] == ["For how many?", "Pardon?"]
        finally:
            process.terminate()
        assert "not a model" in process.communicate()[1] and process.returncode == 0


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "nothing to say"),
        ("[{", "not valid JSON"),
        ('{"when": "a"}', "list"),
        ('[{"when": "a", "replys": ["b"]}]', "replys"),
        ('[{"replies": ["a"]},\n{"replies": ["b"]}]', "script.json:2"),
    ],
)
def test_a_bad_script_is_explained(tmp_path: Path, text: str, words: str) -> None:
    (tmp_path / "script.json").write_text(text)
    result = CliRunner().invoke(main, ["scripted-model", str(tmp_path / "script.json")])
    assert result.exit_code == 1 and words in result.output
