"""docs/api.md"""

from functools import cache

from errandry.events import EVENT_TYPES, DeltaEvent, Event, StoredEvent
from errandry.settings import Settings
from errandry_services.gateway.app import make_app
from errandry_services.gateway.problems import PROBLEMS
from tests.docs.reference.markdown import document, either, literal, sentences, table

INTRODUCTION = """
    The reference for [routes](#routes), [events](#events), [problems](#problems), [failed turns](#failed-turns) and
    [objects](#objects). Begin with the [integration guide](integration.md). A gateway serves the OpenAPI document at
    `/openapi.json`, and a viewer for it at `/docs`.

    - Routes under `/v1` need `Authorization: Bearer` with a key or a conversation's token. *Key* and *Token* name the
      scopes that are let in; `admin` is let in wherever a key is.
    - Every POST takes an `Idempotency-Key`.
    - A list takes `after` and `limit` (100, at most 1,000), and answers `{items, next}`. Pass `next` as `after` until
      it is null.
    - Ignore the fields, events and codes that you don't know: [later releases add some](guarantees.md#what-is-public).
"""
EVENTS = """
    ## Events

    An SSE frame has the cursor as `id`, the type as `event`, and the event's JSON as `data`. The same JSON is posted to
    webhooks, except for deltas. Without its `url`, it is also published on the Redis channel
    `errandry:events:{conversation_id}`, which may lose or repeat it.
"""
REFUSALS = """
    ## Problems

    A refusal is an RFC 9457 document: `{type, title, status, code, detail}`. Branch on `code`, and show `detail`, which
    is often more exact than the text here. A 429 or a 503 has `Retry-After`.
"""
TURN_ERRORS = {
    ("attempts_exhausted",): "Three attempts were lost, to crashes or to cut or stalled streams.",
    ("deadline_exceeded",): "The turn outlasted `limits.turn_s`, as it does while a model stays busy or unreachable.",
    ("token_budget_spent",): "The tenant's `tokens_per_day` ran out while the turn was queued.",
    ("reply_too_long",): "The reply outgrew `limits.reply_chars`.",
    (
        "tool_unavailable",
        "unknown_model",
    ): "The task names a tool or a model that is not in service, or a tool that is not granted.",
    ("prompt_too_long", "invalid_prompt"): "[The prompt](prompts.md) cannot be built.",
    (
        "empty_reply",
        "unusable_reply",
        "contradictory_reply",
        "unknown_tool",
        "invalid_arguments",
        "invalid_data",
        "reply_truncated",
        "content_filtered",
    ): "[The reply](prompts.md#repair) cannot be used.",
    (
        "context_overflow",
        "model_unauthorized",
        "model_quota_exhausted",
        "model_not_found",
        "model_refused",
        "model_tls_failed",
        "unusable_proxy",
        "chat_template_not_found",
        "chat_template_failed",
        "images_unsupported",
    ): "[The model](models.md#errors) cannot be called.",
    (
        "dead_end",
        "expression_failed",
        "regex_timeout",
        "too_many_steps",
        "walk_too_large",
    ): "[A tree](trees.md#events-crashes-and-failures) cannot go on.",
    ("internal_error",): "A bug. The worker's log has the details.",
}
FOREIGN = {
    "RunAgentInput": "[a run](protocols.md#what-a-run-sends)",
    "CompletionRequest": "[a chat](protocols.md#parameters)",
}
"""The requests of other protocols. Their parts are those protocols' to describe and to change."""


@cache
def openapi():
    return make_app(Settings.model_construct()).openapi()


def operations():
    """Each route's method, path and description, with the routes of one tag together."""
    found = [(method.upper(), path, each) for path, item in openapi()["paths"].items() for method, each in item.items()]
    tags = list(dict.fromkeys(each["tags"][0] for _, _, each in found))
    return sorted(found, key=lambda route: tags.index(route[2]["tags"][0]))


def reachable(value, found=None):
    """The named schemas that `value` refers to, at any depth."""
    found = {} if found is None else found
    if isinstance(value, dict):
        name = value.get("$ref", "").rpartition("/")[2]
        if name and name not in FOREIGN and name not in found:
            found[name] = openapi()["components"]["schemas"][name]
            reachable(found[name], found)
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        reachable(item, found)
    return found


def event_schemas():
    return {name: openapi()["components"]["schemas"][kind.__name__] for name, kind in EVENT_TYPES.items()}


def page():
    objects = reachable([openapi()["paths"], event_schemas()])
    requests = reachable([operation.get("requestBody") for _, _, operation in operations()])
    problems = [[str(status), f"`{code}`", detail] for code, (status, detail) in PROBLEMS.items()]
    return document(
        "HTTP API",
        INTRODUCTION,
        "## Routes",
        table(["Route", "Key", "Token", "Takes", "Answers", "Notes"], [_route(*each) for each in operations()]),
        EVENTS,
        *_events(),
        REFUSALS,
        table(["Status", "Code", "Meaning"], problems),
        "## Failed turns",
        "The `code` in the `error` of a turn, and of `turn.failed`:",
        table(["Code", "Cause"], [[", ".join(map(literal, codes)), cause] for codes, cause in TURN_ERRORS.items()]),
        "## Objects",
        "In a request, a field marked `?` may be left out, and an unknown field is refused.",
        *(part for name in sorted(objects) if _is_listed(name) for part in _object(name, name in requests)),
    )


def _is_listed(name):
    return not name.startswith("Page_") and name != "Problem"


def _route(method, path, operation):
    def scopes(kind):
        return ", ".join(f"`{scope}`" for rule in operation.get("security", ()) for scope in rule.get(kind, ()))

    query = [each["name"] for each in operation.get("parameters", ()) if each["in"] == "query"]
    takes = [f"`?{name}=`" for name in query if "limit" not in query or name not in ("after", "limit")]
    status, answer = next(iter(operation["responses"].items()))
    return [
        f"`{method} {path}`",
        scopes("key"),
        scopes("token"),
        sentences(_content(operation.get("requestBody", {})), *takes),
        sentences(status, _content(answer)),
        operation["description"],
    ]


_OTHER_CONTENT = {
    "text/event-stream": "SSE",
    "multipart/form-data": "A form with `file`",
    "application/octet-stream": "The file",
    "*/*": "The file",
}


def _content(body):
    content = body.get("content", {})
    schema = content.get("application/json", {}).get("schema")
    return (
        _type(schema).removesuffix(" or null")
        if schema
        else next((_OTHER_CONTENT.get(kind, "") for kind in content), "")
    )


def _events():
    schemas = event_schemas()
    stored, delta = schemas["turn.started"]["properties"], schemas["message.delta"]["properties"]
    common = [
        [kind, f"`{name}`", "string" if name == "type" else _type(fields[name]), fields[name].get("description")]
        for kind, fields, base in (
            ("all", stored, Event),
            ("stored", stored, StoredEvent),
            ("deltas", delta, DeltaEvent),
        )
        for name in base.__annotations__
        if name in fields
    ]
    yield table(["Events", "Field", "Type", "Notes"], common)
    rows = []
    for name, schema in schemas.items():
        own = [field.rstrip("_") for field in EVENT_TYPES[name].__annotations__ if field != "type"]
        fields = "; ".join(f"`{field}`: {_type(schema['properties'][field])}" for field in own)
        rows.append([f"`{name}`", fields, schema.get("description")])
    yield table(["Type", "Its own fields", "Meaning"], rows)


def _object(name, is_request):
    schema = openapi()["components"]["schemas"][name]
    rows = []
    for key, field in schema["properties"].items():
        optional = is_request and key not in schema.get("required", ())
        kind = _type(field).removesuffix(" or null") if optional else _type(field)
        rows.append([f"`{key}{'?' * optional}`", kind, field.get("description")])
    yield f"### {name}"
    yield table(["Field", "Type", "Notes"], rows)


def _type(schema):
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name in FOREIGN:
            return FOREIGN[name]
        if name.startswith("Page_"):
            return _type(openapi()["components"]["schemas"][name]["properties"]["items"])
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return either(map(_type, schema["anyOf"]))
    if "enum" in schema or "const" in schema:
        return either(map(literal, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        return f"list of {_type(schema['items'])}"
    return schema.get("format") or schema.get("type", "any")
