"""The prompts' templates. Each is a set of macros, and what is passed to one stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from errandry.conversation.clock import prompt_time, with_zone_warning
from errandry.conversation.context import TurnContext

_ENVIRONMENT = Environment(
    loader=PackageLoader(__package__), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
)


@cache
def exported(template: str) -> Any:
    """A template's macros and variables."""
    return _ENVIRONMENT.get_template(f"{template}.jinja").module


def render(template: str, macro: str, *arguments: Any, **named: Any) -> str:
    return str(getattr(exported(template), macro)(*arguments, **named)).strip()


def spoken_date(situation: TurnContext) -> str:
    now = prompt_time(situation)
    return with_zone_warning(f"{now:%A} {now.day} {now:%B %Y}", situation)
