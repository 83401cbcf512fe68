"""pyproject.toml declares every package that the source imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

from tests.support.paths import ROOT


def name_of(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0].lower())


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield node.module.partition(".")[0]


def test_every_imported_package_is_declared():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, folders = config["project"], config["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    declared = set(map(name_of, project["dependencies"] + project["optional-dependencies"]["tracing"]))
    imported = {name for folder in folders for path in (ROOT / folder).rglob("*.py") for name in imported_by(path)}
    foreign = imported - sys.stdlib_module_names - {Path(folder).name for folder in folders}
    owners = packages_distributions()
    assert foreign
    assert {name for name in foreign if declared.isdisjoint(map(name_of, owners[name]))} == set()
