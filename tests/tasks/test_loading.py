import copy
import json
import os
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from errandry import ErrandryError
from errandry.settings.root import bundled_tasks
from errandry.tasks.checks import find_warnings
from errandry.tasks.display import describe
from errandry.tasks.loading import load_folder, load_task, parse_task, task_files
from errandry.tasks.model import Task
from errandry.tasks.schema import task_schema
from tests.support.paths import ROOT

SAMPLES = ROOT / "tests/data/tasks"
LEAST = {"name_for_system": "note", "definition_for_system": "The user wants a note", "final_instruction": "Write it"}
STEP = {"name_for_system": "a", "definition_for_system": "b"}


def form(*fields):
    return {"task_displayed_data": [{"json_input": list(fields)}]}


def tree(node=None, edge=None, **fields):
    nodes = {"init": {"prompt": "Go"}, "end": node or {"prompt": "Stop"}}
    return {"tree": {"nodes": nodes, "edges": [{"from": "init", "to": "end", **(edge or {})}], **fields}}


def test_a_file_in_the_shape_of_mojodex_loads_unchanged():
    task = load_task(SAMPLES / "site_visit.json")
    assert task.name_for_system == "site-visit report"
    assert task.tool_names == ("weather",)
    assert task.output_format_instruction_draft == ""
    assert [field.input_name for field in task.form("fr")] == ["constats", "photo"]
    assert task.document == json.loads((SAMPLES / "site_visit.json").read_bytes())
    [actions] = map(str, find_warnings(task))
    assert actions.startswith("predefined_actions: point to Mojodex's database ids")


def test_a_workflow_becomes_a_tree_and_needs_no_final_instruction():
    task = load_task(SAMPLES / "toast_workflow.json")
    assert {"outline", "wording"} <= set(task.tree.nodes)
    assert "tree" not in task.document
    assert list(find_warnings(task)) == []
    assert Task.model_validate(task.document).tree == task.tree


def test_the_version_follows_the_content_alone(tmp_path):
    (tmp_path / "note.yaml").write_text("".join(f"{key}: {LEAST[key]}  # why\n" for key in reversed(LEAST)))
    assert len({load_task(tmp_path / "note.yaml"), parse_task(LEAST)}) == 1
    assert parse_task(LEAST | {"greeting": "Hello"}).version != parse_task(LEAST).version


def test_a_name_is_the_same_however_its_accents_were_saved():
    assert parse_task(LEAST | {"name_for_system": "re\u0301sume\u0301"}).name_for_system == "r\xe9sum\xe9"


def test_facts_get_safe_and_distinct_tags():
    names = ["Date of meeting", "date-of-meeting", "clé", "日付", "場所", "primary_info", "a><draft"]
    task = parse_task(LEAST | {"infos_to_extract": [{"info_name": name, "description": "x"} for name in names]})
    tags = ["date_of_meeting", "date_of_meeting_2", "cle", "info", "info_2", "primary_info_2", "a_draft"]
    assert [info.tag for info in task.infos_to_extract] == tags


DIAGNOSTICS = [
    ({"name_for_system": " "}, "name_for_system: is empty"),
    ({"name_for_system": "a/b"}, "name_for_system: is used in URLs"),
    ({"name_for_system": ".."}, "name_for_system: is used in URLs"),
    ({"name_for_system": "a\nb"}, "name_for_system: holds a line break"),
    ({"name_for_system": "a" * 101}, "name_for_system: is longer than 100"),
    ({"final_instruction": None}, "final_instruction: is missing"),
    ({"final_instruction": ["a"]}, "final_instruction: must be text, not a list"),
    ({"greeting": "a\x00"}, "greeting: holds a NUL"),
    ({"greeting": "\ud800"}, "greeting: holds a NUL character or a lone surrogate"),
    ({"greeting": "a" * 1_000_001}, "over 1,000,000 bytes"),
    ({"platforms": [0] * 20_000}, "more than 20,000 values"),
    ({"max_history_entries": float("nan")}, "max_history_entries: holds a number that is not finite"),
    ({"max_history_entries": 0}, "max_history_entries: must be greater than or equal to 1"),
    ({"tag_proper_nouns": "maybe"}, "tag_proper_nouns: must be true or false, not 'maybe'"),
    ({"type": "workflw"}, "Did you mean 'workflow'?"),
    ({"type": "workflow"}, "steps"),
    ({"tools": ["weather"]}, "tools[0]: must be an object"),
    ({"tools": [], "task_tool_associations": [{"tool_name": "a"}]}, "another spelling of `tools`"),
    ({"task_tool_associations": [{"tool_name": "a"}] * 2}, "task_tool_associations[1].tool_name: 'a' is used twice"),
    ({"infos_to_extract": [{"info_name": "a", "descripton": "b"}]}, "[0].description: is missing. Is 'descripton'"),
    ({"actions": [{"name": "a"}]}, "actions[0]: does nothing"),
    ({"actions": [{"name": "start", "instruction": "Go"}]}, "actions[0].name: is taken"),
    ({"actions": [{"name": "a", "instruction": {"en": []}}]}, "actions[0].instruction.en: must be text"),
    ({"prompt_blocks": {"nowhere": "text"}}, "prompt_blocks: "),
    ({"tree": {"nodes": {"init": {"prompt": "Use {nothing}"}}}}, "tree: Node 'init' uses the unknown variable"),
    ({"tree": {"nodes": {"init": {"type": "choice", "prompt": "Pick"}}}}, "tree.nodes.init.choices: is missing"),
    (form({"input_name": "a"}, {"input_name": "a"}), "json_input[1].input_name: 'a' is used twice"),
    (form({"input_name": "a", "type": "drop_down_list"}), "possible_values: is missing"),
    (form({"input_name": "a", "type": "textarea"}), "cannot serve the type 'textarea'. Did you mean 'text_area'?"),
    (form({"input_name": "a", "possible_values": ["x"]}), "Set `type` to `drop_down_list`"),
    ({"steps": [STEP]}, "steps: run only in a workflow"),
    ({"type": "workflow", "steps": [STEP]} | tree(), "steps: would not run"),
    ({"type": "workflow", "steps": [STEP | {"rank": 2}, STEP]}, "steps[1].rank: is missing"),
    ({"max_history_entries": True}, "max_history_entries: must be a whole number, not true"),
    (tree(edge={"regex": "\bfund\b"}), "edges[0].regex: holds \\b"),
    (tree(edge={"equals": None}), "an empty or null `equals`"),
    (tree(edge={"status": []}), "an empty or null `status`"),
    ({"greeting": "Hello {user_name}"}, "greeting: has '{user_name}', but nothing is filled in here"),
    ({"actions": [{"name": "a", "instruction": {"fr": "Pour {a.b}"}}]}, "actions[0].instruction: has '{a.b}'"),
    ({"task_displayed_data": [{}, {"language_code": "en"}]}, "[1].language_code: 'en' is used twice"),
]


@pytest.mark.parametrize(("fields", "words"), DIAGNOSTICS, ids=[words for _, words in DIAGNOSTICS])
def test_an_error_is_named_once_with_its_place(fields, words):
    with pytest.raises(ErrandryError) as refusal:
        parse_task(LEAST | fields)
    assert refusal.value.code == "invalid_task"
    assert words in refusal.value.detail
    assert "\n" not in refusal.value.detail


def test_errors_of_every_kind_come_at_once_in_the_order_of_the_file(tmp_path):
    path = tmp_path / "note.yaml"
    path.write_text(
        "name_for_system: note\n"
        "definition_for_system: A note\n"
        "final_instructions: Write it\n"
        "tools:\n"
        "  - tool_name: weather\n"
        "  - tool_name: weather\n"
        "max_history_entries: many\n"
        "name_for_system: memo\n"
    )
    with pytest.raises(ErrandryError) as refusal:
        load_task(path)
    assert refusal.value.detail.splitlines() == [
        f"{path}:1: final_instruction: is missing. Is 'final_instructions' a misspelling of it?",
        f"{path}:3: final_instructions: is not a known field. Did you mean 'final_instruction'?",
        f"{path}:6: tools[1].tool_name: 'weather' is used twice. Rename or remove one.",
        f"{path}:7: max_history_entries: must be a whole number, not 'many'.",
        f"{path}:8: name_for_system: is written twice, first on line 1. Keep one.",
    ]


def at_every_depth(**field):
    choice = {"type": "choice", "prompt": "?", "choices": ["a", "b"], "about": "{message}"}
    return [
        field,
        {"infos_to_extract": [{"info_name": "a", "description": "b", **field}]},
        {"task_tool_associations": [{"tool_name": "a", **field}]},
        {"actions": [{"name": "a", "instruction": "b", **field}]},
        {"task_displayed_data": [field]},
        form({"input_name": "a", **field}),
        form({"input_name": "a", "type": "drop_down_list", "possible_values": [{"value": "b", **field}]}),
        {"type": "workflow", "steps": [STEP | field]},
        tree(**field),
        tree(node={"prompt": "Go", **field}),
        tree(node=choice | {"examples": [{"text": "c", "answer": "a", **field}]}),
        tree(edge=field),
    ]


@pytest.mark.parametrize("fields", [*at_every_depth(colour="red"), *at_every_depth(colour=None)], ids=str)
def test_an_unknown_field_is_refused_at_any_depth(fields):
    with pytest.raises(ErrandryError, match=r"colour: is not a known field\. Remove it, or begin its name with x-"):
        parse_task(LEAST | fields)
    assert not Draft202012Validator(task_schema()).is_valid(LEAST | fields)


@pytest.mark.parametrize("fields", at_every_depth(**{"x-note": {"by": "Legal"}}), ids=str)
def test_custom_fields_pass_at_any_depth(fields):
    assert parse_task(LEAST | fields).document == LEAST | fields
    assert Draft202012Validator(task_schema()).is_valid(LEAST | fields)


@pytest.mark.parametrize(
    ("fields", "meant"),
    [
        ({"modle": "big"}, "model"),
        ({"info_to_extract": []}, "infos_to_extract"),
        ({"prompt_block": {}}, "prompt_blocks"),
        ({"prompt_blocks": {"rule": "Be kind"}}, "rules"),
        (form({"input_name": "a", "placeholdr": "b"}), "placeholder"),
        (tree(edge={"contain": "a"}), "contains"),
        (tree(node={"type": "tool", "tool": "a", "argument": {}}), "arguments"),
    ],
)
def test_a_misspelt_field_is_refused_with_the_field_that_was_meant(fields, meant):
    with pytest.raises(ErrandryError, match=f"Did you mean '{meant}'"):
        parse_task(LEAST | fields)


@pytest.mark.parametrize(
    "braces",
    [
        "{nosuch.field}",
        "{init.all[x]}",
        "{{init.all}}",
        "{ init }",
        "{{ init }}",
        "{init|upper}",
        "{init:.2f}",
        "{a b}",
    ],
)
def test_braces_that_would_reach_the_user_are_refused(braces):
    with pytest.raises(ErrandryError, match="would be sent as it stands") as refusal:
        parse_task(LEAST | tree(node={"type": "message", "text": f"We pay {braces}."}))
    assert repr(braces) in refusal.value.detail


@pytest.mark.parametrize("node", [{"prompt": "{a.b}"}, {"type": "tool", "tool": "t", "arguments": {"a": ["{ init }"]}}])
def test_braces_that_would_reach_the_model_or_a_tool_are_refused(node):
    with pytest.raises(ErrandryError, match="would be sent as it stands"):
        parse_task(LEAST | tree(node=node))


def test_braces_that_are_meant_literally_pass():
    code = '{"a": {"b": {init}}} {name: string} \\d{4} {a, b} {} {{init}} {{contact.name}}'
    for node in ({"type": "message", "text": code}, {"prompt": code + " { user { id name } } {yes|no}"}):
        assert parse_task(LEAST | tree(node=node)).tree


def test_a_stored_version_loads_with_what_the_checks_refuse():
    stored = LEAST | {"modle": "big", "platforms": [1e21, 1e-7, 0.1, 2**64 - 1]} | tree(edge={"equals": None})
    stored |= form({"input_name": "a", "type": "audio_file"})
    assert Task.model_validate(stored).version == "144744a7a607796f"


def test_numbers_keep_their_digits_and_the_last_one_changes_the_version(tmp_path):
    def task(last):
        text = json.dumps(LEAST | tree(node={"type": "tool", "tool": "t", "arguments": {"a": "NUMBERS"}}))
        (tmp_path / "a.json").write_text(
            text.replace('"NUMBERS"', f"[89014103211118510720, 1.12345678901234567{last}]")
        )
        return load_task(tmp_path / "a.json")

    assert task(8).tree.nodes["end"].arguments["a"] == [89014103211118510720, Decimal("1.123456789012345678")]
    assert task(8).version != task(9).version


@pytest.mark.parametrize("choice", ["1.10", '{"value": 1.10}'])
def test_a_number_that_would_change_as_text_is_refused(tmp_path, choice):
    text = json.dumps(LEAST | form({"input_name": "a", "type": "drop_down_list", "possible_values": [1.5, "CHOICE"]}))
    (tmp_path / "a.json").write_text(text.replace('"CHOICE"', choice))
    with pytest.raises(
        ErrandryError, match=r"^[^\n]*\[1\]\S* is a number, so 1.10 would become 1.1. Put it in quotes.$"
    ):
        load_task(tmp_path / "a.json")


def places(value, place=()):
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [found for key, child in children for found in [(*place, key), *places(child, (*place, key))]]


DOCUMENTS = [load_task(path).document for path in task_files(SAMPLES) + task_files(bundled_tasks())]


@settings(derandomize=True, max_examples=250, deadline=None)
@given(st.data(), st.sampled_from([None, True, 0, 1.5, "", "x", [], [None], [[]], ["x"], {}, {"x": {}}, [{}]]))
def test_any_value_anywhere_gives_a_task_or_a_diagnostic(data, value):
    document = parent = copy.deepcopy(data.draw(st.sampled_from(DOCUMENTS)))
    *parents, last = data.draw(st.sampled_from(places(document)))
    for key in parents:
        parent = parent[key]
    parent[last] = value
    try:
        task = parse_task(document)
    except ErrandryError as error:
        assert error.code == "invalid_task" and error.detail
    else:
        assert describe(task)["version"] == task.version
        assert all(map(str, find_warnings(task)))


def test_a_folder_keeps_its_good_files_and_a_stray_copy_never_wins(tmp_path):
    for name in ("note.json", "a.json", ".hidden.json", "task.schema.json", "note.json.bak", "tools/note.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps(LEAST))
    (tmp_path / "broken.yml").write_text("a: [")
    os.mkfifo(tmp_path / "pipe.json")
    tasks, errors = load_folder(tmp_path)
    assert [path.name for path in tasks] == ["note.json"]
    assert {path.name for path in errors} == {"a.json", "broken.yml"}
    assert "'note' is also the name in note.json" in errors[tmp_path / "a.json"].detail


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ErrandryError, match="nowhere: No such file"):
        load_folder(tmp_path / "nowhere")


def test_the_published_schema_is_current():
    published = json.loads((ROOT / "docs/task.schema.json").read_bytes())
    assert published == task_schema(), "Run: errandry tasks schema > docs/task.schema.json"


def test_the_schema_accepts_good_files_and_refuses_bad_ones():
    schema = task_schema()
    Draft202012Validator.check_schema(schema)
    validator = Draft202012Validator(schema)
    shorthands = form({"input_name": "a", "type": "drop_down_list", "possible_values": ["x", 2]}) | {
        "tree": {
            "nodes": {"init": {"prompt": "Go"}, "end": {"type": "message", "text": "Done"}},
            "edges": [{"from": "init", "to": "end", "status": "denied"}],
        }
    }
    for document in [*DOCUMENTS, LEAST | shorthands]:
        validator.validate({key: value for key, value in document.items() if value is not None})
    assert not validator.is_valid({"name_for_system": "a", "definition_for_system": "b"})
    assert not validator.is_valid(LEAST | tree(edge={"equals": None}))
    assert not validator.is_valid(LEAST | {"task_tool_associations": [{}]})
    assert not validator.is_valid(LEAST | {"task_displayed_data": [{"json_inputs": [{}]}]})
