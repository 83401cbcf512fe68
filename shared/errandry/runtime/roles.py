"""The kinds of worker. Each has a Celery queue of its name."""

from typing import Literal

Role = Literal["llm", "parser", "tools", "upkeep"]
ROLES: tuple[Role, ...] = ("llm", "parser", "tools", "upkeep")
