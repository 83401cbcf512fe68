"""The kinds of worker. Each has a Celery queue of its name."""

from typing import Literal

Role = Literal["llm", "parser", "tools", "files", "upkeep"]
ROLES: tuple[Role, ...] = ("llm", "parser", "tools", "files", "upkeep")
NEEDED_ROLES: tuple[Role, ...] = ("llm", "parser", "tools", "upkeep")
"""A deployment that takes no files is ready without the files worker."""
