"""What follows a committed change: events to publish, and bells to ring."""

from typing import Any, Literal, NotRequired, TypedDict

Json = dict[str, Any]
Role = Literal["llm", "parser", "tools", "upkeep"]
ROLES: tuple[Role, ...] = ("llm", "parser", "tools", "upkeep")


class Bell(TypedDict):
    """Tells a worker that there may be work under this id. Losing or repeating one does no harm."""

    role: Role
    id: str
    options: NotRequired[Json]
