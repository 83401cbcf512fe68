import pytest
from pydantic import ValidationError

from errandry import ErrandryError
from errandry.formats.patterns import pattern_diagnostic
from errandry.tasks.loading import parse_task
from errandry.tasks.trees.checks import tree_diagnostics
from errandry.tasks.trees.mermaid import mermaid
from errandry.tasks.trees.model import Tree

P = {"prompt": "Go"}
CHOICE = {"type": "choice", "prompt": "?", "choices": ["billing", "bug"]}
TOOL = {"type": "tool", "tool": "t"}
EACH = {"type": "each", "of": "[1]"}
DATA = P | {"output_schema": {"properties": {"total": {}}}}
DONE = {"status": "done"}
AROUND = [("init", "a", {"contains": "x"}), ("init", "b"), ("a", "b")]
LOOP = [("init", "a"), ("a", "init")]


def sets(value):
    return {"type": "set", "value": value}


def tree(nodes, *edges, **fields):
    listed = [{"from": source, "to": target, **dict(*rest)} for source, target, *rest in edges]
    return Tree.model_validate({"nodes": nodes, "edges": listed, **fields})


@pytest.mark.parametrize(
    ("invalid", "words"),
    [
        (tree({"a": P}), "start node 'init' is missing"),
        (tree({"init": P, "b": P}), "'b' is unreachable"),
        (tree({"init": P}, ("init", "nowhere")), "unknown target, 'nowhere'"),
        (tree({"init": P}, ("inti", "init")), "unknown source, 'inti'. Did you mean"),
        (tree({"init": {"prompt": "{cty}"}}), "unknown variable {cty}"),
        (tree({"init": {"type": "tool", "tool": "t", "arguments": {"a": [{"b": "{x}"}]}}}), "unknown variable {x}"),
        (tree({"init": {"type": "question", "text": {"en": "A", "fr": "{x}"}}}), "unknown variable {x}"),
        (tree({"init": {"prompt": "{b}"}, "b": P}, ("init", "b")), "never runs before it"),
        (tree({"init": P, "a": P, "b": P}, ("init", "a"), ("init", "b")), "two else edges, to 'a' and 'b'"),
        (tree({"init": P, "a": P}, ("init", "a"), ("a", "init", {"contains": "x"})), "has no limit"),
        (tree({"init": P}, ("init", "init")), "cycle init -> init"),
        (tree({"init": P, "a": P}, ("init", "a", {"regex": "("})), "not a regular expression"),
        (tree({"init": P, "a": P}, ("init", "a", {"status": "denied"})), "a prompt node never has"),
        (tree({"init": CHOICE, "a": P}, ("init", "a", {"equals": "biling"})), "not among the `choices`. Did you"),
        (tree({"init": CHOICE | {"choices": ["Yes", "yes."]}}), "same choice twice"),
        (tree({"init": CHOICE | {"about": "x", "examples": [{"text": "a", "answer": "b"}]}}), "example that answers"),
        (tree({"init": P, "a": P}, *[("init", "a", {"regex": "a{1999}"})] * 11), "come to more than"),
        (tree({"init": {"type": "review"}}), "nothing to review"),
        (tree({"city": P}, start="city"), "has the name of an input"),
        (tree({"init": sets("cty + 1")}), "uses cty, but that name is unknown. Did you mean 'city'?"),
        (tree({"init": P, "a": P}, ("init", "a", {"when": "init == billing"})), "put a text in quotes"),
        (tree({"init": P, "a": P}, ("init", "a", {"when": "init >"})), "cannot be read"),
        (tree({"init": sets("city.name")}), "it has no fields"),
        (tree({"init": sets("init + 1")}), "never runs before it"),
        (tree({"init": sets("init + 1")}, ("init", "init", {"limit": 2})), "before 'init' is set"),
        (tree({"init": P, "a": P, "b": sets("a")}, *AROUND), "some path gets here before 'a' is set"),
        (tree({"init": P, "a": sets("1"), "b": {"prompt": "{a}"}}, *AROUND), "before 'a' is set"),
        (tree({"init": P, "a": TOOL, "b": {"prompt": "{a.result.x}"}}, *AROUND), "'a' has not succeeded"),
        (tree({"init": TOOL, "a": sets("init.result")}, ("init", "a", {"status": "denied"})), "has not succeeded"),
        (tree({"init": TOOL, "a": {"prompt": "{init.holder}"}}, ("init", "a")), "Write init.result.holder"),
        (tree({"init": P, "a": sets("init.result.x")}, ("init", "a")), "Give it an `output_schema`"),
        (tree({"init": DATA, "a": sets("init.result.totl")}, ("init", "a")), "Did you mean 'total'?"),
        (tree({"init": EACH, "a": P, "b": sets("init.x")}, *LOOP, ("init", "b", DONE)), "'init' has no item"),
        (tree({"init": EACH, "a": P, "b": sets("a")}, *LOOP, ("init", "b", DONE)), "before 'a' is set"),
        (tree({"init": P, "a": sets("1"), "b": sets("a | default(0) + a")}, *AROUND), "before 'a' is set"),
        (tree({"init": EACH, "a": {"type": "draft", "text": "{init}"}}, *LOOP), "keeps only its last"),
        (tree({"init": EACH, "a": P}, ("init", "a")), "would stop at its first item"),
        (tree({"init": EACH, "a": P, "b": P}, *LOOP, ("init", "b", DONE), ("b", "init")), "has no limit"),
        (tree({"init": P, "a": P}, ("init", "a", DONE)), "a prompt node never has"),
    ],
)
def test_each_error_is_found_alone(invalid, words):
    [diagnostic] = (each.text for each in tree_diagnostics(invalid, ["city"]))
    assert words in diagnostic


def test_a_valid_tree_has_no_diagnostic():
    nodes = {"init": {"prompt": '{city} {message} {b} {{other}} {"json": {}}'}, "b": CHOICE, "end": P}
    assert tree_diagnostics(tree(nodes, ("init", "b"), ("b", "init", {"limit": 2}), ("b", "end")), ["city"]) == []


def test_a_variable_may_be_unset_where_that_is_provided_for():
    nodes = {"init": P, "a": TOOL, "b": sets("(a.result.x if a.result is defined else 0) + a.all | length")}
    assert tree_diagnostics(tree(nodes, *AROUND), []) == []


def test_a_name_with_a_hyphen_is_explained():
    assert "is a minus" in tree_diagnostics(tree({"init": sets("post-code")}), ["post-code"])[0].text


def test_a_limit_on_one_cycle_does_not_excuse_another():
    edges = [("init", "a"), ("a", "init", {"limit": 2, "contains": "x"}), ("a", "b"), ("b", "a")]
    [diagnostic] = (each.text for each in tree_diagnostics(tree({"init": P, "a": P, "b": P}, *edges), []))
    assert "no limit" in diagnostic and "init" not in diagnostic


@pytest.mark.parametrize(
    "document",
    [
        {"nodes": {}},
        {"nodes": {"two words": P}},
        {"nodes": {"init": {"type": "python"}}},
        {"nodes": {"init": {"promt": "?"}}},
        {"nodes": {"init": {"type": "draft"}}},
        {"nodes": {"init": CHOICE | {"examples": [{"text": "a", "answer": "bug"}]}}},
        {"nodes": {"init": P}, "edges": [{"from": "init", "to": "init", "equals": "a", "contains": "b"}]},
        {"nodes": {"init": P}, "edges": [{"from": "init", "to": "init", "condition": "lambda x: True"}]},
        {"nodes": {f"n{number}": P for number in range(201)}},
    ],
)
def test_a_malformed_tree_is_refused(document):
    with pytest.raises(ValidationError):
        Tree.model_validate(document)


def test_a_task_with_an_invalid_tree_does_not_load():
    with pytest.raises(ErrandryError, match="start node 'init' is missing"):
        parse_task({"name_for_system": "t", "definition_for_system": "d", "tree": {"nodes": {"a": P}}})


@pytest.mark.parametrize(
    "pattern",
    ["((a{999}){999}){999}", "a{99999999}", "(?x)(a{9 99}){9 99}", "(?R)", "(" * 30 + "a" + ")+" * 30, "(" * 500],
)
def test_a_pattern_that_is_expensive_to_compile_is_refused(pattern):
    assert pattern_diagnostic(pattern)


@pytest.mark.parametrize("pattern", [r"(?i)^inv-\d{4,8}$", r"(\d{1,3}\.){3}\d{1,3}", r"[\w.]+@(\w+\.)+\w{2,}"])
def test_usual_patterns_are_accepted(pattern):
    assert pattern_diagnostic(pattern) is None


def test_mermaid_draws_every_node_and_edge_and_escapes_labels():
    nodes = {"init": CHOICE, "end": {"type": "tool", "tool": "file"}, "ask": {"type": "question", "text": "?"}}
    edges = [("init", "end", {"regex": '"|\n'}), ("init", "ask"), ("ask", "init", {"limit": 2})]
    assert mermaid(tree(nodes, *edges)).split("\n    ") == [
        "flowchart TD",
        'n0{"init: choice"}',
        'n1[["end: tool file"]]',
        'n2[/"ask: question"/]',
        "begin((start)) --> n0",
        'n0 -->|"matches #34;#124;#10;"| n1',
        'n0 -->|"else"| n2',
        'n2 -->|"limit 2"| n0',
    ]
