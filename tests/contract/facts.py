"""The public surface as lines of text, one fact a line: an addition only adds lines, and a break removes one."""

import json
from pathlib import Path

import click

from errandry.evaluation.cases import Case
from errandry.settings import Settings
from errandry.tasks.schema import task_schema
from errandry.tools.files import CallerFile, HttpFile
from errandry_services.gateway.problems import PROBLEMS
from tests.contract.signatures import python_facts
from tests.docs.reference import api, cli
from tests.support.paths import ROOT

PINS = Path(__file__).with_name("pins")

_PROSE = ("title", "description", "examples", "$schema")


def schema_facts(name, schema, is_input):
    """An input's required fields are one fact, since requiring one more breaks its writers."""
    schema = {key.replace("x-default", "default"): value for key, value in schema.items() if key not in _PROSE}
    for part, definition in schema.pop("$defs", {}).items():
        yield from schema_facts(f"{name}:{part}", definition, is_input)
    if "properties" in schema:
        required = sorted(schema.pop("required", ()))
        yield from [f"{name} requires {required}"] if is_input else [f"{name} always has {key}" for key in required]
        for key, field in schema.pop("properties").items():
            yield from schema_facts(f"{name}.{key}", field, is_input)
    for form in schema.pop("anyOf", ()):
        yield from schema_facts(name, form, is_input)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            yield from schema_facts(f"{name}[]", schema.pop(key), is_input)
    yield from (f"{name} may be {json.dumps(value)}" for value in schema.pop("enum", ()))
    if reference := schema.pop("$ref", None):
        yield f"{name} is {reference.rpartition('/')[2]}"
    if schema.get("default") is None or isinstance(schema["default"], dict):
        schema.pop("default", None)
    yield from (f"{name} {key} {json.dumps(value, sort_keys=True)}" for key, value in schema.items())


def http_facts():
    for method, path, operation in api.operations():
        route = f"{method} {path}"
        yield f"{route} is {operation['operationId']}"
        yield from (f"{route} admits {json.dumps(rule)}" for rule in operation.get("security", [{}]))
        parameters, body = operation.get("parameters", ()), operation.get("requestBody", {})
        required = [each["name"] for each in parameters if each.get("required")] + ["body"] * body.get("required", 0)
        yield f"{route} requires {sorted(required)}"
        for each in parameters:
            yield from schema_facts(f"{route} {each['in']} {each['name']}", each["schema"], True)
        answers = {status: answer for status, answer in operation["responses"].items() if status.startswith("2")}
        yield from (f"{route} answers {status}" for status in answers)
        for place, part in {"body": body, **answers}.items():
            for media, content in part.get("content", {}).items():
                yield from schema_facts(f"{route} {place} {media}", content.get("schema", {}), place == "body")
    inputs = api.reachable([operation.get("requestBody") for _, _, operation in api.operations()])
    for name, schema in api.reachable([api.openapi()["paths"], api.event_schemas()]).items():
        yield from schema_facts(name, schema, name in inputs)


def event_facts():
    for name, schema in api.event_schemas().items():
        yield from schema_facts(name, schema, False)


def code_facts():
    yield from (f"problem {code} has status {status}" for code, (status, _) in PROBLEMS.items())
    files = [
        path for top in ("shared", "workers") for kind in ("py", "sql") for path in ROOT.glob(f"{top}/**/*.{kind}")
    ]
    source = "".join(path.read_text(encoding="utf-8") for path in files).replace("'", '"')
    yield from (f"a turn may fail with {code}" for codes in api.TURN_ERRORS for code in codes if f'"{code}"' in source)


def cli_facts():
    for context in cli.commands():
        name, parameters = cli.name_of(context), [each.to_info_dict() for each in context.command.params]
        yield f"{name} requires {sum(each['required'] for each in parameters)} values"
        positions = [each for each in parameters if each["param_type_name"] == click.Argument.param_type_name]
        for each in parameters:
            for label in [f"argument {positions.index(each) + 1}"] if each in positions else each["opts"]:
                kind, repeats = each["type"], each["multiple"] or each["nargs"] == -1
                yield f"{name} {label} is {kind['name']}{', repeated' * repeats}"
                yield from (f"{name} {label} may be {choice}" for choice in kind.get("choices", ()))
                if each["default"] not in (None, False):
                    yield f"{name} {label} defaults to {each['default']!r}"


def settings_facts():
    return schema_facts("settings", Settings.model_json_schema(), True)


def file_facts():
    yield from schema_facts("task", task_schema(), True)
    yield from schema_facts("http tool", HttpFile.model_json_schema(), True)
    yield from schema_facts("caller tool", CallerFile.model_json_schema(), True)
    yield from schema_facts("case", Case.model_json_schema(), True)


SURFACES = {
    "cli": cli_facts,
    "codes": code_facts,
    "events": event_facts,
    "files": file_facts,
    "http": http_facts,
    "python": python_facts,
    "settings": settings_facts,
}


def differences(surface):
    """The pinned facts that no longer hold, and the facts that are not pinned."""
    path, current = PINS / f"{surface}.txt", set(SURFACES[surface]())
    pinned = set(path.read_text(encoding="utf-8").splitlines()) if path.exists() else set()
    return sorted(pinned - current), sorted(current - pinned)


def pin(surface):
    lines = sorted(set(SURFACES[surface]()))
    (PINS / f"{surface}.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
