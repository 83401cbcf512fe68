"""`extends` in files: how fields merge, what a base is, and where errors point."""

import json

import pytest
from jsonschema import Draft202012Validator

from errandry import ErrandryError
from errandry.tasks.differences import differences
from errandry.tasks.loading import TaskFiles, find_task, load_folder, load_task, parse_task, task_files
from errandry.tasks.model import Task
from errandry.tasks.schema import task_schema

NOTE = {"name_for_system": "note", "definition_for_system": "A note", "final_instruction": "Write it"}
TREE = {"nodes": {"init": {"prompt": "Go"}}}


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        path = folder / f"{name}.{'yaml' if isinstance(content, str) else 'json'}"
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def errors_of(folder):
    return {path.stem: error.detail.replace(f"{folder}/", "") for path, error in load_folder(folder)[1].items()}


def fact(name, description="The base's"):
    return {"info_name": name, "description": description}


def test_fields_merge_through_a_chain_and_the_task_is_whole(tmp_path):
    house = {
        "footer": "Regulated.",
        "greeting": "Hello",
        "icon": "x",
        "prompt_blocks": {"persona": "House", "rules": "House", "clock": "House"},
        "infos_to_extract": [fact("a"), fact("b")],
        "task_tool_associations": [{"tool_name": "find"}],
        "actions": [{"name": "again", "instruction": "Again"}],
    }
    own = {
        "extends": "team",
        "greeting": None,
        "actions": [],
        "prompt_blocks": {"rules": "", "clock": None},
        "infos_to_extract": [fact("c", "Own"), fact("a", "Own")],
        "tools": [{"tool_name": "pay"}],
    }
    write(tmp_path, house=house, team={"extends": "house", "icon": "y"}, note=NOTE | own)
    tasks, errors = load_folder(tmp_path)
    whole = NOTE | {
        "footer": "Regulated.",
        "icon": "y",
        "prompt_blocks": {"persona": "House", "rules": ""},
        "infos_to_extract": [fact("a", "Own"), fact("b"), fact("c", "Own")],
        "tools": [{"tool_name": "find"}, {"tool_name": "pay"}],
    }
    assert (errors, [task.document for task in tasks.values()]) == ({}, [whole])
    for document in (house, NOTE | own):
        Draft202012Validator(task_schema()).validate(document)

    write(tmp_path, house=house | {"footer": "Other."})
    assert load_task(tmp_path / "note.json").version != parse_task(whole).version
    with pytest.raises(ErrandryError, match="only a base"):
        find_task("house", tmp_path)


def test_a_tree_replaces_a_bases_steps_and_a_name_is_not_inherited(tmp_path):
    steps = {"type": "workflow", "steps": [{"name_for_system": "a", "definition_for_system": "b"}]}
    write(tmp_path, note=NOTE | steps, own={"name_for_system": "own", "extends": "note", "tree": TREE})
    write(tmp_path, nameless={"extends": "note"})
    assert list(load_task(tmp_path / "own.json").tree.nodes) == ["init"]
    assert errors_of(tmp_path) == {"nameless": "nameless.json:1: name_for_system: is missing. Add it."}


def test_half_a_task_is_a_base_only_if_something_extends_it(tmp_path):
    write(tmp_path, half={"name_for_system": "half", "final_instruction": "Write"})
    assert "definition_for_system: is missing" in errors_of(tmp_path)["half"]
    write(tmp_path, note={"name_for_system": "note", "extends": "half", "definition_for_system": "A note"})
    assert [task.final_instruction for task in load_folder(tmp_path)[0].values()] == ["Write"]
    assert errors_of(tmp_path) == {}


def test_a_base_beside_the_file_wins_over_the_tasks_folder_and_a_task_may_extend_what_it_hides(tmp_path):
    write(tmp_path / "tasks", house={"footer": "Far"}, note=NOTE | {"extends": "house"})
    write(tmp_path / "mine", note={"name_for_system": "note", "extends": "note"})
    write(tmp_path / "mine", other=NOTE | {"name_for_system": "other", "extends": "house"})
    assert find_task(str(tmp_path / "mine/other.json"), tmp_path / "tasks")[1].footer == "Far"
    write(tmp_path / "mine", house={"footer": "Near"})
    footers = [load_task(tmp_path / f"mine/{name}.json", tmp_path / "tasks").footer for name in ("other", "note")]
    assert footers == ["Near", "Far"]


def test_errors_point_to_the_file_and_line_of_their_cause(tmp_path):
    whole = "definition_for_system: A\nfinal_instruction: B\n"
    write(
        tmp_path,
        house="footer: F\ntag_proper_nouns: true\ninfos_to_extract:\n  - {info_name: a, description: A}\n",
        middle="extends: house\nicon: x\n",
        shifted=f"name_for_system: shifted\n{whole}extends: house\ninfos_to_extract:\n  - info_name: b\n",
        tree={"name_for_system": "tree", "definition_for_system": "A", "extends": "middle", "tree": TREE},
        typo=f"name_for_system: typo\n{whole}extends: hous\n",
        a="extends: b\n",
        b="icon: x\nextends: a\n",
        own="extends: own\n",
        broken="footer: [\n",
        heir=f"name_for_system: heir\n{whole}extends: broken\n",
        listed=f"name_for_system: listed\n{whole}extends: [house]\n",
    )
    errors = errors_of(tmp_path)
    assert errors["shifted"] == "shifted.yaml:6: infos_to_extract[0].description: is missing. Add it."
    assert errors["tree"].startswith("house.yaml:2: tag_proper_nouns: has no effect")
    assert errors["tree"].endswith("(Inherited by tree.json.)")
    assert errors["typo"] == "typo.yaml:4: extends: no task is named 'hous'. Did you mean 'house'?"
    assert errors["b"].startswith("b.yaml:2: extends: leads in a circle: b.yaml extends a.yaml extends b.yaml.")
    assert "extends itself" in errors["own"]
    assert errors["heir"].startswith("heir.yaml:4: extends: 'broken' has an error. Fix that first: broken.yaml:")
    assert errors["listed"].startswith("listed.yaml:4: extends: must be text")


def test_a_chain_has_ten_bases_at_most(tmp_path):
    write(tmp_path, b0={"icon": "x"}, **{f"b{n}": {"extends": f"b{n - 1}"} for n in range(1, 12)})
    assert errors_of(tmp_path) == {"b11": "b11.json:2: extends: leads through more than 10 bases. Join some of them."}


@pytest.mark.parametrize("unread", ["gone", ["a"], {"a": 1}, "", "a/b"])
def test_a_stored_task_with_an_unread_extends_loads_as_it_was(unread):
    assert Task.model_validate(NOTE | {"extends": unread}).document == NOTE | {"extends": unread}


def test_differences_name_each_field_and_follow_items_by_name():
    old = {"footer": "One\nTwo", "icon": "1", "infos_to_extract": [fact("a"), fact("b")], "prompt_blocks": {}}
    new = {"footer": "One\n2", "icon": 1, "infos_to_extract": [fact("b", "New"), fact("a")], "greeting": "Hi"}
    assert differences(old, new).split("\n") == [
        *("footer:", "    One", "  - Two", "  + 2"),
        *("icon:", '  - "1"', "  + 1"),
        *("infos_to_extract.b.description:", "  - The base's", "  + New"),
        *("infos_to_extract: the order", "  - a, b", "  + b, a"),
        *("greeting:", "  + Hi"),
    ]


def test_a_second_look_at_a_folder_makes_again_only_what_has_changed(tmp_path):
    def write(name, **fields):
        (tmp_path / f"{name}.json").write_text(json.dumps({"name_for_system": name, **fields}))

    def tasks(files):
        return {path.stem: each.task for path, each in files.load()[0].items()}

    whole = {"definition_for_system": "A note", "final_instruction": "Write it"}
    write("house", greeting="Hello")
    write("child", extends="house", **whole)
    write("apart", **whole)
    files = TaskFiles(paths := task_files(tmp_path))
    before = tasks(files)
    write("house", greeting="Welcome")
    write("child", extends="not read again")
    after = tasks(files.again(paths, unchanged={tmp_path / "child.json", tmp_path / "apart.json"}))
    assert after["apart"] is before["apart"]
    assert (before["child"].greeting, after["child"].greeting) == ("Hello", "Welcome")
