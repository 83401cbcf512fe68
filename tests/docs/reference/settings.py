"""docs/settings.md"""

from errandry.settings import Settings
from tests.docs.reference.markdown import document, either, literal, sentences, table

INTRODUCTION = """
    A setting comes from its environment variable, else from `errandry.toml`, else from its default. Processes read
    their settings once, when they start.

    ```toml
    cors_origins = ["https://app.example"]
    database_url = "${DATABASE_URL}"

    [limits]
    turn_s = 300
    ```

    ```sh
    export ERRANDRY_CORS_ORIGINS='["https://app.example"]'   # a list or a table is JSON
    export ERRANDRY_LIMITS__TURN_S=300                       # two underscores enter a table
    ```

    The file is the one that `ERRANDRY_CONFIG` names, else `errandry.toml` in the current folder, else the one in
    `ERRANDRY_HOME`. In the file, `${NAME}` is read from the environment, and an unknown setting is refused. An empty
    variable counts as unset. Names that end in `_s` are in seconds.
"""


def page():
    schema = Settings.model_json_schema()
    return document("Settings", INTRODUCTION, *_sections(schema, "", schema["$defs"]))


def _sections(section, path, definitions):
    tables = {name: found for name, field in section["properties"].items() if (found := _table_of(field))}
    required = section.get("required", ())
    yield f"## `[{path}]`" if path else "## Top level"
    yield table(
        ["Setting", "Default", "Meaning"],
        [
            [f"`{name}`", "required" if name in required else _default(field), _meaning(field)]
            for name, field in section["properties"].items()
            if name not in tables
        ],
    )
    for name, (reference, suffix) in tables.items():
        heading, *rest = _sections(definitions[reference], f"{path}.{name}{suffix}".lstrip("."), definitions)
        yield from (heading, section["properties"][name].get("description"), *rest)


def _table_of(field):
    """The definition of the table that this field is, or holds several of."""
    for form in field.get("anyOf", [field]):
        for candidate, suffix in ((form, ""), (form.get("additionalProperties"), ".NAME")):
            if isinstance(candidate, dict) and "$ref" in candidate:
                return candidate["$ref"].rpartition("/")[2], suffix
    return None


def _default(field):
    return "" if field.get("default") in (None, [], {}) else literal(field["default"])


def _meaning(field):
    choices = [choice for form in field.get("anyOf", [field]) for choice in form.get("enum", ())]
    return sentences(field["description"], choices and f"Values: {either(map(literal, choices))}.")
