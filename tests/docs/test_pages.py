"""What the manual names exists."""

import ast
import json
import re
import shlex
import tomllib
from importlib import import_module

import click
import pytest
from ruamel.yaml import YAML

from errandry.settings import Settings
from tests.contract.signatures import WITH_ALL, public_names
from tests.docs.pages import PAGES, page_at
from tests.docs.reference import GENERATED, api, cli
from tests.support.paths import ROOT

each_page = pytest.mark.parametrize("doc", PAGES, ids=str)

OTHER_VARIABLES = {"ERRANDRY_CONFIG", "ERRANDRY_CRASH_AT"}


def code_of(doc):
    """Each span of inline code, and each line of the shell examples."""
    lines = (block.content.replace("\\\n", " ").splitlines() for block in doc.blocks if block.info.startswith("sh"))
    return [*doc.spans, *(line for block in lines for line in block)]


@pytest.mark.parametrize("name", GENERATED)
def test_a_generated_page_is_current(name):
    assert (ROOT / "docs" / name).read_text(encoding="utf-8") == GENERATED[name](), "Run scripts/regenerate."


def test_the_readme_leads_to_every_page():
    linked = {(ROOT / link.partition("#")[0]) for link in PAGES[0].links}
    assert [str(doc) for doc in PAGES[1:] if doc.path not in linked] == []


@each_page
def test_links_and_named_files_exist(doc):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = doc.path.parent / name if name else doc.path
        return not target.exists() or (anchor and target.suffix == ".md" and anchor not in page_at(target).anchors)

    assert list(filter(is_broken, doc.links)) == []
    tops = r"(?<![\w./$-])(?:shared|services|workers|tests|benchmarks|scripts|docs|\.ci)/[\w./-]*"
    assert [name for code in code_of(doc) for name in re.findall(tops, code) if not (ROOT / name).exists()] == []


@each_page
def test_commands_and_their_flags_exist(doc):
    contexts = {cli.name_of(context): context for context in cli.commands()}
    for code in code_of(doc):
        for line in re.findall(r"(?:^|[|(] ?)(errandry [^|#)>]*)", code):
            words = shlex.split(line.replace("[", " ").replace("]", " "))
            name = next(name for count in (3, 2, 1) if (name := " ".join(words[:count])) in contexts)
            command, rest = contexts[name].command, words[len(name.split()) :]
            assert not (isinstance(command, click.Group) and rest and rest[0][0].islower()), line
            flags = {flag for each in command.get_params(contexts[name]) for flag in each.opts}
            assert {word.partition("=")[0] for word in rest if word.startswith("--")} <= flags, line


@each_page
def test_routes_exist(doc):
    def shape(path):
        return re.sub(r"\{\w+\}", "{}", path)

    routes = {(method, shape(path)) for method, path, _ in api.operations()}
    named = re.findall(r"\b(GET|POST|PUT|DELETE) (/v1/[\w/{}-]+)", doc.text)
    assert [route for route in named if (route[0], shape(route[1])) not in routes] == []


@each_page
def test_settings_exist(doc):
    def exists(names):
        section = Settings
        for name in names:
            if name not in getattr(section, "model_fields", [name]):
                return False
            section = section.model_fields[name].annotation if hasattr(section, "model_fields") else None
        return True

    variables = set(re.findall(r"ERRANDRY_[A-Z_]*[A-Z]\b(?!\*)", doc.text)) - OTHER_VARIABLES
    assert [name for name in variables if not exists(name.removeprefix("ERRANDRY_").lower().split("__"))] == []
    dotted = [span for span in doc.spans if re.fullmatch(r"(limits|workers|tools)\.(?!py$)[a-z_]+", span)]
    assert [name for name in dotted if not exists(name.split("."))] == []


@each_page
def test_examples_that_are_not_run_are_well_formed_and_import_only_public_names(doc):
    public = dict(public_names())
    for block in doc.blocks:
        match block.info.split()[:1]:
            case ["json"]:
                json.loads(block.content)
            case ["yaml"]:
                list(YAML(typ="safe").load_all(block.content))
            case ["toml"] if "project" not in (written := tomllib.loads(block.content)):
                Settings(**written)
            case ["python"]:
                for node in ast.walk(ast.parse(block.content)):
                    if isinstance(node, ast.ImportFrom) and node.module.startswith("errandry"):
                        assert {f"{node.module}.{alias.name}" for alias in node.names} <= public.keys()


def test_the_list_of_public_names_is_exact():
    rows = re.findall(r"^\| `([\w.]+)` \| (.*?) \|", page_at(ROOT / "docs/guarantees.md").text, re.MULTILINE)
    for module in WITH_ALL:
        listed = [name for home, names in rows if home == module for name in re.findall(r"`(\w+)`", names)]
        assert sorted(listed) == sorted(import_module(module).__all__)


def test_the_routines_in_the_architecture_exist():
    files = (ROOT / "shared/errandry/store/routines").glob("*.sql")
    routines = {name for path in files for name in re.findall(r"FUNCTION (\w+)", path.read_text(encoding="utf-8"))}
    tables = page_at(ROOT / "docs/architecture.md").text.partition("## One message")[2].partition("## Why")[0]
    assert set(re.findall(r"`([a-z]+_[a-z_]+)`", tables)) - routines == {"due_at"}
