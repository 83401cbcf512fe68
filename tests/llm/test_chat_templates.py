"""`render_chat_template`, against `transformers` itself."""

import json
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

import pytest
from openai.types.chat import ChatCompletionMessage

from errandry import ErrandryError, render_chat_template
from errandry.llm.chat_templates.loading import BUILT_IN, load_chat_template

SYSTEM = {"role": "system", "content": " Rules "}
USER = {"role": "user", "content": "l'été <b> & {{ 7*7 }} 😀\n"}
ASSISTANT = {"role": "assistant", "content": " Yes "}
PROPOSAL = {
    "role": "assistant",
    "content": None,
    "reasoning": "Hmm",
    "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": {"z": "é<", "a": [1, 2.5, None]}}}],
}
TOOL = {"role": "tool", "content": "42"}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "l'été <b>"}}]
TALK = [SYSTEM, USER, PROPOSAL, TOOL, ASSISTANT]

EVERY_FEATURE = """{{ bos_token }}{{ unk_token }}{{ image_token }}{{ pad_token is defined }}{{ mood }}
{{ strftime_now('%%') }}{{ strftime_now('%Y') | length }} {{ tools is none }} {{ documents }}
{% set seen = namespace(count=0) %}
{% for message in messages %}
    {% if message.role == 'system' %}{% continue %}{% endif %}
    {% if seen.count > 8 %}{% break %}{% endif %}
    {% set seen.count = seen.count + 1 %}
    {{ message.content }}|{{ message.thinking }}|{{ message.reasoning_content }}
    {% if message.role == 'assistant' %}
        {% generation %}
            {% set inner = 1 %}
            {{- message | tojson }}
        {%- endgeneration %}{{ inner }}{{ eos_token }}
    {% endif %}
{% endfor %}
{{ tools | tojson(indent=2) }}{{ dict(b='é', a=1) | tojson(ensure_ascii=True, sort_keys=True, separators=(',', ':')) }}
{% if add_generation_prompt %}Go{% endif %}

"""
TRIMS = "{% for m in messages %}[{{ m.content | trim }}]{% endfor %}"
KEEPS = "{% for m in messages %}[{{ m.content }}]{% endfor %}"


def folder(path: Path, config: dict[str, Any], files: dict[str, str] | None = None) -> Path:
    vocabulary = {"type": "WordLevel", "vocab": {"<unk>": 0}, "unk_token": "<unk>"}
    written = {
        "tokenizer.json": json.dumps({"version": "1.0", "added_tokens": [], "model": vocabulary}),
        "tokenizer_config.json": json.dumps(config),
    }
    for name, text in (written | (files or {})).items():
        (path / name).parent.mkdir(exist_ok=True)
        (path / name).write_bytes(text.encode())
    return path


def reference(path: Path, messages: list[Any], **variables: Any) -> str:
    from transformers import PreTrainedTokenizerFast

    return PreTrainedTokenizerFast.from_pretrained(path).apply_chat_template(messages, tokenize=False, **variables)


TOKENS = {
    "bos_token": {"__type": "AddedToken", "content": "<s>", "special": True},
    "eos_token": "</s>",
    "pad_token": None,
    "image_token": "<image>",
}
NAMED = [{"name": "default", "template": TRIMS}, {"name": "tool_use", "template": EVERY_FEATURE}]
LAYOUTS: dict[str, tuple[dict[str, Any], dict[str, str]]] = {
    "in the config": (TOKENS | {"chat_template": EVERY_FEATURE}, {}),
    "a list of named ones": (TOKENS | {"chat_template": NAMED}, {}),
    "a file beside it": (
        TOKENS | {"chat_template": TRIMS},
        {"chat_template.jinja": EVERY_FEATURE.replace("\n", "\r\n")},
    ),
    "several files": (
        TOKENS,
        {"chat_template.jinja": KEEPS, "additional_chat_templates/tool_use.jinja": EVERY_FEATURE},
    ),
    "an old token map": (
        {"chat_template": EVERY_FEATURE, "eos_token": "</s>"},
        {"special_tokens_map.json": json.dumps({"eos_token": {"content": "<end>"}, "unk_token": "<unk>"})},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_folder_renders_as_in_transformers(tmp_path: Path, layout: str) -> None:
    path = folder(tmp_path, *LAYOUTS[layout])
    for variables in (
        {},
        {"tools": TOOLS, "add_generation_prompt": True},
        {"tools": [], "documents": [{"title": "t"}], "mood": ("calm", Path()), "eos_token": "<mine>"},
    ):
        assert render_chat_template(path, TALK, **variables) == reference(path, TALK, **variables)


@pytest.mark.parametrize("source", [TRIMS, KEEPS])
@pytest.mark.parametrize("content", [" Dear ", "Dear", ""])
def test_continuing_a_message_as_in_transformers(tmp_path: Path, source: str, content: str) -> None:
    talk = [USER, {"role": "assistant", "content": content}]
    expected = reference(folder(tmp_path, {"chat_template": source}), talk, continue_final_message=True)
    assert render_chat_template(source, talk, continue_final_message=True) == expected


@pytest.mark.parametrize("name", BUILT_IN)
def test_the_built_in_ones_work_in_transformers(tmp_path: Path, name: str) -> None:
    path = folder(tmp_path, BUILT_IN[name] | {"chat_template": load_chat_template(name).source()})
    talk = [SYSTEM, USER, ASSISTANT, USER] if name == "llama2" else TALK
    assert render_chat_template(name, talk) == reference(path, talk)


@dataclass
class Said:
    role: str
    content: Any = None


CALL = {"id": "1", "type": "function", "function": {"name": "f", "arguments": "{}"}}
ODD_MESSAGES = [
    PROPOSAL,
    {"role": "assistant", "tool_calls": [CALL]},
    {"role": "assistant", "content": "", "tool_calls": None, "thinking": None, "reasoning": "Hmm"},
    {"role": "user", "content": [{"type": "text", "text": "Look"}, {"type": "image", "image": Path(), "url": None}]},
    {"role": "tool", "content": {"status": HTTPStatus.OK, "rows": (1, None)}},
    ChatCompletionMessage(role="assistant", content=None, tool_calls=[CALL]),
    Said("assistant"),
]


@pytest.mark.parametrize(
    "body",
    [
        "{{ m | tojson }}",
        "{{ m.content }}{{ m.get('tool_calls', 'none') }}{{ 'content' in m }}",
        "{% if m.content is not none %}[{{ m.content }}]{% endif %}",
        "{% for part in m.content if m.content is not string %}{{ part.text }}{% endfor %}",
    ],
)
def test_nulls_missing_keys_lists_and_objects_render_as_in_transformers(tmp_path: Path, body: str) -> None:
    source = f"{{% for m in messages %}}{body}{{% endfor %}}"
    expected = reference(folder(tmp_path, {"chat_template": source}), ODD_MESSAGES)
    assert render_chat_template(source, ODD_MESSAGES) == expected


def test_a_template_that_needs_the_null_gets_it() -> None:
    source = "{% for m in messages %}{{ m.content + '.' if m.content is not none else 'call.' }}{% endfor %}"
    assert render_chat_template(source, [PROPOSAL, TOOL]) == "call.42."


def test_a_function_is_no_tool() -> None:
    with pytest.raises(ErrandryError, match="JSON schema"):
        render_chat_template("chatml", [USER], tools=[folder])


@pytest.mark.slow
def test_a_hub_name_renders_as_in_transformers() -> None:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    talk = [USER, ASSISTANT, TOOL]
    assert render_chat_template(name, talk) == reference(name, talk)  # type: ignore[arg-type]


def test_json_is_neither_escaped_nor_sorted() -> None:
    assert render_chat_template("{{ v | tojson }}", [USER], v={"z": "l'été <b>", "a": 1}) == (
        '{"z": "l\'été <b>", "a": 1}'
    )


def test_llama2_with_tools_takes_any_order() -> None:
    ask = {"role": "user", "content": "Hi"}
    assert render_chat_template("llama2-tools", [SYSTEM, ask, ask, ASSISTANT, TOOL, ASSISTANT]) == (
        "<s>[INST] <<SYS>>\nRules\n<</SYS>>\n\nHi [/INST]<s>[INST] Hi [/INST] Yes </s> 42 </s> Yes </s>"
    )


@pytest.mark.parametrize("name", ["llama2-tools", "chatml"])
def test_null_content_and_late_system_messages_lose_nothing(name: str) -> None:
    prompt = render_chat_template(name, [USER, PROPOSAL, SYSTEM, TOOL])
    assert all(text in prompt for text in ('"name": "f"', "Rules", "42")) and "None" not in prompt


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_lone_system_message_is_printed(name: str) -> None:
    assert "Rules" in render_chat_template(name, [SYSTEM])


@pytest.mark.parametrize("talk", [[USER, USER], [SYSTEM, ASSISTANT], [USER, ASSISTANT, TOOL], [USER, TOOL]])
def test_strict_llama2_raises(talk: list[Any]) -> None:
    with pytest.raises(ErrandryError, match="must alternate"):
        render_chat_template("llama2", talk)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path: Path, encoding: str) -> None:
    (tmp_path / "mine.jinja").write_bytes("é\r\n{{ messages[0].content }}\r\n".encode(encoding))
    assert render_chat_template(tmp_path / "mine.jinja", [TOOL]) == "é\n42"


@pytest.mark.parametrize(
    ("template", "messages", "words"),
    [
        ("\n{% for %}", [USER], "line 2"),
        ("{{ messages.append(1) }}", [USER], "unsafe"),
        ("{{ ''.__class__.__mro__ }}", [USER], "unsafe"),
        ("{{ 1 / 0 }}", [USER], "division"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", [USER], "recursion"),
        ("chatml", [], "at least one"),
        ("chatml", "Hello", "at least one"),
        ("lama2", [USER], "Did you mean 'llama2'"),
        ("templates/missing.jinja", [USER], "is no file"),
        ("", [USER], "is no file"),
    ],
)
def test_bad_input_is_explained(template: str, messages: Any, words: str) -> None:
    with pytest.raises(ErrandryError, match=words):
        render_chat_template(template, messages)


@pytest.mark.parametrize(("config", "words"), [("{", "not valid JSON"), ("[]", "not a JSON object"), ("{}", "no chat")])
def test_a_bad_folder_is_explained(tmp_path: Path, config: str, words: str) -> None:
    (tmp_path / "tokenizer_config.json").write_text(config)
    with pytest.raises(ErrandryError, match=words):
        render_chat_template(tmp_path, [USER])
