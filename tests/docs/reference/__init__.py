"""The files in docs/ that are written from the code, by `scripts/regenerate`."""

import json

from errandry.tasks.schema import task_schema
from tests.docs.reference import api, cli, settings

GENERATED = {
    "api.md": api.page,
    "cli.md": cli.page,
    "settings.md": settings.page,
    "task.schema.json": lambda: json.dumps(task_schema(), indent=2) + "\n",
}
