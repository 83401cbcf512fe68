"""The operator's files under which samples are made and opened. Old samples still need them, so only add to them."""

import json

_BLOCKS = ("persona", "rules", "facts", "draft_format", "reply_format", "language", "clock")
_NOTE = {
    "definition_for_system": "The user wants a note",
    "final_instruction": "Write it",
    "prompt_blocks": dict.fromkeys(_BLOCKS, ""),  # Every prompt is stored, and the sample should stay small.
}
TOOLS = {
    "send": {"url": "${RECEIVER}/send", "timeout_s": 600},
    "send_again": {"url": "${RECEIVER}/send_again", "timeout_s": 600, "idempotent": True},
    "hurried": {"url": "${RECEIVER}/hurried", "approval_ttl_s": 0.1},
    "by_caller": {"kind": "caller"},
}
_GRANTED_TOOLS = {"by_staff": {"kind": "caller", "approver": "staff", "background": True, "tenants": ["acme"]}}
TASKS = {
    "note": _NOTE,
    "capped": _NOTE | {"model": "capped"},
    "errand": _NOTE | {"max_history_entries": 1, "tools": [{"tool_name": name} for name in (*TOOLS, "read_page")]},
    "guided": _NOTE
    | {
        "model": "guided",
        "infos_to_extract": [
            {"info_name": "total", "description": "The amount of the bill"},
            {"info_name": "people", "description": "The number of people who share the bill"},
        ],
    },
    "survey": {
        "definition_for_system": "The user answers a survey",
        "tree": {
            "nodes": {
                "init": {"type": "message", "text": "Welcome."},
                "colour": {"type": "question", "text": "Which colour?"},
                "result": {"type": "draft", "title": "Survey", "text": "{message}: {colour}"},
            },
            "edges": [{"from": "init", "to": "colour"}, {"from": "colour", "to": "result"}],
        },
    },
}
_CONFIG = """
webhook_networks = ["127.0.0.1/32"]
limits.turn_s = 1e10  # A turn that was running is years old when its sample is opened.
tools.no_consent = ["read_page"]
tools.page_networks = ["127.0.0.1/32"]
models.capped = {{ base_url = "{url}", model = "scripted", max_concurrent_calls = 1 }}
transcription = {{ base_url = "{url}", model = "scripted" }}
[models.guided]
base_url = "{url}"
model = "scripted"
strategy = "guided"
prices = {{ input = 1, output = 2 }}
"""


def deployment(folder, model, receiver):
    """The options of a `Stack`."""
    files = folder / "files"
    (files / "tools").mkdir(parents=True)
    for name, task in TASKS.items():
        (files / f"{name}.json").write_text(json.dumps({"name_for_system": name, **task}))
    for name, tool in (TOOLS | _GRANTED_TOOLS).items():
        (files / f"tools/{name}.json").write_text(json.dumps({"name": name, "description": "A tool", **tool}))
    return {
        "tasks": files,
        "config": _CONFIG.format(url=model.url),
        "env": {"RECEIVER": receiver.url, "ERRANDRY_PUBLIC_URL": "https://errandry.invalid"},
    }
